# Sarashina: a list in Python's notation. Servers often strip the marker.
version: 1
id: sarashina
models: [sarashina]
priority: 1080
signature: '(<\|tool_calls\|>|^\s*)\[\{''name'''
markers:
  section: '<|tool_calls|>'
  end_of_turn: '</s>'
opening:
  unmarked: ['^{', '^[ {']
write:
  calls: '<|tool_calls|>[{calls}]'
  between: ', '
  call: '{''name'': ''{name}'', ''arguments'': {arguments}}'
  values: python
  end: '</s>'
examples:
  - text: '<|tool_calls|>[{''name'': ''tide_table'', ''arguments'': {''days'': 3}}]'
    calls: [{name: tide_table, arguments: {days: 3}}]
