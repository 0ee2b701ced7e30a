package rewrite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// again checks that the session asks to go again for the reason, and prepares it under the plan.
func (r *rig) again(t *testing.T, p Plan, lesson Lesson, reason Reason) *rig {
	t.Helper()
	if r.State() != Again || !r.NeedsBody() || r.Lesson() != lesson {
		t.Fatalf("state %d with lesson %d, want Again with %d: %s", r.State(), r.Lesson(), lesson, r.out)
	}
	var got Reason
	r.out, got = r.Repeat(r.out, p)
	expect(t, "reason", string(got), string(reason))
	return r
}

var (
	nameOnly   = []string{role, thought("Hm"), text("So. <"), entries(first(0, "a", "moor", "")), finish("tool_calls"), usage(4), done}
	rightWhole = completion(`"content":"Other words.","reasoning_content":"Other thoughts.","tool_calls":[`+first(0, "b", "moor", `{"quay":"A"}`)+`]`, "tool_calls")
)

func TestLostArgumentsAreAskedForAgain(t *testing.T) {
	plan := newPlan(t, "SERVER=trtllm", "PARSER=qwen3")
	r := newRig(t, plan, Chat, request(true)).stream(nameOnly...).again(t, plan, NoLesson, LostArguments)
	expect(t, "second request", gjson.Get(r.shaped(), "[stream,stream_options]").Raw, "[false]")
	expect(t, "turn", r.answer(200, rightWhole).result(t).String(), `think("Hm") "So. <" moor{"quay":"A"} tool_calls`)
	expect(t, "repairs", r.repairs(), "lost_arguments")
	if !strings.Contains(string(r.out), `"usage":{"prompt_tokens":5,"completion_tokens":13,"total_tokens":18}`) {
		t.Errorf("the usage must count both outputs and one prompt: %s", r.out)
	}

	r = newRig(t, plan, Chat, request(false)).answer(200, completion(`"content":"So.","tool_calls":[`+first(0, "a", "moor", "")+`]`, "tool_calls"))
	got := r.again(t, plan, NoLesson, LostArguments).answer(200, rightWhole).result(t)
	expect(t, "unstreamed", fmt.Sprint(got, " ", got.tokens), `think("Other thoughts.") "Other words." moor{"quay":"A"} tool_calls 18`)
}

func TestLostArgumentsInOtherAPIs(t *testing.T) {
	plan := newPlan(t, "SERVER=trtllm")
	for api, body := range map[API]string{
		Messages:  `{"model":"m","max_tokens":99,"stream":%t,"messages":[{"role":"user","content":"Go."}],"tools":[{"name":"moor","input_schema":{"required":["quay"]}}]}`,
		Responses: `{"model":"m","store":false,"stream":%t,"input":"Go.","tools":[{"type":"function","name":"moor","parameters":{"required":["quay"]}}]}`,
	} {
		for _, streamed := range []bool{true, false} {
			r := newRig(t, plan, api, fmt.Sprintf(body, streamed)).stream(nameOnly...).again(t, plan, NoLesson, LostArguments).answer(200, rightWhole)
			out := string(r.out)
			if r.State() != Done || !strings.Contains(out, "quay") || !strings.Contains(out, `"output_tokens":13`) ||
				strings.Contains(out, "So. ") != streamed || strings.Contains(out, "Other words") == streamed {
				t.Errorf("%s, streamed %t: %s", api, streamed, out)
			}
		}
	}
}

func TestLostArgumentsFail(t *testing.T) {
	plan := newPlan(t, "SERVER=trtllm")
	lostLast := []string{role, entries(first(0, "a", "look", `{"at":"A"}`), first(1, "b", "look", "")), finish("tool_calls"), done}
	expect(t, "after a call has gone out", newRig(t, plan, Chat, request(true)).stream(lostLast...).result(t).String(), `look{"at":"A"} error:lost_arguments`)
	expect(t, "on another server", newRig(t, newPlan(t), Chat, request(true)).stream(lostLast...).result(t).String(), `look{"at":"A"} look{} tool_calls`)
	second := completion(`"tool_calls":[`+first(0, "a", "look", `{"at":"A"}`)+","+first(1, "b", "moor", "")+`]`, "tool_calls")
	if r := newRig(t, newPlan(t, "MODE=buffer"), Chat, request(true)).answer(200, second); r.State() != Again {
		t.Errorf("a buffered answer has sent a call before it failed: %s", r.out)
	}
	expect(t, "no choices", newRig(t, plan, Chat, request(true)).answer(200, `{"id":"x","choices":[]}`).result(t).String(), "error:upstream_error")
	for _, leg := range []string{`"disaggregated_params":{}`, `"kv_transfer_params":{}`, `"bootstrap_room":7`} {
		r := newRig(t, plan, Chat, request(true, leg))
		if r.NeedsBody() || r.stream(nameOnly...).State() != Failed {
			t.Errorf("a request with %s may be retried", leg)
		}
	}
	for name, second := range map[string]string{
		"lost again": completion(`"tool_calls":[`+first(0, "a", "moor", "")+`]`, "tool_calls"),
		"no call":    completion(`"content":"No."`, "stop"),
	} {
		r := newRig(t, plan, Chat, request(true)).stream(nameOnly...).again(t, plan, NoLesson, LostArguments).answer(200, second)
		expect(t, name, r.result(t).String(), `think("Hm") "So. <" error:lost_arguments`)
	}
}

func TestTheBodyIsNeededOnlyWhileARetryIsPossible(t *testing.T) {
	for _, c := range []struct{ settings, body, before, after string }{
		{"MODE=repair", request(true), text("So."), entries(first(0, "a", "moor", "{"))},
		{"MODE=repair SERVER=vllm", `{"stream":true,"guided_json":{}}`, thought("Hm"), text("{")},
		{"MODE=auto RETRIES=0", request(true), "", role},
	} {
		r := newRig(t, newPlan(t, strings.Fields(c.settings)...), Chat, c.body)
		r.Begin(200, true)
		r.write(c.before)
		before := r.NeedsBody()
		if r.write(c.after); !before || r.NeedsBody() {
			t.Errorf("%s: needed %t before %s, and %t after", c.settings, before, c.after, r.NeedsBody())
		}
	}
	if newRig(t, newPlan(t), Chat, `{"stream":true}`).NeedsBody() {
		t.Error("a plain request is kept")
	}
}

const serverError = `{"error":{"message":"Internal server error","type":"InternalServerError","code":500}}`

func TestStructuredOutput(t *testing.T) {
	plan, banning := newPlan(t, "SERVER=vllm", "PARSER=glm47"), newPlan(t, "SERVER=vllm", "PARSER=glm47", "MARKER_BAN=always")
	structured := func(p Plan, streamed bool) *rig {
		return newRig(t, p, Chat, request(streamed, `"tool_choice":"none"`, `"response_format":{"type":"json_schema"}`))
	}
	const answer = `{"a":"<tool_call>ring</tool_call>"}`
	right := []string{role, thought("Second."), text(answer), finish("stop"), usage(9), done}
	failing := "data: " + serverError + "\n\n"

	r := structured(plan, true).stream(role, thought("First."), failing, done).again(t, banning, NeedsBan, StructuredOutput)
	expect(t, "retry", gjson.Get(r.shaped(), "[stream,bad_words]").Raw, `[true,["<tool_call>"]]`)
	expect(t, "after reasoning", r.stream(right...).result(t).String(), fmt.Sprintf(`think("First.") %q stop`, answer))
	expect(t, "repairs", r.repairs(), "structured_output")

	for name, r := range map[string]*rig{
		"a status":           structured(plan, true).answer(500, serverError),
		"a status, whole":    structured(plan, false).answer(500, serverError),
		"a cut whole answer": structured(plan, false).answer(200, completion(`"content":"{\"a\":\""`, "stop")),
	} {
		r.again(t, banning, NeedsBan, StructuredOutput)
		expect(t, name, gjson.Get(r.shaped(), "[stream,stream_options.include_usage]").Raw, `[true,true]`)
		expect(t, name, r.stream(right...).result(t).String(), fmt.Sprintf(`think("Second.") %q stop`, answer))
	}

	for _, c := range []struct {
		name   string
		frames []string
		want   string
		lesson Lesson
	}{
		{"cut after text has gone out", []string{text(`{"a":"`), finish("stop"), done}, `"{\"a\":\"" error:structured_output`, NeedsBan},
		{"a 500 after text has gone out", []string{text(`{`), failing}, `"{" error:500`, NeedsBan},
		{"cut by the token limit", []string{text(`{`), finish("length"), done}, `"{" length`, NoLesson},
		{"cut where the server made a call", []string{text(`{"a":"`), entries(first(0, "a", "ring", "")), finish("tool_calls"), done}, `"{\"a\":\"" error:structured_output`, NeedsBan},
		{"a number", []string{text(`42`), finish("stop"), done}, `"42" stop`, NoLesson},
		{"another error", []string{strings.Replace(failing, "500", "503", 1)}, `error:503`, NoLesson},
	} {
		r := structured(plan, true).stream(append([]string{role}, c.frames...)...)
		expect(t, c.name, fmt.Sprint(r.result(t), " ", r.Lesson()), fmt.Sprint(c.want, " ", c.lesson))
	}

	r = structured(plan, false).answer(500, serverError).again(t, plan, NeedsBan, StructuredOutput).answer(500, serverError)
	if body, ok := r.Untouched(); r.State() != Failed || !ok || string(body) != serverError {
		t.Errorf("a second failure must reach the client as it is, got state %d", r.State())
	}

	refusal := `{"error":{"message":"bad_words is not supported with speculative decoding","code":400}}`
	for _, r := range []*rig{structured(banning, true).answer(400, refusal), structured(banning, true).stream("data: " + refusal + "\n\n")} {
		if r.again(t, plan, RefusesBan, ""); strings.Contains(r.shaped(), "bad_words") {
			t.Error("the ban is sent again")
		}
	}
}

func TestRefusalForLackOfAParser(t *testing.T) {
	refusal := `{"error":{"message":"\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set","code":400}}`
	reparse := newPlan(t, "MODE=reparse", "SERVER=vllm", "PARSER=qwen3")
	r := newRig(t, newPlan(t, "RETRIES=0"), Chat, request(true)).answer(400, refusal).again(t, reparse, LacksParser, "")
	expect(t, "tool_choice", gjson.Get(r.shaped(), "tool_choice").Raw, "null")
	expect(t, "turn", r.stream(role, text(ringCall), finish("stop"), done).result(t).String(), "ring{} tool_calls")

	r = newRig(t, newPlan(t), Chat, request(true)).answer(400, refusal).again(t, newPlan(t, "MODE=reparse"), LacksParser, "")
	expect(t, "without a family", r.result(t).String(), "error:no_parser")
	if _, ok := newRig(t, newPlan(t, "MODE=repair"), Chat, request(true)).answer(400, refusal).Untouched(); !ok {
		t.Error("a fixed mode must pass the refusal on")
	}
}

func TestReparseCountsAServerThatParses(t *testing.T) {
	r := newRig(t, newPlan(t, "MODE=reparse", "PARSER=qwen3"), Chat, request(true, `"parallel_tool_calls":false`)).
		stream(role, entries(first(0, "a", "ring", "{}")), text(`<tool_call>{"name":"moor","arguments":{"quay":"A`), finish("stop"), done)
	expect(t, "turn", r.result(t).String(), "ring{} tool_calls")
	expect(t, "repairs", r.repairs(), "extra_call markup_in_content server_parser_on stop_with_calls")
}

func TestCountTokens(t *testing.T) {
	body := `{"model":"m","messages":[{"role":"user","content":"Go."}]}`
	for server, c := range map[string]struct{ path, answer string }{
		"vllm":     {"/tokenize", `{"count":12,"tokens":[]}`},
		"sglang":   {"/v1/tokenize", `{"count":12}`},
		"llamacpp": {"/v1/messages/count_tokens", `{"input_tokens":12}`},
	} {
		r := newRig(t, newPlan(t, "SERVER="+server), CountTokens, body)
		path, _ := r.Shape(r.body)
		expect(t, server, path+string(r.answer(200, c.answer).out), c.path+`{"input_tokens":12}`)
	}
	f := newRig(t, newPlan(t), CountTokens, body).answer(404, `{"detail":"Not Found"}`).Failure()
	if got := string(CountTokens.AppendFailure(nil, f)); !strings.Contains(got, `"not_found_error"`) || !strings.Contains(got, "cannot count tokens") {
		t.Errorf("got %s", got)
	}
}

func TestAnOverflowIsTheClientsError(t *testing.T) {
	overflow := `{"error":{"message":"The input (9000 tokens) is longer than the model's context length (8192 tokens).","code":500}}`
	f := newRig(t, newPlan(t), Messages, chunkRequests[Messages]).answer(500, overflow).Failure()
	expect(t, "error", fmt.Sprint(f.Status(), " ", gjson.GetBytes(Messages.AppendFailure(nil, f), "error.message")), "400 prompt is too long: 9000 tokens > 8192 maximum")
}

// What the client has got cannot be taken back, so a refusal that comes after it ends the request.
func TestALateRefusalIsNotSentAgain(t *testing.T) {
	refusal := `data: {"error":{"message":"bad_words is not supported","code":400}}` + "\n\n"
	for _, sent := range []string{thought("Hm"), text("{"), entries(first(0, "a", "look", `{"at":"A"}`))} {
		r := newRig(t, newPlan(t, "SERVER=vllm", "PARSER=glm47", "MARKER_BAN=always"), Chat, `{"stream":true,"guided_json":{}}`)
		if r.stream(role, sent, refusal); r.State() != Failed {
			t.Errorf("state %d after %s", r.State(), sent)
		}
	}
}

func TestAnErrorAfterTheFinishIsNoFaultOfTheGrammar(t *testing.T) {
	r := newRig(t, newPlan(t, "SERVER=vllm", "PARSER=glm47"), Chat, `{"stream":true,"guided_json":{}}`)
	r.stream(role, thought("Hm"), finish("length"), usage(4), "data: "+serverError+"\n\n")
	if r.State() != Failed || r.Lesson() != NoLesson {
		t.Errorf("state %d with lesson %d", r.State(), r.Lesson())
	}
}

func TestOnlyAStreamLosesItsLastCall(t *testing.T) {
	r := newRig(t, newPlan(t, "SERVER=trtllm"), Chat, request(false)).answer(200, completion(`"tool_calls":[`+first(0, "a", "look", "")+`]`, "tool_calls"))
	expect(t, "turn", r.result(t).String(), "look{} tool_calls")
}

func TestEchoedWordsTeachNothing(t *testing.T) {
	const words = "tool choice requires --enable-auto-tool-choice"
	echo := `{"error":{"message":"1 validation error: [{'loc': ('body',), 'input': {'bad_words': ['x'], 'content': '` + words + `'}}]"}}`
	for _, body := range []string{request(true), `{"guided_json":{}}`} {
		r := newRig(t, newPlan(t, "SERVER=vllm", "PARSER=glm47", "MARKER_BAN=always"), Chat, body).answer(400, echo)
		if r.State() != Failed || r.Lesson() != NoLesson || RefusesTools([]byte(echo)) {
			t.Errorf("state %d with lesson %d", r.State(), r.Lesson())
		}
	}
	for _, padding := range []int{0, 64<<10 - 30} {
		quoting := []byte(`{"role":"` + strings.Repeat("x", padding) + strings.Replace(words, "r", `\u0072`, 1) + `"}`)
		if !Quotes(quoting, LacksParser) || Quotes(quoting, RefusesBan) || Quotes([]byte(request(true)), LacksParser) {
			t.Errorf("after %d bytes, the words are not told from others", padding)
		}
	}
}
