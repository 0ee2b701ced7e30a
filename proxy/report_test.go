package proxy

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/toolmend/toolmend/rewrite"
)

func endWithUsage(reason string) string {
	return chunk("{}", quote(reason)) + `data: {"id":"chatcmpl-7","object":"chat.completion.chunk","created":1,"model":"m","choices":[],` +
		`"usage":{"prompt_tokens":30,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":16}}}` + "\n\ndata: [DONE]\n\n"
}

func TestTokensAndFinishesAreCountedInEveryAPI(t *testing.T) {
	r := start(t, server("someone", qwen,
		emit(role, text(markup), endWithUsage("stop")), emit(role, text("At"), endWithUsage("length")), emit(role, text("At"), endWithUsage("odd")),
	).handle, "TRANSLATE=messages,responses")
	r.post(rewrite.Messages, messagesStream).want(t, 200)
	r.post(rewrite.Responses, responsesStream).want(t, 200)
	r.post(rewrite.Chat, chatStream).want(t, 200)
	r.settle()
	r.askAdmin("/metrics").want(t, 200,
		`tokens_total{route="default",type="input"} 90`, `tokens_total{route="default",type="cached"} 48`, `tokens_total{route="default",type="output"} 12`,
		`finishes_total{reason="tool_calls",route="default"} 1`, `finishes_total{reason="length",route="default"} 1`,
		`finishes_total{reason="other",route="default"} 1`, `finishes_total{reason="stop",route="default"} 0`,
		`time_to_first_token_seconds_count{route="default"} 3`)
}

func TestOnlyAStreamThatSaysSomethingHasAFirstToken(t *testing.T) {
	r := start(t, server("someone", qwen, inTurn(emit(role), die), sayYes).handle)
	r.post(rewrite.Chat, chatStream)
	r.post(rewrite.Chat, `{`+prompt+`}`).want(t, 200)
	r.settle()
	r.askAdmin("/metrics").want(t, 200, `time_to_first_token_seconds_count{route="default"} 0`, `finishes_total{reason="stop",route="default"} 1`)
}

func TestTheAccessLogHasOneLineForEveryRequest(t *testing.T) {
	dir := t.TempDir()
	served := strings.ReplaceAll(role+text("At noon.")+endWithUsage("stop"), `"model":"m"`, `"model":"served"`)
	upstream := serve(t, server("someone", qwen, emit(served), say(markup), respond(429, "{}"), native).handle, (*httptest.Server).Start)
	r := startWith(t, load(t, upstream.URL, "ACCESS_LOG=true", "MODE=reparse", "CAPTURE_DIR="+dir), listen(t), zap.IncreaseLevel(zap.InfoLevel))
	for i, want := range [][]string{
		{"info request served", `"model":"served"`, `"tokens":{"cached":16,"input":30,"output":4}`, `"finish":["stop"]`, `"first_token":`, `"repairs":{}`},
		{"info request repaired", `"markup_in_content":1`, `"finish":["tool_calls"]`},
		{"info request served", `"status":429`, `"model":"m"`},
	} {
		id := r.post(rewrite.Chat+"?key=SECRET", chatStream, append(credentials, "User-Agent: agent/1")...).header.Get("X-Request-Id")
		contains(t, r.lines("request")[i], append(want, `"request_id":"`+id+`"`, `"api":"/v1/chat/completions"`, `"user_agent":"agent/1"`, `"client":"127.0.0.1:`)...)
	}
	equal(t, "an id on another path", r.do(http.MethodGet, "/health", "").header.Get("X-Request-Id"), "")
	contains(t, r.lines("request")[3], `"method":"GET"`, `"path":"/health"`)
	r.do(http.MethodGet, pathOf("resp_SECRETSECRETSECRETSECRET22"), "").want(t, 404)
	contains(t, r.lines("request")[4], `"path":"/v1/responses/{id}"`)
	lacks(t, strings.Join(r.lines(""), "\n"), "SECRET", "high water", "Oban", "noon")
	captures, err := os.ReadDir(dir)
	must(t, err)
	equal(t, "captures", len(captures), 0)
}

func TestTheClientGetsAnIDThatIsInTheLog(t *testing.T) {
	named := func(w http.ResponseWriter, q *http.Request) {
		w.Header().Set("X-Request-Id", "theirs")
		say(markup)(w, q)
	}
	r := start(t, server("someone", qwen, say(markup), named).handle, "TRANSLATE=messages")
	equal(t, "the client's", r.post(rewrite.Messages, messagesStream, "X-Request-Id: mine").header.Get("Request-Id"), "mine")
	equal(t, "the upstream's", r.post(rewrite.Chat, chatStream, "X-Request-Id: mine").header.Get("X-Request-Id"), "theirs")
	contains(t, r.lines("request")[1], `"request_id":"mine"`, `"upstream_request_id":"theirs"`)
	id := r.post(rewrite.Chat, "not JSON").want(t, 400).header.Get("X-Request-Id")
	contains(t, r.lines("request")[2], `"request_id":"`+id+`"`)
}
