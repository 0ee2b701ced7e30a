# Kimi K3 (XTML). A closer may lack its name or its <|sep|>.
version: 1
id: kimi_k3
models: [kimi-k3]
priority: 700
signature: '<\|open\|>call '
arguments: tags
names: indexed
entities: true
variants:
  sep: [' <|sep|>', '']
  nameless: [' <|sep|>', '^ <|', ' $']
markers:
  section: '<|open|> tools <|sep|>'
  header:
    - '<|open|> call tool = * index = & <|sep|>'
    - '<|open|> call tool = * <|sep|>'
    - '<|open|> call index = & tool = * <|sep|>'
  body_open: ['<|open|> json type = & <|sep|>', '<|open|> json <|sep|>']
  body_close: '<|close|> json{sep}'
  argument:
    - '<|open|> argument key = * type = & <|sep|>'
    - '<|open|> argument key = * <|sep|>'
    - '<|open|> argument type = & key = * <|sep|>'
  value_close: ['<|close|> argument{sep}', '<|close|>{nameless}']
  call_close: ['<|close|> call{sep}', '<|close|>{nameless}']
  section_close: '<|close|> tools{sep}'
  to_reasoning: '<|open|> think <|sep|>'
  to_text:
    - '<|close|> think{sep}'
    - '<|close|> response{sep}'
    - '<|close|> message{sep}'
    - '<|close|>{nameless}'
    - '<|open|> response <|sep|>'
  end_of_turn: '<|end_of_msg|>'
reasoning: {switch: [thinking], start: on_by_default}
template: {result_images: true, efforts: [low, high, max], effort_key: thinking_effort}
grammar: true
write:
  calls: '<|open|>tools<|sep|>{calls}<|close|>tools<|sep|>'
  call: '<|open|>call tool="{name}" index="{number}"<|sep|>{arguments}<|close|>call<|sep|>'
  argument: '<|open|>argument key="{key}" type="{type}"<|sep|>{value}<|close|>argument<|sep|>'
  reasoning: '<|open|>think<|sep|>{text}<|close|>think<|sep|>'
  text: '<|open|>response<|sep|>{text}<|close|>response<|sep|>'
  end: '<|close|>message<|sep|><|end_of_msg|>'
examples:
  - text: '<|open|>tools<|sep|><|open|>call tool="tide_table" index="1"<|sep|><|open|>argument key="days" type="number"<|sep|>3<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|>'
    calls: [{name: tide_table, arguments: {days: 3}}]
