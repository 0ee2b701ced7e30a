package rewrite

import (
	"fmt"
	"math/bits"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func refusalBody(words string) string { return `{"error":{"message":` + quote(words) + `}}` }

func forbidden(location string) string {
	return "[{'type': 'extra_forbidden', 'loc': ('body', " + location + "), 'msg': 'Extra inputs are not permitted', 'input': False}]"
}

var yes = completion(`"content":"Yes."`, "stop")

func TestEveryQuirkHasABit(t *testing.T) {
	if last := refusedField(len(spareFields) - 1); bits.OnesCount64(uint64(last)) != 1 {
		t.Fatal("Quirks has no room for them all")
	}
}

// A refusal is cured at once and is no retry. The next request is mended unasked.
func TestRefusalsTeachQuirks(t *testing.T) {
	const jinja = "\n------------\nWhile executing CallExpression at line 4\nError: Jinja Exception: "
	tool := func(members string) string { return `"tools":[{"function":{"name":"ring",` + members + `}}]` }
	schema := tool(`"parameters":{"required":null,"properties":{"pattern":{"pattern":"a","default":null},"b":{"anyOf":[{"pattern":"^b$","maxLength":2000,"minLength":1}]}}}`)
	const parameters = "tools.0.function.parameters"
	for _, c := range []struct {
		settings, members string
		status            int
		words, path, want string // path "" is the messages' notation
	}{
		{"", script("u:A s:B"), 400, "System message must be at the beginning.", "", "u:A u:B"},
		{"", script("u:A u:B"), 500, jinja + "After the optional system message, conversation roles must alternate", "", "u:A+B"},
		{"", script("s:A"), 400, "No user query found in messages.", "", "s:A u:_"},
		{"", script("u:A a:B u:C"), 400, "Assistant message is missing a thinking field.", "messages.1.[reasoning_content]", `[""]`},
		{"", script("a:(x,y) x=1 y=2"), 400, "This model only supports single tool-calls at once!", "", "a:(x) x=1 a:(y) y=2"},
		{"", script("a:(x)"), 400, "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9.", "", "a:(c00000000)"},
		{"", script("u:@ a:(x) x=A@"), 400, "Qwen/Qwen3-8B is not a multimodal model", "", "u:[image] a:(x) x=A+[image]"},
		{"", script("u:@ u:A"), 500, "image input is not supported - hint: provide the mmproj", "", "u:[image] u:A"},
		{"", script("u:A a:(x) x=B u:C@"), 400, "m is not a multimodal model", "", "u:A a:(x) x=B u:C+[image]"},
		{"", script("u:% u:A"), 400, "Unknown part type: file", "", "u:[file] u:A"},

		{"", schema, 400, "JSON schema conversion failed:\nPattern must start with '^' and end with '$'", parameters,
			`{"required":null,"properties":{"pattern":{"default":null},"b":{"anyOf":[{"pattern":"^b$","maxLength":2000,"minLength":1}]}}}`},
		{"", schema, 400, "Failed to initialize samplers: failed to parse grammar", parameters + ".properties.b", `{"anyOf":[{"pattern":"^b$","minLength":1}]}`},
		{"", schema, 400, "Tool 0 function has invalid 'parameters' schema: None is not of type 'array'", parameters + ".[required,properties.pattern]", `[{"pattern":"a","default":null}]`},
		{"", `"tools":[],"tool_choice":"auto"`, 400, "`tools` must not be an empty array.", "[tools,tool_choice]", "[]"},

		{"", tool(`"strict":true`), 400, forbidden("'tools', 0, 'function', 'strict'"), "tools.0.function", `{"name":"ring"}`},
		{"", `"store":false,"user":"u"`, 400, forbidden("'store'"), "[store,user]", `["u"]`},
		{"", `"enable_thinking":false`, 400, forbidden("'enable_thinking'"), "[enable_thinking,chat_template_kwargs]", `[{"enable_thinking":false}]`},
		{"MODE=reparse PARSER=qwen3 SERVER=vllm", schema, 400, "spaces_between_special_tokens is not supported.", "[skip_special_tokens,spaces_between_special_tokens]", "[false]"},
		{"MODE=reparse PARSER=qwen3 SERVER=trtllm", schema, 400, "Validation: Unsupported parameter(s): `a`, `spaces_between_special_tokens`", "[spaces_between_special_tokens]", "[]"},
		{"MODE=reparse PARSER=qwen3 SERVER=vllm", schema, 400, `"auto" tool choice requires --enable-auto-tool-choice`, "tool_choice", `"none"`},
		{"SERVER=trtllm PARSER=qwen3", `"thinking":true`, 400, "Unsupported chat_template_kwargs: enable_thinking", "[chat_template_kwargs]", "[]"},

		{"", `"reasoning_effort":"high"`, 400, "Unexpected reasoning effort high. Supported types are xhigh (default), medium, and low.", "[reasoning_effort]", "[]"},
		{"", `"reasoning_effort":"max"`, 400, "1 validation error:\n  {'type': 'literal_error', 'loc': ('body', 'reasoning_effort'), 'input': 'max'}", "reasoning_effort", `"high"`},
	} {
		plan, body := newPlan(t, strings.Fields(c.settings)...), "{"+c.members+"}"
		view := func(r *rig) string {
			if c.path == "" {
				return notation(r.shaped())
			}
			return gjson.Get(r.shaped(), c.path).Raw
		}
		r := newRig(t, plan, Chat, body)
		if view(r) == c.want || r.answer(c.status, refusalBody(c.words)).State() != Again {
			t.Errorf("%q is not cured, or had no cause", c.words)
			continue
		}
		expect(t, c.words, view(r.again(t, plan, NoLesson, "")), c.want)
		if r.Quirks() != 0 {
			t.Errorf("%q is remembered before the mended request was answered", c.words)
		}
		plan.Quirks = r.answer(200, yes).Quirks()
		next := newRig(t, plan, Chat, body)
		expect(t, "after "+c.words, view(next), c.want)
		if next.answer(c.status, refusalBody(c.words)); next.State() == Again && next.quirkOf(next.Failure())&plan.Quirks != 0 {
			t.Errorf("%q would be sent again for ever", c.words)
		}
	}
}

func TestOtherRefusalsStay(t *testing.T) {
	for _, c := range [][2]string{
		{script("u:@ a:A u:@"), "m is not a multimodal model"},
		{script("u:@ u:A"), "Cannot fetch x is not a multimodal model"},
		{script("u:A s:B"), "Unknown role: System message must be at the beginning."},
		{script("u:A s:B"), "Unknown role: Jinja Exception: System message must be at the beginning."},
		{`"reasoning_effort":"banana"`, "Unexpected reasoning effort banana."},
		{`"reasoning_effort":"low"`, "[{'type': 'missing', 'loc': ('body', 'messages'), 'input': {'reasoning_effort': 'low'}}]"},
		{`"store":"x"`, "[{'type': 'bool_parsing', 'loc': ('body', 'store'), 'input': 'extra_forbidden'}]"},
		{`"cache_salt":"a"`, forbidden("'cache_salt'")},
		{`"tools":[],"tool_choice":"required"`, "`tools` must not be an empty array."},
	} {
		if r := newRig(t, newPlan(t), Chat, "{"+c[0]+"}").answer(400, refusalBody(c[1])); r.State() != Failed || r.Quirks() != 0 {
			t.Errorf("%q: state %d", c[1], r.State())
		}
	}
}

func TestARefusedEffortLeavesTheOthers(t *testing.T) {
	plan := newPlan(t)
	plan.Quirks = refusedEffort("xhigh")
	expect(t, "effort", newRig(t, plan, Chat, `{"reasoning_effort":"low"}`).shaped(), `{"reasoning_effort":"low"}`)
}

func TestOldImagesMakeRoomForNewOnes(t *testing.T) {
	plan := newPlan(t)
	r := newRig(t, plan, Chat, "{"+script("u:@@ a:A u:@")+"}").answer(400, refusalBody("At most 2 image(s) may be provided in one prompt."))
	expect(t, "messages", notation(r.again(t, plan, NoLesson, "").shaped()), "u:[image]@ a:A u:@")
}

func TestTheTokenLimitIsAnUpperBound(t *testing.T) {
	const vllm = "This model's maximum context length is 14 tokens. However, you requested %d output tokens and your prompt contains at least %d input tokens"
	plan, sum := newPlan(t, "RETRIES=0"), refusalBody(fmt.Sprintf(vllm, 12, 3))
	for api, c := range map[API]struct{ limit, path, want string }{
		Chat:      {`"max_tokens":12,"max_completion_tokens":12`, "choices.0.finish_reason", "length"},
		Messages:  {`"max_tokens":12`, "stop_reason", "model_context_window_exceeded"},
		Responses: {`"max_output_tokens":12`, "incomplete_details.reason", "max_output_tokens"},
	} {
		r := newRig(t, plan, api, ask(api, c.limit)).answer(400, sum).again(t, plan, NoLesson, "")
		expect(t, "limits", gjson.Get(r.shaped(), "[max_tokens,max_completion_tokens]").Raw, "[]")
		expect(t, "an answer that fills the window", gjson.GetBytes(r.answer(200, yes).out, c.path).Str, c.want)
		expect(t, "repairs", r.repairs(), "length_hidden token_limit")
	}
	r := newRig(t, plan, Messages, ask(Messages, `"max_tokens":12`)).answer(400, sum).again(t, plan, NoLesson, "").answer(400, refusalBody(fmt.Sprintf(vllm, 0, 15)))
	expect(t, "a long prompt", gjson.GetBytes(Messages.AppendFailure(nil, r.Failure()), "error.message").Str, "prompt is too long: 15 tokens > 14 maximum")
	if r.State() != Failed {
		t.Errorf("state %d", r.State())
	}
}

func TestTensorRTLLMIsAskedWhyItCutAStream(t *testing.T) {
	plan := newPlan(t, "SERVER=trtllm")
	r := newRig(t, plan, Responses, ask(Responses, `"stream":true`)).stream().again(t, plan, NoLesson, "")
	expect(t, "stream", gjson.Get(r.shaped(), "stream").Raw, "false")
	r.answer(400, refusalBody("The sum of prompt length (5000.0), query length (0) should not exceed max_num_tokens (4096)"))
	if !strings.Contains(string(r.out), `"code":"context_length_exceeded"`) {
		t.Errorf("%s", r.out)
	}
	expect(t, "after a chunk", newRig(t, plan, Chat, request(true)).stream(role).result(t).String(), "error:upstream_cut")
}

func TestCountingFallsBackToChat(t *testing.T) {
	plan := modelPlan(t, "sglang", "qwen3.5", "UPSTREAM_MODEL=served")
	r := newRig(t, plan, CountTokens, `{"messages":[{"role":"user","content":"A"},{"role":"system","content":"B"}]}`)
	path, _ := r.Shape(r.body)
	expect(t, "first", path+" "+notation(r.shaped()), "/v1/tokenize u:A u:B")
	path, _ = r.answer(400, refusalBody("prompt: field required")).again(t, plan, NoLesson, "").Shape(r.body)
	expect(t, "second", path+gjson.Get(r.shaped(), "[model,max_tokens]").Raw, `/v1/chat/completions["served",1]`)
	expect(t, "count", string(r.answer(200, yes).out), `{"input_tokens":5}`)
	if r.Quirks() != noCountRoute {
		t.Errorf("quirks %b", r.Quirks())
	}
}
