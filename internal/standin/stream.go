package standin

import "strings"

// An item becomes one entry of tool_calls. One with a name gets a new id.
type item struct {
	index           int
	name, arguments string
}

// A streamParser is given the content of each step in turn.
type streamParser interface {
	step(text string) (content string, items []item)
}

// A flusher is a streamParser that gives up what it holds at the end. None of the faulty ones is.
type flusher interface {
	flush() string
}

// A gate lets text through until an opener comes, and collects it from there on.
type gate struct {
	held string // a possible beginning of the opener or, once open, the opener and all after it
	open bool
}

func (g *gate) pass(text, opener string) string {
	g.held += text
	if g.open {
		return ""
	}
	at := strings.Index(g.held, opener)
	g.open = at >= 0
	if !g.open {
		at = max(len(g.held)-len(opener), 0)
		for !strings.HasPrefix(opener, g.held[at:]) {
			at++
		}
	}
	text, g.held = g.held[:at], g.held[at:]
	return text
}

// passOrDrop is pass, but loses the text that shares a step with the opener.
func (g *gate) passOrDrop(text, opener string) string {
	text = g.pass(text, opener)
	if g.open {
		return ""
	}
	return text
}

// soundParser is a parser without faults. It sends each call once that has closed, as several items.
type soundParser struct {
	reader
	gate
	sent int
}

func newSoundParser(r reader) streamParser { return &soundParser{reader: r} }

func (p *soundParser) step(text string) (string, []item) {
	content := p.pass(text, p.request.format.opener)
	if !p.open {
		return content, nil
	}
	var items []item
	for _, calls := p.parse(p.held); p.sent < len(calls); p.sent++ {
		items = append(items, item{index: p.sent, name: calls[p.sent].Name})
		for _, piece := range tokenize(calls[p.sent].Arguments, nil) {
			items = append(items, item{index: p.sent, arguments: piece})
		}
	}
	return content, items
}

func (p *soundParser) flush() string {
	content, _ := p.parse(p.held)
	return content
}
