package mend

import (
	"bytes"
	"fmt"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// arguments mends the JSON object of one call as it passes, whether a parser or the server supplies it.
// It knows the schema of the place where it is, and holds only a quoted value that should not be a string.
type arguments struct {
	out []byte // mended, and not yet taken
	err error

	json   jsonx.Stream
	tally  *tally
	root   *schema.Node
	levels []level
	key    []byte

	quoted  []byte // the string in doubt, from its opening quote
	quoting bool
}

// A level is an open object or array.
type level struct {
	node   *schema.Node
	member *schema.Node // of an object's current member
	index  int          // of an array's current element
}

// place returns the schema of the value that comes next, or is being read.
func (a *arguments) place(inObject bool) *schema.Node {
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
	var escape [6]byte
	for len(p) > 0 && a.err == nil {
		inObject := a.json.InObject()
		n, token := a.json.Next(p)
		text := p[:n]
		switch p = p[n:]; token {
		case jsonx.OpenObject, jsonx.OpenArray:
			a.levels = append(a.levels, level{node: a.place(inObject)})
		case jsonx.Close:
			a.levels = a.levels[:len(a.levels)-1]
		case jsonx.Comma:
			a.levels[len(a.levels)-1].index++
		case jsonx.KeyEnd:
			a.enterMember()
		case jsonx.StringStart:
			place := a.place(inObject)
			a.quoting = place.Types() != 0 && place.Types()&schema.String == 0 && !place.Loose()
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
		a.keep(text)
		if token == jsonx.StringEnd && a.quoting {
			a.retype(a.place(inObject))
		}
	}
}

func (a *arguments) keep(text []byte) {
	if a.quoting {
		a.quoted = append(a.quoted, text...)
		return
	}
	a.out = append(a.out, text...)
	if a.json.InKey() {
		a.key = append(a.key, text...)
	}
}

func (a *arguments) enterMember() {
	key := a.key[1:]
	if bytes.IndexByte(key, '\\') >= 0 {
		key = []byte(jsonx.Unquote(append(a.key, '"')))
	}
	top := &a.levels[len(a.levels)-1]
	top.member, a.key = top.node.Property(key), jsonx.Reuse(a.key)
}

var pythonWords = map[string]string{"True": "true", "False": "false", "None": "null"}

// retype writes the quoted value as what it holds, if that has a type which the schema allows, and else as it came.
func (a *arguments) retype(node *schema.Node) {
	value := bytes.TrimSpace([]byte(jsonx.Unquote(a.quoted)))
	if word, ok := pythonWords[string(value)]; ok {
		value = []byte(word)
	}
	if fits(value, node) {
		inner := arguments{out: a.out, tally: a.tally, root: node}
		inner.write(value)
		a.out = inner.out
		a.tally.note(TypedValues)
	} else {
		a.out = append(a.out, a.quoted...)
	}
	a.quoted, a.quoting = jsonx.Reuse(a.quoted), false
}

func fits(value []byte, node *schema.Node) bool {
	if !jsonx.Valid(value) || node.Types()&schema.TypeOf(value) == 0 {
		return false
	}
	if schema.TypeOf(value) != schema.Number || node.AllowsFractions() {
		return true
	}
	_, fraction, _ := bytes.Cut(value, []byte("."))
	return len(bytes.Trim(fraction, "0")) == 0 && !bytes.ContainsAny(value, "eE")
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

func (a *arguments) held() int { return len(a.out) + len(a.quoted) + len(a.key) }
