# Llama 4, and Llama 3.2 1B and 3B. The wrapper is mostly absent.
version: 1
id: pythonic
aliases: [llama4_pythonic]
models: [llama-4, toolace]
priority: 790
signature: '^\s*(<\|python_start\|>)?\[\w+\((\w+=|\))'
arguments: python
markers:
  section: ['<|python_start|>', '<|tool_call_start|>', '<|python_tag|>']
  inner_header: '%^ ('
  call_close: [']^ <|', '] $']
  section_close: ['<|python_end|>', '<|tool_call_end|>']
  end_of_turn: ['<|eot|>', '<|eot_id|>', '<|eom|>', '<|eom_id|>', '<|im_end|>']
opening:
  unmarked: '^['
  unmarked_name: '^%('
write:
  calls: '<|python_start|>[{calls}]<|python_end|>'
  between: ', '
  call: '{name}({arguments})'
  argument: '{key}={value}'
  comma: ', '
  values: python
  end: '<|eot|>'
examples:
  - text: '[tide_table(harbour="Oban", days=3)]'
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
