package jsonx

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
)

// ErrTooDeep is the error of a document nested deeper than MaxDepth.
var ErrTooDeep = fmt.Errorf("JSON is nested deeper than %d levels", MaxDepth)

var errCut = errors.New("JSON ends too early")

// A Scanner validates a whole document in the same pass in which its caller picks values from it.
// After an error every loop ends and every value is nil. It accepts NaN and Infinity, which Python's
// clients and servers both write and read.
type Scanner struct {
	doc   []byte
	pos   int
	depth int
	err   error
}

// Scan returns a Scanner at the start of doc.
func Scan(doc []byte) Scanner { return Scanner{doc: doc} }

// ScanFrom returns a Scanner of the document that begins at an offset of doc.
func ScanFrom(doc []byte, offset int) Scanner { return Scanner{doc: doc, pos: offset} }

// Peek returns the first byte of the next value, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.pos < len(s.doc); s.pos++ {
		if c := s.doc[s.pos]; !IsBlank(c) {
			return c
		}
	}
	return 0
}

// Pos is the offset of the next unread byte. In a loop over members or elements it is where the value begins.
func (s *Scanner) Pos() int { return s.pos }

// End returns the first error, counting anything but blanks after the document as one.
func (s *Scanner) End() error {
	s.Peek()
	if s.pos < len(s.doc) {
		s.fail()
	}
	return s.err
}

// Err returns the first error so far.
func (s *Scanner) Err() error { return s.err }

func (s *Scanner) fail() {
	if s.err == nil && s.pos >= len(s.doc) {
		s.err = errCut
	} else if s.err == nil {
		s.err = fmt.Errorf("invalid JSON at byte %d", s.pos)
	}
	s.pos = len(s.doc)
}

// Value consumes the next value and returns its bytes, which alias the document.
func (s *Scanner) Value() []byte {
	c := s.Peek()
	start := s.pos
	switch c {
	case '"':
		s.skipString()
	case '{':
		for more := s.enter('}'); more; more = s.next('}') {
			s.key()
			s.Value()
		}
	case '[':
		for more := s.enter(']'); more; more = s.next(']') {
			s.Value()
		}
	default:
		s.skipScalar()
	}
	if s.err != nil {
		return nil
	}
	return s.doc[start:s.pos]
}

// Members consumes the next value and, if it is an object, yields each key, unescaped. The loop's body may
// consume the member's value; one that it leaves is skipped. Leaving the loop early abandons the document.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.open('{', '}'); more; more = s.next('}') {
			key := s.key()
			start := s.pos
			if s.err != nil || !yield(key) {
				return
			}
			s.skipFrom(start)
		}
	}
}

// Elements is Members for an array. It yields each element's position.
func (s *Scanner) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, more := 0, s.open('[', ']'); more; i, more = i+1, s.next(']') {
			s.Peek()
			start := s.pos
			if !yield(i) {
				return
			}
			s.skipFrom(start)
		}
	}
}

func (s *Scanner) skipFrom(start int) {
	if s.pos == start {
		s.Value()
	}
}

func (s *Scanner) open(opener, closer byte) bool {
	if s.Peek() == opener {
		return s.enter(closer)
	}
	s.Value()
	return false
}

// enter consumes an opening bracket and reports whether an item follows.
func (s *Scanner) enter(closer byte) bool {
	if s.depth == MaxDepth {
		s.err, s.pos = ErrTooDeep, len(s.doc)
		return false
	}
	s.pos++
	if s.Peek() == closer {
		s.pos++
		return false
	}
	s.depth++
	return true
}

// next consumes what follows an item and reports whether another one comes.
func (s *Scanner) next(closer byte) bool {
	switch s.Peek() {
	case ',':
		s.pos++
		return true
	case closer:
		s.pos++
		s.depth--
	default:
		s.fail()
	}
	return false
}

// key consumes a key, its colon and the blanks before the value.
func (s *Scanner) key() []byte {
	if s.Peek() != '"' {
		s.fail()
		return nil
	}
	start := s.pos
	escapes := s.skipString()
	quoted := s.doc[start:s.pos]
	if s.Peek() != ':' {
		s.fail()
		return nil
	}
	s.pos++
	s.Peek()
	if escapes {
		return []byte(Unquote(quoted))
	}
	return quoted[1 : len(quoted)-1]
}

func (s *Scanner) skipString() (escapes bool) {
	i := s.pos + 1
	i += Plain(s.doc[i:])
	if i < len(s.doc) && s.doc[i] == '"' {
		s.pos = i + 1
		return false
	}
	n, closed := stringEnd(s.doc[i:])
	s.pos = i + n
	if !closed {
		s.fail()
	}
	return true
}

var scalarWords = [][]byte{[]byte("null"), []byte("true"), []byte("false"), []byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

func (s *Scanner) skipScalar() {
	rest := s.doc[s.pos:]
	for _, word := range scalarWords {
		if len(rest) > 0 && rest[0] == word[0] && bytes.HasPrefix(rest, word) {
			s.pos += len(word)
			return
		}
	}
	if len(rest) > 0 && rest[0] == '-' {
		s.pos++
	}
	number := Stream{state: afterMinus}
	s.pos += number.number(s.doc[s.pos:])
	if !number.wholeNumber() {
		s.fail()
	}
}

// ValidString reports whether value is exactly one JSON string.
func ValidString(value []byte) bool {
	if !IsString(value) {
		return false
	}
	end := 1 + Plain(value[1:])
	if end == len(value)-1 {
		return value[end] == '"'
	}
	n, closed := stringEnd(value[end:])
	return closed && end+n == len(value)
}
