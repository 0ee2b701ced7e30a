// Package splice edits a JSON object by offsets. The result is a list of pieces that alias the original, so an
// edit costs nothing for each byte that it leaves alone; sjson copies the whole document for each.
package splice

import (
	"cmp"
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

// An Edit replaces doc[Start:End] with Text.
type Edit struct {
	Start, End int
	Text       string
}

// An Editor collects changes to an object. Of several to one member, the last stands.
type Editor struct {
	Doc    []byte
	Object *Object
	// Inner are edits inside members' values. They do not overlap, and lapse if their member is set or removed.
	Inner []Edit

	changes []change
}

type change struct{ key, value string } // an empty value removes the member

func (e *Editor) changed(key string) int {
	return slices.IndexFunc(e.changes, func(c change) bool { return c.key == key })
}

// Value returns a member's value as it was last set, or nil. Of duplicates the last counts, as it does for the servers.
func (e *Editor) Value(key string) []byte {
	i := e.changed(key)
	switch {
	case i < 0:
		return e.original(key)
	case e.changes[i].value == "":
		return nil
	}
	return []byte(e.changes[i].value)
}

func (e *Editor) original(key string) []byte {
	for _, m := range slices.Backward(e.Object.Members) {
		if m.Key == key {
			return e.Doc[m.Value:m.End]
		}
	}
	return nil
}

// Set gives a member a JSON value, in its place or at the end.
func (e *Editor) Set(key, value string) {
	if i := e.changed(key); i >= 0 {
		e.changes[i].value = value
		return
	}
	e.changes = append(e.changes, change{key, value})
}

// Remove deletes a member, if it is there.
func (e *Editor) Remove(key string) { e.Set(key, "") }

// Pieces returns the edited document.
func (e *Editor) Pieces() [][]byte {
	edits := append(e.memberEdits(), e.Inner...)
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Start, b.Start) })
	pieces, at := make([][]byte, 0, 2*len(edits)+1), 0
	for _, edit := range edits {
		if edit.Start >= at {
			pieces, at = append(pieces, e.Doc[at:edit.Start], []byte(edit.Text)), edit.End
		}
	}
	return append(pieces, e.Doc[at:])
}

// memberEdits turns the changes into edits. A removed member takes along the comma before it, or else the one after.
func (e *Editor) memberEdits() (edits []Edit) {
	kept, leadingEnd := false, e.Object.Open+1 // until a member is kept, all before leadingEnd is removed
	for _, m := range e.Object.Members {
		switch i := e.changed(m.Key); {
		case i < 0:
			kept = true
		case e.changes[i].value != "":
			edits, kept = append(edits, Edit{m.Value, m.End, e.changes[i].value}), true
		case kept:
			edits = append(edits, Edit{m.Start, m.End, ""})
		default:
			end := min(len(e.Doc)-len(jsonx.TrimLeft(e.Doc[m.End:]))+1, e.Object.Close)
			edits, leadingEnd = append(edits, Edit{leadingEnd, end, ""}), end
		}
	}
	for _, c := range e.changes {
		if c.value == "" || e.original(c.key) != nil {
			continue
		}
		text := string(jsonx.AppendString(nil, c.key)) + ":" + c.value
		if kept {
			text = "," + text
		}
		edits, kept = append(edits, Edit{e.Object.Close, e.Object.Close, text}), true
	}
	return edits
}
