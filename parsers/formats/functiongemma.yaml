# FunctionGemma: Gemma 4's literals, with other tokens.
version: 1
id: functiongemma
extends: gemma4
models: [functiongemma]
priority: 960
signature: '<start_function_call>'
markers:
  section: '<start_function_call>'
  body_close: ')^ <end_function_call>'
  value_close: '<escape>'
  bracket_close: '{brackets}<end_function_call>'
  section_close: '<end_function_call>'
  to_reasoning: []
  think_open: []
  think_close: []
  end_of_turn: ['<start_function_response>', '<end_of_turn>']
opening:
  think_open: []
write:
  calls: '<start_function_call>{calls}<end_function_call>'
  between: '<end_function_call><start_function_call>'
  reasoning: ''
  end: '<start_function_response>'
examples:
  - text: '<start_function_call>call:tide_table{days:3}<end_function_call>'
    calls: [{name: tide_table, arguments: {days: 3}}]
