package store

import (
	"bytes"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite"
)

// batch is how many entries are read before their memory is charged.
const batch = 32

// Recall returns the body of a request that cites, as if its client had sent the whole conversation. It reserves room
// for the new body, and for what that is made of.
func (s *Store) Recall(owner Owner, r *Request, body []byte, room rewrite.Memory) ([]byte, *rewrite.Failure) {
	input := body[r.input.start:r.input.end]
	if !jsonx.IsNull(input) && !jsonx.IsString(input) && input[0] != '[' {
		return nil, rewrite.Failf(rewrite.BadRequest, "input: must be a string or an array")
	}
	if !room.Reserve(itemSize * r.items) {
		return nil, noRoom()
	}
	items, f := s.conversation(owner, r.previous, room)
	if f != nil {
		return nil, f
	}
	cited, f := s.citedItems(owner, input, room)
	if f != nil {
		return nil, f
	}
	for item, id := range itemsOf(input) {
		if id != "" {
			item = cited[id]
		}
		if item == nil {
			return nil, notFound("item that the input refers to")
		}
		items = append(items, item)
	}
	size := len(body) - len(input) + len(rewrite.PreviousResponseKey) + len(`"input":[],`)
	for _, item := range items {
		size += len(item) + 1
	}
	if f := s.reserve(size, room); f != nil {
		return nil, f
	}
	return r.withInput(make([]byte, 0, size), body, items), nil
}

func (s *Store) reserve(size int, room rewrite.Memory) *rewrite.Failure {
	if size > s.maxBody {
		return rewrite.Failf(rewrite.TooLarge, "with its stored items the request is larger than %d bytes (TOOLMEND_MAX_REQUEST_BYTES)", s.maxBody)
	}
	if !room.Reserve(size) {
		return noRoom()
	}
	return nil
}

// conversation returns the input and the output of a response, or nothing for the id "".
func (s *Store) conversation(owner Owner, id string, room rewrite.Memory) ([][]byte, *rewrite.Failure) {
	if id == "" {
		return nil, nil
	}
	missing := rewrite.Failf(rewrite.PreviousNotFound, "the previous response is not stored: %s", whyMissing)
	e, f := s.response(owner, id, room, missing)
	if f == nil {
		f = s.reserve(int(min(e.InputBytes, uint64(s.maxBody)+1)), room)
	}
	if f != nil {
		return nil, f
	}
	items, err := s.input(e)
	switch {
	case err != nil:
		return nil, unavailable(err)
	case items == nil:
		return nil, missing
	}
	for _, item := range e.output().Array() {
		items = append(items, []byte(item.Raw))
	}
	return items, nil
}

// citedItems returns, by their ids, the output items of all responses to which an input refers.
func (s *Store) citedItems(owner Owner, input []byte, room rewrite.Memory) (map[string][]byte, *rewrite.Failure) {
	var keys []key
	for _, id := range itemsOf(input) {
		if id != "" {
			keys = append(keys, owner.entryKey(id))
		}
	}
	slices.SortFunc(keys, func(a, b key) int { return bytes.Compare(a[:], b[:]) })
	items := map[string][]byte{}
	for some := range slices.Chunk(slices.Compact(keys), batch) {
		entries, f := s.entries(some, room, notFound("item that the input refers to"))
		if f != nil {
			return nil, f
		}
		for _, e := range entries {
			for _, item := range e.output().Array() {
				items[item.Get("id").Str] = []byte(item.Raw)
			}
		}
	}
	return items, nil
}

// withInput appends the body with the items as its input, and a previous response marked as recalled.
func (r *Request) withInput(dst, body []byte, items [][]byte) []byte {
	dst = append(dst, `{"input":[`...)
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, item...)
	}
	dst = append(dst, ']')
	s := jsonx.ScanFrom(body, r.open)
	for name := range s.Members() {
		key := string(name)
		if key == "previous_response_id" && r.previous != "" {
			key = rewrite.PreviousResponseKey
		}
		if value := s.Value(); key != "input" {
			dst = append(append(jsonx.AppendString(append(dst, ','), key), ':'), value...)
		}
	}
	return append(dst, '}')
}
