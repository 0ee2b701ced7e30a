package parsers

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// A level is an open object or array in the arguments of a tag format.
type level struct {
	node   *schema.Node
	tag    string // the element that it stands for, in a nested format
	closer byte
	count  int
	keys   []uint64 // hashes of the first keys
}

const maxKeys = 64

var keySeed = maphash.MakeSeed()

func (l *level) has(key []byte) bool { return slices.Contains(l.keys, maphash.Bytes(keySeed, key)) }

func (c *call) parent() *level { return &c.levels[len(c.levels)-1] }

// appendKey begins the next member of the innermost level, and returns its schema.
func (c *call) appendKey(key []byte) *schema.Node {
	l := c.parent()
	l.count++
	if l.count > 1 {
		c.out = append(c.out, ',')
	}
	if l.closer == ']' {
		return l.node.Item(l.count - 1)
	}
	if len(l.keys) < maxKeys {
		l.keys = append(l.keys, maphash.Bytes(keySeed, key))
	}
	c.out = append(jsonx.AppendString(c.out, key), ':')
	return l.node.Property(key)
}

// closeLevels closes the levels from the given depth on.
func (c *call) closeLevels(depth int) {
	for len(c.levels) > depth {
		c.out = append(c.out, c.parent().closer)
		c.levels = c.levels[:len(c.levels)-1]
	}
}

// readTags reads between the arguments of a flat tag format, in which each key has one raw value:
//
//	<parameter name="harbour">Oban</parameter>
func readTags(p *Parser) bool {
	c := p.call
	p.skipBlanks()
	t := p.callToken(stray | argument)
	if t.role == stray {
		p.takeToken(t)
		p.release(p.pos)
		return true
	}
	if t.role != argument {
		return p.endTags(t)
	}
	lined := c.gap == '\n'
	p.takeToken(t)
	p.begin()
	c.value.key = append(c.value.key[:0], p.family.unescaped(t.name)...)
	if c.mayWrapArguments() {
		p.openValue(wrapperValue, statedTypes(t.detail, nil))
	} else {
		types := statedTypes(t.detail, c.appendKey(c.value.key))
		p.openValue(kindOf(types), types)
	}
	c.value.lined, c.value.foreign = lined, t.slip
	if p.family.spec.Padded {
		return p.next(readPadding)
	}
	return p.next(readValueStart)
}

// mayWrapArguments reports whether the first key is one under which models put all the arguments.
func (c *call) mayWrapArguments() bool {
	l, key := c.parent(), c.value.key
	wraps := string(key) == "arguments" || string(key) == "input"
	return l.count == 0 && wraps && c.tool != nil && l.node.Property(key) == nil
}

// statedTypes goes by the tag's own attribute (DSML's string="true", XTML's type="string"), else by the schema.
func statedTypes(attribute []byte, node *schema.Node) schema.Types {
	switch {
	case len(attribute) == 0:
		return node.Types()
	case bytes.EqualFold(attribute, []byte("true")), bytes.EqualFold(attribute, []byte("string")):
		return schema.String
	case node.Types()&schema.String == 0:
		return node.Types()
	}
	return 0
}

// endTags ends the call where no argument follows.
func (p *Parser) endTags(t token) bool {
	const cause = "its tags are out of order"
	verdict := needMore
	if t.role != partial {
		verdict = p.endsHere()
	}
	if verdict != confirmed {
		return p.refuse(verdict, cause)
	}
	p.call.closeLevels(0)
	return p.endCall()
}
