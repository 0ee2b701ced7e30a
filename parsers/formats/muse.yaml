# Muse Glimmer and Muse Spark. A message to "self" is reasoning, and one to a tool holds a call.
version: 1
id: muse
aliases: [muse_glimmer, musespark, glimmer]
models: [muse-glimmer, muse-spark]
priority: 810
signature: '<atem:(function_calls|invoke)'
arguments: tags
markers:
  section: ['<|start|> assistant to=? <|message|> <atem:function_calls>', '<atem:function_calls>']
  header: '<atem:invoke name = * >'
  argument: '<atem:parameter name = * >'
  value_close: '</atem:parameter>'
  call_close: '</atem:invoke>'
  section_close: '</atem:function_calls>'
  body_close: '<|eom|>'
  to_reasoning: '<|start|> assistant to=self <|message|>'
  to_text: ['<|start|> assistant to=? <|message|>', '<|start|> assistant <|message|>', '<|eom|>']
  end_of_turn: '<|eot|>'
opening:
  section: 'to=? <|message|> <atem:function_calls>'
  to_reasoning: 'to=self <|message|>'
  to_text: ['to=? <|message|>', '<|message|>']
template: {bare_calls: true}
write:
  between: '<|eom|>'
  call: "<|start|>assistant to={name}<|message|><atem:function_calls>\n<atem:invoke name=\"{name}\">\n{arguments}</atem:invoke>\n</atem:function_calls>"
  argument: "<atem:parameter name=\"{key}\">{value}</atem:parameter>\n"
  reasoning: '<|start|>assistant to=self<|message|>{text}<|eom|>'
  text: '<|start|>assistant to=user<|message|>{text}<|eom|>'
  end: '<|eot|>'
examples:
  - text: " to=self<|message|>Tides first.<|eom|><|start|>assistant to=tide_table<|message|><atem:function_calls>\n<atem:invoke name=\"tide_table\">\n<atem:parameter name=\"days\">3</atem:parameter>\n</atem:invoke>\n</atem:function_calls><|eot|>"
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
