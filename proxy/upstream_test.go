package proxy

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// socketPath is short enough for a unix socket, which a path with the test's name may not be.
func socketPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "tm")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func serveAt(t *testing.T, path string, handler http.HandlerFunc) *upstreamServer {
	l, err := net.Listen("unix", path)
	must(t, err)
	return serve(t, handler, func(s *httptest.Server) {
		s.Listener.Close()
		s.Listener = l
		s.Start()
	})
}

// dropConnections closes the upstream's connections. On loopback the proxy's ends know of it when close returns.
func (r *rig) dropConnections(u *upstreamServer) {
	r.settle()
	u.CloseClientConnections()
}

func TestEveryKindOfUpstreamServesAndSurvivesStaleConnections(t *testing.T) {
	for name, begin := range map[string]func(*testing.T, http.HandlerFunc) (*upstreamServer, string){
		"http": func(t *testing.T, h http.HandlerFunc) (*upstreamServer, string) {
			u := serve(t, h, (*httptest.Server).Start)
			return u, u.URL
		},
		"https": func(t *testing.T, h http.HandlerFunc) (*upstreamServer, string) {
			u := serve(t, h, (*httptest.Server).StartTLS)
			return u, u.URL
		},
		"unix": func(t *testing.T, h http.HandlerFunc) (*upstreamServer, string) {
			path := socketPath(t)
			return serveAt(t, path, h), "unix://" + path
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := server("vllm", qwen, say(markup))
			u, address := begin(t, s.handle)
			r := startAt(t, address, "RECIPE=off")
			r.post(rewrite.Chat, chatStream).wantCall(t)
			r.post(rewrite.Chat, chatStream).wantCall(t)
			equal(t, "connections", u.conns.Load(), 1)
			r.dropConnections(u)
			r.post(rewrite.Chat, chatStream).wantCall(t)
			r.dropConnections(u)
			large := noise(1 << 20)
			r.do("POST", "/other", large).want(t, 200)
			equal(t, "upload", s.got(t, 4)[3].body == large, true)
			r.failed()
		})
	}
}

func TestCertificateForAnotherNameIsRefused(t *testing.T) {
	u := serve(t, echo, (*httptest.Server).StartTLS)
	r := startAt(t, strings.Replace(u.URL, "127.0.0.1", "localhost", 1))
	r.do("GET", "/", "").want(t, 502, "upstream_unreachable", "certificate")
}

func TestPathPrefixGoesBeforeEveryPath(t *testing.T) {
	paths := make(chan string, 9)
	s := server("vllm", qwen, say(markup))
	u := serve(t, func(w http.ResponseWriter, q *http.Request) { paths <- q.RequestURI; s.handle(w, q) }, (*httptest.Server).Start)
	r := startAt(t, u.URL+"/team/a/v1/", "TRANSLATE=messages", "READY_PATH=/health")
	r.post(rewrite.Messages, messagesStream).want(t, 200, "tool_use")
	r.do("GET", "/metrics?x", "").want(t, 200)
	r.askAdmin("/readyz").want(t, 200)
	for _, want := range []string{"/team/a/v1/models", "/team/a/v1/chat/completions", "/team/a/metrics?x", "/team/a/health"} {
		equal(t, "path", await(t, want, paths), want)
	}
}

func TestUpstreamThatIsNotUpYet(t *testing.T) {
	path := socketPath(t)
	r := startAt(t, "unix://"+path, "TRANSLATE=messages")
	lacks(t, r.post(rewrite.Chat, chatStream).want(t, 502, `{"error":{`, "upstream_unreachable").body, path)
	r.post(rewrite.Messages, messagesStream).want(t, 502, `"type":"error"`)
	r.do("POST", "/other", noise(1<<20)).want(t, 502)
	r.askAdmin("/readyz").want(t, 200)
	contains(t, r.lines("request failed")[0], path)

	serveAt(t, path, server("vllm", qwen, say(markup)).handle)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	r.failed(rewrite.UpstreamUnreachable, rewrite.UpstreamUnreachable, rewrite.UpstreamUnreachable)
}

func TestEarlyRefusalOfALargeBodyReachesTheClient(t *testing.T) {
	const refusal = "HTTP/1.1 413 Too Large\r\nContent-Length: 7\r\n\r\ntoo big"
	body := `{"model":"m","x":"` + strings.Repeat("a", 12<<20) + `"}`
	holding := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		t.Cleanup(func() { conn.Close() })
		_, _ = io.WriteString(conn, refusal)
	}
	for name, c := range map[string]struct {
		path     rewrite.API
		upstream http.HandlerFunc
	}{"chat, closing": {rewrite.Chat, verbatim(refusal)}, "other, closing": {"/other", verbatim(refusal)}, "other, neither closing nor reading": {"/other", holding}} {
		t.Run(name, func(t *testing.T) {
			r := start(t, c.upstream, "SERVER=generic", "PARSER=none")
			w := r.dial()
			go func() { _, _ = io.WriteString(w, rawPost(c.path, body)) }()
			equal(t, "body", w.reply().want(t, 413).body, "too big")
			r.do("GET", "/", "").want(t, 413)
			equal(t, "connections", r.upstream.conns.Load(), 2)
			r.failed()
		})
	}
}

func TestUpstreamThatTakesNoUploadTimesOut(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		t.Cleanup(func() { conn.Close() })
	}, "IDLE_TIMEOUT=50ms")
	w := r.dial()
	go func() { _, _ = io.WriteString(w, rawPost("/other", strings.Repeat("a", 24<<20))) }()
	w.reply().want(t, 504, "upstream_idle")
}

func TestUnreadableAnswersAre502(t *testing.T) {
	banner := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "SECRET-2.0\r\n")
		_, _ = io.Copy(io.Discard, conn)
	}
	for name, c := range map[string]struct {
		upstream http.HandlerFunc
		says     string
	}{
		"another protocol": {banner, "not HTTP"},
		"bad status":       {verbatim("HTTP/1.1 SECRET\r\n\r\n"), "not HTTP"},
		"huge headers":     {verbatim("HTTP/1.1 200 OK\r\nX: " + strings.Repeat("SECRET", 2<<10) + "\r\n\r\n"), "MAX_HEADER_BYTES"},
		"endless headers":  {verbatim("HTTP/1.1 200 OK\r\nX: " + strings.Repeat("SECRET", 40<<10)), "MAX_HEADER_BYTES"},
		"unasked switch":   {verbatim("HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n"), "switches protocols"},
		"nothing":          {verbatim(""), "upstream_cut"},
		"half a head":      {verbatim("HTTP/1.1 200 OK\r\nX"), "upstream_cut"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, c.upstream, "SERVER=generic", "PARSER=none", "MAX_HEADER_BYTES=8KiB")
			for _, got := range []reply{r.do("GET", "/other", ""), r.post(rewrite.Chat, chatStream)} {
				lacks(t, got.want(t, 502, `{"error":{`, c.says).body+strings.Join(r.lines(""), ""), "SECRET")
			}
			equal(t, "requests sent", r.upstream.conns.Load(), 2)
		})
	}
}

func TestInterimResponsesAndLargeHeadersPass(t *testing.T) {
	large := strings.Repeat("h", 50<<10)
	r := start(t, func(w http.ResponseWriter, q *http.Request) {
		verbatim("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"+
			"HTTP/1.1 200 OK\r\nX-Large: "+q.Header.Get("X-Large")+"\r\nContent-Length: 2\r\n\r\nok")(w, q)
	})
	got := r.do("GET", "/", "", "X-Large: "+large).want(t, 200, "ok")
	equal(t, "headers", got.header.Get("X-Large")+got.header.Get("Link")+got.header.Get("Content-Type"), large)
}

func TestBytesAfterAnAnswerAreNotTheNextAnswer(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nmineHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray")
		_, _ = io.Copy(io.Discard, conn)
	})
	for range 2 {
		equal(t, "body", r.do("GET", "/", "").want(t, 200).body, "mine")
	}
}

func TestErrorStatusOfTheUpstreamIsUntouched(t *testing.T) {
	const body = `{"error": {"message": "slow down", "code": 7}}`
	for _, mode := range []string{"off", "observe", "repair", "buffer", "reparse"} {
		r := start(t, server("vllm", qwen, func(w http.ResponseWriter, q *http.Request) {
			w.Header().Set("Retry-After", "7")
			respond(429, body)(w, q)
		}).handle, "MODE="+mode)
		got := r.post(rewrite.Chat, chatStream).want(t, 429)
		equal(t, mode, got.body+got.header.Get("Retry-After")+got.header.Get("Content-Type"), body+"7"+http1.JSONType)
		r.failed()
	}
}

const upgrade = "GET /v1/realtime HTTP/1.1\r\nHost: t\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Key: a2V5\r\n\r\n"

// webSocket accepts the upgrade, greets, and echoes until it has sent back ten bytes.
func webSocket(ended chan<- bool) http.HandlerFunc {
	return func(w http.ResponseWriter, q *http.Request) {
		conn, buffered, _ := w.(http.Hijacker).Hijack()
		defer func() { conn.Close(); ended <- true }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: "+q.Header.Get("Connection")+"\r\nUpgrade: "+q.Header.Get("Upgrade")+
			"\r\nSec-WebSocket-Accept: "+q.Header.Get("Sec-WebSocket-Key")+"\r\n\r\nhello")
		_, _ = io.CopyN(conn, buffered, 10)
	}
}

func (w *wire) expect(text string) {
	w.t.Helper()
	got := make([]byte, len(text))
	_, err := io.ReadFull(w.reader, got)
	must(w.t, err)
	equal(w.t, "bytes", string(got), text)
}

func TestWebSocketIsTunnelledUntilEitherSideEnds(t *testing.T) {
	ended := make(chan bool, 2)
	r := start(t, webSocket(ended))
	for _, upstreamEnds := range []bool{true, false} {
		w := r.dial(upgrade + "early")
		h := w.reply().want(t, 101).header
		h.Del("Date")
		equal(t, "headers", headerLines(h), "Connection: Upgrade\nSec-Websocket-Accept: a2V5\nUpgrade: websocket")
		if w.expect("helloearly"); upstreamEnds {
			w.send("later")
			w.expect("later")
			w.wantClosed()
		}
		w.Close()
		await(t, "the upstream's end", ended)
	}
	r.failed()
	equal(t, "requests", r.metric(`requests_total{code="1xx",route="default"}`), 2)
}

func TestRefusedWebSocketIsAnOrdinaryAnswer(t *testing.T) {
	w := start(t, respond(403, "no")).dial()
	for range 2 {
		w.send(upgrade)
		equal(t, "body", w.reply().want(t, 403).body, "no")
	}
}

func TestConnectionIsNotReusedAfterAStreamOfAServerThatClosesUnannounced(t *testing.T) {
	for _, c := range []struct {
		server, request string
		conns           int32
	}{{"llama.cpp", chatStream, 2}, {"llama.cpp", chatWhole, 1}, {"uvicorn", chatStream, 1}} {
		r := start(t, func(w http.ResponseWriter, q *http.Request) {
			w.Header().Set("Server", c.server)
			say("Hi")(w, q)
		}, "SERVER=generic", "PARSER=none")
		for range 2 {
			r.post(rewrite.Chat, c.request).want(t, 200, "Hi")
		}
		equal(t, c.server+" connections", r.upstream.conns.Load(), c.conns)
	}
}
