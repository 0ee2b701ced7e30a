# InternLM 2 and 3, and Intern-S1.
version: 1
id: internlm
aliases: [interns1]
models: [internlm, intern-s1]
priority: 1040
signature: '<\|action_start\|>'
markers:
  section: '<|action_start|> <|plugin|>'
  section_close: '<|action_end|>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '<|im_end|>'
grammar: true
write:
  calls: "<|action_start|><|plugin|>\n{calls}<|action_end|>"
  between: "<|action_end|><|action_start|><|plugin|>\n"
  call: '{"name": "{name}", "arguments": {arguments}}'
  reasoning: '<think>{text}</think>'
  end: '<|im_end|>'
examples:
  - text: |-
      <|action_start|><|plugin|>
      {"name": "tide_table", "arguments": {"days": 3}}<|action_end|>
    calls: [{name: tide_table, arguments: {days: 3}}]
