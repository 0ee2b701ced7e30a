package mend

import (
	"bytes"
	"fmt"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// arguments mends the JSON object of one call as it passes, whether a parser or the server supplies it. It knows the
// schema of the place where it is, and holds back only an item that a repair could still change (reshape.go).
//
// All offsets are into text.
type arguments struct {
	text   []byte // mended so far
	sure   int    // what lies before it is final
	taken  int    // what lies before it has been taken
	forgot bool   // text has lost its beginning, since it had grown too long to be checked
	err    error

	tally  *tally
	tool   *schema.Tool // nil for an unknown tool, and for a value that is mended by itself
	root   *schema.Node
	markup *markup // what a server's parser may have left in strings, or nil
	chosen bool    // root is the branch of a union that the value has chosen, or a union where it chose none
	rounds int     // how many repairs this one is a part of

	json    jsonx.Stream
	levels  []level
	item    int  // where the current member or element begins, with its comma
	key     int  // where its key begins
	value   int  // where its value begins
	inItem  bool // its value has begun
	scanned int  // how far a string value has been searched for markup; 0 outside one
	doubt   doubt
}

// A level is an open object or array.
type level struct {
	node     *schema.Node
	member   *schema.Node // of an object's current member
	start    int          // of its opening bracket
	disputed schema.Types // what some branch of a union rules out for the member
	optional bool         // the member is declared and not required
	stranger bool         // the schema describes other members, and not this one
	index    int          // of the current item, as written
	emptied  bool         // all items so far have been dropped
}

// A doubt is an item that waits for its end. Nothing inside it is mended by schema until then.
type doubt struct {
	kind  doubtKind
	from  int // the first byte that may change
	item  int
	value int
	depth int // of the level that holds it
	node  *schema.Node
}

type doubtKind uint8

const (
	noDoubt doubtKind = iota
	misfit            // the schema allows no value of its type
	marked            // a string holds the family's markup
	forked            // the rest of an object, from a member whose type depends on the branch of a union
	wrapper           // the object's first member may be its only one, and hold the arguments
)

// place returns the schema of the value that comes next.
func (a *arguments) place(inObject bool) *schema.Node {
	if a.doubt.kind != noDoubt {
		return nil
	}
	if len(a.levels) == 0 {
		return a.root
	}
	top := &a.levels[len(a.levels)-1]
	if inObject {
		return top.member
	}
	return top.node.Item(top.index)
}

func (a *arguments) write(p []byte) {
	for len(p) > 0 && a.err == nil {
		inObject := a.json.InObject()
		n, token := a.json.Next(p)
		a.token(token, p[:n], inObject)
		p = p[n:]
	}
	switch {
	case a.doubt.kind != noDoubt:
		a.sure = max(a.sure, a.doubt.from)
	case !a.inItem:
		a.sure = max(a.sure, a.item)
	case a.scanned > 0:
		a.sure = a.scanned
	default:
		a.sure = len(a.text)
	}
}

// token takes one token. inObject says where it stands.
func (a *arguments) token(token jsonx.Token, text []byte, inObject bool) {
	if a.doubt.kind != noDoubt && a.endsDoubt(token) {
		a.resolve(token == jsonx.Close)
	}
	var escape [6]byte
	switch token {
	case jsonx.OpenObject, jsonx.OpenArray:
		a.beginValue(text[0], inObject)
		a.levels = append(a.levels, level{node: a.place(inObject), start: len(a.text)})
		a.item, a.inItem = len(a.text)+1, false
	case jsonx.StringStart, jsonx.Scalar:
		a.beginValue(text[0], inObject)
	case jsonx.Close:
		a.levels, a.inItem = a.levels[:len(a.levels)-1], true
	case jsonx.Comma:
		top := &a.levels[len(a.levels)-1]
		top.index++
		a.item, a.inItem = len(a.text), false
		if top.emptied {
			top.emptied, text = false, nil
		}
	case jsonx.KeyStart:
		a.key = len(a.text)
	case jsonx.Control:
		a.tally.note(BadEscape)
		text = jsonx.AppendEscaped(escape[:0], text)
	case jsonx.BadEscape:
		a.tally.note(BadEscape)
		text = append(escape[:0], '\\')
	case jsonx.Invalid:
		a.err = errInvalid
	case jsonx.TooDeep:
		a.err = fmt.Errorf("%w: %w", ErrLimit, jsonx.ErrTooDeep)
	}
	a.text = append(a.text, text...)
	a.afterToken(token)
}

func (a *arguments) afterToken(token jsonx.Token) {
	if token == jsonx.KeyEnd && a.doubt.kind == noDoubt {
		a.enterMember()
	}
	if a.scanned > 0 {
		a.scanString(token == jsonx.StringEnd)
	}
	ended := token == jsonx.StringEnd || token == jsonx.Close
	if d := &a.doubt; ended && d.kind != noDoubt && d.kind != wrapper && len(a.levels) == d.depth {
		a.resolve(false)
	}
}

// endsDoubt reports whether the token follows an item in doubt whose end only that shows: a scalar, or a wrapper.
func (a *arguments) endsDoubt(token jsonx.Token) bool {
	d := &a.doubt
	switch {
	case len(a.levels) != d.depth:
		return false
	case d.kind == wrapper:
		return token == jsonx.Comma || token == jsonx.Close
	}
	return a.text[d.value] != '"' && (token == jsonx.Blank || token == jsonx.Comma || token == jsonx.Close)
}

// beginValue looks at a value's first byte, which is about to be written.
func (a *arguments) beginValue(first byte, inObject bool) {
	if a.inItem {
		return
	}
	a.inItem, a.value = true, len(a.text)
	if a.doubt.kind != noDoubt || a.rounds > maxRounds {
		return
	}
	node := a.place(inObject)
	kind := noDoubt
	switch outermost := len(a.levels) == 0; {
	case !allows(node, schema.TypeOf([]byte{first})) && !node.Loose() && (!outermost || a.rounds > 0):
		kind = misfit
	case inObject && a.levels[len(a.levels)-1].disputed&schema.TypeOf([]byte{first}) != 0:
		top := &a.levels[len(a.levels)-1]
		a.doubt = doubt{kind: forked, from: a.item, value: top.start, depth: len(a.levels) - 1, node: top.node}
		return
	case (first == '{' || first == '"') && a.mayBeWrapper():
		kind = wrapper
	case first == '"' && a.markup != nil:
		a.scanned = a.value + 1
	}
	a.doubt = doubt{kind: kind, from: a.item, item: a.item, value: a.value, depth: len(a.levels), node: node}
}

func (a *arguments) mayBeWrapper() bool {
	return a.tool != nil && len(a.levels) == 1 && a.levels[0].index == 0 && a.levels[0].stranger
}

// scanString reads on in a string value, up to what may be the family's markup.
func (a *arguments) scanString(ended bool) {
	at, certain := a.markup.find(a.text[a.scanned:])
	a.scanned += at
	if certain {
		a.doubt.kind, a.doubt.from = marked, a.scanned
	}
	if certain || ended {
		a.scanned = 0
	}
}

// enterMember takes the key that has just ended.
func (a *arguments) enterMember() {
	top := &a.levels[len(a.levels)-1]
	key := a.text[a.key+1 : len(a.text)-1]
	if bytes.IndexByte(key, '\\') >= 0 {
		key = []byte(jsonx.Unquote(a.text[a.key:]))
	}
	if bare := bareKey(key, top.node); bare != nil {
		a.tally.note(MarkupInArguments)
		key, a.text = bare, jsonx.AppendString(a.text[:a.key], bare)
	}
	top.member = top.node.Property(key)
	top.disputed = 0
	if !a.forgot && (!a.chosen || len(a.levels) > 1) {
		top.disputed = top.node.Disputed(key)
	}
	top.optional = top.node.Declares(key) && !top.node.Requires(key)
	top.stranger = top.member == nil && top.node.HasProperties() && !top.node.Requires(key)
}

// close supplies the closers that are missing after a finished value, and reports whether it could.
func (a *arguments) close() bool {
	if a.err != nil || !a.json.AfterValue() {
		return false
	}
	a.tally.note(MissingBrace)
	a.write(a.json.AppendClosers(nil))
	return true
}

// take returns the final bytes before end that have not been taken. They are valid until the next write.
func (a *arguments) take(end int) []byte {
	p := a.text[a.taken:end]
	a.taken = end
	return p
}

// forget drops the text, if it has all been taken and is too long to be checked.
func (a *arguments) forget() {
	if len(a.text) > schema.MaxCheckedBytes && a.taken == len(a.text) && a.markup == nil {
		a.forgot = true
	}
	if a.forgot && a.taken == len(a.text) {
		a.text, a.sure, a.taken, a.item = jsonx.Reuse(a.text), 0, 0, 0
	}
}
