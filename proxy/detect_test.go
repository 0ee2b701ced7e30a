package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/proxy/internal/upstream"
	"github.com/toolmend/toolmend/rewrite"
)

// probed counts the requests for the models, and lets models answer those that it wants to.
func probed(s *script, probes *atomic.Int32, models func(http.ResponseWriter, *http.Request) (answered bool)) http.HandlerFunc {
	return func(w http.ResponseWriter, q *http.Request) {
		if q.URL.Path == "/v1/models" {
			if probes.Add(1); models != nil && models(w, q) {
				return
			}
		}
		s.handle(w, q)
	}
}

func TestProbeUsesTheClientsCredentialsAndOnlySuccessIsRemembered(t *testing.T) {
	for _, credential := range []string{"Authorization: Bearer good", "X-Api-Key: good"} {
		var probes atomic.Int32
		r := start(t, probed(server("vllm", qwen, say(markup)), &probes, func(w http.ResponseWriter, q *http.Request) bool {
			switch q.Header.Get("Authorization") {
			case "Bearer good":
				return false
			case "":
				w.WriteHeader(http.StatusUnauthorized)
			case "Bearer loading":
				w.WriteHeader(http.StatusServiceUnavailable)
			default:
				fmt.Fprint(w, "<html>")
			}
			return true
		}))
		r.post(rewrite.Chat, chatStream).want(t, 200, text(markup))
		r.post(rewrite.Chat, chatStream, "Authorization: Bearer loading").want(t, 200, text(markup))
		r.post(rewrite.Chat, chatStream, "Authorization: Bearer portal").want(t, 200, text(markup))
		r.post(rewrite.Chat, chatStream, credential).wantCall(t)
		r.post(rewrite.Chat, chatStream, credential).wantCall(t)
		equal(t, "probes", probes.Load(), 4)
		contains(t, r.line("server detected"), `"server":"vllm"`)
	}
}

func TestRequestsShareOneProbeAndOneChoice(t *testing.T) {
	var probes atomic.Int32
	g := newGate()
	r := start(t, probed(server("vllm", qwen, say(markup)), &probes, func(w http.ResponseWriter, q *http.Request) bool { g.wait(w, q); return false }))
	var clients sync.WaitGroup
	replies := make([]reply, 8)
	for i := range replies {
		clients.Go(func() { replies[i] = r.post(rewrite.Chat, chatStream) })
	}
	eventually(t, "all to wait", func() bool { return r.metric(`open_requests{route="default"}`) == 8 })
	g.open()
	clients.Wait()
	for _, got := range replies {
		got.wantCall(t)
	}
	equal(t, "probes", probes.Load(), 1)
	contains(t, r.line("mode chosen"), `"mode":"repair"`, `"family":"qwen3"`)
}

func TestSilentProbeIsGivenUp(t *testing.T) {
	t.Parallel()
	g := newGate()
	r := start(t, probed(server("vllm", qwen, say(markup)), new(atomic.Int32), func(w http.ResponseWriter, q *http.Request) bool { g.wait(w, q); return true }))
	r.post(rewrite.Chat, strings.Replace(chatStream, `"m"`, `"qwen3-8b"`, 1)).wantCall(t)
	await(t, "the probe's end", g.abandoned)
	r.post(rewrite.Chat, forModel(chatStream, "qwen3-8b")).wantCall(t)
	equal(t, "probes", len(g.reached), 1)
	contains(t, r.line("mode chosen"), `"server":"generic"`)
}

func TestNothingIsAskedThatTheSettingsSay(t *testing.T) {
	for _, settings := range [][]string{{"SERVER=vllm", "PARSER=qwen3", "RECIPE=off"}, {"MODE=off"}} {
		var probes atomic.Int32
		start(t, probed(server("vllm", qwen, say("Hi")), &probes, nil), settings...).post(rewrite.Chat, chatStream).want(t, 200)
		equal(t, "probes", probes.Load(), 0)
	}
}

func TestRestartIsNoticedBeforeTheNextRequestIsShaped(t *testing.T) {
	var current atomic.Pointer[script]
	current.Store(server("vllm", qwen, refuseTools, say(markup)))
	r := start(t, func(w http.ResponseWriter, q *http.Request) { current.Load().handle(w, q) })
	r.post(rewrite.Chat, chatStream).wantCall(t)
	current.Store(server("tensorrt_llm", deepSeek, wholeCall))
	r.dropConnections(r.upstream)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	requests := current.Load().got(t, 1)
	equal(t, "shape", column(requests, "stream")+" "+column(requests, "tool_choice"), "false -")
}

func TestFailedProbeAfterACutFallsBackOnTheLastListing(t *testing.T) {
	var probes atomic.Int32
	s := server("vllm", qwen, die, say(markup))
	r := start(t, probed(s, &probes, func(w http.ResponseWriter, _ *http.Request) bool {
		if probes.Load() > 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return probes.Load() > 1
	}), "MODE=reparse")
	r.post(rewrite.Chat, chatStream).want(t, 502)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	equal(t, "shape", column(s.got(t, 3), "skip_special_tokens"), "false false false")
	equal(t, "asked again", probes.Load() > 1, true)
}

func TestFamilyGoesByBaseModelThenRootThenName(t *testing.T) {
	const many = `{"data":[{"id":"base","root":"` + deepSeek + `"},{"id":"qwen3-alias","root":"zai-org/GLM-4.5"},
		{"id":"qwen3-lora","root":"/adapters/kimi-k2","parent":"base"},{"id":"qwen3-8b","root":"/models/x"}]}`
	u := upstream.New(config.Upstream{}, load(t, "unix:///unused"), nil, zap.NewNop())
	for _, c := range []struct{ listing, model, family string }{
		{many, "base", "deepseek_v31"},
		{many, "qwen3-alias", "glm45"},
		{many, "qwen3-lora", "deepseek_v31"},
		{many, "qwen3-8b", "qwen3"},
		{many, "Qwen3-unlisted", "qwen3"},
		{many, "unlisted", "none"},
		{`{"data":[{"id":"` + deepSeek + `"}]}`, "gpt-4", "deepseek_v31"},
		{`{"data":[]}`, "qwen3", "qwen3"},
		{`{"data":`, "qwen3", "qwen3"},
	} {
		equal(t, c.model, report.FamilyID(u.Facts(servers.Read([]byte(c.listing)), upstream.Model{Name: c.model}).Family), c.family)
	}
}

func TestRoutesSelectByPathAndModel(t *testing.T) {
	named := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, q *http.Request) { fmt.Fprint(w, name, " "); echo(w, q) }
	}
	embedder := serve(t, named("embedder"), (*httptest.Server).Start)
	large := serve(t, named("large"), (*httptest.Server).Start)
	r := start(t, named("default"), "MODE=off", "ROUTE_0_PATH=/v1/embed*", "ROUTE_0_UPSTREAM="+embedder.URL, "ROUTE_1_MODEL=big/*", "ROUTE_1_UPSTREAM="+large.URL)
	for _, c := range []struct{ path, body, want string }{
		{"/v1/embeddings", `{"model":"big/one"}`, "embedder"},
		{"/v1/chat/completions", `{"model":"Big/org/one"}`, "large"},
		{"/v1/completions", `{"prompt":"a", "model":"big/one"}`, "large"},
		{"/v1/chat/completions", `{"model":"small"}`, "default"},
		{"/v1/completions", `{"model":"big/one`, "default"},
	} {
		equal(t, c.body, r.do("POST", c.path, c.body).body, c.want+" POST "+c.path+" "+c.body)
	}
	r.settle()
	for route, n := range map[string]float64{"0": 1, "1": 2, "default": 2} {
		equal(t, "requests of route "+route, r.metric(`requests_total{code="2xx",route="`+route+`"}`), n)
	}
}

func TestReloadLeavesOpenStreamsTheirSettings(t *testing.T) {
	var probes atomic.Int32
	g := newGate()
	r := start(t, probed(server("vllm", qwen, inTurn(emit(role), g.wait, emit(text(markup), finish("stop")))), &probes, nil))
	before := r.dial(rawPost(rewrite.Chat, chatStream)).open()
	r.proxy.Reload(load(t, r.upstream.URL, "PARSER=none", "MAX_REQUESTS=1", "ROUTE_0_PATH=/new"), nil)
	equal(t, "last reload", r.metric("config_last_reload_successful{}"), 1)
	r.proxy.Reload(nil, errors.New("line 3 is bad"))
	equal(t, "last reload", r.metric("config_last_reload_successful{}"), 0)
	after := r.dial(rawPost(rewrite.Chat, chatStream)).open()
	g.open()
	before.rest().wantCall(t)
	after.rest().want(t, 200, text(markup))
	equal(t, "probes", probes.Load(), 1)
	r.askAdmin("/metrics").want(t, 200, `reloads_total{result="ok"} 1`, `reloads_total{result="error"} 1`, `toolmend_open_requests{route="0"} 0`)
	contains(t, r.line("some changed settings"), "TOOLMEND_MAX_REQUESTS")
	contains(t, r.line("the settings file is bad"), "line 3 is bad")
}

func TestChatIsMendedWithoutV1(t *testing.T) {
	r := start(t, func(w http.ResponseWriter, q *http.Request) {
		equal(t, "path", q.URL.Path, "/chat/completions")
		say(markup)(w, q)
	}, "SERVER=llamacpp", "PARSER=qwen3", "RECIPE=off")
	r.post("/chat/completions", chatStream).wantCall(t)
}

func forModel(request, model string) string { return strings.Replace(request, `"m"`, quote(model), 1) }

// gateway lists models, each given as its id, root and owner, and leaves all else to the handler.
func gateway(handler http.HandlerFunc, models ...[3]string) http.HandlerFunc {
	var entries []string
	for _, m := range models {
		entries = append(entries, fmt.Sprintf(`{"id":%q,"root":%q,"owned_by":%q}`, m[0], m[1], m[2]))
	}
	return func(w http.ResponseWriter, q *http.Request) {
		if q.URL.Path == "/v1/models" {
			fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(entries, ","))
		} else {
			handler(w, q)
		}
	}
}

func (r *rig) modes() string {
	return gjson.Get(r.askAdmin("/routes").body, "0.models.#.mode|@ugly").Raw
}

func TestRefusalOfToolsIsLearnedForOneModel(t *testing.T) {
	s := server("", "", refuseTools, say(markup), wholeCall)
	r := start(t, gateway(s.handle, [3]string{"bare", qwen, "vllm"}, [3]string{"parsed", qwen, "vllm"}, [3]string{"unknown", "acme/7b", "vllm"}))
	for _, model := range []string{"bare", "parsed", "unknown"} {
		r.post(rewrite.Chat, forModel(chatStream, model)).wantCall(t)
	}
	equal(t, "tool_choice", column(s.got(t, 4), "tool_choice"), "- null - -")
	equal(t, "modes", r.modes(), `["reparse","repair","repair"]`)
}

func TestRefusalOfTheBanIsLearnedForOneModel(t *testing.T) {
	s := server("vllm", qwen, refuseBan, sayJSON)
	r := start(t, s.handle, "MARKER_BAN=always")
	for _, model := range []string{"m", "other", "m"} {
		r.post(rewrite.Chat, forModel(chatJSON, model)).want(t, 200)
	}
	equal(t, "bans", column(s.got(t, 4), "bad_words.#"), "1 - 1 -")
}

func TestEachModelOfAGatewayGoesByItsOwnServer(t *testing.T) {
	s := server("", "", wholeCall)
	r := start(t, gateway(s.handle, [3]string{"a", deepSeek, "vllm"}, [3]string{"b", deepSeek, "tensorrt_llm"}))
	r.post(rewrite.Chat, forModel(chatStream, "a")).wantCall(t)
	r.post(rewrite.Chat, forModel(chatStream, "b")).wantCall(t)
	equal(t, "stream", column(s.got(t, 2), "stream"), "true false")
	equal(t, "modes", r.modes(), `["repair","buffer"]`)
}

func TestEachKeyGoesByItsOwnListing(t *testing.T) {
	const glmCall = "<tool_call>tide\n<arg_key>port</arg_key>\n<arg_value>Oban</arg_value>\n</tool_call>"
	for _, header := range []string{"Authorization", "X-Api-Key", "Api-Key", "Cookie", "X-Auth-Token"} {
		byKey := map[string]*script{"a": server("vllm", qwen, say(markup)), "b": server("vllm", "zai-org/GLM-4.5", say(glmCall))}
		r := start(t, func(w http.ResponseWriter, q *http.Request) { byKey[q.Header.Get(header)].handle(w, q) })
		for _, key := range []string{"a", "b", "a"} {
			r.post(rewrite.Chat, chatStream, header+": "+key).wantCall(t)
		}
		equal(t, "listings", len(r.lines("server detected")), 2)
	}
}

func TestUnreadableMessagesAreRefusedWhereTheyWouldBeTranslated(t *testing.T) {
	r := start(t, server("tensorrt_llm", deepSeek, wholeCall).handle)
	r.post(rewrite.Messages, `{"model":`).want(t, 200)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	r.post(rewrite.Messages, `{"model":`).want(t, 400, "cannot be read")
}

func TestChatUnderAPrefixGoesByTheListingThereOrElseAtTheRoot(t *testing.T) {
	root, team := server("vllm", qwen, say(markup)), server("tensorrt_llm", deepSeek, wholeCall)
	r := start(t, func(w http.ResponseWriter, q *http.Request) {
		switch {
		case strings.HasPrefix(q.RequestURI, "/a%20team/v1/"):
			team.handle(w, q)
		case q.Method == http.MethodGet && q.RequestURI != "/v1/models":
			http.NotFound(w, q)
		default:
			root.handle(w, q)
		}
	})
	r.post("/a%20team/v1/chat/completions", chatStream).wantCall(t)
	equal(t, "stream", column(team.got(t, 1), "stream"), "false")
	const azure = "/openai/deployments/m/chat/completions?api-version=1"
	r.post(azure, chatStream).wantCall(t)
	equal(t, "target", root.got(t, 1)[0].target, azure)
	r.post("/openai/v1/chat/completions/chatcmpl-7", chatStream).want(t, 200, text(markup))
}

func TestWordsThatTheRequestHoldsTeachNoOtherRequest(t *testing.T) {
	for api, request := range streamRequests {
		s := server("vllm", qwen, refuseTools, say(markup))
		r := start(t, s.handle)
		r.post(api, strings.Replace(request, "high water", `it that \u0072equires --enable-auto-tool-choice`, 1)).want(t, 200, "Oban")
		r.post(rewrite.Chat, chatStream).wantCall(t)
		equal(t, string(api), column(s.got(t, 3)[1:], "tool_choice"), "null -")
	}
}
