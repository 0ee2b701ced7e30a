# Granite 3.x. The marker may be absent. 3.2 sets off its reasoning with sentences.
version: 1
id: granite
models: [granite-3]
priority: 910
signature: '<\|tool_call\|>'
markers:
  section: ['<|tool_call|>', '<tool_call>']
  think_open: '<think>'
  think_close: ['</think>', 'Here is my response:']
  end_of_turn: ['<|end_of_text|>', '</response> ']
slips:
  section_close: '</tool_call>'
opening:
  unmarked: ['^{', '^[ {']
  think_open: 'Here is my thought process:'
  to_text: '<response>'
reasoning: {switch: [thinking]}
write:
  calls: '<|tool_call|>[{calls}]'
  between: ', '
  call: '{"name": "{name}", "arguments": {arguments}}'
  reasoning: '<think>{text}</think>'
  end: '<|end_of_text|>'
examples:
  - text: '<|tool_call|>[{"name": "tide_table", "arguments": {"days": 3}}]'
    calls: [{name: tide_table, arguments: {days: 3}}]
