# dots3: MiniMax-M2's tags in another wrapper, with each value on a line of its own.
version: 1
id: dots
extends: minimax_m2
models: [dots3]
priority: 1110
signature: '<dots_function_call>'
padded: true
markers:
  section: '<dots_function_call>'
  section_close: '</dots_function_call>'
  end_of_turn: ['<|endofassistant|>', '<|endoftext|>']
reasoning: {switch: [enable_thinking]}
write:
  calls: "<dots_function_call>\n{calls}\n</dots_function_call>"
  between: "\n</dots_function_call>\n<dots_function_call>\n"
  argument: "<parameter name=\"{key}\">\n{value}\n</parameter>\n"
  end: '<|endofassistant|>'
examples:
  - text: |-
      <dots_function_call>
      <invoke name="tide_table">
      <parameter name="harbour">
      Oban
      </parameter>
      </invoke>
      </dots_function_call>
    calls: [{name: tide_table, arguments: {harbour: Oban}}]
