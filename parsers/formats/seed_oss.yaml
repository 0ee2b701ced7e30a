# Seed-OSS: Qwen's tags in another wrapper, without line ends around values.
version: 1
id: seed_oss
extends: qwen3_coder
models: [seed-oss]
priority: 760
signature: '<seed:tool_call>'
padded: false
markers:
  section: '<seed:tool_call>'
  section_close: '</seed:tool_call>'
  think_open: '<seed:think>'
  think_close: '</seed:think>'
  end_of_turn: '<seed:eos>'
reasoning: {switch: [thinking_budget], enabled: -1, disabled: 0}
write:
  calls: "<seed:tool_call>\n{calls}\n</seed:tool_call>"
  between: "\n</seed:tool_call>\n<seed:tool_call>\n"
  argument: "<parameter={key}>{value}</parameter>\n"
  reasoning: '<seed:think>{text}</seed:think>'
  end: '<seed:eos>'
examples:
  - text: |-
      <seed:tool_call>
      <function=tide_table>
      <parameter=days>3</parameter>
      </function>
      </seed:tool_call>
    calls: [{name: tide_table, arguments: {days: 3}}]
