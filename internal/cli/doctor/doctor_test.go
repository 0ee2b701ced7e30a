package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/internal/standin"
	"github.com/toolmend/toolmend/rewrite"
)

// obedient is a model that does as the doctor asks.
func obedient(r *standin.Request) string {
	weather := standin.Call{Name: weatherTool, Arguments: `{"city": "Paris"}`}
	turn := standin.Turn{Reasoning: "Easy.", Text: "42"}
	switch {
	case r.Structured:
		turn = standin.Turn{Reasoning: "The tag is <tool_call> here.", Text: `{"tag": "<tool_call>"}`}
	case r.Prompt == oneCallPrompt, strings.HasPrefix(r.Prompt, "Call the tool"):
		turn.Text, turn.Calls = "", []standin.Call{weather}
	case r.Prompt == twoCallsPrompt:
		turn.Text, turn.Calls = "", []standin.Call{{Name: "get_time", Arguments: "{}"}, weather}
	}
	return r.Write(turn)
}

func healthy() standin.Options {
	return standin.Options{Kind: standin.SGLang, Format: standin.Qwen3, Reply: obedient, ToolParser: true, ReasoningParser: true}
}

func serve(t *testing.T, h http.Handler) string {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// run gives the doctor a configured upstream, which more settings may follow, and arguments, and no key from the environment.
func run(t *testing.T, upstream string, args ...string) (string, error) {
	t.Helper()
	t.Setenv("OPENAI_API_KEY", "")
	return runIn(t.Context(), t, upstream, args...)
}

func runIn(ctx context.Context, t *testing.T, upstream string, args ...string) (string, error) {
	t.Helper()
	var b strings.Builder
	err := command(t, upstream, &b, args...).ExecuteContext(ctx)
	return regexp.MustCompile(" +").ReplaceAllString(b.String(), " "), err
}

func command(t *testing.T, upstream string, out io.Writer, args ...string) *cobra.Command {
	t.Helper()
	cfg, err := config.Load(strings.Fields("TOOLMEND_UPSTREAM=" + upstream))
	if err != nil {
		t.Fatal(err)
	}
	c := Command(func() (*config.Config, error) { return cfg, nil })
	c.SetOut(out)
	c.SetErr(io.Discard)
	c.SetArgs(append([]string{}, args...))
	return c
}

func reportOn(t *testing.T, o standin.Options) string {
	t.Helper()
	report, err := run(t, serve(t, standin.New(o)))
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func expect(t *testing.T, report, part string, present bool) {
	t.Helper()
	if strings.Contains(report, part) != present {
		t.Errorf("%q: present should be %t in\n%s", part, present, report)
	}
}

func TestEveryStandIn(t *testing.T) {
	for _, kind := range []config.Server{config.ServerTRTLLM, config.ServerVLLM, config.ServerSGLang, config.ServerLlamaCpp} {
		p := servers.Of(kind)
		for _, format := range standin.Formats {
			for flags := range 8 {
				o := standin.Options{Kind: standin.Kind(kind), Format: format, Reply: obedient, ToolParser: flags&1 != 0, ReasoningParser: flags&2 != 0}
				if flags&4 != 0 {
					o.Name = "production"
				}
				t.Run(fmt.Sprintf("%s/%s/%03b", kind, format.ID, flags), func(t *testing.T) { checkStandIn(t, p, o) })
			}
		}
	}
}

func checkStandIn(t *testing.T, p *servers.Profile, o standin.Options) {
	report := reportOn(t, o)
	expect(t, report, "Server "+p.Title+"\n", true)

	parsed := o.ToolParser || o.Kind == standin.LlamaCpp
	// Without its special token, DSML is not known for what it is.
	dsml := slices.Contains([]*standin.Format{standin.DeepSeekV32, standin.DeepSeekV4, standin.DeepSeekV41}, o.Format)
	hidden := !parsed && o.Kind == standin.TRTLLM && dsml
	expect(t, report, "Tool parser on", parsed)
	expect(t, report, "Tool parser off", !parsed && !hidden)
	expect(t, report, "Tool parser unknown", hidden)

	reasons := o.Format != standin.DeepSeekV3 && o.Format != standin.Qwen3Coder
	expect(t, report, "Reasoning parser on", reasons && o.ReasoningParser)
	expect(t, report, "Reasoning parser unknown", !reasons)
	expect(t, report, "\n TOOLMEND_SPLIT_REASONING=true\n", reasons && !o.ReasoningParser)
	expect(t, report, "chat template hides", false)
	expect(t, report, "past call is refused", false)

	switch id := o.Format.ID; {
	case o.Kind == standin.VLLM:
		expect(t, report, "Family "+id+" (by the server's chat template)", true)
		expect(t, report, "Recipe token_ids\n", true)
		expect(t, report, "TOOLMEND_PARSER", false)
	case o.Name == "":
		expect(t, report, "Family "+id+" (by the model's name)", true)
		expect(t, report, "TOOLMEND_PARSER", false)
	default:
		expect(t, report, "\n TOOLMEND_PARSER="+strings.Replace(id, "poolside_v1", "glm47", 1)+"\n", !parsed && !hidden)
		expect(t, report, "Family unknown", parsed || hidden)
	}
	if strings.Contains(report, "Recipe none\n") {
		expect(t, report, "TOOLMEND_MODE=reparse", !parsed)
	} else {
		expect(t, report, "TOOLMEND_MODE", false)
	}
	if parsed && (o.Kind == standin.SGLang || o.Kind == standin.LlamaCpp) {
		expect(t, report, "None in these few answers", true)
	}

	_, settings, _ := strings.Cut(report, "Settings to use\n")
	if _, err := config.Load(regexp.MustCompile(`(?m)^ TOOLMEND_.*$`).FindAllString(settings, -1)); err != nil {
		t.Errorf("the settings do not load: %v", err)
	}
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		kind    standin.Kind
		format  *standin.Format
		step    int
		fault   fault
		setting string
	}{
		{standin.TRTLLM, standin.DeepSeekV31, 20, lostArguments, "MODE=buffer"},
		{standin.TRTLLM, standin.DeepSeekV31, 50, pollutedName, "MODE=buffer"},
		{standin.TRTLLM, standin.Qwen3, 50, lostArguments, "MODE=buffer"},
		{standin.TRTLLM, standin.MiniMaxM2, 1, doubledCall, "MODE=buffer"},
		{standin.TRTLLM, standin.DeepSeekV4, 1, repeatedIndex, ""},
		{standin.TRTLLM, standin.Qwen3Coder, 1, emptyArguments, ""},
		{standin.VLLM, standin.GLM47, 1, structuredFailure, "MARKER_BAN=always"},
		{standin.VLLM, standin.Qwen3Coder, 1, structuredCut, "MARKER_BAN=always"},
	} {
		o := healthy()
		o.Kind, o.Format, o.TokensPerStep = c.kind, c.format, c.step
		report, err := run(t, serve(t, standin.New(o))+" TOOLMEND_RECIPE=off")
		if err != nil {
			t.Fatal(err)
		}
		expect(t, report, "Recipe none\n", true)
		expect(t, report, c.fault.symptom, true)
		expect(t, report, "\n TOOLMEND_"+c.setting+"\n", c.setting != "")
		expect(t, report, "MODE=buffer", c.setting == "MODE=buffer")
	}
}

func TestMarkupOverrulesAMisleadingName(t *testing.T) {
	o := healthy()
	o.Name, o.Format, o.ToolParser = "Qwen3-tuned", standin.DeepSeekV31, false
	expect(t, reportOn(t, o), "Family deepseek_v31 (by the markup", true)
}

func TestAModelThatNeverCalls(t *testing.T) {
	o := healthy()
	o.Reply = standin.Raw("No.")
	report := reportOn(t, o)
	expect(t, report, "Tool parser unknown", true)
	expect(t, report, "Whether a tool parser runs", true)
	expect(t, report, "\n TOOLMEND_MODE", false)
}

func TestSettingsAvoidTheServersPort(t *testing.T) {
	e := &exam{target: defaults(t, "127.0.0.1:8080"), server: servers.Of(config.ServerVLLM), findings: new(rewrite.Findings)}
	r := e.report()
	var environ []string
	for _, s := range r.Settings {
		environ = append(environ, s.Name+"="+s.Value)
	}
	if _, err := config.Load(environ); err != nil {
		t.Error(err)
	}
	expect(t, r.Agents[0].Config, "localhost:8090", true)
}

func defaults(t *testing.T, upstream string) target {
	t.Helper()
	cfg, err := config.Load([]string{"TOOLMEND_UPSTREAM=" + upstream, "TOOLMEND_LISTEN=:0"})
	if err != nil {
		t.Fatal(err)
	}
	return target{upstream: cfg.Routes[0].Upstream, cfg: cfg, route: *cfg.Routes[0]}
}

func TestAdapterGoesByItsBaseModel(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/", standin.New(healthy()))
	mux.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"tuned","root":"/lora/a","parent":"base"},{"id":"base","root":"Qwen/Qwen3-Coder-30B","max_model_len":4096}]}`)
	})
	report, err := run(t, serve(t, mux))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, report, " 4096 tuned\n 4096 base\n", true)
	expect(t, report, "Family qwen3_coder", true)
}

func TestArguments(t *testing.T) {
	o := healthy()
	o.APIKey = "sesame"
	url := serve(t, standin.New(o))
	other := serve(t, http.NotFoundHandler())
	for _, args := range [][]string{
		{url, "--model", "Qwen3-x", "--api-key", "sesame"},
		{"--model=Qwen3-x", url + "/v1/", "--api-key", "sesame\n"},
		{"--api-key", "sesame", "--model", "Qwen3-x", strings.TrimPrefix(url, "http://")},
		{"--api-key", "sesame", "--model", "Qwen3-x", url + "/v1/chat/completions"},
	} {
		report, err := run(t, other, args...)
		if err != nil || !strings.Contains(report, "Model Qwen3-x\n") || strings.Contains(report, "sesame") {
			t.Errorf("%q: got %v\n%s", args, err, report)
		}
	}
	t.Setenv("OPENAI_API_KEY", "sesame")
	if _, err := runIn(t.Context(), t, url); err != nil {
		t.Errorf("with the key in the environment: %v", err)
	}
	if help, err := run(t, other, "--help"); err != nil || !strings.Contains(help, "--api-key KEY") {
		t.Errorf("--help: got %q, %v", help, err)
	}
}

func TestUnixSocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "doctor") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "llm.sock")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.Server{Listener: listener, Config: &http.Server{Handler: standin.New(healthy())}}
	server.Start()
	defer server.Close()
	if report, err := run(t, "unix://"+socket); err != nil || !strings.Contains(report, "TOOLMEND_UPSTREAM=unix://"+socket) {
		t.Errorf("got %v\n%s", err, report)
	}
}

func TestHTTPSWithAPrefix(t *testing.T) {
	server := httptest.NewTLSServer(http.StripPrefix("/llm", standin.New(healthy())))
	defer server.Close()
	if _, err := run(t, server.URL+"/llm"); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown authority: got %v", err)
	}

	to := defaults(t, server.URL+"/llm")
	client := newClient(to, time.Minute)
	client.HTTP.Transport.(*http.Transport).TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	if _, err := examine(t.Context(), client, to); err != nil {
		t.Error(err)
	}
}

func TestErrors(t *testing.T) {
	answer := func(status int, body string) string {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}))
	}
	o := healthy()
	o.Kind = standin.VLLM
	vllm := serve(t, standin.New(o))
	o.APIKey = "sesame"
	locked := serve(t, standin.New(o))
	// As on llama.cpp, the list of models needs no key.
	mux := http.NewServeMux()
	mux.Handle("/v1/models", standin.New(healthy()))
	mux.Handle("/", standin.New(o))
	halfLocked := serve(t, mux)

	for _, c := range []struct {
		upstream string
		args     []string
		want     string
	}{
		{"unix://" + filepath.Join(t.TempDir(), "none"), nil, "cannot reach unix://"},
		{locked, nil, "wants an API key"},
		{halfLocked, nil, "wants an API key"},
		{locked, []string{"--api-key", "wrong"}, "refused the API key"},
		{answer(200, "<html>"), nil, "does not look like an LLM server"},
		{answer(404, ""), nil, "does not look like an LLM server"},
		{answer(200, "<html>"), []string{"--model", "m"}, "does not answer as an LLM server"},
		{answer(503, `{"error":{"message":"Loading model"}}`), nil, "not ready: 503 Loading model"},
		{vllm, []string{"--model", "m"}, "does not exist"},
		{vllm, []string{"ftp://x"}, "the server's URL"},
		{vllm, []string{vllm, vllm}, "one URL"},
		{vllm, []string{"--modle", "m"}, "-modle"},
	} {
		if _, err := run(t, c.upstream, c.args...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.args, err, c.want)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := runIn(ctx, t, vllm); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
}
