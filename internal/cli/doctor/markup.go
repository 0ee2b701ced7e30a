package doctor

import (
	"regexp"
	"strings"

	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/parsers"
)

// signatures tell families by how a call begins. The first match wins. toolmend's parsers cannot do this job,
// as they forgive enough to read their neighbours' markup. poolside_v1 writes just what GLM does.
var signatures = []struct {
	family  string
	pattern *regexp.Regexp
}{
	{"deepseek_v3", regexp.MustCompile(`<｜tool▁call▁begin｜>function<｜tool▁sep｜>`)},
	{"deepseek_v31", regexp.MustCompile(`<｜tool▁call▁begin｜>`)},
	{"deepseek_v41", regexp.MustCompile(`<｜DSML｜ (calls|invoke)`)},
	{"deepseek_v32", regexp.MustCompile(`<｜DSML｜function_calls>`)},
	{"deepseek_v4", regexp.MustCompile(`<｜DSML｜(tool_calls|invoke)`)},
	{"minimax_m3", regexp.MustCompile(`\]<\]minimax\[>\[<`)},
	{"minimax_m2", regexp.MustCompile(`<minimax:tool_call>`)},
	{"seed_oss", regexp.MustCompile(`<seed:tool_call>`)},
	{"qwen3_coder", regexp.MustCompile(`<function=\w+>`)},
	{"qwen3", regexp.MustCompile(`<tool_call>\s*\{`)},
	{"glm45", regexp.MustCompile(`<tool_call>\w+\n<(arg_key|/tool_call)>`)},
	{"glm47", regexp.MustCompile(`<tool_call>\w+<(arg_key|/tool_call)>`)},
	{"kimi_k2", regexp.MustCompile(`<\|tool_call_begin\|>`)},
	{"kimi_k3", regexp.MustCompile(`<\|open\|>call `)},
	{"gemma4", regexp.MustCompile(`<\|tool_call>call:`)},
	{"gpt_oss", regexp.MustCompile(`to=functions\.\w+`)},
	{"inkling", regexp.MustCompile(`<\|content_invoke_tool_json\|>`)},
	{"mistral", regexp.MustCompile(`\[TOOL_CALLS\]`)},
	{"llama3_json", regexp.MustCompile(`^\s*(<\|python_tag\|>)?\{"name": ?"\w+", ?"parameters"`)},
	{"pythonic", regexp.MustCompile(`^\s*(<\|python_start\|>)?\[\w+\((\w+=|\))`)},
}

// markupFamily returns the family whose call markup the text holds, or nil.
func markupFamily(text string) *parsers.Family {
	for _, s := range signatures {
		if s.pattern.MatchString(text) {
			return parsers.Lookup(s.family)
		}
	}
	return nil
}

var reasoningTags = []string{
	"</think>", "<think>", "</mm:think>", "<seed:think>", "[THINK]",
	"<|channel>thought", "<|channel|>analysis", "<|close|>think", "<|content_thinking|>",
}

// reasoningTag returns a marker of reasoning that the text holds, or "".
func reasoningTag(text string) string {
	for _, tag := range reasoningTags {
		if strings.Contains(text, tag) {
			return tag
		}
	}
	return ""
}

// readsCall reports whether toolmend's parser for the family finds a whole call in the text.
func readsCall(family *parsers.Family, text string) bool {
	var calls callCounter
	p := family.NewParser(parsers.Options{Tools: schema.NewTools(tools), Scope: parsers.AllCalls}, &calls)
	return p.Feed([]byte(text)) == nil && p.End(parsers.Normal) == nil && calls > 0
}

type callCounter int

func (*callCounter) Reasoning([]byte)       {}
func (*callCounter) Text([]byte)            {}
func (*callCounter) CallStart(parsers.Call) {}
func (*callCounter) Arguments([]byte)       {}
func (c *callCounter) CallEnd()             { *c++ }
