# MiMo-V2: Qwen's tags, but a line end around a value is a part of it.
version: 1
id: mimo
extends: qwen3_coder
models: [mimo-v2]
priority: 850
padded: false
reasoning: {switch: [enable_thinking], start: off_by_default, by_server: {vllm: on_by_default}, enders: ['<tool_call>']}
write:
  between: "\n</tool_call><tool_call>\n"
  argument: "<parameter={key}>{value}</parameter>\n"
  values: json
examples:
  - text: |-
      <think>Tides first.</think><tool_call>
      <function=tide_table>
      <parameter=days>3</parameter>
      </function>
      </tool_call>
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
