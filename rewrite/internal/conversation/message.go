// Package conversation mends the messages of a chat request for the template that will render them. An Outline
// (outline.go) is read in the request's one pass, and tells at a glance whether the messages meet some Limits. Only
// if they may not does Mend (mend.go) read them again, run its passes over them (parts.go, calls.go, roles.go) and
// write them (write.go).
//
// A message that no pass touches keeps its bytes. What becomes of a message does not depend on later turns, so
// that prefix caches hit; only a limit on the number of images breaks that.
package conversation

import (
	"github.com/toolmend/toolmend/internal/jsonx"
)

type role uint8

const (
	missing role = iota // the message is malformed, which is for the server to say
	other
	system
	developer
	user
	assistant
	tool
)

var roleNames = [...]string{system: "system", developer: "developer", user: "user", assistant: "assistant", tool: "tool"}

func (r role) instructs() bool { return r == system || r == developer }

// The names under which an assistant's message carries its reasoning.
const (
	reasoningKey        = "reasoning"
	reasoningContentKey = "reasoning_content"
)

// A message aliases the request. Its byte slices are JSON values, and nil where absent.
type message struct {
	raw       []byte // nil if a pass has made the message
	content   []byte
	parts     []part // if not nil, they replace content
	reasoning []byte // a string that is not empty
	callID    []byte // of the call that it answers
	calls     []call

	traits Traits // those that it shows by itself
	role   role
	edited bool // raw is good only for the members that this package does not know
}

type call struct {
	raw, id, name []byte
	badArguments  bool // they are no JSON object
	renamed       bool // id is not raw's
}

// A reader reads messages, and validates them on its way.
type reader struct {
	jsonx.Scanner
	doc     []byte
	scratch []byte
	calls   int // read so far; those past MaxEntries are only counted
	parts   int // read so far
	images  int // among them
}

// MaxEntries bounds the messages of a conversation, its calls and its parts: a record is many times their shortest JSON.
const MaxEntries = 100_000

// read fills in the next message, and reuses the room of its calls.
func (r *reader) read(m *message) {
	*m = message{calls: m.calls[:0]}
	start, listed := r.Pos(), false
	for key := range r.Members() {
		switch string(key) {
		case "role":
			m.role = roleOf(r.Value())
		case "content":
			r.readContent(m)
		case reasoningKey:
			m.readReasoning(r.Value(), underReasoning)
		case reasoningContentKey:
			m.readReasoning(r.Value(), underReasoningContent)
		case "tool_call_id":
			m.callID = r.Value()
		case "tool_calls":
			m.calls, listed = m.calls[:0], true
			for range r.Elements() {
				r.readCall(m)
			}
		}
	}
	m.raw = r.doc[start:r.Pos()]
	if m.role == assistant {
		m.traits |= when(string(m.content) == "null" || listed && len(m.calls) == 0, emptyMember) |
			when(len(m.calls) > 1, ManyCalls) | when(len(m.calls) > 0 && !m.silent(), textBesideCalls) |
			when(len(m.calls) == 0 && m.silent(), EmptyTurn) | when(m.reasoning == nil, NoReasoning)
	}
}

func roleOf(value []byte) role {
	if !jsonx.IsString(value) {
		return missing
	}
	name := value[1 : len(value)-1]
	if jsonx.Plain(name) < len(name) {
		name = []byte(jsonx.Unquote(value))
	}
	for r := system; r <= tool; r++ {
		if string(name) == roleNames[r] {
			return r
		}
	}
	return other
}

func (r *reader) readContent(m *message) {
	start := r.Pos()
	for range r.Elements() {
		kind := readPart(&r.Scanner).kind
		m.traits |= Traits(kind)
		r.parts++
		if kind == Image {
			r.images++
		}
	}
	m.content = r.doc[start:r.Pos()]
}

// readReasoning takes "reasoning" where both names have text, as vLLM does.
func (m *message) readReasoning(value []byte, key Traits) {
	if !jsonx.IsString(value) || len(value) == len(`""`) {
		return
	}
	if m.reasoning == nil || key == underReasoning {
		m.reasoning = value
	}
	m.traits |= key
}

func (r *reader) readCall(m *message) {
	r.calls++
	if r.calls > MaxEntries {
		return
	}
	var c call
	start := r.Pos()
	for key := range r.Members() {
		switch {
		case string(key) == "id":
			c.id = r.Value()
		case string(key) == "function" && r.Peek() == '{':
			r.readFunction(&c)
		}
	}
	c.raw = r.doc[start:r.Pos()]
	m.traits |= when(c.badArguments, badArguments)
	m.calls = append(m.calls, c)
}

func (r *reader) readFunction(c *call) {
	c.badArguments = true
	for key := range r.Members() {
		switch string(key) {
		case "name":
			c.name = r.Value()
		case "arguments":
			c.badArguments = !r.holdsObject(r.Value())
		}
	}
}

// holdsObject reports whether a value is an object, or a string that holds one.
func (r *reader) holdsObject(value []byte) bool {
	if !jsonx.IsString(value) {
		return len(value) > 0 && value[0] == '{'
	}
	var d jsonx.Decoder
	r.scratch = d.Flush(d.Append(r.scratch[:0], value[1:len(value)-1]))
	s := jsonx.Scan(r.scratch)
	return s.Peek() == '{' && s.Value() != nil && s.End() == nil
}

// silent reports whether the message has no content.
func (m *message) silent() bool {
	if m.parts != nil {
		return len(m.parts) == 0
	}
	if jsonx.IsNull(m.content) || string(m.content) == `""` {
		return true
	}
	return m.content[0] == '[' && string(jsonx.TrimLeft(m.content[1:])) == "]"
}

// plainTurn reports whether the message is an assistant's without calls.
func (m *message) plainTurn() bool { return m.role == assistant && len(m.calls) == 0 }
