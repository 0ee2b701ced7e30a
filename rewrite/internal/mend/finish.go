package mend

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// An Ending is what the answer as a whole says about how its turns ended.
type Ending struct {
	AtLimit      bool     // the usage shows the token limit
	MayBeAtLimit bool     // the usage is that of several choices, and one of them may have reached the limit
	StopStrings  []string // the client's
}

// Finished reports whether the upstream has given a finish reason.
func (t *Turn) Finished() bool { return t.finish != "" }

// Abandoned reports whether the upstream's finish reason says that it gave the turn up.
func (t *Turn) Abandoned() bool {
	return t.finish == "abort" || t.finish == "cancelled" || t.finish == "error"
}

// AtRest reports whether the turn has finished with nothing under way, so that it is whole even if the
// connection breaks here.
func (t *Turn) AtRest() bool { return t.Finished() && !t.resumed && !t.InCall() }

// noteFinish keeps the upstream's reason until End, since entries may follow it. Of several, one that tells of
// a cut stands.
func (t *Turn) noteFinish(c *chat.Choice) {
	t.resumed = false
	if t.finish != "" {
		t.Counts.Once(StopWithCalls)
	}
	if isStop(t.finish) {
		t.finish = jsonx.Unquote(c.Finish)
	}
	if c.StopString != nil {
		t.stopString = jsonx.Unquote(c.StopString)
	}
}

func isStop(reason string) bool {
	return reason == "" || reason == event.Stop || reason == event.ToolCalls
}

// End flushes the turn and returns the events that gives. Calls that are held stay so until Finish. After an error
// they never go out.
func (t *Turn) End(e Ending) ([]event.Event, error) {
	t.out.reset()
	if !slices.Contains(e.StopStrings, t.stopString) {
		t.stopString = ""
	}
	t.atLimit = e.AtLimit || e.MayBeAtLimit && slices.ContainsFunc(t.calls, (*call).unfinished)
	stop := parsers.Cut
	if isStop(t.finish) && !t.atLimit && t.stopString == "" {
		stop = parsers.Normal
	}
	if !errors.Is(t.err, ErrLoop) {
		t.endText(stop)
		t.endCalls(stop)
		t.checkEnding(stop)
		t.advance()
	}
	if errors.Is(t.err, ErrLoop) {
		t.err, t.flaw, t.finish = nil, ErrLoop, event.Length
		if t.open() != nil {
			t.out.add(event.Event{Kind: event.CallCut})
			t.out.takeFrom(&t.late)
		}
		return t.out.events, nil
	}
	if t.err != nil {
		return t.flushText(), t.err
	}
	t.countText()
	t.findFlaw(stop)
	return t.out.events, nil
}

// Finish returns the last events of a turn that has ended well: the calls that were held, and Finish.
func (t *Turn) Finish(usage event.Usage) []event.Event {
	t.out.reset()
	t.release()
	t.out.add(event.Event{Kind: event.Finish, End: &event.End{Reason: t.reason(), StopString: t.stopString, Usage: usage}})
	return t.out.events
}

func (t *Turn) endCalls(stop parsers.Stop) {
	for i := 0; i < len(t.calls) && t.err == nil; i++ {
		if c := t.calls[i]; c.server != nil {
			t.endServerCall(c, stop)
		} else if c.custom != nil {
			c.closed, c.cut = stop == parsers.Normal, stop == parsers.Cut
		}
	}
	if n := len(t.calls); n > t.next && stop == parsers.Cut && t.mayBeClosedUp(t.calls[n-1]) {
		t.calls[n-1].closed, t.calls[n-1].cut = false, true
	}
	t.ended = true
}

// findFlaw looks at the turn as a whole. One that was cut has none, since the next would be cut too.
func (t *Turn) findFlaw(stop parsers.Stop) {
	switch uncalled := t.sent == 0 && !t.Opaque; {
	case stop == parsers.Cut:
		t.flaw = nil
	case uncalled && t.Required:
		t.flaw = ErrNotForced
	case uncalled && !t.answered:
		t.flaw = ErrEmptyTurn
	}
}

// Abort returns the plain text that the turn holds when the answer fails.
func (t *Turn) Abort() []event.Event {
	t.out.reset()
	t.fail(ErrInterrupted) // no call goes out from here on
	t.endText(parsers.Cut)
	return t.flushText()
}

func (t *Turn) flushText() []event.Event {
	if len(t.late.events) > 0 {
		t.out.add(event.Event{Kind: event.CallCut})
		t.out.takeFrom(&t.late)
	}
	return t.out.events
}

// endServerCall closes a server-parsed call, marks it as cut, or fails the turn.
func (t *Turn) endServerCall(c *call, stop parsers.Stop) {
	p := c.server
	if !p.named {
		t.name(c)
	}
	refused := errors.Is(c.args.err, errInvalid) || errors.Is(c.args.err, errNoObject)
	if refused || c.args.err == nil && p.invalid && !c.closed {
		t.reread(c)
	}
	t.splitSurplus(c)
	if slices.ContainsFunc(p.joined, func(name string) bool { return name != c.Name }) && stop == parsers.Normal {
		t.fail(fmt.Errorf("%w: it has the names of several tools, and not their arguments", ErrBrokenCall))
		return
	}
	if p.json.Done() && p.surplus() != nil && !c.dropped && !t.sayAfter(c) {
		if stop == parsers.Cut && !c.closed {
			c.cut = true
		} else {
			t.fail(fmt.Errorf("%w: the upstream sent it with two different arguments", ErrBrokenCall))
		}
		return
	}
	placeholder := p.early && p.emptyObject() && c.needsArguments(t)
	if placeholder && stop == parsers.Cut {
		c.cut = true
		return
	}
	if placeholder && t.LosesToEmpty && !c.dropped {
		t.fail(ErrLostArguments)
		return
	}
	p.settle(stop == parsers.Cut)
	if !c.closed {
		c.pass()
	}
	switch {
	case p.name == "" && p.absent():
		c.dropped, c.cut = true, true // an id alone is no call
	case p.name == "" && stop == parsers.Normal:
		t.fail(fmt.Errorf("%w: it has no name", ErrBrokenCall))
	case p.name == "":
		c.closed, c.cut = false, true
	case c.closed:
		return
	case stop == parsers.Cut || c.dropped:
		c.cut = true
	case c.args.err != nil:
		t.fail(c.args.err)
	case p.absent() && t.mayBeEmpty(c):
		c.fillEmpty()
	case p.absent():
		t.fail(ErrLostArguments)
	default:
		c.closed = c.args.close()
		if !c.closed {
			t.fail(fmt.Errorf("%w: its arguments end in the middle of a value", ErrBrokenCall))
		}
	}
}

// mayBeEmpty reports whether a call without arguments was written so, rather than robbed of them.
func (t *Turn) mayBeEmpty(c *call) bool {
	last := c == t.calls[len(t.calls)-1]
	return !c.takesArguments() || !c.needsArguments(t) && (!last || !t.LosesLastCall)
}

// checkEnding fails a turn whose end would otherwise pass for a good one.
func (t *Turn) checkEnding(stop parsers.Stop) {
	cutCall := slices.ContainsFunc(t.calls, func(c *call) bool { return c.cut && !c.dropped })
	uncalled := stop == parsers.Normal && (len(t.calls) == 0 || t.Scope == parsers.NoCalls)
	switch {
	case cutCall && isStop(t.finish) && !t.atLimit:
		t.fail(fmt.Errorf("%w by a stop string of the request", ErrInterrupted))
	case cutCall && !isStop(t.finish) && t.finish != event.Length && t.finish != "content_filter":
		t.fail(fmt.Errorf("%w by the upstream, with the reason %.32q", ErrInterrupted, t.finish))
	case uncalled && t.Scope == parsers.ForcedCalls:
		t.fail(ErrNotForced)
	case uncalled && t.GuardJSON && t.answerCut():
		t.fail(ErrCutAnswer)
	}
}

// answerCut reports whether the text is the beginning of a JSON value and no more.
func (t *Turn) answerCut() bool {
	a := &t.answer
	return !a.invalid && a.json.Accept([]byte(" ")) && !a.json.Done()
}

func (t *Turn) reason() string {
	reason := event.Stop
	switch {
	case !isStop(t.finish):
		return t.finish
	case t.atLimit:
		t.Counts.Once(LengthHidden)
		return event.Length
	case t.sent > 0, t.Opaque && t.finish == event.ToolCalls:
		reason = event.ToolCalls
	}
	switch {
	case t.finish == "":
		t.Counts.Once(MissingEnd)
	case t.finish == event.Stop && t.serverCalls > 0 && t.sent > 0:
		t.Counts.Once(StopWithCalls)
	case t.finish == event.ToolCalls && reason == event.Stop:
		t.Counts.Once(FinishWithoutCalls)
	}
	return reason
}
