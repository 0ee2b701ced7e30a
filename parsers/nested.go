package parsers

import (
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// itemTag names the elements of an array.
const itemTag = "item"

// readElements reads between the elements of a nested tag format, in which only leaves hold text:
//
//	<tags><item>red</item><item>42</item></tags>
func readElements(p *Parser) bool {
	c := p.call
	p.skipBlanks()
	t := p.callToken(valueClose)
	if depth := c.depthOf(t.name); t.role == valueClose && depth > 0 {
		p.take(t.size)
		p.release(p.pos)
		c.closeLevels(depth)
		return true
	}
	if t.role == 0 {
		t = p.callToken(argument)
	}
	if t.role == 0 || t.role == argument && !c.parent().node.Declares(t.name) {
		t = p.callToken(openers | argument | keyless)
	}
	switch {
	case t.role == keyless && c.phase == named:
		p.take(t.size)
		p.openValue(keylessValue, 0)
		return p.next(readValue)
	case t.role != argument:
		return p.endTags(t)
	}
	for len(c.levels) > 1 && c.parent().closer == ']' && string(t.name) != itemTag && c.levels[len(c.levels)-2].node.Declares(t.name) {
		c.closeLevels(len(c.levels) - 1)
	}
	p.takeToken(t)
	p.begin()
	c.value.key, c.value.foreign = append(c.value.key[:0], t.name...), t.slip
	c.element, c.value.start = c.appendKey(t.name), p.pos
	return p.next(readElementStart)
}

// depthOf returns the index of the innermost level that the tag stands for, or 0.
func (c *call) depthOf(tag []byte) int {
	depth := max(0, len(c.levels)-1)
	for depth > 0 && c.levels[depth].tag != string(tag) {
		depth--
	}
	return depth
}

// readElementStart tells a leaf from a container by what comes first inside it.
func readElementStart(p *Parser) bool {
	c, types := p.call, p.call.element.Types()
	var t token
	if types&schema.String == 0 || types&(schema.Object|schema.Array) != 0 {
		p.skipBlanks()
		t = p.callToken(valueClose | argument)
	}
	empty := emptyContainer(types)
	switch {
	case t.role == partial:
		return p.starve("a value is still open")
	case t.role == argument && (empty == "" || !c.isSibling(t.name)):
		return p.openContainer(t.name)
	case empty != "" && t.role != 0 && string(t.name) != string(c.value.key):
		c.out = append(c.out, empty...) // an empty container that was never closed
		return p.next(readElements)
	}
	p.pos = c.value.start
	p.openValue(kindOf(types), types)
	return p.next(readValue)
}

// isSibling reports whether a tag cannot be the open element's child, and can be its parent's.
func (c *call) isSibling(tag []byte) bool {
	if c.element.Property(tag) != nil || string(tag) == itemTag && c.element.Types()&schema.Array != 0 {
		return false
	}
	parent := c.parent()
	if c.element.Types()&schema.Object != 0 && !c.element.HasProperties() {
		return false // any key may be its own
	}
	return parent.node.Declares(tag) && !parent.has(tag) || parent.closer == ']' && string(tag) == itemTag
}

func (p *Parser) openContainer(firstChild []byte) bool {
	c := p.call
	if len(c.levels) == jsonx.MaxDepth {
		return p.failTooDeep()
	}
	types := c.element.Types() & (schema.Object | schema.Array)
	brackets := "{}"
	if types == schema.Array || types != schema.Object && string(firstChild) == itemTag && !c.element.Declares(firstChild) {
		brackets = "[]"
	}
	c.out = append(c.out, brackets[0])
	c.levels = append(c.levels, level{node: c.element, tag: string(c.value.key), closer: brackets[1]})
	return p.next(readElements)
}

// takeLateKey reads a first value again, now that its closer has given the key.
func (p *Parser) takeLateKey(key []byte) bool {
	c := p.call
	p.pos = c.value.start
	p.begin()
	c.value.key = append(c.value.key[:0], key...)
	types := c.appendKey(key).Types()
	p.openValue(kindOf(types), types)
	return p.next(readValue)
}
