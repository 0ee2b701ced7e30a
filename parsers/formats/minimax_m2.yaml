# MiniMax-M2 and 2.x.
version: 1
id: minimax_m2
aliases: [minimax, minimax_m2_append_think, minimax-append-think]
models: [minimax-m2]
priority: 740
signature: '<minimax:tool_call>'
arguments: tags
markers:
  section: '<minimax:tool_call>'
  header: '<invoke name = * >'
  argument: '<parameter name = * >'
  value_close: '</parameter>'
  call_close: '</invoke>'
  section_close: '</minimax:tool_call>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: '[e~['
slips:
  header: '<invoke name = * ^/>'
  no_arguments: '/>'
  value_close: '</parameter?>'
reasoning: {start: always}
template: {leading_system_only: true, no_empty_members: true, erases_reasoning: true}
grammar: true
write:
  calls: "<minimax:tool_call>\n{calls}\n</minimax:tool_call>"
  between: "\n"
  call: "<invoke name=\"{name}\">\n{arguments}</invoke>"
  argument: "<parameter name=\"{key}\">{value}</parameter>\n"
  reasoning: '<think>{text}</think>'
  end: '[e~['
examples:
  - text: |-
      <minimax:tool_call>
      <invoke name="tide_table">
      <parameter name="harbour">Oban</parameter>
      <parameter name="days">3</parameter>
      </invoke>
      </minimax:tool_call>
    calls: [{name: tide_table, arguments: {harbour: Oban, days: 3}}]
