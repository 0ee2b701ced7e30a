package chat

import (
	"bytes"
	"slices"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A level is the object of a chunk that a field belongs to.
type level uint8

const (
	inChunk level = iota
	inChoice
	inDelta
	inLogprobs
)

type field struct {
	level      level
	key, value []byte
}

// extras are copies of the upstream's fields that events do not carry, waiting for a chunk to travel in.
type extras struct {
	fields []field
	size   int
}

func (x *extras) reset() { x.fields, x.size = x.fields[:0], 0 }

func (x *extras) empty() bool { return len(x.fields) == 0 }

func (x *extras) find(l level, key []byte) *field {
	for i := range x.fields {
		if f := &x.fields[i]; f.level == l && bytes.Equal(f.key, key) {
			return f
		}
	}
	return nil
}

// collides reports whether adding the members would overwrite a value that has not travelled.
func (x *extras) collides(l level, members []event.Member) bool {
	for _, m := range members {
		if x.differs(l, m.Key, m.Value) {
			return true
		}
	}
	return false
}

func (x *extras) differs(l level, key, value []byte) bool {
	f := x.find(l, key)
	bothSet := f != nil && !jsonx.IsNull(f.value) && !jsonx.IsNull(value)
	return bothSet && !f.joins(value) && !bytes.Equal(f.value, value)
}

// joins reports whether a value goes on from the field's. A choice's lists, such as logprobs and token ids,
// have an item for each token.
func (f *field) joins(value []byte) bool {
	return f.level != inChunk && hasItems(f.value) && value[0] == '['
}

// conflicts is collides for all the fields of other.
func (x *extras) conflicts(other *extras) bool {
	return slices.ContainsFunc(other.fields, func(f field) bool {
		return f.level != inLogprobs && string(f.key) != "usage" && x.differs(f.level, f.key, f.value)
	})
}

// within reports whether other says all that x does.
func (x *extras) within(other *extras) bool {
	return !slices.ContainsFunc(x.fields, func(f field) bool {
		same := other.find(f.level, f.key)
		return !jsonx.IsNull(f.value) && (same == nil || f.joins(same.value) || !bytes.Equal(same.value, f.value))
	})
}

// maxFields bounds the search for a key. No server comes near it.
const maxFields = 256

// put stores a field. A value that does not join the earlier one replaces it, unless it is null.
func (x *extras) put(l level, key, value []byte) {
	var f *field
	if len(x.fields) < maxFields {
		f = x.find(l, key)
	}
	x.size += len(value)
	switch {
	case f == nil:
		f = grow(&x.fields)
		*f = field{l, append(f.key[:0], key...), append(jsonx.Reuse(f.value), value...)}
	case f.joins(value):
		if hasItems(value) {
			f.value = append(append(f.value[:len(f.value)-1], ','), value[1:]...)
		}
	case !jsonx.IsNull(value):
		f.value = append(f.value[:0], value...)
	}
}

func hasItems(value []byte) bool { return value[0] == '[' && jsonx.TrimLeft(value[1:])[0] != ']' }

func (x *extras) add(l level, members []event.Member) {
	for _, m := range members {
		x.put(l, m.Key, m.Value)
	}
}

// addChunk stores the frame's own fields. A stream's usage only ever grows, so the latest stands for all.
func (x *extras) addChunk(f *Frame) {
	x.add(inChunk, f.Extra)
	if f.Usage != nil && !f.Whole {
		x.put(inChunk, []byte("usage"), f.Usage)
	}
}

// addDelta stores the fields that describe the choice's text.
func (x *extras) addDelta(c *Choice) {
	x.add(inDelta, c.DeltaExtra)
	if c.Logprobs != nil {
		s := jsonx.Scan(c.Logprobs)
		for key := range s.Members() {
			x.put(inLogprobs, key, s.Value())
		}
	}
}

// append writes the fields of one level, each with a comma before it.
func (x *extras) append(dst []byte, l level) []byte {
	for i := range x.fields {
		if f := &x.fields[i]; f.level == l {
			dst = appendMember(dst, f.key, f.value)
		}
	}
	return dst
}

// appendChoice writes the logprobs and the other fields of a choice.
func (x *extras) appendChoice(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, `,"logprobs":`...)
	open := len(dst)
	dst = x.append(dst, inLogprobs)
	if len(dst) == open {
		return x.append(dst[:start], inChoice)
	}
	dst = closeObject(dst, open)
	for i := range x.fields {
		if f := &x.fields[i]; f.level == inChoice && string(f.key) != "logprobs" {
			dst = appendMember(dst, f.key, f.value)
		}
	}
	return dst
}

// appendMember writes a member with a comma before it.
func appendMember(dst, key, value []byte) []byte {
	return append(append(jsonx.AppendString(append(dst, ','), key), ':'), value...)
}

// closeObject makes an object of the members that were written from open on, each with a comma before it.
func closeObject(dst []byte, open int) []byte {
	if len(dst) == open {
		return append(dst, "{}"...)
	}
	dst[open] = '{'
	return append(dst, '}')
}

// Fields is a set of the names that reasoning goes by.
type Fields uint8

const (
	reasoningField Fields = 1 << iota
	reasoningContentField
	bothFields = reasoningField | reasoningContentField
)

// reasoningFields returns the names under which the client gets reasoning that the server sends under its own.
func reasoningFields(setting config.ReasoningField, own Fields) Fields {
	switch {
	case setting == config.FieldBoth:
		return bothFields
	case setting == config.FieldReasoning:
		return reasoningField
	case setting == config.FieldReasoningContent || own == 0:
		return reasoningContentField
	}
	return own
}

// NameReasoning says under which name the server would have sent reasoning that the choice has as content.
func (c *Choice) NameReasoning(field config.ReasoningField) {
	c.Fields = reasoningFields(field, c.Fields)
}

func appendReasoning(dst []byte, fields Fields, text []byte) []byte {
	if fields&reasoningField != 0 {
		dst = jsonx.AppendString(append(dst, `,"reasoning":`...), text)
	}
	if fields&reasoningContentField != 0 {
		dst = jsonx.AppendString(append(dst, `,"reasoning_content":`...), text)
	}
	return dst
}
