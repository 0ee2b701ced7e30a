# Phi-4-mini. The opener is an ordinary word, so JSON must touch it.
version: 1
id: phi4_mini_json
aliases: [phi4]
models: [phi-4-mini]
priority: 950
signature: 'functools\[\{'
markers:
  section: ['functools^[ {', 'functools^{']
  end_of_turn: ['<|end|>', '<|endoftext|>']
write:
  calls: 'functools[{calls}]'
  between: ', '
  call: '{"name": "{name}", "arguments": {arguments}}'
  end: '<|end|>'
examples:
  - text: 'functools[{"name": "tide_table", "arguments": {"days": 3}}]'
    calls: [{name: tide_table, arguments: {days: 3}}]
