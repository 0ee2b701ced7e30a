# DeepSeek V3.2: V4's tags in another wrapper.
version: 1
id: deepseek_v32
extends: deepseek_v4
aliases: [deepseek32]
models: [deepseek-v3.2, deepseek-v32]
priority: 630
signature: '<｜DSML｜function_calls>'
reasoning: {switch: [thinking, enable_thinking], start: off_by_default}
template: {leading_system_only: true, erases_reasoning: true}
write:
  calls: "<｜DSML｜function_calls>\n{calls}\n</｜DSML｜function_calls>"
examples:
  - text: |-
      <｜DSML｜function_calls>
      <｜DSML｜invoke name="tide_table">
      <｜DSML｜parameter name="days" string="false">3</｜DSML｜parameter>
      </｜DSML｜invoke>
      </｜DSML｜function_calls>
    calls: [{name: tide_table, arguments: {days: 3}}]
