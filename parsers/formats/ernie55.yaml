# ERNIE 5.5: MiniMax-M2's tags in another wrapper.
version: 1
id: ernie55
extends: minimax_m2
models: [ernie-5.5]
priority: 1150
signature: '<ernie:tool_call>'
markers:
  section: '<ernie:tool_call>'
  section_close: '</ernie:tool_call>'
  think_open: '<ernie:think>'
  think_close: '</ernie:think>'
  end_of_turn: '<|ernie:im_end|>'
reasoning: {switch: [enable_thinking], start: on_by_default}
write:
  calls: "<ernie:tool_call>\n{calls}\n</ernie:tool_call>"
  reasoning: '<ernie:think>{text}</ernie:think>'
  end: '<|ernie:im_end|>'
examples:
  - text: '<ernie:tool_call><invoke name="tide_table"><parameter name="days">3</parameter></invoke></ernie:tool_call>'
    calls: [{name: tide_table, arguments: {days: 3}}]
