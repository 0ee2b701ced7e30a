# Qwen3, Qwen2.5, QwQ and Hermes. Servers mix them up with qwen3_coder, so each reads the other's calls.
version: 1
id: qwen3
extends: qwen3_coder
aliases: [hermes, qwen, qwen25, qwen3-thinking]
models: [qwen, qwq, hermes]
priority: 660
signature: '<tool_call>\s*\{'
opening:
  unmarked: ['^{', '^[ {']
reasoning:
  switch: [enable_thinking]
  by_model: [-thinking: always, qwq: always]
  enders: ['<tool_call>']
template: {switchless: [instruct, thinking, qwen2, qwq, hermes]}
write:
  call: '{"name": "{name}", "arguments": {arguments}}'
  argument: ''
  values: json
examples:
  - text: |-
      <think>Tides first.</think>
      <tool_call>
      {"name": "tide_table", "arguments": {"harbour": "Oban", "days": 3}}
      </tool_call>
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
