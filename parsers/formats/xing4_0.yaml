# Xing 4.0: GLM's layout with other tags, or JSON.
version: 1
id: xing4_0
models: [xing4]
priority: 1160
signature: '<tool_call>\w+\s*<param_key>'
arguments: tags
markers:
  section: '<tool_call>'
  inner_header: '%'
  argument: '<param_key> * </param_key> <param_value>'
  value_close: '</param_value>'
  section_close: '</tool_call>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '<_end>'
reasoning: {switch: [enable_thinking], start: on_by_default}
write:
  call: '<tool_call>{name}{arguments}</tool_call>'
  argument: '<param_key>{key}</param_key><param_value>{value}</param_value>'
  reasoning: '<think>{text}</think>'
  end: '<_end>'
examples:
  - text: '<tool_call>tide_table<param_key>days</param_key><param_value>3</param_value></tool_call>'
    calls: [{name: tide_table, arguments: {days: 3}}]
