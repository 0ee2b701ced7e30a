package mend

import (
	"fmt"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// An Ending is what the answer as a whole says about how its turns ended.
type Ending struct {
	Usage        event.Usage
	AtLimit      bool     // the usage shows the token limit
	MayBeAtLimit bool     // the usage is that of several choices, and one of them may have reached the limit
	StopStrings  []string // the client's
}

// Finished reports whether the upstream has given a finish reason.
func (t *Turn) Finished() bool { return t.finish != "" }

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

// End flushes the turn and returns its last events, of which the last is Finish. With an error they are only the
// text that was held, and the calls that are still held do not go out.
func (t *Turn) End(e Ending) ([]event.Event, error) {
	t.out.reset()
	if !slices.Contains(e.StopStrings, t.stopString) {
		t.stopString = ""
	}
	e.AtLimit = e.AtLimit || e.MayBeAtLimit && slices.ContainsFunc(t.calls, (*call).unfinished)
	stop := parsers.Cut
	if isStop(t.finish) && !e.AtLimit && t.stopString == "" {
		stop = parsers.Normal
	}
	t.endText(stop)
	for i := 0; i < len(t.calls) && t.err == nil; i++ {
		if c := t.calls[i]; c.server != nil {
			t.endServerCall(c, stop)
		}
	}
	t.checkEnding(stop, e.AtLimit)
	t.advance()
	if t.err != nil {
		return t.flushText(), t.err
	}
	t.countText()
	t.out.add(event.Event{Kind: event.Finish, End: &event.End{Reason: t.reason(e.AtLimit), StopString: t.stopString, Usage: e.Usage}})
	return t.out.events, nil
}

// Abort returns the plain text that the turn holds when the answer fails.
func (t *Turn) Abort() []event.Event {
	t.out.reset()
	t.fail(ErrBrokenCall) // no call goes out from here on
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
		c.name(t.Tools)
	}
	t.splitSurplus(c)
	if p.json.Done() && p.surplus() != nil && !c.dropped {
		if stop == parsers.Cut && !c.closed {
			c.cut = true
		} else {
			t.fail(fmt.Errorf("%w: the upstream sent it with two different arguments", ErrBrokenCall))
		}
		return
	}
	if stop == parsers.Cut && p.early && p.emptyObject() && c.needsArguments(t) {
		c.cut = true
		return // the {} was a placeholder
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
func (t *Turn) checkEnding(stop parsers.Stop, atLimit bool) {
	cutCall := slices.ContainsFunc(t.calls, func(c *call) bool { return c.cut && !c.dropped })
	uncalled := stop == parsers.Normal && (len(t.calls) == 0 || t.Scope == parsers.NoCalls)
	switch {
	case cutCall && isStop(t.finish) && !atLimit:
		t.fail(fmt.Errorf("%w: a stop string of the request ended it", ErrBrokenCall))
	case cutCall && !isStop(t.finish) && t.finish != event.Length && t.finish != "content_filter":
		t.fail(fmt.Errorf("%w: the upstream ended it with the reason %.32q", ErrBrokenCall, t.finish))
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

func (t *Turn) reason(atLimit bool) string {
	reason := event.Stop
	switch {
	case !isStop(t.finish):
		return t.finish
	case atLimit:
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
