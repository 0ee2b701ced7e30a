package proxy

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"runtime/debug"
	"strconv"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/toolmend/toolmend/rewrite"
)

// outcome is what an exchange reports at its end.
type outcome struct {
	failure *rewrite.Failure
	cause   error  // of the failure, with addresses; for the log alone
	stack   []byte // of a panic
	retries []rewrite.Reason
	// foreseen is the failure in which repair would have ended a request that observe has passed on.
	foreseen *rewrite.Failure

	heldSince   time.Time // the upstream has sent bytes since then, and the client has got none
	longestHold time.Duration
	closed      bool
}

func (x *exchange) setRoute(r *route) {
	if x.route != nil {
		x.route.metrics.open.Dec()
	}
	x.route = r
	r.metrics.open.Inc()
}

// noteHold is called when the upstream's body has moved on, before the output is written.
func (x *exchange) noteHold(now time.Time) {
	switch {
	case len(x.out.data()) == 0 && x.heldSince.IsZero():
		x.heldSince = now
	case len(x.out.data()) > 0 && !x.heldSince.IsZero():
		x.longestHold, x.heldSince = max(x.longestHold, now.Sub(x.heldSince)), time.Time{}
	}
}

// guarded runs a part of the exchange. A panic in it fails this request alone.
func (x *exchange) guarded(part func()) {
	defer func() {
		if r := recover(); r != nil {
			x.cause, x.stack = fmt.Errorf("%v", r), debug.Stack()
			x.session = nil // its state cannot be trusted
			x.endCall()
			x.finish(rewrite.Failf(rewrite.Panic, "internal error"))
		}
	}()
	part()
}

// logPanic is deferred by the goroutines that have no request to fail.
func logPanic(log *zap.Logger) {
	if r := recover(); r != nil {
		log.Error("panic", zap.Any("panic", r), zap.Stack("stack"))
	}
}

// close releases all that the exchange has, and reports it.
func (x *exchange) close() {
	if x.closed {
		return
	}
	x.closed = true
	defer logPanic(x.proxy.log)
	defer x.proxy.dismiss(x)
	if !x.done || x.cutOff && x.failure == nil {
		x.finish(cmp.Or(x.cancelled.Load(), clientLeft()))
	}
	x.endCall()
	x.stopWatching()
	x.dropBody()
	x.out.release()
	x.proxy.budget.Charge(-x.charged)
	x.report()
}

func (x *exchange) report() {
	m, status := x.route.metrics, x.ctx.Response.StatusCode()
	m.open.Dec()
	m.countRequest(status)
	if x.isStream {
		m.streams.Dec()
	}
	if x.streaming() && (x.isStream || x.failure == nil) {
		m.hold.Observe(x.longestHold.Seconds())
	}
	var repairs repairList
	if x.session != nil {
		for kind, n := range x.session.Repairs() {
			m.repairs[kind].Add(float64(n))
			repairs = append(repairs, repair{kind, n})
		}
		x.takeObserved()
	}
	for _, reason := range x.retries {
		m.retries[reason].Inc()
	}
	if x.failure != nil && x.failure.Reason == rewrite.UpstreamError && x.failure.Status() < 500 {
		x.failure = nil // the upstream has refused the request, as it may
	}
	if x.failure != nil {
		m.failures[x.failure.Reason].Inc()
	}
	switch {
	case x.failure != nil || x.foreseen != nil || len(x.retries) > 0 || len(repairs) > 0 && !x.session.Routine():
		x.log(zap.InfoLevel, status, repairs)
	case len(repairs) > 0 && x.proxy.log.Core().Enabled(zap.DebugLevel):
		x.log(zap.DebugLevel, status, repairs)
	}
}

// takeObserved sorts the failure that an observing session has come to. Only the upstream's own is the client's too.
func (x *exchange) takeObserved() {
	f := x.session.Failure()
	if f == nil || x.failure != nil {
		return
	}
	switch f.Reason {
	case rewrite.UpstreamError, rewrite.UpstreamCut:
		x.failure = f
	case rewrite.LostArguments, rewrite.StructuredOutput: // counted as the repair that a retry would be
	default:
		x.foreseen = f
	}
}

// log writes the request's one line, at the level or above. It holds no prompts, arguments or credentials.
func (x *exchange) log(level zapcore.Level, status int, repairs repairList) {
	message, id := "request repaired", x.requestID()
	fields := []zap.Field{
		zap.String("request_id", id), zap.String("route", x.route.Name), zap.String("api", string(x.api)),
		zap.Int("status", status), zap.Duration("duration", time.Since(x.began)),
	}
	if trace := bytes.Split(x.ctx.Request.Header.Peek("Traceparent"), []byte("-")); len(trace) == 4 && len(trace[1]) == 32 {
		fields = append(fields, zap.ByteString("trace_id", trace[1]))
	}
	if x.session != nil {
		fields = append(fields, zap.String("response_id", clip(x.session.ID())), zap.String("mode", string(x.plan.Mode)),
			zap.String("server", string(x.plan.Server)), zap.String("family", familyID(x.plan.Family)), zap.Object("repairs", repairs))
	}
	if x.observing() {
		message = "request would be repaired"
	}
	if f := x.foreseen; f != nil {
		message, fields = "request would fail", append(fields, zap.String("reason", string(f.Reason)), zap.String("detail", f.Detail))
	}
	if len(x.retries) > 0 {
		message, fields = "request retried", append(fields, zap.Any("retries", x.retries))
	}
	if f := x.failure; f != nil {
		message, fields = "request failed", append(fields, zap.String("reason", string(f.Reason)), zap.String("detail", f.Detail), zap.NamedError("cause", x.cause))
		if f.Reason != rewrite.ClientLeft {
			level = zap.WarnLevel
		}
	}
	if x.stack != nil {
		level, fields = zap.ErrorLevel, append(fields, zap.ByteString("stack", x.stack))
	}
	if x.record != nil && (len(repairs) > 0 || x.foreseen != nil || level > zap.InfoLevel) {
		file, err := x.proxy.captures.Save(x.record, id, x.session, cmp.Or(x.failure, x.foreseen))
		fields = append(fields, zap.String("capture", file), zap.NamedError("capture_error", err))
	}
	x.proxy.log.Log(level, message, fields...)
}

// requestID is the id that the client or a gateway gave the request, else the upstream's, else a new one.
func (x *exchange) requestID() string {
	for _, id := range [][]byte{x.ctx.Request.Header.Peek("X-Request-Id"), x.ctx.Response.Header.Peek("X-Request-Id")} {
		if len(id) > 0 {
			return clip(string(id))
		}
	}
	return strconv.FormatInt(x.began.Unix(), 36) + "-" + rand.Text()[:10]
}

func clip(id string) string { return id[:min(len(id), 128)] }

type repair struct {
	kind  string
	count int
}

type repairList []repair

func (l repairList) MarshalLogObject(e zapcore.ObjectEncoder) error {
	for _, r := range l {
		e.AddInt(r.kind, r.count)
	}
	return nil
}
