package rewrite

import (
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// history is what the earlier messages of a conversation say.
type history struct {
	entries         int // the number of messages, or of calls if that is greater
	callIDs         []string
	afterToolResult bool
	// healing replaces past arguments that are not a JSON object, on which chat templates fail for every
	// later turn (vllm#43995).
	healing []splice.Edit

	scratch []byte
}

func (h *history) readMessages(s *jsonx.Scanner) {
	*h = history{}
	calls := 0
	for i := range s.Elements() {
		h.entries = max(h.entries, i+1)
		for key := range s.Members() {
			switch string(key) {
			case "role":
				h.afterToolResult = string(s.Value()) == `"tool"`
			case "tool_calls":
				for range s.Elements() {
					calls++
					h.entries = max(h.entries, calls)
					if calls <= maxMessages {
						h.readCall(s)
					}
				}
			}
		}
	}
	h.scratch = nil
}

func (h *history) readCall(s *jsonx.Scanner) {
	for key := range s.Members() {
		switch {
		case string(key) == "id":
			h.callIDs = append(h.callIDs, jsonx.Unquote(s.Value()))
		case string(key) == "function" && s.Peek() == '{':
			h.readFunction(s)
		}
	}
}

func (h *history) readFunction(s *jsonx.Scanner) {
	open, others, found := s.Pos()+1, false, false
	for key := range s.Members() {
		if string(key) != "arguments" {
			others = true
			continue
		}
		start := s.Pos()
		found = true
		if !h.holdsObject(s.Value()) {
			h.healing = append(h.healing, splice.Edit{Start: start, End: s.Pos(), Text: `"{}"`})
		}
	}
	if others && !found {
		h.healing = append(h.healing, splice.Edit{Start: open, End: open, Text: `"arguments":"{}",`})
	}
}

// holdsObject reports whether a value is an object, or a string that holds one.
func (h *history) holdsObject(value []byte) bool {
	if !jsonx.IsString(value) {
		return len(value) > 0 && value[0] == '{'
	}
	var d jsonx.Decoder
	h.scratch = d.Flush(d.Append(h.scratch[:0], value[1:len(value)-1]))
	s := jsonx.Scan(h.scratch)
	return s.Peek() == '{' && s.Value() != nil && s.End() == nil
}
