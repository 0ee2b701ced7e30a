# MiniCPM5. A value may be one CDATA section. The blank before "name" may be missing, or U+0120.
version: 1
id: minicpm5
models: [minicpm5]
priority: 970
signature: '<function name="'
arguments: tags
variants:
  gap: [' ', 'Ġ']
markers:
  header: '<function{gap}name = * >'
  argument: '<param{gap}name = * >'
  value_close: '</param>'
  verbatim_open: '<![CDATA['
  verbatim_close: ']]> </param>'
  call_close: '</function>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '<|im_end|>'
reasoning: {switch: [enable_thinking], start: off_by_default}
template: {erases_reasoning: true}
write:
  between: "\n"
  call: '<function name="{name}">{arguments}</function>'
  argument: '<param name="{key}">{value}</param>'
  reasoning: '<think>{text}</think>'
  end: '<|im_end|>'
examples:
  - text: '<function name="tide_table"><param name="days"><![CDATA[3]]></param></function>'
    calls: [{name: tide_table, arguments: {days: 3}}]
