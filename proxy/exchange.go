package proxy

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/proxy/internal/tracing"
	"github.com/toolmend/toolmend/rewrite"
)

// A handler decides what becomes of the upstream's answer. It may put another in its place.
type handler interface {
	// head takes the answer's head, which the client's response has too unless it is committed.
	head(h *fasthttp.ResponseHeader)
	// body takes the next bytes of the answer's body, and does not keep them.
	body(p []byte, now time.Time)
	// more is called when the output of a read has been flushed. False stops the reading, and tick follows.
	more(now time.Time) bool
	// due returns when tick is to be called if nothing arrives, which is no later than latest.
	due(latest time.Time) time.Time
	tick(now time.Time)
	// end takes the end of a trip that was answered: its body is complete, or else cut for the given cause.
	end(cut *rewrite.Failure)
	// fail ends the exchange with a failure, unless the client's answer is complete already.
	fail(f *rewrite.Failure)
	// describe adds what the handler knows to the outcome.
	describe(o *report.Outcome)
}

// An exchange is one client request, from its head to the last byte of its answer: the sockets, their deadlines and
// cancellation. It runs on the connection's goroutine: first in fasthttp's handler, until the status is known, and
// then as the response's body.
type exchange struct {
	proxy  *Proxy
	ctx    *fasthttp.RequestCtx
	client *http1.Client
	route  *route
	api    rewrite.API

	body    budget.Body   // the request's, from when it is read until it can be needed no more
	own     budget.Charge // for the exchange itself, and its head
	held    budget.Charge // for what is made of the request and of the answer
	handler handler
	reply   http1.Reply
	outcome report.Outcome
	trace   *tracing.Request // nil with traces off

	trip      *http1.Trip   // nil between trips
	lastHeard time.Time     // when the upstream last said something, or the trip began
	idle      time.Duration // the longest silence that the upstream is allowed, or 0 for any

	done   bool // all output has been made
	closed bool // all has been released and reported

	watcher   chan struct{} // closed when the goroutine of watch has ended
	cancelled atomic.Pointer[rewrite.Failure]
	mu        sync.Mutex // guards changes of trip against cancel
}

func (p *Proxy) handle(ctx *fasthttp.RequestCtx) {
	client, now := ctx.Conn().(*http1.Client), time.Now()
	x := &exchange{proxy: p, ctx: ctx, client: client, reply: http1.NewReply(ctx, client, now)}
	x.body.Account, x.own.Account, x.held.Account = client.Account, client.Account, client.Account
	x.handler, x.outcome.Began = relay{x}, now
	x.trace = p.tracer.Begin(&ctx.Request.Header, &x.outcome)
	x.begin()
	x.respond()
}

// begin runs the exchange until its status is known.
func (x *exchange) begin() {
	defer x.failOnPanic()
	intake(x)
	for !x.done && !x.reply.Committed {
		x.step()
	}
}

// respond hands the reply to fasthttp: whole if it is, and otherwise with the rest of the exchange as its body.
func (x *exchange) respond() {
	response := &x.ctx.Response
	if x.client.Unread() || x.client.Evicted() || x.cancelled.Load() != nil || x.proxy.draining.Load() {
		response.SetConnectionClose()
	}
	if f := x.outcome.Failure; f != nil && !x.reply.Committed {
		x.reply.Discard()
		x.reply.Put(x.api.AppendFailure(x.reply.Buffer(), f))
		describeFailure(&response.Header, f)
		askToWait(&response.Header, x.api)
		x.reply.Aborted = false
	}
	x.identify()
	switch {
	case x.trip != nil && x.trip.Switched:
		x.reply.Upgrade(x.tunnel, x.close)
	case x.done && !x.reply.IsStream && !x.reply.Aborted:
		x.outcome.Record.AddAnswer(x.reply.Pending())
		x.reply.Whole()
		x.close()
	default:
		x.reply.Stream(x.run, x.close)
	}
}

// run is the rest of the exchange, once the head has gone out.
func (x *exchange) run() {
	defer x.failOnPanic()
	for x.flush(time.Now()); !x.done; x.flush(time.Now()) {
		x.step()
	}
}

// tunnel is run for a WebSocket.
func (x *exchange) tunnel() {
	defer x.failOnPanic()
	x.stopWatching()
	x.flush(time.Now())
	x.trip.Tunnel(x.client, func() bool { return x.cancelled.Load() != nil })
	x.finish(x.cancelled.Load())
}

// failOnPanic is deferred, so that a panic fails this request alone.
func (x *exchange) failOnPanic() {
	if r := recover(); r != nil {
		x.outcome.Cause, x.outcome.Stack = fmt.Errorf("%v", r), debug.Stack()
		x.handler = relay{x} // the state of any other cannot be trusted
		x.fail(rewrite.Failf(rewrite.Panic, "internal error"))
	}
}

// send begins a trip with the request's head, and its body if that is at hand.
func (x *exchange) send(request http1.Request, body [][]byte) {
	if x.trace != nil {
		request.Trace = x.trace.BeginAttempt(shownPath(request.Target), &x.route.Upstream)
	}
	trip, err := x.route.upstream.Begin()
	if err != nil {
		x.outcome.Cause = err
		x.fail(rewrite.Failf(rewrite.UpstreamUnreachable, "the upstream cannot be reached: %v", http1.Innermost(err)))
		return
	}
	x.mu.Lock()
	x.trip = trip
	x.mu.Unlock()
	x.lastHeard = time.Now()
	if x.idle > 0 {
		trip.SetDeadline(x.lastHeard.Add(x.idle))
	}
	if f := x.cancelled.Load(); f != nil {
		x.fail(f)
		return
	}
	request.Header = &x.ctx.Request.Header
	for _, piece := range body {
		request.Length += len(piece)
	}
	trip.Send(&request, &x.route.Upstream, body)
}

// recheck is the longest wait on the upstream's socket: a reset that comes together with data shows only in a new read.
const recheck = 2 * time.Second

// step reads from the upstream until the trip ends, the status is known or something is due.
func (x *exchange) step() {
	t := x.trip
	t.SetReadDeadline(x.handler.due(earlier(time.Now().Add(recheck), x.lastHeard, x.idle)))
	var err error
	if x.cancelled.Load() == nil {
		err = t.Pump(x.receive)
	}
	switch now := time.Now(); {
	case t.Switched:
		x.done = true
	case t.Complete(): // a client that has all the bytes may leave
		x.ended(nil)
	case x.cancelled.Load() != nil:
		x.fail(x.cancelled.Load())
	case t.Err != nil:
		x.ended(rewrite.Failf(rewrite.UpstreamError, "the upstream's answer cannot be read: %v", t.Err))
	case err != nil && !http1.IsTimeout(err):
		x.outcome.Cause = err
		x.route.upstream.Forget()
		x.ended(rewrite.Failf(rewrite.UpstreamCut, "the upstream closed the connection before its answer was complete"))
	case x.silent(now):
		x.ended(rewrite.Failf(rewrite.UpstreamIdle, "the upstream has been silent for %v (TOOLMEND_IDLE_TIMEOUT)", x.idle))
	default:
		x.handler.tick(now)
	}
}

func (x *exchange) silent(now time.Time) bool { return x.idle > 0 && now.Sub(x.lastHeard) >= x.idle }

// earlier returns due or the end of the interval that began at since, whichever comes first. 0 is no interval.
func earlier(due, since time.Time, interval time.Duration) time.Time {
	if end := since.Add(interval); interval > 0 && end.Before(due) {
		return end
	}
	return due
}

// receive takes what one read of the upstream's socket gave, and reports whether to go on reading.
// The client gets all that comes of it in one write.
func (x *exchange) receive(p []byte) bool {
	t, now := x.trip, time.Now()
	if !t.Answered {
		p = x.receiveHead(p)
	}
	if t.Switched {
		x.reply.Append(p)
		return false
	}
	if data := t.Unframe(p); len(data) > 0 {
		if t.Says(data) {
			x.lastHeard = now
		}
		x.outcome.Record.AddUpstream(data)
		x.handler.body(data, now)
	}
	x.flush(now)
	headWaits := x.reply.Committed && !x.reply.Writing
	over := t.Complete() || t.Err != nil || x.cancelled.Load() != nil || x.silent(now)
	return x.handler.more(now) && !headWaits && !over
}

func (x *exchange) receiveHead(p []byte) (rest []byte) {
	answer := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(answer)
	rest = x.trip.ReadHead(p, &answer.Header, int(x.proxy.cfg.MaxHeaderBytes))
	if !x.trip.Answered {
		return nil
	}
	x.lastHeard = time.Now()
	x.trace.Answered(answer.StatusCode())
	if !x.reply.Committed {
		http1.CopyHead(&x.ctx.Response.Header, &answer.Header, &x.route.Upstream)
	}
	x.handler.head(&answer.Header)
	return rest
}

// commit fixes the head that the response has now.
func (x *exchange) commit(length int, stream bool) {
	x.reply.Commit(length, stream)
	if stream {
		x.route.report.Streams.Inc()
	}
}

// flush writes the output to the client, once its head has gone out.
func (x *exchange) flush(now time.Time) {
	if x.reply.Writing {
		x.outcome.Record.AddAnswer(x.reply.Pending())
	}
	if err := x.reply.Flush(now); err != nil {
		x.cancel(clientFailure(err))
	}
}

// ended ends the trip, whose answer is complete or of no more use, or else cut for the given cause.
func (x *exchange) ended(cut *rewrite.Failure) {
	if !x.trip.Answered {
		x.fail(cut)
		return
	}
	x.endTrip(cut)
	x.outcome.Record.EndGeneration(cut)
	x.handler.end(cut)
}

func (x *exchange) fail(f *rewrite.Failure) {
	x.endTrip(f)
	x.handler.fail(f)
}

// finish is for the handler: no more output follows.
func (x *exchange) finish(f *rewrite.Failure) { x.done, x.outcome.Failure = true, f }

func (x *exchange) endTrip(cut *rewrite.Failure) {
	x.trace.EndAttempt(cut)
	x.mu.Lock()
	t := x.trip
	x.trip = nil
	x.mu.Unlock()
	if t != nil {
		t.End(x.client)
	}
}

// cancel makes the exchange fail at once, and so closes its connection to the upstream, which frees a GPU.
// It is the one method that other goroutines may call.
func (x *exchange) cancel(f *rewrite.Failure) {
	x.cancelled.CompareAndSwap(nil, f)
	x.client.Interrupt()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.trip != nil {
		x.trip.Interrupt()
	}
}

// watch starts the goroutine that reads from the client while the exchange reads from the upstream.
// It runs upload, if there is one, and then cancels the exchange if the client leaves.
func (x *exchange) watch(upload func() (whole bool)) {
	x.watcher = make(chan struct{})
	go func() {
		defer close(x.watcher)
		defer http1.LogPanic(x.proxy.log)
		if upload != nil && !upload() {
			return
		}
		if err := x.client.Watch(); err != nil {
			x.cancel(clientFailure(err))
		}
	}()
}

// stopWatching takes the reading of the client back. An upload must have been ended, by endTrip.
func (x *exchange) stopWatching() {
	if x.watcher != nil {
		x.client.Interrupt()
		<-x.watcher
	}
}

// close releases all that the exchange has, and reports it.
func (x *exchange) close() {
	if x.closed {
		return
	}
	x.closed = true
	defer http1.LogPanic(x.proxy.log)
	defer x.proxy.dismiss(x)
	o := &x.outcome
	if !x.done || x.reply.Aborted && o.Failure == nil {
		x.finish(cmp.Or(x.cancelled.Load(), clientFailure(nil)))
	}
	x.endTrip(o.Failure)
	x.stopWatching()
	x.body.Free()
	x.reply.Discard()
	x.held.Set(0)
	x.own.Set(0)

	o.API, o.Status, o.Streamed = x.api, x.ctx.Response.StatusCode(), x.reply.IsStream
	o.Traceparent = x.ctx.Request.Header.Peek(http1.Traceparent)
	if x.proxy.cfg.AccessLog {
		o.Access = x.access()
	}
	x.handler.describe(o)
	if x.trace != nil {
		x.trace.End(x.route.Name, shownPath(x.ctx.Path()))
	}
	x.route.report.Report(o)
}
