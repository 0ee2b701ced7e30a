package store

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/rewrite"
)

// Most clients send a whole conversation on every turn. So that it is kept once, and not once for each turn, every
// input item is a value of its own under the hash of its bytes, and so is a response's list of tools. A page lists the
// keys of up to pageItems items, after the key of the page before it, and is under its hash too. A turn thus adds its
// new items, one page and its entry, and renews all the rest.

// version is that of entries, and of all that they lead to.
const version = 1

const pageItems = 64

// A key is a hash that includes the owner. The zero key stands for no value.
type key [keySize]byte

const keySize = 20

type value struct {
	key  key
	data []byte
}

// The kinds of key.
const (
	byToken   = 't'
	byContent = 'c'
)

func (o Owner) key(kind byte, data []byte) key {
	h := sha256.New()
	h.Write(append(o[:], kind))
	h.Write(data)
	return key(h.Sum(nil))
}

// entryKey takes the id of a response, or of one of its output items.
func (o Owner) entryKey(id string) key { return o.key(byToken, []byte(rewrite.ResponseToken(id))) }

// An entry is a response, stored as its header and then the object.
type entry struct {
	header
	response []byte // without the value of its tools
}

type header struct {
	Version    uint8 // comes first in every version
	LastPage   key
	InputBytes uint64 // of the items, and a comma for each
	Tools      key
	ToolsAt    uint64 // in the response
}

func readEntry(data []byte) (e entry, ok bool) {
	n, err := binary.Decode(data, binary.BigEndian, &e.header)
	e.response = data[n:]
	return e, err == nil && e.Version == version && e.ToolsAt <= uint64(len(e.response))
}

// The id and the output stand before the tools, so the gap is never read.
func (e entry) id() string           { return gjson.GetBytes(e.response, "id").Str }
func (e entry) output() gjson.Result { return gjson.GetBytes(e.response, "output") }

// Keep stores the response to an input. It takes over both.
func (s *Store) Keep(owner Owner, input *Input, response []byte) {
	var values []value
	add := func(data []byte) key {
		k := owner.key(byContent, data)
		values = append(values, value{k, data})
		return k
	}
	h := header{Version: version}
	for items := range slices.Chunk(input.items, pageItems) {
		page := append(make([]byte, 0, keySize*(1+len(items))), h.LastPage[:]...)
		for _, item := range items {
			k := add(item)
			page, h.InputBytes = append(page, k[:]...), h.InputBytes+uint64(len(item))+1
		}
		h.LastPage = add(page)
	}
	tools := gjson.GetBytes(response, "tools")
	before, after := response[:tools.Index], response[tools.Index+len(tools.Raw):]
	h.Tools, h.ToolsAt = add([]byte(tools.Raw)), uint64(len(before))
	head, _ := binary.Append(nil, binary.BigEndian, h) // its size is fixed
	// The entry goes last: whoever finds it finds the rest.
	s.backend.put(append(values, value{owner.entryKey(entry{response: response}.id()), slices.Concat(head, before, after)}))
}

// input reads the items that led to a response. They are nil if any has been lost.
func (s *Store) input(e entry) ([][]byte, error) {
	items := [][]byte{} // from the last to the first
	var wanted []key    // of the items of the page that was read last
	for next, size := e.LastPage, uint64(0); next != (key{}) || len(wanted) > 0; {
		values, err := s.backend.get(append(wanted, next))
		if err != nil {
			return nil, err
		}
		for _, item := range slices.Backward(values[:len(wanted)]) {
			items, size = append(items, item), size+uint64(len(item))+1
			if item == nil || size > e.InputBytes {
				return nil, nil
			}
		}
		page := values[len(wanted)]
		if next == (key{}) {
			break
		}
		if len(page) < 2*keySize || len(page)%keySize != 0 {
			return nil, nil
		}
		next, wanted = key(page), nil
		for k := range slices.Chunk(page[keySize:], keySize) {
			wanted = append(wanted, key(k))
		}
	}
	slices.Reverse(items)
	return items, nil
}
