# Gemma 4. A string is raw text between two of value_close.
version: 1
id: gemma4
aliases: [gemma4-no-thinking]
models: [gemma-4, gemma4]
priority: 720
signature: '<\|tool_call>call:'
arguments: gemma
markers:
  section: '<|tool_call>'
  inner_header: ['call : % (^ {', 'call : %']
  body_close: ')^ <tool_call|>'
  value_close: '<|"|>'
  value_next: [',', ':', '=', '}', ']', ')']
  bracket_close: '{brackets}<tool_call|>'
  section_close: ['<tool_call|>', '<|tool_response>']
  to_reasoning: ["<|channel> thought\n", '<|channel> thought']
  think_open: '<|channel>'
  think_close: '<channel|>'
  end_of_turn: ['<turn|>', '<|tool_response>', '<eos>']
variants:
  brackets: ['} ', ') ', '] } ', '} } ', '} ] } ', '']
opening:
  think_open: "thought\n"
  unmarked: '^call:'
reasoning: {switch: [enable_thinking], start: off_by_default, after_tool: only, enders: ['<|tool_call>']}
template: {developer: true, result_images: true, erases_reasoning: true, keep_reasoning: {preserve_thinking: true}}
write:
  calls: '<|tool_call>{calls}<tool_call|>'
  between: '<tool_call|><|tool_call>'
  call: 'call:{name}{{arguments}}'
  argument: '{key}:{value}'
  comma: ','
  reasoning: "<|channel>thought\n{text}<channel|>"
  end: '<|tool_response>'
examples:
  - text: '<|tool_call>call:tide_table{days:3,harbour:<|"|>Oban<|"|>}<tool_call|>'
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
