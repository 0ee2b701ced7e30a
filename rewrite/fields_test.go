package rewrite

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestDefaultsAndOverrides(t *testing.T) {
	for _, c := range []struct{ settings, body, want string }{
		{`DEFAULTS={"a":1,"b":2,"c":3,"d":null}`, `{"a":0.50,"b":null,"e":null}`, `{"a":0.50,"e":null,"c":3}`},
		{`DEFAULTS={"k":{"z":1,"a.b":2,"7":3,"n":{"x":1}}}`, `{"k":{"y":null,"z":null,"n":{"w":2}}}`, `{"k":{"y":null,"n":{"w":2,"x":1},"a.b":2,"7":3}}`},
		{`OVERRIDES={"a":null,"k":{"z":null,"y":[1]},"s":{"t":null,"u":1}}`, `{"a":1,"k":{"z":1,"x":2},"s":5}`, `{"k":{"x":2,"y":[1]},"s":{"u":1}}`},
		{`DEFAULTS={"a":1} OVERRIDES={"a":2} UPSTREAM_MODEL=served`, `{"model":"m"}`, `{"model":"served","a":2}`},
		{`OVERRIDES={"max_tokens":9}`, `{"max_completion_tokens":99}`, `{"max_tokens":9}`},
		{`DEFAULTS={"max_completion_tokens":9}`, `{"max_tokens":99}`, `{"max_tokens":99}`},
		{`DEFAULTS={"stream_options":{"include_usage":true}}`, `{}`, `{}`},
		{`DEFAULTS={"stream_options":{"include_usage":true}}`, `{"stream":true}`, `{"stream":true,"stream_options":{"include_usage":true}}`},
		{`DEFAULTS={"reasoning_effort":"max"} PARSER=gpt_oss`, `{}`, `{"reasoning_effort":"high"}`},
	} {
		expect(t, c.settings, newRig(t, newPlan(t, strings.Fields(c.settings)...), Chat, c.body).shaped(), c.want)
	}
}

func TestAClientsSwitchStandsBetweenDefaultsAndOverrides(t *testing.T) {
	const off = `={"chat_template_kwargs":{"enable_thinking":false}}`
	for setting, want := range map[string]string{"DEFAULTS": "true", "OVERRIDES": "false"} {
		r := newRig(t, modelPlan(t, "vllm", "qwen3", setting+off), Messages, ask(Messages, `"thinking":{"type":"adaptive"}`))
		expect(t, setting, gjson.Get(r.shaped(), "chat_template_kwargs").Raw, `{"enable_thinking":`+want+`}`)
	}
}

func TestToolsAreMendedUnasked(t *testing.T) {
	const tools = `{"tools":[{"function":{"name":"a"}},{"function":{"description":null,"name":"b"}},{"function":{"description":"C"}}]}`
	for _, c := range []struct{ server, model, body, want string }{
		{"vllm", "gpt-oss", tools, `{"tools":[{"function":{"name":"a","description":""}},{"function":{"name":"b","description":""}},{"function":{"description":"C"}}]}`},
		{"vllm", "qwen3", tools, tools},
		{"vllm", "m", `{"tools":[],"tool_choice":"none","n":1}`, `{"n":1}`},
		{"vllm", "m", `{"tool_choice":"auto"}`, `{}`},
		{"vllm", "m", `{"tools":[],"tool_choice":"required"}`, `{"tools":[],"tool_choice":"required"}`},
	} {
		expect(t, c.body, newRig(t, modelPlan(t, c.server, c.model), Chat, c.body).shaped(), c.want)
	}
}
