package parsers

import (
	"github.com/toolmend/toolmend/internal/schema"
)

// A value is a raw value that is being read. Nothing in it is escaped, so a marker ends it only if the right
// thing follows.
type value struct {
	kind     valueKind
	types    schema.Types
	key      []byte
	start    int    // the first byte that has not gone out
	end      int    // where the value ends if the marker that is being tried ends it
	probed   int    // how far the literal reader has read
	typed    []byte // what it has made of that
	closed   bool   // the marker that is being tried is the value's own closer
	misspelt bool   // that closer is a slip
	foreign  bool   // the value's opener was a slip too
	verbatim bool   // the value began with verbatimOpen
	lined    bool   // the call's tags stand on lines of their own
	newline  string // how those lines end
	last     byte   // the byte before start
	solid    byte   // the last byte before start that is no space or tab
	example  bool   // the value shows a call or an argument, so only its own closer ends it
	inner    int    // the values that are open inside it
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
	*v = value{kind: kind, types: types, key: v.key, foreign: v.foreign, typed: emptied(v.typed), start: p.pos, probed: p.pos, newline: "\n", last: '>', solid: '>'}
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

// readValueStart reads the marker that makes a value verbatim, if there is one.
func readValueStart(p *Parser) bool {
	switch t := p.callToken(verbatimOpen); t.role {
	case partial:
		return p.starve("a value is still open")
	case verbatimOpen:
		p.pos += t.size
		v := &p.call.value
		v.verbatim, v.start, v.probed = true, p.pos, p.pos
	}
	return p.next(readValue)
}

func readValue(p *Parser) bool {
	markers, roles := p.family.inValue, valueClose|argument|bracketClose|closers|openers|message
	if p.call.value.verbatim {
		roles = verbatimClose
	}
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

func (p *Parser) tryValueEnd(t token) bool {
	v := &p.call.value
	v.end, v.closed, v.misspelt = p.pos, t.role == valueClose, t.role == valueClose && t.slip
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
	v := &p.call.value
	switch t := p.callToken(stray | argument | valueNext | valueClose | closers | openers | thinkClose | toText | endOfTurn); {
	case t.role == partial:
		return p.starve("a value is still open")
	case v.misspelt && !v.foreign && (t.slip || t.role&(argument|valueClose|closers) == 0):
		return p.next(readValue) // alone, or with more of its kind, it is a tag of some document
	case t.role == stray:
		p.take(t.size)
		return true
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
