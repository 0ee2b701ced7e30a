package parsers

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func idOf(f *Family) string {
	if f == nil {
		return ""
	}
	return f.ID()
}

func TestLookup(t *testing.T) {
	for name, want := range map[string]string{
		"deepseekv31": "deepseek_v31", "DeepSeek-V4": "deepseek_v4", "deepseek-r1": "deepseek_v3", "hermes": "qwen3", "qwen3_xml": "qwen3_coder",
		"glm": "glm45", "minimax-m2": "minimax_m2", "openai": "gpt_oss", "GPT-OSS": "gpt_oss", "llama4_json": "llama3_json", "qwen33": "", "": "",
	} {
		if got := idOf(Lookup(" " + name + "\n")); got != want {
			t.Errorf("Lookup(%q) is %q, want %q", name, got, want)
		}
	}
	for _, f := range Families() {
		for _, name := range append(f.Aliases(), f.ID()) {
			if got := Lookup(name); got != f {
				t.Errorf("%s's name %q belongs to %s", f.ID(), name, idOf(got))
			}
		}
	}
}

func TestDetect(t *testing.T) {
	for model, want := range map[string]string{
		"deepseek-ai/DeepSeek-V3.2-Exp": "deepseek_v31", "DeepSeek-V3.2": "deepseek_v32", "/models/deepseek_v4.1_flash": "deepseek_v41",
		"DeepSeek-R1-0528": "deepseek_v3", "DeepSeek-R1-Distill-Qwen-7B": "", "DeepSeek-R1-0528-Qwen3-8B": "",
		"Qwen/Qwen3-8B": "qwen3", "Qwen3.8-27B": "qwen3_coder", "Hermes-3-Llama-3.1-8B": "qwen3", "GLM-5.3": "glm47", "GLM 4.6": "glm45",
		"Llama-4-Scout": "pythonic", "Devstral-Small": "mistral", "my-model": "",
		"Llama-3_3-Nemotron-Super-49B-v1": "nemotron_json", "Llama-3.1-Nemotron-Ultra-253B": "nemotron_json", "MiMo-V2-Flash": "mimo",
		"granite-4.2-8b": "qwen3_coder", "granite-4.0-h-small": "granite4", "Step-3.5-Flash": "step3p5", "Llama-xLAM-2-8b-fc-r": "xlam",
	} {
		if got := idOf(Detect(model)); got != want {
			t.Errorf("Detect(%q) is %q, want %q", model, got, want)
		}
	}
	for _, f := range Families() {
		for _, pattern := range f.Patterns() {
			if got := Detect(pattern); got != f {
				t.Errorf("%s's pattern %q is taken by %s", f.ID(), pattern, idOf(got))
			}
		}
	}
}

func TestOpensReasoning(t *testing.T) {
	on, off := true, false
	for _, x := range []struct {
		family string
		prompt Prompt
		want   bool
	}{
		{"deepseek_v3", Prompt{Model: "DeepSeek-R1"}, true},
		{"deepseek_v3", Prompt{Model: "DeepSeek-R1", AfterToolResult: true}, false},
		{"deepseek_v3", Prompt{Model: "DeepSeek-R1-0528"}, false},
		{"deepseek_v3", Prompt{Model: "DeepSeek-V3", Thinking: &on}, false},
		{"deepseek_v3", Prompt{Model: "prod", Thinking: &on}, true},
		{"deepseek_v31", Prompt{}, false},
		{"deepseek_v31", Prompt{TemplateKwargs: `{"enable_thinking": true}`}, true},
		{"deepseek_v31", Prompt{TemplateKwargs: `{"thinking": false, "enable_thinking": true}`}, false},
		{"deepseek_v31", Prompt{TemplateKwargs: `{"thinking": true}`, AfterToolResult: true}, false},
		{"deepseek_v32", Prompt{TemplateKwargs: `{"thinking": true}`, AfterToolResult: true}, true},
		{"deepseek_v4", Prompt{Server: "vllm", TemplateKwargs: `{"thinking": true}`, ReasoningEffort: "none"}, false},
		{"deepseek_v41", Prompt{Server: "vllm"}, true},
		{"deepseek_v41", Prompt{Server: "vllm", ReasoningEffort: "none"}, false},
		{"deepseek_v41", Prompt{Server: "trtllm"}, false},
		{"qwen3", Prompt{Model: "Qwen3-8B", Thinking: &on}, false},
		{"qwen3", Prompt{Model: "Qwen3-4B-Thinking-2507", TemplateKwargs: `{"enable_thinking": false}`}, true},
		{"qwen3", Prompt{Model: "QwQ-32B"}, true},
		{"qwen3_coder", Prompt{Model: "Qwen3-Coder-30B", TemplateKwargs: `{"enable_thinking": true}`}, false},
		{"qwen3_coder", Prompt{Model: "Qwen3.5-27B"}, true},
		{"qwen3_coder", Prompt{Model: "Qwen3.5-2B"}, false},
		{"qwen3_coder", Prompt{Model: "Qwen3.6-35B", Thinking: &off}, false},
		{"qwen3_coder", Prompt{Model: "Qwen3.6-35B", Thinking: &off, TemplateKwargs: `{"enable_thinking": true}`}, true},
		{"glm45", Prompt{TemplateKwargs: `{"enable_thinking": true}`}, false},
		{"glm47", Prompt{TemplateKwargs: `{"thinking": false, "enable_thinking": null}`}, true},
		{"glm47", Prompt{Model: "GLM-5.3", TemplateKwargs: `{"enable_thinking": false}`}, true},
		{"poolside_v1", Prompt{Model: "Laguna-S-2.1"}, true},
		{"poolside_v1", Prompt{Model: "Laguna-XS-2.1"}, false},
		{"kimi_k2", Prompt{Model: "Kimi-K2.5"}, true},
		{"kimi_k2", Prompt{Model: "Kimi-K2-Thinking", Thinking: &on}, false},
		{"kimi_k3", Prompt{}, true},
		{"gemma4", Prompt{Thinking: &on}, false},
		{"gemma4", Prompt{Thinking: &on, AfterToolResult: true}, true},
		{"minimax_m2", Prompt{Thinking: &off}, true},
		{"minimax_m3", Prompt{TemplateKwargs: `{"thinking_mode": "enabled"}`}, true},
		{"minimax_m3", Prompt{TemplateKwargs: `{"thinking_mode": "adaptive"}`, Thinking: &on}, false},
		{"hy_v3", Prompt{}, false},
		{"hy_v3", Prompt{ReasoningEffort: "low"}, true},
		{"hy_v3", Prompt{TemplateKwargs: `{"reasoning_effort": "no_think"}`, Thinking: &on}, false},
		{"cohere", Prompt{}, true},
		{"cohere", Prompt{ReasoningEffort: "none"}, false},
		{"nemotron_json", Prompt{Model: "Llama-3_3-Nemotron-Super-49B-v1"}, false},
		{"olmo3", Prompt{Model: "Olmo-3-7B-Think"}, true},
		{"seed_oss", Prompt{Thinking: &on}, false},
	} {
		if got := Lookup(x.family).OpensReasoning(x.prompt); got != x.want {
			t.Errorf("%s with %+v: %v", x.family, x.prompt, got)
		}
	}
}

func TestThinkingSwitch(t *testing.T) {
	for id, want := range map[string]string{
		"deepseek_v4": "thinking true false", "minimax_m3": `thinking_mode "enabled" "disabled"`, "seed_oss": "thinking_budget -1 0", "mistral": "  ",
	} {
		key, on := Lookup(id).ThinkingSwitch(true)
		if _, off := Lookup(id).ThinkingSwitch(false); key+" "+on+" "+off != want {
			t.Errorf("%s: %s %s %s, want %s", id, key, on, off, want)
		}
	}
}

func TestCallID(t *testing.T) {
	mistral := Lookup("mistral")
	if id := mistral.CallID("note", 0); !regexp.MustCompile(`^[A-Za-z0-9]{9}$`).MatchString(id) || id == mistral.CallID("note", 0) {
		t.Errorf("Mistral's id is %q", id)
	}
	if id := Lookup("kimi_k2").CallID("note", 4); id != "functions.note:4" {
		t.Errorf("Kimi's id is %q", id)
	}
	if id := Lookup("qwen3").CallID("note", 0); id != "" {
		t.Errorf("Qwen's id is %q", id)
	}
}

func TestReasoningEndersOpenCalls(t *testing.T) {
	for _, id := range []string{"deepseek_v4", "deepseek_v41", "qwen3", "qwen3_coder", "glm45", "glm47", "kimi_k2", "gemma4", "inkling"} {
		if len(Lookup(id).ReasoningEnders()) == 0 {
			t.Errorf("%s has no enders", id)
		}
	}
	forEachFamily(t, func(t *testing.T, f *Family, _ writer) {
		for _, ender := range f.ReasoningEnders() {
			if found := f.inText.match([]byte(ender), section, true); found.size != len(ender) {
				t.Errorf("%q is not a wrapper", ender)
			}
		}
	})
}

func TestRecognize(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		for _, calls := range [][]string{oneNote, twoCalls} {
			got := builtin().Recognize(w.calls(calls...))
			if got != f && f.spec.Signature != "" {
				t.Errorf("%q is taken for %q", w.calls(calls...), idOf(got))
			}
		}
		if got := builtin().ReasoningMarker(w.think + "Hm." + w.thought); (got == "") != (w.think == "") {
			t.Errorf("the marker of reasoning is %q", got)
		}
	})
	const prose = `Use [a](b), {"name": "x"} or <b>bold</b>.<|end|>`
	if f, marker := builtin().Recognize(prose), builtin().ReasoningMarker(prose); f != nil || marker != "" {
		t.Errorf("prose has the family %q and the marker %q", idOf(f), marker)
	}
}

func TestLayout(t *testing.T) {
	want := Layout{
		Open: "<|open|>tools<|sep|>", Close: "<|close|>tools<|sep|>",
		Before: `<|open|>call tool="a&amp;{index}" index="3"<|sep|>`, After: "<|close|>call<|sep|>",
	}
	if got := Lookup("kimi_k3").Layout("a&{index}", 2); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestNewToolsTakesAnyText(t *testing.T) {
	if tools := NewTools(`[{"function": {"name": "ping"`); tools.Find("ping") != nil {
		t.Error("broken JSON declares a tool")
	}
}

func TestEndsInReasoning(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		open := f.EndsInReasoning([]byte("Hello." + w.think + "\n"))
		if open != (w.think != "" && len(f.markers[message]) == 0) || f.EndsInReasoning([]byte("Hello."+w.think+"\n\n"+w.thought)) {
			t.Errorf("after %q: %v", w.think, open)
		}
	})
}

func TestTokens(t *testing.T) {
	for id, want := range map[string][2]string{
		"gpt_oss":    {"<|call|> <|return|>", "<|call|> <|channel|> <|constrain|> <|end|> <|message|> <|return|> <|start|>"},
		"mistral":    {"</s>", "</s> [/THINK] [ARGS] [CALL_ID] [THINK] [TOOL_CALLS]"},
		"minimax_m3": {"[e~[", "</invoke> </mm:think> </tool_call> <mm:think> <tool_call> [e~[ ]<]minimax[>["},
		"kimi_k3":    {"<|end_of_msg|>", "<|close|> <|end_of_msg|> <|open|> <|sep|>"},
	} {
		if got := [2]string{strings.Join(Lookup(id).EndsOfTurn(), " "), strings.Join(Lookup(id).Tokens(), " ")}; got != want {
			t.Errorf("%s: %q", id, got)
		}
	}
	if got := Lookup("deepseek_v4").Tokens(); !slices.Contains(got, "｜DSML｜") {
		t.Errorf("deepseek_v4: %q", got)
	}
}

func TestSawCall(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		call := w.calls(oneNote...)
		for text, want := range map[string]bool{"a < b": false, call: true, upTo(call, "Hel"): true, "```\n" + call + "\n```": true, "> " + call: true} {
			p := f.NewParser(withTools(AllCalls), new(counter))
			_ = p.Feed([]byte(text))
			if _ = p.End(Normal); p.SawCall() != want {
				t.Errorf("%q: %v", text, !want)
			}
		}
	})
}

func TestThinkingIn(t *testing.T) {
	const off, on = `{"role": "system", "content": "/no_think"}`, `{"role": "user", "content": [{"type": "text", "text": "Go. /think"}]}`
	for messages, want := range map[string]*bool{
		off: new(false), off + "," + on: new(true), on + "," + off: new(false), `{"role": "tool", "content": "/no_think"}`: nil,
	} {
		if got := Lookup("nemotron_json").ThinkingIn([]byte("[" + messages + "]")); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v", messages, got)
		}
	}
	if Lookup("qwen3").ThinkingIn([]byte("["+off+"]")) != nil {
		t.Error("qwen3's template looks for no words")
	}
}
