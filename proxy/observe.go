package proxy

import (
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/rewrite"
)

// observe is relay with a session beside it, whose output is dropped.
type observe struct {
	relay
	reading reading
	dropped []byte // a buffer for that output
}

func (o *observe) send() {
	o.x.handler = o
	if o.reading.session.Streamed() {
		o.x.idle = o.x.route.IdleTimeout
	}
	o.reading.sendUntouched()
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
	if cap(o.dropped) > 32<<10 {
		o.dropped = nil
	}
	if !o.reading.account() { // the answer goes on unobserved
		o.x.handler, o.x.outcome.Record = o.relay, nil
		o.x.held.Set(0)
	}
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
