# ZAYA1: Qwen's tags in another wrapper.
version: 1
id: zaya
extends: qwen3_coder
aliases: [zaya_xml, zyphra_xml]
models: [zaya1]
priority: 1120
signature: '<zyphra_tool_call>'
markers:
  section: '<zyphra_tool_call>'
  section_close: '</zyphra_tool_call>'
reasoning: {switch: [enable_thinking], start: on_by_default}
write:
  calls: "<zyphra_tool_call>\n{calls}\n</zyphra_tool_call>"
  between: "\n</zyphra_tool_call>\n<zyphra_tool_call>\n"
  values: json
examples:
  - text: |-
      <zyphra_tool_call>
      <function=tide_table>
      <parameter=days>
      3
      </parameter>
      </function>
      </zyphra_tool_call>
    calls: [{name: tide_table, arguments: {days: 3}}]
