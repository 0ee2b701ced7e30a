// Package messages serves Anthropic's Messages API through a chat endpoint: request.go, content.go and tools.go turn a
// request into a chat request; stream.go and whole.go write the answer from the parts in answer.go and error.go.
package messages

import (
	"strings"

	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// Translate turns a Messages request into a chat request, or says which field stands in the way.
func Translate(body []byte, t translate.Target) (translate.Result, *event.Error) {
	chat, err := read(body, t)
	if err != nil {
		return translate.Result{}, err
	}
	warmUp := string(chat.MaxTokens) == "0" // of the prefix cache; servers refuse that limit
	if warmUp {
		chat.MaxTokens = []byte("1")
	}
	request, promptTokens := chat.Request()
	newEncoder := func() event.Encoder { return &whole{} }
	if chat.Stream {
		newEncoder = func() event.Encoder { return &stream{promptEstimate: promptTokens} }
	}
	if warmUp {
		speaking := newEncoder
		newEncoder = func() event.Encoder { return silent{speaking()} }
	}
	return translate.Result{Chat: request, NewEncoder: newEncoder, Losses: chat.Losses}, nil
}

// silent is an encoder that leaves out all that the model says.
type silent struct{ event.Encoder }

func (s silent) Event(dst []byte, e *event.Event) []byte {
	if e.Kind != event.Start && e.Kind != event.Finish && e.Kind != event.Failure {
		return dst
	}
	return s.Encoder.Event(dst, e)
}

// TranslateCount turns a count_tokens request into a body for vLLM's /tokenize or SGLang's /v1/tokenize.
func TranslateCount(body []byte, t translate.Target) ([]byte, *event.Error) {
	chat, err := read(body, t)
	if err != nil {
		return nil, err
	}
	return chat.CountRequest(), nil
}

func read(body []byte, t translate.Target) (*translate.Chat, *event.Error) {
	request := translate.Read(body, t.Memory)
	chat := translate.NewChat(request, t)
	chat.Prefill = true
	chat.MaxTokens = request.Get("max_tokens").Number()
	request.Get("top_k").Number()
	for stop := range request.Get("stop_sequences").Items() {
		chat.Stop = append(chat.Stop, stop.Required().Text())
	}
	readTools(chat, request.Get("tools"))
	readConversation(chat, request)
	chat.RefuseLatestFile()
	readToolChoice(chat, request.Get("tool_choice"))
	readThinking(chat, request.Get("thinking"))
	for edit := range request.Get("context_management").Get("edits").Items() {
		if strings.HasPrefix(edit.Get("type").Word(), "clear_thinking") {
			chat.KeepsReasoning = keepsAll(edit.Get("keep"))
		}
	}
	output := request.Get("output_config")
	chat.SetEffort(output.Get("effort"))
	readFormat(chat, request.Get("output_format")) // the older spelling
	readFormat(chat, output.Get("format"))
	return chat, request.Err()
}

func keepsAll(keep translate.Value) bool {
	if keep.IsObject() {
		keep = keep.Get("type")
	}
	return keep.Word() == "all"
}

func readToolChoice(chat *translate.Chat, choice translate.Value) {
	if !choice.Exists() {
		return
	}
	if choice.Get("disable_parallel_tool_use").IsTrue() {
		chat.ParallelCalls = new(false)
	}
	switch kind := choice.Get("type"); kind.Word() {
	case "auto", "none":
		chat.ToolChoice = kind.Word()
	case "any":
		chat.RequireCall(choice)
	case "tool":
		name := choice.Get("name")
		chat.ForceTool(name, name.Name())
	default:
		kind.RefuseChoice("auto, any, tool or none")
	}
}

func readThinking(chat *translate.Chat, thinking translate.Value) {
	if !thinking.Exists() {
		return
	}
	switch kind := thinking.Get("type"); kind.Word() {
	case "enabled", "adaptive":
		chat.Thinking = new(true)
	case "disabled":
		chat.Thinking = new(false)
	default:
		kind.RefuseChoice("enabled, adaptive or disabled")
	}
}

func readFormat(chat *translate.Chat, format translate.Value) {
	if !format.Exists() {
		return
	}
	if kind := format.Get("type"); kind.Word() != "json_schema" {
		kind.RefuseChoice("json_schema")
	}
	chat.Format = translate.Format{Type: "json_schema", Schema: format.Get("schema").Required().Object()}
}
