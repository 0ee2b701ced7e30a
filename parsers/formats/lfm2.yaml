# LFM2 and LFM2.5: a Python list in a wrapper.
version: 1
id: lfm2
extends: pythonic
aliases: [lfm2-thinking]
models: [lfm2]
priority: 920
signature: '<\|tool_call_start\|>'
markers:
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '<|im_end|>'
template: {erases_reasoning: true, keep_reasoning: {preserve_thinking: true}}
write:
  calls: '<|tool_call_start|>[{calls}]<|tool_call_end|>'
  reasoning: '<think>{text}</think>'
  end: '<|im_end|>'
examples:
  - text: '<think>Tides first.</think><|tool_call_start|>[tide_table(days=3)]<|tool_call_end|>'
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
