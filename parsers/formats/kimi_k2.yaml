# Kimi K2 and 2.x. The header is the call's id.
version: 1
id: kimi_k2
aliases: [kimi_k25]
models: [kimi-k2]
priority: 710
signature: '<\|tool_call_begin\|>'
names: kimi
ids: kimi
markers:
  section: ['<|tool_calls_section_begin|>', '<|tool_call_section_begin|>']
  header: '<|tool_call_begin|> %'
  body_open: '<|tool_call_argument_begin|>'
  call_close: '<|tool_call_end|>'
  section_close: ['<|tool_calls_section_end|>', '<|tool_call_section_end|>']
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '<|im_end|>'
slips:
  header: '<|?func_start|> %'
  call_close: '<|?func_end|>'
reasoning:
  switch: [thinking]
  start: off_by_default
  by_model: [kimi-k2-instruct: never, kimi-k2-thinking: never, kimi-k2.: on_by_default, kimi-k25: on_by_default]
  enders: ['<|tool_calls_section_begin|>']
template: {by_model: [instruct: {switchless: true}, thinking: {switchless: true}]}
grammar: true
write:
  calls: '<|tool_calls_section_begin|>{calls}<|tool_calls_section_end|>'
  call: '<|tool_call_begin|>functions.{name}:{index}<|tool_call_argument_begin|>{arguments}<|tool_call_end|>'
  reasoning: '<think>{text}</think>'
  end: '<|im_end|>'
examples:
  - text: '<|tool_calls_section_begin|><|tool_call_begin|>functions.tide_table:0<|tool_call_argument_begin|>{"harbour": "Oban", "days": 3}<|tool_call_end|><|tool_calls_section_end|>'
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
