package chat

import (
	"bytes"
	"strconv"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A BodyWriter collects an answer, and writes it as one completion when it is done.
type BodyWriter struct {
	Field config.ReasoningField

	head     *event.Head
	whole    *Frame // the upstream's answer, if it came whole
	usage    []byte
	extras   extras
	own      Fields
	messages []*message
	size     int
}

type message struct {
	text, thought []byte
	calls         []wholeCall
	finish        string
	extras        extras
}

type wholeCall struct {
	*event.Call
	arguments []byte
}

// Start fixes the answer's identity.
func (w *BodyWriter) Start(dst []byte, h *event.Head) []byte {
	w.head = h
	return dst
}

func (w *BodyWriter) message(index int) *message {
	for len(w.messages) <= index {
		w.messages = append(w.messages, new(message))
	}
	return w.messages[index]
}

// Frame collects what became of one upstream frame. A whole frame must stay valid until Done.
func (w *BodyWriter) Frame(dst []byte, f *Frame) []byte {
	if f.Whole {
		w.whole = f
	}
	if f.Usage != nil {
		w.usage = append(w.usage[:0], f.Usage...)
	}
	w.extras.add(inChunk, f.Extra)
	for i := range f.Choices {
		c := &f.Choices[i]
		m := w.message(c.Index)
		m.extras.add(inChoice, c.Extra)
		m.extras.addDelta(c)
		w.own |= c.Fields
		w.size += len(c.Logprobs)
		w.Events(dst, c.Index, c.Events)
	}
	return dst
}

// Events collects a choice's events.
func (w *BodyWriter) Events(dst []byte, index int, events []event.Event) []byte {
	m := w.message(index)
	for _, e := range events {
		switch w.size += len(e.Data); e.Kind {
		case event.Reasoning:
			m.thought = append(m.thought, e.Data...)
		case event.Text:
			m.text = append(m.text, e.Data...)
		case event.CallStart:
			m.calls = append(m.calls, wholeCall{Call: e.Call})
		case event.Arguments:
			call := &m.calls[len(m.calls)-1]
			call.arguments = append(call.arguments, e.Data...)
		case event.Finish:
			m.finish = e.End.Reason
		}
	}
	return dst
}

// Done writes the completion: the upstream's own bytes if nothing changed.
func (w *BodyWriter) Done(dst, _ []byte) []byte {
	if w.unchanged() {
		return append(dst, w.whole.Raw...)
	}
	dst = append(appendEnvelope(dst, w.head, "chat.completion"), `,"choices":[`...)
	for index, m := range w.messages {
		if m.finish == "" {
			continue // the upstream skipped this index
		}
		if dst[len(dst)-1] != '[' {
			dst = append(dst, ',')
		}
		dst = w.appendChoice(dst, index, m)
	}
	dst = append(dst, ']')
	if w.usage != nil {
		dst = append(append(dst, `,"usage":`...), w.usage...)
	}
	return append(w.extras.append(dst, inChunk), '}')
}

func (w *BodyWriter) appendChoice(dst []byte, index int, m *message) []byte {
	dst = strconv.AppendInt(append(dst, `{"index":`...), int64(index), 10)
	dst = append(dst, `,"message":{"role":"assistant","content":`...)
	if len(m.text) == 0 && len(m.calls) > 0 {
		dst = append(dst, "null"...)
	} else {
		dst = jsonx.AppendString(dst, m.text)
	}
	if len(m.thought) > 0 {
		dst = appendReasoning(dst, reasoningFields(w.Field, w.own), m.thought)
	}
	separator := `,"tool_calls":[`
	for _, call := range m.calls {
		dst, separator = append(dst, separator...), ","
		open := len(dst)
		dst = closeObject(appendCall(dst, call.Call, true, call.arguments), open)
	}
	if len(m.calls) > 0 {
		dst = append(dst, ']')
	}
	dst = m.extras.appendChoice(append(m.extras.append(dst, inDelta), '}'))
	return append(jsonx.AppendString(append(dst, `,"finish_reason":`...), m.finish), '}')
}

func (w *BodyWriter) unchanged() bool {
	if w.whole == nil || w.whole.Irregular {
		return false
	}
	for i := range w.whole.Choices {
		c := &w.whole.Choices[i]
		if !w.messages[c.Index].equals(c) || c.Fields != 0 && c.Fields != reasoningFields(w.Field, c.Fields) {
			return false
		}
	}
	return true
}

func (m *message) equals(c *Choice) bool {
	sameText := string(m.text) == jsonx.Unquote(c.Content) && string(m.thought) == jsonx.Unquote(c.Reasoning)
	if !c.HasRole || !sameText || m.finish != jsonx.Unquote(c.Finish) || len(m.calls) != len(c.Entries) {
		return false
	}
	for i, e := range c.Entries {
		call := m.calls[i]
		if !e.HasType || call.ID != jsonx.Unquote(e.ID) || call.Name != jsonx.Unquote(e.Name) ||
			!bytes.Equal(call.arguments, bytes.TrimSpace([]byte(jsonx.Unquote(e.Arguments)))) {
			return false
		}
	}
	return true
}

// Again forgets a generation that is given up.
func (w *BodyWriter) Again() { *w = BodyWriter{Field: w.Field, head: w.head} }

// Resume keeps what it has collected, to which another generation adds.
func (w *BodyWriter) Resume() { w.whole = nil }

// Pass drops an event that is no chunk.
func (w *BodyWriter) Pass(dst, _ []byte) []byte { return dst }

// Fail writes nothing: the failure goes out as a status.
func (w *BodyWriter) Fail(dst []byte, _ *event.Error) []byte { return dst }

// KeepAlive writes nothing.
func (w *BodyWriter) KeepAlive(dst []byte) []byte { return dst }

// Held is the size of the answer so far.
func (w *BodyWriter) Held() int { return w.size }
