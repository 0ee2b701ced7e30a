# DeepSeek V4 (DSML). The markers also read V3.2 and V4.1. The bars are U+FF5C.
version: 1
id: deepseek_v4
models: [deepseek-v4]
priority: 610
signature: '<｜DSML｜(tool_calls|invoke)'
arguments: tags
names: namespaced
variants:
  dsml: ['｜DSML｜', '|DSML|', '｜｜DSML｜｜', '||DSML||']
  calls: [function_calls, tool_calls, calls]
markers:
  section: '<{dsml} {calls}>'
  header: ['<{dsml} invoke name = * >', '<{dsml} invoke name = * ^/>']
  no_arguments: '/>'
  argument:
    - '<{dsml} parameter name = * string = & >'
    - '<{dsml} parameter name = * >'
    - '<{dsml} parameter string = & name = * >'
  value_close: '</{dsml} parameter>'
  call_close: '</{dsml} invoke>'
  section_close: '</{dsml} {calls}>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '<｜end▁of▁sentence｜>'
slips:
  header: '<invoke name = * >'
  argument: ['<parameter name = * string = & >', '<parameter name = * >', '<{dsml} par? name = * string = & >']
  value_close: ['</{dsml} par?>', '</{dsml} parameter^ <', '</parameter>']
  call_close: ['</{dsml} inv?>', '</invoke>']
  section_close: '</{calls}>'
reasoning:
  switch: [thinking, enable_thinking]
  start: off_by_default
  by_server: {vllm: on_by_default}
  enders: ['<｜DSML｜tool_calls>']
template: {leading_system_only: true, efforts: [low, high, max]}
grammar: true
write:
  calls: "<｜DSML｜tool_calls>\n{calls}\n</｜DSML｜tool_calls>"
  between: "\n"
  call: "<｜DSML｜invoke name=\"{name}\">\n{arguments}</｜DSML｜invoke>"
  argument: "<｜DSML｜parameter name=\"{key}\" string=\"{is_string}\">{value}</｜DSML｜parameter>\n"
  reasoning: '<think>{text}</think>'
  end: '<｜end▁of▁sentence｜>'
examples:
  - text: |-
      <｜DSML｜tool_calls>
      <｜DSML｜invoke name="tide_table">
      <｜DSML｜parameter name="harbour" string="true">Oban</｜DSML｜parameter>
      <｜DSML｜parameter name="days" string="false">3</｜DSML｜parameter>
      </｜DSML｜invoke>
      </｜DSML｜tool_calls>
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
