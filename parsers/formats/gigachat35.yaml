# GigaChat 3.5 and 4: DeepSeek V4's tags under another name.
version: 1
id: gigachat35
extends: deepseek_v4
aliases: [gigachat4]
models: [gigachat3.5, gigachat-3.5, gigachat4]
priority: 1060
signature: '<｜GCML｜'
variants:
  dsml: ['｜GCML｜', '|GCML|']
markers:
  end_of_turn: ['<|message_sep|>', '</s>']
write:
  calls: "<｜GCML｜tool_calls>\n{calls}\n</｜GCML｜tool_calls>"
  call: "<｜GCML｜invoke name=\"{name}\">\n{arguments}</｜GCML｜invoke>"
  argument: "<｜GCML｜parameter name=\"{key}\" string=\"{is_string}\">{value}</｜GCML｜parameter>\n"
  end: '<|message_sep|>'
examples:
  - text: |-
      <｜GCML｜tool_calls>
      <｜GCML｜invoke name="tide_table">
      <｜GCML｜parameter name="days" string="false">3</｜GCML｜parameter>
      </｜GCML｜invoke>
      </｜GCML｜tool_calls>
    calls: [{name: tide_table, arguments: {days: 3}}]
