package rewrite

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// ask returns a request of the API with one message and the members.
func ask(api API, members ...string) string {
	opening := `{"model":"m","messages":[{"role":"user","content":"Go."}]`
	if api == Responses {
		opening = `{"model":"m","input":"Go."`
	}
	return strings.Join(append([]string{opening}, members...), ",") + "}"
}

func TestEffortAndThinking(t *testing.T) {
	const on, off = `"thinking":{"type":"adaptive"}`, `"thinking":{"type":"disabled"}`
	const keep = `"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"}]}`
	effort := func(level string) string { return `"reasoning_effort":"` + level + `"` }
	messages := func(level string) string { return `"output_config":{"effort":"` + level + `"}` }
	responses := func(level string) string { return `"reasoning":{"effort":"` + level + `"}` }
	for _, c := range []struct {
		api                          API
		server, model, members, want string // want is the effort, the kwargs and the top-level switches
	}{
		{Chat, "vllm", "Qwen3.8-27B", effort("high"), `["xhigh"]`},
		{Chat, "vllm", "Qwen3.8-27B", effort(" Minimal"), `["low"]`},
		{Chat, "vllm", "Qwen3.8-27B", effort("medium"), `["medium"]`},
		{Chat, "vllm", "Qwen3.8-27B", `"chat_template_kwargs":{"reasoning_effort":"max"}`, `[{"reasoning_effort":"xhigh"}]`},
		{Chat, "vllm", "Qwen3.8-27B", effort("banana"), `["banana"]`},
		{Chat, "vllm", "Qwen3.5-27B", effort("none"), `[{"enable_thinking":false}]`},
		{Chat, "vllm", "gpt-oss-20b", effort("none"), `["low"]`},
		{Chat, "vllm", "GLM-5.2", effort("low"), `["high"]`},
		{Chat, "vllm", "Kimi-K3", effort("medium"), `["high"]`},
		{Chat, "vllm", "Mistral-Medium-3.5", effort("low"), `["high"]`},
		{Chat, "vllm", "Mistral-Medium-3.5", effort("none"), `["none"]`},
		{Chat, "vllm", "Nemotron-3-Super", effort("minimal"), `["low",{"low_effort":true}]`},
		{Chat, "vllm", "DeepSeek-V3.2", effort("high"), `["high",{"thinking":true}]`},
		{Chat, "vllm", "gemma-4", effort("low"), `["low",{"enable_thinking":true}]`},
		{Chat, "vllm", "DeepSeek-V3.2", effort("high") + `,"chat_template_kwargs":{"enable_thinking":false}`, `["high",{"enable_thinking":false}]`},
		{Chat, "vllm", "Hy3", effort("none"), `[{"reasoning_effort":"no_think"}]`},
		{Chat, "vllm", "Hy3", effort("medium"), `["high"]`},
		{Chat, "vllm", "Hy3", `"enable_thinking":true`, `["high"]`},
		{Chat, "vllm", "K2-Horizon", effort("none"), `["low"]`},
		{Chat, "vllm", "m", effort("none"), `["none"]`},
		{Chat, "llamacpp", "Kimi-K3", effort("xhigh"), `[{"thinking_effort":"max"}]`},
		{Chat, "llamacpp", "gpt-oss-20b", effort("high"), `[{"reasoning_effort":"high"}]`},
		{Chat, "trtllm", "gpt-oss-20b", effort("max"), `["high"]`},
		{Chat, "trtllm", "Qwen3-8B", `"enable_thinking":false`, `[{"enable_thinking":false}]`},
		{Chat, "trtllm", "m", `"enable_thinking":true`, `[{"enable_thinking":true}]`},
		{Chat, "sglang", "Kimi-K2.5", off, `[{"thinking":false}]`},
		{Chat, "generic", "Qwen3-8B", `"enable_thinking":false`, `[false]`},

		{Messages, "vllm", "Qwen3.8-27B", on + "," + messages("high"), `["xhigh",{"enable_thinking":true}]`},
		{Messages, "vllm", "Qwen3.8-27B", messages("low"), `["low"]`},
		{Messages, "vllm", "DeepSeek-V4", messages("high"), `[]`},
		{Messages, "vllm", "m", messages("high"), `[]`},
		{Messages, "vllm", "Qwen3-8B", off + "," + messages("high"), `[{"enable_thinking":false}]`},
		{Messages, "vllm", "GLM-4.7", on + "," + keep, `[{"enable_thinking":true,"clear_thinking":false}]`},
		{Messages, "vllm", "GLM-5.3", off, `["low"]`},
		{Messages, "vllm", "MiniMax-M3", off, `[{"thinking_mode":"disabled"}]`},
		{Messages, "vllm", "MiniMax-M2", off, `[]`},
		{Messages, "vllm", "Inkling", on, `["high"]`},
		{Messages, "vllm", "Inkling", on + "," + messages("low"), `["low"]`},
		{Messages, "generic", "m", off, `[{"enable_thinking":false}]`},
		{Messages, "trtllm", "m", off, `[]`},
		{Messages, "trtllm", "Qwen3-Coder-30B", on, `[]`},
		{Messages, "vllm", "Qwen3-8B", on + `,"chat_template_kwargs":{"a":1.0}`, `[{"a":1.0,"enable_thinking":true}]`},
		{Messages, "vllm", "Qwen3-8B", on + `,"chat_template_kwargs":{"enable_thinking":false}`, `[{"enable_thinking":false}]`},
		{CountTokens, "vllm", "Qwen3-8B", off, `[{"enable_thinking":false}]`},

		{Responses, "sglang", "DeepSeek-V4", responses("medium"), `["high",{"thinking":true}]`},
		{Responses, "sglang", "m", responses("none"), `[{"enable_thinking":false}]`},
		{Responses, "sglang", "m", responses("xhigh"), `["xhigh"]`},
	} {
		shaped := newRig(t, modelPlan(t, c.server, c.model), c.api, ask(c.api, c.members)).shaped()
		expect(t, c.members+" for "+c.model+" on "+c.server, gjson.Get(shaped, "[reasoning_effort,chat_template_kwargs,enable_thinking,thinking]").Raw, c.want)
	}
}

func TestTheOutputIsReadByTheSwitchThatWentUp(t *testing.T) {
	for _, c := range []struct{ model, effort, raw, want string }{
		{"Qwen3.5-27B", "none", "Yes.", `"Yes." stop`},
		{"DeepSeek-V3.2", "high", "Hm.</think>Yes.", `think("Hm.") "Yes." stop`},
	} {
		r := newRig(t, modelPlan(t, "trtllm", c.model, "SPLIT_REASONING=true"), Chat, request(true, `"reasoning_effort":"`+c.effort+`"`))
		expect(t, c.model, r.stream(role, text(c.raw), finish("stop"), done).result(t).String(), c.want)
	}
}
