package standin_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/standin"
)

const (
	undeclared = `"tool_choice":{"type":"function","function":{"name":"raw"}}`
	flatTools  = `[{"type":"function","name":"tides","parameters":{"type":"object"}}]`
	chatTools  = `[{"type":"function","function":{"name":"tides","parameters":{"type":"object"}}}]`
	obanMarkup = "<tool_call>\n{\"name\": \"tides\", \"arguments\": {\"port\": \"Oban\"}}\n</tool_call>"
)

func trtllm(version standin.Version) standin.Options {
	return standin.Options{
		Kind: standin.TRTLLM, Version: version, Format: standin.Qwen3, Reply: standin.Say(calls(oban)),
		ToolParser: true, ReasoningParser: true, TokensPerStep: 3,
	}
}

func respond(o standin.Options, members string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	body := `{"input":[{"role":"user","content":"Hi"}],` + members + `}`
	standin.New(o).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/responses", strings.NewReader(body)))
	return w
}

// frames returns a stream's JSON frames as an array.
func frames(w *httptest.ResponseRecorder) gjson.Result {
	var all []string
	for line := range strings.Lines(w.Body.String()) {
		if data, ok := strings.CutPrefix(line, "data: {"); ok {
			all = append(all, "{"+data)
		}
	}
	return gjson.Parse("[" + strings.Join(all, ",") + "]")
}

func joined(texts gjson.Result) string {
	var b strings.Builder
	for _, text := range texts.Array() {
		b.WriteString(text.Str)
	}
	return b.String()
}

func TestTRTLLMVersionsRefuse(t *testing.T) {
	const (
		declared = `"tools":` + chatTools + ","
		strict   = `"tools":[{"type":"function","function":{"name":"tides","strict":true}}]`
	)
	for _, c := range []struct{ members, old, newest string }{ // parts of the message; "" is accepted
		{strict, "'extra_forbidden', 'loc': ('body', 'tools', 0, 'function', 'strict')", ""},
		{`"tools":[{"type":"function","cache":1,"function":{"name":"tides"}}]`, "0, 'cache')", "0, 'cache')"},
		{`"parallel_tool_calls":false`, "('body', 'parallel_tool_calls')", ""},
		{`"bad_words":[]`, `"message":"[{'type': 'extra_forbidden'`, `{"error":"[{'type': 'extra_forbidden'`},
		{`"reasoning_effort":"max"`, "literal_error", ""},
		{`"tool_choice":null`, "`tools` must be set", "`tools` must be set"},
		{declared + `"tool_choice":"required"`, "literal_error", "not supported for this model"},
		{declared + undeclared, "", "'raw' which is not present in `tools`"},
	} {
		for version, want := range map[standin.Version]string{standin.TRTLLM12: c.old, "": c.newest} {
			w := post(trtllm(version), c.members)
			if (w.Code == http.StatusOK) != (want == "") || !strings.Contains(w.Body.String(), want) || !gjson.Valid(w.Body.String()) {
				t.Errorf("version %q, %s: got %d %s, want %q", version, c.members, w.Code, w.Body, want)
			}
		}
	}
}

func TestTRTLLM12GivesRawTextAsANamedCallsArguments(t *testing.T) {
	const members = `"tools":` + chatTools + "," + undeclared
	for reasoningParser, want := range map[bool]string{true: obanMarkup, false: "<think>Tides first.</think>" + obanMarkup} {
		o := trtllm(standin.TRTLLM12)
		o.ReasoningParser = reasoningParser
		choice := gjson.Get(post(o, members).Body.String(), "choices.0")
		if choice.Get("message.tool_calls.0.function.arguments").Str != want || choice.Get("finish_reason").Str != "stop" || choice.Get("message.reasoning_content").Exists() {
			t.Errorf("unstreamed: got %s, want %q", choice.Raw, want)
		}
		choices := frames(post(o, members+`,"stream":true,"skip_special_tokens":false`)).Get("#.choices.0")
		entries := choices.Get("#.delta.tool_calls.0")
		if joined(entries.Get("#.function.arguments")) != want+"<|im_end|>" || joined(choices.Get("#.finish_reason")) != "stop" {
			t.Errorf("streamed: got %s, want %q", choices.Raw, want)
		}
		if joined(entries.Get("#.function.name")) != strings.Repeat("raw", len(entries.Array())) || strings.Contains(choices.Raw, `"id"`) {
			t.Errorf("every entry should have the name and no id: %s", entries.Raw)
		}
	}
}

func TestTRTLLMUnderNone(t *testing.T) {
	for version, want := range map[standin.Version]int64{standin.TRTLLM12: 1, "": 0} {
		message := gjson.Get(post(trtllm(version), `"tool_choice":"none","tools":`+chatTools).Body.String(), "choices.0.message")
		if message.Get("tool_calls.#").Int() != want || message.Get("content").Str != "" {
			t.Errorf("version %q: got %s, want %d calls and no text", version, message.Raw, want)
		}
	}
}

func TestTRTLLMResponses(t *testing.T) {
	for _, c := range []struct {
		version             standin.Version
		members             string
		text, items, status string
	}{
		{"", `"tool_choice":"none","skip_special_tokens":false,"seed":1`, obanMarkup, `["reasoning","message"]`, "completed"},
		{"", `"tool_choice":"none","max_output_tokens":6`, "<tool_call>", `["reasoning","message"]`, "incomplete"},
		{"", `"tool_choice":"auto"`, "", `["reasoning","function_call"]`, "completed"},
		{standin.TRTLLM12, `"tool_choice":"none"`, "", `["reasoning","function_call"]`, "completed"},
	} {
		members := `"tools":` + flatTools + "," + c.members
		events := frames(respond(trtllm(c.version), members+`,"stream":true`))
		deltas := func(kind string) string { return joined(events.Get(`#(type=="response.` + kind + `.delta")#.delta`)) }
		if deltas("output_text") != c.text || deltas("reasoning_text") != "Tides first." {
			t.Errorf("%+v: got %s", c, events.Raw)
		}
		last, whole := events.Get(`#(type=="response.`+c.status+`").response`), gjson.Parse(respond(trtllm(c.version), members).Body.String())
		if last.Raw != whole.Raw || whole.Get("output.#.type").Raw != c.items || whole.Get("status").Str != c.status {
			t.Errorf("%+v:\n  streamed %s\nunstreamed %s", c, last.Raw, whole.Raw)
		}
	}
	if w := respond(trtllm(standin.TRTLLM12), `"chat_template_kwargs":{}`); !strings.Contains(w.Body.String(), "extra_forbidden") {
		t.Errorf("1.2 should refuse an unknown key: %s", w.Body)
	}
}

func TestPromptTokensFollowThePrompt(t *testing.T) {
	o := trtllm("")
	chat := func(members string) int64 {
		return gjson.Get(post(o, members).Body.String(), "usage.prompt_tokens").Int()
	}
	responses := func(members string) int64 {
		return gjson.Get(respond(o, members).Body.String(), "usage.input_tokens").Int()
	}
	const declared = `"tools":` + chatTools
	normal := chat(declared)
	for name, got := range map[string]int64{
		"sampling fields": chat(declared + `,"seed":7,"tool_choice":"none"`),
		"blanks":          chat(strings.ReplaceAll(declared, ":", " : ")),
		"Responses":       responses(`"tool_choice":"none","tools":` + flatTools),
	} {
		if got != normal {
			t.Errorf("%s: %d tokens, want %d", name, got, normal)
		}
	}
	if got := chat(`"seed":7`); got == 0 || got >= normal {
		t.Errorf("no tools: %d tokens, want fewer than %d", got, normal)
	}
	if got := chat(declared + `,"chat_template_kwargs":{"enable_thinking":false}`); got <= normal {
		t.Errorf("no thinking: %d tokens, want more than %d for the empty reasoning", got, normal)
	}
	if chat(`"tools":[{"type":"function","function":{"name":"tides"}}]`) >= responses(`"tools":[{"type":"function","name":"tides"}]`) {
		t.Error("Responses should supply missing parameters")
	}
}

func TestTRTLLMSchemas(t *testing.T) {
	const (
		schema  = `{"type":"array","items":{"required":["name","arguments"]}}`
		wrapped = `{"type":"json_schema","json_schema":{"name":"x","schema":` + schema + `}}`
		own     = `{"type":"json","schema":` + schema + `}`
	)
	for _, c := range []struct {
		version standin.Version
		ignores bool
		format  string
		obeyed  bool
	}{
		{"", false, wrapped, true}, {"", false, own, true}, {"", true, own, false},
		{standin.TRTLLM12, false, wrapped, false}, {standin.TRTLLM12, false, own, true},
	} {
		o := trtllm(c.version)
		o.ToolParser, o.IgnoresGrammars = false, c.ignores
		w := post(o, `"tools":`+chatTools+`,"response_format":`+c.format)
		content := gjson.Get(w.Body.String(), "choices.0.message.content").Str
		if w.Code != http.StatusOK || strings.HasPrefix(content, "[") != c.obeyed {
			t.Errorf("%+v: got %d %q", c, w.Code, content)
		}
	}
}

func TestTRTLLMContextLength(t *testing.T) {
	o := trtllm("")
	prompt := int(gjson.Get(post(o, `"n":1`).Body.String(), "usage.prompt_tokens").Int())
	o.ContextLength = prompt + 2
	if body := post(o, `"max_tokens":9999`).Body.String(); gjson.Get(body, "[usage.completion_tokens,choices.0.finish_reason]").Raw != `[2,"length"]` {
		t.Errorf("max_tokens should be clamped: %s", body)
	}
	o.ContextLength = prompt - 1
	for version, want := range map[standin.Version]string{standin.TRTLLM12: "`splited_prompt_len` (%d)", "": "resulted in %d tokens"} {
		o.Version = version
		if w := post(o, `"n":1`); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), fmt.Sprintf(want, prompt)) {
			t.Errorf("version %q: got %d %s", version, w.Code, w.Body)
		}
	}

	server := httptest.NewServer(standin.New(o))
	defer server.Close()
	res, err := server.Client().Post(server.URL+"/v1/chat/completions", "application/json",
		strings.NewReader(`{"stream":true,"messages":[{"role":"user","content":"Hi"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if body, err := io.ReadAll(res.Body); res.StatusCode != http.StatusOK || len(body) > 0 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a stream should be cut before its first frame: %d %q, %v", res.StatusCode, body, err)
	}
}
