//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/standin"
)

// A standIn is a stand-in for TensorRT-LLM whose model writes asks, and tells after a tool's result.
type standIn struct {
	url      string
	lastChat atomic.Pointer[[]byte]
	prefill  atomic.Int64 // the nanoseconds before an answer's status
}

func startStandIn(t *testing.T, format *standin.Format, toolParser bool) *standIn {
	t.Helper()
	s := &standIn{}
	server := standin.New(standin.Options{
		Kind: standin.TRTLLM, Format: format, APIKey: apiKey, ToolParser: toolParser, ReasoningParser: true, TokensPerStep: 3,
		Reply: func(r *standin.Request) string {
			next := asks
			if bytes.Contains(*s.lastChat.Load(), []byte(`"tool_call_id"`)) {
				next = tells
			}
			said := standin.Turn{Reasoning: next.Reasoning, Text: next.Text}
			for _, c := range next.Calls {
				said.Calls = append(said.Calls, standin.Call{Name: c.Name, Arguments: c.Arguments})
			}
			return r.Write(said)
		},
	})
	s.url = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && r.Method == http.MethodPost {
			s.lastChat.Store(&body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			time.Sleep(time.Duration(s.prefill.Load()))
		}
		server.ServeHTTP(w, r)
	})
	return s
}

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// TensorRT-LLM sends a DSML call's name and its arguments as two entries with one index (its pull request 21468).
func TestRepeatedIndexBreaksPythonOnlyWithoutToolmend(t *testing.T) {
	upstream := startStandIn(t, standin.DeepSeekV32, true).url
	c := newClient(t, pythonChat, true)
	straight := c.run(t, job{URL: upstream, Model: standin.DeepSeekV32.Model})
	if len(straight.Turns) != 1 || !slices.ContainsFunc(straight.Turns[0].Calls, func(c call) bool { return c.Arguments == "" }) {
		t.Errorf("straight, the helper should part a name from its arguments, but gave %+v", straight)
	}
	j := job{URL: inFrontOf(t, upstream), Model: standin.DeepSeekV32.Model}
	eachClient(t, chatSDKs, func(t *testing.T, c client) { c.want(t, c.run(t, j), turn{Text: asks.Text, Calls: asks.Calls}) })
}

func TestToolLoopReachesTheUpstreamAsChat(t *testing.T) {
	upstream := startStandIn(t, standin.Qwen3, false)
	j := job{URL: inFrontOf(t, upstream.url, "MODE=reparse", "RECIPE=off"), Model: standin.Qwen3.Model, Turns: 2}
	eachClient(t, translatedSDKs, func(t *testing.T, c client) {
		got := c.run(t, j)
		if c.want(t, got, asks, tells); t.Failed() {
			return
		}
		first, chat := got.Turns[0], gjson.ParseBytes(*upstream.lastChat.Load())
		var calls, results []string
		for i, made := range first.Calls {
			arguments := chat.Get(fmt.Sprintf("messages.1.tool_calls.%d.function.arguments", i)).Str // as the SDK spells them
			if normalJSON(arguments) != normalJSON(made.Arguments) {
				t.Errorf("call %d went up with %s, want %s", i, arguments, made.Arguments)
			}
			calls = append(calls, fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}`, made.ID, made.Name, arguments))
			results = append(results, fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":%q}`, made.ID, toolResult))
		}
		want := fmt.Sprintf(`{"model":%q,"stream":%v,"tools":[{"type":"function","function":%s}],"messages":[{"role":"user","content":%q},`+
			`{"role":"assistant","content":%q,"reasoning_content":%q,"tool_calls":[%s]},%s]}`,
			j.Model, c.stream, weatherTool, prompt, first.Text, first.Reasoning, strings.Join(calls, ","), strings.Join(results, ","))
		if got, want := normalJSON(chat.Get("{model,stream,tools,messages}").Raw), normalJSON(want); got != want {
			t.Errorf("the second request:\n got %s\nwant %s", got, want)
		}
	})
}

func TestClientsRaiseWhenTheUpstreamDiesInACall(t *testing.T) {
	const half = `"content":"Checking.\n<tool_call>\n{\"name\": \"get_weather\", \"arguments\": {\"city\": \"Rome\", \"days\": 1`
	upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut request gets the same cut answer
		if gjson.GetBytes(body, "stream").Bool() {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"id":"1","object":"chat.completion.chunk","created":1,"model":"tiny","choices":[{"index":0,"delta":{"role":"assistant",`+half+"\"}}]}\n\n")
		} else {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"id":"1","object":"chat.completion","created":1,"model":"tiny","choices":[{"index":0,"message":{"role":"assistant",`+half)
		}
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	j := job{URL: inFrontOf(t, upstream, "MODE=reparse", "PARSER=qwen3", "SERVER=trtllm")}
	eachClient(t, slices.Concat(chatSDKs, translatedSDKs), func(t *testing.T, c client) {
		// The word shows that the SDK raised toolmend's error, and did not merely trip over a cut answer.
		if got := c.run(t, j); len(got.Turns) > 0 || !strings.Contains(got.Error, "upstream") {
			t.Errorf("got %+v, want an error about the upstream", got)
		}
	})
}

func TestClientsAcceptKeepAlivesBeforeTheAnswer(t *testing.T) {
	upstream := startStandIn(t, standin.Qwen3, false)
	upstream.prefill.Store(int64(300 * time.Millisecond))
	j := job{URL: inFrontOf(t, upstream.url, "MODE=reparse", "KEEPALIVE=100ms"), Model: standin.Qwen3.Model}
	eachClient(t, slices.Concat(chatSDKs, translatedSDKs), func(t *testing.T, c client) { c.want(t, c.run(t, j), asks) })
}
