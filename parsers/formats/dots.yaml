# dots: MiniMax-M2's tags in another wrapper. Its models' names are not known.
version: 1
id: dots
extends: minimax_m2
priority: 1110
signature: '<dots_function_call>'
markers:
  section: '<dots_function_call>'
  section_close: '</dots_function_call>'
  end_of_turn: []
reasoning: {switch: [enable_thinking], start: off_by_default}
write:
  calls: "<dots_function_call>\n{calls}\n</dots_function_call>"
  end: ''
examples:
  - text: |-
      <dots_function_call>
      <invoke name="tide_table">
      <parameter name="days">3</parameter>
      </invoke>
      </dots_function_call>
    calls: [{name: tide_table, arguments: {days: 3}}]
