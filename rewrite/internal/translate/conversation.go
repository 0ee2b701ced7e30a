package translate

import (
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
)

// A Part is text or an image.
type Part struct {
	Text      Text
	Image     Text // a URL, or base64 data if MediaType is set
	MediaType Text
}

func (p Part) isImage() bool { return len(p.Image) > 0 }

func (p Part) isEmpty() bool { return len(p.Text) == 0 && !p.isImage() }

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
	results    []message // the tool messages that answer calls
	callID     string    // the call that a tool message answers
}

// A conversation puts what a client said into the order that chat templates expect.
// Its methods keep the parts that they are given.
type conversation struct {
	template parsers.Template
	messages []message
	caller   map[string]int // from a call's id to its message
	images   []Part         // of tool results: chat has no room for them there, so they open the next user message
}

// System adds instructions. Those before the first turn make one message. Later ones keep their place, since
// moving them to the front would change the prompt's prefix.
func (c *conversation) System(parts []Part) {
	switch {
	case !slices.ContainsFunc(parts, func(p Part) bool { return !p.isEmpty() }):
		return
	case len(c.messages) == 1 && c.messages[0].role == system:
		c.messages[0].parts = append(c.messages[0].parts, parts...)
	case len(c.messages) == 0 || !c.template.LeadingSystemOnly:
		c.flushImages()
		c.messages = append(c.messages, message{role: system, parts: parts})
	default:
		c.User(parts)
	}
}

// User adds a user's message.
func (c *conversation) User(parts []Part) {
	if c.images != nil {
		parts, c.images = append(c.images, parts...), nil
	}
	if last := c.last(user); last != nil && c.template.Alternates {
		last.parts = append(last.parts, parts...)
		return
	}
	c.messages = append(c.messages, message{role: user, parts: parts})
}

// Assistant adds text to the assistant's turn. Adjacent text, reasoning and calls make one message.
func (c *conversation) Assistant(text Text) {
	m := c.turn()
	m.parts, m.endsInText = append(m.parts, Part{Text: text}), len(text) > 0
}

// Paragraph sets the assistant's next text off from its last, unless a call or reasoning stands between them.
func (c *conversation) Paragraph() {
	if m := c.last(assistant); m != nil && m.endsInText {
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
	c.caller[call.ID] = len(c.messages) - 1
}

// Result adds a tool's output directly after the turn that called it, whatever has come between.
func (c *conversation) Result(callID string, parts []Part) {
	for _, p := range parts {
		if p.isImage() {
			c.images = append(c.images, p)
		}
	}
	result := message{role: tool, callID: callID, parts: slices.DeleteFunc(parts, Part.isImage)}
	if i, ok := c.caller[callID]; ok {
		c.messages[i].results = append(c.messages[i].results, result)
	} else {
		c.messages = append(c.messages, result)
	}
}

// last returns the last message, if it has this role and nothing has answered it.
func (c *conversation) last(r role) *message {
	if n := len(c.messages); n > 0 && c.messages[n-1].role == r && c.messages[n-1].results == nil {
		return &c.messages[n-1]
	}
	return nil
}

func (c *conversation) turn() *message {
	c.flushImages()
	if c.last(assistant) == nil {
		c.messages = append(c.messages, message{role: assistant})
	}
	return c.last(assistant)
}

func (c *conversation) flushImages() {
	if c.images != nil {
		c.User(nil)
	}
}

// A messageWriter writes chat messages.
type messageWriter struct {
	imageBytes int // written so far
}

func (w *messageWriter) appendAll(dst []byte, messages []message) []byte {
	for i := range messages {
		dst = w.appendOne(Comma(dst), &messages[i])
		dst = w.appendAll(dst, messages[i].results)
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
	case slices.ContainsFunc(m.parts, Part.isImage):
		dst = w.appendParts(dst, m.parts)
	default:
		dst = appendJoined(dst, m.parts, `\n\n`)
	}
	if m.reasoning != nil {
		dst = appendJoined(Key(dst, "reasoning_content"), m.reasoning, "")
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
		case p.isImage():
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
