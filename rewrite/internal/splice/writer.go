package splice

import (
	"bytes"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// aliasFrom is the length from which a piece of its own costs less than a copy.
const aliasFrom = 1 << 10

// A Writer puts JSON together in pieces. The long ones alias what it was given. The zero value is ready.
type Writer struct {
	pieces [][]byte
	tail   []byte // the short bytes since the last long piece
	first  bool   // the array or object that is open has no item yet
}

// Write appends bytes, which must not change while the pieces are in use.
func (w *Writer) Write(p []byte) {
	if len(p) < aliasFrom {
		w.tail = append(w.tail, p...)
		return
	}
	w.pieces, w.tail = append(w.pieces, w.tail, p), w.tail[len(w.tail):]
}

// WriteString appends text as it is.
func (w *Writer) WriteString(text string) { w.tail = append(w.tail, text...) }

// Open begins an array or an object with its bracket.
func (w *Writer) Open(bracket byte) { w.tail, w.first = append(w.tail, bracket), true }

// Close ends what Open began.
func (w *Writer) Close(bracket byte) { w.tail, w.first = append(w.tail, bracket), false }

// Item begins the next element.
func (w *Writer) Item() {
	if !w.first {
		w.tail = append(w.tail, ',')
	}
	w.first = false
}

// Key begins the next member.
func (w *Writer) Key(key string) {
	w.Item()
	w.tail = append(jsonx.AppendString(w.tail, key), ':')
}

// Member writes a member, unless its value is nil.
func (w *Writer) Member(key string, value []byte) {
	if value != nil {
		w.Key(key)
		w.Write(value)
	}
}

// Members writes an object's members, each with the value that edit gives it.
func (w *Writer) Members(object []byte, edit func(key string, value []byte) []byte) {
	s := jsonx.Scan(object)
	for key := range s.Members() {
		w.Member(string(key), edit(string(key), s.Value()))
	}
}

// Pieces returns what has been written.
func (w *Writer) Pieces() [][]byte { return append(w.pieces, w.tail) }

// Bytes returns what has been written, in one piece.
func (w *Writer) Bytes() []byte { return bytes.Join(w.Pieces(), nil) }
