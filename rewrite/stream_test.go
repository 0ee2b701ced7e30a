package rewrite

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const ringCall = "<tool_call>\n{\"name\": \"ring\", \"arguments\": {}}\n</tool_call>"

// Each step is a frame of the upstream, and the deltas that must leave with it.
func TestWhenThingsLeave(t *testing.T) {
	type step struct{ frame, leaves string }
	for _, c := range []struct {
		name     string
		settings []string
		steps    []step
	}{
		{"raw text", []string{"MODE=reparse", "PARSER=qwen3_coder"}, []step{
			{text("See a <"), `{"content":"See a "}`},
			{text("b.\n<tool_call>\n<function=moor>"), `{"content":"<b.\n"}`},
			{text("\n<parameter=quay>\nOb"), `{"tool_calls":[{"index":0,"id":"ID","type":"function","function":{"name":"moor","arguments":"{\"quay\":\"Ob"}}]}`},
			{text("an\n"), `{"tool_calls":[{"index":0,"function":{"arguments":"an"}}]}`},
			{text("</parameter>\n</function>"), `{"tool_calls":[{"index":0,"function":{"arguments":"\"}"}}]}`},
			{finish("stop"), ``},
			{usage(9), `{}`},
		}},
		{"entries", nil, []step{
			{entries(first(0, "a", "moor", "")), ``},
			{entries(more(0, `{"quay":"Ob`)), `{"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"moor","arguments":"{\"quay\":\"Ob"}}]}`},
			{entries(more(0, `an","nights":"1`)), `{"tool_calls":[{"index":0,"function":{"arguments":"an\""}}]}`},
			{entries(more(0, `2"}`)), `{"tool_calls":[{"index":0,"function":{"arguments":",\"nights\":12}"}}]}`},
			{entries(first(1, "b", "look", "{}")), ``},
			{entries(first(2, "c", "moor", `{"nights":1}`)), `{"tool_calls":[{"index":1,"id":"b","type":"function","function":{"name":"look","arguments":"{}"}}]}` +
				`{"tool_calls":[{"index":2,"id":"c","type":"function","function":{"name":"moor","arguments":"{\"nights\":1"}}]}`},
			{entries(first(3, "d", "look", `{`)), `{"tool_calls":[{"index":2,"function":{"arguments":"}"}}]}` +
				`{"tool_calls":[{"index":3,"id":"d","type":"function","function":{"name":"look","arguments":"{"}}]}`},
		}},
		{"whole calls", []string{"ARGUMENTS=whole"}, []step{
			{entries(first(0, "a", "moor", `{"quay":`)), ``},
			{entries(more(0, `"A"}`)), `{"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"moor","arguments":"{\"quay\":\"A\"}"}}]}`},
		}},
		{"text beside a finish reason", nil, []step{
			{choice(`"delta":{"content":"Bye"},"finish_reason":"stop"`), `{"content":"Bye"}`},
			{done, `{}`},
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, newPlan(t, c.settings...), Chat, request(true))
			r.Begin(200, true)
			expect(t, "role", r.write(role), role)
			for _, s := range c.steps {
				expect(t, s.frame, deltasOf(r.write(s.frame)), s.leaves)
			}
		})
	}
}

func deltasOf(wire string) (deltas string) {
	for line := range strings.Lines(wire) {
		deltas += gjson.Get(strings.TrimPrefix(line, "data: "), "choices.0.delta").Raw
	}
	return newID.ReplaceAllString(deltas, "ID")
}

var newID = regexp.MustCompile(`call_\w{24}`)

func TestHealthyFramesKeepTheirBytes(t *testing.T) {
	odd := func(s string) string {
		return `data:{ "choices" : [{"delta":{"content":` + s + `,"reasoning_content":"","tool_calls":null},"token_ids":null,"index":0}],` + envelope + `,"x":1.50} ` + "\n\n"
	}
	for name, wire := range map[string]string{
		"odd spelling":                role + odd(`"\u003cb\u003e \/"`) + ": ping\n\n" + odd(`""`) + finish("stop") + usage(9) + done,
		"text that waited whole":      role + odd(`"\n\n"`) + odd(`"Hi "`) + odd(`"<"`) + odd(`"to"`) + odd(`"p> "`) + odd(`"<"`) + finish("length") + done,
		"CRLF":                        strings.ReplaceAll(role+text("Hi")+finish("stop")+done, "\n", "\r\n"),
		"reasoning under both names":  role + delta(`"reasoning":"Hm","reasoning_content":"Hm"`) + text("Hi") + finish("stop") + done,
		"usage in every chunk":        role + frame(`"choices":[{"index":0,"delta":{"content":"Hi"}}],"usage":{"completion_tokens":1}`) + frame(`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":{"completion_tokens":2}`) + done,
		"chunks without choices":      frame(`"choices":[],"filter":1`) + role + frame(`"choices":[],"sglext":{}`) + text("Hi") + finish("stop") + done,
		"two choices in every chunk":  frame(`"choices":[{"index":0,"delta":{"role":"assistant"}},{"index":1,"delta":{"role":"assistant","content":"B"}}]`) + finish("stop") + strings.Replace(finish("stop"), `"index":0`, `"index":1`, 1) + done,
		"logprobs on text that waits": role + choice(`"delta":{"content":"<"},"logprobs":{"content":[1]}`) + choice(`"delta":{"content":"3"},"logprobs":{"content":[2]}`) + finish("stop") + done,
	} {
		for _, size := range []int{1, len(wire)} {
			r := newRig(t, newPlan(t, "PARSER=qwen3"), Chat, request(true)).stream(cutEvery(wire, size)...)
			expect(t, name, string(r.out), wire)
			expect(t, name, r.repairs(), "")
		}
	}
	body := ` {"choices":[{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant","content":null,"tool_calls":[` + first(0, "a", "moor", `{"quay": "<"} `) + `]}}]}` + "\n"
	expect(t, "unstreamed", string(newRig(t, newPlan(t, "PARSER=qwen3"), Chat, request(false)).answer(200, body).out), body)
}

func TestUnknownFieldsTravelOnce(t *testing.T) {
	var frames, marks []string
	mark := func() string {
		marks = append(marks, fmt.Sprintf(`"mark%d"`, len(marks)))
		return marks[len(marks)-1]
	}
	marked := func(delta, reason string) string {
		return frame(`"top":` + mark() + `,"choices":[{"index":0,"ids":[` + mark() + `],"logprobs":{"content":[` + mark() + `],"refusal":null},"delta":{` +
			delta + `,"inner":` + mark() + `},"finish_reason":` + reason + `}]`)
	}
	for _, piece := range cutEvery("So. <tool_call>\n<function=moor>\n<parameter=quay>\nA\n</parameter>\n</function>\n</tool_call>", 3) {
		frames = append(frames, marked(`"content":`+quote(piece), "null"))
	}
	frames = append(frames, marked(`"tool_calls":[{"index":0,"id":"a","signature":`+mark()+`,"function":{"name":"look","arguments":"{\"at\":\"B\"}","kind":`+mark()+`}}]`, "null"),
		marked(`"tool_calls":[{"index":0,"late":`+mark()+`}]`, `"stop"`))
	before := `data: {"id":"","choices":[],"filter":` + mark() + "}\n\n"
	r := newRig(t, newPlan(t, "PARSER=qwen3_coder"), Chat, request(true)).stream(slices.Concat([]string{before, role}, frames, []string{done})...)
	expect(t, "turn", r.result(t).String(), `"So. " moor{"quay":"A"} look{"at":"B"} tool_calls`)
	for _, m := range marks {
		if n := strings.Count(string(r.out), m); n != 1 {
			t.Errorf("%s travels %d times", m, n)
		}
	}

	body := `{"id":"x","top":1.50,"choices":[{"index":0,"ids":[2],"logprobs":{"content":[3]},"finish_reason":"stop","message":{"role":"assistant","inner":4,"content":` + quote(ringCall) + `}}]}`
	for _, streamed := range []bool{false, true} {
		out := string(newRig(t, newPlan(t, "PARSER=qwen3"), Chat, request(streamed)).answer(200, body).out)
		for _, field := range []string{`"top":1.50`, `"ids":[2]`, `"logprobs":{"content":[3]}`, `"inner":4`} {
			if strings.Count(out, field) != 1 {
				t.Errorf("want %s once in %s", field, out)
			}
		}
	}
}

func TestChoicesAreIndependent(t *testing.T) {
	second := func(s string) string { return strings.Replace(s, `"index":0`, `"index":1`, 1) }
	frames := []string{second(role), role}
	for _, piece := range cutEvery(ringCall, 4) {
		frames = append(frames, second(text(piece)), text("ab"))
	}
	r := newRig(t, newPlan(t, "PARSER=qwen3"), Chat, request(true, `"n":2`, `"max_tokens":9`)).stream(append(frames, second(finish("stop")), finish("stop"), usage(17), done)...)
	expect(t, "choice 0", r.result(t).String(), `"`+strings.Repeat("ab", 15)+`" stop`)
	got, err := readStream(string(r.out), 1)
	expect(t, "choice 1", fmt.Sprint(got, err), "ring{} tool_calls <nil>")
}

func TestReasoningField(t *testing.T) {
	for _, c := range []struct{ setting, frame, want string }{
		{"keep", delta(`"reasoning":"Hm"`), `{"reasoning":"Hm"}`},
		{"keep", text("<think>Hm"), `{"reasoning_content":"Hm"}`},
		{"reasoning", thought("Hm"), `{"reasoning":"Hm"}`},
		{"reasoning_content", delta(`"reasoning":"Hm","reasoning_content":"Hm"`), `{"reasoning_content":"Hm"}`},
		{"both", thought("Hm"), `{"reasoning":"Hm","reasoning_content":"Hm"}`},
	} {
		r := newRig(t, newPlan(t, "PARSER=qwen3", "REASONING_FIELD="+c.setting), Chat, request(true))
		r.Begin(200, true)
		r.write(role)
		expect(t, c.setting, deltasOf(r.write(c.frame)), c.want)
	}
	out := newRig(t, newPlan(t, "REASONING_FIELD=reasoning"), Chat, request(false)).answer(200, completion(`"content":"Hi","reasoning_content":"Hm"`, "stop")).out
	expect(t, "unstreamed", gjson.GetBytes(out, "choices.0.message").Raw, `{"role":"assistant","content":"Hi","reasoning":"Hm"}`)
}

func TestWhereReasoningBegins(t *testing.T) {
	for _, c := range []struct{ settings, members, want string }{
		{"SPLIT_REASONING=false", `"n":1`, `"Hm</think>Hi" stop`},
		{"SPLIT_REASONING=true", `"n":1`, `think("Hm") "Hi" stop`},
		{"SPLIT_REASONING=true", `"continue_final_message":true`, `"Hm</think>Hi" stop`},
		{"SPLIT_REASONING=true THINKING=off", `"n":1`, `"Hm</think>Hi" stop`},
		{"SPLIT_REASONING=true THINKING=off", `"chat_template_kwargs":{"enable_thinking":true}`, `think("Hm") "Hi" stop`},
	} {
		r := newRig(t, newPlan(t, strings.Fields(c.settings+" PARSER=glm47")...), Chat, request(true, c.members)).stream(role, text("Hm</think>Hi"), finish("stop"), done)
		expect(t, c.settings+" "+c.members, r.result(t).String(), c.want)
	}
}

func TestUnreadableFrames(t *testing.T) {
	broken := `data: {"choices":[{"delta":{"content":"lost` + "\n\n"
	for _, odd := range []string{broken, "data: ping\n\n", "event: ping\ndata: {\"type\":\"ping\"}\n\n", delta(`"content":[{"type":"text"}]`)} {
		wire := role + text("a") + odd + text("b") + finish("stop") + done
		r := newRig(t, newPlan(t), Chat, request(true)).stream(wire)
		expect(t, "between texts", string(r.out)+r.repairs(), wire+"unreadable_frame")
	}
	r := newRig(t, newPlan(t), Chat, request(true)).stream(role, entries(first(0, "a", "moor", `{"quay":"A`)), broken, entries(more(0, `"}`)), finish("tool_calls"), done)
	if r.State() != Failed || r.Failure().Reason != BrokenCall || strings.Contains(string(r.out), `\"}"`) {
		t.Errorf("a call with a hole in it was completed: %s", r.out)
	}
	r = newRig(t, newPlan(t), Messages, `{"model":"m","max_tokens":9,"stream":true,"messages":[{"role":"user","content":"Go."}]}`).stream(role, broken, finish("stop"), done)
	if !strings.Contains(string(r.out), "event: error") || strings.Contains(string(r.out), "message_stop") {
		t.Errorf("a translated stream lost text in silence: %s", r.out)
	}
	custom := role + entries(`{"index":0,"id":"a","type":"custom","custom":{"name":"sh","input":"ls"}}`) + finish("tool_calls") + done
	expect(t, "a custom tool's call", string(newRig(t, newPlan(t), Chat, request(true)).stream(custom).out), custom)
	if body, ok := newRig(t, newPlan(t), Chat, request(false)).answer(200, "<html>").Untouched(); !ok || string(body) != "<html>" {
		t.Errorf("an unreadable body became %q", body)
	}
}

func TestEveryRepairKindIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../docs/repairs.md")
	if err != nil {
		t.Fatal(err)
	}
	_, manual, _ = bytes.Cut(manual, []byte("\n## Repairs"))
	manual, _, _ = bytes.Cut(manual, []byte("\n## "))
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllSubmatch(manual, -1) {
		listed = append(listed, string(row[1]))
	}
	expect(t, "kinds", fmt.Sprint(slices.Sorted(slices.Values(listed))), fmt.Sprint(slices.Sorted(slices.Values(RepairKinds()))))
}

// vLLM says tool_calls at the token limit, which only the usage shows (vllm#46303).
func TestAHiddenLimitShowsWithoutTheClientsUsage(t *testing.T) {
	const unclosed = `{"quay":"A"`
	limited := func() *rig {
		return newRig(t, newPlan(t, "ARGUMENTS=live"), Chat, request(true, `"max_tokens":16`, `"stream_options":{"x":1}`))
	}
	expect(t, "request", gjson.Get(limited().shaped(), "stream_options").Raw, `{"x":1,"include_usage":true}`)
	for tokens, want := range map[int]string{16: "moor" + unclosed + " length", 15: "moor" + unclosed + "} tool_calls"} {
		timed := strings.Replace(usage(tokens), `"choices"`, `"timings":{"ms":3},"choices"`, 1)
		r := limited().stream(role, entries(first(0, "a", "moor", unclosed)), finish("tool_calls"), timed, done)
		expect(t, "turn", r.result(t).String(), want)
		if out := string(r.out); strings.Contains(out, "usage") || strings.Contains(out, `"choices":[]`) || !strings.Contains(out, `"timings":{"ms":3}`) {
			t.Errorf("the usage must be hidden, and the rest of its chunk kept: %s", out)
		}
	}
}

func TestOneOfSeveralChoicesMayBeAtTheLimit(t *testing.T) {
	second := func(frame string) string {
		return strings.Replace(frame, `[{"index":0,"delta"`, `[{"index":1,"delta"`, 1)
	}
	for tokens, want := range map[int]string{18: `moor{"quay":"A" length`, 15: `moor{"quay":"A"} tool_calls`} {
		r := newRig(t, newPlan(t, "ARGUMENTS=live"), Chat, request(true, `"max_tokens":16`, `"n":2`)).stream(
			role, entries(first(0, "a", "moor", `{"quay":"A"`)), finish("tool_calls"),
			second(role), second(entries(first(0, "b", "ring", "{}"))), second(finish("tool_calls")), usage(tokens), done)
		expect(t, "the unfinished choice", r.result(t).String(), want)
		other, _ := readStream(string(r.out), 1)
		expect(t, "the finished choice", other.String(), "ring{} tool_calls")
	}
}
