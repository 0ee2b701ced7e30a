package proxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/internal/generated"
	"github.com/toolmend/toolmend/proxy/internal/upstream"
	"github.com/toolmend/toolmend/rewrite"
)

func TestProbesDoNotAskTheUpstream(t *testing.T) {
	r := start(t, die)
	r.askAdmin("/healthz").want(t, 200, "ok")
	r.askAdmin("/readyz").want(t, 200, "ok")
	r.askAdmin("/routes").want(t, 200)
	r.askAdmin("/v1/models").want(t, 404, "/metrics")
	equal(t, "connections to the upstream", r.upstream.conns.Load(), 0)
}

func TestReadyPathFollowsTheUpstream(t *testing.T) {
	var status atomic.Int32
	path := socketPath(t)
	r := startAt(t, "unix://"+path, "READY_PATH=/health")
	r.askAdmin("/readyz").want(t, 503, "asking the upstream")
	u := serveAt(t, path, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) })
	status.Store(500)
	r.askAdmin("/readyz").want(t, 503, "/health with 500")
	r.askAdmin("/healthz").want(t, 200)
	status.Store(200)
	r.dropConnections(u)
	r.askAdmin("/readyz").want(t, 200)
}

func TestReadinessWaitsLongerThanARequestForItsListing(t *testing.T) {
	t.Parallel()
	slow := func(http.ResponseWriter, *http.Request) { time.Sleep(upstream.AskTimeout + 100*time.Millisecond) }
	start(t, slow, "READY_PATH=/health").askAdmin("/readyz").want(t, 200)
}

func TestPprofIsOffByDefault(t *testing.T) {
	start(t, die).askAdmin("/debug/pprof/goroutine?debug=1").want(t, 404, "TOOLMEND_PPROF")
	start(t, die, "PPROF=true").askAdmin("/debug/pprof/goroutine?debug=1").want(t, 200, "goroutine profile")
}

func TestRoutesShowWhatWasDetected(t *testing.T) {
	r := start(t, server("tensorrt_llm", deepSeek, wholeCall).handle, "ROUTE_0_MODEL=x*", "ROUTE_0_MODE=reparse")
	const fields = "#.[name,mode,server,models.#.[id,family,mode]]"
	equal(t, "before", gjson.Get(r.askAdmin("/routes").body, fields+"|@ugly").Raw, `[["0","reparse","auto",[]],["default","auto","auto",[]]]`)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	equal(t, "after", gjson.Get(r.askAdmin("/routes").body, fields+"|@ugly").Raw,
		`[["0","reparse","trtllm",[["m","deepseek_v31","reparse"]]],["default","auto","trtllm",[["m","deepseek_v31","buffer"]]]]`)
}

var seriesName = regexp.MustCompile(`(?m)^toolmend_\S+`)

func TestEverySeriesExistsFromTheStart(t *testing.T) {
	r := start(t, server("vllm", qwen, crash, sayJSON, say(markup), die).handle, "ROUTE_0_PATH=/x")
	before := r.askAdmin("/metrics").want(t, 200, `version="v-test"`, "toolmend_budget_limit_bytes 2.68435456e+08", "\ngo_goroutines ").body
	for _, route := range []string{"0", "default"} {
		for _, kind := range rewrite.RepairKinds() {
			contains(t, before, fmt.Sprintf("toolmend_repairs_total{kind=%q,route=%q} 0\n", kind, route))
		}
	}
	for _, request := range []string{chatJSON, chatStream, chatStream, "not JSON"} {
		r.post(rewrite.Chat, request)
	}
	r.failed(rewrite.UpstreamCut, rewrite.BadRequest)
	after := r.askAdmin("/metrics").want(t, 200, `requests_total{code="2xx",route="default"} 2`, `requests_total{code="4xx",route="default"} 1`,
		`requests_total{code="5xx",route="default"} 1`, `hold_duration_seconds_count{route="default"} 2`).body
	equal(t, "series", fmt.Sprint(seriesName.FindAllString(after, -1)), fmt.Sprint(seriesName.FindAllString(before, -1)))
}

// Keep-alives are the clock that lets time pass.
func TestHoldIsTheProxysTimeAndNotTheModels(t *testing.T) {
	hold := func(begin, then string) float64 {
		begun, waited := newGate(), newGate()
		r := start(t, server("vllm", qwen, inTurn(emit(begin), begun.wait, emit(then), waited.wait, emit(text("s")), die)).handle, "KEEPALIVE=10ms")
		answer := r.dial(rawPost(rewrite.Chat, chatStream)).open().until(begin)
		begun.open()
		await(t, "the text to be sent", waited.reached)
		answer.until(strings.Repeat(keepAlives[rewrite.Chat], 4))
		waited.open()
		answer.rest()
		r.settle()
		return r.metric(`hold_duration_seconds{route="default"}`)
	}
	equal(t, "hold in prefill", hold("", ""), 0)
	equal(t, "half a marker is held", hold(role, text("<tool")) > 0, true)
}

//go:generate go test -run TestOperationsPageListsEveryMetricAndReason -update

func TestOperationsPageListsEveryMetricAndReason(t *testing.T) {
	const path = "../docs/operations.md"
	families, err := start(t, die).proxy.reporter.Registry.Gather()
	must(t, err)
	table := "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
	exists := map[string]bool{"toolmend_capture": true} // the key of a capture's version
	for _, family := range families {
		if name := family.GetName(); strings.HasPrefix(name, "toolmend_") {
			var labels []string
			for _, label := range family.Metric[0].Label {
				labels = append(labels, "`"+label.GetName()+"`")
			}
			exists[name] = true
			table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, strings.ToLower(family.GetType().String()), strings.Join(labels, ", "), family.GetHelp())
		}
	}
	generated.Table(t, path, "go generate ./proxy", table)
	page, err := os.ReadFile(path)
	must(t, err)
	for _, name := range regexp.MustCompile(`toolmend_[a-z_]+`).FindAllString(string(page), -1) {
		equal(t, name+" exists", exists[name], true)
	}
	for _, reason := range rewrite.Reasons() {
		contains(t, string(page), fmt.Sprintf("| `%s` | %d", reason, rewrite.Failf(reason, "").Status()))
	}
}

var credentials = []string{"Authorization: Bearer SECRET", "X-Api-Key: SECRET", "Cookie: a=SECRET"}

func TestOneLineForEachRepairedRetriedOrFailedRequest(t *testing.T) {
	const trace = "0af7651916cd43dd8448eb211c80319c"
	for name, c := range map[string]struct {
		answers []http.HandlerFunc
		want    []string
	}{
		"healthy":   {[]http.HandlerFunc{say("At noon in Oban.")}, nil},
		"refused":   {[]http.HandlerFunc{respond(429, "{}")}, nil},
		"repaired":  {[]http.HandlerFunc{say(markup)}, []string{"info request repaired", `"markup_in_content":1`, `"response_id":"chatcmpl-7"`, `"family":"qwen3"`}},
		"retried":   {[]http.HandlerFunc{lostCall, wholeCall}, []string{"info request retried", `"retries":["lost_arguments"]`, `"response_id":"chatcmpl-7"`}},
		"failed":    {[]http.HandlerFunc{respond(500, `{"error":{"message":"on high water"}}`)}, []string{"warn request failed", `"reason":"upstream_error"`, `"status":500`}},
		"broken":    {[]http.HandlerFunc{emit(role, chunk(`{"tool_calls":[`+entry(`{"port": "Ob`)+`]}`, "null"), finish("tool_calls"))}, []string{"warn request failed", `"reason":"broken_call"`}},
		"all three": {[]http.HandlerFunc{lostCall, die}, []string{"warn request failed", `"retries":["lost_arguments"]`, `"lost_arguments":1`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, server("tensorrt_llm", qwen, c.answers...).handle)
			r.post(rewrite.Chat+"?key=SECRET", chatStream, append(credentials, "X-Request-Id: req-9", "Traceparent: 00-"+trace+"-b7ad6b7169203331-01")...)
			if c.want == nil {
				equal(t, "lines", len(r.lines("request")), 0)
			} else {
				contains(t, r.line("request"), append(c.want, `"request_id":"req-9"`, `"trace_id":"`+trace, `"route":"default"`)...)
			}
			lacks(t, strings.Join(r.lines(""), "\n"), "SECRET", "high water", "Oban", "tide")
		})
	}
}

func TestRoutineCallsOfReparseAreLoggedOnlyForDebugging(t *testing.T) {
	for level, want := range map[zapcore.Level]int{zap.DebugLevel: 1, zap.InfoLevel: 0} {
		dir, upstream := t.TempDir(), serve(t, server("vllm", qwen, say(markup)).handle, (*httptest.Server).Start)
		r := startWith(t, load(t, upstream.URL, "MODE=reparse", "CAPTURE_DIR="+dir), listen(t), zap.IncreaseLevel(level))
		r.post(rewrite.Chat, chatStream).wantCall(t)
		equal(t, level.String()+" lines", len(r.lines("request")), want)
		captures, err := os.ReadDir(dir)
		must(t, err)
		equal(t, level.String()+" captures", len(captures), want)
	}
}

func TestRequestIDIsTheUpstreamsOrNewIfTheClientGaveNone(t *testing.T) {
	r := start(t, server("vllm", qwen, func(w http.ResponseWriter, q *http.Request) {
		w.Header().Set("X-Request-Id", "from-upstream")
		say(markup)(w, q)
	}, say(markup)).handle)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	lines := r.lines("request")
	contains(t, lines[0], `"request_id":"from-upstream"`)
	lacks(t, lines[1], `"request_id":""`, "from-upstream")
}

func TestInvalidHTTPIsLoggedWithoutItsBytes(t *testing.T) {
	for _, request := range []string{
		"GET /SECRET\r\nAuthorization: SECRET\r\n\r\n", "GET / HTTP/1.1\r\nHost: t\r\nAuthorization: SECRET\x01\r\n\r\n", "\x16\x03\x01 SECRET\r\n\r\n",
	} {
		r := start(t, die)
		w := r.dial(request)
		got := w.reply().want(t, 400, "not valid HTTP")
		w.wantClosed()
		lacks(t, got.body+r.line(""), "SECRET")
		r.failed(rewrite.BadRequest)
	}
}

func TestCaptureHoldsRepairedAndFailedRequestsWithoutCredentials(t *testing.T) {
	dir := t.TempDir()
	r := start(t, server("tensorrt_llm", qwen, say("Hi"), lostCall, wholeCall, inTurn(emit(role), die)).handle, "CAPTURE_DIR="+dir)
	var answers []string
	for range 3 {
		answers = append(answers, r.post(rewrite.Chat+"?key=SECRET", chatStream, credentials...).body)
	}
	lines := r.lines("request")
	files, err := os.ReadDir(dir)
	must(t, err)
	if len(files) != 2 || len(lines) != 2 {
		t.Fatalf("want two captures and two lines, got %v and %q", files, lines)
	}
	for i, want := range []string{"2 generations, failure , cut ", "1 generations, failure upstream_cut, cut upstream_cut"} {
		contains(t, lines[i], files[i].Name())
		data, err := os.ReadFile(filepath.Join(dir, files[i].Name()))
		must(t, err)
		lacks(t, string(data), "SECRET")
		record, err := capture.Read(data)
		must(t, err)
		equal(t, "request", string(record.Request), chatStream)
		equal(t, "answer", string(record.Answer), answers[i+1])
		contains(t, string(record.Generations[0].Body), role)
		equal(t, "summary", fmt.Sprintf("%d generations, failure %s, cut %s", len(record.Generations), record.Failure, record.Generations[0].Cut), want)
	}
}

func TestCaptureThatCannotBeWrittenHarmsNoRequest(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "captures")
	r := start(t, server("vllm", qwen, say(markup)).handle, "CAPTURE_DIR="+dir)
	must(t, os.Remove(dir))
	must(t, os.WriteFile(dir, nil, 0o600))
	r.post(rewrite.Chat, chatStream).wantCall(t)
	contains(t, r.line("request"), "capture_error")
	_, err := New(r.proxy.cfg, zap.NewNop(), "")
	contains(t, fmt.Sprint(err), "TOOLMEND_CAPTURE_DIR")
}
