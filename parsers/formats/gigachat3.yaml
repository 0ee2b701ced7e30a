# GigaChat 3.1 writes the first opener, and 3.0 the second.
version: 1
id: gigachat3
models: [gigachat3]
priority: 1070
signature: '<\|function_call\|>|function call<\|role_sep\|>'
markers:
  section: ['<|function_call|>', '<|message_sep|> function call <|role_sep|>']
  end_of_turn: ['<|message_sep|>', '</s>']
template: {one_call: true}
write:
  calls: '<|function_call|>{calls}'
  between: '<|function_call|>'
  call: '{"name": "{name}", "arguments": {arguments}}'
  end: '<|message_sep|>'
examples:
  - text: '<|function_call|>{"name": "tide_table", "arguments": {"days": 3}}'
    calls: [{name: tide_table, arguments: {days: 3}}]
