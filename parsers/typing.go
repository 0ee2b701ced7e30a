package parsers

import (
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// kindOf says how to read a value that may have these types. A union with string keeps its text.
func kindOf(types schema.Types) valueKind {
	switch {
	case types&schema.String == 0:
		return literalValue
	case types&schema.Null != 0:
		return nullOrString
	}
	return stringValue
}

// streams reports whether the value can only be meant as an object or an array, or as a scalar that is no string.
func (v *value) streams() bool {
	return v.types&schema.String == 0 && v.types&(schema.Object|schema.Array) != 0
}

// sendValue passes on the value up to end, as far as its type is known.
func (p *Parser) sendValue(end int) {
	c := p.call
	v := &c.value
	isString := v.kind == stringValue || p.turnsString(end, false)
	switch {
	case v.kind == streamedValue:
		c.out, v.typed, end = append(c.out, v.typed...), emptied(v.typed), v.probed
	case isString && end > v.start:
		c.out = jsonx.AppendEscaped(c.out, p.between(v.start, end))
	case v.kind != spoiledValue:
		return
	}
	if end > v.start {
		text := p.between(v.start, end)
		v.start, v.last, v.solid = end, text[len(text)-1], v.lastSolid(text)
		p.release(end)
	}
}

// turnsString opens a string if the held value up to end can be nothing else. last says that it is whole.
func (p *Parser) turnsString(end int, last bool) bool {
	c := p.call
	v := &c.value
	switch v.kind {
	case keylessValue, spoiledValue:
		return false
	case nullOrString:
		if p.family.mayBeNull(p.between(v.start, max(v.start, end)), last) {
			return false
		}
	default:
		if p.probe(end, last) {
			return false
		}
	}
	c.openString()
	return true
}

func (c *call) openString() {
	v := &c.value
	if v.kind == wrapperValue {
		c.appendKey(v.key)
	}
	v.kind, v.typed, c.out = stringValue, emptied(v.typed), append(c.out, '"')
}

func (f *Family) mayBeNull(text []byte, whole bool) bool {
	for _, null := range [...]string{"null", f.spec.NullWord} {
		if n := literalSize(text, null); null != "" && (n == len(text) || n == needMore && !whole) {
			return true
		}
	}
	return false
}

// probe reads the value up to end as a literal, and reports whether it is too late for it to be anything else, or
// too early.
func (p *Parser) probe(end int, last bool) bool {
	v, l := &p.call.value, &p.call.literal
	typed, n, result := l.read(v.typed, p.between(v.probed, max(v.probed, end)), last)
	v.typed, v.probed = typed, v.probed+n
	if result == tooDeep {
		p.err = errTooDeep
		return true
	}
	if v.kind != wrapperValue && v.streams() && l.weight >= convincing {
		v.kind = streamedValue
		lacksAll := !v.closed && len(l.open) > 0 // neither its brackets nor its closer show that it is whole
		if result == invalid || last && (!l.endsAfterValue(&v.typed) || lacksAll) {
			v.kind = spoiledValue
		}
		return true
	}
	return result == finished || result == unfinished && !last
}

// endValue sends what is left of the value. last says that no argument follows.
func (p *Parser) endValue(last bool) bool {
	c := p.call
	v := &c.value
	if v.kind == keylessValue {
		return p.fail("a value has no key")
	}
	if !v.closed {
		c.mended.add(MissingCloser)
	} else if v.misspelt {
		c.mended.add(TagSlip)
	}
	switch empty := emptyContainer(v.types); {
	case v.kind == literalValue && empty != "" && p.family.nested && isBlank(p.between(v.start, v.end)):
		c.out = append(c.out, empty...)
	case v.kind == stringValue || p.turnsString(v.end, true):
		p.endString()
	case p.err != nil:
		return false
	case v.kind == spoiledValue:
		return p.fail("an object or array in it is not JSON")
	case v.kind == streamedValue && len(c.literal.open) > 0:
		c.out = append(c.out, v.typed...)
		p.supplyClosers()
	case v.kind == nullOrString:
		c.out = append(c.out, "null"...)
	case v.kind == wrapperValue:
		p.endWrapper(last)
	default:
		c.out = append(c.out, v.typed...)
	}
	v.typed = emptied(v.typed)
	p.release(p.pos)
	return p.next(p.family.arguments)
}

func (p *Parser) endString() {
	p.sendValue(p.call.value.end)
	p.call.out = append(p.call.out, '"')
}

// endWrapper takes the value's members as the arguments if it is the only one and an object. A tool that
// describes no arguments may take any, so there the object has to be empty.
func (p *Parser) endWrapper(last bool) {
	c := p.call
	v := &c.value
	switch {
	case last && v.typed[0] == '{' && (c.parameters().HasProperties() || len(v.typed) == len("{}")):
		c.out = append(c.out, v.typed[1:len(v.typed)-1]...)
	case v.types == schema.String:
		c.openString()
		p.endString()
	default:
		c.appendKey(v.key)
		c.out = append(c.out, v.typed...)
	}
}

// emptyContainer returns the empty value of a type that holds others, or "".
func emptyContainer(types schema.Types) string {
	switch {
	case types&schema.String != 0:
		return ""
	case types&schema.Array != 0:
		return "[]"
	case types&schema.Object != 0:
		return "{}"
	}
	return ""
}
