# Llama 3.1 to 3.3. The marker is mostly absent. Built-in tools are written as Python.
version: 1
id: llama3_json
aliases: [llama3, llama4_json, llama, json]
models: [llama-3]
priority: 800
signature: '^\s*(<\|python_tag\|>)?\{"name": ?"\w+", ?"parameters"'
arguments: python
names: dot_call
markers:
  section: '<|python_tag|>'
  inner_header: '%^('
  end_of_turn: ['<|eot_id|>', '<|eom_id|>', '<|eot|>', '<|eom|>']
opening:
  unmarked: ['^{', '^[ {']
template: {needs_user: true, one_call: true, bare_calls: true, no_empty_members: true}
write:
  calls: '<|python_tag|>{calls}'
  between: '; '
  call: '{"name": "{name}", "parameters": {arguments}}'
  end: '<|eom_id|>'
examples:
  - text: '{"name": "tide_table", "parameters": {"harbour": "Oban", "days": 3}}'
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
  - text: '<|python_tag|>brave_search.call(query="tides")'
    calls: [{name: brave_search, arguments: {query: tides}}]
