# K2 Horizon, which is no Kimi model. A call holds GLM's tags, maybe with types, or JSON.
version: 1
id: k2_horizon
models: [k2-horizon]
priority: 980
signature: '<ifm\|tool_call'
arguments: tags
variants:
  effort: ['', '_fast', '_faster']
  typed: ['', '<ifm|arg_type> ? </ifm|arg_type> ']
markers:
  section: ['<ifm|tool_calls>', '<ifm|tool_call>^ {']
  header: '<ifm|tool_call> %'
  argument: '<ifm|arg_key> * </ifm|arg_key> {typed}<ifm|arg_value>'
  value_close: '</ifm|arg_value>'
  call_close: '</ifm|tool_call>'
  section_close: '</ifm|tool_calls>'
  think_open: '<ifm|think{effort}>'
  think_close: '</ifm|think{effort}>'
  end_of_turn: '<|ifm|im_end|>'
reasoning: {switch: [enable_thinking], start: on_by_default, enders: ['<ifm|tool_calls>']}
template: {needs_reasoning: true, switchless: true, efforts: [low, medium, high]}
write:
  calls: "<ifm|tool_calls>\n{calls}\n</ifm|tool_calls>"
  between: "\n"
  call: "<ifm|tool_call>{name}\n{arguments}</ifm|tool_call>"
  argument: "<ifm|arg_key>{key}</ifm|arg_key>\n<ifm|arg_value>{value}</ifm|arg_value>\n"
  reasoning: '<ifm|think>{text}</ifm|think>'
  end: '<|ifm|im_end|>'
examples:
  - text: |-
      Tides first.</ifm|think><ifm|tool_calls>
      <ifm|tool_call>tide_table
      <ifm|arg_key>days</ifm|arg_key>
      <ifm|arg_value>3</ifm|arg_value>
      </ifm|tool_call>
      </ifm|tool_calls>
    in_reasoning: true
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
