# LongCat-Flash.
version: 1
id: longcat
models: [longcat-flash]
priority: 1000
signature: '<longcat_tool_call>'
markers:
  section: '<longcat_tool_call>'
  section_close: '</longcat_tool_call>'
  think_open: '<longcat_think>'
  think_close: '</longcat_think>'
  end_of_turn: '</longcat_s>'
grammar: true
write:
  calls: "<longcat_tool_call>\n{calls}\n</longcat_tool_call>"
  between: "\n</longcat_tool_call>\n<longcat_tool_call>\n"
  call: '{"name": "{name}", "arguments": {arguments}}'
  reasoning: '<longcat_think>{text}</longcat_think>'
  end: '</longcat_s>'
examples:
  - text: |-
      <longcat_tool_call>
      {"name": "tide_table", "arguments": {"days": 3}}
      </longcat_tool_call>
    calls: [{name: tide_table, arguments: {days: 3}}]
