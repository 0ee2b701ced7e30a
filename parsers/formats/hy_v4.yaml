# Hy4: Hy3's tags, without the separator and the line ends. Whether it thinks by default is not known.
version: 1
id: hy_v4
extends: hy_v3
models: [hy4]
priority: 820
signature: '<tool_calls(:[^\s>]+)?><tool_call[:>]'
reasoning: {switch: [reasoning_effort], enabled: high, disabled: no_think, start: off_by_default}
write:
  calls: '<tool_calls:opensource>{calls}</tool_calls:opensource>'
  between: ''
  call: '<tool_call:opensource>{name}{arguments}</tool_call:opensource>'
  argument: '<arg_key:opensource>{key}</arg_key:opensource><arg_value:opensource>{value}</arg_value:opensource>'
examples:
  - text: '<tool_calls:x><tool_call:x>tide_table<arg_key:x>days</arg_key:x><arg_value:x>3</arg_value:x></tool_call:x></tool_calls:x>'
    calls: [{name: tide_table, arguments: {days: 3}}]
