# Laguna. It writes just what GLM does, so it has no signature.
version: 1
id: poolside_v1
extends: glm47
aliases: [laguna]
models: [laguna]
priority: 690
markers:
  end_of_turn: ['</assistant>', '〈|EOS|〉']
slips: {section: '<user>', section_close: '</user>'}
opening:
  unmarked: ['^{', '^[ {']
reasoning: {switch: [enable_thinking], start: off_by_default, by_model: [laguna-s: on_by_default]}
write:
  end: '</assistant>'
examples:
  - text: '<tool_call>tide_table<arg_key>days</arg_key><arg_value>3</arg_value></tool_call></assistant>'
    calls: [{name: tide_table, arguments: {days: 3}}]
