# Inkling. The name before a block's kind repeats the one in the JSON.
version: 1
id: inkling
aliases: [inkling2]
models: [inkling]
priority: 770
signature: '<\|content_invoke_tool_json\|>'
variants:
  block: ['', '<|message_model|> ', '<|message_model|> % ']
markers:
  section: '{block}<|content_invoke_tool_json|>'
  body_close: '<|end_message|>'
  to_reasoning: '{block}<|content_thinking|>'
  to_text:
    - '{block}<|content_text|>'
    - '{block}<|content_invoke_tool_text|>'
    - '{block}<|content_tool_error|>'
    - '<|end_message|>'
    - '<|message_model|>'
  end_of_turn: '<|content_model_end_sampling|>'
opening:
  # The prompt has supplied the first <|message_model|>.
  section: '% <|content_invoke_tool_json|>'
  to_text: ['% <|content_invoke_tool_text|>', '% <|content_tool_error|>']
reasoning: {switch: [reasoning_effort], enabled: high, disabled: none, enders: ['<|content_invoke_tool_json|>']}
template: {efforts: [none, minimal, low, medium, high, xhigh, max]}
write:
  call: '<|message_model|>{name}<|content_invoke_tool_json|>{"name":"{name}","args":{arguments}}<|end_message|>'
  reasoning: '<|content_thinking|>{text}<|end_message|>'
  text: '<|message_model|><|content_text|>{text}<|end_message|>'
  end: '<|content_model_end_sampling|>'
examples:
  - text: 'tide_table<|content_invoke_tool_json|>{"name":"tide_table","args":{"harbour":"Oban","days":3}}<|end_message|>'
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
