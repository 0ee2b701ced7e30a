package responses

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
	"github.com/toolmend/toolmend/rewrite/internal/translate/apitest"
)

const (
	unstreamed = `{"model":"m",` + hi + `,"tools":[` + patch + `,` + sea + `]}`
	streamed   = `{"stream":true,"model":"m",` + hi + `,"tools":[` + patch + `,` + sea + `]}`

	head     = `{"id":"resp_7","object":"response","created_at":1700000000,"model":"m","status":`
	echoed   = `,"store":false,"parallel_tool_calls":true,"tool_choice":"auto","tools":[` + patch + `,` + sea + `],`
	usage    = `"usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":20,"cache_write_tokens":0},"output_tokens":7,"output_tokens_details":{"reasoning_tokens":2},"total_tokens":37}}`
	underWay = head + `"in_progress","output":[]` + echoed + `"error":null,"incomplete_details":null,"usage":null}`
	started  = `
{"type":"response.created","sequence_number":0,"response":` + underWay + `}
{"type":"response.in_progress","sequence_number":1,"response":` + underWay + `}`
	halfACall = started + `
{"type":"response.output_item.added","sequence_number":2,"output_index":0,"item":{"type":"function_call","id":"fc_U_0","call_id":"a","name":"tide","namespace":"sea","status":"in_progress","arguments":""}}
{"type":"response.function_call_arguments.delta","sequence_number":3,"item_id":"fc_U_0","output_index":0,"delta":"{\"n"}`

	summary   = `{"type":"summary_text","text":"Tides first."}`
	reasoning = `{"type":"reasoning","id":"rs_U_0","summary":[` + summary + `]}`
	text      = `{"type":"output_text","annotations":[],"logprobs":[],"text":"Say \"é\"\n"}`
	message   = `{"type":"message","id":"msg_U_1","role":"assistant","status":"completed","content":[` + text + `]}`
	call      = `{"type":"function_call","id":"fc_U_2","call_id":"functions.tide:0","name":"tide","status":"completed","arguments":"{\"n\": 1.10}"}`
	turn      = head + `"completed","output":[` + reasoning + `,` + message + `,` + call + `]` + echoed + `"error":null,"incomplete_details":null,` + usage
)

var unique = regexp.MustCompile(`[A-Z2-7]{26}`)

// encode writes U for the random part of ids.
func encode(t *testing.T, request string, events ...event.Event) string {
	t.Helper()
	return unique.ReplaceAllString(api.Encode(t, request, events...), "U")
}

func afterHalfACall(events ...event.Event) []event.Event {
	return append([]event.Event{apitest.Start, apitest.CallStart("a", "sea__tide"), apitest.Data(event.Arguments, `{"n`)}, events...)
}

func TestStream(t *testing.T) {
	apitest.WantFrames(t, encode(t, streamed, apitest.Turn()...), started+`
{"type":"response.output_item.added","sequence_number":2,"output_index":0,"item":{"type":"reasoning","id":"rs_U_0","summary":[]}}
{"type":"response.reasoning_summary_part.added","sequence_number":3,"item_id":"rs_U_0","output_index":0,"summary_index":0,"part":{"type":"summary_text","text":""}}
{"type":"response.reasoning_summary_text.delta","sequence_number":4,"item_id":"rs_U_0","output_index":0,"summary_index":0,"delta":"Tides"}
{"type":"response.reasoning_summary_text.delta","sequence_number":5,"item_id":"rs_U_0","output_index":0,"summary_index":0,"delta":" first."}
{"type":"response.reasoning_summary_text.done","sequence_number":6,"item_id":"rs_U_0","output_index":0,"summary_index":0,"text":"Tides first."}
{"type":"response.reasoning_summary_part.done","sequence_number":7,"item_id":"rs_U_0","output_index":0,"summary_index":0,"part":`+summary+`}
{"type":"response.output_item.done","sequence_number":8,"output_index":0,"item":`+reasoning+`}
{"type":"response.output_item.added","sequence_number":9,"output_index":1,"item":{"type":"message","id":"msg_U_1","role":"assistant","status":"in_progress","content":[]}}
{"type":"response.content_part.added","sequence_number":10,"item_id":"msg_U_1","output_index":1,"content_index":0,"part":{"type":"output_text","annotations":[],"logprobs":[],"text":""}}
{"type":"response.output_text.delta","sequence_number":11,"item_id":"msg_U_1","output_index":1,"content_index":0,"delta":"Say \"é\"\n","logprobs":[]}
{"type":"response.output_text.done","sequence_number":12,"item_id":"msg_U_1","output_index":1,"content_index":0,"text":"Say \"é\"\n","logprobs":[]}
{"type":"response.content_part.done","sequence_number":13,"item_id":"msg_U_1","output_index":1,"content_index":0,"part":`+text+`}
{"type":"response.output_item.done","sequence_number":14,"output_index":1,"item":`+message+`}
{"type":"response.output_item.added","sequence_number":15,"output_index":2,"item":{"type":"function_call","id":"fc_U_2","call_id":"functions.tide:0","name":"tide","status":"in_progress","arguments":""}}
{"type":"response.function_call_arguments.delta","sequence_number":16,"item_id":"fc_U_2","output_index":2,"delta":"{\"n\":"}
{"type":"response.function_call_arguments.delta","sequence_number":17,"item_id":"fc_U_2","output_index":2,"delta":" 1.10}"}
{"type":"response.function_call_arguments.done","sequence_number":18,"item_id":"fc_U_2","output_index":2,"name":"tide","arguments":"{\"n\": 1.10}"}
{"type":"response.output_item.done","sequence_number":19,"output_index":2,"item":`+call+`}
{"type":"response.completed","sequence_number":20,"response":`+turn+`}`)
}

func TestWhole(t *testing.T) {
	if got := encode(t, unstreamed, apitest.Turn()...); got != turn {
		t.Errorf("\n got %s\nwant %s", got, turn)
	}
}

func TestCutCallIsNeverDone(t *testing.T) {
	for finish, reason := range map[string]string{event.Length: "max_output_tokens", event.Stop: "stop", "content_filter": "content_filter"} {
		apitest.WantFrames(t, encode(t, streamed, afterHalfACall(apitest.CallCut, apitest.Finish(finish))...), halfACall+`
{"type":"response.incomplete","sequence_number":4,"response":`+head+`"incomplete","output":[]`+echoed+`"error":null,"incomplete_details":{"reason":"`+reason+`"},`+usage+`}`)
	}
}

func TestCutTextIsIncomplete(t *testing.T) {
	body := encode(t, unstreamed, apitest.Start, apitest.Data(event.Text, "Ha"), apitest.Finish("repetition"))
	if got := gjson.Get(body, "[status,incomplete_details.reason,output.0.status,output.0.content.0.text]").Raw; got != `["incomplete","max_output_tokens","incomplete","Ha"]` {
		t.Error(body)
	}
}

func TestFailureInsideACall(t *testing.T) {
	const members = `"code":"upstream_cut","message":"it died","param":null`
	const object = `"error":{"type":"server_error",` + members + `}`
	apitest.WantFrames(t, encode(t, streamed, afterHalfACall(apitest.Died)...), halfACall+`
{"type":"error","sequence_number":4,`+members+`,`+object+`}
{"type":"response.failed","sequence_number":5,"response":`+head+`"failed","output":[]`+echoed+object+`,"incomplete_details":null,"usage":null}}`)
}

func TestCreatedComesFirstAndOnce(t *testing.T) {
	for want, events := range map[string][]event.Event{
		"keepalive keepalive response.completed": {apitest.KeepAlive, apitest.Start, apitest.KeepAlive, apitest.Finish(event.Stop)},
		"error response.failed":                  {apitest.Died},
	} {
		var names []string
		for i, frame := range apitest.Frames(t, encode(t, streamed, events...)) {
			names = append(names, gjson.Get(frame, "type").Str)
			response := gjson.Get(frame, "response")
			if gjson.Get(frame, "sequence_number").Int() != int64(i) || response.Exists() && response.Get("[id,model]").Raw != `["resp_U","m"]` {
				t.Errorf("frame %d: %s", i, frame)
			}
		}
		if got := strings.Join(names, " "); got != "response.created response.in_progress "+want {
			t.Errorf("got %s, want %s after the opening", got, want)
		}
	}
}

func TestEchoesStayOnOneLine(t *testing.T) {
	request := `{"stream":true,` + hi + `,"tools":[` + "\n" + tide + `],"parallel_tool_calls":false,"include":["reasoning.encrypted_content"],` +
		"\"tool_choice\":{\r\n\"type\":\"function\",\n\"name\":\"tide\"}}"
	frames := apitest.Frames(t, encode(t, request, apitest.Turn()...))
	got := gjson.Get(frames[len(frames)-1], "response.[parallel_tool_calls,tool_choice.name,tools.0.name,output.0.encrypted_content]").Raw
	if want := `[false,"tide","tide","` + seal + `"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestClashingNamesComeBackApart(t *testing.T) {
	const request = `{` + hi + `,"tools":[` + sea + `,{"type":"function","name":"sea__tide"}]}`
	events := []event.Event{apitest.Start}
	for _, name := range []string{"sea__tide", "sea__tide_2"} {
		events = append(events, apitest.CallStart(name, name), apitest.Data(event.Arguments, "{}"), apitest.CallEnd)
	}
	got := gjson.Get(encode(t, request, append(events, apitest.Finish(event.ToolCalls))...), "output.#.[namespace,name]").Raw
	if want := `[["sea","tide"],["sea__tide"]]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestItemIDsDifferBetweenAnswers(t *testing.T) {
	result := api.Translate(t, unstreamed, translate.Target{})
	id := func() string {
		return gjson.Get(apitest.Encode(result.NewEncoder(), apitest.Turn()...), "output.0.id").Str
	}
	if first, second := id(), id(); first == second {
		t.Errorf("both are %q", first)
	}
}

func TestCustomInputLeavesAsItComes(t *testing.T) {
	const item = `{"type":"custom_tool_call","id":"ctc_U_0","call_id":"a","name":"patch","status":`
	apitest.WantFrames(t, encode(t, streamed, apitest.Start, apitest.CallStart("a", "patch"), apitest.Data(event.Arguments, `{"inp`),
		apitest.Data(event.Arguments, `ut": "A\`), apitest.Data(event.Arguments, `nB"}`), apitest.CallEnd), started+`
{"type":"response.output_item.added","sequence_number":2,"output_index":0,"item":`+item+`"in_progress","input":""}}
{"type":"response.custom_tool_call_input.delta","sequence_number":3,"item_id":"ctc_U_0","output_index":0,"delta":"A"}
{"type":"response.custom_tool_call_input.delta","sequence_number":4,"item_id":"ctc_U_0","output_index":0,"delta":"\nB"}
{"type":"response.custom_tool_call_input.done","sequence_number":5,"item_id":"ctc_U_0","output_index":0,"input":"A\nB"}
{"type":"response.output_item.done","sequence_number":6,"output_index":0,"item":`+item+`"completed","input":"A\nB"}}`)
}

func TestCustomInputAtEveryChunking(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"input": "a\n\"b\" \\ é \ud83d\ude00"}`:           "a\n\"b\" \\ é 😀",
		`{"x":{"input":"no"},"y":"input","\u0069nput":"a"}`: "a",
		`{"input":"a","input":"b"}`:                         "a",
		`{"input":""}`:                                      "",
		`{"patch":"a\tb"}`:                                  "a\tb",
		`{"input":["a"]}`:                                   `{"input":["a"]}`,
		`{"path":"a","text":"b"}`:                           `{"path":"a","text":"b"}`,
	} {
		for size := 1; size <= len(arguments); size++ {
			events := []event.Event{apitest.Start}
			for _, id := range []string{"a", "b"} {
				events = append(events, apitest.CallStart(id, "patch"))
				for piece := range slices.Chunk([]rune(arguments), size) {
					events = append(events, apitest.Data(event.Arguments, string(piece)))
				}
				events = append(events, apitest.CallEnd)
			}
			frames := apitest.Frames(t, encode(t, streamed, append(events, apitest.Finish(event.ToolCalls))...))
			deltas := ""
			for _, frame := range frames {
				deltas += gjson.Get(frame, "delta").Str
			}
			if got := gjson.Get(frames[len(frames)-1], "response.output.1.input").Str; got != want || deltas != want+want {
				t.Fatalf("%s in pieces of %d: input %q and deltas %q, want %q", arguments, size, got, deltas, want)
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for want, e := range map[string]event.Error{
		`{"type":"invalid_request_error","code":"invalid_request_error","message":"no","param":"input"}`: {Status: 400, Param: "input", Message: "no"},
		`{"type":"invalid_request_error","code":"invalid_request_error","message":"no","param":null}`:    {Status: 422, Type: "server_error", Message: "no"},
		`{"type":"rate_limit_exceeded","code":"rate_limit_exceeded","message":"no","param":null}`:        {Status: 429, Type: "server_error", Message: "no"},
		`{"type":"InternalServerError","code":"500","message":"no","param":null}`:                        {Status: 500, Type: "InternalServerError", Code: "500", Message: "no"},
		`{"type":"invalid_request_error","code":"context_length_exceeded","message":"no","param":"input"}`: {
			Status: 400, Type: "exceed_context_size_error", Code: "400", Message: "no"},
	} {
		if got := string(AppendError(nil, &e)); got != `{"error":`+want+`}` {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
