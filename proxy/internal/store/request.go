package store

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite"
)

// A Request is what a Responses request has to do with the store. It keeps no part of the body, only offsets.
type Request struct {
	Keeps bool // its answer is to be stored

	open       int    // where the object begins
	input      span   // the value
	items      int    // in it
	references int    // items that stand for one of toolmend's
	compacts   bool   // the answer is to replace the input
	previous   string // the id of one of toolmend's responses, or ""
}

type span struct{ start, end int }

// Scan reads a body that rewrite.ReadRequest has accepted. What has the wrong type is left for translation to refuse.
func Scan(body []byte) Request {
	r := Request{Keeps: true, open: bytes.IndexByte(body, '{')}
	s := jsonx.ScanFrom(body, r.open)
	for name := range s.Members() {
		switch string(name) {
		case "store":
			r.Keeps = !bytes.EqualFold(bytes.Trim(s.Value(), `"`), []byte("false"))
		case "previous_response_id":
			r.previous = ownID(s.Value())
		case "input":
			r.scanInput(&s)
		default:
			s.Value()
		}
	}
	return r
}

func (r *Request) scanInput(s *jsonx.Scanner) {
	first := s.Peek()
	r.input.start, r.items, r.references = s.Pos(), 0, 0
	if first == '[' {
		for range s.Elements() {
			kind, reference := readItem(s)
			r.items, r.compacts = r.items+1, kind == "compaction_trigger"
			if reference != "" {
				r.references++
			}
		}
	} else {
		s.Value()
	}
	r.input.end = s.Pos()
}

// readItem returns an item's type, and the id if it stands for one of toolmend's. A reference may leave out its type.
func readItem(s *jsonx.Scanner) (kind, reference string) {
	if s.Peek() != '{' {
		s.Value()
		return "", ""
	}
	var id, role []byte
	for name := range s.Members() {
		switch string(name) {
		case "type":
			kind = strings.ToLower(strings.TrimSpace(text(s.Value())))
		case "id":
			id = s.Value()
		case "role":
			role = s.Value()
		default:
			s.Value()
		}
	}
	if kind == "item_reference" || kind == "" && jsonx.IsNull(role) {
		return kind, ownID(id)
	}
	return kind, ""
}

const maxID = 1 << 10

// text reads a string that may be an id, and gives "" for any other value.
func text(value []byte) string {
	if !jsonx.IsString(value) || len(value) > maxID {
		return ""
	}
	return jsonx.Unquote(value)
}

func ownID(value []byte) string {
	if id := strings.TrimSpace(text(value)); rewrite.ResponseToken(id) != "" {
		return id
	}
	return ""
}

// Cites reports whether the request names a response or an item that toolmend has made.
func (r *Request) Cites() bool { return r.previous != "" || r.references > 0 }

// itemsOf yields the items of an input, each with the id that it stands for, if any. A string is one message.
func itemsOf(input []byte) iter.Seq2[[]byte, string] {
	return func(yield func([]byte, string) bool) {
		s := jsonx.Scan(input)
		if jsonx.IsString(input) {
			yield(slices.Concat([]byte(`{"role":"user","content":`), input, []byte("}")), "")
		} else if s.Peek() == '[' {
			for range s.Elements() {
				s.Peek()
				start := s.Pos()
				if _, reference := readItem(&s); !yield(input[start:s.Pos()], reference) {
					return
				}
			}
		}
	}
}

// An Input is a copy of a request's items, which waits for the answer.
type Input struct {
	items [][]byte
	size  int
}

// itemSize is about what an item takes beside its bytes, until it is stored.
const itemSize = 96

// InputSize is about the number of bytes that Input would hold.
func (r *Request) InputSize() int { return r.input.end - r.input.start + itemSize*r.items }

// Input copies the items out of the body.
func (r *Request) Input(body []byte) *Input {
	in := &Input{size: r.InputSize()}
	if !r.compacts {
		for item := range itemsOf(bytes.Clone(body[r.input.start:r.input.end])) {
			in.items = append(in.items, item)
		}
	}
	return in
}

// Held is about the number of bytes that the input holds. A nil one holds none.
func (in *Input) Held() int {
	if in == nil {
		return 0
	}
	return in.size
}
