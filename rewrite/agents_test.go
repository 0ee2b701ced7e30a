package rewrite

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func agentRig(t *testing.T, userAgent string, p Plan, api API, body string) *rig {
	t.Helper()
	r, _ := ReadRequest(api, []byte(body))
	r.UserAgent = userAgent
	s, chatBody, f := NewSession(r, []byte(body), p)
	if f != nil {
		t.Fatal(f.err.Message)
	}
	return &rig{Session: s, body: chatBody}
}

func TestQwenCodeGetsNumbersAndChunks(t *testing.T) {
	for userAgent, want := range map[string]string{"QwenCode/0.24.4 (linux; x64)": `"A" error:502`, "other": `"A" error:upstream_cut`} {
		r := agentRig(t, userAgent, newPlan(t), Chat, request(true))
		r.Begin(200, true)
		r.write(role + text("A"))
		keepAlive := string(r.KeepAlive(nil))
		r.out = r.End(append(r.out, keepAlive...), nil)
		expect(t, userAgent, r.result(t).String(), want)
		if strings.HasPrefix(keepAlive, "data: ") == (userAgent == "other") {
			t.Errorf("%s is kept alive by %q", userAgent, keepAlive)
		}
	}
}

func TestClaudeCodeThinksOnlyIfItAsks(t *testing.T) {
	for userAgent, want := range map[string]string{"claude-cli/2.1.358 (external, cli)": `{"enable_thinking":false}`, "other": ""} {
		r := agentRig(t, userAgent, modelPlan(t, "vllm", "qwen3"), Messages, ask(Messages))
		expect(t, userAgent, gjson.Get(r.shaped(), "chat_template_kwargs").Raw, want)
	}
}

func TestARefusalReachesOtherAPIs(t *testing.T) {
	for api, c := range map[API][2]string{
		Messages:  {"[content.0.text,stop_reason]", `["No, é.","refusal"]`},
		Responses: {"[output.0.content,status]", `[[{"type":"refusal","refusal":"No, é."}],"completed"]`},
	} {
		whole := newRig(t, newPlan(t), api, ask(api)).answer(200, completion(`"content":null,"refusal":"No, \u00e9."`, "stop"))
		expect(t, "whole", gjson.GetBytes(whole.out, c[0]).Raw, c[1])
		streamed := newRig(t, newPlan(t), api, ask(api, `"stream":true`)).stream(role, delta(`"refusal":"No"`), delta(`"refusal":", é."`), finish("stop"), done)
		if out := string(streamed.out); !strings.Contains(out, `"No, é."`) || !strings.Contains(out, `"refusal"`) {
			t.Error(out)
		}
	}
}

func TestAnAbandonedTurnIsAnErrorInOtherAPIs(t *testing.T) {
	for _, api := range []API{Chat, Messages, Responses} {
		for _, reason := range []string{"abort", "error"} {
			if r := newRig(t, newPlan(t), api, ask(api)).answer(200, completion(`"content":"Ha"`, reason)); (r.State() == Done) != (api == Chat) {
				t.Errorf("%s with %s: state %d", api, reason, r.State())
			}
		}
	}
}

func TestTranslatedAnswersHaveIDsOfTheirOwn(t *testing.T) {
	id := func() string {
		return gjson.GetBytes(newRig(t, newPlan(t), Messages, ask(Messages)).answer(200, yes).out, "id").Str
	}
	if first, second := id(), id(); first == second || !strings.HasPrefix(first, "msg_2_") {
		t.Errorf("%s, and then %s", first, second)
	}
}

func TestALeakedCallToAnUndeclaredToolIsACall(t *testing.T) {
	const markup = `<tool_call>{"name":"apply_patch","arguments":{"a":1}}</tool_call>`
	const onlyRing = `"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto","tools":[{"function":{"name":"ring"}}]}}`
	for _, c := range []struct{ choice, raw, want string }{
		{`"n":1`, markup, `apply_patch{"a":1} tool_calls`},
		{`"n":1`, markup + " is how it looks.", quote(markup+" is how it looks.") + " stop"},
		{onlyRing, markup, quote(markup) + " stop"},
	} {
		r := newRig(t, newPlan(t, "PARSER=qwen3", "RETRIES=0"), Chat, request(true, c.choice)).stream(role, text(c.raw), finish("stop"), done)
		expect(t, c.raw+" under "+c.choice, r.result(t).String(), c.want)
	}
}
