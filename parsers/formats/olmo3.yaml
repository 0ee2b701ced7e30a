# Olmo 3: Python calls, one a line.
version: 1
id: olmo3
aliases: [olmo3-think]
models: [olmo-3]
priority: 940
signature: '<function_calls>[\w.]+\('
arguments: python
markers:
  section: '<function_calls>'
  inner_header: '%^ ('
  section_close: '</function_calls>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: ['<|im_end|>', '<|endoftext|>']
reasoning: {by_model: [-think: always]}
write:
  calls: '<function_calls>{calls}</function_calls>'
  between: "\n"
  call: '{name}({arguments})'
  argument: '{key}={value}'
  comma: ', '
  reasoning: '<think>{text}</think>'
  end: '<|im_end|>'
examples:
  - text: '<function_calls>tide_table(days=3)</function_calls>'
    calls: [{name: tide_table, arguments: {days: 3}}]
