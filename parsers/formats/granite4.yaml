# Granite 4.0 and 4.1: Qwen3's calls, and no reasoning.
version: 1
id: granite4
extends: qwen3
models: [granite-4]
priority: 895
markers:
  think_open: []
  think_close: []
  end_of_turn: '<|end_of_text|>'
write:
  reasoning: ''
  end: '<|end_of_text|>'
examples:
  - text: |-
      <tool_call>
      {"name": "tide_table", "arguments": {"days": 3}}
      </tool_call><|end_of_text|>
    calls: [{name: tide_table, arguments: {days: 3}}]
