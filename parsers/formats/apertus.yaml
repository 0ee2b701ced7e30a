# Apertus. A call is an object whose one key is the tool's name.
version: 1
id: apertus
aliases: [apertus2509]
models: [apertus]
priority: 990
signature: '<\|tools_prefix\|>'
markers:
  section: '<|tools_prefix|>'
  inner_header: '{ * :'
  section_close: '<|tools_suffix|>'
  think_open: '<|inner_prefix|>'
  think_close: '<|inner_suffix|>'
  end_of_turn: '<|assistant_end|>'
reasoning: {switch: [enable_thinking]}
template: {leading_system_only: true, needs_descriptions: true}
grammar: true
write:
  calls: '<|tools_prefix|>[{calls}]<|tools_suffix|>'
  between: ', '
  call: '{"{name}": {arguments}}'
  reasoning: '<|inner_prefix|>{text}<|inner_suffix|>'
  end: '<|assistant_end|>'
examples:
  - text: '<|inner_prefix|>Tides first.<|inner_suffix|><|tools_prefix|>[{"tide_table": {"days": 3}}]<|tools_suffix|>'
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
