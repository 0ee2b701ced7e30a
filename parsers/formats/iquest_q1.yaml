# IQuest-Q1: GLM-4.7's tags in another wrapper.
version: 1
id: iquest_q1
extends: glm47
models: [iquest-q1]
priority: 1130
signature: '<iquest_tool_call>'
markers:
  section: '<iquest_tool_call>'
  section_close: '</iquest_tool_call>'
  end_of_turn: '<|iquest_end|>'
reasoning: {switch: [enable_thinking, thinking], start: on_by_default}
write:
  call: '<iquest_tool_call>{name}{arguments}</iquest_tool_call>'
  end: '<|iquest_end|>'
examples:
  - text: '<iquest_tool_call>tide_table<arg_key>days</arg_key><arg_value>3</arg_value></iquest_tool_call>'
    calls: [{name: tide_table, arguments: {days: 3}}]
