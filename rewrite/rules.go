package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
)

// An edit replaces body[start:end] with text.
type edit struct {
	start, end int
	text       string
}

// An editor collects changes to a request's top-level members.
type editor struct {
	*Request
	body  []byte
	edits []edit
	added strings.Builder
}

// value returns a member's value. Of duplicates the last counts, as it does for the servers.
func (e *editor) value(key string) []byte {
	for _, m := range slices.Backward(e.members) {
		if m.key == key {
			return e.body[m.value:m.end]
		}
	}
	return nil
}

func (e *editor) set(key, value string) {
	for _, m := range e.members {
		if m.key == key {
			e.edits = append(e.edits, edit{m.value, m.end, value})
		}
	}
	if e.value(key) == nil {
		if !e.empty || e.added.Len() > 0 {
			e.added.WriteByte(',')
		}
		e.added.WriteString(`"` + key + `":` + value)
	}
}

// remove deletes members, each with one of the commas beside it. The body must have some other member.
func (e *editor) remove(keys ...string) {
	leadingEnd := e.start + 1 // all before this is removed, so the comma to go is the one after
	for _, m := range e.members {
		if !slices.Contains(keys, m.key) {
			continue
		}
		if m.start <= leadingEnd {
			m.start, m.end = leadingEnd, len(e.body)-len(jsonx.TrimLeft(e.body[m.end:]))+1
			leadingEnd = m.end
		}
		e.edits = append(e.edits, edit{m.start, m.end, ""})
	}
}

// pieces returns the edited body. It copies none of it.
func (e *editor) pieces() [][]byte {
	if e.added.Len() > 0 {
		e.edits = append(e.edits, edit{e.end, e.end, e.added.String()})
	}
	slices.SortStableFunc(e.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	pieces, at := make([][]byte, 0, 2*len(e.edits)+1), 0
	for _, edit := range e.edits {
		pieces, at = append(pieces, e.body[at:edit.start], []byte(edit.text)), edit.end
	}
	return append(pieces, e.body[at:])
}

// Shape returns the path and the body to send upstream. The body is the one that NewSession returned, and the
// pieces alias it.
func (s *Session) Shape(body []byte) (path string, pieces [][]byte) {
	switch {
	case s.api == CountTokens:
		return countPath(s.plan.Server), [][]byte{body}
	case s.plan.Mode == config.ModeObserve:
		return string(Chat), [][]byte{body}
	}
	e := editor{Request: s.request, body: body, edits: slices.Clone(s.request.healing)}
	var unwanted []string
	if e.tools != nil && s.limitsCalls() && s.plan.Server == config.ServerTRTLLM {
		unwanted = append(unwanted, "parallel_tool_calls") // a 400 before TensorRT-LLM#19459
	}
	switch {
	case s.asksStream == e.stream:
	case s.asksStream:
		e.set("stream", "true")
		e.set("stream_options", `{"include_usage":true}`)
	default:
		e.set("stream", "false")
		unwanted = append(unwanted, "stream_options")
	}
	e.remove(unwanted...)
	if s.plan.Mode == config.ModeReparse && s.plan.Family != nil {
		s.askForRawText(&e)
	}
	if s.bans() {
		e.set("bad_words", withWords(e.value("bad_words"), s.plan.Family.ReasoningEnders()))
	}
	return string(Chat), e.pieces()
}

// limitsCalls reports whether parallel_tool_calls is toolmend's to enforce.
func (s *Session) limitsCalls() bool {
	return s.plan.Mode == config.ModeReparse || s.api != Chat && s.plan.Server == config.ServerTRTLLM
}

// askForRawText makes the server render the tools and hand over the model's text, markers included.
// No one request does that on all servers.
func (s *Session) askForRawText(e *editor) {
	server := s.plan.Server
	if e.callable() || s.plan.Route.SplitReasoning {
		switch {
		case server == config.ServerTRTLLM || server == config.ServerVLLM:
			e.set("skip_special_tokens", "false")
			e.set("spaces_between_special_tokens", "false")
		case server == config.ServerSGLang && !e.callable(): // with tools it keeps them unasked
			e.set("skip_special_tokens", "false")
		}
	}
	if !e.callable() || s.serverForces() {
		return
	}
	if e.choice.required {
		e.set("response_format", forcedFormat(s.allowedTools(), e.choice.named, e.oneCall))
	} else if e.choice.allowed != nil {
		e.set("tools", onlyTools(e.value("tools"), e.choice.allowed)) // no grammar keeps the model from the others
	}
	switch {
	case server == config.ServerLlamaCpp, server == config.ServerVLLM && e.constrained:
		e.set("tool_choice", `"none"`)
	case server == config.ServerVLLM:
		// "auto" is refused without a parser, and "none" may keep the tools out of the prompt.
		e.set("tool_choice", "null")
	case e.choice.required || e.choice.allowed != nil:
		e.set("tool_choice", `"auto"`)
	}
}

// serverForces reports whether the server enforces the request's tool_choice even in reparse: SGLang constrains
// the output to JSON without a parser, and llama.cpp always has one, but ignores a named tool.
func (s *Session) serverForces() bool {
	c := s.request.choice
	return c.required && (s.plan.Server == config.ServerSGLang && (c.named || c.allowed == nil) ||
		s.plan.Server == config.ServerLlamaCpp && c.allowed == nil)
}

// onlyTools returns the list without the tools that have none of the names.
func onlyTools(list []byte, names []string) string {
	var kept []string
	for _, tool := range gjson.ParseBytes(list).Array() {
		if slices.Contains(names, tool.Get("function.name").Str) {
			kept = append(kept, tool.Raw)
		}
	}
	return "[" + strings.Join(kept, ",") + "]"
}

// withWords appends to the client's list the words that it lacks.
func withWords(list []byte, words []string) string {
	all := []byte{'['}
	for _, word := range gjson.ParseBytes(list).Array() {
		all = append(append(all, word.Raw...), ',')
		words = slices.DeleteFunc(slices.Clone(words), func(ours string) bool { return ours == word.Str })
	}
	for _, word := range words {
		all = append(jsonx.AppendString(all, word), ',')
	}
	return string(all[:len(all)-1]) + "]"
}
