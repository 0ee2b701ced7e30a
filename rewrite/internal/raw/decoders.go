package raw

import (
	"errors"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// ChoiceName is the tool that the named choice asks for. No request declares it.
const ChoiceName = "toolmend_raw"

var errParsed = errors.New("the server's tool parser has read the text")

// Named decodes TensorRT-LLM 1.2's answer to a named tool_choice, in which the model's text stands as the
// arguments of that tool.
type Named struct{ frame chat.Frame }

// Decode implements Decoder.
func (d *Named) Decode(f *chat.Frame) (*chat.Frame, error) {
	out := &d.frame
	copyFrame(out, f, f.Extra)
	for i := range out.Choices {
		c := &out.Choices[i]
		if len(c.Content) > 2 || len(c.Entries) > 1 {
			return nil, errParsed
		}
		for _, e := range c.Entries {
			if !jsonx.Holds(e.Name, ChoiceName) || !jsonx.IsString(e.Arguments) {
				return nil, errParsed
			}
			c.Content = e.Arguments
		}
		c.Entries, c.Irregular = nil, false
		if jsonx.Holds(c.Finish, event.ToolCalls) {
			c.Finish = []byte(`"stop"`)
		}
	}
	return out, nil
}

// Completion decodes the chunks of /v1/completions, whose choices have a text instead of a delta.
type Completion struct {
	begun []int // the choices that have had a chunk
	frame chat.Frame
}

// Decode implements Decoder.
func (d *Completion) Decode(in *chat.Frame) (*chat.Frame, error) {
	f := &d.frame
	copyFrame(f, in, in.Extra)
	for i := range f.Choices {
		c := &f.Choices[i]
		if text := member(c.Extra, "text"); jsonx.IsString(text) {
			c.Content = text
		}
		c.Extra = slices.DeleteFunc(slices.Clone(c.Extra), func(m event.Member) bool { return string(m.Key) == "text" })
		c.HasRole, c.Irregular = !slices.Contains(d.begun, c.Index), false
		if c.HasRole {
			d.begun = append(d.begun, c.Index)
		}
	}
	return f, nil
}
