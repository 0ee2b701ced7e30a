package messages

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
	"github.com/toolmend/toolmend/rewrite/internal/translate/apitest"
)

var api = apitest.API(Translate)

const (
	hi       = `"messages":[{"role":"user","content":"Hi"}]`
	tide     = `"tools":[{"name":"tide","input_schema":{"type":"object"}}]`
	chatTide = `"tools":[{"type":"function","function":{"name":"tide","parameters":{"type":"object"}}}]`
	png      = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"QUJD"}}`
	pdf      = `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"QQ=="}}`
	chatPNG  = `{"type":"image_url","image_url":{"url":"data:image/png;base64,QUJD"}}`
)

func TestRequestFields(t *testing.T) {
	for name, c := range map[string]struct{ fields, want string }{
		"sampling keeps its digits": {
			`"top_k":40,"temperature":0.70,"top_p":1e-1,"max_tokens":32000,"stop_sequences":["\n\nHuman:","END"]`,
			`"max_tokens":32000,"temperature":0.70,"top_p":1e-1,"top_k":40,"stop":["\n\nHuman:","END"],`},
		"nulls and unknown fields are dropped": {
			`"metadata":{"user_id":"u"},"context_management":{"edits":[]},"tools":null,"system":null,"stop_sequences":[],"x":1`, ``},
		"schemas keep their order and unknown keys go": {
			`"tools":[{"input_schema":{"z":1.0,"a":12345678901234567890},"type":"custom","name":"t","description":"\u00e9","strict":true,"cache_control":{"type":"ephemeral"},"defer_loading":true}]`,
			`"tools":[{"type":"function","function":{"name":"t","description":"\u00e9","parameters":{"z":1.0,"a":12345678901234567890},"strict":true}}],`},
		"a tool without a schema takes no arguments": {
			`"tools":[{"name":"now"}]`, `"tools":[{"type":"function","function":{"name":"now","parameters":{"type":"object","properties":{}}}}],`},
		"a hosted tool goes, and its choice with it": {
			`"tools":[{"type":"code_execution_20250825","name":"code_execution"}],"tool_choice":{"type":"auto","disable_parallel_tool_use":true}`, ``},
		"auto": {tide + `,"tool_choice":{"type":"auto","disable_parallel_tool_use":true}`, chatTide + `,"tool_choice":"auto","parallel_tool_calls":false,`},
		"any":  {tide + `,"tool_choice":{"type":" Any "}`, chatTide + `,"tool_choice":"required",`},
		"none": {tide + `,"tool_choice":{"type":"none"}`, chatTide + `,"tool_choice":"none",`},
		"tool": {`"tool_choice":{"type":"tool","name":"tide"},` + tide, chatTide + `,"tool_choice":{"type":"function","function":{"name":"tide"}},`},
		"format and effort": {
			`"output_config":{"effort":"max","format":{"type":"json_schema","schema":{"type":"object"}}}`,
			`"reasoning_effort":"max","response_format":{"type":"json_schema","json_schema":{"name":"output","schema":{"type":"object"}}},`},
		"older format": {
			`"output_format":{"type":"json_schema","schema":{}}`, `"response_format":{"type":"json_schema","json_schema":{"name":"output","schema":{}}},`},
		"thinking": {
			`"thinking":{"type":"adaptive"},"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"}]}`, `"thinking":{"type":"enabled","keep":"all"},`},
		"the server's own fields":    {`"cache_salt":"t1","min_p":0.05,"seed":7`, `"min_p":0.05,"seed":7,"cache_salt":"t1",`},
		"Claude Code's placeholder":  {`"tools":[{"name":"DeferredToolPlaceholder","input_schema":{},"defer_loading":true}]`, ``},
		"the last of a repeated key": {`"max_tokens":1,"max_tokens":2`, `"max_tokens":2,`},
	} {
		t.Run(name, func(t *testing.T) {
			api.WantChat(t, `{"model":"m",`+hi+`,`+c.fields+`}`, translate.Target{}, `{"model":"m",`+hi+`,`+c.want+`"stream":false}`)
		})
	}
	api.WantChat(t, `{"stream":true,`+hi+`}`, translate.Target{}, `{`+hi+`,"stream":true,"stream_options":{"include_usage":true}}`)
}

func TestConversation(t *testing.T) {
	for name, c := range map[string]struct{ request, want string }{
		"system blocks": {
			`"system":[{"type":"text","text":"x-anthropic-billing-header: cch=1f;"},{"type":"text","text":"A","cache_control":{}},{"type":"text","text":"B"}],
			"messages":[{"role":"system","content":"C"},{"role":"user","content":[{"text":"D","type":"text"},{"type":"text","text":""},{"type":"text","text":"E"}]}]`,
			`{"role":"system","content":"A\n\nB\n\nC"},{"role":"user","content":"D\n\nE"}`},
		"only the billing line goes": {
			`"system":"x-anthropic-billing-header: cch=1f;\nBe brief.",` + hi, `{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}`},
		"a tool loop": {
			`"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"s"},{"type":"redacted_thinking","data":"x"},
				{"type":"text","text":"One"},{"type":"tool_use","id":"functions.tide:0","name":"tide","input":{"z": 1.10, "a": "\"é\""}},
				{"type":"text","text":" more."},{"type":"tool_use","id":"aB3dE6gH9","name":"now"}]},
			{"role":"user","content":[{"type":"text","text":"Go on."},{"type":"tool_result","tool_use_id":"functions.tide:0","content":"No port.","is_error":true},
				{"type":"tool_result","tool_use_id":"aB3dE6gH9"}]}]`,
			`{"role":"assistant","content":"One more.","reasoning_content":"Hm.","tool_calls":[
				{"id":"functions.tide:0","type":"function","function":{"name":"tide","arguments":"{\"z\": 1.10, \"a\": \"\\\"é\\\"\"}"}},
				{"id":"aB3dE6gH9","type":"function","function":{"name":"now","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"functions.tide:0","content":"Error:\n\nNo port."},{"role":"tool","tool_call_id":"aB3dE6gH9","content":""},
			{"role":"user","content":"Go on."}`},
		"images and files in results": {
			`"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[` + png + `,{"type":"text","text":"Shot."}]},
				{"type":"tool_result","tool_use_id":"b","content":[{"type":"tool_reference","tool_name":"tide"},` + pdf + `]},{"type":"text","text":"Well?"}]}]`,
			`{"role":"tool","tool_call_id":"a","content":[` + chatPNG + `,{"type":"text","text":"Shot."}]},
			{"role":"tool","tool_call_id":"b","content":[{"type":"text","text":"Tool available: tide"},{"type":"file"}]},{"role":"user","content":"Well?"}`},
		"a file beside a result": {
			`"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"},` + pdf + `]}]`,
			`{"role":"tool","tool_call_id":"a","content":""},{"role":"user","content":[{"type":"file"}]}`},
		"a file in a past turn": {
			`"messages":[{"role":"user","content":[` + pdf + `]},{"role":"user","content":"Hi"}]`, `{"role":"user","content":[{"type":"file"}]},{"role":"user","content":"Hi"}`},
		"instructions in the middle": {
			`"messages":[{"role":"user","content":[{"type":"text","text":"A"},{"type":"mid_conv_system","content":[{"type":"text","text":"B"}]}]},
			{"role":"system","content":[{"type":"tool_addition","tool":{"type":"tool_reference","name":"tide"}},{"type":"tool_removal","tool":{"name":"ebb"}}]}]`,
			`{"role":"user","content":"A"},{"role":"system","content":"B"},{"role":"system","content":"Tool available: tide\n\nTool no longer available: ebb"}`},
		"images": {
			`"messages":[{"role":"user","content":[` + png + `,{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}}]}]`,
			`{"role":"user","content":[` + chatPNG + `,{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}]}`},
		"documents": {
			`"messages":[{"role":"user","content":[{"type":"document","title":"T","source":{"type":"text","media_type":"text/plain","data":"A"}},
				{"type":"document","source":{"type":"content","content":[{"type":"text","text":"B"}]}},
				{"type":"search_result","source":"S","title":"U","content":[{"type":"text","text":"C"}]}]}]`,
			`{"role":"user","content":"T\n\nA\n\nB\n\nU\n\nS\n\nC"}`},
		"hosted calls go": {
			`"messages":[{"role":"assistant","content":[{"type":"server_tool_use","id":"s","name":"web_search","input":{}},{"type":"web_search_tool_result","content":{}}]}]`,
			`{"role":"assistant","content":""}`},
	} {
		t.Run(name, func(t *testing.T) {
			api.WantChat(t, `{`+c.request+`}`, translate.Target{}, `{"messages":[`+c.want+`],"stream":false}`)
		})
	}
}

func TestPrefillByServer(t *testing.T) {
	const request = `{"messages":[{"role":"assistant","content":[{"type":"text","text":"{"}]}]}`
	const continued = `,"continue_final_message":true,"add_generation_prompt":false`
	for server, want := range map[config.Server]string{
		config.ServerVLLM:   continued,
		config.ServerSGLang: continued,
		config.ServerTRTLLM: ``,
	} {
		api.WantChat(t, request, translate.Target{Server: server}, `{"messages":[{"role":"assistant","content":"{"}]`+want+`,"stream":false}`)
	}
}

func TestCountHasOnlyThePrompt(t *testing.T) {
	got, err := TranslateCount([]byte(`{"model":"m",`+hi+`,`+tide+`,"tool_choice":{"type":"any"},"thinking":{"type":"disabled"}}`),
		translate.Target{Server: config.ServerVLLM})
	if want := `{"model":"m",` + hi + `,` + chatTide + `,"thinking":{"type":"disabled"}}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if _, err := TranslateCount([]byte(`{}`), translate.Target{}); err == nil || err.Param != "messages" {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestRefusalsNameTheField(t *testing.T) {
	block := func(role, b string) string {
		return `{"messages":[{"role":"user","content":"Hi"},{"role":"` + role + `","content":[{"type":"text","text":"A"},` + b + `]}]}`
	}
	for _, c := range [][3]string{
		{`[]`, "", "must be a JSON object"},
		{`{"messages":[`, "", "ends too early"},
		{`{}`, "messages", "is required"},
		{`{"messages":[]}`, "messages", "at least one"},
		{`{"messages":"Hi"}`, "messages", "must be an array"},
		{`{"messages":[7]}`, "messages[0]", "must be an object"},
		{`{"messages":[{"role":"tool","content":""}]}`, "messages[0].role", `"tool"`},
		{`{"messages":[{"role":"user"}]}`, "messages[0].content", "is required"},
		{block("user", `{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"QQ=="}}`), "messages[1].content[1].source.type", "PDF"},
		{block("user", `{"type":"image","source":{"type":"file","file_id":"f"}}`), "messages[1].content[1].source.type", "file ids"},
		{block("user", `{"type":"image"}`), "messages[1].content[1].source", "is required"},
		{block("user", `{"type":"tool_result","content":"x"}`), "messages[1].content[1].tool_use_id", "is required"},
		{block("user", `{"type":"container_upload"}`), "messages[1].content[1].type", `"container_upload"`},
		{block("assistant", `{"type":"tool_use","id":"","name":"t"}`), "messages[1].content[1].id", "empty"},
		{block("assistant", png), "messages[1].content[1].type", `"image"`},
		{`{` + hi + `,"system":[` + png + `]}`, "system[0].type", "use text"},
		{`{` + hi + `,"max_tokens":"9"}`, "max_tokens", "a number"},
		{`{` + hi + `,"stream":"yes"}`, "stream", "true or false"},
		{`{` + hi + `,"stop_sequences":["a",1]}`, "stop_sequences[1]", "a string"},
		{`{` + hi + `,"chat_template_kwargs":[]}`, "chat_template_kwargs", "an object"},
		{`{` + hi + `,"tools":[{"input_schema":{}}]}`, "tools[0].name", "is required"},
		{`{` + hi + `,"tool_choice":{"type":"any"}}`, "tool_choice", "no tool"},
		{`{` + hi + `,"tools":[{"type":"web_fetch_20250910","name":"w"}],"tool_choice":{"type":"tool","name":"w"}}`, "tool_choice.name", `"w"`},
		{`{` + hi + `,"tools":[{"type":"web_search_20250305","name":"web_search"}]}`, "tools[0].type", "hosted tool"},
		{`{` + hi + `,"tools":[{"type":"browser_toolset_20260801"}]}`, "tools[0].type", "no schema"},
		{`{` + hi + `,"thinking":{"type":"deep"}}`, "thinking.type", "adaptive"},
		{`{` + hi + `,"output_config":{"effort":"huge"}}`, "output_config.effort", "xhigh"},
		{`{` + hi + `,"output_config":{"format":{"type":"json_schema"}}}`, "output_config.format.schema", "is required"},
	} {
		api.WantRefusal(t, c[0], c[1], c[2])
	}
}

func TestToolsThatTheClientRunsGetTheirSchemas(t *testing.T) {
	for kind, key := range map[string]string{
		"bash_20250124": "restart", "text_editor_20250124": "old_str", "text_editor_20250728": "insert_text", "memory_20250818": "old_path",
		"computer_20241022": "coordinate", "computer_20251124": "scroll_amount",
	} {
		result := api.Translate(t, `{`+hi+`,"tools":[{"type":"`+kind+`","name":"own","display_width_px":1024,"display_height_px":768}]}`, translate.Target{})
		function := gjson.GetBytes(result.Chat, "tools.0.function")
		described := strings.Contains(function.Get("description").Str, "1024 by 768") && function.Get("parameters.properties."+key).Exists()
		if !gjson.ValidBytes(result.Chat) || function.Get("name").Str != "own" || !described || result.HostedTools {
			t.Errorf("%s: %s", kind, result.Chat)
		}
	}
}

func TestAWarmUpAsksForOneTokenAndShowsNone(t *testing.T) {
	const request = `{"max_tokens":0,` + hi + `}`
	api.WantChat(t, request, translate.Target{}, `{`+hi+`,"max_tokens":1,"stream":false}`)
	body := api.Encode(t, request, apitest.Start, apitest.Data(event.Text, "Well"), apitest.Finish(event.Length))
	if got := gjson.Get(body, "[content,stop_reason]").Raw; got != `[[],"max_tokens"]` {
		t.Error(body)
	}
}
