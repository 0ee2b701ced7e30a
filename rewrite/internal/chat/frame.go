// Package chat reads and writes the chat completions protocol: a Reader scans the upstream's chunks and whole
// bodies into Frames, and StreamWriter and BodyWriter put the resulting events back on the wire. The writers
// keep the upstream's bytes wherever nothing changed, and its unknown fields everywhere else.
package chat

import (
	"bytes"
	"strconv"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A Frame is one chunk, or one whole answer. Its byte slices are JSON values as written, nil where absent,
// and are valid until the Reader's next call.
type Frame struct {
	Raw                []byte // what to send if nothing changes
	Whole              bool
	ID, Model, Created []byte
	Usage              []byte
	Error              []byte
	Choices            []Choice
	Extra              []event.Member

	HasChoices bool // "choices" is an array
	Irregular  bool // its bytes cannot go out as they are
	Repeats    bool // it is the last frame again, but for one string and its token ids
	Joined     bool // it stands for several that repeat, and has no bytes of its own
}

// Regular reports whether the frame has the shape that every SDK expects.
func (f *Frame) Regular() bool { return !f.Irregular && !f.Joined && f.HasChoices && f.Model != nil }

// A Choice is one choice of a Frame. A whole answer's message stands as its delta.
type Choice struct {
	Index              int
	HasRole            bool
	Content, Reasoning []byte // strings, or nil
	Fields             Fields // the names under which reasoning came
	Entries            []Entry
	Finish             []byte // a string that is not empty, or nil
	StopString         []byte // the stop string that the server says it matched, or nil
	Logprobs           []byte // an object, or nil
	Extra, DeltaExtra  []event.Member
	Irregular          bool // it lacks its index or delta, or has an empty list of tool calls

	// The stage that mends the choice fills in the rest.
	Text, Thought []byte // Content and Reasoning, unescaped
	Altered       bool   // Text and Thought are not all that Content and Reasoning hold
	Events        []event.Event
}

// Empty reports whether the choice says nothing but, perhaps, its role and finish reason.
func (c *Choice) Empty() bool {
	return len(c.Content) <= 2 && len(c.Reasoning) <= 2 && len(c.Entries) == 0
}

// An Entry is one element of tool_calls.
type Entry struct {
	Index                int // -1 if absent
	ID, Name             []byte
	HasType              bool
	Custom               bool   // it has "custom" in place of "function", and "input" for its arguments
	Arguments            []byte // any JSON value, or nil
	Extra, FunctionExtra []event.Member
}

// A Reader scans frames. The zero value is ready.
type Reader struct {
	frame   Frame
	pattern pattern
	run     run
	foreign bool // the frame has a part that is not toolmend's to read
}

// Chunk reads the data of one event. It returns nil if that is no chunk and no error.
func (r *Reader) Chunk(raw, data []byte) *Frame {
	if r.pattern.fill(data) {
		r.frame.Raw, r.frame.Repeats, r.frame.Joined = raw, true, false
		return &r.frame
	}
	data = r.pattern.begin(data)
	if !r.scan(data, false) {
		return nil
	}
	r.frame.Raw = raw
	r.pattern.learn(&r.frame)
	return &r.frame
}

// Body reads a whole answer. It returns nil if that is no completion and no error.
func (r *Reader) Body(body []byte) *Frame {
	r.pattern = pattern{}
	if !r.scan(bytes.TrimPrefix(body, []byte("\uFEFF")), true) {
		return nil
	}
	r.frame.Raw = body
	return &r.frame
}

func (r *Reader) scan(doc []byte, whole bool) bool {
	f := &r.frame
	clear(f.Extra) // or a member of the first chunk, which may be large, would keep that for the whole stream
	*f = Frame{Whole: whole, Choices: f.Choices[:0], Extra: f.Extra[:0]}
	r.foreign = false
	isChunk, flatError := false, false
	s := jsonx.Scan(doc)
	for key := range s.Members() {
		switch string(key) {
		case "id":
			f.ID = nonEmpty(s.Value())
		case "model":
			f.Model = nonEmpty(s.Value())
		case "created":
			f.Created = s.Value()
		case "object":
			flatError = flatError || string(s.Value()) == `"error"`
		case "usage":
			if s.Peek() == '{' {
				f.Usage = s.Value()
			}
		case "error":
			f.Irregular = true
			if s.Peek() == '{' || s.Peek() == '"' {
				f.Error = s.Value()
			}
		case "choices":
			isChunk, f.HasChoices, f.Choices = s.Peek() == '[' || s.Peek() == 'n', s.Peek() == '[', f.Choices[:0]
			for i := range s.Elements() {
				r.scanChoice(&s, i)
			}
		default:
			flatError = flatError || (string(key) == "message" || string(key) == "detail") && s.Peek() == '"'
			f.Extra = append(f.Extra, event.Member{Key: key, Value: s.Value()})
		}
	}
	if flatError && len(f.Choices) == 0 { // as TensorRT-LLM and SGLang write them
		f.Error = doc
	}
	readable := !r.foreign && (isChunk || f.Usage != nil)
	return s.End() == nil && (f.Error != nil || readable)
}

// maxChoices bounds the state that one answer can make toolmend keep.
const maxChoices = 1024

func (r *Reader) scanChoice(s *jsonx.Scanner, position int) {
	if s.Peek() != '{' || position >= maxChoices {
		r.foreign = true
		return
	}
	c := grow(&r.frame.Choices)
	*c = Choice{Index: -1, Entries: c.Entries[:0], Extra: c.Extra[:0], DeltaExtra: c.DeltaExtra[:0]}
	hasDelta := false
	for key := range s.Members() {
		switch name := string(key); {
		case name == "index":
			c.Index = index(s.Value())
		case name == "delta" && !r.frame.Whole, name == "message" && r.frame.Whole:
			hasDelta = s.Peek() == '{'
			r.scanDelta(s, c)
		case name == "finish_reason":
			c.Finish = nonEmpty(s.Value())
		case name == "logprobs" && s.Peek() == '{':
			c.Logprobs = s.Value()
		default:
			value := s.Value()
			if name == "stop_reason" || name == "matched_stop" {
				c.StopString = nonEmpty(value)
			}
			c.Extra = append(c.Extra, event.Member{Key: key, Value: value})
		}
	}
	if c.Index < 0 {
		c.Index, c.Irregular = position, true
	}
	c.Irregular = c.Irregular || !hasDelta
	r.foreign = r.foreign || c.Index >= maxChoices || r.frame.Whole && !hasDelta
}

func (r *Reader) scanDelta(s *jsonx.Scanner, c *Choice) {
	for key := range s.Members() {
		switch string(key) {
		case "role":
			c.HasRole = nonEmpty(s.Value()) != nil
		case "content":
			c.Content = r.text(s.Value())
		case "reasoning":
			c.addReasoning(r.text(s.Value()), reasoningField)
		case "reasoning_content":
			c.addReasoning(r.text(s.Value()), reasoningContentField)
		case "tool_calls":
			list := s.Peek() == '['
			r.foreign = r.foreign || !list && s.Peek() != 'n'
			for i := range s.Elements() {
				r.scanEntry(s, c, i)
			}
			c.Irregular = c.Irregular || list && len(c.Entries) == 0 && !r.frame.Whole
		default:
			c.DeltaExtra = append(c.DeltaExtra, event.Member{Key: key, Value: s.Value()})
		}
	}
}

// addReasoning takes text that comes under both names once.
func (c *Choice) addReasoning(text []byte, field Fields) {
	if len(text) > 2 {
		c.Reasoning, c.Fields = text, c.Fields|field
	}
}

// text returns a string value. Content of another shape, such as a list of parts, is not ours to read.
func (r *Reader) text(value []byte) []byte {
	if jsonx.IsString(value) {
		return value
	}
	r.foreign = r.foreign || !jsonx.IsNull(value)
	return nil
}

func (r *Reader) scanEntry(s *jsonx.Scanner, c *Choice, position int) {
	if s.Peek() != '{' {
		r.foreign = true
		return
	}
	e := grow(&c.Entries)
	*e = Entry{Index: -1, Extra: e.Extra[:0], FunctionExtra: e.FunctionExtra[:0]}
	for key := range s.Members() {
		switch string(key) {
		case "index":
			e.Index = index(s.Value())
		case "id":
			e.ID = identity(s.Value())
		case "type":
			kind := s.Value()
			e.HasType = string(kind) == `"function"` || string(kind) == `"custom"`
		case "custom":
			e.Custom = s.Peek() == '{'
			e.scanFunction(s)
		case "function":
			e.scanFunction(s)
		default:
			e.Extra = append(e.Extra, event.Member{Key: key, Value: s.Value()})
		}
	}
	if r.frame.Whole {
		e.Index = position
	}
}

func (e *Entry) scanFunction(s *jsonx.Scanner) {
	for key := range s.Members() {
		switch value := s.Value(); {
		case string(key) == "name":
			e.Name = identity(value)
		case string(key) == "arguments", e.Custom && string(key) == "input":
			if !jsonx.IsNull(value) {
				e.Arguments = value
			}
		default:
			e.FunctionExtra = append(e.FunctionExtra, event.Member{Key: key, Value: value})
		}
	}
}

// grow lengthens a list by one. The new element keeps the buffers that it had in an earlier frame.
func grow[T any](list *[]T) *T {
	if len(*list) == cap(*list) {
		*list = append(*list, *new(T))
	} else {
		*list = (*list)[:len(*list)+1]
	}
	return &(*list)[len(*list)-1]
}

func nonEmpty(value []byte) []byte {
	if len(value) > 2 && jsonx.IsString(value) {
		return value
	}
	return nil
}

// identity returns an id or name, which some servers fill with "null" in a call's later entries.
func identity(value []byte) []byte {
	if string(value) == `"null"` {
		return nil
	}
	return nonEmpty(value)
}

// index reads a whole number, quoted or not, and gives -1 for anything else.
func index(value []byte) int {
	if len(value) == 1 {
		return int(value[0] - '0')
	}
	if jsonx.IsNull(value) {
		return -1
	}
	n, err := strconv.Atoi(string(bytes.Trim(value, `"`)))
	if err != nil {
		return -1
	}
	return max(n, -1)
}
