package parsers

import "strings"

const harmonyRecipient = "to=functions."

// classify gives a Harmony header the role that its recipient and channel call for. A built-in tool that the
// request does not declare makes no call: what is addressed to it goes by its channel. Where arguments are
// tags, there are no built-in tools.
func (p *Parser) classify(t token) token {
	if t.role != message {
		return t
	}
	words := strings.FieldsFunc(string(p.rest()[:t.size]), func(r rune) bool { return strings.ContainsRune(" \t\r\n<|>", r) })
	t.role = 0
	if p.fresh {
		t.role = toText // where a message has to begin, also a channel that Harmony does not know
	}
	for _, word := range words {
		name, addressed := strings.CutPrefix(word, "to=")
		_, function, isFunction := strings.Cut(word, harmonyRecipient)
		switch {
		case isFunction:
			return token{role: header, size: t.size, name: []byte(function)}
		case addressed && (p.family.tagged || p.opts.Tools.Find(name) != nil):
			return token{role: header, size: t.size, name: []byte(name)}
		case strings.HasPrefix(word, "analysis"):
			t.role = toReasoning
		case strings.HasPrefix(word, "final"), strings.HasPrefix(word, "comment"), word == "assistant":
			t.role = toText
		}
	}
	return t
}
