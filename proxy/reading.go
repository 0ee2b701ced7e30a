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
	session     *rewrite.Session
	fromRequest int // what was held before any answer
	received    int // bytes of the upstream's answers
	countAt     int // what received must reach for the held bytes to be counted again
}

// begin tells the session of the answer's head, and reports whether its body is an event stream.
func (r *reading) begin(h *fasthttp.ResponseHeader) (streamed bool) {
	streamed = http1.IsStream(h.ContentType(), r.session.AsksStream())
	r.session.Begin(h.StatusCode(), streamed)
	r.x.outcome.Record.BeginGeneration(r.session.Plan(), h.StatusCode(), streamed)
	return streamed
}

func (r *reading) write(dst, p []byte) []byte {
	r.received += len(p)
	dst = r.session.Write(dst, p)
	if o := &r.x.outcome; o.FirstToken == 0 && r.session.HasToken() && r.session.AsksStream() {
		o.FirstToken = time.Since(o.Began)
	}
	return dst
}

// answerCopies is how many times its size a held part of an answer may take on its way out: as it came, decoded,
// mended and written. It is charged so from the start, so that an answer which has fitted can be delivered.
const answerCopies = 4

// account brings the budget up to date, and reports whether there is room. It does so in steps, so that most chunks
// do not touch the budget. A capture is given up before its request is.
func (r *reading) account() bool {
	if r.received < r.countAt {
		return true
	}
	r.countAt = r.received + 2<<10
	x, held := r.x, r.session.Held()+r.input.Held()
	ofAnswer := min(max(held-r.fromRequest, 0), r.received) // what is held twice goes out once
	held = (held + (answerCopies-1)*ofAnswer) &^ (1<<10 - 1)
	if x.outcome.Record != nil && x.held.Set(held+2*x.outcome.Record.Size()) {
		return true
	}
	x.outcome.Record = nil
	return x.held.Set(held)
}

func (r *reading) describe(o *report.Outcome) {
	o.Plan, o.Recipe, o.ResponseID, o.Routine = new(r.session.Plan()), r.session.Recipe(), r.session.ID(), r.session.Routine()
	o.Answer = r.session.Summary()
	o.Checks = slices.Collect(r.session.Checks())
	o.RetryTokens, o.RetryDenied = r.session.RetryCost()
	o.Repairs = maps.Collect(r.session.Repairs())
}
