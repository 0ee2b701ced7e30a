# xLAM: the answer is an unmarked list. The first generation puts it in an object.
version: 1
id: xlam
models: [xlam]
priority: 795
signature: '^\s*\[\{"name": ?"\w+", ?"arguments"'
markers:
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: ['<|im_end|>', '<|eot_id|>']
slips:
  section: ['[TOOL_CALLS]', '<tool_call>']
  section_close: '</tool_call>'
opening:
  section: '{ "tool_calls" :'
  unmarked: ['^{', '^[ {']
write:
  calls: '[{calls}]'
  between: ', '
  call: '{"name": "{name}", "arguments": {arguments}}'
  end: '<|im_end|>'
examples:
  - text: '[{"name": "tide_table", "arguments": {"days": 3}}]'
    calls: [{name: tide_table, arguments: {days: 3}}]
