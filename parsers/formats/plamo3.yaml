# PLaMo 3.
version: 1
id: plamo3
models: [plamo-3]
priority: 1100
signature: '<\|plamo:begin_tool_request'
markers:
  section: '<|plamo:begin_tool_requests:plamo|>'
  header: '<|plamo:begin_tool_request:plamo|> <|plamo:begin_tool_name:plamo|> % <|plamo:end_tool_name:plamo|>'
  body_open: ['<|plamo:begin_tool_arguments:plamo|>', '<|plamo:constrain|> ? <|plamo:msg|>', '<|plamo:msg|>']
  call_close: ['<|plamo:end_tool_arguments:plamo|>', '<|plamo:end_tool_request:plamo|>']
  section_close: '<|plamo:end_tool_requests:plamo|>'
  think_open: '<|plamo:begin_think:plamo|>'
  think_close: '<|plamo:end_think:plamo|>'
  end_of_turn: '<|plamo:tag|>'
reasoning: {switch: [enable_thinking], start: on_by_default}
grammar: true
write:
  calls: '<|plamo:begin_tool_requests:plamo|>{calls}<|plamo:end_tool_requests:plamo|>'
  call: '<|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>{name}<|plamo:end_tool_name:plamo|><|plamo:begin_tool_arguments:plamo|><|plamo:constrain|>json<|plamo:msg|>{arguments}<|plamo:end_tool_arguments:plamo|><|plamo:end_tool_request:plamo|>'
  reasoning: '<|plamo:begin_think:plamo|>{text}<|plamo:end_think:plamo|>'
  end: '<|plamo:tag|>'
examples:
  - text: '<|plamo:begin_tool_requests:plamo|><|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>tide_table<|plamo:end_tool_name:plamo|><|plamo:begin_tool_arguments:plamo|><|plamo:constrain|>json<|plamo:msg|>{"days": 3}<|plamo:end_tool_arguments:plamo|><|plamo:end_tool_request:plamo|><|plamo:end_tool_requests:plamo|>'
    calls: [{name: tide_table, arguments: {days: 3}}]
