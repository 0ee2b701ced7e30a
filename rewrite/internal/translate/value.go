package translate

import (
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// maxValues bounds a request's index, which takes 24 bytes a value however short the value is.
const maxValues = 1 << 20

// valueSize is about what a value takes in the index and in the conversation, while their slices grow.
// It is reserved for valueBatch values at a time.
const valueSize, valueBatch = 192, 256

// Text is the inside of a JSON string, escapes as written. Texts can be joined without being decoded.
type Text []byte

// A Value is a place in a request, which may be absent. Reading one as a type that it does not have gives
// that type's zero and refuses the request, so a translator asks Err only once, at its end.
// Null counts as absent, and whatever a Value returns as bytes aliases the body.
type Value struct {
	doc     *document
	node    int32  // the value's own node, or its parent's if it is missing
	missing string // the key that was not found
}

// A document indexes a body in one pass, so that a block's type can be read before its other members,
// wherever it stands among them.
type document struct {
	body  []byte
	nodes []node // in document order: a node's descendants follow it
	keys  []byte // every member's key, unescaped
	err   *event.Error

	memory Memory // may be nil
	noRoom bool   // it has refused, and the index is incomplete
}

type node struct {
	keyStart, keyEnd int32 // in keys
	start, end       int32 // in the body
	parent           int32
	next             int32 // the first node that is not a descendant
}

// ErrNoRoom is the refusal of a request for whose index the budget has no room. It is shared, and must not be changed.
var ErrNoRoom = &event.Error{Status: http.StatusServiceUnavailable}

// Read indexes a request and returns its top-level object.
func Read(body []byte, memory Memory) Value {
	guess := min(16+len(body)/128, 4096)
	d := &document{body: body, memory: memory, nodes: make([]node, 0, guess), keys: make([]byte, 0, 6*guess)}
	s := jsonx.Scan(body)
	d.index(&s, nil, 0)
	root := Value{doc: d}
	switch err := s.End(); {
	case d.noRoom:
		d.err = ErrNoRoom
	case len(d.nodes) >= maxValues:
		root.Refuse("the request holds more than %d JSON values", maxValues)
	case err != nil:
		root.Refuse("the request is not valid: %v", err)
	case !root.IsObject():
		root.Refuse("the request must be a JSON object")
	default:
		return root
	}
	d.nodes = []node{{next: 1}}
	return root
}

func (d *document) index(s *jsonx.Scanner, key []byte, parent int32) {
	if d.memory != nil && !d.noRoom && len(d.nodes)%valueBatch == valueBatch-1 {
		d.noRoom = !d.memory.Reserve(valueBatch * valueSize)
	}
	if d.noRoom || len(d.nodes) >= maxValues {
		return
	}
	first, self := s.Peek(), int32(len(d.nodes))
	d.nodes = append(d.nodes, node{keyStart: int32(len(d.keys)), keyEnd: int32(len(d.keys) + len(key)), start: int32(s.Pos()), parent: parent})
	d.keys = append(d.keys, key...)
	switch {
	case first == '{' && !isOpaque(key):
		for key := range s.Members() {
			d.index(s, key, self)
		}
	case first == '[':
		for range s.Elements() {
			d.index(s, nil, self)
		}
	default:
		s.Value()
	}
	d.nodes[self].end, d.nodes[self].next = int32(s.Pos()), int32(len(d.nodes))
}

func (d *document) key(i int32) []byte { return d.keys[d.nodes[i].keyStart:d.nodes[i].keyEnd] }

// isOpaque reports whether an object under this key is only ever copied, so that its members need no index.
func isOpaque(key []byte) bool {
	switch string(key) {
	case "input_schema", "parameters", "schema", "input":
		return true
	}
	return false
}

// Err returns the request's first refusal, or nil.
func (v Value) Err() *event.Error { return v.doc.err }

// Refuse answers the request with a 400 that names this field, unless it is refused already.
func (v Value) Refuse(format string, args ...any) {
	if v.doc.err != nil {
		return
	}
	path, message := v.path(), fmt.Sprintf(format, args...)
	if path != "" {
		message = path + ": " + message
	}
	v.doc.err = &event.Error{Status: http.StatusBadRequest, Type: "invalid_request_error", Param: path, Message: message}
}

// path spells the field as in messages[2].content[0].type.
func (v Value) path() string {
	nodes := v.doc.nodes
	var steps []string
	if v.missing != "" {
		steps = append(steps, "."+v.missing)
	}
	for i := v.node; i != 0; i = nodes[i].parent {
		parent := Value{doc: v.doc, node: nodes[i].parent}
		if parent.IsObject() {
			steps = append(steps, "."+string(v.doc.key(i)))
			continue
		}
		steps = append(steps, "["+strconv.Itoa(slices.Index(slices.Collect(parent.Items()), Value{doc: v.doc, node: i}))+"]")
	}
	slices.Reverse(steps)
	return strings.TrimPrefix(strings.Join(steps, ""), ".")
}

// Raw returns the value's JSON, or nil if it is absent.
func (v Value) Raw() []byte {
	n := &v.doc.nodes[v.node]
	raw := v.doc.body[n.start:n.end:n.end]
	if v.missing != "" || jsonx.IsNull(raw) {
		return nil
	}
	return raw
}

// Exists reports whether the value is there and not null.
func (v Value) Exists() bool { return v.Raw() != nil }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return jsonx.IsString(v.Raw()) }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return v.Exists() && v.Raw()[0] == '{' }

// typed returns the value's JSON if it begins with one of the given bytes.
func (v Value) typed(firstBytes, name string) []byte {
	raw := v.Raw()
	if raw != nil && strings.IndexByte(firstBytes, raw[0]) < 0 {
		v.Refuse("must be %s", name)
		return nil
	}
	return raw
}

// Required refuses the request if the value is absent, and returns the value.
func (v Value) Required() Value {
	if !v.Exists() {
		v.Refuse("is required")
	}
	return v
}

// Get returns an object's member; of a repeated key the last, as Python's servers do.
func (v Value) Get(key string) Value {
	if v.missing != "" {
		return v
	}
	member := Value{v.doc, v.node, key}
	if v.Object() != nil {
		nodes := v.doc.nodes
		for i := v.node + 1; i < nodes[v.node].next; i = nodes[i].next {
			if string(v.doc.key(i)) == key {
				member = Value{doc: v.doc, node: i}
			}
		}
	}
	return member
}

// Items yields an array's elements, until the request is refused.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.typed("[", "an array") == nil {
			return
		}
		nodes := v.doc.nodes
		for i := v.node + 1; i < nodes[v.node].next && v.doc.err == nil; i = nodes[i].next {
			if !yield(Value{doc: v.doc, node: i}) {
				return
			}
		}
	}
}

// Object returns an object's JSON.
func (v Value) Object() []byte { return v.typed("{", "an object") }

// Number returns a number's JSON.
func (v Value) Number() []byte { return v.typed("-0123456789", "a number") }

// Bool returns a boolean, or nil if it is absent.
func (v Value) Bool() *bool {
	if raw := v.typed("tf", "true or false"); raw != nil {
		return new(raw[0] == 't')
	}
	return nil
}

// IsTrue is Bool for a boolean that is false by default.
func (v Value) IsTrue() bool {
	b := v.Bool()
	return b != nil && *b
}

// Text returns a string undecoded.
func (v Value) Text() Text {
	raw := v.typed(`"`, "a string")
	if raw == nil {
		return nil
	}
	return raw[1 : len(raw)-1 : len(raw)-1]
}

// Filled is Text for a string that must be there and not be empty.
func (v Value) Filled() Text {
	text := v.Required().Text()
	if len(text) == 0 {
		v.Refuse("must not be empty")
	}
	return text
}

// Name is Decoded for a string that must be there and not be empty.
func (v Value) Name() string {
	v.Filled()
	return v.Decoded()
}

// Decoded returns a string's characters.
func (v Value) Decoded() string {
	if text := v.Text(); jsonx.Plain(text) == len(text) {
		return string(text)
	}
	return jsonx.Unquote(v.Raw())
}

// Word returns a named choice, such as a type or a role, in lower case and without surrounding blanks.
func (v Value) Word() string { return strings.ToLower(strings.TrimSpace(v.Decoded())) }

// RefuseChoice refuses a named choice that is absent or none of the valid ones.
func (v Value) RefuseChoice(valid string) {
	v.Required().Refuse("%.64q cannot be translated to a chat request; use %s", v.Decoded(), valid)
}
