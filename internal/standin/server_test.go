package standin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/internal/standin"
)

const tools = `[
{"type":"function","function":{"name":"tides","parameters":{"type":"object","required":["port"],
	"properties":{"port":{"type":"string"},"days":{"type":"integer"}}}}},
{"type":"function","function":{"name":"note","parameters":{"type":"object","required":["text"],
	"properties":{"text":{"type":"string"}}}}},
{"type":"function","function":{"name":"buoys","parameters":{"type":"object","properties":{}}}}]`

var (
	kinds = []standin.Kind{standin.TRTLLM, standin.VLLM, standin.SGLang, standin.LlamaCpp}

	oban  = standin.Call{Name: "tides", Arguments: `{"port": "Oban"}`}
	week  = standin.Call{Name: "tides", Arguments: `{"port": "Oban", "days": 7}`}
	hello = standin.Call{Name: "note", Arguments: `{"text": "hi"}`}
	buoys = standin.Call{Name: "buoys", Arguments: `{}`}
)

func calls(c ...standin.Call) standin.Turn { return standin.Turn{Reasoning: "Tides first.", Calls: c} }

// inProcess serves a client's requests without a socket.
type inProcess struct{ http.Handler }

func (h inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Result(), nil
}

func ask(t *testing.T, o standin.Options, r naive.Request) (naive.Turn, error) {
	t.Helper()
	client := naive.Client{HTTP: &http.Client{Transport: inProcess{standin.New(o)}}, BaseURL: "http://standin"}
	return client.Chat(t.Context(), r)
}

func post(o standin.Options, members string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	body := `{"messages":[{"role":"user","content":"Hi"}],` + members + `}`
	standin.New(o).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(body)))
	return w
}

func TestWholeAnswersAndSoundStreamsAreRight(t *testing.T) {
	turn := calls(week, buoys, standin.Call{Name: "note", Arguments: `{"text": "007"}`})
	turn.Text = "Checking ☂."
	for _, kind := range kinds {
		for _, format := range standin.Formats {
			for _, step := range []int{0, 1, 10, 1000} { // 0 is unstreamed
				if kind == standin.TRTLLM && step > 0 && format != standin.GLM47 {
					continue
				}
				o := standin.Options{Kind: kind, Format: format, Reply: standin.Say(turn), ToolParser: true, ReasoningParser: true, TokensPerStep: step}
				got, err := ask(t, o, naive.Request{Tools: json.RawMessage(tools), Stream: step > 0})
				if err != nil || !got.Same(turn.Assembled()) || got.Finish != "tool_calls" {
					t.Errorf("%s, %s, step %d: got %+v, %v", kind, format.ID, step, got, err)
				}
			}
		}
	}
}

func TestTRTLLMEntries(t *testing.T) {
	note := func(text string) standin.Call {
		return standin.Call{Name: "note", Arguments: `{"text": "` + text + `"}`}
	}
	for _, c := range []struct {
		name   string
		format *standin.Format
		step   int
		turn   standin.Turn
		want   string // chunks end with |
	}{
		{"arguments a step after the name", standin.DeepSeekV3, 1, calls(oban), `0:tides|0:{"port": "Oban"}|`},
		{"no step after the name", standin.DeepSeekV3, 99, calls(oban), `0:tides|`},
		{"the second call at index 0", standin.DeepSeekV3, 99, calls(oban, hello), `0:note|`},
		{"no step after the name", standin.DeepSeekV31, 99, calls(oban), `0:tides|`},
		{"two calls in one name", standin.DeepSeekV31, 99, calls(buoys, hello), `0:buoys<｜tool▁sep｜>{}<｜tool▁call▁end｜><｜tool▁call▁begin｜>note|`},
		{"repeated indices", standin.DeepSeekV41, 999, calls(buoys, note(" a ")), `0:buoys 0:{} 1:note 1:{"text": "a"}|`},
		{"repeated index", standin.PoolsideV1, 1, calls(hello), `0:note 0:{"text": "hi"}|`},
		{"no step after the name", standin.Qwen3, 99, calls(oban), `0:tides|`},
		{"bare object", standin.Qwen3, 1, standin.Turn{Text: `{"name": "Oban"} is it.`}, `0:Oban 0:{}|`},
		{"fragments", standin.Qwen3Coder, 1, calls(week), `0:tides|0:{"port": "Oban"|0:, "days": 7|0:}|`},
		{"no parameters", standin.Qwen3Coder, 1, calls(buoys), `0:buoys|`},
		{"brace in a value", standin.Qwen3Coder, 1, calls(note("}&amp;")), `0:note|0:{"text": "}&"|`},
		{"mixed parameters", standin.Qwen3Coder, 99, calls(oban, hello), `0:tides 0:{"port": "Oban" 0:, "text": "hi" 0:} 1:note 1:{"text": "hi" 1:}|`},
		{"snapshots and a twin", standin.MiniMaxM2, 1, calls(week), `0:tides|0:{"port": "Oban"}|0:{"port": "Oban", "days": 7}|1:tides 1:{"port": "Oban", "days": 7}|`},
		{"a name of markup", standin.MiniMaxM2, 99, calls(buoys), "0:buoys 0:{} 1:\"buoys\">\n|"},
	} {
		o := standin.Options{Kind: standin.TRTLLM, Format: c.format, Reply: standin.Say(c.turn), ToolParser: true, ReasoningParser: true, TokensPerStep: c.step}
		turn, err := ask(t, o, naive.Request{Tools: json.RawMessage(tools), Stream: true})
		got := ""
		for _, chunk := range turn.Entries {
			for _, e := range chunk {
				got += fmt.Sprintf("%d:%s%s ", e.Index, e.Name, e.Arguments)
			}
			got = strings.TrimSuffix(got, " ") + "|"
		}
		if err != nil || got != c.want {
			t.Errorf("%s, %s:\n got %s (%v)\nwant %s", c.format.ID, c.name, got, err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const named = `"tool_choice":{"type":"function","function":{"name":"tides"}}`
	for _, c := range []struct {
		kind    standin.Kind
		parser  bool
		members string
		want    string // part of the message; "" is accepted
	}{
		{standin.TRTLLM, true, `"bad_words":["x"]`, "extra_forbidden"},
		{standin.TRTLLM, true, `"tool_choice":"required"`, "not supported for this model"},
		{standin.TRTLLM, false, named, "--tool_parser"},
		{standin.TRTLLM, true, named, ""},
		{standin.VLLM, false, `"n":1`, "--enable-auto-tool-choice"},
		{standin.VLLM, false, `"tool_choice":"required"`, "--tool-call-parser"},
		{standin.VLLM, false, `"tool_choice":null,"unknown":1`, ""},
		{standin.VLLM, true, `"logit_bias":{"7":-100}`, "speculative decoding"},
		{standin.VLLM, true, `"model":"other"`, "does not exist"},
		{standin.SGLang, false, `"tool_choice":"required","unknown":1`, ""},
		{standin.LlamaCpp, false, `"stream":true,"logprobs":true`, "logprobs"},
	} {
		o := standin.Options{Kind: c.kind, Format: standin.Qwen3, Reply: standin.Say(calls(oban)), ToolParser: c.parser, TokensPerStep: 3}
		w := post(o, `"tools":`+tools+","+c.members)
		if (w.Code == http.StatusOK) != (c.want == "") || !strings.Contains(w.Body.String(), c.want) || !gjson.Valid(w.Body.String()) {
			t.Errorf("%s, %s: got %d %s, want %q", c.kind, c.members, w.Code, w.Body, c.want)
		}
	}
}

func TestRawText(t *testing.T) {
	const (
		markup = "\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"buoys\">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>"
		keep   = `"skip_special_tokens":false,"spaces_between_special_tokens":false`
	)
	for _, c := range []struct {
		kind          standin.Kind
		parser        bool
		members, want string
	}{
		{standin.TRTLLM, false, `"n":1`, strings.ReplaceAll(markup, "｜DSML｜", "")},
		{standin.TRTLLM, false, keep, markup + "<｜end▁of▁sentence｜>"},
		{standin.TRTLLM, true, `"tool_choice":"none"`, ""},
		{standin.VLLM, false, `"tool_choice":null,` + keep, markup},
		{standin.VLLM, false, `"tool_choice":null,"skip_special_tokens":false`, strings.ReplaceAll(markup, "｜DSML｜", " ｜DSML｜ ")},
		{standin.VLLM, true, `"tool_choice":"none"`, "\n\n"},
		{standin.SGLang, false, `"n":1`, markup},
		{standin.SGLang, false, `"tool_choice":"required"`, `[{"name": "buoys", "parameters": {}}]`},
		{standin.SGLang, true, `"tool_choice":"none"`, ""},
		{standin.LlamaCpp, true, `"tool_choice":"none"`, markup},
	} {
		o := standin.Options{Kind: c.kind, Format: standin.DeepSeekV4, Reply: standin.Say(calls(buoys)), ToolParser: c.parser}
		message := gjson.Get(post(o, `"tools":`+tools+","+c.members).Body.String(), "choices.0.message")
		if got := message.Get("content"); got.Str != c.want || !got.Exists() || message.Get("tool_calls.#").Int() != 0 {
			t.Errorf("%s, parser %t, %s: got %s, want %q", c.kind, c.parser, c.members, message.Raw, c.want)
		}
	}
}

func TestVLLMStructuredOutput(t *testing.T) {
	const answer = `{"tag": "<tool_call>"}`
	o := standin.Options{Kind: standin.VLLM, Format: standin.GLM47, ToolParser: true, ReasoningParser: true}
	o.Reply = standin.Say(standin.Turn{Reasoning: "No <tool_call> here.", Text: answer})
	const structured = `"response_format":{"type":"json_object"}`

	got, err := naive.ReadStream(post(o, structured+`,"stream":true`).Body)
	if e, ok := errors.AsType[*naive.Error](err); !ok || e.Status != 500 || got.Reasoning != "No " || got.Finish != "" {
		t.Errorf("streamed: got %+v, %v", got, err)
	}
	if w := post(o, structured); w.Code != http.StatusInternalServerError {
		t.Errorf("unstreamed: got %d", w.Code)
	}
	const banned = structured + `,"bad_words":["<tool_call>"]`
	if got, err := naive.ReadStream(post(o, banned+`,"stream":true`).Body); err != nil || got.Text != answer {
		t.Errorf("a ban should save a stream: got %+v, %v", got, err)
	}
	if got := gjson.Get(post(o, banned).Body.String(), "choices.0.message.content").Str; got != `{"tag": "` {
		t.Errorf("an unstreamed answer should be cut despite the ban: got %q", got)
	}
}

func TestTokenLimit(t *testing.T) {
	o := standin.Options{Kind: standin.SGLang, Format: standin.Qwen3, Reply: standin.Raw("one two three")}
	got, err := ask(t, o, naive.Request{MaxTokens: 2, Stream: true})
	if err != nil || got.Text != "one two" || got.Finish != "length" {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzServer holds that no model text makes a parser panic or write a frame that is not JSON.
func FuzzServer(f *testing.F) {
	f.Add("<tool_call>\n<function=tides>\n<parameter=port>\nx\n</parameter>\n</function>\n</tool_call>", 3)
	f.Add("<minimax:tool_call><invoke name=\"a\"></invoke></invoke>", 1)
	f.Add("<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>a<｜tool▁sep｜>{}<｜tool▁call▁end｜>", 2)
	f.Add(`{"name": "a"}<tool_call>{"name": "`, 1)
	f.Fuzz(func(t *testing.T, text string, step int) {
		for _, format := range standin.Formats {
			o := standin.Options{Kind: standin.TRTLLM, Format: format, Reply: standin.Raw(text), ToolParser: true, ReasoningParser: true, TokensPerStep: step}
			for line := range strings.Lines(post(o, `"stream":true,"tools":`+tools).Body.String()) {
				if data := strings.TrimSpace(strings.TrimPrefix(line, "data:")); data != "" && data != "[DONE]" && !gjson.Valid(data) {
					t.Fatalf("%s: bad frame %q", format.ID, line)
				}
			}
		}
	})
}
