package schema

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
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
	source  []byte         // of a tool's parameters, which become root when they are first read
	root    string         // the document that a $ref points into
	schemas []gjson.Result // as written; a place has several where its parent is a union
	shape   *shape         // read on first use
}

// A shape is the union of a node's alternatives.
type shape struct {
	types      Types
	untyped    bool // some alternative allows any type
	fractions  bool // some alternative allows a number that is not an integer
	properties map[string]*Node
	others     *Node // additionalProperties and patternProperties
	prefix     []*Node
	items      *Node
	required   []string
}

// JSON returns a tool's parameters as the request has them.
func (n *Node) JSON() string {
	if n == nil {
		return ""
	}
	return string(n.source)
}

// Types returns the types that a value may have here.
func (n *Node) Types() Types {
	if s := n.read(); !s.untyped {
		return s.types
	}
	return 0
}

// AllowsFractions reports whether a number here need not be an integer.
func (n *Node) AllowsFractions() bool { return n.read().fractions }

// Property returns the schema of an object's member.
func (n *Node) Property(key []byte) *Node {
	s := n.read()
	if property, ok := s.properties[string(key)]; ok {
		return property
	}
	return s.others
}

// Declares reports whether key is among the object's named properties.
func (n *Node) Declares(key []byte) bool { return n.read().properties[string(key)] != nil }

// Item returns the schema of an array's element.
func (n *Node) Item(i int) *Node {
	s := n.read()
	if i < len(s.prefix) {
		return s.prefix[i]
	}
	return s.items
}

// HasProperties reports whether the schema describes any member of the object.
func (n *Node) HasProperties() bool {
	s := n.read()
	return len(s.properties) > 0 || len(s.required) > 0 || s.others != nil
}

// Required lists the members that the object must have, or must have in one of its alternatives.
func (n *Node) Required() []string { return n.read().required }

var unknown shape

func (n *Node) read() *shape {
	if n == nil {
		return &unknown
	}
	if n.shape == nil {
		n.shape = new(shape)
		if n.source != nil {
			n.root = string(n.source)
			n.schemas = []gjson.Result{gjson.Parse(n.root)}
		}
		followed := map[string]bool{}
		for _, schema := range n.schemas {
			if !n.add(schema, followed) {
				n.shape.untyped = true
			}
		}
	}
	return n.shape
}

// maxReferences bounds the work and the recursion that one place can cause.
const maxReferences = 256

// add joins one alternative to the node's shape and reports whether it limits the value's type.
// A reference is followed once, which ends every cycle.
func (n *Node) add(schema gjson.Result, followed map[string]bool) (typed bool) {
	s := n.shape
	var stated, implied Types
	nullable := false
	schema.ForEach(func(keyword, value gjson.Result) bool {
		switch keyword.Str {
		case "type":
			for _, name := range value.Array() {
				name := strings.ToLower(strings.TrimSpace(name.Str))
				stated |= typeNames[name]
				s.fractions = s.fractions || name == "number" || name == "float"
			}
		case "nullable":
			nullable = value.Type == gjson.True
		case "const":
			implied |= TypeOf(value.Raw)
		case "enum":
			for _, option := range value.Array() {
				implied |= TypeOf(option.Raw)
			}
		case "$ref":
			if followed[value.Str] {
				typed = true
			} else if len(followed) < maxReferences {
				followed[value.Str] = true
				typed = n.add(resolve(n.root, value.Str), followed) || typed
			}
		case "allOf":
			for _, part := range value.Array() {
				typed = n.add(part, followed) || typed
			}
		case "anyOf", "oneOf":
			all := value.IsArray()
			for _, option := range value.Array() {
				all = n.add(option, followed) && all
			}
			typed = typed || all
		default:
			implied |= n.addChildren(keyword.Str, value)
		}
		return true
	})
	if stated == 0 {
		stated = implied
		s.fractions = s.fractions || implied&Number != 0
	}
	s.types |= stated
	if nullable {
		s.types |= Null
	}
	return typed || stated != 0
}

// addChildren takes a keyword that describes members or elements, and returns the type that it implies.
func (n *Node) addChildren(keyword string, value gjson.Result) Types {
	s := n.shape
	switch {
	case keyword == "properties":
		if s.properties == nil {
			s.properties = map[string]*Node{}
		}
		value.ForEach(func(key, property gjson.Result) bool {
			s.properties[key.Str] = n.widen(s.properties[key.Str], property)
			return true
		})
		return Object
	case keyword == "patternProperties":
		value.ForEach(func(_, property gjson.Result) bool {
			// Patterns are not matched, so a member may be anything.
			s.others = n.widen(n.widen(s.others, property), gjson.Result{})
			return true
		})
	case keyword == "additionalProperties" && value.IsObject():
		s.others = n.widen(s.others, value)
	case keyword == "required" && value.IsArray():
		for _, key := range value.Array() {
			if !slices.Contains(s.required, key.Str) {
				s.required = append(s.required, key.Str)
			}
		}
	case keyword == "items" && value.IsObject():
		s.items = n.widen(s.items, value)
		return Array
	case (keyword == "items" || keyword == "prefixItems") && value.IsArray():
		for i, item := range value.Array() {
			if i == len(s.prefix) {
				s.prefix = append(s.prefix, nil)
			}
			s.prefix[i] = n.widen(s.prefix[i], item)
		}
		return Array
	}
	return 0
}

// widen adds an alternative to a child of n, which may not exist yet.
func (n *Node) widen(child *Node, schema gjson.Result) *Node {
	if child == nil {
		child = &Node{root: n.root}
	}
	if !slices.ContainsFunc(child.schemas, func(known gjson.Result) bool { return known.Raw == schema.Raw }) {
		child.schemas = append(child.schemas, schema)
	}
	return child
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a JSON pointer within the document. Other references lead nowhere.
func resolve(root, ref string) gjson.Result {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || pointer != "" && pointer[0] != '/' {
		return gjson.Result{}
	}
	at := gjson.Parse(root)
	for _, step := range strings.Split(pointer, "/")[1:] {
		parent, step, i := at, pointerEscapes.Replace(step), 0
		at = gjson.Result{}
		parent.ForEach(func(key, child gjson.Result) bool {
			if parent.IsArray() && step == strconv.Itoa(i) || parent.IsObject() && step == key.Str {
				at = child
			}
			i++
			return !at.Exists()
		})
	}
	return at
}
