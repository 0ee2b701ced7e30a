package proxy

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// Under TRANSLATE=auto a request has two ways: through the upstream's own API, or translated. It takes the second if
// the first cannot serve it, and each way once.

// ways is how those have gone for a request.
type ways struct {
	passed  bool             // it has gone to the upstream's own API
	missing *refusable       // that API's answer, if it was a 404 or 405
	refused *rewrite.Failure // the translation's refusal, if that came first
}

// chooses reports whether TRANSLATE leaves it to toolmend if the API is translated.
func (r *route) chooses(api rewrite.API) bool {
	active := r.Mode != config.ModeOff && r.Mode != config.ModeObserve
	return active && r.Translate.Auto && api != "" && api != rewrite.Chat
}

// renames reports whether a request that passes through gets another model's name.
func (r *route) renames(api rewrite.API) bool {
	return r.UpstreamModel != "" && api != "" && r.Mode != config.ModeOff && r.Mode != config.ModeObserve
}

// serves reports whether a session is to serve the request.
func (p *planner) serves() bool {
	x := p.x
	if p.plan.Route == nil {
		return false
	}
	hasFields := x.route.Defaults != "" || x.route.Overrides != "" // they are chat's
	needed := p.lacksAPI || p.missing != nil || hasFields || p.recalled
	return x.api.Served(p.plan.Mode, x.route.Translate) || needed && x.route.chooses(x.api)
}

// mayPass reports whether the upstream's own API is still a way.
func (p *planner) mayPass() bool {
	return p.x.route.chooses(p.x.api) && !p.passed && !p.lacksAPI && !p.recalled
}

// pass sends the request for an answer that the client gets as it is. body is nil for the client's own.
func (p *planner) pass(body [][]byte) {
	x, plan := p.x, &p.plan
	x.outcome.Record, p.passed = nil, true
	mayLackParser := plan.Mode == config.ModeRepair && x.route.Mode == config.ModeAuto && plan.Family != nil && servers.Of(plan.Server).NoParser != nil
	r := &refusable{relay: relay{x}, planner: p, forParser: mayLackParser, forRoute: x.route.chooses(x.api)}
	x.handler = r
	if body == nil && x.route.renames(x.api) {
		body = p.request.Renamed(x.body.Bytes, x.route.UpstreamModel)
	}
	if body == nil {
		p.sendUntouched()
	} else {
		x.send(http1.Request{Target: http1.Target(x.ctx), Rewritten: true}, body)
	}
	if r.forParser || r.forRoute {
		x.body.Keep()
	} else {
		r.giveUp()
	}
}

// passLeg sends a prefill leg shaped as its decode leg will be, since both must make the same prompt.
func (p *planner) passLeg(session *rewrite.Session, body []byte) {
	_, pieces := session.Shape(body) // in observe, the body itself
	if len(pieces) == 1 && &body[0] == &p.x.body.Bytes[0] {
		pieces = nil
	}
	p.pass(pieces)
}

// refuse takes the failure of a session that could not begin.
func (p *planner) refuse(f *rewrite.Failure) {
	switch {
	case f.Untranslatable() && p.mayPass():
		p.refused = f
		p.pass(nil)
	case p.missing != nil && !p.missing.onlyRoute:
		p.missing.relayRefusal(nil)
	default:
		p.x.fail(f)
	}
}

// answered notes what a session has shown, once the upstream has answered it.
func (p *planner) answered(s *rewrite.Session) {
	u := p.x.route.upstream
	if quirks := s.Quirks(); quirks != 0 {
		u.LearnQuirks(p.model, quirks)
	}
	if s.State() == rewrite.Done && p.missing != nil && p.missing.onlyRoute && p.x.api != rewrite.CountTokens {
		u.Learn(p.model, p.x.api.Lacked())
	}
}

// refusable is relay for a request that is served otherwise if the upstream refuses it in certain ways.
type refusable struct {
	relay
	planner   *planner
	forParser bool // for lack of a tool parser
	forRoute  bool // for lack of the API

	status    int
	refusal   []byte // the answer's body, so far
	onlyRoute bool   // the refusal is of the path, and not of a model or an id
}

const maxRefusal = 64 << 10

func (r *refusable) head(h *fasthttp.ResponseHeader) {
	r.status = h.StatusCode()
	awaited := r.forParser && r.status == fasthttp.StatusBadRequest || r.mayLackRoute()
	if !awaited || http1.Compressed(h.ContentEncoding()) && !r.mayLackRoute() {
		r.giveUp()
		r.relay.head(h)
	}
}

func (r *refusable) mayLackRoute() bool {
	return r.forRoute && (r.status == fasthttp.StatusNotFound || r.status == fasthttp.StatusMethodNotAllowed)
}

func (r *refusable) body(p []byte, _ time.Time) {
	r.refusal = append(r.refusal, p...)
	if len(r.refusal) > maxRefusal {
		r.giveUp()
		r.x.commit(http1.Chunked, false)
	}
}

func (r *refusable) end(cut *rewrite.Failure) {
	p := r.planner
	r.onlyRoute = r.mayLackRoute() && rewrite.LacksRoute(r.refusal)
	switch {
	case cut != nil:
		r.relayRefusal(cut)
	case p.refused != nil && r.onlyRoute:
		r.x.fail(p.refused)
	case r.mayLackRoute() && p.refused == nil && r.x.body.Take():
		p.missing = r
		p.dispatch()
	case rewrite.RefusesTools(r.refusal) && !p.lessons.Has(rewrite.LacksParser) && r.x.body.Take():
		p.learn(rewrite.LacksParser)
		p.dispatch()
	default:
		r.relayRefusal(nil)
	}
}

func (r *refusable) relayRefusal(cut *rewrite.Failure) {
	r.giveUp()
	r.relay.end(cut)
}

func (r *refusable) giveUp() {
	r.x.handler = r.relay
	r.x.body.Free()
	r.x.held.Set(0)
	r.x.reply.Append(r.refusal)
}

// askToWait gives a translated 429 the header without which Codex gives up.
func askToWait(h *fasthttp.ResponseHeader, api rewrite.API) {
	if api == rewrite.Responses && h.StatusCode() == fasthttp.StatusTooManyRequests && len(h.Peek(fasthttp.HeaderRetryAfter)) == 0 {
		h.Set(fasthttp.HeaderRetryAfter, "5")
	}
}
