package tracing

import (
	"net"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/rewrite"
)

// Probe begins the span of a model's probes.
func (s *Span) Probe(model string) *Span {
	if s == nil {
		return nil
	}
	probe := begin(s.queue, s.context, "probe", otlp.Span_SPAN_KIND_INTERNAL)
	probe.set(text("gen_ai.request.model", model))
	return probe
}

// EndProbe ends it. The findings may be nil.
func (s *Span) EndProbe(found *rewrite.Findings, denied bool) {
	if s != nil {
		s.set(text("toolmend.recipe", found.Recipe()), flag("toolmend.probe.denied", denied))
		s.end()
	}
}

// Ask begins the span of a request of toolmend's own.
func (s *Span) Ask(method, path string, to *config.Upstream) *Span {
	if s == nil {
		return nil
	}
	return s.call("ask "+endpoint(path), method, path, to)
}

// EndAsk ends it, with the answer's status or else an error.
func (s *Span) EndAsk(status int, err error) {
	if s == nil {
		return
	}
	if err != nil {
		s.fail("_OTHER", "no answer could be read") // the error may quote one
	} else {
		s.answered(status, fasthttp.StatusBadRequest)
	}
	s.end()
}

// endpoint leaves out the prefix that a client has chosen, since backends index spans by their names.
func endpoint(path string) string {
	at := strings.LastIndex(path, "/v1/")
	if at < 0 {
		at = strings.LastIndexByte(path, '/')
	}
	return bounded(path[max(at, 0):])
}

// call begins the span of any request to the upstream.
func (s *Span) call(name, method, path string, to *config.Upstream) *Span {
	call := begin(s.queue, s.context, name, otlp.Span_SPAN_KIND_CLIENT)
	call.set(text("http.request.method", method), text("url.path", path), text("server.address", to.Address))
	if host, port, err := net.SplitHostPort(to.Address); err == nil && to.Network == "tcp" {
		n, _ := strconv.Atoi(port) // config has checked it
		call.set(text("server.address", host), number("server.port", n))
	}
	return call
}
