package proxy

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/toolmend/toolmend/internal/standin"
	"github.com/toolmend/toolmend/rewrite"
)

const (
	clientTrace, clientSpan = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"
	clientParent            = "00-" + clientTrace + "-" + clientSpan + "-01"
)

// A span is one as a collector got it.
type span struct {
	name, trace, id, parent string
	// text has its attributes as key=value, its events and its status, each between spaces.
	text string
}

func (s span) header() string { return "00-" + s.trace + "-" + s.id + "-01" }

func readSpan(s *otlp.Span) span {
	text := " " + s.Kind.String() + " " + readAttributes(s.Attributes)
	for _, e := range s.Events {
		text += e.Name + "{" + readAttributes(e.Attributes) + "} "
	}
	text += s.Status.GetCode().String() + " " + s.Status.GetMessage() + " " + s.TraceState
	return span{s.Name, hex.EncodeToString(s.TraceId), hex.EncodeToString(s.SpanId), hex.EncodeToString(s.ParentSpanId), text}
}

func readAttributes(attributes []*common.KeyValue) (text string) {
	for _, a := range attributes {
		value := a.Value.GetStringValue()
		if n, ok := a.Value.Value.(*common.AnyValue_IntValue); ok {
			value = fmt.Sprint(n.IntValue)
		}
		for _, item := range a.Value.GetArrayValue().GetValues() {
			value += "[" + item.GetStringValue() + "]"
		}
		text += a.Key + "=" + value + " "
	}
	return text
}

type spans []span

func (all spans) named(t *testing.T, name string, n int) spans {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(all), func(s span) bool { return s.name != name })
	if len(found) != n {
		t.Fatalf("want %d spans named %q in %v", n, name, all)
	}
	return found
}

// startTraced is start with a collector. collect shuts the proxy down, which alone sends the spans.
func startTraced(t *testing.T, handler http.HandlerFunc, variables ...string) (r *rig, collect func() spans) {
	var mu sync.Mutex
	var got spans
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, q *http.Request) {
		var data otlp.TracesData
		body, _ := io.ReadAll(q.Body)
		if err := proto.Unmarshal(body, &data); err != nil {
			t.Error(err)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, s := range data.ResourceSpans[0].ScopeSpans[0].Spans {
			got = append(got, readSpan(s))
		}
	}))
	t.Cleanup(collector.Close)
	upstream := httptest.NewServer(handler)
	t.Cleanup(upstream.Close)
	environ := append([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_BSP_SCHEDULE_DELAY=3600000"}, variables...)
	r = startIn(t, environ, load(t, upstream.URL, "ACCESS_LOG=true", "STORE=none"), listen(t))
	return r, func() spans {
		r.settle()
		must(r, r.proxy.Shutdown(context.Background()))
		mu.Lock()
		defer mu.Unlock()
		return got
	}
}

func TestATraceHasTheRequestAndEachAttempt(t *testing.T) {
	s := server("tensorrt_llm", qwen, lostCall, wholeCall)
	r, collect := startTraced(t, withoutRecipes(s.handle))
	r.post(rewrite.Chat+"?key=SECRET", chatStream, append(credentials, "Traceparent: "+clientParent, "Tracestate: a=1,b=2")...).wantCall(t)
	all := collect()
	request, attempts := all.named(t, "POST /v1/chat/completions", 1)[0], all.named(t, "attempt", 2)
	equal(t, "the request's parent", request.parent, clientSpan)
	contains(t, request.text, "SPAN_KIND_SERVER", " http.response.status_code=200 ", " gen_ai.operation.name=chat ", " gen_ai.request.model=m ",
		" gen_ai.response.id=chatcmpl-7 ", " gen_ai.response.finish_reasons=[tool_calls] ", " gen_ai.usage.input_tokens=5 ", " gen_ai.usage.output_tokens=3 ",
		" toolmend.repair{toolmend.repair.kind=lost_arguments toolmend.repair.count=1 } ", "STATUS_CODE_UNSET", "a=1,b=2")
	for i, sent := range s.got(t, 2) {
		equal(t, "an attempt's parent", attempts[i].parent, request.id)
		equal(t, "the upstream's parents", fmt.Sprint(sent.header["Traceparent"]), "["+attempts[i].header()+"]")
		equal(t, "the upstream's states", fmt.Sprint(sent.header["Tracestate"]), "[a=1,b=2]")
		contains(t, attempts[i].text, "SPAN_KIND_CLIENT", fmt.Sprintf(" toolmend.attempt=%d ", i+1), " server.address=127.0.0.1 ", " http.response.status_code=200 ")
		equal(t, "it says why it was made", strings.Contains(attempts[i].text, " toolmend.retry.reason=lost_arguments "), i == 1)
	}
	equal(t, "the listing's parent", all.named(t, "ask /v1/models", 1)[0].parent, request.id)
	for _, s := range all {
		equal(t, "trace", s.trace, clientTrace)
	}
	lacks(t, fmt.Sprint(all), "SECRET", "high water", "Oban", "tide")
}

func TestProbesAreInTheTraceOfTheRequestThatBeganThem(t *testing.T) {
	server, parents := tensorRT(func(*standin.Options) {}), make(chan []string, 16)
	server.before = func(_ http.ResponseWriter, q *http.Request) { parents <- q.Header["Traceparent"] }
	r, collect := startTraced(t, server.ServeHTTP)
	r.post(rewrite.Chat, chatStream, "Traceparent: "+clientParent).wantCall(t)
	eventually(t, "the probes to end", func() bool { return r.model().Get("recipe").Exists() })
	all := collect()
	probe := all.named(t, "probe", 1)[0]
	contains(t, probe.text, " toolmend.recipe=named_choice ")
	contains(t, all[slices.IndexFunc(all, func(s span) bool { return s.id == probe.parent })].text, "SPAN_KIND_SERVER")
	var sent, want []string
	for _, s := range all {
		if s.parent == probe.id {
			sent, want = append(sent, await(t, "a probe", parents)...), append(want, s.header())
		}
	}
	if len(want) == 0 || len(parents) > 0 || !slices.Equal(sent, want) {
		t.Errorf("the upstream got the parents %q and %d more, want %q", sent, len(parents), want)
	}
}

func TestSpansSayWhatFailed(t *testing.T) {
	for name, c := range map[string]struct {
		answer           http.HandlerFunc
		request, attempt []string
	}{
		"a cut stream": {inTurn(emit(role, text("At")), die),
			[]string{"status_code=200 ", "error.type=upstream_cut ", "STATUS_CODE_ERROR"}, []string{"error.type=upstream_cut ", "STATUS_CODE_ERROR"}},
		"a refusal": {respond(429, `{"error":{"message":"SECRET"}}`),
			[]string{"status_code=429 ", "STATUS_CODE_UNSET"}, []string{"error.type=429 ", "STATUS_CODE_ERROR"}},
		"a server's error": {respond(500, `{"error":{"message":"SECRET"}}`),
			[]string{"status_code=500 ", "STATUS_CODE_ERROR"}, []string{"error.type=500 ", "STATUS_CODE_ERROR"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, collect := startTraced(t, withoutRecipes(server("someone", qwen, c.answer).handle))
			r.post(rewrite.Chat, chatStream)
			all := collect()
			contains(t, all.named(t, "POST /v1/chat/completions", 1)[0].text, c.request...)
			contains(t, all.named(t, "attempt", 1)[0].text, c.attempt...)
			lacks(t, fmt.Sprint(all), "SECRET")
		})
	}
}

func TestAClientCannotSpoilOrSwellSpans(t *testing.T) {
	s := server("someone", qwen, say("Hi"))
	r, collect := startTraced(t, withoutRecipes(s.handle))
	long, member := "x"+strings.Repeat("é", 2000), "="+strings.Repeat("v", 200)
	r.do("ODD", "/%FF"+long, "", "User-Agent: \xff"+long, "X-Request-Id: "+long, "Traceparent: 00-nonsense", "Tracestate: a=1").want(t, 200)
	r.post(rewrite.Chat, strings.Replace(chatPlain, `"m"`, quote(long), 1), "Traceparent: "+clientParent, "Tracestate: a"+member+",b"+member+",c"+member).want(t, 200)
	r.do(http.MethodGet, pathOf("resp_SECRETSECRETSECRETSECRET22"), "").want(t, 200) // without a store it goes up
	all, sent := collect(), s.got(t, 3)
	odd := all.named(t, "_OTHER", 1)[0]
	equal(t, "the parent in place of a bad one", odd.parent, "")
	contains(t, r.lines("request")[0], `"trace_id":"`+odd.trace+`"`)
	equal(t, "the state of a bad parent", sent[0].header.Get("Tracestate"), "")
	equal(t, "a long state", sent[1].header.Get("Tracestate"), "a"+member+",b"+member)
	contains(t, fmt.Sprint(all), "gen_ai.request.model=xéé", "user_agent.original=?xéé", "url.path=/v1/responses/{id} ")
	lacks(t, fmt.Sprint(all), strings.Repeat("é", 65), "SECRET")
}

func TestAnUnsampledTraceIsPassedOnAndNotSent(t *testing.T) {
	s := server("someone", qwen, say("Hi"))
	r, collect := startTraced(t, withoutRecipes(s.handle))
	r.post(rewrite.Chat, chatPlain, "Traceparent: 00-"+clientTrace+"-"+clientSpan+"-00").want(t, 200)
	equal(t, "spans", len(collect()), 0)
	parts := strings.Split(s.got(t, 1)[0].header.Get("Traceparent"), "-")
	equal(t, "the upstream's trace and flags", parts[1]+" "+parts[3], clientTrace+" 00")
}

func TestWithTracesOffTheirHeadersPass(t *testing.T) {
	s := server("someone", qwen, say("Hi"))
	r, collect := startTraced(t, withoutRecipes(s.handle), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
	r.post(rewrite.Chat, chatPlain, "Traceparent: "+clientParent, "Tracestate: not valid").want(t, 200)
	equal(t, "spans", len(collect()), 0)
	h := s.got(t, 1)[0].header
	equal(t, "headers", h.Get("Traceparent")+" "+h.Get("Tracestate"), clientParent+" not valid")
	contains(t, r.line("traces are off"), "warn", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc is not supported")
}

func TestNoRequestWaitsForTheCollector(t *testing.T) {
	g := newGate()
	collector := serve(t, g.wait, (*httptest.Server).Start)
	upstream := serve(t, server("someone", qwen, say("Hi")).handle, (*httptest.Server).Start)
	environ := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_BSP_MAX_QUEUE_SIZE=1", "OTEL_EXPORTER_OTLP_TIMEOUT=0", "OTEL_BSP_EXPORT_TIMEOUT=0"}
	r := startIn(t, environ, load(t, upstream.URL), listen(t))
	r.post(rewrite.Chat, chatPlain).want(t, 200)
	await(t, "a batch", g.reached)
	for range 5 {
		r.post(rewrite.Chat, chatPlain).want(t, 200)
	}
	r.settle()
	g.open()
	eventually(t, "the loss to be logged", func() bool { return len(r.lines("spans are being lost")) > 0 })
	contains(t, r.line("spans are being lost"), "OTEL_BSP_MAX_QUEUE_SIZE")
}
