# Hy4: Hy3's tags, without the separator and the line ends.
version: 1
id: hy_v4
extends: hy_v3
models: [hy4]
priority: 820
signature: '<tool_calls(:[^\s>]+)?><tool_call[:>]'
markers:
  end_of_turn: ['<｜hy_end:opensource｜>', '<｜hy_end{s}｜>']
reasoning: {switch: [reasoning_effort], enabled: high, disabled: no_think, start: on_by_default}
template:
  efforts: [high]
  by_model: [hy4-flash: {efforts: [high, max]}]
write:
  calls: '<tool_calls:opensource>{calls}</tool_calls:opensource>'
  between: ''
  call: '<tool_call:opensource>{name}{arguments}</tool_call:opensource>'
  argument: '<arg_key:opensource>{key}</arg_key:opensource><arg_value:opensource>{value}</arg_value:opensource>'
  end: '<｜hy_end:opensource｜>'
examples:
  - text: '<tool_calls:x><tool_call:x>tide_table<arg_key:x>days</arg_key:x><arg_value:x>3</arg_value:x></tool_call:x></tool_calls:x>'
    calls: [{name: tide_table, arguments: {days: 3}}]
