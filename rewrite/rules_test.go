package rewrite

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestShaping(t *testing.T) {
	const (
		tools    = `"tools":[{"function":{"name":"ring"}}]`
		specials = `"skip_special_tokens":false,"spaces_between_special_tokens":false`
		jsonMode = `"response_format":{"type":"json_object"}`
		ring     = `"type":"object","properties":{"name":{"type":"string","enum":["ring"]},"arguments":{"type":"object","properties":{}}},"required":["name","arguments"],"additionalProperties":false`
		format   = `"response_format":{"type":"json_schema","json_schema":{"name":"tool_calls","schema":{`
		named    = `"tool_choice":{"type":"function","function":{"name":"ring"}}`
	)
	for _, c := range []struct{ name, settings, body, want string }{
		{"repair changes nothing", "SERVER=vllm", "\uFEFF{ \"x\" : 1.50e400, " + tools + " }\n", ""},
		{"TensorRT-LLM", "MODE=reparse SERVER=trtllm", `{` + tools + `}`, `{` + tools + `,` + specials + `}`},
		{"TensorRT-LLM and one call", "MODE=reparse SERVER=trtllm", `{"parallel_tool_calls":false ,` + tools + `}`, `{` + tools + `,` + specials + `}`},
		{"vLLM", "MODE=reparse SERVER=vllm", `{"tool_choice":"auto","skip_special_tokens":true,` + tools + `}`,
			`{"tool_choice":null,"skip_special_tokens":false,` + tools + `,"spaces_between_special_tokens":false}`},
		{"vLLM with its own constraint", "MODE=reparse SERVER=vllm", `{"guided_regex":"a",` + tools + `}`, `{"guided_regex":"a",` + tools + `,` + specials + `,"tool_choice":"none"}`},
		{"SGLang", "MODE=reparse SERVER=sglang", `{` + tools + `}`, ""},
		{"SGLang without tools", "MODE=reparse SERVER=sglang SPLIT_REASONING=true", `{}`, `{"skip_special_tokens":false}`},
		{"SGLang forces by itself", "MODE=reparse SERVER=sglang", `{` + named + `,` + tools + `}`, ""},
		{"llama.cpp", "MODE=reparse SERVER=llamacpp", `{` + tools + `}`, `{` + tools + `,"tool_choice":"none"}`},
		{"llama.cpp requires by itself", "MODE=reparse SERVER=llamacpp", `{"tool_choice":"required",` + tools + `}`, ""},
		{"nothing to call", "MODE=reparse SERVER=vllm", `{"tool_choice":"none",` + tools + `}`, ""},
		{"reasoning markers", "MODE=reparse SERVER=trtllm SPLIT_REASONING=true", `{ }`, `{ ` + specials + `}`},
		{"a named tool", "MODE=reparse", `{` + named + `,` + tools + `}`, `{"tool_choice":"auto",` + tools + `,` + format + ring + `}}}}`},
		{"allowed tools", "MODE=reparse",
			`{"tool_choice":{"type":"allowed_tools","allowed_tools":{"mode":"auto",` + tools + `}},"tools":[{"function":{"name":"sink"}}, {"function":{"name":"ring"}}]}`,
			`{"tool_choice":"auto",` + tools + `}`},
		{"one required call", "MODE=reparse", `{"tool_choice":"required","parallel_tool_calls":false,` + tools + `}`,
			`{"tool_choice":"auto","parallel_tool_calls":false,` + tools + `,` + format + `"type":"array","minItems":1,"maxItems":1,"items":{"anyOf":[{` + ring + `}]}}}}}`},

		{"buffer", "MODE=buffer", `{"stream":true,"stream_options":{},` + tools + `}`, `{"stream":false,` + tools + `}`},
		{"buffer with the options first, twice", "MODE=buffer", `{"stream_options":{} , "stream_options":{},"stream":true,` + tools + `}`, `{"stream":false,` + tools + `}`},
		{"buffer without tools", "MODE=buffer", `{"stream":true,"tools":[ ]}`, ""},

		{"the ban", "SERVER=vllm MARKER_BAN=always", `{"bad_words":["x"],` + jsonMode + `}`, `{"bad_words":["x","<tool_call>"],` + jsonMode + `}`},
		{"the client's own ban", "SERVER=vllm MARKER_BAN=always", `{"bad_words":["<tool_call>"],` + jsonMode + `}`, ""},
		{"no ban where the grammar can call", "SERVER=vllm MARKER_BAN=always GRAMMAR=never RETRIES=0", `{` + jsonMode + `,` + tools + `}`, ""},
		{"no ban on a regex", "SERVER=vllm MARKER_BAN=always", `{"structured_outputs":{"regex":"a"}}`, ""},
		{"no ban on other servers", "SERVER=sglang MARKER_BAN=always", `{` + jsonMode + `}`, ""},

		{"history", "MODE=repair",
			`{"messages":[{"role":"assistant","tool_calls":[{"function":{"arguments":"{\"a\": \"x"}},{"function":{"arguments":"[1]"}},{"function":{"name":"b"}},{"function":{"arguments":null}}]}]}`,
			`{"messages":[{"role":"assistant","content":"","tool_calls":[{"function":{"arguments":"{}"}},{"function":{"arguments":"{}"}},{"function":{"name":"b","arguments":"{}"}},{"function":{"arguments":"{}"}}]}]}`},
		{"valid history", "MODE=repair", `{"messages":[{"role":"assistant","tool_calls":[{"function":{"arguments":" {\"a\":\u0020NaN}"}},{"function":{"arguments":{"a":1}}}]}]}`, ""},
		{"observe", "MODE=observe SERVER=vllm MARKER_BAN=always", `{"messages":[{"role":"assistant","tool_calls":[{"function":{"arguments":""}}]}],` + jsonMode + `}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.want == "" {
				c.want = c.body
			}
			expect(t, "body", newRig(t, newPlan(t, strings.Fields("PARSER=glm47 "+c.settings)...), Chat, c.body).shaped(), c.want)
		})
	}
}

func TestForcedSchemaKeepsItsReferences(t *testing.T) {
	schema := gjson.Get(newRig(t, newPlan(t, "MODE=reparse", "PARSER=qwen3"), Chat, request(true, `"tool_choice":"required"`)).shaped(), "response_format.json_schema.schema")
	properties := schema.Get("items.anyOf.0.properties.arguments.properties")
	expect(t, "references", properties.Get(`[crew.items.$ref,next.$ref]`).Raw, `["#/$defs/tool0_0","#/$defs/tool0_1"]`)
	expect(t, "their target", schema.Get("$defs.tool0_0.properties.age.type").Str, "integer")
}

func TestForcedAnswers(t *testing.T) {
	named := `"tool_choice":{"type":"function","function":{"name":"moor"}}`
	for _, c := range []struct{ members, raw, want string }{
		{`"tool_choice":"required"`, `[{"name":"ring","arguments":{}}, {"name":"look","parameters":{"at":"A"}}]`, `ring{} look{"at":"A"} tool_calls`},
		{named, `{"name":"moor","arguments":{"quay":"A"}}`, `moor{"quay":"A"} tool_calls`},
		{named, `<tool_call>ring</tool_call>`, `error:forced_call`},
		{named, `No.`, `"No." error:forced_call`},
	} {
		r := newRig(t, newPlan(t, "MODE=reparse", "PARSER=glm47", "RETRIES=0"), Chat, request(true, c.members)).stream(append(append([]string{role}, each(cutEvery(c.raw, 3), text)...), finish("stop"), done)...)
		expect(t, c.raw, r.result(t).String(), c.want)
	}
}

func TestRefusedRequests(t *testing.T) {
	for _, c := range []struct{ body, settings, want string }{
		{``, "", "not a JSON object"},
		{`[]`, "", "not a JSON object"},
		{`{"model":"m"`, "", "ends too early"},
		{`{"model":tru}`, "", "invalid JSON at byte 9"},
		{`{} {}`, "", "invalid JSON at byte 3"},
		{`{"tools":` + strings.Repeat("[", 1<<20), "", "deeper than 256"},
		{"{" + script("u:@") + "}", "PARSER=gpt_oss", "no images"},
		{request(true), "MODE=reparse", "TOOLMEND_PARSER"},
		{request(true, `"tool_choice":{"function":{"name":"sail"}}`), "MODE=reparse PARSER=qwen3", "tool_choice"},
		{request(true, `"tool_choice":{"allowed_tools":{"mode":"auto","tools":[]}}`), "MODE=reparse PARSER=qwen3", "tool_choice"},
	} {
		r, f := ReadRequest(Chat, []byte(c.body))
		if f == nil {
			_, _, f = NewSession(r, []byte(c.body), newPlan(t, strings.Fields(c.settings)...))
		}
		if f == nil || f.Status() != 400 || !strings.Contains(gjson.GetBytes(Chat.AppendFailure(nil, f), "error.message").Str, c.want) {
			t.Errorf("%.40s: got %+v, want a 400 with %q", c.body, f, c.want)
		}
	}
}

// Whatever is shaped stays JSON, and keeps the members that shaping has no business with.
func FuzzShaping(f *testing.F) {
	f.Add(request(true, `"tool_choice":"required"`, `"parallel_tool_calls":false`))
	f.Add(`{"stream_options":1,"parallel_tool_calls":0,"stream":true,"tools":[{}],"messages":[{"role":"assistant","tool_calls":[{"function":{"arguments":1}}]}],"x":2}`)
	f.Add(`{"bad_words":"a","guided_json":{},"tool_choice":{"allowed_tools":{"mode":"required"}}}`)
	f.Add(request(true, `"tool_choice":{"allowed_tools":{"mode":"auto","tools":[{"function":{"name":"ring"}}]}}`))
	plans := []Plan{
		newPlan(f, "MODE=buffer", "SERVER=trtllm"), newPlan(f, "MODE=reparse", "PARSER=glm47", "SERVER=trtllm", "SPLIT_REASONING=true"),
		newPlan(f, "MODE=reparse", "PARSER=glm47", "SERVER=vllm", "MARKER_BAN=always"),
	}
	f.Fuzz(func(t *testing.T, body string) {
		r, failure := ReadRequest(Chat, []byte(body))
		if failure != nil || !json.Valid([]byte(body)) {
			return
		}
		for _, plan := range plans {
			if s, _, failure := NewSession(r, []byte(body), plan); failure == nil {
				shaped := (&rig{Session: s, body: []byte(body)}).shaped()
				if !json.Valid([]byte(shaped)) || gjson.Get(shaped, "x").Raw != gjson.Get(body, "x").Raw {
					t.Fatalf("%s became %s", body, shaped)
				}
			}
		}
	})
}
