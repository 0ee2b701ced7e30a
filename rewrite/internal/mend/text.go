package mend

import (
	"errors"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// flow compares the text that went into the parser with what came out, which tells what it repaired.
type flow struct {
	contentIn, contentOut     int
	reasoningIn, reasoningOut int
	latest                    *call // the last call that the parser made
}

// answer follows a structured answer's JSON.
type answer struct {
	json    jsonx.Stream
	invalid bool
}

// feed gives a delta's text to the parser.
func (t *Turn) feed(c *chat.Choice) {
	c.Altered = t.content.Holding() || t.reasoning.Holding()
	t.thought, t.text = jsonx.Reuse(t.thought), jsonx.Reuse(t.text)
	if len(c.Reasoning) > 2 {
		t.thought = t.reasoning.Append(t.thought, c.Reasoning[1:len(c.Reasoning)-1])
	}
	if len(c.Content) > 2 {
		t.text = t.content.Append(t.text, c.Content[1:len(c.Content)-1])
	}
	c.Thought, c.Text = t.thought, t.text
	c.Altered = c.Altered || t.content.Holding() || t.reasoning.Holding()
	if t.Muted&Text != 0 || t.Muted&Reasoning != 0 && len(c.Text) == 0 {
		c.Logprobs, c.Altered = nil, true
	}
	t.parse(c.Thought, c.Text)
}

func (t *Turn) parse(thought, text []byte) {
	if t.Records {
		t.record(thought, text)
	}
	t.flow.reasoningIn += len(thought)
	t.flow.contentIn += len(text)
	if t.parser != nil {
		if len(thought) > 0 {
			t.parsed(t.parser.FeedReasoning(thought))
		}
		t.parseContent(text)
		return
	}
	if len(thought) > 0 {
		(*sink)(t).Reasoning(thought)
	}
	if len(text) > 0 {
		(*sink)(t).Text(text)
	}
}

// parseContent feeds the parser, unless a call goes on with blanks alone.
func (t *Turn) parseContent(text []byte) {
	for len(text) > 0 {
		n, endless := t.blanks.read(text)
		t.parsed(t.parser.Feed(text[:n]))
		if endless && t.EndsLoops && t.reading != nil && !t.reading.args.json.InString() {
			t.fail(ErrLoop)
		}
		text = text[n:]
	}
}

// parsed takes the parser's result. A call that is not to go out may break without harm.
func (t *Turn) parsed(err error) {
	if err != nil && (t.reading == nil || !t.reading.dropped || !errors.Is(err, ErrBrokenCall)) {
		t.fail(err)
	}
}

// endText flushes the parser.
func (t *Turn) endText(stop parsers.Stop) {
	t.parse(t.reasoning.Flush(nil), t.content.Flush(nil))
	if t.parser != nil {
		t.parsed(t.parser.End(stop))
	}
	if t.reading != nil {
		t.reading.cut = true
	}
}

func (t *Turn) countText() {
	if t.Raw {
		return
	}
	switch f := &t.flow; {
	case f.reasoningOut > f.reasoningIn:
		t.Counts.Once(ReasoningInContent)
	case f.latest == nil && f.contentOut+f.reasoningOut < f.contentIn+f.reasoningIn:
		t.Counts.Once(LeakedMarker)
	}
}

// A sink is a Turn as its parser sees it.
type sink Turn

func (s *sink) Reasoning(text []byte) {
	s.flow.reasoningOut += len(text)
	if s.Muted&Reasoning == 0 {
		s.given |= Reasoning
		(*Turn)(s).say(event.Reasoning, text)
	}
}

func (s *sink) Text(text []byte) {
	if s.GuardJSON && !s.answer.invalid {
		s.answer.invalid = !s.answer.json.Accept(text)
	}
	s.flow.contentOut += len(text)
	words := len(jsonx.TrimLeft(text)) > 0
	s.answered = s.answered || words
	if words && len(s.calls) > 0 {
		s.calls[len(s.calls)-1].followed = true
	}
	if s.Muted&Text == 0 {
		if words {
			s.given |= Text
		}
		(*Turn)(s).say(event.Text, text)
	}
}

// say sends text, after the open call if there is one.
func (t *Turn) say(kind event.Kind, text []byte) {
	if t.halted || errors.Is(t.err, ErrLoop) {
		return
	}
	if t.open() == nil {
		t.out.addData(kind, text)
		return
	}
	t.late.addData(kind, text)
	t.checkSize(len(t.late.data))
}

func (s *sink) CallStart(written parsers.Call) {
	t := (*Turn)(s)
	c := t.newCall()
	c.ID = written.ID
	c.resolve(written.Name, t.Tools)
	t.reading, t.flow.latest = c, c
	switch {
	case t.Scope == parsers.ForcedCalls && c.tool == nil:
		t.fail(ErrNotForced)
	case t.Scope == parsers.ForcedCalls:
		c.tally.note(ForcedCall)
	case written.InReasoning:
		c.tally.note(CallInReasoning)
	default:
		c.tally.note(MarkupInContent)
	}
}

func (s *sink) Arguments(json []byte) {
	if c := s.reading; s.err == nil {
		c.write(json)
		size, _ := c.size()
		(*Turn)(s).checkSize(size)
	}
}

var mendingKinds = map[parsers.Mending]Kind{
	parsers.MendedName: PollutedName, parsers.MissingCloser: MissingBrace, parsers.BadEscape: BadEscape, parsers.DoubleEncoded: DoubleEncoded,
	parsers.AlmostJSON: AlmostJSON, parsers.TagSlip: TagSlip,
}

func (s *sink) Mended(m parsers.Mending) {
	if kind, ok := mendingKinds[m]; ok {
		s.flow.latest.tally.note(kind)
	}
}

func (s *sink) CallEnd() {
	t, c := (*Turn)(s), s.reading
	c.closed, t.reading = true, nil
	if c.args.err != nil && !c.dropped {
		t.fail(c.args.err)
	}
	t.advance()
	t.halted = t.err != nil
}
