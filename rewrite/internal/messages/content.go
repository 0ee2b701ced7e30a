package messages

import (
	"bytes"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

func readConversation(chat *translate.Chat, request translate.Value) {
	chat.System(systemParts(chat, request.Get("system")))
	messages, count := request.Get("messages").Required(), 0
	for message := range messages.Items() {
		count++
		content := message.Get("content")
		switch role := message.Get("role"); role.Word() {
		case "user":
			readUser(chat, content.Required())
		case "assistant":
			readAssistant(chat, content)
		case "system":
			chat.System(systemParts(chat, content))
		default:
			role.RefuseChoice("user, assistant or system")
		}
	}
	if count == 0 {
		messages.Refuse("must hold at least one message")
	}
}

func systemParts(chat *translate.Chat, content translate.Value) (parts []translate.Part) {
	if content.IsString() {
		return []translate.Part{{Text: withoutBillingHeader(content.Text())}}
	}
	for block := range content.Items() {
		switch kind := block.Get("type"); kind.Word() {
		case "text":
			parts = append(parts, translate.Part{Text: withoutBillingHeader(block.Get("text").Required().Text())})
		case "mid_conv_system":
			parts = append(parts, systemParts(chat, block.Get("content"))...)
		case "tool_addition", "tool_removal":
			parts = append(parts, toolChange(chat, block))
		default:
			kind.RefuseChoice("text")
		}
	}
	return parts
}

// toolChange returns a line that tells the model of a tool that comes or goes. It declares one that is defined here.
func toolChange(chat *translate.Chat, block translate.Value) translate.Part {
	tool, opening := block.Get("tool"), toolAvailable
	if definition := tool.Get("definition"); definition.Exists() {
		tool = definition
		readTool(chat, tool)
	}
	if block.Get("type").Word() == "tool_removal" {
		opening = "Tool no longer available: "
	}
	name := tool.Get("name").Text()
	if name == nil {
		name = tool.Get("server_name").Text() // of a whole set
	}
	return translate.Part{Text: slices.Concat(translate.Text(opening), name)}
}

const toolAvailable = "Tool available: "

// withoutBillingHeader drops the line with which Claude Code opens its system prompt. It can differ in
// every request, and would then defeat the prefix cache.
func withoutBillingHeader(text translate.Text) translate.Text {
	if !bytes.HasPrefix(text, []byte("x-anthropic-billing-header:")) {
		return text
	}
	_, rest, _ := bytes.Cut(text, []byte(`\n`))
	return rest
}

func readUser(chat *translate.Chat, content translate.Value) {
	if content.IsString() {
		chat.User(appendContent(nil, content))
		return
	}
	var parts, instructions []translate.Part
	others := false // it has blocks that are not the user's own words
	for block := range content.Items() {
		switch block.Get("type").Word() {
		case "tool_result":
			chat.Result(block.Get("tool_use_id").Name(), resultParts(block))
		case "mid_conv_system":
			instructions = append(instructions, systemParts(chat, block.Get("content"))...)
		case "tool_addition", "tool_removal":
			instructions = append(instructions, toolChange(chat, block))
		default:
			parts = appendBlock(parts, block)
			continue
		}
		others = true
	}
	if parts != nil || !others {
		chat.User(parts)
	}
	chat.System(instructions)
}

func resultParts(result translate.Value) (parts []translate.Part) {
	if result.Get("is_error").IsTrue() {
		parts = append(parts, translate.Part{Text: translate.Text("Error:")})
	}
	return appendContent(parts, result.Get("content"))
}

// appendContent appends a string or a list of blocks.
func appendContent(parts []translate.Part, content translate.Value) []translate.Part {
	if content.IsString() {
		return appendTexts(parts, content)
	}
	for block := range content.Items() {
		parts = appendBlock(parts, block)
	}
	return parts
}

func appendBlock(parts []translate.Part, block translate.Value) []translate.Part {
	switch kind := block.Get("type"); kind.Word() {
	case "text":
		return appendTexts(parts, block.Get("text").Required())
	case "image":
		return append(parts, image(block.Get("source")))
	case "document":
		return appendDocument(appendTexts(parts, block.Get("title"), block.Get("context")), block.Get("source"))
	case "search_result":
		return appendContent(appendTexts(parts, block.Get("title"), block.Get("source")), block.Get("content"))
	case "tool_reference":
		return append(parts, translate.Part{Text: slices.Concat(translate.Text(toolAvailable), block.Get("tool_name").Text())})
	default:
		kind.RefuseChoice("text, image, document, search_result or, in a user message, tool_result")
		return parts
	}
}

func appendTexts(parts []translate.Part, texts ...translate.Value) []translate.Part {
	for _, v := range texts {
		if text := v.Text(); len(text) > 0 {
			parts = append(parts, translate.Part{Text: text})
		}
	}
	return parts
}

func image(source translate.Value) translate.Part {
	switch kind := source.Get("type"); kind.Word() {
	case "base64":
		return translate.Part{Image: source.Get("data").Filled(), MediaType: source.Get("media_type").Filled()}
	case "url":
		return translate.Part{Image: source.Get("url").Filled()}
	case "file":
		return translate.Part{File: &kind}
	default:
		kind.RefuseChoice("base64 or url")
		return translate.Part{}
	}
}

func appendDocument(parts []translate.Part, source translate.Value) []translate.Part {
	switch kind := source.Get("type"); kind.Word() {
	case "text":
		return appendTexts(parts, source.Get("data").Required())
	case "content":
		return appendContent(parts, source.Get("content").Required())
	case "base64", "url", "file":
		return append(parts, translate.Part{File: &kind})
	default:
		kind.RefuseChoice("text or content")
		return parts
	}
}

func readAssistant(chat *translate.Chat, content translate.Value) {
	if content.IsString() {
		chat.Assistant(content.Text())
		return
	}
	chat.Assistant(nil) // the turn exists even if all its blocks are dropped
	for block := range content.Items() {
		switch kind := block.Get("type").Word(); {
		case kind == "text":
			chat.Assistant(block.Get("text").Required().Text())
		case kind == "thinking":
			chat.Reasoning(block.Get("thinking").Text())
		case kind == "tool_use":
			chat.Call(translate.Call{ID: block.Get("id").Name(), Name: block.Get("name").Name(), Arguments: block.Get("input").Raw()})
		case kind == "redacted_thinking", strings.HasSuffix(kind, "_tool_use"), strings.HasSuffix(kind, "_tool_result"):
			// Only Anthropic can read these, or ran these tools.
		default:
			block.Get("type").RefuseChoice("text, thinking or tool_use")
		}
	}
}
