package parsers

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// thinking says when a family's chat template ends the prompt inside reasoning.
type thinking struct {
	Switch            words              // keys of chat_template_kwargs: the template's own, then those that count in its absence
	Enabled, Disabled jsonText           // the switch's values, if they are not true and false
	Start             start              // for a model that no entry of ByModel names
	ByModel           []map[string]start `yaml:"by_model"`   // one entry each; the first whose name is part of the model's counts
	ByServer          map[string]start   `yaml:"by_server"`  // replaces Start
	AfterTool         string             `yaml:"after_tool"` // a key of afterTool
	OnWord            string             `yaml:"on_word"`    // in a message, it works the switch
	OffWord           string             `yaml:"off_word"`
	Enders            words              // see ReasoningEnders
}

type start string

const (
	neverOpen    start = "never"          // if the model reasons, it writes the opener itself
	offByDefault start = "off_by_default" // open if the switch is on
	onByDefault  start = "on_by_default"  // open unless the switch is off
	alwaysOpen   start = "always"
)

var starts = map[start]bool{neverOpen: true, offByDefault: true, onByDefault: true, alwaysOpen: true}

// afterTool says what the last message must be for the prompt to open reasoning: a tool's result, or none.
var afterTool = map[string]bool{"only": true, "never": false}

// check also fills in the defaults.
func (t *thinking) check() *mistake {
	t.Start, t.Enabled, t.Disabled = cmp.Or(t.Start, neverOpen), cmp.Or(t.Enabled, "true"), cmp.Or(t.Disabled, "false")
	m := cmp.Or(checkChoice(starts, t.Start, "reasoning", "start"), checkChoice(afterTool, t.AfterTool, "reasoning", "after_tool"))
	for i, entry := range t.ByModel {
		path := []string{"reasoning", "by_model", strconv.Itoa(i)}
		if len(entry) != 1 {
			return mistakeAt(path...).is("each item of by_model is one name and its start")
		}
		for _, start := range entry {
			m = cmp.Or(m, checkChoice(starts, start, path...))
		}
	}
	for server, start := range t.ByServer {
		m = cmp.Or(m, checkChoice(starts, start, "reasoning", "by_server", server))
	}
	return m
}

// ThinkingSwitch returns the chat_template_kwargs member, as a key and a JSON value, that turns thinking on
// or off. The key is "" if the family has no switch.
func (f *Family) ThinkingSwitch(on bool) (key, value string) {
	switch t := &f.spec.Reasoning; {
	case len(t.Switch) == 0:
		return "", ""
	case on:
		return t.Switch[0], string(t.Enabled)
	default:
		return t.Switch[0], string(t.Disabled)
	}
}

// ThinkingIn returns how a request's messages, a JSON array, work the switch of a family whose template looks for words
// in them; or nil. The last word of the user's or the system's counts.
func (f *Family) ThinkingIn(messages []byte) (on *bool) {
	if f == nil || f.spec.Reasoning.OffWord == "" {
		return nil
	}
	t := &f.spec.Reasoning
	for _, m := range gjson.ParseBytes(messages).ForEach {
		content, role := m.Get("content").String(), m.Get("role").Str
		switch {
		case role == "assistant" || role == "tool":
			continue
		case t.OnWord != "" && strings.Contains(content, t.OnWord):
			on = new(true)
		case strings.Contains(content, t.OffWord):
			on = new(false)
		}
	}
	return on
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
	t := &f.spec.Reasoning
	if needed, matters := afterTool[t.AfterTool]; matters && needed != p.AfterToolResult {
		return false
	}
	start := t.startOf(p)
	if start == neverOpen || start == alwaysOpen {
		return start == alwaysOpen
	}
	// vLLM's DeepSeek encoders put the effort above the switch.
	if _, encodes := t.ByServer[p.Server]; encodes && effort(p) == "none" {
		return false
	}
	for _, key := range t.Switch {
		if level := effort(p); key == "reasoning_effort" && level != "" {
			return level != "none" && strconv.Quote(level) != string(t.Disabled)
		}
		if value := gjson.Get(p.TemplateKwargs, key); value.Type != gjson.Null {
			return value.Raw == string(t.Enabled) || t.Enabled == "true" && value.Bool()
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
	name := modelName(p.Model)
	for _, entry := range t.ByModel {
		for part, start := range entry {
			if strings.Contains(name, modelName(part)) {
				return start
			}
		}
	}
	return cmp.Or(t.ByServer[p.Server], t.Start)
}
