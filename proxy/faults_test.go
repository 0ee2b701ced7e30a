package proxy

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

func TestLeavingClientCancelsTheUpstream(t *testing.T) {
	for name, c := range map[string]struct {
		request, mode string
		begun         bool
	}{
		"in prefill":           {rawPost(rewrite.Chat, chatStream), "repair", false},
		"unstreamed":           {rawPost(rewrite.Chat, chatWhole), "repair", false},
		"buffered":             {rawPost(rewrite.Chat, chatStream), "buffer", false},
		"in mid-stream":        {rawPost(rewrite.Chat, chatStream), "reparse", true},
		"translated":           {rawPost(rewrite.Messages, messagesStream), "reparse", true},
		"observed":             {rawPost(rewrite.Chat, chatStream), "observe", true},
		"passed through":       {rawPost(rewrite.Chat, chatStream), "off", false},
		"after a stray CRLF":   {rawPost(rewrite.Chat, chatStream) + "\r\n", "repair", false},
		"in mid-pipeline":      {rawPost(rewrite.Chat, chatStream) + rawGet("/next"), "repair", false},
		"before its WebSocket": {upgrade, "repair", false},
		"speaking HTTP/1.0":    {strings.Replace(rawPost(rewrite.Chat, chatStream), "1.1", "1.0", 1), "repair", true},
		"reading another path": {rawGet("/events"), "repair", true},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGate()
			s := server("vllm", qwen, g.wait)
			if c.begun {
				s.answers[0] = inTurn(emit(role, text("High")), g.wait)
			}
			r := start(t, s.handle, "MODE="+c.mode)
			w := r.dial(c.request)
			if await(t, "the generation", g.reached); c.begun {
				w.open().until("High")
			}
			w.Close()
			await(t, "the cancellation", g.abandoned)
			r.failed(rewrite.ClientLeft)
			contains(t, r.line("request"), "info request failed")
			s.got(t, 1)
		})
	}
}

func TestLeavingAfterTheLastEventIsNoFailure(t *testing.T) {
	for _, mode := range []string{"repair", "observe"} {
		r := start(t, server("vllm", qwen, inTurn(say("Hi"), hang)).handle, "MODE="+mode)
		w := r.dial(rawPost(rewrite.Chat, chatStream))
		w.open().until("[DONE]")
		w.Close()
		r.failed()
	}
}

func TestLeavingATranslatedStreamBeforeTheUpstreamsDoneIsNoFailure(t *testing.T) {
	const usage = `data: {"id":"chatcmpl-7","model":"m","choices":[],"usage":{"prompt_tokens":5,"completion_tokens":3}}` + "\n\n"
	for _, api := range []rewrite.API{rewrite.Messages, rewrite.Responses} {
		r := start(t, server("vllm", qwen, inTurn(emit(role, text("Hi"), chunk("{}", `"stop"`), usage), hang)).handle, "TRANSLATE=messages,responses")
		w := r.dial(rawPost(api, streamRequests[api]))
		w.open().until(lastEvents[api])
		w.Close()
		r.failed()
	}
}

func TestStreamEndsThoughTheUpstreamsBodyDoesNot(t *testing.T) {
	r := start(t, server("vllm", qwen, inTurn(say(markup), hang)).handle)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	r.failed()
}

func TestClientThatStopsReadingIsDropped(t *testing.T) {
	for _, mode := range []string{"repair", "off"} {
		t.Run(mode, func(t *testing.T) {
			cancelled, flood := make(chan bool, 1), emit(text(strings.Repeat("wave ", 8<<10)))
			r := start(t, server("vllm", qwen, func(w http.ResponseWriter, q *http.Request) {
				for emit(role)(w, q); q.Context().Err() == nil; {
					flood(w, q)
				}
				cancelled <- true
			}).handle, "MODE="+mode, "CLIENT_TIMEOUT=200ms")
			w := r.dial(rawPost(rewrite.Chat, chatPlain))
			await(t, "the cancellation", cancelled)
			r.failed(rewrite.ClientStalled)
			w.reply().wantCut(t)
		})
	}
}

func TestClientThatStopsReadingTheLastWriteIsCounted(t *testing.T) {
	g := newGate()
	r := start(t, server("vllm", qwen, inTurn(g.wait, say(strings.Repeat("a", 12<<20)))).handle, "MODE=buffer", "KEEPALIVE=5ms", "CLIENT_TIMEOUT=200ms")
	r.dial(rawPost(rewrite.Chat, chatStream)).open()
	g.open()
	r.failed(rewrite.ClientStalled)
}

func TestClientThatStopsSendingGets408(t *testing.T) {
	for name, sent := range map[string]string{
		"in the head":     "POST /v1/chat/completions HTTP/1.1\r\nHost: t\r\n",
		"in a chat body":  strings.TrimSuffix(rawPost(rewrite.Chat, chatStream), "}"),
		"on another path": strings.TrimSuffix(rawPost("/other", chatStream), "}"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, echo, "CLIENT_TIMEOUT=200ms")
			w := r.dial(sent)
			w.reply().want(t, 408, "TOOLMEND_CLIENT_TIMEOUT")
			w.wantClosed()
			r.failed(rewrite.ClientStalled)
		})
	}
}

// The upstream's silence is measured in keep-alives.
func TestClientTimeoutDoesNotCutAQuietStream(t *testing.T) {
	t.Parallel()
	g := newGate()
	r := start(t, server("vllm", qwen, inTurn(g.wait, say(markup))).handle, "CLIENT_TIMEOUT=200ms", "KEEPALIVE=50ms")
	answer := r.dial(rawPost(rewrite.Chat, chatStream)).open().until(strings.Repeat(keepAlives[rewrite.Chat], 6))
	g.open()
	answer.rest().wantCall(t)
}

var (
	keepAlives  = map[rewrite.API]string{rewrite.Chat: ": keep-alive\n\n", rewrite.Messages: "event: ping\n", rewrite.Responses: "event: keepalive\n"}
	lastEvents  = map[rewrite.API]string{rewrite.Chat: "data: [DONE]", rewrite.Messages: "event: message_stop", rewrite.Responses: "event: response.completed"}
	errorEvents = map[rewrite.API]string{rewrite.Chat: `data: {"error":{`, rewrite.Messages: "event: error", rewrite.Responses: "event: response.failed"}
)

// eachStream runs a test for every API in every mode in which toolmend writes the stream.
func eachStream(t *testing.T, test func(t *testing.T, api rewrite.API, settings ...string)) {
	for _, mode := range []string{"auto", "repair", "buffer", "reparse"} {
		for api := range streamRequests {
			t.Run(mode+string(api), func(t *testing.T) {
				t.Parallel()
				test(t, api, "MODE="+mode, "TRANSLATE=messages,responses")
			})
		}
	}
}

func TestKeepAlivesGoOutBeforeTheUpstreamsStatus(t *testing.T) {
	eachStream(t, func(t *testing.T, api rewrite.API, settings ...string) {
		g := newGate()
		r := start(t, server("vllm", qwen, inTurn(g.wait, say(markup))).handle, append(settings, "KEEPALIVE=5ms")...)
		answer := r.dial(rawPost(api, streamRequests[api])).open().until(keepAlives[api])
		g.open()
		equal(t, "type", answer.rest().want(t, 200, "Oban", lastEvents[api]).header.Get("Content-Type"), http1.StreamType)
		r.failed()
	})
}

func TestFailureAfterAKeepAliveIsAnErrorEvent(t *testing.T) {
	eachStream(t, func(t *testing.T, api rewrite.API, settings ...string) {
		g := newGate()
		r := start(t, server("vllm", qwen, inTurn(g.wait, respond(503, `{"error":{"message":"engine is dead"}}`))).handle, append(settings, "KEEPALIVE=5ms")...)
		answer := r.dial(rawPost(api, streamRequests[api])).open().until(keepAlives[api])
		g.open()
		lacks(t, answer.rest().want(t, 200, errorEvents[api], "engine is dead").body, lastEvents[api])
		r.failed(rewrite.UpstreamError)
	})
}

func TestKeepAlivesGoOutWhileAllThatComesIsHeld(t *testing.T) {
	heard := make(chan struct{})
	r := start(t, server("vllm", qwen, func(w http.ResponseWriter, q *http.Request) {
		for emit(role, text(openCall))(w, q); q.Context().Err() == nil; {
			select {
			case <-heard:
				emit(text(markup[len(openCall):]), finish("stop"))(w, q)
				return
			default:
				emit(text("a"))(w, q)
			}
		}
	}).handle, "KEEPALIVE=10ms", "ARGUMENTS=whole", "MODE=reparse")
	answer := r.dial(rawPost(rewrite.Chat, chatStream)).open().until(role).until(keepAlives[rewrite.Chat] + keepAlives[rewrite.Chat])
	close(heard)
	answer.rest().want(t, 200, "Obaa", "[DONE]")
}

func TestSilenceBeforeTheStatusIs504(t *testing.T) {
	eachStream(t, func(t *testing.T, api rewrite.API, settings ...string) {
		r := start(t, server("vllm", qwen, hang).handle, append(settings, "IDLE_TIMEOUT=20ms")...)
		r.post(api, streamRequests[api]).want(t, 504, "TOOLMEND_IDLE_TIMEOUT")
		r.failed(rewrite.UpstreamIdle)
	})
}

func TestSilenceInAStreamIsAnErrorEventAfterTheHeldText(t *testing.T) {
	eachStream(t, func(t *testing.T, api rewrite.API, settings ...string) {
		r := start(t, server("vllm", qwen, inTurn(emit(role, text("Low. <tool")), hang)).handle, append(settings, "IDLE_TIMEOUT=150ms", "KEEPALIVE=10ms")...)
		got := r.post(api, streamRequests[api]).want(t, 200, keepAlives[api], "<tool", errorEvents[api], "TOOLMEND_IDLE_TIMEOUT")
		lacks(t, got.body, lastEvents[api])
		r.failed(rewrite.UpstreamIdle)
	})
}

func TestSilenceCutsAStreamThatPassesThrough(t *testing.T) {
	for mode, api := range map[string]rewrite.API{"off": rewrite.Chat, "observe": rewrite.Chat, "repair": rewrite.Messages} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := start(t, server("vllm", qwen, inTurn(emit(role), hang)).handle, "MODE="+mode, "IDLE_TIMEOUT=150ms", "KEEPALIVE=5ms")
			got := r.post(api, streamRequests[api])
			got.wantCut(t)
			equal(t, "body", got.body, role)
			r.failed(rewrite.UpstreamIdle)
		})
	}
}

// A stream that times out is the clock for the two requests that began before it.
func TestSilenceIsAllowedWhereNoModelsStreamWaits(t *testing.T) {
	g := newGate()
	r := start(t, server("vllm", qwen, inTurn(g.wait, say("Hi")), inTurn(emit(role), g.wait), hang).handle, "IDLE_TIMEOUT=30ms", "KEEPALIVE=5ms")
	whole := r.dial(rawPost(rewrite.Chat, chatWhole))
	await(t, "the generation", g.reached)
	other := r.dial(rawGet("/events")).open()
	contains(t, r.post(rewrite.Chat, chatStream).body, "upstream_idle")
	g.open()
	equal(t, "whole answer", whole.reply().want(t, 200).body, completion(`"content":"Hi"`, "stop"))
	equal(t, "other path", other.rest().want(t, 200).body, role)
}

func TestUpstreamThatDiesInACallGivesAnErrorEvent(t *testing.T) {
	for api, request := range streamRequests {
		r := start(t, server("vllm", qwen, inTurn(emit(role, text(openCall)), die)).handle, "MODE=reparse")
		lacks(t, r.post(api, request).want(t, 200, errorEvents[api]).body, lastEvents[api])
		r.failed(rewrite.UpstreamCut)
	}
}

// The log's hook is the one piece of foreign code that a request runs.
func TestPanicFailsOnlyItsRequest(t *testing.T) {
	panicAt := func(t *testing.T, s *script, choice int, settings ...string) *rig {
		u := serve(t, s.handle, (*httptest.Server).Start)
		return startWith(t, load(t, u.URL, settings...), listen(t), zap.Hooks(func(e zapcore.Entry) error {
			if e.Message == "mode chosen" {
				if choice--; choice == 0 {
					panic("boom")
				}
			}
			return nil
		}))
	}
	t.Run("before the status", func(t *testing.T) {
		r := panicAt(t, server("vllm", qwen, say(markup)), 1)
		lacks(t, r.post(rewrite.Chat, chatStream).want(t, 500, `"panic"`).body, "boom")
		contains(t, r.line("request"), "error request failed", "boom", "logChoice")
		r.post(rewrite.Chat, chatStream).wantCall(t)
		r.failed(rewrite.Panic)
	})
	t.Run("in the stream", func(t *testing.T) {
		g := newGate()
		r := panicAt(t, server("vllm", qwen, inTurn(g.wait, refuseTools), say(markup)), 2, "KEEPALIVE=5ms")
		answer := r.dial(rawPost(rewrite.Chat, chatStream)).open()
		g.open()
		answer.rest().wantCut(t)
		r.post(rewrite.Chat, chatStream).wantCall(t)
		r.failed(rewrite.Panic)
	})
}

type shortListener struct {
	net.Listener
	failures int
}

func (l *shortListener) Accept() (net.Conn, error) {
	if l.failures--; l.failures >= 0 {
		return nil, &net.OpError{Op: "accept", Err: os.NewSyscallError("accept4", syscall.EMFILE)}
	}
	return l.Listener.Accept()
}

func TestRunningOutOfDescriptorsDoesNotStopServing(t *testing.T) {
	u := serve(t, echo, (*httptest.Server).Start)
	r := startWith(t, load(t, u.URL), &shortListener{listen(t), 12})
	r.do("GET", "/", "").want(t, 200)
	equal(t, "warnings", len(r.lines("connections cannot be accepted")), 1)
}

func (r *rig) shutDown(ctx context.Context) <-chan error {
	r.askAdmin("/readyz").want(r, 200)
	stopped := make(chan error, 1)
	go func() { stopped <- r.proxy.Shutdown(ctx) }()
	eventually(r, "the drain to begin", r.proxy.draining.Load)
	return stopped
}

func TestDrainFailsReadinessAndGoesOnAccepting(t *testing.T) {
	r := start(t, echo, "DRAIN_DELAY=1h")
	ctx, end := context.WithCancel(t.Context())
	stopped := r.shutDown(ctx)
	r.askAdmin("/readyz").want(t, 503, "draining")
	r.askAdmin("/healthz").want(t, 200)
	w := r.dial(rawGet("/late"))
	w.reply().want(t, 200)
	w.wantClosed()
	end()
	must(t, await(t, "the end of the drain", stopped))
}

func TestDrainFinishesOpenStreamsAndClosesIdleConnections(t *testing.T) {
	g := newGate()
	r := start(t, server("vllm", qwen, echo, inTurn(emit(role), g.wait, emit(text(markup), finish("stop")))).handle)
	idle := r.dial(rawGet("/"))
	idle.reply().want(t, 200)
	current := r.dial(rawPost(rewrite.Chat, chatStream)).open()
	old := r.dial(strings.Replace(rawPost(rewrite.Chat, chatStream), "1.1", "1.0", 1)).open()
	stopped := r.shutDown(t.Context())
	idle.wantClosed()
	r.askAdmin("/metrics").want(t, 200, `toolmend_open_streams{route="default"} 2`)
	equal(t, "has stopped", len(stopped), 0)
	g.open()
	current.rest().wantCall(t)
	old.rest().wantCall(t)
	must(t, await(t, "the end of the drain", stopped))
	r.failed()
}

func TestDrainFailsWhatIsOpenAtItsLimit(t *testing.T) {
	t.Parallel()
	g, begun := newGate(), inTurn(emit(role), hang)
	r := start(t, server("vllm", qwen, begun, begun, g.wait, webSocket(make(chan bool, 1))).handle, "DRAIN_TIMEOUT=20ms")
	stream := r.dial(rawPost(rewrite.Chat, chatStream)).open()
	other := r.dial(rawGet("/events")).open()
	whole := r.dial(rawPost(rewrite.Chat, chatWhole))
	await(t, "the generation", g.reached)
	tunnel := r.dial(upgrade)
	tunnel.reply().want(t, 101)
	tunnel.expect("hello")
	sending := r.dial(strings.TrimSuffix(rawPost(rewrite.Chat, chatWhole), "}"))
	eventually(t, "five open requests", func() bool { return r.metric(`open_requests{route="default"}`) == 5 })

	stopped := r.shutDown(t.Context())
	lacks(t, stream.rest().want(t, 200, `"code":"shutdown"`).body, "[DONE]")
	other.rest().wantCut(t)
	whole.reply().want(t, 503, "shutdown")
	sending.reply().want(t, 503, "shutdown")
	tunnel.wantClosed()
	must(t, await(t, "the end of the drain", stopped))
	r.failed(rewrite.Shutdown, rewrite.Shutdown, rewrite.Shutdown, rewrite.Shutdown, rewrite.Shutdown)
	contains(t, r.line("requests are still open"), `"requests":5`)
}

// A fullListener has no descriptor for a connection until another has been closed.
type fullListener struct {
	net.Listener
	room atomic.Int32
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error { c.closed(); return c.Conn.Close() }

func (l *fullListener) Accept() (net.Conn, error) {
	if l.room.Load() == 0 {
		return nil, &net.OpError{Op: "accept", Err: os.NewSyscallError("accept4", syscall.EMFILE)}
	}
	conn, err := l.Listener.Accept()
	l.room.Add(-1)
	return countedConn{conn, sync.OnceFunc(func() { l.room.Add(1) })}, err
}

func TestIdleClientsAndNoOthersGiveWayWhenDescriptorsRunOut(t *testing.T) {
	g, l := newGate(), &fullListener{Listener: listen(t)}
	l.room.Store(3)
	u := serve(t, server("vllm", qwen, inTurn(emit(role), g.wait, emit(text(markup), finish("stop"))), say(markup)).handle, (*httptest.Server).Start)
	r := startWith(t, load(t, u.URL), l)
	stream := r.dial(rawPost(rewrite.Chat, chatStream)).open()
	halfHead := r.dial("POST /")
	for range 4 {
		r.dial(rawPost(rewrite.Chat, chatStream)).reply().wantCall(t)
	}
	halfHead.reply().want(t, 503, "descriptor")
	g.open()
	stream.rest().wantCall(t)
}

func TestCommentsAloneAreSilence(t *testing.T) {
	for _, mode := range []string{"repair", "observe", "off"} {
		for _, pause := range []time.Duration{0, time.Millisecond} {
			r := start(t, server("vllm", qwen, inTurn(emit(role), func(w http.ResponseWriter, q *http.Request) {
				for ; q.Context().Err() == nil; time.Sleep(pause) {
					emit(": pi")(w, q)
					emit("ng\n\n")(w, q)
				}
			})).handle, "IDLE_TIMEOUT=100ms", "MODE="+mode)
			r.post(rewrite.Chat, chatStream)
			r.failed(rewrite.UpstreamIdle)
		}
	}
}
