package mend

import (
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A queue is a list of events that owns their data, and joins neighbours of one kind.
type queue struct {
	events []event.Event
	data   []byte
}

func (q *queue) reset() {
	clear(q.events)
	q.events, q.data = q.events[:0], jsonx.Reuse(q.data)
}

func (q *queue) add(e event.Event) { q.events = append(q.events, e) }

func (q *queue) addData(kind event.Kind, data []byte) {
	start := len(q.data)
	q.data = append(q.data, data...)
	if n := len(q.events); n > 0 && q.events[n-1].Kind == kind {
		last := &q.events[n-1]
		last.Data = q.data[start-len(last.Data):]
		return
	}
	q.add(event.Event{Kind: kind, Data: q.data[start:]})
}

// takeFrom moves over the events of another queue.
func (q *queue) takeFrom(other *queue) {
	for _, e := range other.events {
		if e.Data == nil && e.Kind != event.Arguments {
			q.add(e)
		} else {
			q.addData(e.Kind, e.Data)
		}
	}
	other.reset()
}
