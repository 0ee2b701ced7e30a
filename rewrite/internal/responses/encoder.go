package responses

import (
	"cmp"
	"crypto/rand"
	"strconv"
	"time"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// An encoder writes an answer. It keeps all of it, because the last event of a stream repeats everything;
// that event's response is also the unstreamed body.
type encoder struct {
	*settings
	unique   string      // the Token of its ids
	head     *event.Head // nil until the response has been announced
	sequence int
	output   []byte // the finished items
	index    int    // of the open item, or of the next one
	item     item
	unwrap   unwrapper
	scratch  []byte
	summary  translate.Text // so far, if the request is for one
	cut      bool
	end      *outcome // nil until the response has finished
}

func newEncoder(s *settings) *encoder { return &encoder{settings: s, unique: rand.Text()} }

func (c *encoder) Event(dst []byte, e *event.Event) []byte {
	switch e.Kind {
	case event.Start:
		return c.announce(dst, e.Head)
	case event.Refusal:
		return c.text(dst, refusalItem, e.Data)
	case event.Reasoning:
		return c.text(dst, reasoningItem, e.Data)
	case event.Text:
		return c.text(dst, messageItem, e.Data)
	case event.CallStart:
		return c.openCall(dst, e.Call)
	case event.Arguments:
		if c.item.tool.client != nil {
			c.item.text = append(c.item.text, e.Data...)
			return dst
		}
		if c.item.kind != customItem {
			return c.delta(dst, e.Data)
		}
		c.scratch = c.unwrap.append(c.scratch[:0], e.Data)
		return c.delta(dst, c.scratch)
	case event.CallEnd:
		if c.item.kind == customItem {
			dst = c.delta(dst, c.unwrap.finish(nil))
		}
		return c.closeItem(dst, completed)
	case event.CallCut:
		// The call is never done and never in the output: clients run what they find there, whatever its status.
		if c.item.kind.deltaEvent != "" {
			c.index++
		}
		c.item.kind, c.cut = nil, true
	case event.Finish:
		return c.finish(dst, e.End)
	case event.Failure:
		return c.fail(dst, e.Error)
	}
	return dst
}

// KeepAlive writes an event, since Codex does not count comments. No event may come before response.created.
func (c *encoder) KeepAlive(dst []byte) []byte {
	return translate.CloseFrame(c.openFrame(c.announce(dst, nil), "keepalive"))
}

func (c *encoder) Held() int {
	return len(c.echo) + len(c.summary) + len(c.output) + len(c.item.text) + len(c.unwrap.before) + len(c.unwrap.key)
}

// announce begins the response once. With no word from the upstream yet, head is nil.
func (c *encoder) announce(dst []byte, head *event.Head) []byte {
	if c.head != nil {
		return dst
	}
	c.head = (&event.Head{ID: c.unique, Model: c.model, Created: time.Now().Unix()})
	if head != nil {
		*c.head = *head
		c.unique = cmp.Or(Token(head.ID), c.unique)
	}
	if c.streamed {
		dst = c.responseFrame(dst, "response.created", outcome{status: inProgress})
		dst = c.responseFrame(dst, "response.in_progress", outcome{status: inProgress})
	}
	return dst
}

func (c *encoder) text(dst []byte, kind *itemKind, text []byte) []byte {
	if c.compacts {
		if kind == messageItem {
			c.summary = jsonx.AppendEscaped(c.summary, text)
		}
		return dst
	}
	if c.item.kind != kind {
		dst = c.openItem(dst, item{kind: kind, sealed: c.sealReasoning})
	}
	return c.delta(dst, text)
}

func (c *encoder) openCall(dst []byte, call *event.Call) []byte {
	next := item{kind: functionItem, callID: call.ID, tool: tool{toolName: toolName{name: call.Name}}}
	if t, ok := c.tools[call.Name]; ok {
		next.tool = t
	}
	if next.tool.custom {
		next.kind, c.unwrap = customItem, unwrapper{}
	} else if next.tool.client != nil {
		next.kind = next.tool.client.item
	}
	return c.openItem(dst, next)
}

func (c *encoder) openItem(dst []byte, next item) []byte {
	dst = c.closeItem(dst, completed)
	next.id, next.text = next.kind.idPrefix+c.unique+"_"+strconv.Itoa(c.index), append(c.item.text[:0], next.text...)
	c.item = next
	if !c.streamed || next.kind.deltaEvent == "" {
		return dst
	}
	dst = c.itemFrame(dst, "response.output_item.added", inProgress)
	if part := next.kind.part; part != nil {
		dst = c.partFrame(dst, part.addedEvent)
	}
	return dst
}

func (c *encoder) delta(dst, text []byte) []byte {
	start := len(c.item.text)
	c.item.text = jsonx.AppendEscaped(c.item.text, text)
	if !c.streamed || len(text) == 0 {
		return dst
	}
	return c.closeTextFrame(c.openInnerFrame(dst, c.item.kind.deltaEvent), "delta", c.item.text[start:])
}

func (c *encoder) closeItem(dst []byte, status string) []byte {
	kind := c.item.kind
	if kind == nil {
		return dst
	}
	if c.streamed && kind.deltaEvent == "" {
		dst = c.itemFrame(c.itemFrame(dst, "response.output_item.added", inProgress), "response.output_item.done", status)
	} else if c.streamed {
		dst = c.openInnerFrame(dst, kind.doneEvent)
		if kind == functionItem {
			dst = jsonx.AppendString(translate.Key(dst, "name"), c.item.tool.name)
		}
		dst = c.closeTextFrame(dst, kind.doneKey, c.item.text)
		if kind.part != nil {
			dst = c.partFrame(dst, kind.part.doneEvent)
		}
		dst = c.itemFrame(dst, "response.output_item.done", status)
	}
	c.output = c.item.append(translate.Comma(c.output), status)
	c.item.kind, c.item.text = nil, c.item.text[:0]
	c.index++
	return dst
}

func (c *encoder) finish(dst []byte, end *event.End) []byte {
	o := outcome{status: incomplete, usage: new(end.Usage)}
	switch {
	case translate.Interrupted(end.Reason):
		o.reason = "max_output_tokens"
	case end.Reason == "content_filter", c.cut:
		o.reason = end.Reason
	default:
		o.status = completed
	}
	if c.compacts && len(c.summary) > 0 {
		dst = c.openItem(dst, compaction(c.summary))
	}
	dst = c.closeItem(dst, o.status)
	c.end = &o
	if !c.streamed {
		return c.appendResponse(dst, o)
	}
	return c.responseFrame(dst, "response."+o.status, o)
}

// fail writes the error flat and nested, and then a failed response: no one form makes every client raise.
func (c *encoder) fail(dst []byte, e *event.Error) []byte {
	e = clientError(e)
	dst = appendErrorMembers(c.openFrame(c.announce(dst, nil), "error"), e)
	dst = translate.CloseFrame(appendErrorObject(dst, e))
	return c.responseFrame(dst, "response.failed", outcome{status: failed, err: e})
}
