package messages

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate/apitest"
)

const (
	streamed   = `{"stream":true,` + hi + `}`
	unstreamed = `{` + hi + `}`
	usage      = `"usage":{"input_tokens":10,"cache_creation_input_tokens":0,"cache_read_input_tokens":20,"output_tokens":7}`
	started    = `
{"type":"message_start","message":{"id":"msg_7","type":"message","role":"assistant","model":"m","content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":11,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"output_tokens":0}}}`
	halfACall = started + `
{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"tide","input":{}}}
{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"n"}}`
	died = `
{"type":"error","error":{"type":"api_error","message":"it died"},"request_id":null}`
)

func afterHalfACall(events ...event.Event) []event.Event {
	return append([]event.Event{apitest.Start, apitest.CallStart("a", "tide"), apitest.Data(event.Arguments, `{"n`)}, events...)
}

func TestStream(t *testing.T) {
	apitest.WantFrames(t, api.Encode(t, streamed, apitest.Turn()...), started+`
{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Tides"}}
{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":" first."}}
{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"dG9vbG1lbmQ="}}
{"type":"content_block_stop","index":0}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}
{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"Say \"é\"\n"}}
{"type":"content_block_stop","index":1}
{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"functions.tide:0","name":"tide","input":{}}}
{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"n\":"}}
{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":" 1.10}"}}
{"type":"content_block_stop","index":2}
{"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null},`+usage+`}
{"type":"message_stop"}`)
}

func TestWhole(t *testing.T) {
	want := `{"id":"msg_7","type":"message","role":"assistant","model":"m","content":[` +
		`{"type":"thinking","thinking":"Tides first.","signature":"dG9vbG1lbmQ="},{"type":"text","text":"Say \"é\"\n"},` +
		`{"type":"tool_use","id":"functions.tide:0","name":"tide","input":{"n": 1.10}}],"stop_reason":"tool_use","stop_sequence":null,` + usage + `}`
	if got := api.Encode(t, unstreamed, apitest.Turn()...); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestCutCallNeverEndsAsToolUse(t *testing.T) {
	for _, reason := range []string{event.Length, event.Stop} {
		events := afterHalfACall(apitest.CallCut, apitest.Finish(reason))
		apitest.WantFrames(t, api.Encode(t, streamed, events...), halfACall+`
{"type":"content_block_stop","index":0}
{"type":"message_delta","delta":{"stop_reason":"max_tokens","stop_sequence":null},`+usage+`}
{"type":"message_stop"}`)
		if got := api.Encode(t, unstreamed, events...); !strings.Contains(got, `"content":[],"stop_reason":"max_tokens"`) {
			t.Errorf("unstreamed: %s", got)
		}
	}
}

func TestFailureLeavesTheCallOpen(t *testing.T) {
	apitest.WantFrames(t, api.Encode(t, streamed, afterHalfACall(apitest.Died)...), halfACall+died)
}

func TestPingAndFailureBeforeStart(t *testing.T) {
	apitest.WantFrames(t, api.Encode(t, streamed, apitest.KeepAlive, apitest.Died), `{"type":"ping"}`+died)
}

func TestStopReasons(t *testing.T) {
	for end, want := range map[event.End]string{
		{Reason: event.Stop}:                    `["end_turn",null]`,
		{Reason: event.Stop, StopString: "\nX"}: `["stop_sequence","\nX"]`,
		{Reason: event.Length}:                  `["max_tokens",null]`,
		{Reason: event.Length, AtWindow: true}:  `["model_context_window_exceeded",null]`,
		{Reason: "repetition"}:                  `["max_tokens",null]`,
		{Reason: "content_filter"}:              `["refusal",null]`,
		{Reason: "eos"}:                         `["end_turn",null]`,
	} {
		body := api.Encode(t, unstreamed, apitest.Start, event.Event{Kind: event.Finish, End: &end})
		if got := gjson.Get(body, "[stop_reason,stop_sequence]").Raw; got != want {
			t.Errorf("%+v: got %s, want %s", end, got, want)
		}
	}
}

func TestACallEndsAsToolUseWhateverTheStopIsCalled(t *testing.T) {
	for _, request := range []string{streamed, unstreamed} {
		got := api.Encode(t, request, afterHalfACall(apitest.Data(event.Arguments, `":1}`), apitest.CallEnd, apitest.Finish("eos_token"))...)
		if !strings.Contains(got, `"stop_reason":"tool_use"`) {
			t.Error(got)
		}
	}
}

func TestEstimateStandsIfTheUpstreamDoesNotCount(t *testing.T) {
	frames := apitest.Frames(t, api.Encode(t, streamed, apitest.Start, event.Event{Kind: event.Finish, End: &event.End{Reason: event.Stop}}))
	if got := gjson.Get(frames[1], "usage.input_tokens").Int(); got != 11 {
		t.Error(frames[1])
	}
}

func TestErrors(t *testing.T) {
	const both = "This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (4000 in the messages, 1000 in the completion)."
	for _, c := range []struct {
		status               int
		message, kind, words string
	}{
		{400, "no", "invalid_request_error", "no"},
		{401, "no", "authentication_error", "no"},
		{403, "no", "permission_error", "no"},
		{404, "no", "not_found_error", "no"},
		{413, "no", "request_too_large", "no"},
		{422, "no", "invalid_request_error", "no"},
		{429, "no", "rate_limit_error", "no"},
		{502, "a \"b\"\n", "api_error", "a \"b\"\n"},
		{503, "no", "overloaded_error", "no"},
		{504, "no", "timeout_error", "no"},
		{500, "The input (900 tokens) is longer than the model's context length (512 tokens).", "invalid_request_error", "prompt is too long: 900 tokens > 512 maximum"},
		{400, both, "invalid_request_error", "input length and `max_tokens` exceed context limit: 4000 + 1000 > 4096 (" + both + ")"},
		{400, "m is not a multimodal model", "invalid_request_error", "Could not process image: m is not a multimodal model"},
		{400, "it exceeds the available context size", "invalid_request_error", "prompt is too long: it exceeds the available context size"},
	} {
		got := gjson.ParseBytes(AppendError(nil, &event.Error{Status: c.status, Message: c.message}))
		if got.Get("type").Str != "error" || got.Get("error.type").Str != c.kind || got.Get("error.message").Str != c.words {
			t.Errorf("%d %s: got %s", c.status, c.message, got.Raw)
		}
	}
}
