package proxy

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/rewrite"
)

// An exchange is one client request, from its head to the last byte of its answer. It runs on the connection's
// goroutine: first in fasthttp's handler, until the status is known, and then as the response's body.
type exchange struct {
	proxy  *Proxy
	ctx    *fasthttp.RequestCtx
	client *clientConn
	api    rewrite.API
	route  *route
	began  time.Time

	body    body
	keeping bool // the body is set aside for a retry
	request *rewrite.Request
	plan    rewrite.Plan
	session *rewrite.Session // nil if the request passes through
	call    *call

	answer
	response
	outcome
	record *capture.Record // nil if capture is off

	stopWatch func()
	cancelled atomic.Pointer[rewrite.Failure]
	mu        sync.Mutex // guards call against cancel
}

func (p *Proxy) handle(ctx *fasthttp.RequestCtx) {
	x := &exchange{proxy: p, ctx: ctx, client: ctx.Conn().(*clientConn), began: time.Now(), body: body{budget: p.budget}}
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
	length := bodyLength(h)
	source := x.client.body(length)
	if h.IsPost() {
		x.api = rewrite.APIOf(path)
	}
	x.setRoute(table.match(path, ""))
	switch {
	case !x.proxy.admit(x):
		x.fail(rewrite.Failf(rewrite.Overloaded, "%d requests are open (TOOLMEND_MAX_REQUESTS)", x.proxy.cfg.MaxRequests))
	case !x.readsBody(table):
		x.passThrough(source, length)
	default:
		failure := x.readBody(source, length)
		if failure == nil {
			x.request, failure = rewrite.ReadRequest(x.api, x.body.bytes)
		}
		switch {
		case failure == nil:
			x.setRoute(table.match(path, x.request.Model))
			x.serve()
		case x.interferes() || source.err != nil:
			x.fail(failure)
		default:
			x.passThrough(source, length)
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
func (x *exchange) readBody(source *bodyReader, length int) *rewrite.Failure {
	limit := int(x.proxy.cfg.MaxRequestBytes)
	for b := &x.body; ; {
		if size := max(length, len(b.bytes)); size > limit {
			return rewrite.Failf(rewrite.TooLarge, "the request is larger than %d bytes (TOOLMEND_MAX_REQUEST_BYTES)", limit)
		}
		if source.framing.done() {
			return nil
		}
		if len(b.bytes) == cap(b.bytes) && !b.grow(max(length, min(2*len(b.bytes), limit+1))) {
			return rewrite.Failf(rewrite.Overloaded, "no memory is left for the request (TOOLMEND_MEMORY_BUDGET)")
		}
		n, err := source.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		if b.bytes = b.bytes[:len(b.bytes)+n]; err != nil && err != io.EOF {
			return uploadFailure(err)
		}
	}
}

func uploadFailure(err error) *rewrite.Failure {
	switch {
	case isTimeout(err):
		return rewrite.Failf(rewrite.ClientStalled, "the request's body stopped coming (TOOLMEND_CLIENT_TIMEOUT)")
	case errors.Is(err, errFraming):
		return rewrite.Failf(rewrite.BadRequest, "the request's body has %v", err)
	}
	return rewrite.Failf(rewrite.ClientLeft, "the client left while it sent its request")
}

// passThrough sends the request on as it comes.
func (x *exchange) passThrough(source *bodyReader, length int) {
	var t treatment
	if wantsWebSocket(&x.ctx.Request.Header) {
		t, x.upgrading = upgraded, true
	}
	x.send(x.ctx.RequestURI(), length, t, func(head []byte) error {
		if err := x.call.write(head, nil); err != nil || length == 0 || length == untilClose {
			return err
		}
		return x.call.upload(x.body.bytes, source, length)
	})
	x.body.free()
	x.watchClient()
}

// serve plans a request that has been read, and sends it upstream: through a session, or else as it is.
func (x *exchange) serve() {
	x.watchClient()
	if x.route.mayServe(x.api) && !x.request.Prefill() {
		x.replan()
		if x.api.Served(x.plan.Mode, x.route.Translate) {
			x.startSession()
			return
		}
		x.mayBeRefused = x.plan.Mode == config.ModeRepair && x.plan.Server == config.ServerVLLM && x.plan.Family != nil
	}
	x.sendBody(x.ctx.RequestURI(), [][]byte{x.body.bytes}, 0)
}

func (x *exchange) replan() {
	if x.route.needsListing() {
		x.route.upstream.detect(&x.ctx.Request.Header)
	}
	var why string
	if x.plan, why = x.route.plan(x.proxy.cfg, x.route.upstream.knowledge(x.request.Model), x.request.Model); why != "" {
		x.proxy.logChoice(&x.plan, why)
	}
}

func (x *exchange) startSession() {
	x.mayBeRefused = false
	x.record = x.proxy.captures.Begin(x.api, x.body.bytes)
	session, body, failure := rewrite.NewSession(x.request, x.body.bytes, x.plan)
	if failure != nil {
		x.fail(failure)
		return
	}
	if x.session = session; &body[0] != &x.body.bytes[0] {
		x.body.replace(body)
	}
	x.sendShaped()
}

func (x *exchange) sendShaped() {
	path, pieces := x.session.Shape(x.body.bytes)
	switch {
	case x.observing():
		x.sendBody(x.ctx.RequestURI(), pieces, 0)
	case x.api == rewrite.Chat:
		x.sendBody(x.ctx.RequestURI(), pieces, rewritten)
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
	x.send(target, length, t, func(head []byte) error { return x.call.write(head, pieces) })
	if x.keeping = x.needsBody(); x.keeping {
		x.body.keep()
	} else {
		x.body.free()
	}
}

func (x *exchange) needsBody() bool {
	return !x.done && (x.mayBeRefused || x.session != nil && x.session.NeedsBody())
}

// send begins a call. write sends the request, given its head.
func (x *exchange) send(target []byte, length int, t treatment, write func(head []byte) error) {
	conn, err := x.route.upstream.borrow()
	if err != nil {
		x.cause = err
		x.fail(rewrite.Failf(rewrite.UpstreamUnreachable, "the upstream cannot be reached: %v", innermost(err)))
		return
	}
	x.mu.Lock()
	x.call = &call{conn: conn, reusable: true}
	x.mu.Unlock()
	x.lastHeard = time.Now()
	if idle := x.route.IdleTimeout; idle > 0 && x.streaming() {
		x.call.setDeadline(x.lastHeard.Add(idle))
	}
	if f := x.cancelled.Load(); f != nil {
		x.fail(f)
		return
	}
	err = write(x.route.upstream.appendRequestHead(make([]byte, 0, 512), &x.ctx.Request.Header, target, length, t))
	if failed, ok := errors.AsType[clientError](err); ok {
		x.fail(uploadFailure(failed))
	} else if err != nil {
		// An upstream that refuses a request early closes on the rest of it. Its answer may still be there.
		x.call.reusable = false
	}
}

// innermost strips an error of its context, which for a network error is addresses that are not the client's business.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (x *exchange) watchClient() {
	if x.stopWatch == nil && !x.done && !x.upgrading {
		x.stopWatch = x.client.watch(func() { x.cancel(rewrite.Failf(rewrite.ClientLeft, "the client left")) })
	}
}

// cancel makes the exchange fail at once, and so closes its connection to the upstream, which frees a GPU.
// It is the one method that other goroutines may call.
func (x *exchange) cancel(f *rewrite.Failure) {
	x.cancelled.CompareAndSwap(nil, f)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.call != nil {
		x.call.setDeadline(longAgo)
	}
}

// endCall returns the connection to the pool if the answer has been read to its end, and closes it otherwise.
func (x *exchange) endCall() {
	x.mu.Lock()
	c := x.call
	x.call = nil
	x.mu.Unlock()
	if c != nil {
		c.conn.giveBack(c.reusable && c.answered && c.body.done())
	}
}
