package translate_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/messages"
	"github.com/toolmend/toolmend/rewrite/internal/responses"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
	"github.com/toolmend/toolmend/rewrite/internal/translate/apitest"
)

// An agent writes a coding agent's requests in one API.
type agent struct {
	apitest.API
	name    string
	request string // takes the tools and the steps
	tool    string // takes a number, a description and a schema
	step    string // takes a number and a file's text
}

var (
	messagesAPI = agent{
		API: messages.Translate, name: "messages",
		request: `{"model":"m","stream":true,"max_tokens":9,"system":[{"type":"text","text":"Be brief."}],"thinking":{"type":"adaptive"},` +
			`"tools":[%s{"name":"patch"}],"tool_choice":{"type":"auto"},"messages":[{"role":"user","content":"Fix it."}%s]}`,
		tool: `{"name":"read%d","description":%q,"input_schema":%s},`,
		step: `,{"content":[{"signature":"s","thinking":"Next file.","type":"thinking"},{"id":"c%[1]d","input":{"path":"a.go"},"name":"read0","type":"tool_use"}],"role":"assistant"}` +
			`,{"content":[{"content":[{"text":%[2]q,"type":"text"},{"type":"image","source":{"type":"url","url":"u"}}],"tool_use_id":"c%[1]d","type":"tool_result"}],"role":"user"}` +
			`,{"role":"system","content":"Step %[1]d."}`,
	}
	responsesAPI = agent{
		API: responses.Translate, name: "responses",
		request: `{"model":"m","stream":true,"store":false,"instructions":"Be brief.","reasoning":{"effort":"high"},` +
			`"tools":[%s{"type":"custom","name":"patch"}],"tool_choice":"auto","input":[{"role":"user","content":"Fix it."}%s]}`,
		tool: `{"type":"function","name":"read%d","description":%q,"parameters":%s},`,
		step: `,{"summary":[{"text":"Next file.","type":"summary_text"}],"type":"reasoning"},{"arguments":"{\"path\":\"a.go\"}","call_id":"c%[1]d","name":"read0","type":"function_call"}` +
			`,{"call_id":"c%[1]d","output":[{"text":%[2]q,"type":"input_text"},{"type":"input_image","image_url":"u"}],"type":"function_call_output"}` +
			`,{"role":"developer","content":"Step %[1]d."}`,
	}
	agents = []agent{messagesAPI, responsesAPI}
)

// after is the request once the agent has taken some steps, each of which read a file of so many lines.
func (a agent) after(steps, tools, lines int) string {
	const schema = `{"type":"object","properties":{"path":{"type":"string","description":"The file to read"},"limit":{"type":"integer","minimum":1}},"required":["path"]}`
	var definitions, history strings.Builder
	for i := range tools {
		fmt.Fprintf(&definitions, a.tool, i, strings.Repeat("Reads a file. ", lines), schema)
	}
	for i := range steps {
		fmt.Fprintf(&history, a.step, i, strings.Repeat("\tif err := run(ctx, \"name\", options); err != nil {\n", lines))
	}
	return fmt.Sprintf(a.request, &definitions, &history)
}

func TestAGrowingConversationKeepsItsPrefix(t *testing.T) {
	for _, a := range agents {
		var before []gjson.Result
		for steps := range 4 {
			chat := a.Translate(t, a.after(steps, 3, 2), translate.Target{Server: config.ServerVLLM}).Chat
			now := gjson.GetManyBytes(chat, "messages", "tools")
			if before != nil && (!strings.HasPrefix(now[0].Raw, strings.TrimSuffix(before[0].Raw, "]")+",") || now[1].Raw != before[1].Raw) {
				t.Fatalf("%s: step %d is\n%v\nafter\n%v", a.name, steps, now, before)
			}
			before = now
		}
	}
}

func TestTooManyValuesAreRefused(t *testing.T) {
	responsesAPI.WantRefusal(t, `{"input":"Hi","x":[`+strings.Repeat("0,", 1<<20)+`0]}`, "", "JSON values")
}

// steadyStates opens each kind of content, and gives the event that continues it.
var steadyStates = map[string]struct {
	opening []event.Event
	next    event.Event
}{
	"text":      {nil, apitest.Data(event.Text, " word")},
	"reasoning": {nil, apitest.Data(event.Reasoning, " word")},
	"arguments": {[]event.Event{apitest.CallStart("a", "read0"), apitest.Data(event.Arguments, `{"path":"`)}, apitest.Data(event.Arguments, `a\n`)},
	"custom":    {[]event.Event{apitest.CallStart("a", "patch"), apitest.Data(event.Arguments, `{"input":"`)}, apitest.Data(event.Arguments, `a\n`)},
}

func (a agent) encoderAfter(t testing.TB, opening []event.Event) event.Encoder {
	encoder := a.Translate(t, a.after(0, 1, 1), translate.Target{}).NewEncoder()
	apitest.Encode(encoder, append([]event.Event{apitest.Start}, opening...)...)
	return encoder
}

func TestEventsDoNotAllocate(t *testing.T) {
	for _, a := range agents {
		for name, state := range steadyStates {
			encoder, dst := a.encoderAfter(t, state.opening), []byte(nil)
			// The average is rounded down, which forgives the rare growth of a buffer.
			if n := testing.AllocsPerRun(1000, func() { dst = encoder.Event(dst[:0], &state.next) }); n > 0 || len(dst) == 0 {
				t.Errorf("%s %s: %v allocations for %q", a.name, name, n, dst)
			}
		}
	}
}

func TestHeldCountsWhatAnUnstreamedAnswerKeeps(t *testing.T) {
	for _, a := range agents {
		encoder := a.Translate(t, strings.Replace(a.after(0, 1, 1), `"stream":true`, `"stream":false`, 1), translate.Target{}).NewEncoder()
		out := apitest.Encode(encoder, apitest.Start, apitest.Data(event.Reasoning, strings.Repeat("a", 5000)), apitest.Data(event.Text, strings.Repeat("b", 5000)))
		if held := encoder.Held(); out != "" || held < 10000 || held > 11000 {
			t.Errorf("%s: wrote %d bytes and holds %d", a.name, len(out), held)
		}
	}
}

func BenchmarkEvent(b *testing.B) {
	for _, a := range agents {
		for name, state := range steadyStates {
			b.Run(a.name+"/"+name, func(b *testing.B) {
				encoder, dst := a.encoderAfter(b, state.opening), []byte(nil)
				b.ReportAllocs()
				for b.Loop() {
					dst = encoder.Event(dst[:0], &state.next)
				}
			})
		}
	}
}

// BenchmarkTranslate reads a request of 400 KB with 50 tools.
func BenchmarkTranslate(b *testing.B) {
	for _, a := range agents {
		b.Run(a.name, func(b *testing.B) {
			body := []byte(a.after(86, 50, 66))
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := a.API(body, translate.Target{}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(body))/1000, "KB")
		})
	}
}

func FuzzMessages(f *testing.F) {
	f.Add([]byte(`{"messages":[{"role":"user","content":[{"type":"document","title":"T","source":{"type":"content","content":"A"}},` +
		`{"type":"tool_result","tool_use_id":"a","is_error":true,"content":[{"type":"tool_reference","tool_name":"t"}]},` +
		`{"type":"image","source":{"type":"base64","media_type":"m","data":"d"}}]}],"system":"x-anthropic-billing-header: a\\n\n",` +
		`"stop_sequences":["a"],"chat_template_kwargs":{"a":[]},"thinking":{"type":"disabled"},"output_config":{"format":{"type":"json_schema","schema":{}}}}`))
	fuzz(f, messagesAPI)
}

func FuzzResponses(f *testing.F) {
	f.Add([]byte(`{"input":[{"type":"additional_tools","tools":[{"type":"namespace","name":"n","tools":[{"type":"custom","name":"p","format":{"syntax":"s","definition":"d"}}]}]},` +
		`{"type":"custom_tool_call","call_id":"a","namespace":"n","name":"p","input":"\""},{"role":"assistant","content":"A"}],"include":["a"],` +
		`"tool_choice":{"type":"allowed_tools","mode":"required","tools":[{"type":"namespace","name":"n"}]},"text":{"format":{"type":"json_schema","schema":{}}}}`))
	fuzz(f, responsesAPI)
}

// fuzz wants any body to give a 400, or else always the same valid request and an encoder that writes a valid answer.
func fuzz(f *testing.F, a agent) {
	f.Add([]byte(a.after(1, 1, 1)))
	f.Fuzz(func(t *testing.T, body []byte) {
		to := translate.Target{Server: config.ServerVLLM}
		result, err := a.API(body, to)
		if err != nil {
			if err.Status != http.StatusBadRequest || err.Message == "" || !strings.HasPrefix(err.Message, err.Param) {
				t.Fatalf("%#v", err)
			}
			return
		}
		again := a.Translate(t, string(body), to)
		if !bytes.Equal(result.Chat, again.Chat) {
			t.Fatalf("%s, and then %s", result.Chat, again.Chat)
		}
		if !jsonx.Valid(body) { // NaN passes through
			return
		}
		if !json.Valid(result.Chat) || !gjson.GetBytes(result.Chat, "messages").IsArray() {
			t.Fatalf("invalid: %s", result.Chat)
		}
		answer := apitest.Encode(again.NewEncoder(), apitest.Turn()...)
		if gjson.GetBytes(result.Chat, "stream").Bool() {
			apitest.Frames(t, answer)
		} else if !json.Valid([]byte(answer)) {
			t.Fatalf("invalid: %s", answer)
		}
	})
}
