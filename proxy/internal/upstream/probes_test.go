package upstream

import (
	"net/http"
	"net/http/httptest"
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
		u.Probe(s, new(fasthttp.RequestHeader))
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
