# DeepSeek V3.1 and V3.2-Exp. The markers also read V3. The bars are U+FF5C, the gaps U+2581.
version: 1
id: deepseek_v31
aliases: [deepseek31, deepseek3]
models: [deepseek-v3.2-exp, deepseek-v3.1, deepseek-v31]
priority: 620
signature: '<｜tool▁call▁begin｜>'
markers:
  section: '<｜tool▁calls▁begin｜>'
  header: ['<｜tool▁call▁begin｜> function <｜tool▁sep｜> %', '<｜tool▁call▁begin｜> % <｜tool▁sep｜>']
  body_open: '```json'
  body_close: '```'
  call_close: ['<｜tool▁call▁end｜>', '``` <｜tool▁call▁end｜>']
  section_close: '<｜tool▁calls▁end｜>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '<｜end▁of▁sentence｜>'
slips:
  header: '<｜tool▁call▁begin｜> %'
reasoning: {switch: [thinking, enable_thinking], start: off_by_default, after_tool: never}
template: {leading_system_only: true, needs_descriptions: true}
grammar: true
write:
  calls: '<｜tool▁calls▁begin｜>{calls}<｜tool▁calls▁end｜>'
  call: '<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{arguments}<｜tool▁call▁end｜>'
  reasoning: '<think>{text}</think>'
  end: '<｜end▁of▁sentence｜>'
examples:
  - text: '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>tide_table<｜tool▁sep｜>{"harbour": "Oban", "days": 3}<｜tool▁call▁end｜><｜tool▁calls▁end｜>'
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
