# MiniMax-M1: one call a line.
version: 1
id: minimax_m1
models: [minimax-m1]
priority: 1020
signature: '<tool_calls>\n\{'
markers:
  section: '<tool_calls>'
  section_close: '</tool_calls>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '<end_of_sentence>'
grammar: true
write:
  calls: "<tool_calls>\n{calls}\n</tool_calls>"
  between: "\n"
  call: '{"name": "{name}", "arguments": {arguments}}'
  reasoning: '<think>{text}</think>'
  end: '<end_of_sentence>'
examples:
  - text: |-
      <tool_calls>
      {"name": "tide_table", "arguments": {"days": 3}}
      </tool_calls>
    calls: [{name: tide_table, arguments: {days: 3}}]
