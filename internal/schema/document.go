package schema

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// The limits on reading one tool's schema for types. Past either, the places not yet read have no schema.
const (
	// A step is a byte scanned or a fragment visited. Each lookup brings some of its own, so that only the
	// shape of a schema can use them up, and not the length of a call.
	baseSteps, stepsPerByte, stepsPerLookup = 1 << 20, 32, 64
	// An entry is a name or a position that is kept.
	maxEntries, entriesPerFragment = 1 << 18, 8
)

// An offset is where a value begins in a document.
type offset = int

// anything stands for a schema that allows every value.
const anything offset = -1

// A document is one tool's parameters. It reads each fragment when it is first visited, and once.
type document struct {
	source         []byte
	steps, entries int // what is left
	walk           int // the number of the current walk

	fragments map[offset]*fragment
	indexes   map[offset]map[string]offset // an object's members, or an array's elements by their number
	nodes     map[string]*Node             // by their alternatives, so that a recursive schema has few
}

// A fragment is one schema object, with the schemas inside it as offsets.
type fragment struct {
	types     Types // stated, or else implied by other keywords
	nullable  bool
	fractions bool // it allows a number that is not an integer
	closed    bool // additionalProperties is false

	constants  offset     // of const or enum, or 0
	all        []offset   // $ref and allOf
	unions     [][]offset // anyOf and oneOf
	properties map[string]offset
	others     []offset // additionalProperties and patternProperties
	prefix     []offset
	items      []offset // at most one
	required   []string

	walk  int  // the last walk that came here
	holds bool // what that walk found
}

func newDocument(source []byte) *document {
	return &document{
		source: source, steps: baseSteps + stepsPerByte*len(source), entries: maxEntries,
		fragments: map[offset]*fragment{}, indexes: map[offset]map[string]offset{}, nodes: map[string]*Node{},
	}
}

func (d *document) spent() bool { return d.steps < 0 || d.entries < 0 }

// keep reports whether there is room for one more entry.
func (d *document) keep() bool {
	d.entries--
	return !d.spent()
}

// holds gives test every fragment that the alternatives lead to, once. It reports whether every value that they
// allow must fit a fragment that passed.
func (d *document) holds(alternatives []offset, test func(*fragment) bool) bool {
	d.walk++
	d.steps += stepsPerLookup
	return d.holdsInEach(alternatives, test)
}

func (d *document) holdsInEach(alternatives []offset, test func(*fragment) bool) bool {
	each := len(alternatives) > 0
	for _, at := range alternatives {
		each = d.holdsAt(at, test) && each
	}
	return each
}

func (d *document) holdsAt(at offset, test func(*fragment) bool) bool {
	d.steps--
	if at == anything || d.spent() {
		return false
	}
	f := d.fragment(at)
	if f.walk == d.walk {
		return f.holds
	}
	f.walk, f.holds = d.walk, true // a cycle adds no values
	holds := test(f)
	for _, part := range f.all {
		holds = d.holdsAt(part, test) || holds
	}
	for _, union := range f.unions {
		holds = d.holdsInEach(union, test) || holds
	}
	f.holds = holds
	return holds
}

func (d *document) fragment(at offset) *fragment {
	if f := d.fragments[at]; f != nil {
		return f
	}
	f, s := new(fragment), jsonx.ScanFrom(d.source, at)
	var implied Types
	for keyword := range s.Members() {
		implied |= d.readKeyword(f, string(keyword), &s)
	}
	if f.types == 0 {
		f.types, f.fractions = implied, implied&Number != 0
	}
	d.fragments[at] = f
	d.steps -= s.Pos() - at
	d.entries -= entriesPerFragment
	return f
}

// readKeyword takes the value that s is at into f, and returns the types that the keyword implies.
func (d *document) readKeyword(f *fragment, keyword string, s *jsonx.Scanner) (implied Types) {
	at, first := s.Pos(), s.Peek()
	switch keyword {
	case "type":
		if first != '[' {
			f.addType(s.Value())
			break
		}
		for range s.Elements() {
			f.addType(s.Value())
		}
	case "nullable":
		f.nullable = first == 't'
	case "const":
		f.constants = at
		return TypeOf(d.source[at:])
	case "enum":
		f.constants = at
		for range s.Elements() {
			implied |= TypeOf([]byte{s.Peek()})
		}
	case "$ref":
		f.all = append(f.all, d.resolve(jsonx.Unquote(s.Value())))
	case "allOf":
		f.all = append(f.all, d.elements(s)...)
	case "anyOf", "oneOf":
		f.unions = append(f.unions, d.elements(s))
	case "properties":
		f.properties = d.index(at)
		return Object
	case "patternProperties":
		for range s.Members() {
			if d.keep() { // patterns are not matched, so a member may be anything
				f.others = append(f.others, s.Pos(), anything)
			}
		}
	case "additionalProperties":
		f.closed = first == 'f'
		if first == '{' {
			f.others = append(f.others, at)
		}
	case "required":
		for range s.Elements() {
			if d.keep() {
				f.required = append(f.required, jsonx.Unquote(s.Value()))
			}
		}
	case "items", "prefixItems":
		switch first {
		case '{':
			f.items = []offset{at}
		case '[':
			f.prefix = d.elements(s)
		}
		return Array
	}
	return implied
}

func (f *fragment) addType(quoted []byte) {
	name := strings.ToLower(strings.TrimSpace(jsonx.Unquote(quoted)))
	f.types |= typeNames[name]
	f.fractions = f.fractions || name == "number" || name == "float"
}

func (d *document) elements(s *jsonx.Scanner) (all []offset) {
	for range s.Elements() {
		if d.keep() {
			all = append(all, s.Pos())
		}
	}
	return all
}

func (d *document) index(at offset) map[string]offset {
	if index, ok := d.indexes[at]; ok || d.spent() {
		return index
	}
	index, s := map[string]offset{}, jsonx.ScanFrom(d.source, at)
	if s.Peek() == '[' {
		for i, element := range d.elements(&s) {
			index[strconv.Itoa(i)] = element
		}
	} else {
		for key := range s.Members() {
			if d.keep() {
				index[string(key)] = s.Pos()
			}
		}
	}
	d.indexes[at] = index
	d.steps -= s.Pos() - at
	return index
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a JSON pointer within the document. Other references lead to anything.
func (d *document) resolve(ref string) (at offset) {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	path, rooted := strings.CutPrefix(pointer, "/")
	switch {
	case !local || err != nil || !rooted && pointer != "":
		return anything
	case !rooted:
		return 0
	}
	for step := range strings.SplitSeq(path, "/") {
		next, found := d.index(at)[pointerEscapes.Replace(step)]
		if !found {
			return anything
		}
		at = next
	}
	return at
}
