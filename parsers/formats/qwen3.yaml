# Qwen3, Qwen2.5, QwQ and Hermes. Servers mix them up with qwen3_coder, so each reads the other's calls.
version: 1
id: qwen3
extends: qwen3_coder
aliases: [hermes, qwen, qwen25, qwen3-thinking, qwen3_json, ripple, trinity, qwen3-vl-instruct, qwen3-vl-thinking]
models: [qwen, qwq, hermes, trinity, ripple, mimo-vl, bielik, reka-edge]
priority: 660
signature: '<tool_call>\s*\{'
opening:
  unmarked: ['^{', '^[ {']
reasoning:
  switch: [enable_thinking]
  by_model: [-thinking: always, qwq: always]
  enders: ['<tool_call>']
template:
  erases_reasoning: true
  by_model:
    - qwen3-vl: {switchless: true, leading_system_only: true, no_empty_members: true, result_images: true}
    - hermes: {switchless: true, erases_reasoning: false, needs_descriptions: true, no_empty_members: true, bare_calls: true}
    - instruct: {switchless: true, erases_reasoning: false}
    - qwen2: {switchless: true, erases_reasoning: false}
    - thinking: {switchless: true}
    - qwq: {switchless: true}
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
