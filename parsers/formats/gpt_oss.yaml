# gpt-oss (Harmony). A message's header says whether reasoning, text or a call follows.
version: 1
id: gpt_oss
aliases: [openai, openai_gptoss, harmony]
models: [gpt-oss]
priority: 750
signature: 'to=functions\.\w+'
markers:
  message: ['<|start|>#<|message|>', '<|channel|>#<|message|>']
  call_close: '<|call|>'
  to_text: ['<|end|>', '<|return|>', '<|start|> assistant $']
  end_of_turn: '<|call|>'
opening:
  # The prompt, or a server's reasoning parser, has supplied the start of the first header.
  message:
    - 'to=#<|message|>'
    - 'assistant to=#<|message|>'
    - 'assistant <|#<|message|>'
    - 'commentary to=#<|message|>'
    - 'commentary <|message|>'
    - 'analysis <|message|>'
    - 'final <|message|>'
template:
  leading_system_only: true
  developer: true
  one_call: true
  no_empty_members: true
  needs_descriptions: true
  text_only: true
  hosted_tools: true
  reasoning_in_content: true
  efforts: [low, medium, high]
write:
  call: '<|start|>assistant<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{arguments}<|call|>'
  reasoning: '<|channel|>analysis<|message|>{text}<|end|>'
  text: '<|start|>assistant<|channel|>final<|message|>{text}<|end|>'
  end: '<|return|>'
examples:
  - text: '<|channel|>analysis<|message|>Tides first.<|end|><|start|>assistant<|channel|>commentary to=functions.tide_table <|constrain|>json<|message|>{"harbour":"Oban","days":3}'
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
