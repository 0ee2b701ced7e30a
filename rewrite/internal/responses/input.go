package responses

import (
	"slices"
	"strings"

	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

func (r *reader) readInput(input translate.Value) {
	if input.IsString() {
		r.chat.User(parts(input, false))
		return
	}
	count := 0
	for item := range input.Items() {
		count++
		r.readItem(item)
	}
	if count == 0 {
		input.Refuse("must hold at least one item")
	}
}

func (r *reader) readItem(item translate.Value) {
	switch kind := item.Get("type"); kind.Word() {
	case "":
		if !item.Get("role").Exists() && item.Get("id").Exists() { // a reference may leave out its type
			refuseID(item)
		}
		r.readMessage(item)
	case "message":
		r.readMessage(item)
	case "reasoning":
		r.readReasoning(item)
	case "function_call":
		r.readCall(item, item.Get("arguments").Raw())
	case "custom_tool_call":
		r.readCall(item, slices.Concat([]byte(`{"`+inputKey+`":"`), item.Get("input").Text(), []byte(`"}`)))
	case "function_call_output", "custom_tool_call_output":
		r.chat.Result(item.Get("call_id").Name(), parts(item.Get("output"), true))
	case "shell_call", "local_shell_call", "apply_patch_call", "computer_call", "tool_search_call":
		r.readClientCall(item, strings.TrimSuffix(kind.Word(), "_call"))
	case "shell_call_output", "local_shell_call_output", "apply_patch_call_output", "computer_call_output":
		r.readClientOutput(item)
	case "tool_search_output":
		r.readFoundTools(item)
	case "additional_tools":
		r.readTools(item.Get("tools"), "")
	case "compaction_trigger":
		r.readCompactionTrigger()
	case "compaction", "compaction_summary":
		r.readCompaction(item)
	case "item_reference":
		refuseID(item)
	case "web_search_call", "file_search_call", "image_generation_call", "code_interpreter_call", "mcp_list_tools", "mcp_call":
		// The records of hosted tools go with the tools.
	default:
		kind.RefuseChoice("message, reasoning, function_call, custom_tool_call, their outputs or additional_tools")
	}
}

func (r *reader) readMessage(message translate.Value) {
	content := message.Get("content")
	switch role := message.Get("role"); role.Word() {
	case "user":
		r.chat.User(parts(content.Required(), true))
	case "system", "developer":
		r.chat.System(parts(content, false))
	case "assistant":
		r.chat.Paragraph()
		for _, p := range parts(content, false) {
			r.chat.Assistant(p.Text)
		}
	default:
		role.RefuseChoice("user, assistant, system or developer")
	}
}

// readReasoning takes the full text if there is one. In toolmend's own items the summary is the full text.
func (r *reader) readReasoning(item translate.Value) {
	texts := parts(item.Get("content"), false)
	if texts == nil {
		texts = parts(item.Get("summary"), false)
	}
	for i, p := range texts {
		if i > 0 {
			r.chat.Reasoning(translate.Text(`\n\n`))
		}
		r.chat.Reasoning(p.Text)
	}
}

func (r *reader) readCall(item translate.Value, arguments []byte) {
	r.chat.Call(translate.Call{ID: item.Get("call_id").Name(), Name: r.names.of(item), Arguments: arguments})
}

// parts reads a string or a list of content parts.
func parts(content translate.Value, takesImages bool) (list []translate.Part) {
	if content.IsString() {
		return []translate.Part{{Text: content.Text()}}
	}
	for part := range content.Items() {
		switch kind := part.Get("type"); kind.Word() {
		case "input_text", "output_text", "text", "summary_text", "reasoning_text":
			list = append(list, translate.Part{Text: part.Get("text").Required().Text()})
		case "refusal":
			list = append(list, translate.Part{Text: part.Get("refusal").Text()})
		case "input_image", "input_file":
			if !takesImages {
				kind.Refuse("an image or a file can only stand in a user message or in a tool's output")
			}
			list = append(list, media(part))
		default:
			kind.RefuseChoice("input_text, output_text or input_image")
		}
	}
	return list
}

func media(part translate.Value) translate.Part {
	url := part.Get("image_url")
	if kind := part.Get("type"); kind.Word() == "input_file" {
		return translate.Part{File: &kind}
	}
	if file := part.Get("file_id"); file.Exists() && !url.Exists() {
		return translate.Part{File: &file}
	}
	if url.IsObject() { // chat's spelling
		url = url.Get("url")
	}
	return translate.Part{Image: url.Filled()}
}
