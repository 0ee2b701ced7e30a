package standin

import (
	"strings"

	"github.com/tidwall/gjson"
)

// A Request is a chat request as the model sees it.
type Request struct {
	Prompt     string   // the last message's text
	Rendered   string   // the whole prompt
	Tools      []string // the names of the tools that the prompt shows
	Stream     bool
	Structured bool // a response_format asks for JSON

	body     gjson.Result
	format   *Format
	choice   toolChoice
	thinking bool
}

type toolChoice string

const (
	choiceAuto     toolChoice = "auto"
	choiceNone     toolChoice = "none"
	choiceNull     toolChoice = "null" // vLLM without a parser tells this from auto
	choiceRequired toolChoice = "required"
	choiceNamed    toolChoice = "named"
)

func (r *Request) forced() bool { return r.choice == choiceRequired || r.choice == choiceNamed }

// chosen is the tool that a named choice names.
func (r *Request) chosen() string { return r.body.Get("tool_choice.function.name").Str }

func (s *Server) readRequest(text string) (*Request, *failure) {
	body := gjson.Parse(text)
	messages := body.Get("messages").Array()
	if !gjson.Valid(text) || len(messages) == 0 {
		return nil, badRequest("the body must be a JSON object with messages")
	}
	r := &Request{
		Prompt:     messageText(messages[len(messages)-1]),
		Stream:     body.Get("stream").Bool(),
		Structured: strings.HasPrefix(body.Get("response_format.type").Str, "json") && !s.IgnoresGrammars,
		body:       body,
		format:     s.Format,
		choice:     s.readChoice(body),
		thinking:   s.Format.thinks,
	}
	if v := body.Get("chat_template_kwargs." + s.Format.thinkingSwitch); s.Format.thinkingSwitch != "" && v.IsBool() {
		r.thinking = v.Bool()
	}
	if s.Kind != SGLang || r.choice != choiceNone {
		for _, name := range body.Get("tools.#.function.name").Array() {
			r.Tools = append(r.Tools, name.Str)
		}
	}
	r.Rendered = s.render(r)
	return r, s.refusal(r)
}

func messageText(message gjson.Result) string {
	content := message.Get("content")
	if content.IsArray() {
		return content.Get("0.text").Str
	}
	return content.Str
}

func (s *Server) readChoice(body gjson.Result) toolChoice {
	v := body.Get("tool_choice")
	switch {
	case v.IsObject() && s.Kind != LlamaCpp: // llama.cpp takes a named tool for auto
		return choiceNamed
	case v.Type == gjson.String:
		return toolChoice(v.Str)
	case len(body.Get("tools").Array()) == 0:
		return choiceNone
	case v.Raw == "null" && s.Kind == VLLM && !s.ToolParser:
		return choiceNull
	}
	return choiceAuto
}

// parameterType returns the JSON-schema type that the request declares for a tool's parameter.
func (r *Request) parameterType(tool, key string) string {
	for _, t := range r.body.Get("tools.#.function").Array() {
		if t.Get("name").Str == tool {
			return t.Get("parameters.properties." + gjson.Escape(key) + ".type").Str
		}
	}
	return ""
}
