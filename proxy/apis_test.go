package proxy

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/rewrite"
)

var (
	noRoute = respond(404, `{"detail":"Not Found"}`)
	native  = respond(200, `{"from":"the server"}`)
	sayYes  = respond(200, completion(`"content":"Yes."`, "stop"))
)

const (
	plainMessages  = `{` + prompt + `,"max_tokens":9}`
	plainResponses = `{"model":"m","store":false,"input":"When?"}`
	inBackground   = `{"model":"m","input":"When?","background":true}`
)

func (s *script) paths(t *testing.T, want ...rewrite.API) {
	t.Helper()
	for i, got := range s.got(t, len(want)) {
		equal(t, "path", got.target, string(want[i]))
	}
}

func TestAnAPIThatTheUpstreamLacksIsTranslated(t *testing.T) {
	for api, body := range map[rewrite.API]string{rewrite.Messages: plainMessages, rewrite.Responses: plainResponses} {
		for _, mode := range []string{"auto", "repair"} {
			s := server("someone", qwen, noRoute, sayYes)
			r := start(t, s.handle, "MODE="+mode)
			r.post(api, body).want(t, 200, "Yes.")
			r.post(api, body).want(t, 200, "Yes.")
			s.paths(t, api, rewrite.Chat, rewrite.Chat)
		}
	}
}

func TestOnlyATranslationThatWorksShowsAMissingAPI(t *testing.T) {
	unknown := respond(404, `{"error":{"message":"The model does not exist.","param":"model"}}`)
	s := server("someone", qwen, unknown, unknown, noRoute, respond(400, `{"error":{"message":"Bad."}}`), native)
	r := start(t, s.handle)
	r.post(rewrite.Messages, plainMessages).want(t, 404, "The model does not exist.")
	r.post(rewrite.Messages, plainMessages).want(t, 400, "Bad.")
	r.post(rewrite.Messages, plainMessages).want(t, 200, "the server")
	s.paths(t, rewrite.Messages, rewrite.Chat, rewrite.Messages, rewrite.Chat, rewrite.Messages)

	s = server("someone", qwen, noRoute)
	start(t, s.handle, "TRANSLATE=none").post(rewrite.Messages, plainMessages).want(t, 404)
	s.paths(t, rewrite.Messages)
}

func TestWhatTranslationWouldLosePassesThrough(t *testing.T) {
	const hosted = `{"model":"m","store":false,"input":"When?","tools":[{"type":"web_search"}]}`
	noSuchID := respond(404, `{"error":{"message":"Response with id 'resp_1' not found."}}`)
	for name, c := range map[string]struct {
		settings, body string
		answers        []http.HandlerFunc
		status         int
		words          string
		paths          []rewrite.API
	}{
		"refused":              {"MODE=reparse", inBackground, []http.HandlerFunc{native}, 200, "the server", []rewrite.API{rewrite.Responses}},
		"refused by both":      {"MODE=reparse", inBackground, []http.HandlerFunc{noRoute}, 400, "background", []rewrite.API{rewrite.Responses}},
		"missing, and refused": {"MODE=repair", inBackground, []http.HandlerFunc{noRoute}, 400, "background", []rewrite.API{rewrite.Responses}},
		"an unknown id":        {"MODE=reparse", inBackground, []http.HandlerFunc{noSuchID}, 404, "resp_1", []rewrite.API{rewrite.Responses}},
		"that id in repair":    {"MODE=repair", inBackground, []http.HandlerFunc{noSuchID}, 404, "resp_1", []rewrite.API{rewrite.Responses}},
		"told to translate":    {"TRANSLATE=responses", inBackground, nil, 400, "background", nil},
		"gpt-oss's own tools":  {"MODE=reparse PARSER=gpt_oss", hosted, []http.HandlerFunc{native}, 200, "the server", []rewrite.API{rewrite.Responses}},
		"and no API for them":  {"MODE=reparse PARSER=gpt_oss", hosted, []http.HandlerFunc{noRoute, sayYes}, 200, "Yes.", []rewrite.API{rewrite.Responses, rewrite.Chat}},
		"other hosted tools":   {"MODE=reparse", hosted, []http.HandlerFunc{sayYes}, 200, "Yes.", []rewrite.API{rewrite.Chat}},
		"fields of the route":  {`MODE=repair DEFAULTS={"seed":1}`, plainResponses, []http.HandlerFunc{sayYes}, 200, "Yes.", []rewrite.API{rewrite.Chat}},
	} {
		t.Run(name, func(t *testing.T) {
			s := server("someone", qwen, c.answers...)
			start(t, s.handle, strings.Fields(c.settings)...).post(rewrite.Responses, c.body).want(t, c.status, c.words)
			s.paths(t, c.paths...)
		})
	}
}

func TestAWebSearchIsNeverMadeUp(t *testing.T) {
	s := server("someone", qwen)
	start(t, s.handle, "MODE=reparse").post(rewrite.Messages, `{`+prompt+`,"tools":[{"type":"web_search_20250305","name":"web_search"}]}`).want(t, 400, "hosted tool")
	s.paths(t)
}

func TestTheUpstreamModelIsNamedOnEveryWay(t *testing.T) {
	for _, translate := range []string{"none", "auto", "messages"} {
		s := server("someone", qwen, sayYes)
		start(t, s.handle, "ROUTE_0_MODEL=m*", "ROUTE_0_UPSTREAM_MODEL=served", "TRANSLATE="+translate).post(rewrite.Messages, plainMessages).want(t, 200)
		equal(t, translate, gjson.Get(s.got(t, 1)[0].body, "model").Str, "served")
	}
}

func TestAQuirkIsRememberedForItsModel(t *testing.T) {
	refuse := respond(400, `{"error":{"message":"Unexpected reasoning effort high."}}`)
	s := server("someone", qwen, refuse, sayYes)
	r := start(t, s.handle)
	for _, model := range []string{"m", "m", "other"} {
		r.post(rewrite.Chat, `{"model":"`+model+`","reasoning_effort":"high"}`).want(t, 200, "Yes.")
	}
	for i, want := range []string{"high", "", "", "high"} {
		equal(t, "effort", gjson.Get(s.got(t, 4)[i].body, "reasoning_effort").Str, want)
	}
}

func TestAPrefillLegIsShapedAndItsAnswerIsNot(t *testing.T) {
	const leg = `{"model":"m","messages":[{"role":"developer","content":"A"}],"stream":true,"kv_transfer_params":{"do_remote_decode":true},` + tools + `}`
	s := server("vllm", qwen, refuseTools, native)
	equal(t, "answer", start(t, s.handle).post(rewrite.Chat, leg).want(t, 200).body, `{"from":"the server"}`)
	equal(t, "request", gjson.Get(s.got(t, 2)[1].body, "[messages.0.role,tool_choice,stream]").Raw, `["system",null,true]`)
}

func TestCodexIsToldHowToGoOn(t *testing.T) {
	s := server("someone", qwen, respond(429, `{"error":{"message":"Busy."}}`))
	r := start(t, s.handle, "TRANSLATE=responses")
	equal(t, "Retry-After", r.post(rewrite.Responses, plainResponses).want(t, 429).header.Get("Retry-After"), "5")
	r.do(http.MethodGet, string(rewrite.Responses), "", "Connection: Upgrade", "Upgrade: websocket", "User-Agent: codex_exec/0.177.3").want(t, 426)
	s.paths(t, rewrite.Chat)
}

func TestAWholeAnswerMayTakeLongerThanAStreamsSilence(t *testing.T) {
	r := start(t, server("vllm", qwen, hang).handle, "MODE=buffer", "IDLE_TIMEOUT=10ms")
	r.post(rewrite.Chat, chatStream).want(t, 504, "silent for 60ms")
}
