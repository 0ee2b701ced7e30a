package tracing

import (
	"bytes"
	"context"
	"slices"

	"github.com/valyala/fasthttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/rewrite"
)

// A Request is the span of a client's request, and those of its attempts. It belongs to one goroutine.
type Request struct {
	whole   *Span
	method  string
	outcome *report.Outcome

	attempt  *Span // nil between attempts
	attempts int
	retries  int // as many of the outcome's as attempts have told
}

// Begin continues the client's trace, or begins one. The outcome is read as the request goes on.
func (t *Tracer) Begin(h *fasthttp.RequestHeader, o *report.Outcome) *Request {
	if t == nil {
		return nil
	}
	method := methodOf(h)
	whole := begin(t.queue, t.traceOf(parentOf(h)), method, otlp.Span_SPAN_KIND_SERVER)
	whole.set(text("http.request.method", method), text("url.scheme", "http"), text("user_agent.original", string(h.UserAgent())))
	return &Request{whole: whole, method: method, outcome: o}
}

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE"}

func methodOf(h *fasthttp.RequestHeader) string {
	if i := slices.Index(methods, string(h.Method())); i >= 0 {
		return methods[i]
	}
	return "_OTHER"
}

// maxState is as much of a tracestate as W3C asks to have passed on. Every span holds a copy.
const maxState = 512

// parentOf returns the client's context, which is zero unless it has sent a valid one.
func parentOf(h *fasthttp.RequestHeader) trace.SpanContext {
	state := bytes.Join(h.PeekAll(http1.Tracestate), []byte(","))
	if len(state) > maxState {
		state = state[:max(bytes.LastIndexByte(state[:maxState+1], ','), 0)]
	}
	headers := propagation.MapCarrier{"traceparent": string(h.Peek(http1.Traceparent)), "tracestate": string(state)}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), headers))
}

// Span returns the request's own, as the parent of what is asked on its behalf.
func (r *Request) Span() *Span {
	if r == nil {
		return nil
	}
	return r.whole
}

// BeginAttempt begins the span of a trip to the upstream, and returns its Context. Like End, it is not for nil.
func (r *Request) BeginAttempt(path string, to *config.Upstream) *http1.TraceContext {
	r.attempt = r.whole.call("attempt", r.method, path, to)
	r.attempts++
	r.attempt.set(number("toolmend.attempt", r.attempts))
	if retries := r.outcome.Retries; len(retries) > r.retries {
		r.attempt.set(text("toolmend.retry.reason", retries[r.retries]))
		r.retries = len(retries)
	}
	return r.attempt.Context()
}

// Answered takes the upstream's status for the attempt under way.
func (r *Request) Answered(status int) {
	if r != nil {
		r.attempt.answered(status, fasthttp.StatusBadRequest)
	}
}

// EndAttempt ends the attempt under way, if there is one, with what has cut it short, if anything.
func (r *Request) EndAttempt(cut *rewrite.Failure) {
	if r == nil || r.attempt == nil {
		return
	}
	if cut != nil {
		r.attempt.failed(cut)
	}
	r.attempt.end()
	r.attempt = nil
}

// End ends a request whose outcome is complete, and puts the trace's id into that for the log. It is not for
// nil, so that its arguments are not made with traces off.
func (r *Request) End(route, path string) {
	o := r.outcome
	if r.whole.context.IsSampled() {
		if o.API != "" {
			r.whole.data.Name += " " + string(o.API)
		}
		r.whole.set(text("toolmend.route", route), text("url.path", path))
		r.whole.describe(o)
	}
	r.whole.end()
	o.Traceparent = []byte(r.whole.Context().Parent)
}
