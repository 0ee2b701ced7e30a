package mend

import (
	"bytes"
	"fmt"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A call is one tool call on its way out, from a parser or from the server's entries.
type call struct {
	event.Call // the id is the upstream's until the call goes out
	tally      tally
	tool       *schema.Tool
	args       arguments
	server     *parsed // nil for a call read from text
	custom     *custom // nil for a function's call

	started  bool // its first entry has gone out
	closed   bool // args has the whole object
	cut      bool // it stays unfinished
	dropped  bool // it is not to go out
	followed bool // text has come after it

	// A server may both parse a call and leave its markup in the text. The two are twins, and only one goes out.
	paired bool
}

// parsed is what only a server-parsed call has.
type parsed struct {
	fragments
	index   int      // the server's, or -1
	id      string   // the server's first
	name    string   // as the server's pieces join
	named   bool     // the name is final
	renamed bool     // the name came again after the arguments had closed
	waiting []byte   // arguments that came before the name
	joined  []string // the names of the calls that the server has fused with this one
	wire    jsonx.Decoder
	blanks  blanks

	unwrapping bool // the arguments are a string that holds the object
	inner      jsonx.Decoder
	scratch    []byte
}

// resolve fixes the call's name and finds its schema.
func (c *call) resolve(name string, tools *schema.Tools) {
	c.Name, c.tool = name, tools.Find(name)
	if c.tool == nil {
		return
	}
	if c.tool.Name != name {
		c.tally.note(PollutedName)
	}
	c.Name, c.args.tool, c.args.root = c.tool.Name, c.tool, c.tool.Parameters
}

// name makes a server-parsed call's name final, and lets the arguments that waited for it pass.
func (t *Turn) name(c *call) {
	p := c.server
	c.resolve(p.name, t.Tools)
	if c.tool == nil {
		if names := splitName(p.name, t.Tools); names != nil {
			c.tally.note(PollutedName)
			c.resolve(names[0], t.Tools)
			p.joined, p.fused = names[1:], true
		}
	}
	if t.markup == nil && t.Family != nil {
		t.markup = newMarkup(t.Family, t.Tools)
	}
	c.args.markup = t.markup
	if c.tool == nil && bytes.ContainsAny([]byte(p.name), "<{\n") {
		c.args.err = fmt.Errorf("%w: its name is markup", ErrBrokenCall)
	}
	p.named, p.tool = true, c.tool
	p.add(p.waiting)
	p.waiting = nil
}

// pass hands the fragments that are no longer in doubt to the arguments.
func (c *call) pass() {
	p := c.server
	first := p.taken == 0
	text := p.take()
	if first && len(text) > 0 && text[0] == '"' {
		c.tally.note(DoubleEncoded)
		p.unwrapping, text = true, text[1:]
	}
	if p.unwrapping {
		if p.json.Done() && len(text) > 0 {
			text = text[:len(text)-1]
		}
		p.scratch = p.inner.Append(jsonx.Reuse(p.scratch), text)
		text = p.scratch
	}
	c.write(text)
	switch certain := c.args.err == nil && p.rival == nil; {
	case certain && p.tooDeep:
		c.args.err = fmt.Errorf("%w: %w", ErrLimit, jsonx.ErrTooDeep)
	case certain && p.invalid:
		c.args.err = errInvalid
	}
	c.closed = c.args.err == nil && c.args.json.Done()
}

// write passes on the next bytes of the call's object, without the blanks around it.
func (c *call) write(text []byte) {
	if c.args.json.Depth() == 0 {
		text = jsonx.TrimLeft(text)
		if len(text) == 0 {
			return
		}
		if text[0] != '{' && c.args.err == nil {
			c.args.err = errNoObject
		}
	}
	c.args.write(text)
	if c.args.json.Done() {
		c.args.text = bytes.TrimRight(c.args.text, " \t\r\n")
		c.args.sure = len(c.args.text)
	}
}

// sure is how much of the arguments may go out before the call is known to be complete: never the closing brace.
func (c *call) sure() int {
	if c.args.json.Done() {
		return len(c.args.text) - 1
	}
	return c.args.sure
}

// unfinished reports whether the call's arguments have not closed so far.
func (c *call) unfinished() bool { return !c.closed && (c.server == nil || !c.server.json.Done()) }

// speaks reports whether the call has arguments other than a {} that may be a placeholder.
func (c *call) speaks() bool { return c.started || len(c.args.text) > 0 }

func (c *call) takesArguments() bool { return c.tool != nil && c.tool.Parameters.HasProperties() }

func (c *call) fillEmpty() {
	c.tally.note(EmptyArguments)
	c.server.reading = reading{}
	c.server.add([]byte("{}"))
	c.server.settle(false)
	c.pass()
}

// mayBeTwin reports whether an earlier call from the other source has this call's name.
func (c *call) mayBeTwin(earlier *call) bool {
	return (c.server == nil) != (earlier.server == nil) && c.Name == earlier.Name && !earlier.paired
}

// size is what counts toward the limit of a call, and held all that it keeps in memory.
func (c *call) size() (size, held int) {
	size = len(c.args.text) - c.args.taken
	if p := c.server; p != nil {
		held = p.held() + len(p.waiting) + len(p.name)
	}
	return max(size, held), len(c.args.text) + held
}
