package schema

import (
	"fmt"
	"slices"
)

// Types is a set of JSON types. The empty set means that the schema does not say.
type Types uint8

// The JSON types. Integers count as numbers.
const (
	String Types = 1 << iota
	Number
	Boolean
	Null
	Object
	Array
)

var typeNames = map[string]Types{
	"string": String, "str": String, "text": String,
	"number": Number, "integer": Number, "int": Number, "float": Number,
	"boolean": Boolean, "bool": Boolean,
	"null":   Null,
	"object": Object, "dict": Object,
	"array": Array, "list": Array, "tuple": Array,
}

// TypeOf returns the type of a valid JSON value that has no leading blanks.
func TypeOf[T string | []byte](value T) Types {
	switch value[0] {
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case 'n':
		return Null
	case '{':
		return Object
	case '[':
		return Array
	}
	return Number
}

// A Node is the schema of one place in a tool's arguments, seen through $ref, anyOf, oneOf and allOf.
// A nil *Node is a place that the schema says nothing about; all methods accept it.
type Node struct {
	source       []byte    // of a tool's parameters; nil below them
	doc          *document // nil until the parameters are first read
	alternatives []offset  // a place has several where its parent is a union
	loose        bool
	shape        *shape // read on first use
}

// A shape is the union of a node's alternatives.
type shape struct {
	types         Types // 0 if some alternative allows any type
	fractions     bool  // some alternative allows a number that is not an integer
	hasProperties bool
	prefixLength  int
	required      []string
	requires      []string // the same, sorted

	branches     []*Node // see union.go
	branchesRead bool

	// The children that have been asked for.
	properties map[string]*Node
	others     *Node
	items      map[int]*Node // those after the prefix share an entry
}

// JSON returns a tool's parameters as the request has them.
func (n *Node) JSON() string {
	if n == nil {
		return ""
	}
	return string(n.source)
}

// Types returns the types that the schema names for a value here.
func (n *Node) Types() Types { return n.read().types }

// Loose reports whether some branch of a union above leaves this place free. Types then says what a value is
// likely meant as, but one of another type may be valid too, and must not be changed.
func (n *Node) Loose() bool { return n == nil || n.loose }

// AllowsFractions reports whether a number here need not be an integer.
func (n *Node) AllowsFractions() bool { return n.read().fractions }

// HasProperties reports whether the schema describes any member of the object.
func (n *Node) HasProperties() bool { return n.read().hasProperties }

// Required lists the members that the object must have, or must have in one of its alternatives.
func (n *Node) Required() []string { return n.read().required }

// Requires reports whether key is among Required.
func (n *Node) Requires(key []byte) bool {
	_, found := slices.BinarySearch(n.read().requires, string(key))
	return found
}

// Declares reports whether key is among the object's named properties.
func (n *Node) Declares(key []byte) bool { return n.declared(key) != nil }

// Property returns the schema of an object's member.
func (n *Node) Property(key []byte) *Node {
	s := n.read()
	if property := n.declared(key); property != nil || !s.hasProperties {
		return property
	}
	if s.others == nil {
		s.others = n.child(Object, func(f *fragment) []offset { return f.others })
	}
	return s.others
}

func (n *Node) declared(key []byte) *Node {
	s := n.read()
	if property := s.properties[string(key)]; property != nil || !s.hasProperties {
		return property
	}
	property := n.child(Object, func(f *fragment) []offset {
		if at, ok := f.properties[string(key)]; ok {
			return []offset{at}
		}
		return nil
	})
	if property != nil && n.doc.keep() {
		s.properties[string(key)] = property
	}
	return property
}

// Item returns the schema of an array's element.
func (n *Node) Item(i int) *Node {
	s := n.read()
	i = min(i, s.prefixLength)
	item, known := s.items[i]
	if !known && s != &unknown {
		item = n.child(Array, func(f *fragment) []offset {
			if i < len(f.prefix) {
				return f.prefix[i : i+1]
			}
			return f.items
		})
		s.items[i] = item
	}
	return item
}

// child returns the node of the schemas that pick finds in n's fragments, or nil if it finds none.
func (n *Node) child(container Types, pick func(*fragment) []offset) *Node {
	var found []offset
	d := n.doc
	bound := d.holds(n.alternatives, func(f *fragment) bool {
		picked := pick(f)
		found = append(found, picked...)
		d.steps -= len(picked)
		refuses := f.types != 0 && f.types&container == 0 || container == Object && f.closed && f.others == nil
		return picked != nil || refuses
	})
	if found == nil || d.spent() {
		return nil
	}
	slices.Sort(found)
	child := &Node{doc: d, alternatives: slices.Compact(found), loose: n.loose || !bound}
	key := fmt.Sprint(child.loose, child.alternatives)
	if d.nodes[key] == nil {
		d.nodes[key] = child
		d.entries -= entriesPerFragment + len(found)
	}
	return d.nodes[key]
}

// unknown is the shape of a place without a schema. Nothing writes to it.
var unknown shape

func (n *Node) read() *shape {
	if n == nil {
		return &unknown
	}
	if n.shape != nil {
		return n.shape
	}
	if n.doc == nil {
		n.doc, n.alternatives = newDocument(n.source), []offset{0}
	}
	s, required := &shape{properties: map[string]*Node{}, items: map[int]*Node{}}, map[string]bool{}
	typed := n.doc.holds(n.alternatives, func(f *fragment) bool {
		s.types |= f.types
		if f.nullable {
			s.types |= Null
		}
		s.fractions = s.fractions || f.fractions
		s.hasProperties = s.hasProperties || len(f.properties)+len(f.required)+len(f.others) > 0
		s.prefixLength = max(s.prefixLength, len(f.prefix))
		for _, name := range f.required {
			if !required[name] && n.doc.keep() {
				required[name], s.required = true, append(s.required, name)
			}
		}
		n.doc.steps -= len(f.required)
		return f.types != 0
	})
	if !typed || n.doc.spent() {
		s.types = 0
	}
	s.requires, n.shape = slices.Clone(s.required), s
	slices.Sort(s.requires)
	return s
}
