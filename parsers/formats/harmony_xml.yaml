# Beam: Harmony's messages with tags for arguments. A call ends with its message.
version: 1
id: harmony_xml
extends: gpt_oss
aliases: [beam]
models: [beam-1]
priority: 1140
signature: '<\|constrain\|>xml'
arguments: tags
padded: true
markers:
  argument: '<rfl:parameter name = * >'
  value_close: '</rfl:parameter>'
  value_next: '<|end|>^ <|start|>'
write:
  call: '<|start|>assistant to={name}<|channel|>analysis <|constrain|>xml<|message|>{arguments}<|call|>'
  argument: "<rfl:parameter name=\"{key}\">\n{value}\n</rfl:parameter>"
  comma: "\n"
examples:
  - text: |-
      <|start|>assistant to=tide_table<|channel|>analysis <|constrain|>xml<|message|><rfl:parameter name="days">
      3
      </rfl:parameter><|call|>
    calls: [{name: tide_table, arguments: {days: 3}}]
