// Package splice edits a JSON object by offsets. The result is a list of pieces that alias the original, so an
// edit costs nothing for each byte that it leaves alone; sjson copies the whole document for each.
package splice

import (
	"bytes"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// An Object is where an object's members stand in a document.
type Object struct {
	Open, Close int // the two braces
	Members     []Member
}

// A Member reaches from the end of the one before it, or of the opening brace, to the end of its value.
type Member struct {
	Key               string
	Start, Value, End int
}

// An edit replaces doc[start:end].
type edit struct {
	start, end int
	pieces     [][]byte
}

// An Editor collects changes to an object. Of several to one member, the last stands.
type Editor struct {
	Doc    []byte
	Object *Object

	changes []change
}

type change struct {
	key   string
	value [][]byte // nil removes the member
}

func (e *Editor) changed(key string) int {
	return slices.IndexFunc(e.changes, func(c change) bool { return c.key == key })
}

// Value returns a member's value as it was last set, or nil. Of duplicates the last counts, as it does for the servers.
func (e *Editor) Value(key string) []byte {
	i := e.changed(key)
	switch {
	case i < 0:
		return e.original(key)
	case e.changes[i].value == nil:
		return nil
	}
	return bytes.Join(e.changes[i].value, nil)
}

func (e *Editor) original(key string) []byte {
	for _, m := range slices.Backward(e.Object.Members) {
		if m.Key == key {
			return e.Doc[m.Value:m.End]
		}
	}
	return nil
}

// Set gives a member a JSON value, in its place or at the end. An empty value removes it.
func (e *Editor) Set(key, value string) {
	if value == "" {
		e.Remove(key)
	} else {
		e.SetPieces(key, [][]byte{[]byte(value)})
	}
}

// SetPieces is Set for a value in pieces, which it does not copy.
func (e *Editor) SetPieces(key string, value [][]byte) {
	if i := e.changed(key); i >= 0 {
		e.changes[i].value = value
		return
	}
	e.changes = append(e.changes, change{key, value})
}

// Keys lists the members that the object has now. One may come more than once.
func (e *Editor) Keys() (keys []string) {
	for _, m := range e.Object.Members {
		keys = append(keys, m.Key)
	}
	for _, c := range e.changes {
		keys = append(keys, c.key)
	}
	return slices.DeleteFunc(keys, func(key string) bool { return e.Value(key) == nil })
}

// Clone returns an editor whose further changes are its own.
func (e *Editor) Clone() *Editor {
	clone := *e
	clone.changes = slices.Clone(e.changes)
	return &clone
}

// Remove deletes a member, if it is there.
func (e *Editor) Remove(key string) { e.SetPieces(key, nil) }

// Pieces returns the edited document.
func (e *Editor) Pieces() [][]byte {
	edits := e.edits()
	pieces, at := make([][]byte, 0, 2*len(edits)+1), 0
	for _, edit := range edits {
		pieces, at = append(append(pieces, e.Doc[at:edit.start]), edit.pieces...), edit.end
	}
	return append(pieces, e.Doc[at:])
}

// edits turns the changes into edits, in the document's order. A removed member takes along the comma before it, or
// else the one after. A member that is set stays only in the last of its places, so the result grows by one value.
func (e *Editor) edits() (edits []edit) {
	kept, leadingEnd := false, e.Object.Open+1 // until a member is kept, all before leadingEnd is removed
	for n, m := range e.Object.Members {
		again := func(later Member) bool { return later.Key == m.Key }
		switch i := e.changed(m.Key); {
		case i < 0:
			kept = true
		case e.changes[i].value != nil && !slices.ContainsFunc(e.Object.Members[n+1:], again):
			edits, kept = append(edits, edit{m.Value, m.End, e.changes[i].value}), true
		case kept:
			edits = append(edits, edit{m.Start, m.End, nil})
		default:
			end := min(len(e.Doc)-len(jsonx.TrimLeft(e.Doc[m.End:]))+1, e.Object.Close)
			edits, leadingEnd = append(edits, edit{leadingEnd, end, nil}), end
		}
	}
	for _, c := range e.changes {
		if c.value == nil || e.original(c.key) != nil {
			continue
		}
		var head []byte
		if kept {
			head = append(head, ',')
		}
		head = append(jsonx.AppendString(head, c.key), ':')
		edits, kept = append(edits, edit{e.Object.Close, e.Object.Close, append([][]byte{head}, c.value...)}), true
	}
	return edits
}
