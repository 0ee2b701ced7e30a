package proxy

import (
	"errors"
	"io"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// answer is the state of reading the upstream's answer.
type answer struct {
	relaying     bool // its body goes to the client as it is
	mayBeRefused bool // a request that passes through may be refused by vLLM, and then be translated
	refusal      []byte
	upgrading    bool

	lastHeard  time.Time
	doneAt     time.Time // when the session ended, if the body has not
	untilCount int       // bytes of the upstream to go until the held ones are counted again
	charged    int       // what the budget has been charged for held bytes
	discard    []byte    // the output of a session that only observes
}

const (
	// recheck is the longest wait on the upstream's socket; see socket.pump.
	recheck = 2 * time.Second
	// afterDone is how long the end of the body is waited for after [DONE], for the connection's sake.
	afterDone  = 200 * time.Millisecond
	maxRefusal = 64 << 10
)

// step reads from the upstream until the call ends, the status is known or something is due.
func (x *exchange) step() {
	c := x.call
	_ = c.conn.SetReadDeadline(x.nextDue()) // a failure shows in the read
	if f := x.cancelled.Load(); f != nil {
		x.fail(f)
		return
	}
	err := c.conn.Pump(x.receive)
	complete := c.answered && (c.body.Done() || c.body.ToClose && errors.Is(err, io.EOF))
	switch {
	case x.cancelled.Load() != nil && (!complete || !x.relaying): // a client that has all the bytes may leave
		x.fail(x.cancelled.Load())
	case c.err != nil:
		x.ended(rewrite.Failf(rewrite.UpstreamError, "the upstream's answer cannot be read: %v", c.err))
	case c.answered && x.upgraded():
		x.done = true
	case complete, x.givenUp():
		x.ended(nil)
	case http1.IsTimeout(err):
		x.tick(time.Now())
	case err != nil:
		x.cause = err
		x.route.upstream.forget()
		x.ended(rewrite.Failf(rewrite.UpstreamCut, "the upstream closed the connection before its answer was complete"))
	}
}

// streaming reports whether the client waits for a stream that toolmend writes.
func (x *exchange) streaming() bool {
	return x.session != nil && x.session.Streamed() && !x.observing()
}

// idleTimeout is the longest silence that the upstream is allowed, or 0 unless the client waits for a model's stream.
func (x *exchange) idleTimeout() time.Duration {
	if x.session != nil && x.session.Streamed() || x.isStream && x.api != "" {
		return x.route.IdleTimeout
	}
	return 0
}

// givenUp reports whether the session wants no more of this generation.
func (x *exchange) givenUp() bool {
	return x.session != nil && !x.relaying && (x.session.State() == rewrite.Again || x.session.State() == rewrite.Failed)
}

func (x *exchange) nextDue() time.Time {
	if !x.doneAt.IsZero() {
		return x.doneAt.Add(afterDone)
	}
	due := earlier(time.Now().Add(recheck), x.lastHeard, x.idleTimeout())
	if x.streaming() {
		due = earlier(due, x.lastSent(), x.route.KeepAlive)
	}
	return due
}

// earlier returns due or the end of the interval that began at since, whichever comes first. 0 is no interval.
func earlier(due, since time.Time, interval time.Duration) time.Time {
	if end := since.Add(interval); interval > 0 && end.Before(due) {
		return end
	}
	return due
}

func (x *exchange) tick(now time.Time) {
	switch idle, keepAlive := x.idleTimeout(), x.route.KeepAlive; {
	case !x.doneAt.IsZero():
		x.ended(nil)
	case idle > 0 && now.Sub(x.lastHeard) >= idle:
		x.ended(rewrite.Failf(rewrite.UpstreamIdle, "the upstream has been silent for %v (TOOLMEND_IDLE_TIMEOUT)", idle))
	case x.streaming() && keepAlive > 0 && now.Sub(x.lastSent()) >= keepAlive:
		x.commitStream()
		x.out.bytes, x.sentAt = x.session.KeepAlive(x.out.get()), now
		x.flush(now)
	}
}

// receive takes what one read of the upstream's socket gave, and reports whether to go on reading.
// The client gets all that comes of it in one write.
func (x *exchange) receive(p []byte) bool {
	c, now := x.call, time.Now()
	x.lastHeard, x.untilCount = now, x.untilCount-len(p)
	if !c.answered {
		if p = x.receiveHead(p); !c.answered {
			return c.err == nil
		}
	}
	for len(p) > 0 && !c.body.Done() && c.err == nil {
		var data []byte
		if data, p, c.err = c.body.Next(p); len(data) > 0 {
			x.receiveBody(data)
			x.noteHold(now)
		}
	}
	if x.upgraded() {
		x.out.bytes = append(x.out.get(), p...)
		return false
	}
	c.reusable = c.reusable && len(p) == 0
	x.flush(now)
	x.account()
	if x.session != nil && x.session.State() == rewrite.Done && !x.relaying && x.doneAt.IsZero() {
		x.doneAt = now
		return false
	}
	return !c.body.Done() && c.err == nil && !x.givenUp() && x.cancelled.Load() == nil && (x.writing || !x.committed)
}

func (x *exchange) receiveHead(p []byte) []byte {
	upstream := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(upstream)
	h := &upstream.Header
	if p = x.call.readHead(p, h, int(x.proxy.cfg.MaxHeaderBytes), x.ctx.IsHead(), x.upgrading); !x.call.answered {
		return nil
	}
	if !x.committed {
		copyResponseHead(&x.ctx.Response.Header, h)
		x.route.upstream.relocate(&x.ctx.Response.Header)
	}
	status, readable := h.StatusCode(), !compressed(h.ContentEncoding())
	x.mayBeRefused = x.mayBeRefused && status == fasthttp.StatusBadRequest && readable
	streamed := isStream(h.ContentType(), x.session != nil && x.session.AsksStream())
	switch {
	case x.mayBeRefused:
		return p
	case x.session != nil && !readable && x.api == rewrite.Chat && !x.committed && x.session.AsksStream() == x.session.Streamed():
		x.session = nil
	case x.session != nil:
		x.session.Begin(status, streamed)
		x.record.BeginGeneration(x.plan, status, streamed)
	}
	if x.relaying = x.session == nil || x.observing(); x.relaying {
		x.commit(h.ContentLength(), streamed)
	} else if streamed && status == fasthttp.StatusOK && x.streaming() {
		x.commitStream()
	}
	return p
}

func (x *exchange) upgraded() bool {
	return x.upgrading && x.ctx.Response.StatusCode() == fasthttp.StatusSwitchingProtocols
}

func (x *exchange) receiveBody(data []byte) {
	x.record.AddUpstream(data)
	switch {
	case x.mayBeRefused:
		if x.refusal = append(x.refusal, data...); len(x.refusal) > maxRefusal {
			x.out.bytes, x.refusal = append(x.out.get(), x.refusal...), nil
			x.mayBeRefused, x.relaying = false, true
			x.commit(http1.Chunked, false)
		}
	case x.relaying:
		if x.out.bytes = append(x.out.get(), data...); x.session != nil && x.session.State() == rewrite.Open {
			x.discard = x.session.Write(x.discard[:0], data)
		}
	default:
		x.out.bytes = x.session.Write(x.out.get(), data)
	}
}

// account brings the budget up to date, in steps, so that most chunks do not touch it.
func (x *exchange) account() {
	if x.keeping && !x.needsBody() {
		x.dropBody()
	}
	if x.untilCount > 0 {
		return
	}
	const step = 2 << 10
	x.untilCount = step
	held := x.record.Size()
	if x.session != nil {
		held += x.session.Held()
	}
	if held &^= 1<<10 - 1; held != x.charged {
		x.proxy.budget.Charge(held - x.charged)
		x.charged = held
	}
}

func (x *exchange) dropBody() {
	if x.keeping {
		x.keeping = false
		x.body.Take()
	}
	x.body.Free()
}

// takeBody takes back the body that was kept, and reports whether the budget has left it there.
func (x *exchange) takeBody() bool {
	kept := x.keeping && x.body.Take()
	x.keeping = false
	return kept
}

// ended takes the end of a call: its body is complete or of no more use, or else cut for the given cause.
func (x *exchange) ended(cut *rewrite.Failure) {
	answered := x.call.answered
	x.endCall()
	x.record.EndGeneration(cut)
	switch {
	case x.relaying && x.session != nil:
		x.discard = x.session.End(x.discard[:0], cut)
		x.finish(cut)
	case x.session != nil && answered:
		x.out.bytes = x.session.End(x.out.get(), cut)
		x.conclude()
	case cut != nil:
		x.fail(cut)
	case x.mayBeRefused && rewrite.RefusesTools(x.refusal) && x.takeBody():
		x.learn(rewrite.LacksParser)
		x.refusal = nil
		x.serve()
	default:
		x.out.bytes = append(x.out.get(), x.refusal...)
		x.finish(nil)
	}
}

// conclude acts on a session that is no longer open.
func (x *exchange) conclude() {
	s := x.session
	if lesson := s.Lesson(); lesson != rewrite.NoLesson {
		x.learn(lesson)
	}
	switch {
	case s.State() == rewrite.Done:
		x.finish(nil)
	case s.State() == rewrite.Again && x.takeBody():
		x.repeat()
	default:
		x.fail(s.Failure())
	}
}

func (x *exchange) repeat() {
	x.flush(time.Now())
	x.replan()
	var reason rewrite.Reason
	if x.out.bytes, reason = x.session.Repeat(x.out.get(), x.plan); reason != "" {
		x.retries = append(x.retries, reason)
	}
	if x.session.State() == rewrite.Failed {
		x.fail(x.session.Failure())
		return
	}
	x.sendShaped()
}

// fail ends the exchange with a failure, unless the client's answer is complete already.
func (x *exchange) fail(f *rewrite.Failure) {
	x.endCall()
	if s := x.session; s != nil && s.State() == rewrite.Done && (!x.relaying || s.Streamed()) {
		f = nil
	} else if s != nil && !x.observing() {
		x.out.bytes = s.Fail(x.out.get(), f)
	}
	x.finish(f)
}

func (x *exchange) finish(f *rewrite.Failure) {
	x.done, x.failure = true, f
	x.noteHold(time.Now())
}
