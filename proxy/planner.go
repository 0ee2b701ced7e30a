package proxy

import (
	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/upstream"
	"github.com/toolmend/toolmend/rewrite"
)

// A planner plans the attempts of a request that has been read.
type planner struct {
	x       *exchange
	request *rewrite.Request
	model   upstream.Model
	packed  budget.Body       // the client's bytes, if they are compressed, until the first attempt has gone
	plan    rewrite.Plan      // of the attempt under way
	subject *upstream.Subject // nil if the model is not probed
	// lessons are this request's own. Another request can make the upstream forget at any moment, and without
	// them a refused request could be sent again for ever.
	lessons  upstream.Lessons
	lacksAPI bool // the upstream is known not to have the client's
	ways
	storing
}

func (p *planner) replan() {
	r := p.x.route
	var listing *servers.Listing
	if r.needsListing() {
		listing = r.upstream.Listing(&p.x.ctx.Request.Header, p.model.Prefix, p.x.trace.Span())
	}
	facts := r.upstream.Facts(listing, p.model)
	facts.Lessons |= p.lessons
	p.subject = r.subject(p.x.proxy.cfg, facts)
	if p.subject != nil && p.request.WantsRawText() {
		facts.Findings = r.upstream.Probe(p.subject, &p.x.ctx.Request.Header, p.x.trace.Span())
	} else if p.subject != nil {
		facts.Findings, _ = r.upstream.Findings(p.subject)
	}
	plan, why := r.plan(p.x.proxy.cfg, facts)
	p.plan = plan
	p.lacksAPI = p.x.api != rewrite.Chat && facts.Lessons.Has(p.x.api.Lacked())
	if facts.Findings.Recipe() != "" {
		p.plan.Upstream = &upstream.Side{Upstream: r.upstream, Prefix: p.model.Prefix, Client: &p.x.ctx.Request.Header, Span: p.x.trace.Span()}
	}
	p.plan.Memory, p.plan.Stores = &p.x.held, p.stored.Keeps
	if why != "" {
		p.x.proxy.logChoice(&p.plan, why)
	}
}

// learn takes a lesson, and passes it on to other requests unless the server may have echoed its words from this
// one. The body must have been taken back; without it, only a lesson that needs no words is passed on.
func (p *planner) learn(lesson rewrite.Lesson) {
	if lesson == rewrite.DoubtsRecipe {
		if p.subject != nil { // the model may have left the listing since the recipe failed
			p.x.route.upstream.Doubt(p.subject)
		}
		return
	}
	p.lessons = p.lessons.With(lesson)
	if body := p.x.body.Bytes; lesson == rewrite.NeedsBan || body != nil && !rewrite.Quotes(body, lesson) {
		p.x.route.upstream.Learn(p.model, lesson)
	}
}

// dispatch chooses the handler, and sends the request.
func (p *planner) dispatch() {
	x := p.x
	if x.route.mayServe(x.api) {
		p.replan()
	}
	if p.serves() {
		p.startSession()
	} else {
		p.pass(nil)
	}
}

func (p *planner) sendUntouched() {
	body := p.x.body.Bytes
	if p.packed.Bytes != nil {
		body = p.packed.Bytes
	}
	p.x.send(http1.Request{Target: http1.Target(p.x.ctx)}, [][]byte{body})
}

func (p *planner) startSession() {
	x := p.x
	if x.api != rewrite.Chat && !x.held.Reserve(workCopies*len(x.body.Bytes)) {
		x.fail(noRoom())
		return
	}
	x.outcome.Record = x.proxy.captures.Begin(x.api, x.body.Bytes)
	session, body, failure := rewrite.NewSession(p.request, x.body.Bytes, p.plan)
	switch {
	case failure != nil:
		p.refuse(failure)
		return
	case session.Lossy() && p.mayPass():
		p.pass(nil)
		return
	case p.request.Prefill():
		p.passLeg(session, body)
		return
	}
	if !p.holdInput() {
		x.fail(noRoom())
		return
	}
	if &body[0] != &x.body.Bytes[0] {
		x.body.Replace(body)
	}
	r := reading{planner: p, session: session, fromRequest: session.Held() + p.input.Held()}
	x.held.Owe(r.fromRequest + 2*x.outcome.Record.Size())
	if p.plan.Mode == config.ModeObserve {
		(&observe{relay: relay{x}, reading: r}).send()
	} else {
		(&mend{reading: r}).send()
	}
}
