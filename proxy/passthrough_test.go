package proxy

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/rewrite"
)

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s", r.Method, r.RequestURI, body)
}

// mirror sends back each piece of the body as it arrives.
func mirror(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	for buffer := make([]byte, 32<<10); ; {
		n, err := r.Body.Read(buffer)
		_, _ = w.Write(buffer[:n])
		if _ = control.Flush(); err != nil {
			return
		}
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return string(data)
}

func TestOtherPathsKeepMethodTargetAndBody(t *testing.T) {
	r := start(t, echo)
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"} {
		for _, target := range []string{"/", "//twice//over", "/v1/../a/./org%2Fname", "/q?x=1&x=%20&y=+&z", "/é;v=1?", "/u?to=http://a.test/b"} {
			w := r.dial(method + " " + target + " HTTP/1.1\r\nHost: t\r\nContent-Length: 3\r\n\r\n\xff\x00{")
			equal(t, "echo", w.reply().want(t, 200).body, method+" "+target+" \xff\x00{")
			w.Close()
		}
	}
	equal(t, "GET of the chat path", r.do("GET", string(rewrite.Chat), "").body, "GET /v1/chat/completions ")
	r.failed()
}

func TestAbsoluteTargetsLoseTheirHost(t *testing.T) {
	r := start(t, echo)
	for target, want := range map[string]string{"http://t/a%2Fb?x": "/a%2Fb?x", "http://t": "/", "http://t?x=/": "/?x=/"} {
		equal(t, target, r.dial(rawGet(target)).reply().want(t, 200).body, "GET "+want+" ")
	}
}

func TestAnswersWithoutABodyKeepTheConnectionInStep(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, q *http.Request) {
		switch w.Header().Set("Etag", `"e"`); q.URL.Path {
		case "/204":
			w.WriteHeader(http.StatusNoContent)
		case "/304":
			w.WriteHeader(http.StatusNotModified)
		case "/stream":
			emit(role)(w, q)
		default:
			_, _ = io.WriteString(w, "twelve bytes")
		}
	})
	w := r.dial()
	for _, c := range []struct {
		method, path string
		status       int
		length       string
	}{{"HEAD", "/", 200, "12"}, {"GET", "/204", 204, ""}, {"GET", "/304", 304, ""}, {"HEAD", "/stream", 200, ""}} {
		w.send(c.method + " " + c.path + " HTTP/1.1\r\nHost: t\r\n\r\n")
		got := readReply(http.ReadResponse(w.reader, &http.Request{Method: c.method})).want(t, c.status) //nolint:bodyclose // readReply closes it
		equal(t, c.path+" length", got.header.Get("Content-Length"), c.length)
		equal(t, "connections to the upstream", r.upstream.conns.Load(), 1)
		equal(t, c.path+" Etag", got.header.Get("Etag"), `"e"`)
	}
	w.send(rawGet("/"))
	equal(t, "the next answer", w.reply().want(t, 200).body, "twelve bytes")
	r.failed()
}

func TestMultipartKeepsItsBytes(t *testing.T) {
	const form = "--b\r\nContent-Disposition: form-data; name=\"z\"; filename=\"a.wav\"\r\nX-Part: 1\r\n\r\nRIFF\r\n--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nm\r\n--b--\r\n"
	got := start(t, echo).do("POST", "/v1/audio", form, "Content-Type: multipart/form-data; boundary=b")
	equal(t, "echo", got.body, "POST /v1/audio "+form)
}

// The body is larger than the limit, the budget and the sockets' buffers, and comes back while it goes up.
func TestLargeBodiesStreamBothWaysAtOnce(t *testing.T) {
	r, body := start(t, mirror, "MAX_REQUEST_BYTES=1KiB", "MEMORY_BUDGET=64KiB"), noise(24<<20)
	for name, source := range map[string]io.Reader{"with a length": strings.NewReader(body), "chunked": io.MultiReader(strings.NewReader(body))} {
		got := readReply(r.client.Post("http://"+r.addr+"/v1/files", "", source)).want(t, 200) //nolint:bodyclose // readReply closes it
		equal(t, name, got.body == body, true)
	}
	r.failed()
}

func TestEachChunkPassesAsItComes(t *testing.T) {
	w := start(t, mirror).dial("POST /duplex HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n3;note=1\r\none\r\n")
	answer := w.open().until("one")
	w.send("3\r\ntwo\r\n")
	answer.until("onetwo")
	w.send("0\r\nX-Sum: 1\r\n\r\n")
	equal(t, "body", answer.rest().want(t, 200).body, "onetwo")
}

func TestLastChunkThatComesAloneKeepsTheConnection(t *testing.T) {
	arrived := make(chan bool, 1)
	w := start(t, func(w http.ResponseWriter, q *http.Request) {
		_, _ = q.Body.Read(make([]byte, 1))
		arrived <- true
		echo(w, q)
	}).dial("PUT / HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
	await(t, "the first chunk", arrived)
	w.send("0\r\n\r\n")
	equal(t, "closes", w.open().response.Close, false)
}

func TestCutUploadIsCutUpstream(t *testing.T) {
	for name, rest := range map[string]string{"with a length": "Content-Length: 9\r\n\r\nhalf", "chunked": "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"} {
		t.Run(name, func(t *testing.T) {
			arrived, ended := make(chan bool, 1), make(chan error, 1)
			r := start(t, func(_ http.ResponseWriter, q *http.Request) {
				arrived <- true
				_, err := io.ReadAll(q.Body)
				ended <- err
			})
			w := r.dial("PUT /file HTTP/1.1\r\nHost: t\r\n" + rest)
			await(t, "the request", arrived)
			w.Close()
			equal(t, "the upstream's read", await(t, "the end of the upload", ended), io.ErrUnexpectedEOF)
			r.failed(rewrite.ClientLeft)
		})
	}
}

func TestCutAnswerNeverLooksComplete(t *testing.T) {
	for name, response := range map[string]string{
		"with a length":    "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
		"between chunks":   "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
		"in the last line": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n0\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, verbatim(response))
			got := r.do("GET", "/file", "")
			got.wantCut(t)
			equal(t, "body", got.body, "half")
			r.dial("GET /file HTTP/1.0\r\n\r\n").reply().wantCut(t)
			r.failed(rewrite.UpstreamCut, rewrite.UpstreamCut)
		})
	}
}

func TestCloseDelimitedAnswers(t *testing.T) {
	r := start(t, verbatim("HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"+role+text(markup)+finish("stop")), "SERVER=generic", "PARSER=qwen3")
	equal(t, "body", r.do("GET", "/other", "").want(t, 200).body, role+text(markup)+finish("stop"))
	r.post(rewrite.Chat, chatStream).wantCall(t)
	r.failed()
}

func TestCompressedAnswersAndUnknownEncodingsPassUntouched(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, completion(`"content":"Hi"`, "stop"))
	must(t, packer.Close())
	s := server("vllm", qwen, func(w http.ResponseWriter, q *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		respond(200, packed.String())(w, q)
	})
	r := start(t, s.handle)
	for _, got := range []reply{
		r.do("GET", "/other", "", "Accept-Encoding: gzip"),
		r.post(rewrite.Chat, chatWhole, "Accept-Encoding: gzip"),
		r.post(rewrite.Chat, packed.String(), "Content-Encoding: compress"),
	} {
		equal(t, "body", got.want(t, 200).body, packed.String())
		equal(t, "encoding", got.header.Get("Content-Encoding"), "gzip")
	}
	requests := s.got(t, 3)
	equal(t, "offer on another path", requests[0].header.Get("Accept-Encoding"), "gzip")
	equal(t, "offer for an answer that is read", requests[1].header.Get("Accept-Encoding"), "identity")
	equal(t, "compressed request", requests[2].body, packed.String())
}

func headerLines(h http.Header) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(h)) {
		lines = append(lines, name+": "+strings.Join(h[name], " | "))
	}
	return strings.Join(lines, "\n")
}

func TestRequestHeadersPassButForHopByHopOnes(t *testing.T) {
	const headers = "Host: outer\r\nauthorization: Bearer k\r\nX-Twice: 1\r\nCookie: a=\"q r\";b;  c=é\r\nX-Twice: 2\r\nCookie: d=\r\nX-Empty:\r\n" +
		"Traceparent: 00-0af7-b7ad-01\r\nTracestate: v=1\r\nBaggage: u=1\r\nX-Request-Id: r1\r\n" +
		"Connection: keep-alive, x-mine\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMA\r\nX-Mine: 1\r\n" +
		"Keep-Alive: timeout=5\r\nTE: trailers\r\nProxy-Authorization: Basic eA==\r\nProxy-Connection: keep-alive\r\n"
	const want = "Authorization: Bearer k\nBaggage: u=1\nContent-Length: 2\nCookie: a=\"q r\";b;  c=é | d=\n" +
		"Traceparent: 00-0af7-b7ad-01\nTracestate: v=1\nX-Empty: \nX-Request-Id: r1\nX-Twice: 1 | 2"
	s := server("vllm", qwen, say("Hi"))
	r := start(t, s.handle)
	for _, path := range []string{"/other", string(rewrite.Chat)} {
		r.dial("POST "+path+" HTTP/1.1\r\n"+headers+"Content-Length: 2\r\n\r\n{}").reply().want(t, 200)
	}
	requests := s.got(t, 2)
	equal(t, "on another path", headerLines(requests[0].header), want)
	equal(t, "on the chat path", headerLines(requests[1].header), "Accept-Encoding: identity\n"+want)
}

func TestResponseHeadersPassButForHopByHopOnes(t *testing.T) {
	r := start(t, verbatim("HTTP/1.1 418 Teapot\r\nSet-Cookie: a=1; Path=/\r\nSet-Cookie: a=\"2\"; Path=/b\r\nVary: A\r\nVary: B\r\n"+
		"Connection: x-mine, close\r\nX-Mine: 1\r\nKeep-Alive: timeout=5\r\nProxy-Authenticate: Basic\r\nContent-Length: 2\r\n\r\nhi"))
	got := r.dial(rawGet("/")).reply().want(t, 418)
	got.header.Del("Date")
	equal(t, "headers", headerLines(got.header), "Content-Length: 2\nSet-Cookie: a=1; Path=/ | a=\"2\"; Path=/b\nVary: A | B")
}

func TestBareRequestGainsOnlyTheUpstreamsHost(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, q *http.Request) { fmt.Fprint(w, q.Host, headerLines(q.Header)) })
	equal(t, "head", r.dial(rawGet("/")).reply().body, r.upstream.Listener.Addr().String())
}

func TestRedirectsToTheUpstreamLeadBackToTheProxy(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, q *http.Request) {
		w.Header().Set("Location", strings.Replace(q.Header.Get("To"), "SELF", q.Host, 1))
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	for to, want := range map[string]string{
		"http://SELF/v1/models?a": "/v1/models?a", "https://login.test/a": "https://login.test/a", "/docs": "/docs",
		"/out?to=http://SELF/a": "/out?to=" + r.upstream.URL + "/a", "http://SELF//other.test": r.upstream.URL + "//other.test",
	} {
		equal(t, to, r.do("GET", "/v1/models/", "", "To: "+to).want(t, 307).header.Get("Location"), want)
	}
}

func TestExpectContinueIsAnsweredOnce(t *testing.T) {
	s := server("vllm", qwen, say("Hi"))
	r := start(t, s.handle)
	for _, path := range []string{"/other", string(rewrite.Chat)} {
		w := r.dial("POST " + path + " HTTP/1.1\r\nHost: t\r\nexpect: 100-Continue\r\nContent-Length: 2\r\n\r\n")
		w.reply().want(t, 100)
		w.send("{}")
		w.reply().want(t, 200, "Hi")
	}
	for _, request := range s.got(t, 2) {
		equal(t, "body and Expect", request.body+request.header.Get("Expect"), "{}")
	}
}

func TestAPIKeyBecomesABearerTokenOnlyWhenTranslated(t *testing.T) {
	s := server("vllm", qwen, say("Hi"))
	r := start(t, s.handle, "TRANSLATE=messages")
	r.post(rewrite.Messages+"?beta=true", messagesStream, "X-Api-Key: k1").want(t, 200, "message_stop")
	r.post(rewrite.Messages, messagesStream, "X-Api-Key: k1", "Authorization: Bearer own").want(t, 200)
	r.post(rewrite.Chat+"?api-version=1", chatStream, "X-Api-Key: k1").want(t, 200)
	for i, want := range []string{"/v1/chat/completions Bearer k1", "/v1/chat/completions Bearer own", "/v1/chat/completions?api-version=1 "} {
		request := s.got(t, 3)[i]
		equal(t, "target and token", request.target+" "+request.header.Get("Authorization"), want)
	}
}

func TestHTTP10ClientsGetNoChunks(t *testing.T) {
	g := newGate()
	r := start(t, server("vllm", qwen, inTurn(emit(role), g.wait, emit(text(markup), finish("stop"))), say("Hi")).handle)
	w := r.dial(strings.Replace(rawPost(rewrite.Chat, chatStream), "HTTP/1.1\r\nHost: t", "HTTP/1.0\r\nConnection: keep-alive", 1))
	answer := w.open().until(role)
	equal(t, "chunked", len(answer.response.TransferEncoding), 0)
	g.open()
	answer.rest().wantCall(t)

	w = r.dial()
	for range 2 {
		w.send(strings.Replace(rawPost(rewrite.Chat, chatWhole), "HTTP/1.1", "HTTP/1.0\r\nConnection: keep-alive", 1))
		equal(t, "Connection", w.reply().want(t, 200, "Hi").header.Get("Connection"), "keep-alive")
	}
	r.failed()
}

func TestPipelinedRequestsAreAnsweredInOrderOnOneConnection(t *testing.T) {
	decoy := rawGet("/decoy")
	requests := []struct{ wire, want string }{
		{rawPost("/a", decoy), "POST /a " + decoy},
		{"GET /b HTTP/1.1\r\nHost: t\r\n" + "Toolmend-Body-Length" + ": 0\r\nContent-Length: " + fmt.Sprint(len(decoy)) + "\r\n\r\n" + decoy, "GET /b " + decoy},
		{"GET /c HTTP/1.1\r\nHost: t\r\n" + "Toolmend-Body-Length" + ": 7\r\n\r\n", "GET /c "},
		{fmt.Sprintf("PUT /d HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\nA: b\r\n\r\n", len(decoy), decoy), "PUT /d " + decoy},
		{rawPost(rewrite.Chat, "{}") + "\r\n", "POST /v1/chat/completions {}"},
		{"POST /v1/chat/completions HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n", "POST /v1/chat/completions {}"},
		{rawPost("/e", strings.Repeat(decoy, 300)), "POST /e " + strings.Repeat(decoy, 300)},
		{"POST /f HTTP/1.1\r\nHost: t\r\n\r\n", "POST /f "},
	}
	var all []byte
	for _, request := range requests {
		all = append(all, request.wire...)
	}
	r := start(t, echo, "SERVER=generic", "PARSER=none")
	for _, size := range []int{len(all), 1, 7, 4096} {
		w := r.dial()
		for piece := range slices.Chunk(all, size) {
			w.send(string(piece))
		}
		for _, request := range requests {
			equal(t, "answer", w.reply().want(t, 200).body, request.want)
		}
	}
	equal(t, "connections to the upstream", r.upstream.conns.Load(), 1)
	r.failed()
}

func TestStreamsReuseBothConnections(t *testing.T) {
	r := start(t, server("vllm", qwen, say(markup)).handle, "RECIPE=off")
	w := r.dial()
	for range 20 {
		w.send(rawPost(rewrite.Chat, chatStream))
		w.reply().wantCall(t)
	}
	equal(t, "connections to the upstream", r.upstream.conns.Load(), 1)
}

func TestLineEndsAfterABodyAreNoRequest(t *testing.T) {
	r := start(t, echo)
	w := r.dial(rawPost("/a", "b") + "\r\n")
	w.reply().want(t, 200)
	must(t, w.CloseWrite())
	w.wantClosed()
	r.failed()
}

func TestUnreadBodyIsNeverTheNextRequest(t *testing.T) {
	decoy := strings.Repeat(rawGet("/decoy"), 100)
	for name, c := range map[string]struct {
		wire   string
		status int
	}{
		"too large":        {rawPost(rewrite.Chat, decoy), 413},
		"bare LF":          {"POST /v1/chat/completions HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n2;\n{}\r\n0\r\n\r\n" + decoy, 400},
		"bad size":         {"POST /v1/chat/completions HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n" + decoy, 400},
		"two lengths":      {"POST /a HTTP/1.1\r\nHost: t\r\nContent-Length: 0\r\nContent-Length: 50\r\n\r\n" + decoy, 400},
		"length and chunk": {"POST /v1/chat/completions HTTP/1.1\r\nHost: t\r\nContent-Length: 900\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + decoy, 400},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, echo, "MAX_REQUEST_BYTES=1KiB")
			w := r.dial(c.wire)
			w.reply().want(t, c.status, `{"error":{`)
			w.wantClosed()
			equal(t, "connections to the upstream", r.upstream.conns.Load(), 0)
		})
	}
}
