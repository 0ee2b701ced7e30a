package standin

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A failure is an error that a server reports.
type failure struct {
	status  int
	message string
	bare    bool // the body is {"error": message}
}

func badRequest(message string) *failure {
	return &failure{status: http.StatusBadRequest, message: message}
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

func (s *Server) vllmRefusal(r *Request) *failure {
	switch model := r.body.Get("model").Str; {
	case model != "" && model != s.Name:
		return &failure{status: http.StatusNotFound, message: fmt.Sprintf("The model `%s` does not exist.", model)}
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

// A trtllmSchema has the keys that a version of TensorRT-LLM knows. It refuses all others.
type trtllmSchema struct {
	chat, function []string
}

const trtllm12Chat = `model messages stream stream_options tools tool_choice response_format max_tokens max_completion_tokens
	n seed stop stop_token_ids temperature top_p top_k min_p user frequency_penalty presence_penalty repetition_penalty
	logit_bias logprobs top_logprobs reasoning_effort ignore_eos min_tokens skip_special_tokens
	spaces_between_special_tokens include_stop_str_in_output add_generation_prompt chat_template chat_template_kwargs
	disaggregated_params prompt_token_ids cache_salt`

var trtllmSchemas = map[Version]trtllmSchema{
	TRTLLM12: {strings.Fields(trtllm12Chat), strings.Fields("name description parameters")},
	"": {
		strings.Fields(trtllm12Chat + " parallel_tool_calls thinking_token_budget"),
		strings.Fields("name description parameters strict"),
	},
}

// A violation is one entry of pydantic's list of errors, which echoes the input.
func violation(kind, place, message string, input gjson.Result) string {
	return fmt.Sprintf("{'type': '%s', 'loc': ('body', %s), 'msg': %s, 'input': %s}", kind, place, message, input.Raw)
}

// extraKeys returns a violation for each key of the object that is not known.
func extraKeys(object gjson.Result, place string, known []string) (violations []string) {
	for key, value := range object.ForEach {
		if !slices.Contains(known, key.Str) {
			violations = append(violations, violation("extra_forbidden", place+"'"+key.Str+"'", "'Extra inputs are not permitted'", value))
		}
	}
	return violations
}

func (s *Server) invalid(violations []string) *failure {
	return &failure{status: http.StatusBadRequest, message: "[" + strings.Join(violations, ", ") + "]", bare: s.Version != TRTLLM12}
}

func (s *Server) trtllmViolations(r *Request) []string {
	schema := trtllmSchemas[s.Version]
	violations := extraKeys(r.body, "", schema.chat)
	for i, tool := range r.body.Get("tools").Array() {
		place := fmt.Sprintf("'tools', %d, ", i)
		violations = append(violations, extraKeys(tool, place, []string{"type", "function"})...)
		violations = append(violations, extraKeys(tool.Get("function"), place+"'function', ", schema.function)...)
	}
	if s.Version != TRTLLM12 {
		return violations
	}
	if r.choice == choiceRequired {
		violations = append(violations, violation("literal_error", "'tool_choice'", `"Input should be 'none' or 'auto'"`, r.body.Get("tool_choice")))
	}
	if effort := r.body.Get("reasoning_effort"); !slices.Contains([]string{"", "low", "medium", "high"}, effort.Str) {
		violations = append(violations, violation("literal_error", "'reasoning_effort'", `"Input should be 'low', 'medium' or 'high'"`, effort))
	}
	return violations
}

func (s *Server) trtllmRefusal(r *Request) *failure {
	if violations := s.trtllmViolations(r); violations != nil {
		return s.invalid(violations)
	}
	switch choice := r.body.Get("tool_choice"); {
	case choice.Exists() && choice.Str != "none" && !r.body.Get("tools").IsArray():
		return badRequest("When using `tool_choice`, `tools` must be set.")
	case r.choice == choiceRequired:
		return badRequest("tool_choice='required' is not supported for this model.")
	case r.choice != choiceNamed || s.Version == TRTLLM12:
		return nil
	case !s.ToolParser:
		return badRequest("A named tool_choice needs a server started with --tool_parser.")
	case r.body.Get("response_format").IsObject() || s.Format.noGrammar:
		return badRequest("A named tool_choice is not supported with this parser or with response_format.")
	case !slices.Contains(r.Tools, r.chosen()):
		return badRequest(fmt.Sprintf("tool_choice requested function '%s' which is not present in `tools`. Available functions: ['%s'].",
			r.chosen(), strings.Join(slices.Sorted(slices.Values(r.Tools)), "', '")))
	case s.IgnoresGrammars:
		return badRequest("A named tool_choice needs a guided decoding backend.")
	}
	return nil
}

// overflows fails a request whose prompt leaves no room, as TensorRT-LLM does. A stream has its status by then,
// and so is cut before its first frame.
func (s *Server) overflows(w http.ResponseWriter, r *Request) bool {
	if s.ContextLength == 0 || r.promptTokens() < s.ContextLength {
		return false
	}
	switch prompt := r.promptTokens(); {
	case r.Stream:
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush() // fails only if the client has left
		panic(http.ErrAbortHandler)
	case s.Version == TRTLLM12:
		s.fail(w, badRequest(fmt.Sprintf("`default_max_tokens` (%[1]d) must be greater than 0, `default_max_tokens` (%[1]d) = "+
			"max_seq_len (%d) - `splited_prompt_len` (%d) - `query_token_len` (0)", s.ContextLength-prompt, s.ContextLength, prompt)))
	default:
		s.fail(w, badRequest(fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.",
			s.ContextLength, prompt)))
	}
	return true
}
