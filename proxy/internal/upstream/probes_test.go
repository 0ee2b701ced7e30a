package upstream

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/rewrite"
)

func TestWhenAModelIsProbedAgain(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		http.NotFound(w, r)
	}))
	defer server.Close()
	cfg, err := config.Load([]string{"TOOLMEND_UPSTREAM=" + server.URL})
	if err != nil {
		t.Fatal(err)
	}
	u := New(cfg.Routes[0].Upstream, cfg, budget.New(0), zap.NewNop())
	s := &Subject{Plan: rewrite.Plan{Config: cfg, Route: cfg.Routes[0], Server: config.ServerTRTLLM, Family: parsers.Lookup("qwen3")}, Model: servers.Model{ID: "m"}}
	// after lets time pass for the subject, and reports whether a request then has it probed.
	after := func(d time.Duration) bool {
		if e, ok := u.probes.entries.Get(s.key()); ok {
			e.began, e.due = e.began.Add(-d), e.due.Add(-d)
		}
		before := asked.Load()
		u.Probe(s, new(fasthttp.RequestHeader), nil)
		for probing := true; probing; time.Sleep(time.Millisecond) {
			_, probing = u.Findings(s)
		}
		return asked.Load() > before
	}
	for i, step := range []struct {
		first func()
		wait  time.Duration
		want  bool
	}{
		{nil, 0, true}, {nil, 50 * time.Second, false}, {nil, 11 * time.Second, true},
		{nil, 100 * time.Second, false}, {nil, 21 * time.Second, true},
		{u.Forget, 0, false}, {nil, doubtInterval, true},
		{func() { s.Model.Root = "another" }, 0, true},
	} {
		if step.first != nil {
			step.first()
		}
		if got := after(step.wait); got != step.want {
			t.Errorf("step %d: probed %t", i, got)
		}
	}
}

func TestAModelThatIsReplacedWithoutASign(t *testing.T) {
	const (
		hermes = `<tool_call>\n{\"name\": \"tide_table\", \"arguments\": {\"harbour\": \"Wick\", \"days\": 2}}\n</tool_call>`
		xml    = `<tool_call>\n<function=tide_table>\n<parameter=harbour>\nWick\n</parameter>\n<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>`
		usage  = `,"finish_reason":"stop"}],"usage":{"prompt_tokens":5}}`
	)
	var call atomic.Value
	var generations atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Header.Get("Authorization") == "wrong":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/apply-template":
			fmt.Fprintf(w, `{"prompt":"Call the tool for the tides of Wick\n%s"}`, call.Load())
		case strings.Contains(string(body), `"stream":true`):
			fmt.Fprint(w, `data: {"choices":[{"index":0,"text":"So","delta":{"content":"So"}`+usage+"\n\ndata: [DONE]\n\n")
		default:
			generations.Add(1)
			fmt.Fprint(w, `{"choices":[{"index":0,"message":{"content":"So"}`+usage)
		}
	}))
	defer server.Close()
	cfg, err := config.Load([]string{"TOOLMEND_UPSTREAM=" + server.URL})
	if err != nil {
		t.Fatal(err)
	}
	u := New(cfg.Routes[0].Upstream, cfg, budget.New(0), zap.NewNop())
	s := &Subject{Plan: rewrite.Plan{Config: cfg, Route: cfg.Routes[0], Server: config.ServerLlamaCpp, Family: parsers.Lookup("kimi_k2")}, Model: servers.Model{ID: "m"}}
	for i, step := range []struct {
		call, key      string
		restart        bool
		pause, elapsed time.Duration // since the last request, and since anything was asked
		want           string        // the family that the request gets, the next one's, and how often it has been probed
	}{
		{call: hermes, want: "qwen3 qwen3 1"},
		{call: hermes, pause: longPause, want: "qwen3 qwen3 1"},
		{call: xml, want: "qwen3 qwen3 1"},
		{call: xml, key: "wrong", pause: longPause, want: "qwen3 qwen3 1"},
		{call: xml, pause: longPause, want: "qwen3_coder qwen3_coder 2"},
		{call: hermes, elapsed: listingAge, want: "qwen3_coder qwen3 3"},
		{call: xml, key: "wrong", restart: true, elapsed: doubtInterval, want: "qwen3 qwen3 3"},
		{call: xml, want: "qwen3 qwen3_coder 4"},
	} {
		call.Store(step.call)
		if e, ok := u.probes.entries.Get(s.key()); ok {
			e.used, e.started, e.began = time.Now().Add(-step.pause), e.started.Add(-step.elapsed), e.began.Add(-step.elapsed)
		}
		if step.restart {
			u.Forget()
		}
		var client fasthttp.RequestHeader
		if err := client.Read(bufio.NewReader(strings.NewReader("GET / HTTP/1.1\r\nHost: a\r\nAuthorization: " + step.key + "\r\n\r\n"))); err != nil {
			t.Fatal(err)
		}
		first := u.Probe(s, &client, nil)
		next, probing := u.Findings(s)
		for ; probing; next, probing = u.Findings(s) {
			time.Sleep(time.Millisecond)
		}
		if got := fmt.Sprint(first.Family.ID(), " ", next.Family.ID(), " ", generations.Load()); got != step.want {
			t.Errorf("step %d: %s, want %s (%s)", i, got, step.want, next.Reason)
		}
	}
}
