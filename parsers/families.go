package parsers

var (
	thinkTags     = spelling{thinkOpen: {"<think>"}, thinkClose: {"</think>"}}
	deepSeekFrame = thinkTags.with(spelling{endOfTurn: {"<｜end▁of▁sentence｜>"}})
	qwenFrame     = thinkTags.with(spelling{endOfTurn: {"<|im_end|>", "<|endoftext|>"}})
	glmFrame      = thinkTags.with(spelling{endOfTurn: {"<|user|>", "<|observation|>", "<|endoftext|>"}})

	deepSeekSwitch = boolean("thinking", "enable_thinking")
	bareJSON       = spelling{unmarked: {`^{`, `^[ {`}}
	bareGLM        = spelling{unmarkedName: {"^% <arg_key>"}}
)

// distilled names models that have one family's name and, depending on their template, another's format.
var distilled = []string{"r1-distill", "r1-0528-qwen"}

// families is in the order in which Detect tries the patterns.
var families = compileAll([]*Family{
	{
		id:       "deepseek_v41",
		patterns: []string{"deepseek-v4.1", "deepseek-v41"},
		grammar:  dsmlCalls,
		frame:    deepSeekFrame,
		enders:   []string{"<｜DSML｜ calls>"},
		thinking: thinking{toggle: deepSeekSwitch, start: offByDefault, byServer: map[string]start{"vllm": onByDefault}},
	},
	{
		id:       "deepseek_v4",
		patterns: []string{"deepseek-v4"},
		grammar:  dsmlCalls,
		frame:    deepSeekFrame,
		enders:   []string{"<｜DSML｜tool_calls>"},
		thinking: thinking{toggle: deepSeekSwitch, start: offByDefault, byServer: map[string]start{"vllm": offByDefault}},
	},
	{
		id:       "deepseek_v31",
		patterns: []string{"deepseek-v3.2-exp", "deepseek-v3.1", "deepseek-v31"},
		grammar:  deepSeekCalls,
		frame:    deepSeekFrame,
		thinking: thinking{toggle: deepSeekSwitch, start: offByDefault, afterTool: notAfterTool},
	},
	{
		id:       "deepseek_v32",
		patterns: []string{"deepseek-v3.2", "deepseek-v32"},
		grammar:  dsmlCalls,
		frame:    deepSeekFrame,
		thinking: thinking{toggle: deepSeekSwitch, start: offByDefault},
	},
	{
		id:       "deepseek_v3",
		aliases:  []string{"deepseek_r1"},
		patterns: []string{"deepseek-v3", "deepseek-r1"},
		grammar:  deepSeekCalls,
		frame:    deepSeekFrame,
		thinking: thinking{start: offByDefault, afterTool: notAfterTool, byModel: []modelStart{
			{"r1-0528", neverOpen}, {"deepseek-r1", alwaysOpen}, {"deepseek-v3", neverOpen},
		}},
	},
	{
		id:       "qwen3_coder",
		aliases:  []string{"qwen3_xml", "qwen3_5", "nemotron_v3", "mimo", "step3p5"},
		patterns: []string{"qwen3-coder", "qwen3.5", "qwen3.6", "qwen3.8", "nemotron-3"},
		grammar:  qwenCalls,
		frame:    qwenFrame,
		enders:   []string{"<tool_call>"},
		thinking: thinking{toggle: boolean("enable_thinking"), start: offByDefault, byModel: []modelStart{
			{"qwen3-coder", neverOpen}, {"qwen3.5-0.8b", offByDefault}, {"qwen3.5-2b", offByDefault},
			{"qwen3.", onByDefault}, {"nemotron-3", onByDefault},
		}},
	},
	{
		id:       "qwen3",
		aliases:  []string{"hermes", "qwen", "qwen25", "qwen3-thinking"},
		patterns: []string{"qwen", "qwq", "hermes"},
		grammar:  qwenCalls,
		frame:    qwenFrame,
		opening:  bareJSON,
		enders:   []string{"<tool_call>"},
		thinking: thinking{toggle: boolean("enable_thinking"), byModel: []modelStart{{"-thinking", alwaysOpen}, {"qwq", alwaysOpen}}},
	},
	{
		id:       "glm45",
		aliases:  []string{"glm4", "glm"},
		patterns: []string{"glm-4.5", "glm-4.6"},
		grammar:  glmCalls,
		frame:    glmFrame,
		opening:  bareGLM,
		enders:   []string{"<tool_call>"},
		thinking: thinking{toggle: boolean("enable_thinking")},
	},
	{
		id:       "glm47",
		aliases:  []string{"glm_moe_dsa"},
		patterns: []string{"glm-4.7", "glm-5"},
		grammar:  glmCalls,
		frame:    glmFrame,
		opening:  bareGLM,
		enders:   []string{"<tool_call>"},
		thinking: thinking{toggle: boolean("enable_thinking"), start: onByDefault, byModel: []modelStart{{"glm-5.3", alwaysOpen}}},
	},
	{
		id:       "poolside_v1",
		aliases:  []string{"laguna"},
		patterns: []string{"laguna"},
		grammar:  glmCalls,
		frame:    thinkTags.with(spelling{endOfTurn: {"</assistant>", "〈|EOS|〉"}}),
		opening:  bareJSON.with(bareGLM),
		thinking: thinking{toggle: boolean("enable_thinking"), start: offByDefault, byModel: []modelStart{{"laguna-s", onByDefault}}},
	},
	{
		id:       "kimi_k3",
		patterns: []string{"kimi-k3"},
		grammar:  xtmlCalls,
		frame: spelling{
			toReasoning: {"<|open|> think <|sep|>"},
			toText:      append(append(xtmlClosers("think", "response", "message"), xtmlNameless...), "<|open|> response <|sep|>"),
			endOfTurn:   {"<|end_of_msg|>"},
		},
		thinking: thinking{toggle: boolean("thinking"), start: onByDefault},
	},
	{
		id:       "kimi_k2",
		aliases:  []string{"kimi_k25"},
		patterns: []string{"kimi-k2"},
		grammar:  kimiCalls,
		frame:    thinkTags.with(spelling{endOfTurn: {"<|im_end|>"}}),
		enders:   []string{"<|tool_calls_section_begin|>"},
		newID:    kimiID,
		thinking: thinking{toggle: boolean("thinking"), start: offByDefault, byModel: []modelStart{
			{"kimi-k2-instruct", neverOpen}, {"kimi-k2-thinking", neverOpen}, {"kimi-k2.", onByDefault}, {"kimi-k25", onByDefault},
		}},
	},
	{
		id:       "gemma4",
		patterns: []string{"gemma-4", "gemma4"},
		grammar:  gemmaCalls,
		frame: spelling{
			toReasoning: {"<|channel> thought\n", "<|channel> thought"},
			thinkOpen:   {"<|channel>"},
			thinkClose:  {"<channel|>"},
			endOfTurn:   {"<turn|>", "<|tool_response>", "<eos>"},
		},
		opening:  spelling{thinkOpen: {"thought\n"}, unmarked: {"^call:"}},
		enders:   []string{"<|tool_call>"},
		thinking: thinking{toggle: boolean("enable_thinking"), start: offByDefault, afterTool: onlyAfterTool},
	},
	{
		id:       "minimax_m3",
		patterns: []string{"minimax-m3"},
		grammar:  minimaxNestedCalls,
		frame:    spelling{thinkOpen: {"<mm:think>"}, thinkClose: {"</mm:think>"}, endOfTurn: {"[e~["}},
		thinking: thinking{toggle: toggle{[]string{"thinking_mode"}, `"enabled"`, `"disabled"`}, start: offByDefault},
	},
	{
		id:       "minimax_m2",
		aliases:  []string{"minimax", "minimax_m2_append_think", "minimax-append-think"},
		patterns: []string{"minimax-m2"},
		grammar:  minimaxCalls,
		frame:    thinkTags.with(spelling{endOfTurn: {"[e~["}}),
		thinking: thinking{start: alwaysOpen},
	},
	{
		id:       "gpt_oss",
		aliases:  []string{"openai", "openai_gptoss"},
		patterns: []string{"gpt-oss"},
		grammar:  harmonyCalls,
		frame: spelling{
			message:   {"<|start|>#<|message|>", "<|channel|>#<|message|>"},
			toText:    {"<|end|>", "<|return|>", "<|start|> assistant $"},
			endOfTurn: {"<|call|>"},
		},
		// The prompt, or a server's reasoning parser, has supplied the start of the first header.
		opening: spelling{message: {
			"to=#<|message|>", "assistant to=#<|message|>", "assistant <|#<|message|>", "commentary to=#<|message|>",
			"commentary <|message|>", "analysis <|message|>", "final <|message|>",
		}},
	},
	{
		id:       "seed_oss",
		patterns: []string{"seed-oss"},
		grammar:  seedCalls,
		frame:    spelling{thinkOpen: {"<seed:think>"}, thinkClose: {"</seed:think>"}, endOfTurn: {"<seed:eos>"}},
		thinking: thinking{toggle: toggle{[]string{"thinking_budget"}, "-1", "0"}},
	},
	{
		id:       "inkling",
		patterns: []string{"inkling"},
		grammar:  inklingCalls,
		frame: spelling{
			toReasoning: inklingBlocks("<|content_thinking|>"),
			toText: append(inklingBlocks("<|content_text|>", "<|content_invoke_tool_text|>", "<|content_tool_error|>"),
				"<|end_message|>", "<|message_model|>"),
			endOfTurn: {"<|content_model_end_sampling|>"},
		},
		// The prompt has supplied the first <|message_model|>.
		opening: spelling{
			section: {"% <|content_invoke_tool_json|>"},
			toText:  {"% <|content_invoke_tool_text|>", "% <|content_tool_error|>"},
		},
		enders:   []string{"<|content_invoke_tool_json|>"},
		thinking: thinking{toggle: toggle{[]string{"reasoning_effort"}, `"high"`, `"none"`}},
	},
	{
		id:       "mistral",
		patterns: []string{"mistral", "mixtral", "ministral", "magistral", "devstral", "codestral"},
		grammar:  mistralCalls,
		frame:    spelling{thinkOpen: {"[THINK]"}, thinkClose: {"[/THINK]"}, endOfTurn: {"</s>"}},
		opening:  spelling{unmarkedName: {"^%[ARGS]", "^%[CALL_ID]"}},
		newID:    mistralID,
	},
	{
		id:       "pythonic",
		aliases:  []string{"llama4_pythonic"},
		patterns: []string{"llama-4"},
		grammar:  pythonCalls,
		frame:    spelling{endOfTurn: {"<|eot|>", "<|eot_id|>", "<|eom|>", "<|eom_id|>", "<|im_end|>"}},
		opening:  spelling{unmarked: {"^["}},
	},
	{
		id:       "llama3_json",
		aliases:  []string{"llama3", "llama4_json"},
		patterns: []string{"llama-3"},
		grammar:  llamaCalls,
		frame:    spelling{endOfTurn: {"<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|eom|>"}},
		opening:  bareJSON,
	},
})
