package proxy

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

type upstreamServer struct {
	*httptest.Server
	conns atomic.Int32 // accepted so far
}

func serve(t *testing.T, handler http.HandlerFunc, begin func(*httptest.Server)) *upstreamServer {
	u := &upstreamServer{Server: httptest.NewUnstartedServer(withoutRecipes(handler))}
	u.Config.ErrorLog = log.New(io.Discard, "", 0)
	u.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			u.conns.Add(1)
		}
	}
	begin(u.Server)
	t.Cleanup(func() {
		u.CloseClientConnections()
		u.Close()
	})
	return u
}

// withoutRecipes keeps the probes for a recipe from a handler.
func withoutRecipes(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.Header.Get("X-Toolmend-Probe") != "" {
			http.NotFound(w, r)
			return
		}
		handler(w, r)
	}
}

// A script is a model server that answers its generations in turn, and all further ones like the last.
type script struct {
	owner, root string
	answers     []http.HandlerFunc

	mu       sync.Mutex
	requests []seen
}

type seen struct {
	target, body string
	header       http.Header
}

const (
	qwen     = "Qwen/Qwen3-32B"
	deepSeek = "deepseek-ai/DeepSeek-V3.1"
)

func server(owner, root string, answers ...http.HandlerFunc) *script {
	return &script{owner: owner, root: root, answers: answers}
}

func (s *script) handle(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/v1/models") {
		fmt.Fprintf(w, `{"data":[{"id":"m","root":%q,"owned_by":%q}]}`, s.root, s.owner)
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	s.mu.Lock()
	answer := s.answers[min(len(s.requests), len(s.answers)-1)]
	s.requests = append(s.requests, seen{r.RequestURI, string(body), r.Header})
	s.mu.Unlock()
	answer(w, r)
}

// got returns the requests so far, which must be n.
func (s *script) got(t testing.TB, n int) []seen {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.requests) != n {
		t.Fatalf("the upstream got %d requests, want %d: %.300v", len(s.requests), n, s.requests)
	}
	return s.requests
}

func inTurn(steps ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, step := range steps {
			step(w, r)
		}
	}
}

// emit writes to an event stream.
func emit(frames ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", http1.StreamType)
		_, _ = io.WriteString(w, strings.Join(frames, ""))
		w.(http.Flusher).Flush()
	}
}

func respond(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", http1.JSONType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// verbatim answers with these bytes, and closes the connection.
func verbatim(response string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, response)
	}
}

func die(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// A gate holds up the upstream until it is opened, or the proxy closes the connection.
type gate struct{ reached, abandoned, opened chan struct{} }

func newGate() *gate {
	return &gate{make(chan struct{}, 64), make(chan struct{}, 64), make(chan struct{})}
}

func (g *gate) wait(_ http.ResponseWriter, r *http.Request) {
	g.reached <- struct{}{}
	select {
	case <-g.opened:
	case <-r.Context().Done():
		g.abandoned <- struct{}{}
		panic(http.ErrAbortHandler)
	}
}

func (g *gate) open() { close(g.opened) }

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func chunk(delta, finish string) string {
	return `data: {"id":"chatcmpl-7","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + "}]}\n\n"
}

func text(content string) string { return chunk(`{"content":`+quote(content)+`}`, "null") }

func finish(reason string) string { return chunk("{}", quote(reason)) + "data: [DONE]\n\n" }

func entry(arguments string) string {
	return `{"index":0,"id":"call_1","type":"function","function":{"name":"tide","arguments":` + quote(arguments) + `}}`
}

func completion(message, reason string) string {
	return `{"id":"chatcmpl-7","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"message":{"role":"assistant",` +
		message + `},"finish_reason":"` + reason + `"}],"usage":{"prompt_tokens":5,"completion_tokens":3,"total_tokens":8}}`
}

const (
	arguments = `{"port": "Oban"}`
	markup    = "<tool_call>\n{\"name\": \"tide\", \"arguments\": " + arguments + "}\n</tool_call>"
	openCall  = "<tool_call>\n{\"name\": \"tide\", \"arguments\": {\"port\": \"Ob"
	tideInput = `{"type":"object","properties":{"port":{"type":"string"}},"required":["port"]}`
	tools     = `"tools":[{"type":"function","function":{"name":"tide","parameters":` + tideInput + `}}]`
	prompt    = `"model":"m","messages":[{"role":"user","content":"When is high water?"}]`

	chatStream = `{` + prompt + `,"stream":true,` + tools + `}`
	chatWhole  = `{` + prompt + `,` + tools + `}`
	chatPlain  = `{` + prompt + `,"stream":true}`
	chatJSON   = `{` + prompt + `,"stream":true,"response_format":{"type":"json_object"}}`

	messagesStream  = `{` + prompt + `,"max_tokens":99,"stream":true,"tools":[{"name":"tide","input_schema":` + tideInput + `}]}`
	responsesStream = `{"model":"m","input":"When is high water?","store":false,"stream":true,"tools":[{"type":"function","name":"tide","parameters":` + tideInput + `}]}`
)

var (
	role = chunk(`{"role":"assistant","content":""}`, "null")

	wholeCall = respond(200, completion(`"content":null,"tool_calls":[`+entry(arguments)+`]`, "tool_calls"))
	// lostCall is a stream whose call has a name and no arguments.
	lostCall = emit(role, chunk(`{"tool_calls":[`+entry("")+`]}`, "null"), finish("tool_calls"))

	streamRequests = map[rewrite.API]string{rewrite.Chat: chatStream, rewrite.Messages: messagesStream, rewrite.Responses: responsesStream}
)

// say answers with the model's text, streamed if the request asks for that.
func say(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); gjson.GetBytes(body, "stream").Bool() {
			emit(role, text(content), finish("stop"))(w, r)
		} else {
			respond(200, completion(`"content":`+quote(content), "stop"))(w, r)
		}
	}
}

// wantCall checks that a chat stream assembles to the one call to tide.
func (r reply) wantCall(t testing.TB) {
	t.Helper()
	turn, err := naive.ReadStream(strings.NewReader(r.want(t, 200).body))
	if err != nil || len(turn.Calls) != 1 || !turn.Calls[0].Same(naive.Call{Name: "tide", Arguments: arguments}) || turn.Finish != "tool_calls" || turn.Text != "" {
		t.Errorf("want one call to tide, got %+v and error %v from %q", turn, err, r.body)
	}
}
