package parsers

import (
	"bytes"
	"unicode/utf8"

	"github.com/toolmend/toolmend/internal/schema"
)

// A value is a raw value that is being read. Nothing in it is escaped, so a marker ends it only if the right
// thing follows.
type value struct {
	kind    valueKind
	types   schema.Types
	key     []byte
	start   int    // the first byte that has not gone out
	end     int    // where the value ends if the marker that is being tried ends it
	probed  int    // how far the literal reader has read
	typed   []byte // what it has made of that
	closed  bool   // the marker that is being tried is the value's own closer
	lined   bool   // the call's tags stand on lines of their own
	newline string // how those lines end
	last    byte   // the byte before start
	solid   byte   // the last byte before start that is no space or tab
	example bool   // the value shows a call or an argument, so only its own closer ends it
	inner   int    // the values that are open inside it
}

type valueKind uint8

const (
	stringValue   valueKind = iota // goes out as it comes
	nullOrString                   // is held while it may be null
	literalValue                   // is held while it may be JSON or a Python literal
	streamedValue                  // a literalValue that is sure to be an object or an array, and goes out as it comes
	spoiledValue                   // a streamedValue that was no literal after all
	wrapperValue                   // a literalValue that may hold all the arguments, so its key waits too
	keylessValue                   // is held until its closer gives the key
)

// openValue begins a raw value at pos.
func (p *Parser) openValue(kind valueKind, types schema.Types) {
	c := p.call
	v := &c.value
	*v = value{kind: kind, types: types, key: v.key, typed: emptied(v.typed), start: p.pos, probed: p.pos, newline: "\n", last: '>', solid: '>'}
	switch kind {
	case stringValue:
		c.out = append(c.out, '"')
	case literalValue:
		c.literal.reset(notation{dialect: python, depth: len(c.levels), mayBeText: !v.streams()})
	case wrapperValue:
		c.literal.reset(notation{dialect: python, depth: 1, mayBeText: true})
	}
}

var paddings = newTable(spelling{bodyOpen: {"\n", "\r\n"}}, bodyOpen)

// readPadding removes the line end that a template puts before a value.
func readPadding(p *Parser) bool {
	t := paddings.match(p.rest(), bodyOpen, p.final())
	if t.role == partial {
		return p.starve("a value is still open")
	}
	v := &p.call.value
	p.pos += t.size
	if t.size == len("\r\n") {
		v.newline = "\r\n"
	}
	v.start, v.probed, v.lined = p.pos, p.pos, true
	if t.size > 0 {
		v.last = '\n'
	}
	return p.next(readValue)
}

func readValue(p *Parser) bool {
	markers, roles := p.family.inValue, valueClose|argument|bracketClose|closers|openers
	for {
		rest := p.rest()
		n := markers.skip(rest)
		p.pos += n
		if n == len(rest) {
			break
		}
		t := markers.match(rest[n:], roles, p.final())
		if t.role&roles != 0 {
			t = p.vet(t)
		}
		if t.role == partial {
			break
		}
		if t.role != 0 {
			return p.tryValueEnd(t)
		}
		p.pos++
	}
	p.sendValue(p.withoutNewline(p.pos, true))
	return p.err == nil && p.starve("a value is still open")
}

// vet returns the marker at pos if it may end the value. It keeps track of the calls that the value shows as examples.
func (p *Parser) vet(t token) token {
	rest, v := p.rest(), &p.call.value
	if t.role&openers != 0 {
		return p.noteExample(t)
	}
	if p.opensInnerValue(t) {
		v.inner, v.example = v.inner+1, true
		return token{}
	}
	if t.role == valueClose && v.inner > 0 {
		v.inner--
		return token{}
	}
	if t.role == valueClose && t.name != nil && (v.kind == keylessValue || !bytes.Equal(t.name, v.key)) {
		// Another element's closer may be the call's. If it is not, it gives a keyless value its key.
		if outer := p.family.inValue.match(rest, closers, p.final()); outer.role != 0 || v.kind != keylessValue {
			t = outer
		}
	}
	switch {
	case t.role&(valueClose|partial) != 0:
		return t
	case v.example, t.role == argument && !p.startsArgument(t.name),
		t.role == bracketClose && !p.call.literal.closedBy(rest[:t.size], p.lastValueByte()):
		return token{}
	}
	return t
}

// noteExample notes that the value holds a call, if the opener at pos has a header.
func (p *Parser) noteExample(opener token) token {
	if opener.role == section {
		opener = p.family.inCall.match(p.rest()[opener.size:], innerHeader, p.final())
	}
	if opener.role == partial {
		return opener
	}
	p.call.value.example = p.call.value.example || opener.role != 0
	return token{}
}

var beforeGemmaString = setOf(":[,")

// opensInnerValue reports whether the marker at pos opens a value inside the value, so that the next closer is that
// one's. A marker that a sentence mentions does not.
func (p *Parser) opensInnerValue(t token) bool {
	v, before := &p.call.value, p.lastValueByte()
	if p.family.quote != "" {
		return t.role == valueClose && v.example && v.inner == 0 && beforeGemmaString[before]
	}
	if t.role != argument || !v.example && p.startsArgument(t.name) {
		return false
	}
	solid := v.lastSolid(p.between(v.start, p.pos))
	return solid == '>' || solid == '\n' || isAlphanumeric(before) || before >= utf8.RuneSelf
}

func (p *Parser) lastValueByte() byte {
	if v := &p.call.value; p.pos == v.start {
		return v.last
	}
	return p.in[p.pos-p.base-1]
}

// lastSolid returns the last byte that is no space or tab, given the value's text from start on.
func (v *value) lastSolid(text []byte) byte {
	text = bytes.TrimRight(text, " \t")
	if len(text) == 0 {
		return v.solid
	}
	return text[len(text)-1]
}

// mentions are the bytes after which a tag stands in a sentence.
var mentions = setOf(" `\"'")

// startsArgument reports whether an argument's opener inside a value means that the value lacks its closer.
// It has to give a key that the call still lacks, and must not stand in a sentence.
func (p *Parser) startsArgument(key []byte) bool {
	parent, before := p.call.parent(), p.lastValueByte()
	key = p.family.unescaped(key)
	switch {
	case p.call.value.kind == keylessValue || parent.has(key):
		return false
	case !parent.node.HasProperties():
		return before == '\n'
	}
	return parent.node.Declares(key) && !mentions[before]
}

func (p *Parser) tryValueEnd(t token) bool {
	v := &p.call.value
	v.end, v.closed = p.pos, t.role == valueClose
	if !v.closed || p.family.spec.Padded {
		v.end = p.withoutNewline(p.pos, false)
	}
	if t.role == argument {
		p.call.gap = p.lastValueByte()
		return p.endValue(false)
	}
	p.sendValue(v.end)
	p.take(t.size)
	if v.kind == keylessValue && v.closed {
		return p.takeLateKey(t.name)
	}
	if v.closed {
		return p.next(readAfterCloser)
	}
	return p.next(readLastClosers)
}

// withoutNewline returns end, or the place before a line end there that is layout if the value ends.
// With half set, the first byte of such a line end counts too.
func (p *Parser) withoutNewline(end int, half bool) int {
	v := &p.call.value
	if !v.lined {
		return end
	}
	text := p.between(v.start, end)
	switch n := len(text); {
	case n >= 2 && string(text[n-2:]) == v.newline:
		return end - 2
	case n >= 1 && (text[n-1] == '\n' || half && text[n-1] == v.newline[0]):
		return end - 1
	}
	return end
}

// readAfterCloser accepts a value's closer if another argument follows, or the call's end.
func readAfterCloser(p *Parser) bool {
	p.skipBlanks()
	switch t := p.callToken(argument | valueNext | valueClose | closers | openers | thinkClose | toText | endOfTurn); {
	case t.role == partial:
		return p.starve("a value is still open")
	case t.role == valueClose && p.call.depthOf(t.name) == 0:
		return p.next(readValue)
	case t.role&(thinkClose|toText|endOfTurn) != 0 && p.trial.kind != rehearsal:
		return p.next(readLastClosers)
	case t.role != 0:
		return p.endValue(t.role != argument)
	case p.endsHere() == confirmed && len(p.rest()) == 0:
		return p.endValue(true)
	}
	return p.next(readValue)
}

// readLastClosers ends the value if nothing but blanks and closers follow, to the end of the turn.
func readLastClosers(p *Parser) bool {
	rest := p.skipBlanks()
	switch t := p.callToken(closers | thinkClose | toText | endOfTurn); {
	case len(rest) == 0 && p.final():
		return p.endValue(true)
	case t.role == partial:
		return p.starve("a value is still open")
	case t.role == 0 || p.family.inValue.match(rest, valueClose, p.final()).role == valueClose && p.call.value.closed:
		return p.next(readValue)
	default:
		p.take(t.size)
		return true
	}
}
