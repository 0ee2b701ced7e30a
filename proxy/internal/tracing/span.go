package tracing

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/rewrite"
)

// A Span is a piece of work within a trace. Any goroutine may begin a child of it, even after its end.
type Span struct {
	queue   *queue
	context trace.SpanContext
	data    *otlp.Span // the queue's from the end on
}

// begin begins a span below the one that the context names, if it names one.
func begin(q *queue, parent trace.SpanContext, name string, kind otlp.Span_SpanKind) *Span {
	var id trace.SpanID
	rand.Read(id[:])
	traceID, parentID := parent.TraceID(), parent.SpanID()
	data := &otlp.Span{
		TraceId: traceID[:], SpanId: id[:], TraceState: parent.TraceState().String(), Name: name, Kind: kind, StartTimeUnixNano: now(),
		Flags: uint32(parent.TraceFlags()) | uint32(otlp.SpanFlags_SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK),
	}
	if parentID.IsValid() {
		data.ParentSpanId = parentID[:]
	}
	if parent.IsRemote() {
		data.Flags |= uint32(otlp.SpanFlags_SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK)
	}
	return &Span{q, parent.WithSpanID(id).WithRemote(false), data}
}

func now() uint64 { return uint64(time.Now().UnixNano()) }

func (s *Span) end() {
	if s.context.IsSampled() {
		s.data.EndTimeUnixNano = max(now(), s.data.StartTimeUnixNano) // the clock may have been set back
		s.queue.add(s.data)
	}
}

// Context returns the headers that make the span the parent of the upstream's, or nil to leave the client's.
func (s *Span) Context() *http1.TraceContext {
	if s == nil {
		return nil
	}
	headers := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(trace.ContextWithSpanContext(context.Background(), s.context), headers)
	return &http1.TraceContext{Parent: headers["traceparent"], State: headers["tracestate"]}
}

// set gives the span attributes, but for those that are nil.
func (s *Span) set(attributes ...*common.KeyValue) {
	for _, a := range attributes {
		if a != nil {
			s.data.Attributes = append(slices.DeleteFunc(s.data.Attributes, func(old *common.KeyValue) bool { return old.Key == a.Key }), a)
		}
	}
}

// answered notes an HTTP status, which is an error from the given one on.
func (s *Span) answered(status, firstError int) {
	s.set(number("http.response.status_code", status))
	if status >= firstError {
		s.fail(strconv.Itoa(status), "")
	}
}

// failed notes a failure. One that the client has caused is no error of the span's.
func (s *Span) failed(f *rewrite.Failure) {
	s.set(text("toolmend.failure", f.Reason))
	if f.Status() >= fasthttp.StatusInternalServerError {
		s.fail(string(f.Reason), f.Detail)
	}
}

func (s *Span) fail(kind, detail string) {
	s.set(text("error.type", kind))
	s.data.Status = &otlp.Status{Code: otlp.Status_STATUS_CODE_ERROR, Message: bounded(detail)}
}

// text returns nil for an empty value.
func text[T ~string](key string, value T) *common.KeyValue {
	if value == "" {
		return nil
	}
	return &common.KeyValue{Key: key, Value: stringValue(bounded(string(value)))}
}

// bounded makes anybody's words fit for a span. One string that is not UTF-8 would spoil its whole batch.
func bounded(words string) string { return strings.ToValidUTF8(report.Clip(words), "?") }

func stringValue(value string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: value}}
}

func texts(key string, values []string) *common.KeyValue {
	list := new(common.ArrayValue)
	for _, value := range values {
		list.Values = append(list.Values, stringValue(bounded(value)))
	}
	return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: list}}}
}

func number(key string, value int) *common.KeyValue {
	return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: int64(value)}}}
}

func seconds(key string, value time.Duration) *common.KeyValue {
	return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_DoubleValue{DoubleValue: value.Seconds()}}}
}

// flag returns nil for false.
func flag(key string, value bool) *common.KeyValue {
	if !value {
		return nil
	}
	return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_BoolValue{BoolValue: true}}}
}
