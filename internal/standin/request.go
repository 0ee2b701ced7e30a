package standin

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Request is a chat request as the model sees it.
type Request struct {
	Prompt     string   // the last message's text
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

// A failure is an error that a server reports.
type failure struct {
	status  int
	message string
}

func badRequest(message string) *failure { return &failure{http.StatusBadRequest, message} }

func (s *Server) readRequest(text string) (*Request, *failure) {
	body := gjson.Parse(text)
	messages := body.Get("messages").Array()
	if !gjson.Valid(text) || len(messages) == 0 {
		return nil, badRequest("the body must be a JSON object with messages")
	}
	r := &Request{
		Prompt:     messageText(messages[len(messages)-1]),
		Stream:     body.Get("stream").Bool(),
		Structured: strings.HasPrefix(body.Get("response_format.type").Str, "json_"),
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

func (s *Server) refusal(r *Request) *failure {
	if r.body.Get("n").Int() > 1 {
		return badRequest("the stand-in serves only one choice")
	}
	switch s.Kind {
	case TRTLLM:
		return s.trtllmRefusal(r)
	case VLLM:
		return s.vllmRefusal(r)
	case LlamaCpp:
		if r.Stream && len(r.Tools) > 0 && r.body.Get("logprobs").Bool() {
			return badRequest("logprobs is not supported with tools + stream")
		}
	}
	return nil
}

var trtllmFields = strings.Fields(`model messages stream stream_options tools tool_choice parallel_tool_calls
	response_format max_tokens max_completion_tokens n seed stop stop_token_ids temperature top_p top_k min_p user
	frequency_penalty presence_penalty repetition_penalty logit_bias logprobs top_logprobs reasoning_effort
	ignore_eos min_tokens skip_special_tokens spaces_between_special_tokens include_stop_str_in_output
	add_generation_prompt chat_template chat_template_kwargs disaggregated_params prompt_token_ids`)

func (s *Server) trtllmRefusal(r *Request) *failure {
	for _, key := range r.body.Get("@keys").Array() {
		if !slices.Contains(trtllmFields, key.Str) {
			return badRequest(fmt.Sprintf("[{'type': 'extra_forbidden', 'loc': ('body', '%s'), 'msg': 'Extra inputs are not permitted'}]", key.Str))
		}
	}
	switch {
	case r.choice == choiceRequired:
		return badRequest("tool_choice='required' is not supported for this model.")
	case r.choice == choiceNamed && !s.ToolParser:
		return badRequest("A named tool_choice needs a server started with --tool_parser.")
	case r.choice == choiceNamed && (r.Structured || s.Format.noGrammar):
		return badRequest("A named tool_choice is not supported with this parser or with response_format.")
	}
	return nil
}

func (s *Server) vllmRefusal(r *Request) *failure {
	switch model := r.body.Get("model").Str; {
	case model != "" && model != s.Name:
		return &failure{http.StatusNotFound, fmt.Sprintf("The model `%s` does not exist.", model)}
	case r.body.Get("tools").IsArray() && len(r.Tools) == 0:
		return badRequest("`tools` must not be an empty array.")
	case r.body.Get("logit_bias").IsObject() && s.TokensPerStep > 1:
		return badRequest("The min_p and logit_bias sampling parameters are not yet supported with speculative decoding.")
	case r.choice == choiceNull && r.body.Get("structured_outputs").IsObject():
		return badRequest("You can only either use constraints for structured outputs or tools, not both.")
	case r.choice == choiceAuto && !s.ToolParser:
		return badRequest(`"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set`)
	case r.forced() && !s.ToolParser:
		return badRequest(fmt.Sprintf(`tool_choice=%s requires --tool-call-parser to be set`, r.body.Get("tool_choice").Raw))
	}
	return nil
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
