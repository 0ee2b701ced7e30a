package mend

import (
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
)

// A custom is what only the call of a custom tool has. Its input is free text, so only the turn's end shows that it
// is complete, and nothing in it is mended.
type custom struct {
	index int // the server's, or -1
	wire  jsonx.Decoder
}

// customEntry applies an entry to a custom call, and reports whether it is one of those.
func (t *Turn) customEntry(e *chat.Entry) bool {
	var c *call
	for _, earlier := range slices.Backward(t.calls) {
		if earlier.custom != nil && earlier.custom.index == e.Index {
			c = earlier
			break
		}
	}
	newID := c != nil && e.ID != nil && !jsonx.Holds(e.ID, c.ID)
	another := c == nil || e.Name != nil && (!e.Custom || newID)
	if another && !e.Custom {
		return false
	}
	if another {
		c = t.newCall()
		c.custom, c.Custom, c.ID = &custom{index: e.Index}, true, jsonx.Unquote(e.ID)
		t.serverCalls++
	}
	if c.Name == "" {
		c.Name = jsonx.Unquote(e.Name)
	}
	c.Extra, c.FunctionExtra = keepUnknown(c.Extra, e.Extra), keepUnknown(c.FunctionExtra, e.FunctionExtra)
	if jsonx.IsString(e.Arguments) {
		c.args.text = c.custom.wire.Append(c.args.text, e.Arguments[1:len(e.Arguments)-1])
		c.args.sure = len(c.args.text)
	}
	t.checkSize(len(c.args.text))
	return true
}
