package mend

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// This file deals with a server-parsed entry whose arguments are not one JSON object and no more.

// splitSurplus makes a call of each further object that follows a closed call's arguments. The server must have
// named the tool again or joined the calls' names, or else both objects must fit the tool, with no markup between
// them, which may name another.
func (t *Turn) splitSurplus(c *call) {
	for t.err == nil && c.server.named && c.server.json.Done() {
		p := c.server
		name, joined, surplus := c.Name, p.joined, bytes.TrimLeft(p.after, ",; \t\r\n")
		if len(joined) > 0 {
			name, joined = joined[0], joined[1:]
		}
		if name == c.Name {
			surplus = p.surplus()
		}
		if _, grown := cutJSONPrefix(surplus, append(bytes.Clone(p.body()), ',')); len(surplus) == 0 || surplus[0] != '{' || grown {
			return
		}
		kind := MissingFields
		if !p.renamed {
			kind = FusedCalls
			if p.parted || !t.fitsTool(c.Name, p.text) || !t.fitsTool(name, firstValue(surplus)) {
				return
			}
		}
		p.after, p.joined = nil, nil
		c = t.splitOff(c)
		c.tally.note(kind)
		c.server.name, c.server.waiting, c.server.renamed = name, surplus, p.renamed
		c.server.joined, c.server.fused = joined, len(joined) > 0
		t.name(c)
		c.pass()
	}
}

// splitOff makes a call that takes its turn right after c.
func (t *Turn) splitOff(c *call) *call {
	next := t.newServerCall(-1)
	next.server.index = c.server.index
	last := len(t.calls) - 1
	at := slices.Index(t.calls, c) + 1
	if at < t.next || at == t.next && t.open() != nil {
		return next // that place has gone by
	}
	t.calls = slices.Insert(t.calls[:last], at, next)
	return next
}

// firstValue returns the JSON value with which p begins, or nil.
func firstValue(p []byte) []byte {
	var r reading
	if n := r.follow(p); r.json.Done() {
		return p[:n]
	}
	return nil
}

// fitsTool reports whether an object, once mended, would be a call to the tool that is not invalid.
func (t *Turn) fitsTool(name string, object []byte) bool {
	tool := t.Tools.Find(name)
	if tool == nil || len(object) == 0 || object[0] != '{' {
		return false
	}
	trial := arguments{tally: newTrial(), tool: tool, root: tool.Parameters}
	return !mismatches(tool, trial.whole(object))
}

// maxJoined bounds the length of a name that is tried as several.
const maxJoined = 1 << 10

// splitName returns the declared names that join to name, if there is exactly one such list.
func splitName(name string, tools *schema.Tools) []string {
	if len(name) > maxJoined {
		return nil
	}
	ways, first := make([]int, len(name)+1), make([]string, len(name)) // by where the rest of the name begins
	ways[len(name)] = 1
	for at := len(name) - 1; at >= 0; at-- {
		for _, tool := range tools.All() {
			if strings.HasPrefix(name[at:], tool.Name) && ways[at+len(tool.Name)] > 0 {
				ways[at], first[at] = min(ways[at]+ways[at+len(tool.Name)], 2), tool.Name
			}
		}
	}
	var names []string
	for at := 0; ways[0] == 1 && at < len(name); at += len(first[at]) {
		names = append(names, first[at])
	}
	return names
}

// sayAfter sends a sentence that follows a call's object as text, and reports whether that is what the surplus is.
func (t *Turn) sayAfter(c *call) bool {
	p := c.server
	first, _ := utf8.DecodeRune(p.after)
	if !unicode.IsLetter(first) || bytes.ContainsAny(p.after, "{}") || !t.fitsTool(c.Name, p.text) {
		return false
	}
	c.tally.note(AlmostJSON)
	t.answered = true
	if t.Muted&Text == 0 {
		t.given |= Text
		t.say(event.Text, p.after)
	}
	p.after = nil
	return true
}

// reread takes arguments that are no JSON as a literal, if they are one that goes on from what has gone out.
func (t *Turn) reread(c *call) {
	p := c.server
	text := slices.Concat(p.text, p.after)
	if p.unwrapping && p.clean() && p.json.Done() {
		text = []byte(jsonx.Unquote(text))
	}
	object, after := almostObject(text)
	if object == nil {
		return
	}
	again := arguments{tally: &c.tally, tool: c.tool, root: c.args.root, markup: c.args.markup}
	again.write(object)
	gone := c.args.text[:c.args.taken]
	rest, extends := cutJSONPrefix(again.text, gone)
	if again.err != nil || !extends {
		return
	}
	c.tally.note(AlmostJSON)
	again.text = slices.Concat(gone, rest)
	again.sure, again.taken = len(again.text), len(gone)
	c.args, c.closed = again, true
	p.fragments = fragments{tally: p.tally, tool: p.tool, taken: len(object)}
	p.reading.add(object)
	p.reading.add(after)
}

// almostObject returns the object in a text as JSON, and the text after it. The object may be a literal, and stand
// in a fence or after the word "json". It returns nil for any other text.
func almostObject(text []byte) (object, after []byte) {
	start, end := bytes.IndexByte(text, '{'), bytes.LastIndexByte(text, '}')+1
	if start < 0 || end < start {
		return nil, nil
	}
	if lead := bytes.Trim(text[:start], "` \t\r\n"); len(lead) > 0 && !bytes.EqualFold(lead, []byte("json")) {
		return nil, nil
	}
	return literal(text[start:end]), bytes.TrimLeft(text[end:], "` \t\r\n")
}
