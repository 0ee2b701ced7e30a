package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/standin"
	"github.com/toolmend/toolmend/rewrite"
)

// A probedServer counts the probing generations that reach its handler.
type probedServer struct {
	handler http.Handler
	probes  atomic.Int32
	before  http.HandlerFunc // if set, it is run before each of them
}

func (s *probedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && r.Header.Get("X-Toolmend-Probe") != "" {
		if s.probes.Add(1); s.before != nil {
			s.before(w, r)
		}
	}
	s.handler.ServeHTTP(w, r)
}

func (s *probedServer) start(t *testing.T, settings ...string) *rig {
	upstream := httptest.NewServer(s)
	t.Cleanup(upstream.Close)
	return startAt(t, upstream.URL, settings...)
}

// tensorRT has a parser that loses the call's arguments in a stream.
func tensorRT(change func(*standin.Options)) *probedServer {
	o := standin.Options{
		Kind: standin.TRTLLM, Version: standin.TRTLLM12, Format: standin.DeepSeekV31, ToolParser: true, TokensPerStep: 99,
		Reply: standin.Say(standin.Turn{Calls: []standin.Call{{Name: "tide", Arguments: arguments}}}),
	}
	change(&o)
	return &probedServer{handler: standin.New(o)}
}

func (r *rig) model() gjson.Result { return gjson.Get(r.askAdmin("/routes").body, "0.models.0") }

func TestTensorRTRecipes(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*standin.Options)
		settings string
		want     string
	}{
		"1.2":                    {func(*standin.Options) {}, "", `["reparse","named_choice"]`},
		"newer":                  {func(o *standin.Options) { o.Version = "" }, "", `["reparse","responses"]`},
		"turned off":             {func(*standin.Options) {}, "RECIPE=off", `["buffer"]`},
		"another one is named":   {func(*standin.Options) {}, "RECIPE=responses", `["buffer"]`},
		"markers may be dropped": {func(o *standin.Options) { o.Version, o.Format, o.ToolParser = "", standin.DeepSeekV32, false }, "MODE=reparse", `["reparse"]`},
	} {
		t.Run(name, func(t *testing.T) {
			server := tensorRT(c.change)
			r := server.start(t, strings.Fields(c.settings)...)
			for range 3 {
				reply := r.post(rewrite.Chat, chatStream)
				reply.wantCall(t)
				lacks(t, reply.body, "toolmend_raw", "response.", "usage")
			}
			equal(t, "mode and recipe", r.model().Get("[mode,recipe]").Raw, c.want)
			if n := server.probes.Load(); n > 3 {
				t.Errorf("%d probes", n)
			}
			r.failed()
		})
	}
}

func TestARecipeServesEveryAPI(t *testing.T) {
	r := tensorRT(func(*standin.Options) {}).start(t, "LOG_LEVEL=debug")
	for api, body := range streamRequests {
		r.post(api, body).want(t, 200, "Oban")
	}
	contains(t, r.line("model probed"), `"recipe":"named_choice"`)
	equal(t, "calls made from text", r.metric(`repairs_total{kind="markup_in_content",route="default"}`), 3)
}

func TestTheNamedChoiceNeverDropsReasoning(t *testing.T) {
	think := standin.Say(standin.Turn{Reasoning: "Tides first.", Calls: []standin.Call{{Name: "tide", Arguments: arguments}}})
	for format, switched := range map[*standin.Format]string{standin.Qwen3: "", standin.DeepSeekV31: `"chat_template_kwargs":{"thinking":true},`} {
		r := tensorRT(func(o *standin.Options) { o.Format, o.Reply, o.ReasoningParser = format, think, true }).start(t)
		r.post(rewrite.Chat, "{"+switched+chatWhole[1:]).want(t, 200, "Tides first.", "Oban")
	}
}

func TestRequestsDoNotWaitForSlowProbes(t *testing.T) {
	t.Parallel()
	server, slow := tensorRT(func(*standin.Options) {}), newGate()
	server.before = slow.wait
	r := server.start(t)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	equal(t, "meanwhile", r.model().Get("[mode,probes]").Raw, `["buffer","probing"]`)
	slow.open()
	eventually(t, "the recipe", func() bool { return r.model().Get("recipe").Str == "named_choice" })
}

func TestABadKeyCostsOthersNoRecipe(t *testing.T) {
	r := tensorRT(func(o *standin.Options) { o.APIKey = "right" }).start(t, "SERVER=trtllm", "PARSER=deepseek_v31", "LOG_LEVEL=debug")
	r.post(rewrite.Chat, chatStream, "Authorization: Bearer wrong").want(t, 401)
	r.post(rewrite.Chat, chatStream, "Authorization: Bearer right").wantCall(t)
	contains(t, r.line("model probed"), `"recipe":"named_choice"`)
}

func TestAModelIsProbedOnceUnderAnyName(t *testing.T) {
	server := tensorRT(func(*standin.Options) {})
	r := server.start(t, "SERVER=trtllm", "PARSER=deepseek_v31")
	r.post(rewrite.Chat, chatStream).wantCall(t)
	probes := server.probes.Load()
	r.post(rewrite.Chat, strings.Replace(chatStream, `"model":"`, `"model":"another-`, 1)).wantCall(t)
	equal(t, "probes", server.probes.Load(), probes)
	equal(t, "recipe", r.model().Get("recipe").Str, "named_choice")
}

// The listing changes between two generations, and the second is no longer for a model that is probed.
func TestARecipeMayFailAsItsModelLeavesTheListing(t *testing.T) {
	var r *rig
	var left atomic.Bool
	server := tensorRT(func(*standin.Options) {})
	model := server.handler
	server.handler = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch isClients := req.Method == http.MethodPost && req.Header.Get("X-Toolmend-Probe") == ""; {
		case isClients && left.CompareAndSwap(false, true):
			r.proxy.routes.Load().fallback().upstream.Forget()
			respond(400, `{"error":{"message":"not now"}}`)(w, req)
		case req.URL.Path == "/v1/models" && left.Load():
			respond(200, `{"data":[{"id":"one"},{"id":"other"}]}`)(w, req)
		default:
			model.ServeHTTP(w, req)
		}
	})
	r = server.start(t, "SERVER=trtllm", "PARSER=deepseek_v31")
	r.post(rewrite.Chat, chatStream).wantCall(t)
	contains(t, r.line("model probed"), `"recipe":"named_choice"`)
	r.failed()
}

func TestAProbeIsNotTakenForTheClientsRequest(t *testing.T) {
	server := tensorRT(func(*standin.Options) {})
	server.before = func(_ http.ResponseWriter, r *http.Request) {
		equal(t, "headers", r.Header.Get("Idempotency-Key")+r.Header.Get("X-Request-Id")+r.Header.Get("X-Tenant"), "c")
	}
	server.start(t).post(rewrite.Chat, chatStream, "Idempotency-Key: a", "X-Request-ID: b", "X-Tenant: c").wantCall(t)
	equal(t, "probed", server.probes.Load() > 0, true)
}

func TestARenderedPromptIsCompleted(t *testing.T) {
	const counted = `,"usage":{"prompt_tokens":5,"completion_tokens":3}`
	piece := func(text, finish, usage string) string {
		return `data: {"id":"c","model":"m","choices":[{"index":0,"text":` + quote(text) + `,"finish_reason":` + finish + `}]` + usage + "}\n\n"
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/v1/models", server("llamacpp", "gpt-oss-20b").handle)
	routes.HandleFunc("/apply-template", respond(200, `{"prompt":"<|start|>assistant"}`))
	routes.HandleFunc("/v1/chat/completions", respond(500, `{"error":{"message":"Failed to parse input"}}`))
	routes.HandleFunc("/v1/completions", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		equal(t, "a probe's connection alone is closed", r.Close, r.Header.Get("X-Toolmend-Probe") != "")
		equal(t, "request", gjson.GetBytes(body, "[prompt,stream,messages,tools]").Raw, `["<|start|>assistant",true]`)
		contains(t, gjson.GetBytes(body, "preserved_tokens").Raw, "<|channel|>")
		emit(piece("<|channel|>commentary to=functions.tide", "null", ""), piece("<|message|>"+arguments, `"stop"`, counted), "data: [DONE]\n\n")(w, r)
	})
	r := (&probedServer{handler: routes}).start(t)
	r.post(rewrite.Chat, chatStream).wantCall(t)
	r.post(rewrite.Chat, chatWhole).want(t, 200, `"finish_reason":"tool_calls"`, `"prompt_tokens":5`)
	equal(t, "recipe", r.model().Get("recipe").Str, "apply_template")
}
