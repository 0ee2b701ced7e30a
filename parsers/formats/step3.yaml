# Step 3. The bars are U+FF5C, and the underscores ASCII.
version: 1
id: step3
models: [step3, step-3]
priority: 870
signature: '<steptml:invoke'
arguments: tags
markers:
  section: '<｜tool_calls_begin｜>'
  header: ['<｜tool_call_begin｜> function <｜tool_sep｜> <steptml:invoke name = * >', '<steptml:invoke name = * >']
  argument: '<steptml:parameter name = * >'
  value_close: '</steptml:parameter>'
  call_close: ['</steptml:invoke>', '<｜tool_call_end｜>']
  section_close: '<｜tool_calls_end｜>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: ['<|EOT|>', '<｜end▁of▁sentence｜>']
reasoning: {start: always}
grammar: true
write:
  calls: "<｜tool_calls_begin｜>\n{calls}\n<｜tool_calls_end｜>"
  between: "\n"
  call: "<｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name=\"{name}\">\n{arguments}</steptml:invoke><｜tool_call_end｜>"
  argument: "<steptml:parameter name=\"{key}\">{value}</steptml:parameter>\n"
  reasoning: '<think>{text}</think>'
  end: '<|EOT|>'
examples:
  - text: |-
      <｜tool_calls_begin｜>
      <｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="tide_table">
      <steptml:parameter name="days">3</steptml:parameter>
      </steptml:invoke><｜tool_call_end｜>
      <｜tool_calls_end｜>
    calls: [{name: tide_table, arguments: {days: 3}}]
