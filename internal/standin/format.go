package standin

import (
	"fmt"
	"regexp"
	"strings"
)

// A Format is how a family of models writes, and how the servers read it.
type Format struct {
	ID    string // the value of TOOLMEND_PARSER
	Model string // a model of the family

	// Templates for fmt. A section takes the joined calls; a call its name and arguments; a parameter its key,
	// whether it is a string, and its value. Without a parameter template the arguments are JSON.
	section, separator, call, parameter string

	opener    string   // begins the markup
	markers   []string // call markers that are one token each
	special   string   // the marker that skip_special_tokens deletes
	endOfTurn string

	thinks               bool // without a switch in the request
	thinkingSwitch       string
	promptOpensReasoning bool

	vllmEngine bool                      // vLLM's parser for it runs on every request
	noGrammar  bool                      // TensorRT-LLM cannot force a call
	trtllm     func(reader) streamParser // TensorRT-LLM's streaming parser
	tidy       func(string) string       // what TensorRT-LLM does to a raw value; nil is nothing

	callPattern, parameterPattern *regexp.Regexp // made from the templates
}

const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"

	toolCallOpen  = "<tool_call>"
	toolCallClose = "</tool_call>"

	dsCallsBegin = "<｜tool▁calls▁begin｜>"
	dsCallsEnd   = "<｜tool▁calls▁end｜>"
	dsCallBegin  = "<｜tool▁call▁begin｜>"
	dsCallEnd    = "<｜tool▁call▁end｜>"
	dsSeparator  = "<｜tool▁sep｜>"
	dsEndOfTurn  = "<｜end▁of▁sentence｜>"
)

// The formats.
var (
	DeepSeekV3 = compile(Format{
		ID: "deepseek_v3", Model: "deepseek-ai/DeepSeek-V3-0324",
		section: dsCallsBegin + "%s" + dsCallsEnd, separator: "\n",
		call:   dsCallBegin + "function" + dsSeparator + "%s\n```json\n%s\n```" + dsCallEnd,
		opener: dsCallsBegin, markers: deepSeekMarkers, endOfTurn: dsEndOfTurn,
		trtllm: func(reader) streamParser { return &deepSeekV3{} },
	})
	DeepSeekV31 = compile(Format{
		ID: "deepseek_v31", Model: "deepseek-ai/DeepSeek-V3.1",
		section: dsCallsBegin + "%s" + dsCallsEnd,
		call:    dsCallBegin + "%s" + dsSeparator + "%s" + dsCallEnd,
		opener:  dsCallsBegin, markers: deepSeekMarkers, endOfTurn: dsEndOfTurn,
		thinkingSwitch: "thinking", promptOpensReasoning: true,
		trtllm: func(reader) streamParser { return &deepSeekV31{} },
	})
	DeepSeekV32 = dsml("deepseek_v32", "deepseek-ai/DeepSeek-V3.2", "function_calls", "")
	DeepSeekV4  = dsml("deepseek_v4", "deepseek-ai/DeepSeek-V4-Flash", "tool_calls", "")
	DeepSeekV41 = dsml("deepseek_v41", "deepseek-ai/DeepSeek-V4.1-Flash", "calls", " ")

	Qwen3 = compile(Format{
		ID: "qwen3", Model: "Qwen/Qwen3-32B",
		section: "%s", separator: "\n",
		call:   "<tool_call>\n{\"name\": \"%s\", \"arguments\": %s}\n</tool_call>",
		opener: toolCallOpen, markers: toolCallMarkers, endOfTurn: "<|im_end|>",
		thinks: true, thinkingSwitch: "enable_thinking",
		trtllm: func(reader) streamParser { return &qwen3{} },
	})
	Qwen3Coder = compile(Format{
		ID: "qwen3_coder", Model: "Qwen/Qwen3-Coder-30B-A3B-Instruct",
		section: "%s", separator: "\n",
		call:      "<tool_call>\n<function=%s>\n%s</function>\n</tool_call>",
		parameter: "<parameter=%[1]s>\n%[3]s\n</parameter>\n",
		opener:    toolCallOpen, markers: toolCallMarkers, endOfTurn: "<|im_end|>",
		vllmEngine: true, noGrammar: true, tidy: trimAndUnescape,
		trtllm: func(r reader) streamParser { return &qwen3Coder{reader: r} },
	})
	GLM47 = compile(Format{
		ID: "glm47", Model: "zai-org/GLM-4.7",
		section: "%s", call: glmCall, parameter: glmParameter,
		opener: toolCallOpen, markers: glmMarkers, endOfTurn: "<|user|>",
		thinks: true, thinkingSwitch: "enable_thinking", promptOpensReasoning: true,
		vllmEngine: true, trtllm: newSoundParser,
	})
	PoolsideV1 = compile(Format{
		ID: "poolside_v1", Model: "poolside/Laguna-XS-2.1",
		section: "%s", call: glmCall, parameter: glmParameter,
		opener: toolCallOpen, markers: glmMarkers, endOfTurn: "</assistant>",
		thinkingSwitch: "enable_thinking", promptOpensReasoning: true,
		noGrammar: true, tidy: strings.TrimSpace,
		trtllm: func(r reader) streamParser { return &blockParser{reader: r} },
	})
	MiniMaxM2 = compile(Format{
		ID: "minimax_m2", Model: "MiniMaxAI/MiniMax-M2",
		section: "<minimax:tool_call>\n%s\n</minimax:tool_call>", separator: "\n",
		call:      "<invoke name=\"%s\">\n%s</invoke>",
		parameter: "<parameter name=\"%[1]s\">%[3]s</parameter>\n",
		opener:    "<minimax:tool_call>", markers: []string{"<minimax:tool_call>", "</minimax:tool_call>"}, endOfTurn: "[e~[",
		thinks: true, promptOpensReasoning: true, noGrammar: true,
		trtllm: func(r reader) streamParser { return &miniMax{reader: r} },
	})

	// Formats lists them all.
	Formats = []*Format{DeepSeekV3, DeepSeekV31, DeepSeekV32, DeepSeekV4, DeepSeekV41, Qwen3, Qwen3Coder, GLM47, PoolsideV1, MiniMaxM2}
)

const (
	glmCall      = "<tool_call>%s%s</tool_call>"
	glmParameter = "<arg_key>%[1]s</arg_key><arg_value>%[3]s</arg_value>"
)

var (
	deepSeekMarkers = []string{dsCallsBegin, dsCallsEnd, dsCallBegin, dsCallEnd, dsSeparator}
	toolCallMarkers = []string{toolCallOpen, toolCallClose}
	glmMarkers      = []string{toolCallOpen, toolCallClose, "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"}
)

func dsml(id, model, section, gap string) *Format {
	const mark = "｜DSML｜"
	tag := mark + gap
	return compile(Format{
		ID: id, Model: model,
		section: "\n\n<" + tag + section + ">\n%s\n</" + tag + section + ">", separator: "\n",
		call:      "<" + tag + "invoke name=\"%s\">\n%s</" + tag + "invoke>",
		parameter: "<" + tag + "parameter name=\"%[1]s\" string=\"%[2]t\">%[3]s</" + tag + "parameter>\n",
		opener:    "<" + tag + section + ">", markers: []string{mark}, special: mark, endOfTurn: dsEndOfTurn,
		thinkingSwitch: "thinking", promptOpensReasoning: true,
		vllmEngine: true, tidy: strings.TrimSpace,
		trtllm: func(r reader) streamParser { return &blockParser{reader: r, dropsText: true} },
	})
}

// compile turns the templates into the patterns that read them back.
func compile(f Format) *Format {
	f.callPattern = regexp.MustCompile("(?s)" + fmt.Sprintf(regexp.QuoteMeta(f.call), `([\w.-]+)`, `(.*?)`))
	groups := strings.NewReplacer(`%\[1\]s`, `(?P<key>[^<>"]+)`, `%\[2\]t`, `(?P<string>true|false)`, `%\[3\]s`, `(?P<value>.*?)`)
	f.parameterPattern = regexp.MustCompile("(?s)" + groups.Replace(regexp.QuoteMeta(strings.TrimSpace(f.parameter))))
	return &f
}
