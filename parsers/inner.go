package parsers

import (
	"bytes"
	"unicode/utf8"
)

// vet returns the marker at pos if it may end the value. It keeps track of the calls that the value shows as examples.
func (p *Parser) vet(t token) token {
	rest, v := p.rest(), &p.call.value
	switch {
	case t.role == verbatimClose:
		return token{role: valueClose, size: t.size}
	case t.role&(openers|message) != 0:
		return p.noteExample(t)
	case p.opensInnerValue(t):
		v.inner, v.example = v.inner+1, true
		return token{}
	case t.role == valueClose && v.inner > 0:
		if !t.slip {
			v.inner--
		}
		return token{}
	}
	if t.role == valueClose && t.name != nil && (v.kind == keylessValue || !bytes.Equal(t.name, v.key)) {
		// Another element's closer may be the call's. If it is no open element's, it gives a keyless value its key,
		// and is a slip after any other.
		outer := p.family.inValue.match(rest, closers, p.final())
		if outer.role != 0 || p.call.depthOf(t.name) > 0 {
			t = outer
		}
		t.slip = v.kind != keylessValue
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
