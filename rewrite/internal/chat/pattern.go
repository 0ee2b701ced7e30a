package chat

import (
	"bytes"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// A pattern spares the scan of most chunks. They differ from the last in one string alone, and perhaps in a list of
// token ids after it. So the last chunk is kept, and one with the same bytes around those fills in the same Frame.
type pattern struct {
	last []byte // empty if the last chunk was too large to keep

	text, ids     *[]byte // the two values in the Frame; nil where it has none
	before, after []byte  // the string, as far as the ids
	afterIDs      []byte  // from their closing bracket on
}

const maxPattern = 1 << 10

// begin forgets the pattern, and returns the chunk to scan: its own copy, if it keeps one.
func (p *pattern) begin(data []byte) []byte {
	*p = pattern{last: p.last[:0]}
	if len(data) > maxPattern {
		return data
	}
	p.last = append(p.last, data...)
	return p.last
}

// learn takes the frame that was scanned from the copy.
func (p *pattern) learn(f *Frame) {
	if len(p.last) == 0 || len(f.Choices) != 1 || f.Usage != nil {
		return
	}
	c := &f.Choices[0]
	switch {
	case len(c.Entries) == 1 && jsonx.IsString(c.Entries[0].Arguments):
		p.text = &c.Entries[0].Arguments
	case len(c.Content) > 2:
		p.text = &c.Content
	case len(c.Reasoning) > 2 && c.Fields != bothFields:
		p.text = &c.Reasoning
	}
	offset := func(value []byte) int { return cap(p.last) - cap(value) } // values are slices of last
	end := len(p.last)
	for i := range c.Extra {
		ids := &c.Extra[i].Value
		if string(c.Extra[i].Key) == "token_ids" && isIDs(*ids) && (p.text == nil || offset(*p.text) < offset(*ids)) {
			p.ids, end = ids, offset(*ids)
			p.afterIDs = p.last[end+len(*ids)-1:]
		}
	}
	p.before = p.last[:end]
	if p.text != nil {
		p.before, p.after = p.last[:offset(*p.text)], p.last[offset(*p.text)+len(*p.text):end]
	}
}

// fill reports whether a chunk fits the pattern. If so, the Frame has its values.
func (p *pattern) fill(data []byte) bool {
	if p.ids != nil {
		rest, ok := bytes.CutSuffix(data, p.afterIDs)
		open := bytes.LastIndexByte(rest, '[')
		if !ok || open < 0 || !isIDs(data[open:len(rest)+1]) {
			return false
		}
		*p.ids, data = data[open:len(rest)+1], data[:open]
	}
	if p.text == nil {
		return p.ids != nil && bytes.Equal(data, p.before)
	}
	end := len(data) - len(p.after)
	if end <= len(p.before)+len(`""`) || !bytes.HasPrefix(data, p.before) || !bytes.Equal(data[end:], p.after) {
		return false
	}
	*p.text = data[len(p.before):end]
	return jsonx.ValidString(*p.text)
}

// onlyText reports whether the choice has no text beside the pattern's, which each repetition would say again.
func (p *pattern) onlyText(c *Choice) bool {
	return (len(c.Content) <= 2 || p.text == &c.Content) && (len(c.Reasoning) <= 2 || p.text == &c.Reasoning)
}

// isIDs reports whether a value is a list of one or more whole numbers, written without blanks.
func isIDs(value []byte) bool {
	digits := 0 // of the current number
	for i := 1; i < len(value)-1; i++ {
		switch c := value[i]; {
		case c == ',' && digits > 0:
			digits = 0
		case c < '0' || c > '9', digits == 1 && value[i-1] == '0':
			return false
		default:
			digits++
		}
	}
	return digits > 0 && value[0] == '['
}
