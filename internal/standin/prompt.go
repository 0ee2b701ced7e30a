package standin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// render is the chat template. It is no real model's, but like one it shows the tools, every message, and whether
// the turn thinks, and nothing else of the request.
func (s *Server) render(r *Request) string {
	var b strings.Builder
	if len(r.Tools) > 0 {
		for _, f := range r.body.Get("tools.#.function").Array() {
			fmt.Fprintf(&b, `{"name": %s, "description": %s, "parameters": %s`, member(f, "name"), member(f, "description"), member(f, "parameters"))
			if s.Kind == TRTLLM && s.Version != TRTLLM12 {
				b.WriteString(`, "strict": ` + member(f, "strict"))
			}
			b.WriteString("}\n")
		}
	}
	for _, m := range r.body.Get("messages").Array() {
		fmt.Fprintf(&b, "<%s>", m.Get("role").Str)
		if reasoning := cmp.Or(m.Get("reasoning_content").Str, m.Get("reasoning").Str); reasoning != "" {
			b.WriteString(thinkOpen + reasoning + thinkClose)
		}
		for _, part := range m.Get("content").Array() { // a string is its own only part
			b.WriteString(cmp.Or(part.Str, part.Get("text").Str))
		}
		var calls []Call
		for _, f := range m.Get("tool_calls.#.function").Array() {
			calls = append(calls, Call{f.Get("name").Str, f.Get("arguments").Str})
		}
		b.WriteString(s.Format.writeCalls(calls) + s.Format.endOfTurn + "\n")
	}
	b.WriteString("<assistant>")
	if f := s.Format; r.thinking && f.promptOpensReasoning {
		b.WriteString(thinkOpen)
	} else if f.thinks && !r.thinking {
		b.WriteString(thinkOpen + thinkClose)
	}
	return b.String()
}

// member returns a member's JSON without blanks, or null.
func member(object gjson.Result, key string) string {
	return cmp.Or(object.Get(key+"|@ugly").Raw, "null")
}

func (r *Request) promptTokens() int { return len(tokenize(r.Rendered, nil)) }
