package tracing

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/valyala/fasthttp"
	"go.opentelemetry.io/otel/trace"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/protobuf/proto"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/proxy/internal/report"
)

// variables takes them between spaces and without OTEL_, and with OTLP_ for EXPORTER_OTLP_.
func variables(short string) (environ []string) {
	for _, v := range strings.Fields(short) {
		environ = append(environ, "OTEL_"+strings.Replace(v, "OTLP_", "EXPORTER_OTLP_", 1))
	}
	return environ
}

func read(t *testing.T, short string) *settings {
	t.Helper()
	s, err := readEnvironment(variables(short)).settings("v1")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func check[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestWhereSpansGo(t *testing.T) {
	for short, want := range map[string]string{
		"":                                  "",
		"SERVICE_NAME=a OTLP_PROTOCOL=grpc": "",
		"OTLP_ENDPOINT= OTLP_METRICS_ENDPOINT=http://c":           "",
		"OTLP_ENDPOINT=http://c SDK_DISABLED=True":                "",
		"OTLP_ENDPOINT=bad TRACES_EXPORTER=none":                  "",
		"TRACES_EXPORTER=otlp":                                    "http://localhost:4318/v1/traces",
		"OTLP_ENDPOINT=http://c:1 SDK_DISABLED=false":             "http://c:1/v1/traces",
		"OTLP_ENDPOINT=https://c/a/ TRACES_EXPORTER=console,otlp": "https://c/a/v1/traces",
		"OTLP_ENDPOINT=http://c OTLP_TRACES_ENDPOINT=http://d/a":  "http://d/a",

		"OTLP_ENDPOINT=http://c OTLP_PROTOCOL=grpc OTLP_TRACES_PROTOCOL=http/protobuf": "http://c/v1/traces",
	} {
		got := ""
		if s := read(t, short); s != nil {
			got = s.collector.url.String()
		}
		check(t, short, got, want)
	}
}

func TestABadVariableIsNamedAndTurnsTracesOff(t *testing.T) {
	for _, bad := range []string{
		"TRACES_EXPORTER=zipkin", "OTLP_PROTOCOL=grpc", "OTLP_TRACES_PROTOCOL=http/json", "OTLP_ENDPOINT=c:4317", "OTLP_TRACES_ENDPOINT=http://a:SECRET@c:x",
		"OTLP_HEADERS=SECRET", "OTLP_HEADERS=a=SECRET%0A", "OTLP_HEADERS=Authorization:SECRET==", "OTLP_TIMEOUT=5s", "OTLP_COMPRESSION=zstd",
		"OTLP_CERTIFICATE=missing.pem", "OTLP_CERTIFICATE=tracing.go", "OTLP_CLIENT_CERTIFICATE=a.pem", "RESOURCE_ATTRIBUTES=a=%FF",
		"TRACES_SAMPLER=xray", "TRACES_SAMPLER_ARG=NaN", "TRACES_SAMPLER_ARG=2", "BSP_MAX_QUEUE_SIZE=-1", "BSP_MAX_EXPORT_BATCH_SIZE=0", "BSP_SCHEDULE_DELAY=0",
	} {
		core, logs := observer.New(zap.DebugLevel)
		check(t, bad, Start(variables("OTLP_ENDPOINT=http://127.0.0.1:0 TRACES_SAMPLER=traceidratio "+bad), "v1", zap.New(core)), nil)
		name, _, _ := strings.Cut(variables(bad)[0], "=")
		if said := lines(logs); !strings.HasPrefix(said, "traces are off") || !strings.Contains(said, name) || strings.Contains(said, "SECRET") {
			t.Errorf("%s: the log has %q", bad, said)
		}
	}
}

func lines(logs *observer.ObservedLogs) (text string) {
	for _, entry := range logs.All() {
		text += fmt.Sprintln(entry.Message, entry.ContextMap())
	}
	return text
}

func TestWhatIsIgnoredIsNamed(t *testing.T) {
	e := readEnvironment(variables("TRACES_EXPORTER=otlp,console PROPAGATORS=tracecontext,baggage,b3 SPAN_EVENT_COUNT_LIMIT=1 SERVICE_NAME=a"))
	check(t, "ignored", fmt.Sprint(e.ignored()), "[OTEL_PROPAGATORS=b3 OTEL_SPAN_EVENT_COUNT_LIMIT OTEL_TRACES_EXPORTER=console]")
}

func TestLimitsAndTheResource(t *testing.T) {
	for short, want := range map[string]string{
		"": "10s {2048 512 5000000000} map[service.name:toolmend service.version:v1]",
		"OTLP_TIMEOUT=0 BSP_MAX_QUEUE_SIZE=9 RESOURCE_ATTRIBUTES=service.name=a,b=c%2Cd+":                                         "30s {9 9 5000000000} map[b:c,d+ service.name:a service.version:v1]",
		"BSP_EXPORT_TIMEOUT=7 BSP_SCHEDULE_DELAY=1 BSP_MAX_EXPORT_BATCH_SIZE=3 SERVICE_NAME=b RESOURCE_ATTRIBUTES=service.name=a": "7ms {2048 3 1000000} map[service.name:b service.version:v1]",
	} {
		s := read(t, "TRACES_EXPORTER=otlp "+short)
		check(t, short, fmt.Sprint(s.collector.timeout, s.batches, s.resource), want)
	}
}

func TestSamplers(t *testing.T) {
	low, high := trace.TraceID{8: 0x3f}, trace.TraceID{8: 0x40}
	unsampled := trace.SpanContext{}.WithTraceID(low).WithSpanID(trace.SpanID{1})
	sampled := unsampled.WithTraceID(high).WithTraceFlags(trace.FlagsSampled)
	for name, want := range map[string][4]bool{ // a low and a high new trace; a client's low unsampled and high sampled one
		"":                         {true, true, false, true},
		"always_on":                {true, true, true, true},
		"ALWAYS_OFF":               {false, false, false, false},
		"parentbased_always_off":   {false, false, false, true},
		"traceidratio":             {true, false, true, false},
		"parentbased_traceidratio": {true, false, false, true},
	} {
		s, none := read(t, "TRACES_EXPORTER=otlp TRACES_SAMPLER_ARG=0.25 TRACES_SAMPLER="+name).sampler, trace.SpanContext{}
		check(t, name, [4]bool{s.samples(none, low), s.samples(none, high), s.samples(unsampled, low), s.samples(sampled, high)}, want)
	}
}

func TestOffAllocatesNothing(t *testing.T) {
	var h fasthttp.RequestHeader
	var o report.Outcome
	var to config.Upstream
	off := Start(nil, "v1", zap.NewNop())
	check(t, "allocations", testing.AllocsPerRun(10, func() {
		r := off.Begin(&h, &o)
		r.Answered(200)
		r.EndAttempt(nil)
		r.Span().Ask("GET", "/v1/models", &to).EndAsk(200, nil)
		r.Span().Probe("m").EndProbe(nil, false)
	}), 0)
}

func serveRequests(tracer *Tracer, n int) {
	for range n {
		tracer.Begin(new(fasthttp.RequestHeader), new(report.Outcome)).End("default", "/")
	}
}

func TestBatchesGoOverTLSWithHeadersAndGzip(t *testing.T) {
	got := make(chan string, 8)
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, q *http.Request) {
		var data otlp.TracesData
		unpacked, err := gzip.NewReader(q.Body)
		if err == nil {
			body, _ := io.ReadAll(unpacked)
			err = proto.Unmarshal(body, &data)
		}
		if err != nil {
			t.Error(err)
			return
		}
		got <- fmt.Sprint(q.URL.Path, " ", q.Header.Get("Authorization"), " ", q.Header.Get("Content-Encoding"), " ", len(data.ResourceSpans[0].ScopeSpans[0].Spans))
	}))
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "ca.pem")
	check(t, "error", os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600), nil)
	tracer := Start(append(variables("OTLP_HEADERS=authorization=Basic%20a+b== OTLP_COMPRESSION=gzip BSP_MAX_EXPORT_BATCH_SIZE=2 BSP_SCHEDULE_DELAY=3600000 OTLP_ENDPOINT="+server.URL),
		"OTEL_EXPORTER_OTLP_CERTIFICATE="+roots), "v1", zap.NewNop())
	serveRequests(tracer, 3)
	check(t, "a full batch", <-got, "/v1/traces Basic a+b== gzip 2")
	tracer.Close()
	close(got)
	check(t, "the last batch", <-got, "/v1/traces Basic a+b== gzip 1")
}

func TestOnlyAPassingRefusalIsSentAgain(t *testing.T) {
	for status, want := range map[int]string{503: "2 <nil>", 400: "1 the collector answers with status 400", 307: "1 the collector answers with status 307"} {
		var posts atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if posts.Add(1) == 1 {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
			}
		}))
		err := newExporter(&read(t, "OTLP_ENDPOINT="+server.URL).collector, nil, "v1").export(context.Background(), nil)
		server.Close()
		check(t, "posts and error", fmt.Sprint(posts.Load(), " ", err), want)
	}
}

func TestAnOutageIsLoggedAtItsStartAndItsEnd(t *testing.T) {
	var posts atomic.Int32
	ended := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if n := posts.Add(1); n <= 3 {
			w.WriteHeader(http.StatusUnauthorized)
		} else if n == 5 {
			close(ended)
		}
	}))
	defer server.Close()
	core, logs := observer.New(zap.DebugLevel)
	tracer := Start(variables("BSP_MAX_EXPORT_BATCH_SIZE=1 OTLP_TRACES_ENDPOINT="+server.URL+"/?key=SECRET"), "v1", zap.New(core))
	serveRequests(tracer, 5)
	<-ended
	tracer.Close()
	check(t, "log", strings.ReplaceAll(lines(logs), server.Listener.Addr().String(), "c"), "tracing map[collector:c]\n"+
		"spans are being lost map[collector:c error:the collector answers with status 401]\nthe collector gets all spans again map[collector:c lost:3]\n")
}

func TestASilentCollectorDoesNotKeepTheProcess(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer server.Close()
	defer close(release)
	core, logs := observer.New(zap.WarnLevel)
	tracer := Start(variables("OTLP_TIMEOUT=0 BSP_EXPORT_TIMEOUT=0 OTLP_ENDPOINT="+server.URL), "v1", zap.New(core))
	serveRequests(tracer, 1)
	tracer.Close()
	check(t, "warnings", logs.FilterMessage("spans are being lost").Len(), 1)
}
