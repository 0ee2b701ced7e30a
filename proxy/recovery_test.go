package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

const toolsRefusal = `{"error":{"message":"\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set","type":"BadRequestError","code":400}}`

var (
	refuseTools = respond(400, toolsRefusal)
	refuseBan   = respond(400, `{"error":{"message":"bad_words is not supported here","code":400}}`)
	crash       = respond(500, `{"error":{"message":"Internal server error","code":500}}`)
	sayJSON     = say(`{"height": 4}`)
)

func (r *rig) retried(reason rewrite.Reason) float64 {
	r.settle()
	return r.metric(fmt.Sprintf(`retries_total{reason=%q,route="default"}`, reason))
}

// column lists a field of each request, with "-" where it is missing.
func column(requests []seen, field string) string {
	var values []string
	for _, request := range requests {
		value := gjson.Get(request.body, field)
		if value.Raw == "" {
			value.Raw = "-"
		}
		values = append(values, value.Raw)
	}
	return strings.Join(values, " ")
}

func TestRefusedToolsAreSentAgainForRawText(t *testing.T) {
	s := server("vllm", qwen, refuseTools, say(markup))
	r := start(t, s.handle, "RETRIES=0")
	r.post(rewrite.Chat, chatStream).wantCall(t)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	equal(t, "tool_choice", column(s.got(t, 3), "tool_choice"), "- null null")
	r.failed()
	choices := r.lines("mode chosen")
	equal(t, "choices", len(choices), 2)
	contains(t, choices[1], `"mode":"reparse"`, "no tool parser")
}

func TestRefusedMessagesAreTranslatedFromThenOn(t *testing.T) {
	s := server("vllm", qwen, refuseTools, say(markup))
	r := start(t, s.handle)
	for range 2 {
		got := r.post(rewrite.Messages, messagesStream).want(t, 200, `"stop_reason":"tool_use"`)
		equal(t, "type", got.header.Get("Content-Type"), http1.StreamType)
	}
	requests := s.got(t, 3)
	equal(t, "first request", requests[0].target+requests[0].body, string(rewrite.Messages)+messagesStream)
	equal(t, "later paths", requests[1].target+requests[2].target, string(rewrite.Chat+rewrite.Chat))
}

func TestOtherRefusalsOfMessagesPassUntouched(t *testing.T) {
	for _, body := range []string{`{"type":"error"}`, noise(3 * maxRefusal)} {
		s := server("vllm", qwen, respond(400, body))
		equal(t, "body", start(t, s.handle).post(rewrite.Messages, messagesStream).want(t, 400).body, body)
		s.got(t, 1)
	}
}

func TestRefusalReachesTheClientUnlessTheModeIsAuto(t *testing.T) {
	for api, request := range streamRequests {
		s := server("vllm", qwen, refuseTools)
		equal(t, "body", start(t, s.handle, "MODE=repair").post(api, request).want(t, 400).body, toolsRefusal)
		s.got(t, 1)
	}
}

// Each closed connection looks like a restart, after which the refusal is forgotten.
func TestRefusalIsNotRepeatedForEver(t *testing.T) {
	var r *rig
	s := server("vllm", qwen, refuseTools)
	r = start(t, func(w http.ResponseWriter, q *http.Request) {
		if q.Method == http.MethodGet {
			r.proxy.routes.Load().fallback().upstream.Forget()
		}
		s.handle(w, q)
		r.proxy.routes.Load().fallback().upstream.Forget()
	})
	r.post(rewrite.Chat, chatStream).want(t, 400)
	s.got(t, 3) // as it came, with a null choice, and with "none"
}

func TestUntranslatableRequestNeverGoesUp(t *testing.T) {
	s := server("vllm", qwen, say("Hi"))
	r := start(t, s.handle, "MODE=reparse", "TRANSLATE=responses")
	r.post(rewrite.Responses, `{"model":"m","input":"Hi","previous_response_id":"resp_1"}`).want(t, 400, "store")
	s.got(t, 0)
	r.failed(rewrite.BadRequest)
}

func TestRefusalForAnUnknownFamilyNamesTheSetting(t *testing.T) {
	r := start(t, server("vllm", "acme/secret-7b", refuseTools).handle)
	r.post(rewrite.Chat, chatStream).want(t, 400, "TOOLMEND_PARSER")
	r.failed(rewrite.NoParser)
}

func TestLostArgumentsAreAskedForUnstreamed(t *testing.T) {
	s := server("tensorrt_llm", qwen, lostCall, wholeCall)
	r := start(t, s.handle)
	r.post(rewrite.Chat, chatStream, "Cookie: a=\"b c\"").wantCall(t)
	requests := s.got(t, 2)
	equal(t, "stream", column(requests, "stream"), "true false")
	equal(t, "the retry's cookie", requests[1].header.Get("Cookie"), `a="b c"`)
	equal(t, "retries", r.retried(rewrite.LostArguments), 1)
	r.failed()
}

func TestRetriesAreBounded(t *testing.T) {
	for retries := range 3 {
		s := server("vllm", qwen, crash)
		r := start(t, s.handle, fmt.Sprint("RETRIES=", retries))
		r.post(rewrite.Chat, chatJSON).want(t, 500, "Internal server error")
		s.got(t, 1+retries)
		equal(t, "retries", r.retried(rewrite.StructuredOutput), float64(retries))
		r.failed(rewrite.StructuredOutput)
	}
}

func TestRetryThatFindsTheUpstreamDeadIsAnError(t *testing.T) {
	r := start(t, server("tensorrt_llm", qwen, lostCall, die).handle)
	lacks(t, r.post(rewrite.Chat, chatStream).want(t, 200, `"code":"upstream_cut"`).body, "tide")
	r.failed(rewrite.UpstreamCut)
}

func TestOtherFailuresAreNeverRetried(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{"500": crash, "no answer": die, "cut": inTurn(emit(role), die)} {
		s := server("vllm", qwen, answer)
		contains(t, name+start(t, s.handle, "RETRIES=3").post(rewrite.Chat, chatStream).body, `{"error":{`)
		s.got(t, 1)
	}
}

func TestMarkerBan(t *testing.T) {
	crashInStream := emit(role, `data: {"error":{"message":"Internal server error","code":500}}`+"\n\n")
	for name, c := range map[string]struct {
		setting string
		answers []http.HandlerFunc
		banned  string // the number of banned words in each generation of two requests
		retries float64
	}{
		"learned":               {"auto", []http.HandlerFunc{crash, sayJSON}, "- 1 1", 1},
		"learned from a stream": {"auto", []http.HandlerFunc{crashInStream, sayJSON}, "- 1 1", 1},
		"not needed":            {"auto", []http.HandlerFunc{sayJSON}, "- -", 0},
		"learned and refused":   {"auto", []http.HandlerFunc{crash, refuseBan, sayJSON}, "- 1 - -", 1},
		"always":                {"always", []http.HandlerFunc{sayJSON}, "1 1", 0},
		"always and refused":    {"always", []http.HandlerFunc{refuseBan, sayJSON}, "1 - -", 0},
		"never":                 {"never", []http.HandlerFunc{crash, sayJSON}, "- - -", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := server("vllm", qwen, c.answers...)
			r := start(t, s.handle, "MARKER_BAN="+c.setting)
			for range 2 {
				r.post(rewrite.Chat, chatJSON).want(t, 200, "height", "[DONE]")
			}
			r.post(rewrite.Chat, chatStream).want(t, 200)
			equal(t, "bans", column(s.got(t, len(strings.Fields(c.banned))+1), "bad_words.#"), c.banned+" -")
			equal(t, "retries", r.retried(rewrite.StructuredOutput), c.retries)
			r.failed()
		})
	}
}

func TestBanIsLearnedForOneModel(t *testing.T) {
	s := server("vllm", qwen, crash, sayJSON)
	r := start(t, s.handle)
	r.post(rewrite.Chat, chatJSON).want(t, 200)
	r.post(rewrite.Chat, strings.Replace(chatJSON, `"m"`, `"other"`, 1)).want(t, 200)
	equal(t, "bans", column(s.got(t, 3), "bad_words.#"), "- 1 -")
	r.askAdmin("/routes").want(t, 200, `"marker_ban": true`)
}

func TestDisaggregatedRequestsAreNeverRetried(t *testing.T) {
	for _, field := range []string{`"disaggregated_params":{"request_type":"generation_only"}`, `"kv_transfer_params":{"do_remote_prefill":true}`, `"bootstrap_room":7`} {
		s := server("tensorrt_llm", qwen, lostCall)
		start(t, s.handle).post(rewrite.Chat, "{"+field+","+chatStream[1:]).want(t, 200, `"code":"lost_arguments"`)
		s.got(t, 1)
	}
}

func TestTheAnswerToAPrefillLegPassesUntouched(t *testing.T) {
	for _, field := range []string{`"disaggregated_params":{"request_type":"context_only"}`, `"kv_transfer_params":{"do_remote_decode":true}`} {
		s, request := server("vllm", qwen, say(markup)), "{"+field+","+chatStream[1:]
		equal(t, "answer", start(t, s.handle, "MODE=reparse").post(rewrite.Chat, request).body, role+text(markup)+finish("stop"))
		contains(t, s.got(t, 1)[0].body, request[:len(request)-1], `"tool_choice":null`)
	}
}

func TestObserveCountsAndTouchesNothing(t *testing.T) {
	s := server("tensorrt_llm", qwen, say(markup), say(markup), lostCall)
	r := start(t, s.handle, "MODE=observe")
	broken := strings.Replace(chatStream, `[{"role"`, `[{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"tide","arguments":"{"}}]},{"role"`, 1)
	equal(t, "stream", r.post(rewrite.Chat, broken).want(t, 200).body, role+text(markup)+finish("stop"))
	equal(t, "whole", r.post(rewrite.Chat, chatWhole).want(t, 200).body, completion(`"content":`+quote(markup), "stop"))
	r.post(rewrite.Chat, chatStream).want(t, 200, entry(""), finish("tool_calls"))
	equal(t, "request", s.got(t, 3)[0].body, broken)
	equal(t, "lines", len(r.lines("request would")), 3)
	for kind, n := range map[string]float64{"markup_in_content": 2, "bad_history": 1, "lost_arguments": 1} {
		equal(t, kind, r.metric(`repairs_total{kind="`+kind+`",route="default"}`), n)
	}
	r.failed()
}

func TestObserveCountsOnlyTheFailuresThatClientsHad(t *testing.T) {
	r := start(t, server("vllm", qwen, emit(role, chunk(`{"tool_calls":[`+entry(`{"port": "Ob`)+`]}`, "null"), finish("tool_calls")), crash).handle, "MODE=observe", "RETRIES=0")
	r.post(rewrite.Chat, chatStream).want(t, 200, finish("tool_calls"))
	contains(t, r.line("request"), "info request would fail", "broken_call")
	r.post(rewrite.Chat, chatStream).want(t, 500)
	r.failed(rewrite.UpstreamError)
}

func TestBufferStreamsTheWholeAnswer(t *testing.T) {
	s := server("tensorrt_llm", deepSeek, wholeCall, say("Hi"))
	r := start(t, s.handle)
	got := r.post(rewrite.Chat, chatStream)
	got.wantCall(t)
	equal(t, "type", got.header.Get("Content-Type"), http1.StreamType)
	r.post(rewrite.Chat, chatPlain).want(t, 200, text("Hi"))
	equal(t, "stream", column(s.got(t, 2), "stream"), "false true")
	contains(t, r.line("mode chosen"), `"mode":"buffer"`, `"family":"deepseek_v31"`, `"server":"trtllm"`, "look healthy")
}

func TestCountTokens(t *testing.T) {
	for owner, c := range map[string]struct {
		answer     http.HandlerFunc
		path, want string
		status     int
	}{
		"vllm":         {respond(200, `{"count":12,"tokens":[]}`), "/tokenize", `{"input_tokens":12}`, 200},
		"sglang":       {respond(200, `{"count":12}`), "/v1/tokenize", `{"input_tokens":12}`, 200},
		"llamacpp":     {respond(200, `{"input_tokens":12}`), string(rewrite.CountTokens), `{"input_tokens":12}`, 200},
		"tensorrt_llm": {respond(404, `{"detail":"Not Found"}`), string(rewrite.CountTokens), "cannot count tokens", 404},
		"other":        {respond(200, `{}`), string(rewrite.CountTokens), "no token count", 502},
	} {
		s := server(owner, qwen, c.answer)
		got := start(t, s.handle, "TRANSLATE=messages").post(rewrite.CountTokens, "{"+prompt+"}").want(t, c.status, c.want)
		equal(t, owner, s.got(t, 1)[0].target+" "+got.header.Get("Content-Type"), c.path+" "+http1.JSONType)
	}
}

// Translating could only replace the server's words with a failure of toolmend's.
func TestRefusedMessagesOfAnUnknownFamilyPassUntouched(t *testing.T) {
	s := server("vllm", "acme/secret-7b", refuseTools)
	equal(t, "body", start(t, s.handle).post(rewrite.Messages, messagesStream).want(t, 400).body, toolsRefusal)
	s.got(t, 1)
}

func TestLongRefusalOfMessagesIsNotHeldToItsEnd(t *testing.T) {
	g := newGate()
	r := start(t, server("vllm", qwen, inTurn(respond(400, strings.Repeat("a", 2*maxRefusal)+"so far"), emit(), g.wait)).handle)
	answer := r.dial(rawPost(rewrite.Messages, messagesStream)).open().until("so far")
	g.open()
	answer.rest().want(t, 400)
}

func TestRefusalGivesTheServerAway(t *testing.T) {
	r := start(t, server("some-router", qwen, refuseTools, say(markup)).handle)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	equal(t, "server", gjson.Get(r.askAdmin("/routes").body, "0.server").Str, "vllm")
}
