package messages

import (
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// whole writes an answer as one message.
type whole struct {
	body       []byte     // the message so far
	open       event.Kind // Reasoning or Text while such a block is open
	blockStart int        // where in body the open call begins
	last       event.Kind // see appendStop
}

func (w *whole) Event(dst []byte, e *event.Event) []byte {
	if e.Kind != w.open {
		w.closeText()
	}
	switch e.Kind {
	case event.Start:
		w.body = appendHead(w.body, e.Head)
	case event.Reasoning:
		w.appendText(e, `{"type":"thinking","thinking":"`)
	case event.Text:
		w.appendText(e, `{"type":"text","text":"`)
	case event.Refusal:
		w.Event(dst, &event.Event{Kind: event.Text, Data: e.Data})
		w.last = e.Kind
	case event.CallStart:
		w.blockStart = len(w.body)
		w.body = appendCallHead(translate.Comma(w.body), e.Call)
	case event.Arguments:
		w.body = append(w.body, e.Data...)
	case event.CallEnd:
		w.body, w.last = append(w.body, '}'), e.Kind
	case event.CallCut:
		w.body, w.last = w.body[:w.blockStart], e.Kind
	case event.Finish:
		dst = appendStop(append(append(dst, w.body...), ']'), e.End, w.last)
		dst, w.body = append(appendUsage(dst, e.End.Usage), '}'), nil
	}
	return dst
}

func (w *whole) appendText(e *event.Event, opening string) {
	if w.open != e.Kind {
		w.body, w.open = append(translate.Comma(w.body), opening...), e.Kind
	}
	w.body = jsonx.AppendEscaped(w.body, e.Data)
}

func (w *whole) closeText() {
	switch w.open {
	case event.Reasoning:
		w.body = append(w.body, `","signature":"`+signature+`"}`...)
	case event.Text:
		w.body = append(w.body, `"}`...)
	}
	w.open = noBlock
}

func (w *whole) KeepAlive(dst []byte) []byte { return dst }

func (w *whole) Held() int { return len(w.body) }
