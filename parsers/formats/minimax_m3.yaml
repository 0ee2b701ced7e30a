# MiniMax-M3. Values nest as elements, and a tag without the prefix is data.
version: 1
id: minimax_m3
models: [minimax-m3]
priority: 730
signature: '\]<\]minimax\[>\[<'
arguments: elements
variants:
  prefix: [']<]minimax[>[']
markers:
  section: '{prefix} <tool_call>'
  header: '{prefix} <invoke name = * >'
  argument: ['{prefix} <parameter name = * >', '{prefix} <*>']
  keyless: '{prefix}'
  value_close: '{prefix} </*>'
  call_close: '{prefix} </invoke>'
  section_close: '{prefix} </tool_call>'
  think_open: '<mm:think>'
  think_close: '</mm:think>'
  end_of_turn: '[e~['
slips: # M2's tags
  header: '<invoke name = * >'
  argument: '<parameter name = * >'
  value_close: '</parameter>'
  call_close: '</invoke>'
reasoning: {switch: [thinking_mode], enabled: enabled, disabled: disabled, start: off_by_default}
template: {leading_system_only: true, developer: true, result_images: true}
grammar: true
write:
  calls: "]<]minimax[>[<tool_call>\n{calls}\n]<]minimax[>[</tool_call>"
  between: "\n"
  call: ']<]minimax[>[<invoke name="{name}">{arguments}]<]minimax[>[</invoke>'
  argument: ']<]minimax[>[<{key}>{value}]<]minimax[>[</{key}>'
  reasoning: '<mm:think>{text}</mm:think>'
  end: '[e~['
examples:
  - text: |-
      ]<]minimax[>[<tool_call>
      ]<]minimax[>[<invoke name="tag_boat">]<]minimax[>[<tags>]<]minimax[>[<item>red]<]minimax[>[</item>]<]minimax[>[</tags>]<]minimax[>[</invoke>
      ]<]minimax[>[</tool_call>
    calls: [{name: tag_boat, arguments: {tags: [red]}}]
