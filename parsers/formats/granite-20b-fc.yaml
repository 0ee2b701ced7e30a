# Granite 20B for function calling.
version: 1
id: granite-20b-fc
models: [granite-20b-functioncalling]
priority: 890
signature: '<function_call> \{'
markers:
  section: '<function_call>'
  end_of_turn: '<|endoftext|>'
write:
  calls: '<function_call> {calls}'
  between: "\n<function_call> "
  call: '{"name": "{name}", "arguments": {arguments}}'
  end: '<|endoftext|>'
examples:
  - text: '<function_call> {"name": "tide_table", "arguments": {"days": 3}}'
    calls: [{name: tide_table, arguments: {days: 3}}]
