package responses

import (
	"testing"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
	"github.com/toolmend/toolmend/rewrite/internal/translate/apitest"
)

var api = apitest.API(Translate)

const (
	hi        = `"input":"Hi"`
	chatHi    = `"messages":[{"role":"user","content":"Hi"}]`
	tide      = `{"type":"function","name":"tide","parameters":{}}`
	chatTide  = `{"type":"function","function":{"name":"tide","parameters":{}}}`
	sea       = `{"type":"namespace","name":"sea","description":"D","tools":[` + tide + `]}`
	chatSea   = `{"type":"function","function":{"name":"sea__tide","parameters":{}}}`
	patch     = `{"type":"custom","name":"patch"}`
	chatPatch = `{"type":"function","function":{"name":"patch","parameters":{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}}}`
	png       = `{"type":"input_image","image_url":"data:image/png;base64,QUJD","detail":"auto"}`
	chatPNG   = `{"type":"image_url","image_url":{"url":"data:image/png;base64,QUJD"}}`
)

func TestRequestFields(t *testing.T) {
	for name, c := range map[string]struct{ fields, want string }{
		"sampling": {
			`"max_output_tokens":99,"temperature":0.70,"top_p":1,"reasoning":{"effort":"minimal","summary":"auto"}`,
			`"reasoning_effort":"minimal","max_tokens":99,"temperature":0.70,"top_p":1,`},
		"dropped": {
			`"store":true,"include":["x"],"prompt_cache_key":"k","text":{},"previous_response_id":null,"background":false,
			"tools":[{"type":"web_search"}],"tool_choice":"auto","parallel_tool_calls":false,"instructions":""`, ``},
		"function": {
			`"tools":[{"type":"function","name":"t","description":"D","strict":true,"parameters":{"z":1.0,"a":2},"defer_loading":true}],"parallel_tool_calls":true`,
			`"tools":[{"type":"function","function":{"name":"t","description":"D","parameters":{"z":1.0,"a":2},"strict":true}}],"parallel_tool_calls":true,`},
		"clashing names are numbered": {
			`"tools":[` + sea + `,{"type":"function","name":"sea__tide_2","parameters":{}},{"type":"function","name":"sea__tide","parameters":{}}],
			"tool_choice":{"type":"function","name":"sea__tide"}`,
			`"tools":[` + chatSea + `,{"type":"function","function":{"name":"sea__tide_2","parameters":{}}},{"type":"function","function":{"name":"sea__tide_2_2","parameters":{}}}],
			"tool_choice":{"type":"function","function":{"name":"sea__tide_2_2"}},`},
		"a custom tool shows its grammar": {
			`"tools":[{"type":"custom","name":"p","format":{"type":"grammar","syntax":"lark","definition":"start: \"a\""}}]`,
			`"tools":[{"type":"function","function":{"name":"p","parameters":{"type":"object","properties":
				{"input":{"type":"string","description":"Must match this lark grammar:\nstart: \"a\""}},"required":["input"]}}}],`},
		"namespaces": {
			`"tools":[` + tide + `,` + sea + `,{"type":"namespace","name":"mcp__x__","tools":[` + tide + `]},` + tide + `]`,
			`"tools":[` + chatTide + `,` + chatSea + `,{"type":"function","function":{"name":"mcp__x__tide","parameters":{}}}],`},
		"required": {
			`"tools":[` + tide + `],"tool_choice":"required","parallel_tool_calls":false`, `"tools":[` + chatTide + `],"tool_choice":"required","parallel_tool_calls":false,`},
		"named in a namespace": {
			`"tools":[` + sea + `],"tool_choice":{"type":"function","namespace":"sea","name":"tide"}`,
			`"tools":[` + chatSea + `],"tool_choice":{"type":"function","function":{"name":"sea__tide"}},`},
		"named custom": {
			`"tools":[` + patch + `],"tool_choice":` + patch, `"tools":[` + chatPatch + `],"tool_choice":{"type":"function","function":{"name":"patch"}},`},
		"allowed tools": {
			`"tools":[` + tide + `,` + sea + `,` + patch + `],"tool_choice":{"type":"allowed_tools","mode":"required","tools":[` + patch + `,{"type":"namespace","name":"sea"}]}`,
			`"tools":[` + chatSea + `,` + chatPatch + `],"tool_choice":"required",`},
		"schema": {
			`"text":{"format":{"type":"json_schema","name":"s","description":"D","strict":true,"schema":{"b":1,"a":2}}}`,
			`"response_format":{"type":"json_schema","json_schema":{"name":"s","description":"D","schema":{"b":1,"a":2},"strict":true}},`},
		"any JSON":   {`"text":{"format":{"type":"json_object"}}`, `"response_format":{"type":"json_object"},`},
		"plain text": {`"text":{"format":{"type":"text"},"verbosity":"low"}`, ``},
	} {
		t.Run(name, func(t *testing.T) {
			api.WantChat(t, `{"model":"m",`+hi+`,`+c.fields+`}`, translate.Target{}, `{"model":"m",`+chatHi+`,`+c.want+`"stream":false}`)
		})
	}
}

func TestInput(t *testing.T) {
	call := func(id string) string {
		return `{"type":"function_call","call_id":"` + id + `","name":"t","arguments":"{}"}`
	}
	output := func(id string) string { return `{"type":"function_call_output","call_id":"` + id + `","output":"R"}` }
	chatCall := func(id string) string {
		return `{"id":"` + id + `","type":"function","function":{"name":"t","arguments":"{}"}}`
	}
	chatOutput := func(id string) string { return `{"role":"tool","tool_call_id":"` + id + `","content":"R"}` }
	for name, c := range map[string]struct{ items, want string }{
		"messages": {
			`{"role":"developer","content":"A"},{"type":"message","role":"system","content":[{"type":"input_text","text":"B"}]},
			{"role":"User","content":[{"type":"input_text","text":"C"},` + png + `]},
			{"role":"assistant","content":[{"type":"output_text","text":"D"},{"type":"refusal","refusal":"E"}]},{"role":"assistant","content":"F"}`,
			`{"role":"system","content":"A\n\nB"},{"role":"user","content":[{"type":"text","text":"C"},` + chatPNG + `]},{"role":"assistant","content":"DE\n\nF"}`},
		"adjacent items make one turn": {
			`{"type":"reasoning","summary":[{"type":"summary_text","text":"A"},{"type":"summary_text","text":"B"}],"content":null,"encrypted_content":"x"},
			{"role":"assistant","content":"One"},{"type":"web_search_call","id":"w"},
			{"type":"function_call","id":"fc_1","call_id":"functions.sea__tide:0","namespace":"sea","name":"tide","arguments":"{\"n\": 1.10}"},
			{"type":"custom_tool_call","call_id":"b","name":"patch","input":"a\n\"b\""},{"role":"assistant","content":" more."},
			` + output("functions.sea__tide:0") + `,{"type":"custom_tool_call_output","call_id":"b","output":[{"type":"input_text","text":"R"},` + png + `]}`,
			`{"role":"assistant","content":"One more.","reasoning_content":"A\n\nB","tool_calls":[
				{"id":"functions.sea__tide:0","type":"function","function":{"name":"sea__tide","arguments":"{\"n\": 1.10}"}},
				{"id":"b","type":"function","function":{"name":"patch","arguments":"{\"input\":\"a\\n\\\"b\\\"\"}"}}]},
			` + chatOutput("functions.sea__tide:0") + `,{"role":"tool","tool_call_id":"b","content":[{"type":"text","text":"R"},` + chatPNG + `]}`},
		"full reasoning beats its summary": {
			`{"type":"reasoning","summary":[{"type":"summary_text","text":"A"}],"content":[{"type":"reasoning_text","text":"B"}]}`,
			`{"role":"assistant","content":"","reasoning_content":"B"}`},
		"a reused id answers its latest call": {
			call("a") + `,` + output("a") + `,` + call("a") + `,` + output("a"),
			`{"role":"assistant","content":"","tool_calls":[` + chatCall("a") + `]},` + chatOutput("a") + `,{"role":"assistant","content":"","tool_calls":[` + chatCall("a") + `]},` + chatOutput("a")},
	} {
		t.Run(name, func(t *testing.T) {
			api.WantChat(t, `{"input":[`+c.items+`]}`, translate.Target{}, `{"messages":[`+c.want+`],"stream":false}`)
		})
	}
}

func TestStrictFalseIsKeptExceptForTensorRTLLM(t *testing.T) {
	for server, strict := range map[config.Server]string{config.ServerVLLM: `,"strict":false`, config.ServerTRTLLM: ``} {
		api.WantChat(t, `{`+hi+`,"tools":[{"type":"function","name":"t","parameters":{},"strict":false}]}`, translate.Target{Server: server},
			`{`+chatHi+`,"tools":[{"type":"function","function":{"name":"t","parameters":{}`+strict+`}}],"stream":false}`)
	}
}

func TestToolsInTheInput(t *testing.T) {
	api.WantChat(t, `{"instructions":"I","input":[{"type":"additional_tools","role":"developer","tools":[`+sea+`]},{"role":"user","content":"Hi"}],"tool_choice":"required"}`,
		translate.Target{}, `{"messages":[{"role":"system","content":"I"},{"role":"user","content":"Hi"}],"tools":[`+chatSea+`],"tool_choice":"required","stream":false}`)
}

func TestRefusalsNameTheField(t *testing.T) {
	const stored = "set `store: false`"
	for _, c := range [][3]string{
		{`{"previous_response_id":"resp_1"}`, "previous_response_id", stored},
		{`{` + hi + `,"conversation":{"id":"c"}}`, "conversation", "whole conversation"},
		{`{` + hi + `,"prompt":{"id":"p"}}`, "prompt", "whole conversation"},
		{`{` + hi + `,"background":true}`, "background", "leave it out"},
		{`{"input":[{"role":"user","content":"Hi"},{"type":"item_reference","id":"msg_1"}]}`, "input[1]", stored},
		{`{"input":[{"id":"msg_1"}]}`, "input[0]", stored},
		{`{}`, "input", "is required"},
		{`{"input":[]}`, "input", "at least one"},
		{`{"input":[{"type":"compaction","encrypted_content":"gAAA"}]}`, "input[0].encrypted_content", "not made by toolmend"},
		{`{"input":[{"type":"mcp_approval_response"}]}`, "input[0].type", `"mcp_approval_response"`},
		{`{"input":[{"content":"Hi"}]}`, "input[0].role", "is required"},
		{`{"input":[{"role":"user","content":[{"type":"input_file","file_id":"f"}]}]}`, "input[0].content[0].type", "PDFs"},
		{`{"input":[{"role":"user","content":[{"type":"input_image","file_id":"f"}]}]}`, "input[0].content[0].file_id", "file ids"},
		{`{"input":[{"role":"system","content":[` + png + `]}]}`, "input[0].content[0].type", "user message"},
		{`{"input":[{"type":"function_call","name":"t"}]}`, "input[0].call_id", "is required"},
		{`{` + hi + `,"tools":[` + chatTide + `]}`, "tools[0].name", "is required"},
		{`{` + hi + `,"tools":[{"type":"function","name":"patch"},` + patch + `]}`, "tools[1].name", "two kinds of tool"},
		{`{` + hi + `,"tools":[{"type":"namespace","name":"n","tools":[` + sea + `]}]}`, "tools[0].tools[0].type", "cannot hold"},
		{`{` + hi + `,"tools":[{"type":"web_search"}],"tool_choice":"required"}`, "tool_choice", "no tool"},
		{`{` + hi + `,"tool_choice":{"type":"web_search"}}`, "tool_choice.type", `"web_search"`},
		{`{` + hi + `,"tool_choice":{"type":"function","name":"t"}}`, "tool_choice.name", `"t"`},
		{`{` + hi + `,"text":{"format":{"type":"grammar"}}}`, "text.format.type", "json_schema"},
	} {
		api.WantRefusal(t, c[0], c[1], c[2])
	}
}
