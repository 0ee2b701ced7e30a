package parsers

import (
	"strings"

	"github.com/tidwall/gjson"
)

// thinking says when a family's chat template ends the prompt inside reasoning.
type thinking struct {
	toggle
	start     start            // for a model that no entry of byModel names
	byModel   []modelStart     // the first whose name is part of the model's counts
	byServer  map[string]start // replaces start
	afterTool afterTool
}

// A toggle is a switch in chat_template_kwargs.
type toggle struct {
	keys    []string // the first is the template's own; others count when it is absent
	on, off string   // JSON values
}

func boolean(keys ...string) toggle { return toggle{keys, "true", "false"} }

type start uint8

const (
	neverOpen    start = iota // if the model reasons, it writes the opener itself
	offByDefault              // open if the switch is on
	onByDefault               // open unless the switch is off
	alwaysOpen
)

type modelStart struct {
	name  string
	start start
}

// afterTool says how a tool result at the end of the conversation changes the start.
type afterTool uint8

const (
	sameAfterTool afterTool = iota
	notAfterTool
	onlyAfterTool
)

// ThinkingSwitch returns the chat_template_kwargs member, as a key and a JSON value, that turns thinking on
// or off. The key is "" if the family has no switch.
func (f *Family) ThinkingSwitch(on bool) (key, value string) {
	switch t := f.thinking.toggle; {
	case len(t.keys) == 0:
		return "", ""
	case on:
		return t.keys[0], t.on
	default:
		return t.keys[0], t.off
	}
}

// A Prompt is what decides where a model's output begins.
type Prompt struct {
	Model           string // the most telling name known: the model's root, else the request's name
	Server          string // "trtllm", "vllm", "sglang", "llamacpp" or "generic": some defaults differ
	TemplateKwargs  string // the request's chat_template_kwargs as valid JSON, or ""
	ReasoningEffort string // the request's reasoning_effort, or ""
	Thinking        *bool  // the switch when the request has none; nil goes by family and model name
	AfterToolResult bool   // the last message is a tool's
}

// OpensReasoning reports whether the chat template ends the prompt inside reasoning.
func (f *Family) OpensReasoning(p Prompt) bool {
	t := &f.thinking
	if t.afterTool == notAfterTool && p.AfterToolResult || t.afterTool == onlyAfterTool && !p.AfterToolResult {
		return false
	}
	start := t.startOf(p)
	if start == neverOpen || start == alwaysOpen {
		return start == alwaysOpen
	}
	// vLLM's DeepSeek encoders put the effort above the switch.
	if _, encodes := t.byServer[p.Server]; encodes && effort(p) == "none" {
		return false
	}
	for _, key := range t.keys {
		if value := gjson.Get(p.TemplateKwargs, key); value.Type != gjson.Null {
			return value.Raw == t.on || t.on == "true" && value.Bool()
		}
	}
	if p.Thinking != nil {
		return *p.Thinking
	}
	return start == onByDefault
}

func effort(p Prompt) string {
	if p.ReasoningEffort != "" {
		return p.ReasoningEffort
	}
	return gjson.Get(p.TemplateKwargs, "reasoning_effort").Str
}

func (t *thinking) startOf(p Prompt) start {
	if len(t.byModel) > 0 {
		name := modelName(p.Model)
		for _, m := range t.byModel {
			if strings.Contains(name, m.name) {
				return m.start
			}
		}
	}
	if start, ok := t.byServer[p.Server]; ok {
		return start
	}
	return t.start
}
