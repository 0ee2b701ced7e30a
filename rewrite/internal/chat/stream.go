package chat

import (
	"bytes"
	"strconv"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A StreamWriter writes a chat stream. Its methods append to dst and return it.
type StreamWriter struct {
	Field config.ReasoningField

	envelope []byte // how every chunk begins
	id       []byte
	own      Fields // the server's names for reasoning
	lanes    []*lane
}

// A lane is the state of one choice.
type lane struct {
	index   int
	hasRole bool
	call    *event.Call // the latest call
	inCall  bool        // it is open
	named   bool        // its first entry has gone out

	carry    extras // for the next chunk
	closing  extras // for the finish chunk
	withheld withheld

	finishFrame  []byte // the upstream's finish chunk, if it can go out as it is
	finishReason string
}

// withheld are the frames since the last chunk, all of whose text is undecided. If that text turns out to be
// plain, they go out with their own bytes.
type withheld struct {
	frames, text []byte
	kind         event.Kind
	broken       bool // some frame since the last chunk is not among them
}

const (
	maxWithheld = 2 << 10
	maxCarry    = 256 << 10
)

// Start fixes the stream's identity.
func (w *StreamWriter) Start(dst []byte, h *event.Head) []byte {
	w.id = jsonx.AppendString(nil, h.ID)
	w.envelope = appendEnvelope([]byte("data: "), h, "chat.completion.chunk")
	return dst
}

func appendEnvelope(dst []byte, h *event.Head, object string) []byte {
	dst = jsonx.AppendString(append(dst, `{"id":`...), h.ID)
	dst = jsonx.AppendString(append(dst, `,"object":`...), object)
	dst = strconv.AppendInt(append(dst, `,"created":`...), h.Created, 10)
	return jsonx.AppendString(append(dst, `,"model":`...), h.Model)
}

func (w *StreamWriter) lane(index int) *lane {
	for len(w.lanes) <= index {
		w.lanes = append(w.lanes, &lane{index: len(w.lanes)})
	}
	return w.lanes[index]
}

// Frame writes what became of one upstream frame.
func (w *StreamWriter) Frame(dst []byte, f *Frame) []byte {
	regular := !f.Whole && f.Regular() && bytes.Equal(f.ID, w.id)
	intact := regular
	for i := range f.Choices {
		c := &f.Choices[i]
		l := w.lane(c.Index)
		w.own |= c.Fields
		dst, c.Events = l.release(dst, c.Events)
		intact = intact && c.Finish == nil && l.carry.empty() && w.unchanged(l, c)
	}
	switch {
	case intact:
		for i := range f.Choices {
			w.lanes[f.Choices[i].Index].wroteFrame(&f.Choices[i])
		}
		return append(dst, f.Raw...)
	case len(f.Choices) == 0:
		return w.choiceless(dst, f)
	}
	for i := range f.Choices {
		dst = w.choice(dst, f, i, regular && len(f.Choices) == 1)
	}
	return dst
}

// plain reports whether a choice has only text, in a shape that can go out.
func (w *StreamWriter) plain(l *lane, c *Choice) bool {
	onlyText := !c.Irregular && !c.Altered && len(c.Entries) == 0
	inPlace := c.HasRole != l.hasRole && !l.inCall
	return onlyText && inPlace && (c.Fields == 0 || c.Fields == reasoningFields(w.Field, c.Fields))
}

// unchanged reports whether a choice's events say just what its delta says.
func (w *StreamWriter) unchanged(l *lane, c *Choice) bool {
	events := c.Events
	for _, part := range [...]struct {
		kind event.Kind
		text []byte
	}{{event.Reasoning, c.Thought}, {event.Text, c.Text}} {
		if len(part.text) == 0 {
			continue
		}
		if len(events) == 0 || events[0].Kind != part.kind || !bytes.Equal(events[0].Data, part.text) {
			return false
		}
		events = events[1:]
	}
	return len(events) == 0 && w.plain(l, c)
}

func (l *lane) wroteFrame(c *Choice) {
	l.hasRole = true
	if len(c.Events) > 0 {
		l.withheld.reset()
	}
}

// choice rewrites the i-th choice of a frame. With own, the frame's bytes could stand for that choice alone.
func (w *StreamWriter) choice(dst []byte, f *Frame, i int, own bool) []byte {
	c := &f.Choices[i]
	l := w.lanes[c.Index]
	own = own && l.hasRole && w.plain(l, c)
	collides := c.Finish == nil && (l.carry.collides(inChunk, f.Extra) || l.carry.collides(inChoice, c.Extra))
	if collides || l.carry.collides(inDelta, c.DeltaExtra) || l.carry.size > maxCarry {
		dst = w.filler(dst, l)
	}
	if own && c.Finish == nil && len(c.Events) == 0 {
		l.withheld.add(f.Raw, c)
	} else if !c.Empty() || c.Finish == nil {
		l.withheld.broken = true
	}

	around, within := &l.carry, &l.carry
	if c.Finish != nil {
		l.finishFrame = nil
		around = &l.closing
		if c.Empty() {
			within = &l.closing
			if own && l.closing.empty() {
				l.finishFrame, l.finishReason = bytes.Clone(f.Raw), jsonx.Unquote(c.Finish)
			}
		}
	}
	if i == 0 {
		around.addChunk(f)
	}
	around.add(inChoice, c.Extra)
	within.addDelta(c)

	dst = w.events(dst, l, c.Events)
	if !l.hasRole {
		dst = w.filler(dst, l)
	}
	if l.call != nil && len(l.call.Extra)+len(l.call.FunctionExtra) > 0 { // they came without argument bytes
		dst = w.chunk(dst, l, event.Arguments, nil)
	}
	return dst
}

func (w *StreamWriter) choiceless(dst []byte, f *Frame) []byte {
	var x extras
	x.addChunk(f)
	return append(x.append(append(append(dst, w.envelope...), `,"choices":[]`...), inChunk), "}\n\n"...)
}

func (h *withheld) reset() { h.frames, h.text, h.broken = h.frames[:0], h.text[:0], false }

func (h *withheld) add(frame []byte, c *Choice) {
	kind, text := event.Text, c.Text
	if len(c.Thought) > 0 {
		kind, text = event.Reasoning, c.Thought
	}
	mixed := len(c.Thought) > 0 && len(c.Text) > 0 || len(h.frames) > 0 && kind != h.kind
	h.broken = h.broken || mixed || len(h.frames)+len(frame) > maxWithheld
	if !h.broken {
		h.frames, h.text, h.kind = append(h.frames, frame...), append(h.text, text...), kind
	}
}

// release writes the withheld frames if the events begin with their text, and returns what is left of the events.
func (l *lane) release(dst []byte, events []event.Event) ([]byte, []event.Event) {
	h := &l.withheld
	usable := len(h.frames) > 0 && !h.broken
	if !usable || len(events) == 0 || events[0].Kind != h.kind || !bytes.HasPrefix(events[0].Data, h.text) {
		return dst, events
	}
	dst = append(dst, h.frames...)
	events[0].Data = events[0].Data[len(h.text):]
	if len(events[0].Data) == 0 {
		events = events[1:]
	}
	h.reset()
	l.carry.reset()
	return dst, events
}

// Events writes a choice's events that no frame brought: those of the turn's end.
func (w *StreamWriter) Events(dst []byte, index int, events []event.Event) []byte {
	l := w.lane(index)
	dst, events = l.release(dst, events)
	return w.events(dst, l, events)
}

func (w *StreamWriter) events(dst []byte, l *lane, events []event.Event) []byte {
	for i := range events {
		switch e := &events[i]; e.Kind {
		case event.Reasoning, event.Text, event.Arguments:
			dst = w.chunk(dst, l, e.Kind, e.Data)
		case event.CallStart:
			l.call, l.inCall, l.named = e.Call, true, false
		case event.CallEnd, event.CallCut:
			l.inCall = false
		case event.Finish:
			dst = w.finish(dst, l, e.End.Reason)
		}
	}
	return dst
}

// filler writes a chunk that says nothing, for the role or for fields that cannot wait. Inside a call it is an
// entry without argument bytes, since an empty delta makes openai-go take the call for finished.
func (w *StreamWriter) filler(dst []byte, l *lane) []byte {
	if l.inCall {
		return w.chunk(dst, l, event.Arguments, nil)
	}
	return w.chunk(dst, l, event.Text, nil)
}

func (w *StreamWriter) finish(dst []byte, l *lane, reason string) []byte {
	if !l.hasRole || l.carry.conflicts(&l.closing) {
		dst = w.filler(dst, l)
	}
	if l.finishFrame != nil && l.finishReason == reason && l.carry.within(&l.closing) {
		return append(dst, l.finishFrame...)
	}
	for _, f := range l.closing.fields {
		l.carry.put(f.level, f.key, f.value)
	}
	return w.chunk(dst, l, event.Finish, []byte(reason))
}

// chunk writes one chunk with one thing in it, and the fields that wait for it.
func (w *StreamWriter) chunk(dst []byte, l *lane, kind event.Kind, data []byte) []byte {
	dst = append(append(dst, w.envelope...), `,"choices":[{"index":`...)
	dst = append(strconv.AppendInt(dst, int64(l.index), 10), `,"delta":`...)
	open := len(dst)
	if !l.hasRole {
		dst, l.hasRole = append(dst, `,"role":"assistant"`...), true
	}
	switch kind {
	case event.Reasoning:
		dst = appendReasoning(dst, reasoningFields(w.Field, w.own), data)
	case event.Text:
		dst = jsonx.AppendString(append(dst, `,"content":`...), data)
	case event.Arguments:
		dst = strconv.AppendInt(append(dst, `,"tool_calls":[{"index":`...), int64(l.call.Index), 10)
		dst, l.named = append(appendCall(dst, l.call, !l.named, data), "}]"...), true
	}
	dst = closeObject(l.carry.append(dst, inDelta), open)
	if !l.carry.empty() {
		dst = l.carry.appendChoice(dst)
	}
	if kind == event.Finish {
		dst = append(jsonx.AppendString(append(dst, `,"finish_reason":`...), data), "}]"...)
	} else {
		dst = append(dst, `,"finish_reason":null}]`...)
	}
	dst = append(l.carry.append(dst, inChunk), "}\n\n"...)
	l.carry.reset()
	l.withheld.reset()
	return dst
}

// appendCall writes the members of a tool entry, each with a comma before it.
func appendCall(dst []byte, call *event.Call, first bool, arguments []byte) []byte {
	kind, key := `"function"`, `"arguments":`
	if call.Custom {
		kind, key = `"custom"`, `"input":`
	}
	if first {
		dst = jsonx.AppendString(append(dst, `,"id":`...), call.ID)
		dst = append(append(dst, `,"type":`...), kind...)
	}
	dst = append(append(append(dst, ','), kind...), ":{"...)
	if first {
		dst = append(jsonx.AppendString(append(dst, `"name":`...), call.Name), ',')
	}
	dst = append(dst, key...)
	dst = append(takeMembers(jsonx.AppendString(dst, arguments), &call.FunctionExtra), '}')
	return takeMembers(dst, &call.Extra)
}

func takeMembers(dst []byte, members *[]event.Member) []byte {
	for _, m := range *members {
		dst = appendMember(dst, m.Key, m.Value)
	}
	*members = (*members)[:0]
	return dst
}

// Carry has the fields of a chunk that is not written, such as llama.cpp's timings, travel with the next one.
func (w *StreamWriter) Carry(fields []event.Member) { w.lane(0).carry.add(inChunk, fields) }

// Again forgets what the upstream said in a generation that is given up, and has not gone out.
func (w *StreamWriter) Again() {
	for _, l := range w.lanes {
		*l = lane{index: l.index, hasRole: l.hasRole}
	}
}

// Resume is Again.
func (w *StreamWriter) Resume() { w.Again() }

// Pass writes an event that is no chunk.
func (w *StreamWriter) Pass(dst, raw []byte) []byte { return append(dst, raw...) }

// Done ends the stream, with the upstream's own last event if it sent one.
func (w *StreamWriter) Done(dst, raw []byte) []byte {
	if raw == nil {
		return append(dst, "data: [DONE]\n\n"...)
	}
	return append(dst, raw...)
}

// Fail ends the stream with the frame that every SDK raises.
func (w *StreamWriter) Fail(dst []byte, e *event.Error) []byte {
	return append(AppendError(append(dst, "data: "...), e), "\n\n"...)
}

// KeepAlive writes a comment.
func (w *StreamWriter) KeepAlive(dst []byte) []byte { return append(dst, ": keep-alive\n\n"...) }

// Held is the size of the fields that wait for a chunk.
func (w *StreamWriter) Held() (n int) {
	for _, l := range w.lanes {
		n += l.carry.size + l.closing.size
	}
	return n
}
