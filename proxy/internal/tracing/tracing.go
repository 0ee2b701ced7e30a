// Package tracing makes OpenTelemetry spans of requests (request.go, outcome.go) and of what toolmend asks on their
// behalf (asks.go), if the standard variables ask for them (settings.go), and sends them to a collector (queue.go,
// otlp.go). With traces off, every Tracer, Request and Span is nil, and their methods do nothing.
//
// Contexts, their headers and the messages are OpenTelemetry's own packages, but its SDK is not linked. A program's
// code is resident whether it runs or not: with traces off, the SDK at 1.48 adds 0.9 MiB to an idle process before
// it has any exporter, and otlptracehttp links gRPC besides. This package adds 0.5 MiB in all.
package tracing

import (
	"crypto/rand"
	"encoding/binary"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
)

// A Tracer begins the traces of requests.
type Tracer struct {
	sampler sampler
	queue   *queue
}

// Start returns the tracer that the environment asks for, or nil. Variables that cannot be honoured are only logged,
// since a cluster may give them to every pod.
func Start(environ []string, version string, log *zap.Logger) *Tracer {
	e := readEnvironment(environ)
	s, err := e.settings(version)
	if err != nil {
		log.Warn("traces are off", zap.Error(err))
	}
	if s == nil {
		return nil
	}
	if ignored := e.ignored(); len(ignored) > 0 {
		log.Warn("some settings of traces are not supported, and are ignored", zap.Strings("settings", ignored))
	}
	log = log.With(zap.String("collector", s.collector.url.Host))
	log.Info("tracing")
	return &Tracer{s.sampler, startQueue(s.batches, newExporter(&s.collector, s.resource, version), log)}
}

// Close sends the spans that have ended, if the collector takes them soon.
func (t *Tracer) Close() {
	if t != nil {
		t.queue.close()
	}
}

// A sampler decides for a whole request.
type sampler struct {
	parentBased bool    // a client's decision stands
	ratio       float64 // of the other traces
}

// samples decides by the trace's id as the Go SDK does, so that services with one ratio keep the same traces.
func (s sampler) samples(parent trace.SpanContext, id trace.TraceID) bool {
	if s.parentBased && parent.IsValid() {
		return parent.IsSampled()
	}
	return binary.BigEndian.Uint64(id[8:])>>1 < uint64(s.ratio*(1<<63))
}

// traceOf returns the context that the spans of a request share: the client's trace or a new one, sampled or not.
func (t *Tracer) traceOf(parent trace.SpanContext) trace.SpanContext {
	id := parent.TraceID()
	if !parent.IsValid() {
		rand.Read(id[:])
	}
	return parent.WithTraceID(id).WithTraceFlags(parent.TraceFlags().WithSampled(t.sampler.samples(parent, id)))
}
