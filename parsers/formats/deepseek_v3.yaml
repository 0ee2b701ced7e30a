# DeepSeek V3 and R1: V3.1's markers, with the name after the separator and the JSON in a fence.
version: 1
id: deepseek_v3
extends: deepseek_v31
aliases: [deepseek_r1, deepseek, cogito]
models: [deepseek-v3, deepseek-r1]
ambiguous_models: [r1-distill, r1-0528-qwen]
priority: 640
signature: '<｜tool▁call▁begin｜>function<｜tool▁sep｜>'
reasoning:
  start: off_by_default
  by_model: [r1-0528: never, deepseek-r1: always, deepseek-v3: never]
  after_tool: never
template: {leading_system_only: true, needs_descriptions: true}
write:
  between: "\n"
  call: "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n{arguments}\n```<｜tool▁call▁end｜>"
examples:
  - text: |-
      <｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>tide_table
      ```json
      {"harbour": "Oban", "days": 3}
      ```<｜tool▁call▁end｜><｜tool▁calls▁end｜>
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
