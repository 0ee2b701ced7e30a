# Jamba.
version: 1
id: jamba
models: [jamba]
priority: 1030
signature: '<tool_calls>\[\n'
markers:
  section: '<tool_calls>'
  section_close: '</tool_calls>'
  end_of_turn: ['<|eom|>', '<|endoftext|>']
grammar: true
write:
  calls: "<tool_calls>[\n    {calls}\n]</tool_calls>"
  between: ",\n    "
  call: '{"name": "{name}", "arguments": {arguments}}'
  end: '<|eom|>'
examples:
  - text: |-
      <tool_calls>[
          {"name": "tide_table", "arguments": {"days": 3}}
      ]</tool_calls>
    calls: [{name: tide_table, arguments: {days: 3}}]
