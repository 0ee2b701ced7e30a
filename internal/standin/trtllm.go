package standin

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// This file has TensorRT-LLM's streaming parsers, faults included. None is flushed at the end, so what one still
// holds or owes then is lost (TensorRT-LLM pull request 21506). All items of a step share a chunk, also where they
// share an index (pull request 21468).

// A cursor gives one item a step: first a call's name, then what is new of its arguments.
type cursor struct {
	index int
	named bool
	sent  string
}

func (c *cursor) next(name, arguments string) []item {
	if !c.named {
		c.named = true
		return []item{{index: c.index, name: name}}
	}
	// Arguments that do not continue those already sent go out again in full.
	fresh := strings.TrimPrefix(arguments, c.sent)
	c.sent = arguments
	if fresh == "" {
		return nil
	}
	return []item{{index: c.index, arguments: fresh}}
}

func (c *cursor) advance() { *c = cursor{index: c.index + 1} }

// deepSeekV3 waits for a closed fence. Its pattern is greedy, so of two buffered calls it sees the second.
type deepSeekV3 struct {
	gate
	cursor
}

var deepSeekV3Call = regexp.MustCompile("(?s)" + dsCallBegin + ".*" + dsSeparator + "(.*)\n```json\n(.*)\n```")

func (p *deepSeekV3) step(text string) (string, []item) {
	content := strings.ReplaceAll(p.passOrDrop(text, dsCallsBegin), "```", "")
	m := deepSeekV3Call.FindStringSubmatch(p.held)
	if m == nil {
		return content, nil
	}
	items := p.next(m[1], m[2])
	if gjson.Valid(p.sent) {
		_, p.held, _ = strings.Cut(p.held, dsCallEnd)
		p.advance()
	}
	return content, items
}

// deepSeekV31 takes all up to the last separator for the name, and all after it for arguments until it sees a
// whole end marker.
type deepSeekV31 struct {
	gate
	cursor
}

var deepSeekV31Call = regexp.MustCompile("(?s)" + dsCallBegin + "(.*)" + dsSeparator + "(.*?)(" + dsCallEnd + "|$)")

func (p *deepSeekV31) step(text string) (string, []item) {
	content := p.pass(text, dsCallsBegin)
	m := deepSeekV31Call.FindStringSubmatch(p.held)
	if m == nil {
		return content, nil
	}
	items := p.next(m[1], m[2])
	if m[3] != "" && p.sent != "" {
		_, p.held, _ = strings.Cut(p.held, m[0])
		p.advance()
	}
	return content, items
}

// blockParser reads DSML and poolside_v1. A closed call gives its name and its arguments as two items.
type blockParser struct {
	reader
	gate
	dropsText bool
	sent      int
}

func (p *blockParser) step(text string) (string, []item) {
	content := p.pass(text, p.request.format.opener)
	if p.open && p.dropsText {
		content = ""
	}
	var items []item
	for _, calls := p.parse(p.held); p.sent < len(calls); p.sent++ {
		items = append(items, wholeCall(p.sent, calls[p.sent])...)
	}
	return content, items
}

func wholeCall(index int, c Call) []item {
	return []item{{index: index, name: c.Name}, {index: index, arguments: c.Arguments}}
}

// qwen3 also takes a reply that begins with any JSON object that has a name for a call, and drops the rest.
type qwen3 struct {
	gate
	cursor
	start string // the reply, while it may be a bare object
	plain bool   // it is none
	bare  bool   // it was one
}

var qwen3Call = regexp.MustCompile(`(?s)<tool_call>\s*(\{"name": "([^"]*)".*?)(</tool_call>|$)`)

func (p *qwen3) step(text string) (string, []item) {
	if p.plain {
		return p.wrapped(text)
	}
	p.start += text
	first := strings.TrimSpace(p.start)
	if first == "" || p.bare {
		return "", nil
	}
	if first[0] == '{' {
		object := gjson.Get("["+first, "0") // the first value, without what follows it
		if !gjson.Valid(object.Raw) {
			return "", nil
		}
		if name := object.Get("name").Str; name != "" {
			p.bare = true
			return "", wholeCall(0, Call{name, cmp.Or(object.Get("arguments").Raw, "{}")})
		}
	}
	p.plain = true
	return p.wrapped(p.start)
}

func (p *qwen3) wrapped(text string) (string, []item) {
	content := p.pass(text, toolCallOpen)
	m := qwen3Call.FindStringSubmatch(p.held)
	if m == nil {
		return content, nil
	}
	items := p.next(m[2], gjson.Get(m[1], "arguments").Raw)
	if m[3] != "" && p.sent != "" {
		_, p.held, _ = strings.Cut(p.held, m[0])
		p.advance()
	}
	return content, items
}

// qwen3Coder builds the object from fragments. It holds no part of an opener back, takes parameters from its
// whole buffer, and counts braces, in strings too, to see whether the object is still open.
type qwen3Coder struct {
	reader
	buffer string
	inCall bool
	index  int
	name   string
	sent   []string
}

var qwen3CoderName = regexp.MustCompile(`<function=([^>]+)>`)

func (p *qwen3Coder) step(text string) (content string, items []item) {
	p.buffer += text
	for {
		if !p.inCall {
			var before string
			before, p.buffer, p.inCall = strings.Cut(p.buffer, toolCallOpen)
			content += before
		}
		items = append(items, p.fragments()...)
		_, rest, closed := strings.Cut(p.buffer, toolCallClose)
		if !closed {
			return content, items
		}
		if object := "{" + strings.Join(p.sent, ""); p.sent != nil && strings.Count(object, "{") > strings.Count(object, "}") {
			items = append(items, item{index: p.index, arguments: "}"})
		}
		*p = qwen3Coder{reader: p.reader, buffer: rest, index: p.index + 1}
	}
}

func (p *qwen3Coder) fragments() (items []item) {
	if p.name == "" {
		m := qwen3CoderName.FindStringSubmatch(p.buffer)
		if m == nil {
			return nil
		}
		p.name = m[1]
		items = append(items, item{index: p.index, name: p.name})
	}
	for _, member := range p.members(p.name, p.buffer)[len(p.sent):] {
		lead := ", "
		if p.sent == nil {
			lead = "{"
		}
		items = append(items, item{index: p.index, arguments: lead + member})
		p.sent = append(p.sent, member)
	}
	return items
}

// miniMax has one path for an open invoke and one for a closed one, and neither knows what the other has sent.
type miniMax struct {
	reader
	gate
	index int
	named bool
	count int // how many the last object had
}

var miniMaxName = regexp.MustCompile(`<invoke name="([^"]+)">`)

func (p *miniMax) step(text string) (string, []item) {
	content := p.pass(text, p.request.format.opener)
	var items []item
	for {
		block, rest, closed := strings.Cut(p.held, "</invoke>")
		if !closed {
			return content, append(items, p.openInvoke()...)
		}
		items = append(items, p.closedInvoke(block)...)
		p.held, p.index, p.named, p.count = rest, p.index+2, false, 0
	}
}

func (p *miniMax) openInvoke() (items []item) {
	m := miniMaxName.FindStringSubmatch(p.held)
	if m == nil {
		return nil
	}
	if !p.named {
		p.named = true
		items = append(items, item{index: p.index, name: m[1]})
	}
	if n := len(p.members(m[1], p.held)); n > p.count {
		p.count = n
		items = append(items, item{index: p.index, arguments: p.arguments(m[1], p.held)})
	}
	return items
}

func (p *miniMax) closedInvoke(block string) []item {
	m := miniMaxName.FindStringSubmatch(block)
	if m == nil {
		return nil
	}
	call := Call{m[1], p.arguments(m[1], block)}
	if p.named {
		return wholeCall(p.index+1, call)
	}
	_, markup, _ := strings.Cut(block, "<invoke name=")
	return append(wholeCall(p.index, call), item{index: p.index + 1, name: markup})
}
