package mend

import (
	"bytes"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// entries takes the tool entries of one delta.
func (t *Turn) entries(entries []chat.Entry) {
	if t.parser != nil {
		t.parser.ServerCall()
	}
	if t.ParserOff {
		t.Counts.Once(ServerParserOn)
	}
	var previous *call
	for i := 0; i < len(entries) && t.err == nil; i++ {
		e := &entries[i]
		if t.customEntry(e) {
			continue
		}
		c := t.owner(e)
		if c == nil {
			continue
		}
		if c == previous {
			c.tally.note(RepeatedIndex)
		}
		previous = c
		t.entry(c, e)
	}
}

// owner returns the call that an entry belongs to, which may be a new one. An entry that says nothing has none.
func (t *Turn) owner(e *chat.Entry) *call {
	c := t.candidate(e)
	if c != nil && !t.startsAnother(c, e) {
		return c
	}
	if e.Name == nil && e.ID == nil && len(e.Arguments) <= 2 {
		return nil
	}
	if c != nil {
		t.splitSurplus(c)
	}
	c = t.newServerCall(e.Index)
	if !e.HasType || e.ID == nil || e.Index < 0 {
		c.tally.note(MissingFields)
	}
	return c
}

func (t *Turn) newServerCall(index int) *call {
	c := t.newCall()
	c.server = &parsed{index: index}
	c.server.tally = &c.tally
	if index >= 0 && index != t.serverCalls {
		c.tally.note(WrongIndex)
	}
	t.serverCalls++
	return c
}

// candidate returns the server-parsed call that an entry would continue: the latest one that agrees in index and
// id, else in index, else in id, else the latest of all.
func (t *Turn) candidate(e *chat.Entry) (best *call) {
	most := -1
	for _, c := range slices.Backward(t.calls) {
		if c.server == nil {
			continue
		}
		score := 0
		if e.Index >= 0 && c.server.index == e.Index {
			score += 2
		}
		if jsonx.Holds(e.ID, c.server.id) {
			score++
		}
		if score > most {
			best, most = c, score
		}
		if score == 3 || score == 2 && e.ID == nil {
			break
		}
	}
	return best
}

func (t *Turn) startsAnother(c *call, e *chat.Entry) bool {
	p := c.server
	newID := e.ID != nil && p.id != "" && !jsonx.Holds(e.ID, p.id)
	newIndex := e.Index >= 0 && p.index >= 0 && e.Index != p.index
	switch {
	case e.Name == nil:
		// A new id alone continues the call. A new index does so only if nothing else could be meant.
		cannotGoOn := p.json.Done() || opensObject(e.Arguments) && len(p.text) > 0
		return newIndex && (newID || e.ID == nil && cannotGoOn)
	case newIndex:
		return true
	case p.name == "":
		return false
	case newID:
		// A new id with a name is a new call, unless its fragment can only go on from the open one's.
		goesOn := len(p.text) > 0 && !p.json.Done() && len(e.Arguments) > 2 && !opensObject(e.Arguments)
		return !goesOn || !jsonx.Holds(e.Name, p.name)
	case jsonx.Holds(e.Name, p.name):
		return false
	case p.named:
		return !jsonx.Holds(e.Name, c.Name)
	}
	// Before any arguments, a second name is a piece of the first unless each is a tool's.
	name := jsonx.Unquote(e.Name)
	return t.Tools.Find(p.name) != nil && t.Tools.Find(name) != nil && t.Tools.Find(p.name+name) == nil && !strings.HasPrefix(name, p.name)
}

func (c *call) needsArguments(t *Turn) bool {
	tool := t.Tools.Find(c.server.name)
	return tool != nil && len(tool.Parameters.Required()) > 0
}

// opensObject reports whether an entry's arguments begin with a brace.
func opensObject(arguments []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(arguments, `" `), []byte("{"))
}

// entry applies an entry to its call.
func (t *Turn) entry(c *call, e *chat.Entry) {
	p := c.server
	if e.ID != nil && p.id != "" {
		c.tally.note(UnstableIdentity)
	} else if e.ID != nil {
		p.id = jsonx.Unquote(e.ID)
		if !c.started {
			c.ID = p.id
		}
	}
	if e.Name != nil {
		c.addName(e.Name)
	}
	c.Extra, c.FunctionExtra = keepUnknown(c.Extra, e.Extra), keepUnknown(c.FunctionExtra, e.FunctionExtra)

	fragment := e.Arguments
	if jsonx.IsString(fragment) {
		t.fragment = p.wire.Append(jsonx.Reuse(t.fragment), fragment[1:len(fragment)-1])
		fragment = t.fragment
	} else if fragment != nil {
		c.tally.note(ArgumentsAsObject)
	}
	if len(fragment) > 0 && c != t.calls[len(t.calls)-1] {
		c.tally.note(InterleavedCalls)
	}
	for more := true; more; more = len(fragment) > 0 && t.err == nil {
		n, endless := p.blanks.read(fragment)
		t.addFragment(c, fragment[:n])
		if endless && t.EndsLoops && !p.json.InString() {
			t.fail(ErrLoop)
		}
		fragment = fragment[n:]
	}
}

// addFragment gives a call the next piece of its arguments.
func (t *Turn) addFragment(c *call, fragment []byte) {
	p := c.server
	switch {
	case !p.named:
		p.waiting = jsonx.TrimLeft(append(p.waiting, fragment...))
		if len(p.waiting) > 0 && p.name != "" && (t.Tools.Find(p.name) != nil || !t.Tools.HasPrefix(p.name)) {
			t.name(c)
		}
	case len(fragment) > 0:
		p.add(fragment)
	}
	if p.named && !c.closed {
		c.pass()
	}
	size, _ := c.size()
	t.checkSize(size)
}

func (c *call) addName(value []byte) {
	p := c.server
	switch {
	case p.name == "":
		p.name = jsonx.Unquote(value)
	case p.named || jsonx.Holds(value, p.name):
		c.tally.note(RepeatedName)
		p.renamed = p.renamed || p.json.Done()
	default:
		c.tally.note(SplitName)
		p.name += strings.TrimPrefix(jsonx.Unquote(value), p.name)
	}
}

// maxUnknown bounds the unknown members that a call keeps.
const maxUnknown = 16

// keepUnknown copies the members that say something. Of those that wait under one key, the last stands.
func keepUnknown(kept, members []event.Member) []event.Member {
	for _, m := range members {
		if !jsonx.IsNull(m.Value) {
			kept = slices.DeleteFunc(kept, func(old event.Member) bool { return bytes.Equal(old.Key, m.Key) })
			kept = append(kept[:min(len(kept), maxUnknown-1)], event.Member{Key: bytes.Clone(m.Key), Value: bytes.Clone(m.Value)})
		}
	}
	return kept
}
