# Qwen3-Coder, Qwen3.5 and later, Nemotron 3.
version: 1
id: qwen3_coder
aliases: [qwen3_xml, qwen3_5, nemotron_v3, granite_toolcall_parser, nanbeige, qwen_xml, qwen_coder, nemotron, qwen3.5, ornith,
  nemotron-3-nano, nemotron-3.5-nano, qwen4]
models: [qwen3-coder, qwen3.5, qwen3.6, qwen3.8, qwen4-, nemotron-3, granite-4.2, ornith, nanbeige]
priority: 650
signature: '<function=\w+>'
arguments: tags
padded: true
null_word: None
markers:
  section: '<tool_call>'
  header: '<function = * >'
  argument: ['<parameter = * >', '< parameter = * >']
  value_close: ['</ parameter >', '< / parameter >']
  call_close: '</function >'
  section_close: '</tool_call>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: ['<|im_end|>', '<|endoftext|>']
slips:
  section: ['<tools>', '<tool_calls>', '<function_call>']
  header: ['<function> % </function>', '<tool_call name = * >', '<function name = * >', "<function = %^\n"]
  inner_header: '<parameter = * >'
  argument: ['<parameter name = * >', "<parameter = %^\n"]
  value_close: ['</parameter?>', "</parameter^\n"]
  call_close: ['</function?>', "</function^\n"]
  section_close: ['</tools>', '</tool_call?>']
reasoning:
  switch: [enable_thinking]
  start: off_by_default
  by_model:
    - qwen3-coder: never
    - qwen3.5-0.8b: off_by_default
    - qwen3.5-2b: off_by_default
    - qwen3.: on_by_default
    - nemotron-3: on_by_default
    - granite-4.2: on_by_default
    - ornith: on_by_default
    - qwen4-: on_by_default
  enders: ['<tool_call>']
template:
  leading_system_only: true
  needs_user: true
  result_images: true
  erases_reasoning: true
  by_model:
    - coder: {switchless: true, leading_system_only: false, needs_user: false, result_images: false, erases_reasoning: false}
    - qwen3.6: {keep_reasoning: {preserve_thinking: true}}
    - qwen3.8: {erases_reasoning: false, efforts: [low, medium, xhigh]}
    - nemotron-3-super: {leading_system_only: false, result_images: false, keep_reasoning: {truncate_history_thinking: false}, efforts: [low, high], effort_flags: {low: low_effort}}
    - nemotron-3-ultra: {leading_system_only: false, result_images: false, keep_reasoning: {truncate_history_thinking: false}, efforts: [medium, high], effort_flags: {medium: medium_effort}}
    - nemotron-3: {leading_system_only: false, result_images: false, keep_reasoning: {truncate_history_thinking: false}}
grammar: true
write:
  calls: "<tool_call>\n{calls}\n</tool_call>"
  between: "\n</tool_call>\n<tool_call>\n"
  call: "<function={name}>\n{arguments}</function>"
  argument: "<parameter={key}>\n{value}\n</parameter>\n"
  values: python
  reasoning: '<think>{text}</think>'
  end: '<|im_end|>'
examples:
  - text: |-
      <tool_call>
      <function=tide_table>
      <parameter=harbour>
      Oban
      </parameter>
      <parameter=days>
      3
      </parameter>
      </function>
      </tool_call>
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
