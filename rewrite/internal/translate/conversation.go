package translate

import (
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// A Part is text, an image or a file.
type Part struct {
	Text      Text
	Image     Text // a URL, or base64 data if MediaType is set
	MediaType Text
	File      *Value // the field that shows it to be one. No server takes its data
}

func (p Part) isMedia() bool { return len(p.Image) > 0 || p.File != nil }

func (p Part) isEmpty() bool { return len(p.Text) == 0 && !p.isMedia() }

// A Call is a past tool call.
type Call struct {
	ID, Name string
	// Arguments is a JSON object, or a JSON string that holds one.
	Arguments []byte
}

type role string

const (
	system    role = "system"
	user      role = "user"
	assistant role = "assistant"
	tool      role = "tool"
)

type message struct {
	role       role
	parts      []Part
	reasoning  []Part
	calls      []Call
	endsInText bool
	callID     string // the call that a tool message answers
}

// A conversation makes chat messages of what a client said, in its order. Its methods keep the parts that they are given.
type conversation struct{ messages []message }

// System adds instructions. Those before the first turn make one message.
func (c *conversation) System(parts []Part) {
	switch {
	case !slices.ContainsFunc(parts, func(p Part) bool { return !p.isEmpty() }):
		return
	case len(c.messages) == 1 && c.messages[0].role == system:
		c.messages[0].parts = append(c.messages[0].parts, parts...)
	default:
		c.messages = append(c.messages, message{role: system, parts: parts})
	}
}

// User adds a user's message.
func (c *conversation) User(parts []Part) {
	c.messages = append(c.messages, message{role: user, parts: parts})
}

// Assistant adds text to the assistant's turn. Adjacent text, reasoning and calls make one message.
func (c *conversation) Assistant(text Text) {
	m := c.turn()
	m.parts, m.endsInText = append(m.parts, Part{Text: text}), len(text) > 0
}

// Paragraph sets the assistant's next text off from its last, unless a call or reasoning stands between them.
func (c *conversation) Paragraph() {
	if m := c.lastTurn(); m != nil && m.endsInText {
		m.parts = append(m.parts, Part{Text: Text(`\n\n`)})
	}
}

// Reasoning adds reasoning to the assistant's turn.
func (c *conversation) Reasoning(text Text) {
	if len(text) > 0 {
		m := c.turn()
		m.reasoning, m.endsInText = append(m.reasoning, Part{Text: text}), false
	}
}

// Call adds a call to the assistant's turn.
func (c *conversation) Call(call Call) {
	m := c.turn()
	m.calls, m.endsInText = append(m.calls, call), false
}

// Result adds a tool's output.
func (c *conversation) Result(callID string, parts []Part) {
	c.messages = append(c.messages, message{role: tool, callID: callID, parts: parts})
}

// lastTurn returns the last message, if it is the assistant's.
func (c *conversation) lastTurn() *message {
	if n := len(c.messages); n > 0 && c.messages[n-1].role == assistant {
		return &c.messages[n-1]
	}
	return nil
}

func (c *conversation) turn() *message {
	if c.lastTurn() == nil {
		c.messages = append(c.messages, message{role: assistant})
	}
	return c.lastTurn()
}

// RefuseLatestFile refuses a file in the user's latest message, unless the assistant has answered that, or it follows
// a result and so may be the tool's. Any other file will become a note.
func (c *conversation) RefuseLatestFile() {
	for n, m := range slices.Backward(c.messages) {
		if m.role != user && m.role != assistant {
			continue
		}
		if n > 0 && c.messages[n-1].role == tool {
			return
		}
		if i := slices.IndexFunc(m.parts, func(p Part) bool { return p.File != nil }); i >= 0 {
			m.parts[i].File.Refuse("%s", NoFiles)
		}
		return
	}
}

// Why toolmend itself refuses a part of the user's latest message.
const (
	NoFiles  = "a chat request has no place for PDFs and file ids; send text, or an image's data or URL"
	NoImages = "this model takes no images"
)

// A messageWriter writes chat messages.
type messageWriter struct {
	reasoningKey string
	imageBytes   int // written so far
}

func (w *messageWriter) appendAll(dst []byte, messages []message) []byte {
	for i := range messages {
		dst = w.appendOne(Comma(dst), &messages[i])
	}
	return dst
}

func (w *messageWriter) appendOne(dst []byte, m *message) []byte {
	dst = jsonx.AppendString(append(dst, `{"role":`...), string(m.role))
	if m.role == tool {
		dst = jsonx.AppendString(Key(dst, "tool_call_id"), m.callID)
	}
	switch dst = Key(dst, "content"); {
	case m.role == assistant: // its text was one string before calls cut it into blocks
		dst = appendJoined(dst, m.parts, "")
	case slices.ContainsFunc(m.parts, Part.isMedia):
		dst = w.appendParts(dst, m.parts)
	default:
		dst = appendJoined(dst, m.parts, `\n\n`)
	}
	if m.reasoning != nil {
		dst = appendJoined(Key(dst, w.reasoningKey), m.reasoning, "")
	}
	if m.calls != nil {
		dst = append(Key(dst, "tool_calls"), '[')
		for _, call := range m.calls {
			dst = appendCall(Comma(dst), call)
		}
		dst = append(dst, ']')
	}
	return append(dst, '}')
}

// appendJoined writes one string, the only form of content that every template reads.
func appendJoined(dst []byte, parts []Part, separator string) []byte {
	dst = append(dst, '"')
	start := len(dst)
	for _, p := range parts {
		if len(dst) > start && len(p.Text) > 0 {
			dst = append(dst, separator...)
		}
		dst = append(dst, p.Text...)
	}
	return append(dst, '"')
}

func (w *messageWriter) appendParts(dst []byte, parts []Part) []byte {
	dst = append(dst, '[')
	for _, p := range parts {
		switch {
		case p.File != nil:
			dst = append(Comma(dst), `{"type":"file"}`...)
		case len(p.Image) > 0:
			dst = append(Comma(dst), `{"type":"image_url","image_url":{"url":"`...)
			if p.MediaType != nil {
				dst = append(append(append(dst, "data:"...), p.MediaType...), ";base64,"...)
			}
			dst = append(append(dst, p.Image...), `"}}`...)
			w.imageBytes += len(p.Image)
		case !p.isEmpty():
			dst = append(AppendText(append(Comma(dst), `{"type":"text","text":`...), p.Text), '}')
		}
	}
	return append(dst, ']')
}

func appendCall(dst []byte, call Call) []byte {
	dst = jsonx.AppendString(append(dst, `{"id":`...), call.ID)
	dst = jsonx.AppendString(append(dst, `,"type":"function","function":{"name":`...), call.Name)
	switch dst = Key(dst, "arguments"); {
	case call.Arguments == nil:
		dst = append(dst, `"{}"`...)
	case jsonx.IsString(call.Arguments):
		dst = append(dst, call.Arguments...)
	default:
		dst = jsonx.AppendString(dst, call.Arguments)
	}
	return append(dst, "}}"...)
}
