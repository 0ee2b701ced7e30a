package proxy

import (
	"maps"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/rewrite"
)

// reading is what the two handlers share that have a session read the answer.
type reading struct {
	*planner
	session    *rewrite.Session
	untilCount int // bytes of the upstream to go until the held ones are counted again
}

// begin tells the session of the answer's head, and reports whether its body is an event stream.
func (r *reading) begin(h *fasthttp.ResponseHeader) (streamed bool) {
	streamed = http1.IsStream(h.ContentType(), r.session.AsksStream())
	r.session.Begin(h.StatusCode(), streamed)
	r.x.outcome.Record.BeginGeneration(r.plan, h.StatusCode(), streamed)
	return streamed
}

func (r *reading) write(dst, p []byte) []byte {
	r.untilCount -= len(p)
	return r.session.Write(dst, p)
}

// account brings the budget up to date, in steps, so that most chunks do not touch it.
func (r *reading) account() {
	if r.untilCount > 0 {
		return
	}
	r.untilCount = 2 << 10
	if held := (r.session.Held() + r.x.outcome.Record.Size()) &^ (1<<10 - 1); held != r.x.held {
		r.x.proxy.budget.Charge(held - r.x.held)
		r.x.held = held
	}
}

func (r *reading) describe(o *report.Outcome) {
	o.Plan, o.ResponseID, o.Routine = &r.plan, r.session.ID(), r.session.Routine()
	o.Checks = slices.Collect(r.session.Checks())
	o.RetryTokens, o.RetryDenied = r.session.RetryCost()
	o.Repairs = maps.Collect(r.session.Repairs())
}

// observe is relay with a session beside it, whose output is dropped.
type observe struct {
	relay
	reading reading
	dropped []byte // a buffer for that output
}

func (o *observe) send() {
	o.x.handler = o
	o.x.send(http1.Request{Target: http1.Target(o.x.ctx)}, [][]byte{o.x.body.Bytes})
	o.x.body.Free()
}

func (o *observe) head(h *fasthttp.ResponseHeader) {
	if http1.Compressed(h.ContentEncoding()) {
		o.x.handler = o.relay
		o.relay.head(h)
		return
	}
	o.commit(h, o.reading.begin(h))
}

func (o *observe) body(p []byte, now time.Time) {
	o.relay.body(p, now)
	if o.reading.session.State() == rewrite.Open {
		o.dropped = o.reading.write(o.dropped[:0], p)
	}
}

func (o *observe) more(time.Time) bool {
	o.reading.account()
	return true
}

func (o *observe) end(cut *rewrite.Failure) {
	o.reading.session.End(o.dropped[:0], cut)
	o.relay.end(cut)
}

func (o *observe) fail(f *rewrite.Failure) {
	if s := o.reading.session; s.State() == rewrite.Done && s.Streamed() {
		f = nil
	}
	o.relay.fail(f)
}

// describe sorts the failure that the session has come to. Only the upstream's own is the client's too.
func (o *observe) describe(outcome *report.Outcome) {
	o.reading.describe(outcome)
	switch f := o.reading.session.Failure(); {
	case f == nil || outcome.Failure != nil:
		return
	case f.Reason == rewrite.UpstreamError || f.Reason == rewrite.UpstreamCut:
		outcome.Failure = f
	case outcome.Plan.Route.Retries == 0 || !slices.Contains(rewrite.RetryReasons(), f.Reason): // those count as the repair that a retry would be
		outcome.WouldFail = f
	}
}
