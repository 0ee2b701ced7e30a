package responses

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
	"github.com/toolmend/toolmend/rewrite/internal/translate/apitest"
)

// A call to a tool that the client runs comes back in that tool's own item, and that item goes up as the same call.
func TestToolsThatTheClientRuns(t *testing.T) {
	for _, c := range []struct{ tool, name, arguments, item, output, result string }{
		{
			`{"type":"shell"}`, "shell", "{\n\"commands\":[\"ls\"]\n}", `"action":{"commands":["ls"]}`,
			`"shell_call_output","call_id":"a","output":[{"stdout":"x","stderr":"y","outcome":{"type":"exit","exit_code":2}},{"outcome":{"type":"timeout"}}]`,
			`"x\n\ny\n\nExit code: 2\n\nThe command timed out."`,
		},
		{
			`{"type":"local_shell"}`, "local_shell", `{"command":["ls"],"env":{"A":"b"} }`, `"action":{"command":["ls"],"env":{"A":"b"},"type":"exec"}`,
			`"local_shell_call_output","id":"a","output":"x"`, `"x"`,
		},
		{
			`{"type":"apply_patch"}`, "apply_patch", `{"type":"delete_file","path":"p"}`, `"operation":{"type":"delete_file","path":"p"}`,
			`"apply_patch_call_output","call_id":"a","status":"failed","output":"No such file."`, `"Error:\n\nNo such file."`,
		},
		{
			`{"type":"computer"}`, "computer", `{"type":"wait"}`, `"actions":[{"type":"wait"}],"pending_safety_checks":[]`,
			`"computer_call_output","call_id":"a","output":{"type":"computer_screenshot","image_url":"data:image/png;base64,QUJD"}`, "[" + chatPNG + "]",
		},
		{
			`{"type":"computer_use_preview"}`, "computer", `{"type":"wait"}`, `"action":{"type":"wait"},"pending_safety_checks":[]`,
			`"computer_call_output","call_id":"a","output":{"image_url":"data:image/png;base64,QUJD"}`, "[" + chatPNG + "]",
		},
		{
			`{"type":"tool_search","execution":"client"}`, "tool_search", `{"query":"sea"}`, `"arguments":{"query":"sea"},"execution":"client"`,
			`"tool_search_output","execution":"client","call_id":"a","tools":[` + sea + `]`, `"Tool available: sea__tide"`,
		},
	} {
		events := []event.Event{apitest.Start, apitest.CallStart("a", c.name), apitest.Data(event.Arguments, c.arguments[:3]),
			apitest.Data(event.Arguments, c.arguments[3:]), apitest.CallEnd, apitest.Finish(event.ToolCalls)}
		frames := apitest.Frames(t, api.Encode(t, `{`+hi+`,"stream":true,"tools":[`+c.tool+`],"tool_choice":`+c.tool+`}`, events...))
		item := gjson.Get(frames[3], "item").Raw
		if len(frames) != 5 || !strings.HasSuffix(item, `"call_id":"a","status":"completed",`+c.item+"}") || gjson.Get(frames[4], "response.output.0").Raw != item {
			t.Errorf("%s: %s", c.tool, strings.Join(frames, "\n"))
		}
		chat := api.Translate(t, `{"tools":[`+c.tool+`],"input":[`+item+`,{"type":`+c.output+`}]}`, translate.Target{}).Chat
		got := gjson.GetManyBytes(chat, "tools.0.function.name", "messages.0.tool_calls.0.function", "messages.1.content")
		same := got[1].Get("name").Str == c.name && strings.Contains(c.item, got[1].Get("arguments").Str)
		if !gjson.ValidBytes(chat) || got[0].Str != c.name || !same || got[2].Raw != c.result {
			t.Errorf("%s: %s", c.tool, chat)
		}
	}
}

func TestHostedToolsAreDropped(t *testing.T) {
	for _, tool := range []string{`{"type":"tool_search"}`, `{"type":"shell","environment":{"type":"container_auto"}}`, `{"type":"web_search"}`} {
		result := api.Translate(t, `{`+hi+`,"tools":[`+tool+`,`+tide+`]}`, translate.Target{})
		if !result.HostedTools || gjson.GetBytes(result.Chat, "tools").Raw != "["+chatTide+"]" {
			t.Errorf("%s: %s", tool, result.Chat)
		}
	}
}

func TestCompaction(t *testing.T) {
	const request = `{"tools":[` + tide + `],"input":[{"role":"user","content":"Hi"},{"type":"compaction_trigger"}]}`
	api.WantChat(t, request, translate.Target{}, `{"messages":[{"role":"user","content":"Hi"},{"role":"user","content":"`+compactionRequest+`"}],"stream":false}`)
	output := gjson.Get(api.Encode(t, request, apitest.Start, apitest.Data(event.Reasoning, "Hm."), apitest.Data(event.Text, `A "greeting".`), apitest.Finish(event.Stop)), "output")
	if output.Get("#.type").Raw != `["compaction"]` {
		t.Fatal(output)
	}
	api.WantChat(t, `{"input":`+output.Raw+`}`, translate.Target{}, `{"messages":[{"role":"user","content":"`+compactionOpening+`A \"greeting\"."}],"stream":false}`)
}
