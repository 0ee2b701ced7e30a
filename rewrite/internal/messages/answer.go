package messages

import (
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// signature signs every thinking block. Clients need one to send the block back, and nobody checks it.
const signature = "dG9vbG1lbmQ="

// An open block is known by the kind of event that fills it. Start fills none.
const noBlock = event.Start

// appendHead opens a message and its content.
func appendHead(dst []byte, head *event.Head) []byte {
	dst = jsonx.AppendString(append(dst, `{"id":`...), translate.AnswerID("msg_", head))
	dst = jsonx.AppendString(append(dst, `,"type":"message","role":"assistant","model":`...), head.Model)
	return append(dst, `,"content":[`...)
}

// appendCallHead writes a tool_use block up to its input.
func appendCallHead(dst []byte, call *event.Call) []byte {
	dst = jsonx.AppendString(append(dst, `{"type":"tool_use","id":`...), call.ID)
	return translate.Key(jsonx.AppendString(translate.Key(dst, "name"), call.Name), "input")
}

// appendStop says why the turn ended. The SDKs hide that a call's JSON is cut, so the reason is all that
// keeps them from running it. last is the turn's last CallEnd, CallCut or Refusal, if it had one.
func appendStop(dst []byte, end *event.End, last event.Kind) []byte {
	reason, sequence := "end_turn", ""
	switch {
	case end.Reason == "content_filter" || last == event.Refusal:
		reason = "refusal"
	case end.Reason == event.Stop && end.StopString != "":
		reason, sequence = "stop_sequence", end.StopString
	case end.Reason == event.Length && end.AtWindow:
		reason = "model_context_window_exceeded"
	case last == event.CallCut || translate.Interrupted(end.Reason):
		reason = "max_tokens"
	case last == event.CallEnd: // whatever the server calls its stop, since the SDKs run no call otherwise
		reason = "tool_use"
	}
	return translate.AppendOptional(translate.AppendOptional(dst, "stop_reason", reason), "stop_sequence", sequence)
}

// appendUsage counts as Anthropic does: input_tokens leaves out what came from the cache.
func appendUsage(dst []byte, u event.Usage) []byte {
	dst = append(translate.Key(dst, "usage"), '{')
	dst = translate.AppendInt(dst, "input_tokens", max(0, u.Prompt-u.Cached))
	dst = translate.AppendInt(dst, "cache_creation_input_tokens", 0)
	dst = translate.AppendInt(dst, "cache_read_input_tokens", u.Cached)
	return append(translate.AppendInt(dst, "output_tokens", u.Completion), '}')
}
