package translate

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/servers"
)

// A template is what a family's chat template does not accept. The zero value stands for one with no known limits.
type template struct {
	// leadingSystemOnly says that a later system message is refused, dropped, moved to the front, or left
	// without a generation prompt after it.
	leadingSystemOnly bool
	// alternates says that two user messages in a row are refused.
	alternates bool
	// switchless lists parts of the names of models whose template lacks the family's thinking switch.
	switchless []string
}

var templates = map[string]template{
	"deepseek_v3":  {leadingSystemOnly: true},
	"deepseek_v31": {leadingSystemOnly: true},
	"deepseek_v32": {leadingSystemOnly: true},
	"deepseek_v4":  {leadingSystemOnly: true},
	"deepseek_v41": {leadingSystemOnly: true},
	"minimax_m2":   {leadingSystemOnly: true},
	"minimax_m3":   {leadingSystemOnly: true},
	"gpt_oss":      {leadingSystemOnly: true},
	"qwen3":        {switchless: []string{"instruct", "thinking", "qwen2", "qwq", "hermes"}},
	"qwen3_coder":  {leadingSystemOnly: true, switchless: []string{"coder"}},
	"glm47":        {switchless: []string{"glm-5.3"}},
	"kimi_k2":      {switchless: []string{"instruct", "thinking"}},
	"mistral":      {leadingSystemOnly: true, alternates: true},
}

func templateOf(t Target) template {
	if t.Family == nil {
		return template{}
	}
	return templates[t.Family.ID()]
}

// appendTemplateKwargs writes the request's own chat_template_kwargs, with the thinking switch added.
func (c *Chat) appendTemplateKwargs(dst []byte) []byte {
	own := c.templateKwargs.Raw()
	key, value := c.thinkingSwitch()
	if key == "" || c.setsSwitch(key) {
		return appendMember(dst, "chat_template_kwargs", own)
	}
	if own == nil {
		own = []byte("{}")
	}
	dst = append(Key(dst, "chat_template_kwargs"), bytes.TrimSpace(own[:len(own)-1])...)
	return append(append(Key(dst, key), value...), '}')
}

// setsSwitch reports whether the request has worked the switch itself. Servers take the two common
// spellings for each other.
func (c *Chat) setsSwitch(key string) bool {
	own := c.templateKwargs
	byEffort := key == "reasoning_effort" && c.Effort != "" && *c.Thinking
	return byEffort || own.Get(key).Exists() || own.Get("thinking").Exists() || own.Get("enable_thinking").Exists()
}

// thinkingSwitch returns the member that turns thinking on or off. TensorRT-LLM refuses a member that
// the template does not read; the other servers ignore it.
func (c *Chat) thinkingSwitch() (key, value string) {
	t := c.target
	model := strings.ToLower(cmp.Or(t.Model, c.Model))
	named := func(part string) bool { return strings.Contains(model, part) }
	switch {
	case c.Thinking == nil, servers.Of(t.Server).Refuses(servers.UnreadKwarg) && slices.ContainsFunc(c.template.switchless, named):
		return "", ""
	case t.Family != nil:
		return t.Family.ThinkingSwitch(*c.Thinking)
	case !servers.Of(t.Server).Refuses(servers.UnreadKwarg):
		return "enable_thinking", strconv.FormatBool(*c.Thinking)
	}
	return "", ""
}
