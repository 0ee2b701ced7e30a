# ERNIE 4.5: Qwen3's calls. The text may stand in a wrapper.
version: 1
id: ernie45
extends: qwen3
models: [ernie-4.5]
priority: 1010
markers:
  to_text: '</response>^ <tool_call>'
  end_of_turn: ['<|im_end|>', '</s>', '</response> ']
opening:
  to_text: '<response>'
reasoning: {start: always}
examples:
  - text: |-
      Tides first.
      </think>
      <response>
      Checking.
      </response>
      <tool_call>
      {"name": "tide_table", "arguments": {"days": 3}}
      </tool_call>
    in_reasoning: true
    reasoning: Tides first.
    content: Checking.
    calls: [{name: tide_table, arguments: {days: 3}}]
