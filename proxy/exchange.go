package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// An exchange is one client request, from its head to the last byte of its answer. It runs on the connection's
// goroutine: first in fasthttp's handler, until the status is known, and then as the response's body.
type exchange struct {
	proxy  *Proxy
	ctx    *fasthttp.RequestCtx
	client *http1.ClientConn
	api    rewrite.API
	route  *route
	began  time.Time

	body    budget.Body
	keeping bool // the body is set aside for a retry
	request *rewrite.Request
	plan    rewrite.Plan
	session *rewrite.Session // nil if the request passes through
	call    *call
	lessons []rewrite.Lesson // from this request's own generations

	answer
	response
	outcome
	record *capture.Record // nil if capture is off

	watcher   chan struct{} // closed when the goroutine of watchClient has ended
	cancelled atomic.Pointer[rewrite.Failure]
	mu        sync.Mutex // guards call against cancel
}

func (p *Proxy) handle(ctx *fasthttp.RequestCtx) {
	x := &exchange{proxy: p, ctx: ctx, client: ctx.Conn().(*http1.ClientConn), began: time.Now(), body: budget.Body{Budget: p.budget}}
	x.guarded(func() {
		x.begin()
		for !x.done && !x.committed {
			x.step()
		}
	})
	x.respond()
}

// begin routes the request and sends it upstream.
func (x *exchange) begin() {
	h, path, table := &x.ctx.Request.Header, string(x.ctx.Path()), x.proxy.routes.Load()
	source := x.client.BeginRequest(h)
	if h.IsPost() {
		x.api = rewrite.APIOf(path)
	}
	x.setRoute(table.match(path, ""))
	switch {
	case !x.proxy.admit(x):
		x.fail(rewrite.Failf(rewrite.Overloaded, "%d requests are open (TOOLMEND_MAX_REQUESTS)", x.proxy.cfg.MaxRequests))
	case !x.readsBody(table):
		x.passThrough(source)
	default:
		failure := x.readBody(source)
		if failure == nil {
			x.request, failure = rewrite.ReadRequest(x.api, x.body.Bytes)
		}
		switch {
		case failure == nil:
			x.setRoute(table.match(path, x.request.Model))
			x.serve()
		case x.interferes() || source.Err != nil:
			x.fail(failure)
		default:
			x.passThrough(source)
		}
	}
}

// readsBody reports whether the request is to be read before it is sent on.
func (x *exchange) readsBody(table *routeTable) bool {
	h := &x.ctx.Request.Header
	if !h.IsPost() || compressed(h.ContentEncoding()) {
		return false
	}
	return x.route.mayServe(x.api) || table.needsModel(x.api, x.route) && (x.api != "" || bytes.Contains(h.ContentType(), []byte("json")))
}

// interferes reports whether the route may change the request, and so refuses one that it cannot read.
func (x *exchange) interferes() bool {
	if x.route.Mode == config.ModeAuto && x.api != rewrite.Chat {
		plan, _ := x.route.plan(x.proxy.cfg, x.route.upstream.knowledge(""), "")
		return x.api.Served(plan.Mode, x.route.Translate)
	}
	return x.route.mayServe(x.api) && x.route.Mode != config.ModeObserve
}

// readBody reads the body within the limit and the budget. On failure, x.body holds what has been read.
func (x *exchange) readBody(source *http1.BodyReader) *rewrite.Failure {
	length, limit := source.Length, int(x.proxy.cfg.MaxRequestBytes)
	for b := &x.body; ; {
		if size := max(length, len(b.Bytes)); size > limit {
			return rewrite.Failf(rewrite.TooLarge, "the request is larger than %d bytes (TOOLMEND_MAX_REQUEST_BYTES)", limit)
		}
		if source.Framing.Done() {
			return nil
		}
		if len(b.Bytes) == cap(b.Bytes) && !b.Grow(max(length, min(2*len(b.Bytes), limit+1))) {
			return rewrite.Failf(rewrite.Overloaded, "no memory is left for the request (TOOLMEND_MEMORY_BUDGET)")
		}
		n, err := source.Read(b.Bytes[len(b.Bytes):cap(b.Bytes)])
		if b.Bytes = b.Bytes[:len(b.Bytes)+n]; err != nil && !source.Framing.Done() {
			return cmp.Or(x.cancelled.Load(), uploadFailure(err))
		}
	}
}

// serve plans a request that has been read, and sends it upstream: through a session, or else as it is.
func (x *exchange) serve() {
	x.watchClient(nil)
	if x.route.mayServe(x.api) && !x.request.Prefill() {
		x.replan()
		if x.api.Served(x.plan.Mode, x.route.Translate) {
			x.startSession()
			return
		}
		x.mayBeRefused = x.plan.Mode == config.ModeRepair && x.plan.Server == config.ServerVLLM && x.plan.Family != nil
	}
	x.sendBody(requestTarget(x.ctx), [][]byte{x.body.Bytes}, 0)
}

// replan makes the plan for the next generation. Another request can make the upstream forget at any moment, so
// what this one has found out counts besides: without that, a refused request could be sent again for ever.
func (x *exchange) replan() {
	var detected *servers.Listing
	if x.route.needsListing() {
		detected = x.route.upstream.detect(&x.ctx.Request.Header)
	}
	known := x.route.upstream.knowledge(x.request.Model)
	known.listing = cmp.Or(known.listing, detected)
	for _, lesson := range x.lessons {
		known.learn(lesson)
	}
	var why string
	if x.plan, why = x.route.plan(x.proxy.cfg, known, x.request.Model); why != "" {
		x.proxy.logChoice(&x.plan, why)
	}
}

func (x *exchange) learn(lesson rewrite.Lesson) {
	x.lessons = append(x.lessons, lesson)
	x.route.upstream.learn(lesson, x.request.Model)
}

func (x *exchange) startSession() {
	x.mayBeRefused = false
	x.record = x.proxy.captures.Begin(x.api, x.body.Bytes)
	session, body, failure := rewrite.NewSession(x.request, x.body.Bytes, x.plan)
	if failure != nil {
		x.fail(failure)
		return
	}
	if x.session = session; &body[0] != &x.body.Bytes[0] {
		x.body.Replace(body)
	}
	x.sendShaped()
}

func (x *exchange) sendShaped() {
	path, pieces := x.session.Shape(x.body.Bytes)
	switch {
	case x.observing():
		x.sendBody(requestTarget(x.ctx), pieces, 0)
	case x.api == rewrite.Chat:
		x.sendBody(requestTarget(x.ctx), pieces, rewritten)
	default:
		x.sendBody([]byte(path), pieces, rewritten|translated)
	}
}

func (x *exchange) observing() bool { return x.plan.Mode == config.ModeObserve }

// sendBody sends a body that is at hand, and keeps it only if it may be needed again.
func (x *exchange) sendBody(target []byte, pieces [][]byte, t treatment) {
	length := 0
	for _, piece := range pieces {
		length += len(piece)
	}
	x.send(target, length, t, pieces)
	if x.keeping = x.needsBody(); x.keeping {
		x.body.Keep()
	} else {
		x.body.Free()
	}
}

func (x *exchange) needsBody() bool {
	return !x.done && (x.mayBeRefused || x.session != nil && x.session.NeedsBody())
}

// send begins a call with the request's head, and its body if that is at hand.
func (x *exchange) send(target []byte, length int, t treatment, body [][]byte) {
	conn, err := x.route.upstream.borrow()
	if err != nil {
		x.cause = err
		x.fail(rewrite.Failf(rewrite.UpstreamUnreachable, "the upstream cannot be reached: %v", innermost(err)))
		return
	}
	x.mu.Lock()
	x.call = &call{conn: conn}
	x.mu.Unlock()
	x.lastHeard = time.Now()
	if idle := x.idleTimeout(); idle > 0 {
		x.call.setDeadline(x.lastHeard.Add(idle))
	}
	if f := x.cancelled.Load(); f != nil {
		x.fail(f)
		return
	}
	// After a failed write the answer may still be there: an upstream that refuses a request early closes on the rest.
	x.call.reusable = x.call.write(x.route.upstream.appendRequestHead(make([]byte, 0, 512), &x.ctx.Request.Header, target, length, t), body) == nil
}

// innermost strips an error of its context, which for a network error is addresses that are not the client's business.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// cancel makes the exchange fail at once, and so closes its connection to the upstream, which frees a GPU.
// It is the one method that other goroutines may call.
func (x *exchange) cancel(f *rewrite.Failure) {
	x.cancelled.CompareAndSwap(nil, f)
	x.client.Interrupt()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.call != nil {
		x.call.setDeadline(http1.LongAgo)
	}
}

// endCall returns the connection to the pool if the answer has been read to its end, and closes it otherwise.
func (x *exchange) endCall() {
	x.mu.Lock()
	c := x.call
	x.call = nil
	x.mu.Unlock()
	if c == nil {
		return
	}
	if c.uploaded != nil {
		x.client.Interrupt()
		c.setDeadline(http1.LongAgo)
		c.reusable = <-c.uploaded && c.reusable
	}
	c.conn.giveBack(c.reusable && c.answered && c.body.Done())
}
