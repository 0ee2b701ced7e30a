# GLM-4.7 and 5. Any one tag of an argument may be missing.
version: 1
id: glm47
aliases: [glm_moe_dsa, ling3, spark25, glm47_moe, glm-4.7, flint]
models: [glm-4.7, glm-5, ling-3]
priority: 680
signature: '<tool_call>\w+<(arg_key|/tool_call)>'
arguments: tags
markers:
  section: '<tool_call>'
  inner_header: '%'
  argument:
    - '<arg_key> * </arg_key> <arg_value>'
    - '<arg_key> * </arg_key> </arg_key> <arg_value>'
    - '<arg_key> * </arg_value> <arg_value>'
    - '<arg_key> * </arg_key> \n <arg_value>'
    - '<arg_key> * <arg_value>'
    - "<arg_key> * </arg_key>\n"
    - '<arg_key> * </arg_key>'
    - '%</arg_key> <arg_value>'
  value_close: '</arg_value>'
  section_close: '</tool_call>'
  think_open: '<think>'
  think_close: '</think>'
  end_of_turn: ['<|user|>', '<|observation|>', '<|endoftext|>']
slips:
  header: ['<function> % </function>', '<tool_call name = * >']
  stray:
    - '\n'
    - '<arg_key>^ <arg_key>'
    - '<arg_key> * </arg_key>^ <arg_key>' # a key without a value
    - '<arg_key> * </arg_key>^ </tool_call>'
  argument: ['<tool_call> % </arg_key> <arg_value>', '<arg_key % </arg_key> <arg_value>']
  value_close: ['</arg_val?>', '</arg_value^ <']
  no_arguments: ['( )', '</arg_?>^ </tool_call>']
  body_open: ['(^ {', '</arg_?>']
  body_close: ')'
opening:
  unmarked_name: '^% <arg_key>'
reasoning:
  switch: [enable_thinking]
  start: on_by_default
  by_model: [glm-5.3: always]
  enders: ['<tool_call>']
template:
  no_empty_members: true
  erases_reasoning: true
  keep_reasoning: {clear_thinking: false}
  by_model:
    - glm-5.2: {efforts: [high, max]}
    - glm-5.3: {efforts: [low, high, max], switchless: true, erases_reasoning: false, result_images: true}
grammar: true
write:
  call: '<tool_call>{name}{arguments}</tool_call>'
  argument: '<arg_key>{key}</arg_key><arg_value>{value}</arg_value>'
  reasoning: '<think>{text}</think>'
  end: '<|user|>'
examples:
  - text: 'Tides first.</think><tool_call>tide_table<arg_key>days</arg_key><arg_value>3</arg_value></tool_call>'
    in_reasoning: true
    reasoning: Tides first.
    calls: [{name: tide_table, arguments: {days: 3}}]
