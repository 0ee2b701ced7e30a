package translate

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/servers"
)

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
	case c.Thinking == nil, servers.Of(t.Server).Refuses(servers.UnreadKwarg) && slices.ContainsFunc(c.template.Switchless, named):
		return "", ""
	case t.Family != nil:
		return t.Family.ThinkingSwitch(*c.Thinking)
	case !servers.Of(t.Server).Refuses(servers.UnreadKwarg):
		return "enable_thinking", strconv.FormatBool(*c.Thinking)
	}
	return "", ""
}
