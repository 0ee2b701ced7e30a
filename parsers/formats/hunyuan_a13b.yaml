# Hunyuan-A13B. The answer, with its calls, may stand in a wrapper.
version: 1
id: hunyuan_a13b
models: [hunyuan-a13b]
priority: 840
signature: '<tool_calls>\[\{'
markers:
  section: '<tool_calls>'
  section_close: '</tool_calls>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: ['<|eos|>', '</answer> ']
opening:
  to_text: '<answer>'
reasoning: {switch: [enable_thinking]}
grammar: true
write:
  calls: '<tool_calls>[{calls}]</tool_calls>'
  between: ', '
  call: '{"name": "{name}", "arguments": {arguments}}'
  reasoning: '<think>{text}</think>'
  end: '<|eos|>'
examples:
  - text: |-
      <think>Tides first.</think>
      <answer>
      <tool_calls>[{"name": "tide_table", "arguments": {"days": 3}}]</tool_calls>
      </answer>
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
