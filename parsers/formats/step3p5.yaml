# Step 3.5 and Step 5: Qwen's tags. The prompt always opens reasoning.
version: 1
id: step3p5
extends: qwen3_coder
aliases: [step5]
models: [step-3.5, step3.5, step-5]
priority: 860
reasoning: {start: always}
template: {erases_reasoning: true}
write:
  between: "\n</tool_call><tool_call>\n"
examples:
  - text: |-
      Tides first.
      </think>
      <tool_call>
      <function=tide_table>
      <parameter=days>
      3
      </parameter>
      </function>
      </tool_call>
    in_reasoning: true
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
