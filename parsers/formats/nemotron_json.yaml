# Nemotron Nano v2 and Llama-Nemotron.
version: 1
id: nemotron_json
aliases: [nemotron_deci]
models: [nemotron-nano-9b, nemotron-nano-12b, nemotron-super-49b, nemotron-ultra-253b, llama-3.1-nemotron-nano]
priority: 785
signature: '<TOOLCALL>'
markers:
  section: '<TOOLCALL>'
  section_close: '</TOOLCALL>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: ['<SPECIAL_12>', '<|eot_id|>']
reasoning:
  on_word: /think
  off_word: /no_think
  start: on_by_default
  by_model: [llama: never, nemotron-super-49b: never, nemotron-ultra-253b: never]
grammar: true
write:
  calls: '<TOOLCALL>[{calls}]</TOOLCALL>'
  between: ', '
  call: '{"name": "{name}", "arguments": {arguments}}'
  reasoning: '<think>{text}</think>'
  end: '<SPECIAL_12>'
examples:
  - text: |-
      Tides first.
      </think>
      <TOOLCALL>[{"name": "tide_table", "arguments": {"days": 3}}]</TOOLCALL>
    in_reasoning: true
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
