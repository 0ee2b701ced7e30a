# GLM-4.5 and 4.6: GLM-4.7's tags, on lines of their own.
version: 1
id: glm45
extends: glm47
aliases: [glm4, glm, glm45_moe, glm-ocr]
models: [glm-4.5, glm-4.6, glm-ocr]
priority: 670
signature: '<tool_call>\w+\n<(arg_key|/tool_call)>'
reasoning: {switch: [enable_thinking], enders: ['<tool_call>']}
template: {no_empty_members: true, erases_reasoning: true}
write:
  between: "\n"
  call: "<tool_call>{name}\n{arguments}</tool_call>"
  argument: "<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n"
  end: '<|observation|>'
examples:
  - text: |-
      <tool_call>tide_table
      <arg_key>days</arg_key>
      <arg_value>3</arg_value>
      </tool_call>
    calls: [{name: tide_table, arguments: {days: 3}}]
