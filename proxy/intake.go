package proxy

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/upstream"
	"github.com/toolmend/toolmend/rewrite"
)

// intake routes a request, reads it if need be, and sends it upstream under the handler that fits.
func intake(x *exchange) {
	h, path, table := &x.ctx.Request.Header, string(x.ctx.Path()), x.proxy.routes.Load()
	source := x.client.BeginRequest(h)
	if h.IsPost() {
		x.api = rewrite.APIOf(path)
	}
	x.route = table.match(path, "")
	x.route.report.Open.Inc()
	if !x.proxy.admit(x) {
		x.fail(rewrite.Failf(rewrite.Overloaded, "%d requests are open (TOOLMEND_MAX_REQUESTS)", x.proxy.cfg.MaxRequests))
		return
	}
	if !table.reads(h, x.api, x.route) {
		passThrough(x, source)
		return
	}
	switch request, failure := readRequest(x, source); {
	case failure == nil:
		x.route.report.Open.Dec()
		x.route = table.match(path, request.Model)
		x.route.report.Open.Inc()
		x.watch(nil)
		(&planner{x: x, request: request, model: upstream.Model{Prefix: prefixOf(x), Name: request.Model}}).dispatch()
	case source.Err != nil || x.route.interferes(x.proxy.cfg, x.api):
		x.fail(failure)
	default:
		passThrough(x, source)
	}
}

// readRequest reads the body within the limit and the budget. On failure, x.body holds what has been read.
func readRequest(x *exchange, source *http1.Body) (*rewrite.Request, *rewrite.Failure) {
	for b, limit := &x.body, int(x.proxy.cfg.MaxRequestBytes); ; {
		if max(source.Length, len(b.Bytes)) > limit {
			return nil, rewrite.Failf(rewrite.TooLarge, "the request is larger than %d bytes (TOOLMEND_MAX_REQUEST_BYTES)", limit)
		}
		if source.Done() {
			return rewrite.ReadRequest(x.api, b.Bytes)
		}
		if len(b.Bytes) == cap(b.Bytes) && !b.Grow(max(source.Length, min(2*len(b.Bytes), limit+1))) {
			return nil, rewrite.Failf(rewrite.Overloaded, "no memory is left for the request (TOOLMEND_MEMORY_BUDGET)")
		}
		n, err := source.Read(b.Bytes[len(b.Bytes):cap(b.Bytes)])
		b.Bytes = b.Bytes[:len(b.Bytes)+n]
		if err != nil && !source.Done() {
			return nil, cmp.Or(x.cancelled.Load(), uploadFailure(x, err))
		}
	}
}

func uploadFailure(x *exchange, err error) *rewrite.Failure {
	switch {
	case errors.Is(err, http1.ErrNotTaken):
		return rewrite.Failf(rewrite.UpstreamIdle, "the upstream has taken none of the request for %v (TOOLMEND_IDLE_TIMEOUT)", x.route.IdleTimeout)
	case http1.IsTimeout(err):
		return rewrite.Failf(rewrite.ClientStalled, "the request's body stopped coming (TOOLMEND_CLIENT_TIMEOUT)")
	case errors.Is(err, http1.ErrFraming):
		return rewrite.Failf(rewrite.BadRequest, "the request's body has %v", err)
	}
	return rewrite.Failf(rewrite.ClientLeft, "the client left while it sent its request")
}

// maxPrefix bounds the prefixes that are told apart, since listings keep theirs.
const maxPrefix = 1 << 10

// prefixOf returns what stands before the API in the path of a chat request, as the client wrote it.
func prefixOf(x *exchange) string {
	path, _, _ := bytes.Cut(http1.Target(x.ctx), []byte("?"))
	prefix, isChat := bytes.CutSuffix(path, []byte("/chat/completions"))
	if !isChat || len(prefix) > maxPrefix {
		return ""
	}
	return string(bytes.TrimSuffix(prefix, []byte("/v1")))
}

// A planner plans the attempts of a request that has been read.
type planner struct {
	x       *exchange
	request *rewrite.Request
	model   upstream.Model
	plan    rewrite.Plan // of the attempt under way
	// lessons are this request's own. Another request can make the upstream forget at any moment, and without
	// them a refused request could be sent again for ever.
	lessons upstream.Lessons
}

func (p *planner) replan() {
	r := p.x.route
	var listing *servers.Listing
	if r.needsListing() {
		listing = r.upstream.Listing(&p.x.ctx.Request.Header, p.model.Prefix)
	}
	facts := r.upstream.Facts(listing, p.model)
	facts.Lessons |= p.lessons
	plan, why := r.plan(p.x.proxy.cfg, facts)
	p.plan = plan
	if why != "" {
		p.x.proxy.logChoice(&p.plan, why)
	}
}

// learn takes a lesson, and passes it on to other requests unless the server may have echoed its words from this
// one. The body must have been taken back; without it, only a lesson that needs no words is passed on.
func (p *planner) learn(lesson rewrite.Lesson) {
	p.lessons = p.lessons.With(lesson)
	if body := p.x.body.Bytes; lesson == rewrite.NeedsBan || body != nil && !rewrite.Quotes(body, lesson) {
		p.x.route.upstream.Learn(p.model, lesson)
	}
}

// dispatch chooses the handler, and sends the request.
func (p *planner) dispatch() {
	x := p.x
	if x.route.mayServe(x.api) && !p.request.Prefill() {
		p.replan()
	}
	switch plan := &p.plan; {
	case plan.Route != nil && x.api.Served(plan.Mode, x.route.Translate):
		p.startSession()
	case plan.Mode == config.ModeRepair && plan.Family != nil && servers.Of(plan.Server).NoParser != nil:
		x.handler = &refusable{relay: relay{x}, planner: p}
		x.send(http1.Request{Target: http1.Target(x.ctx)}, [][]byte{x.body.Bytes})
		x.body.Keep()
	default:
		x.handler = relay{x}
		x.send(http1.Request{Target: http1.Target(x.ctx)}, [][]byte{x.body.Bytes})
		x.body.Free()
	}
}

func (p *planner) startSession() {
	x := p.x
	x.outcome.Record = x.proxy.captures.Begin(x.api, x.body.Bytes)
	session, body, failure := rewrite.NewSession(p.request, x.body.Bytes, p.plan)
	if failure != nil {
		x.fail(failure)
		return
	}
	if &body[0] != &x.body.Bytes[0] {
		x.body.Replace(body)
	}
	if session.Streamed() {
		x.idle = x.route.IdleTimeout
	}
	if r := (reading{planner: p, session: session}); p.plan.Mode == config.ModeObserve {
		(&observe{relay: relay{x}, reading: r}).send()
	} else {
		(&mend{reading: r}).send()
	}
}
