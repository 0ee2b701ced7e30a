package responses

import (
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// An itemKind is the vocabulary of one type of output item. Each holds one text that grows by deltas, unless it has no
// deltaEvent: then it goes out whole.
type itemKind struct {
	name, idPrefix        string
	textKey               string // the item's member that holds the text, or the list with its one part
	deltaEvent, doneEvent string
	doneKey               string    // the text's key in doneEvent
	extra                 string    // further members of deltaEvent and doneEvent, or of an item without them
	part                  *partKind // nil for calls
}

type partKind struct {
	opening               string // the part up to its text
	indexKey              string
	addedEvent, doneEvent string
}

var (
	// Reasoning goes out as a summary: the AI SDK shows nothing else, and Codex sends nothing else back.
	reasoningItem = &itemKind{
		name: "reasoning", idPrefix: "rs_", textKey: "summary", doneKey: "text",
		deltaEvent: "response.reasoning_summary_text.delta", doneEvent: "response.reasoning_summary_text.done",
		part: &partKind{
			opening: `{"type":"summary_text","text":`, indexKey: "summary_index",
			addedEvent: "response.reasoning_summary_part.added", doneEvent: "response.reasoning_summary_part.done",
		},
	}
	messageItem = &itemKind{
		name: "message", idPrefix: "msg_", textKey: "content", doneKey: "text", extra: `,"logprobs":[]`,
		deltaEvent: "response.output_text.delta", doneEvent: "response.output_text.done",
		part: &partKind{
			opening: `{"type":"output_text","annotations":[],"logprobs":[],"text":`, indexKey: "content_index",
			addedEvent: "response.content_part.added", doneEvent: "response.content_part.done",
		},
	}
	refusalItem = &itemKind{
		name: "message", idPrefix: "msg_", textKey: "content", doneKey: "refusal",
		deltaEvent: "response.refusal.delta", doneEvent: "response.refusal.done",
		part: &partKind{
			opening: `{"type":"refusal","refusal":`, indexKey: "content_index",
			addedEvent: "response.content_part.added", doneEvent: "response.content_part.done",
		},
	}
	functionItem = &itemKind{
		name: "function_call", idPrefix: "fc_", textKey: "arguments", doneKey: "arguments",
		deltaEvent: "response.function_call_arguments.delta", doneEvent: "response.function_call_arguments.done",
	}
	customItem = &itemKind{
		name: "custom_tool_call", idPrefix: "ctc_", textKey: "input", doneKey: "input",
		deltaEvent: "response.custom_tool_call_input.delta", doneEvent: "response.custom_tool_call_input.done",
	}
)

// The statuses of items and of responses.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	failed     = "failed"
)

// seal stands for encrypted reasoning. The text itself comes back in the summary, but with `store: false`
// some clients send back only items that have this member.
const seal = "dG9vbG1lbmQ="

// An item is an output item being written.
type item struct {
	kind   *itemKind // nil while none is open
	id     string
	text   translate.Text // of a clientTool, its arguments as they are
	sealed bool
	callID string
	tool   tool
}

func (it *item) append(dst []byte, status string) []byte {
	dst = jsonx.AppendString(append(dst, `{"type":`...), it.kind.name)
	dst = jsonx.AppendString(translate.Key(dst, "id"), it.id)
	switch it.kind {
	case reasoningItem: // no status: OpenAI refuses one in a reasoning item that is sent back
		if it.sealed {
			dst = append(dst, `,"encrypted_content":"`+seal+`"`...)
		}
	case compactionItem:
		return append(translate.AppendText(translate.Key(dst, it.kind.textKey), it.text), '}')
	case messageItem, refusalItem:
		dst = jsonx.AppendString(append(dst, `,"role":"assistant","status":`...), status)
	default:
		dst = jsonx.AppendString(translate.Key(dst, "call_id"), it.callID)
		if it.tool.client == nil {
			dst = jsonx.AppendString(translate.Key(dst, "name"), it.tool.name)
		}
		if it.tool.namespace != "" {
			dst = jsonx.AppendString(translate.Key(dst, "namespace"), it.tool.namespace)
		}
		dst = jsonx.AppendString(translate.Key(dst, "status"), status)
	}
	switch dst = translate.Key(dst, it.kind.textKey); {
	case it.tool.client != nil:
		dst = append(it.tool.client.appendObject(dst, it.text), it.kind.extra...)
	case it.kind.part == nil:
		dst = translate.AppendText(dst, it.text)
	case status == inProgress:
		dst = append(dst, "[]"...)
	default:
		dst = append(it.appendPart(append(dst, '[')), ']')
	}
	return append(dst, '}')
}

func (it *item) appendPart(dst []byte) []byte {
	return append(translate.AppendText(append(dst, it.kind.part.opening...), it.text), '}')
}
