# Hy3. Every tag has the checkpoint's suffix, or none.
version: 1
id: hy_v3
aliases: [hunyuan]
models: [hy3]
priority: 830
signature: '<tool_calls(:\S+)?>\s+<tool_call[:>]'
arguments: tags
variants:
  s: ['', ':?']
markers:
  section: '<tool_calls{s}>'
  header: '<tool_call{s}> %'
  body_open: '<tool_sep{s}>'
  argument: '<arg_key{s}> * </arg_key{s}> <arg_value{s}>'
  value_close: '</arg_value{s}>'
  call_close: '</tool_call{s}>'
  section_close: '</tool_calls{s}>'
  think_open: '<think{s}>'
  think_close: '</think{s}>'
  end_of_turn: ['<｜hy_eos:opensource｜>', '<｜hy_eos{s}｜>']
reasoning: {switch: [reasoning_effort], enabled: high, disabled: no_think, start: off_by_default, by_server: {sglang: on_by_default}}
template: {leading_system_only: true, efforts: [low, high]}
write:
  calls: "<tool_calls:opensource>\n{calls}\n</tool_calls:opensource>"
  between: "\n"
  call: "<tool_call:opensource>{name}<tool_sep:opensource>\n{arguments}</tool_call:opensource>"
  argument: "<arg_key:opensource>{key}</arg_key:opensource>\n<arg_value:opensource>{value}</arg_value:opensource>\n"
  reasoning: '<think:opensource>{text}</think:opensource>'
  end: '<｜hy_eos:opensource｜>'
examples:
  - text: |-
      Tides first.</think><tool_calls>
      <tool_call>tide_table<tool_sep>
      <arg_key>days</arg_key>
      <arg_value>3</arg_value>
      </tool_call>
      </tool_calls>
    in_reasoning: true
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
