# Solar Open. The prompt supplies the start of the first message.
version: 1
id: solar_open
models: [solar-open-100b]
priority: 1090
signature: '<\|tool_call:begin\|>'
variants:
  begin: ['', '<|begin|> assistant ']
markers:
  section: '{begin}<|tool_calls|>'
  header: '<|tool_call:begin|> & <|tool_call:name|> %'
  body_open: '<|tool_call:args|>'
  call_close: '<|tool_call:end|>'
  section_close: '<|calls|>'
  to_reasoning: '{begin}<|think|>'
  to_text: ['{begin}<|content|>', '<|end|>']
  end_of_turn: ['<|calls|>']
write:
  calls: '<|begin|>assistant<|tool_calls|>{calls}<|calls|>'
  call: '<|tool_call:begin|>c{index}<|tool_call:name|>{name}<|tool_call:args|>{arguments}<|tool_call:end|>'
  reasoning: '<|think|>{text}<|end|>'
  text: '<|begin|>assistant<|content|>{text}<|end|>'
examples:
  - text: '<|think|>Tides first.<|end|><|begin|>assistant<|tool_calls|><|tool_call:begin|>c0<|tool_call:name|>tide_table<|tool_call:args|>{"days": 3}<|tool_call:end|><|calls|>'
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
