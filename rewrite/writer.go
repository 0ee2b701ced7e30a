package rewrite

import (
	"crypto/rand"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A writer puts an answer into the client's protocol. Its methods append to dst and return it.
type writer interface {
	Start(dst []byte, h *event.Head) []byte
	// Frame writes the events in a frame's choices, with the frame at hand for what they do not carry.
	Frame(dst []byte, f *chat.Frame) []byte
	Events(dst []byte, choice int, events []event.Event) []byte
	// Pass is given an event of the upstream's stream that is no chunk.
	Pass(dst, raw []byte) []byte
	// Done ends the answer. raw is the upstream's [DONE] event, or nil.
	Done(dst, raw []byte) []byte
	Fail(dst []byte, e *event.Error) []byte
	KeepAlive(dst []byte) []byte
	// Again says that another generation follows, which goes on from what the client has got.
	Again()
	// Resume is Again for a generation that also goes on from what the client is to get at the end.
	Resume()
	Held() int
}

// translated is the writer of an API that has only events to go by.
type translated struct {
	event.Encoder
	newEncoder func() event.Encoder
	streamed   bool
	finished   bool // the event that ends the answer has been written
	head       *event.Head
	refusal    []byte // the inside of a JSON string; it waits for the finish, so that it cannot come inside a call
}

func (t *translated) Start(dst []byte, h *event.Head) []byte {
	// vLLM makes its id of X-Request-Id, which may be constant, and Claude Code merges turns with equal ids.
	t.head = &event.Head{ID: h.ID + "_" + rand.Text(), Model: h.Model, Created: h.Created}
	return t.Event(dst, &event.Event{Kind: event.Start, Head: t.head})
}

func (t *translated) Frame(dst []byte, f *chat.Frame) []byte {
	for i := range f.Choices {
		c := &f.Choices[i]
		for _, m := range c.DeltaExtra {
			if c.Index == 0 && string(m.Key) == "refusal" && jsonx.IsString(m.Value) {
				t.refusal = append(t.refusal, m.Value[1:len(m.Value)-1]...)
			}
		}
		dst = t.Events(dst, c.Index, c.Events)
	}
	return dst
}

func (t *translated) Events(dst []byte, choice int, events []event.Event) []byte {
	for i := 0; i < len(events) && choice == 0; i++ {
		if events[i].Kind == event.Finish && len(t.refusal) > 0 {
			var d jsonx.Decoder
			dst = t.Event(dst, &event.Event{Kind: event.Refusal, Data: d.Flush(d.Append(nil, t.refusal))})
		}
		dst = t.Event(dst, &events[i])
		t.finished = t.finished || events[i].Kind == event.Finish
	}
	return dst
}

func (t *translated) Pass(dst, _ []byte) []byte { return dst }

func (t *translated) Done(dst, _ []byte) []byte { return dst }

func (t *translated) Fail(dst []byte, e *event.Error) []byte {
	return t.Event(dst, &event.Event{Kind: event.Failure, Error: e})
}

func (t *translated) Held() int { return t.Encoder.Held() + len(t.refusal) }

func (t *translated) Resume() {}

func (t *translated) Again() {
	t.refusal = nil
	if !t.streamed && t.head != nil {
		t.Encoder = t.newEncoder()
		t.Event(nil, &event.Event{Kind: event.Start, Head: t.head})
	}
}
