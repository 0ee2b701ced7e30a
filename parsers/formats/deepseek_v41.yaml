# DeepSeek V4.1: V4's tags, with a blank after the second bar.
version: 1
id: deepseek_v41
extends: deepseek_v4
models: [deepseek-v4.1, deepseek-v41]
priority: 600
signature: '<｜DSML｜ (calls|invoke)'
reasoning:
  switch: [thinking, enable_thinking]
  start: off_by_default
  by_server: {vllm: on_by_default}
  enders: ['<｜DSML｜ calls>']
template: {leading_system_only: true, result_images: true, efforts: [low, high, xhigh, max]}
write:
  calls: "<｜DSML｜ calls>\n{calls}\n</｜DSML｜ calls>"
  call: "<｜DSML｜ invoke name=\"{name}\">\n{arguments}</｜DSML｜ invoke>"
  argument: "<｜DSML｜ parameter name=\"{key}\" string=\"{is_string}\">{value}</｜DSML｜ parameter>\n"
examples:
  - text: |-
      <｜DSML｜ calls>
      <｜DSML｜ invoke name="tide_table">
      <｜DSML｜ parameter name="days" string="false">3</｜DSML｜ parameter>
      </｜DSML｜ invoke>
      </｜DSML｜ calls>
    calls: [{name: tide_table, arguments: {days: 3}}]
