package translate_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

func target(t *testing.T, server config.Server, family, model string) translate.Target {
	t.Helper()
	f := parsers.Lookup(family)
	if f == nil && family != "" {
		t.Fatalf("no family %s", family)
	}
	return translate.Target{Server: server, Family: f, Model: model}
}

func TestThinkingSwitch(t *testing.T) {
	const on, off = `"thinking":{"type":"adaptive"}`, `"thinking":{"type":"disabled"}`
	const trt, vllm = config.ServerTRTLLM, config.ServerVLLM
	for _, c := range []struct {
		server                      config.Server
		family, model, fields, want string
	}{
		{trt, "deepseek_v32", "", on, `{"thinking":true}`},
		{trt, "qwen3", "Qwen/Qwen3-32B", off, `{"enable_thinking":false}`},
		{vllm, "minimax_m3", "", off, `{"thinking_mode":"disabled"}`},
		{vllm, "qwen3", "", `"thinking":null`, ``},
		{vllm, "minimax_m2", "", off, ``},
		{vllm, "", "", off, `{"enable_thinking":false}`},
		{config.ServerGeneric, "", "", on, `{"enable_thinking":true}`},
		{trt, "", "", off, ``},
		{trt, "qwen3_coder", "Qwen/Qwen3-Coder-30B-A3B-Instruct", on, ``},
		{trt, "qwen3_coder", "Qwen/Qwen3.5-27B", on, `{"enable_thinking":true}`},
		{vllm, "qwen3", "", on + `,"chat_template_kwargs":{ }`, `{"enable_thinking":true}`},
		{vllm, "qwen3", "", on + `,"chat_template_kwargs":{"a":1.0 }`, `{"a":1.0,"enable_thinking":true}`},
		{vllm, "qwen3", "", on + `,"chat_template_kwargs":{"enable_thinking":false}`, `{"enable_thinking":false}`},
		{vllm, "deepseek_v4", "", on + `,"chat_template_kwargs":{"enable_thinking":false}`, `{"enable_thinking":false}`},
		{vllm, "inkling", "", on + `,"output_config":{"effort":"low"}`, ``},
	} {
		chat := messagesAPI.Translate(t, `{"messages":[{"role":"user","content":"Hi"}],`+c.fields+`}`, target(t, c.server, c.family, c.model)).Chat
		if got := gjson.GetBytes(chat, "chat_template_kwargs").Raw; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestOnlyNoEffortWorksTheSwitch(t *testing.T) {
	for effort, want := range map[string]string{
		"none":  `"chat_template_kwargs":{"enable_thinking":false}`,
		"xhigh": `"reasoning_effort":"high"`,
	} {
		responsesAPI.WantChat(t, `{"input":"Hi","reasoning":{"effort":"`+effort+`"}}`, target(t, config.ServerSGLang, "glm47", ""),
			`{"messages":[{"role":"user","content":"Hi"}],`+want+`,"stream":false}`)
	}
}

func TestLateSystemMessageKeepsItsPlace(t *testing.T) {
	const turns = `[{"role":"user","content":"A"},{"role":"system","content":"B"},{"role":"assistant","content":"C"}]`
	for family, want := range map[string]string{
		"":            turns,
		"glm47":       turns,
		"qwen3_coder": `[{"role":"user","content":"A"},{"role":"user","content":"B"},{"role":"assistant","content":"C"}]`,
		"mistral":     `[{"role":"user","content":"A\n\nB"},{"role":"assistant","content":"C"}]`,
	} {
		to := target(t, config.ServerTRTLLM, family, "")
		messagesAPI.WantChat(t, `{"messages":`+turns+`}`, to, `{"messages":`+want+`,"stream":false}`)
		responsesAPI.WantChat(t, `{"input":`+turns+`}`, to, `{"messages":`+want+`,"stream":false}`)
	}
}
