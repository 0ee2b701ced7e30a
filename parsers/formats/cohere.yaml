# Command A, and Command R7B and later. tool_call_id is only a counter.
version: 1
id: cohere
aliases: [cohere_command3, cohere_command4]
models: [command-a, command-r7b]
priority: 880
signature: '<\|START_ACTION\|>'
markers:
  section: '<|START_ACTION|>'
  section_close: '<|END_ACTION|>'
  think_open: '<|START_THINKING|>'
  think_close: '<|END_THINKING|>'
  to_text: ['<|START_TEXT|>', '<|END_TEXT|>', '<|START_RESPONSE|>', '<|END_RESPONSE|>']
  end_of_turn: '<|END_OF_TURN_TOKEN|>'
reasoning: {switch: [reasoning, reasoning_effort], start: on_by_default, by_model: [command-r7b: never, command-a-03: never]}
template:
  bare_calls: true
  by_model: [command-r7b: {switchless: true}, command-a-03: {switchless: true}]
write:
  calls: "<|START_ACTION|>[\n    {calls}\n]<|END_ACTION|>"
  between: ",\n    "
  call: '{"tool_call_id": "{index}", "tool_name": "{name}", "parameters": {arguments}}'
  reasoning: '<|START_THINKING|>{text}<|END_THINKING|>'
  text: '<|START_TEXT|>{text}<|END_TEXT|>'
  end: '<|END_OF_TURN_TOKEN|>'
examples:
  - text: |-
      Tides first.<|END_THINKING|><|START_ACTION|>[
          {"tool_call_id": "0", "tool_name": "tide_table", "parameters": {"days": 3}}
      ]<|END_ACTION|>
    in_reasoning: true
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
