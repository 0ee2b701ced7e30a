# Mistral's models. Older ones write a JSON list after the marker.
version: 1
id: mistral
aliases: [ministral]
models: [mistral, mixtral, ministral, magistral, devstral, codestral]
priority: 780
signature: '\[TOOL_CALLS\]'
ids: mistral
markers:
  section: '[TOOL_CALLS]'
  inner_header: ['% [CALL_ID] &', '%']
  body_open: '[ARGS]'
  think_open: '[THINK]'
  think_close: '[/THINK]'
  end_of_turn: '</s>'
slips: {section_close: '[/TOOL_CALLS]'}
opening:
  unmarked_name: ['^%[ARGS]', '^%[CALL_ID]']
template:
  leading_system_only: true
  alternates: true
  no_empty_members: true
  efforts: [none, high]
  by_model: [large-4: {efforts: [low, medium, high]}]
write:
  call: '[TOOL_CALLS]{name}[ARGS]{arguments}'
  reasoning: '[THINK]{text}[/THINK]'
  end: '</s>'
examples:
  - text: '[TOOL_CALLS]tide_table[CALL_ID]aB3dE6gH9[ARGS]{"harbour": "Oban", "days": 3}'
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
