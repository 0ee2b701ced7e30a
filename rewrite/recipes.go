package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/raw"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// A recipe gets the model's text past the parsers of a running server. Which recipes a server has, and the fields
// that they set there, is in its profile.
type recipe struct {
	// shape edits a request that the rules have shaped. It fails for one that the recipe cannot carry whole.
	shape func(*Session, *splice.Editor) error
	// decoder reads the answer's frames. It is nil if they are right as they come.
	decoder func(*Session) raw.Decoder
	// path is where the request goes, if not to chat. The answer is then always asked for as a stream.
	path API

	// asIs says that the server's parser and grammars stay at work, and that the recipe also serves JSON output.
	asIs bool
	// dropsReasoning says that the server throws away what its reasoning parser finds.
	dropsReasoning bool
}

const completions API = "/v1/completions"

var recipes = map[config.Recipe]*recipe{
	config.RecipeTokenIDs:       {shape: (*Session).byTokenIDs, decoder: (*Session).idDecoder, asIs: true},
	config.RecipeInputIDs:       {shape: (*Session).byInputIDs},
	config.RecipeToolChoiceNone: {shape: (*Session).byChoiceNone},
	config.RecipeApplyTemplate: {
		shape: (*Session).byCompletion, decoder: func(*Session) raw.Decoder { return new(raw.Completion) }, path: completions,
	},
	config.RecipeNamedChoice: {
		shape: (*Session).byNamedChoice, decoder: func(*Session) raw.Decoder { return new(raw.Named) }, dropsReasoning: true,
	},
	byPrefix:               {shape: (*Session).fromPrefix, decoder: func(*Session) raw.Decoder { return new(raw.Completion) }, path: completions},
	config.RecipeResponses: {shape: (*Session).byResponses, path: Responses},
}

// present fails if the request has one of the fields, set to more than its default.
func present(e *splice.Editor, fields ...string) error {
	for _, field := range fields {
		if !isDefault(e.Value(field)) {
			return fmt.Errorf("it cannot carry %s", field)
		}
	}
	return nil
}

// turnsOff reports whether the request has false for a switch that is on by default.
func turnsOff(e *splice.Editor, field string) bool {
	value := e.Value(field)
	return !jsonx.IsNull(value) && !truth(value)
}

func isDefault(value []byte) bool { return jsonx.IsNull(value) || string(value) == "false" }

// maxStopBytes bounds the stop strings that toolmend looks for itself, in every chunk.
const maxStopBytes = 1 << 10

func (s *Session) byTokenIDs(e *splice.Editor) error {
	stops := e.Value("stop")
	if len(stops) > maxStopBytes {
		return errors.New("it cannot carry so many stop strings")
	}
	if !jsonx.IsNull(stops) && integer(e.Value("min_tokens")) > 0 {
		return errors.New("it cannot tell which stop strings the server has passed over")
	}
	for _, stop := range gjson.ParseBytes(stops).Array() {
		s.raw.Stops = append(s.raw.Stops, stop.Str)
	}
	s.raw.KeepsIDs = truth(e.Value("return_token_ids"))
	// Without its reasoning, a step comes without its ids too.
	if turnsOff(e, "include_reasoning") {
		if err := present(e, "logprobs", "return_token_ids"); err != nil {
			return err // they would show the reasoning
		}
		s.raw.HidesReasoning = true
		e.Set("include_reasoning", "true")
	}
	return present(e, "include_stop_str_in_output", "echo", "use_beam_search")
}

func (s *Session) idDecoder() raw.Decoder {
	var lexicon raw.Lexicon = s.raw.Notes
	if s.plan.Findings.recorded == nil {
		lexicon = s.plan.Findings.vocabulary.With(s.plan.Upstream)
		if s.plan.Config.CaptureDir != "" {
			s.raw.Notes = raw.Note(lexicon)
			lexicon = s.raw.Notes
		}
	}
	return &raw.IDs{
		Lexicon: lexicon, Stops: s.raw.Stops, Keep: s.raw.KeepsIDs, Counts: &s.counts,
		Prompt: func(tail []byte) { s.generation.config.InReasoning = s.plan.Family.EndsInReasoning(tail) },
	}
}

// render has the server render the request as it would for the client, and notes what the prompt says of the answer.
func (s *Session) render(e *splice.Editor) (raw.Prompt, error) {
	const copies = 6 // the request joined, and the prompt as it comes, is read and goes up again
	if memory := s.plan.Memory; memory != nil && !memory.Reserve(copies*len(e.Doc)) {
		return raw.Prompt{}, errors.New("no memory is left for its prompt")
	}
	whole := e.Clone()
	// A limit that is too high is for the generation to refuse, in words that can be mended.
	for _, field := range append([]string{"stream", "stream_options"}, limitKeys...) {
		whole.Remove(field)
	}
	if s.request.callable() {
		whole.Remove("tool_choice")
	}
	prompt, err := raw.Render(s.plan.Upstream, s.profile, whole.Pieces()...)
	var tail string
	if err == nil {
		tail, err = prompt.Tail(s.plan.Upstream, s.plan.Findings.vocabulary)
	}
	s.doubts = s.doubts || err != nil
	s.raw.InReasoning, s.raw.PromptTokens = s.plan.Family.EndsInReasoning([]byte(tail)), prompt.Tokens()
	return prompt, err
}

// byChoiceNone renders the prompt only to see whether it opens reasoning.
func (s *Session) byChoiceNone(e *splice.Editor) error {
	if err := present(e, "response_format"); err != nil {
		return err
	}
	_, err := s.render(e)
	return err
}

func (s *Session) byInputIDs(e *splice.Editor) error {
	if err := cmp.Or(present(e, "input_ids"), raw.TextOnly(e.Value("messages"))); err != nil {
		return err
	}
	prompt, err := s.render(e)
	e.Set("input_ids", prompt.JSON())
	return err
}

func (s *Session) byCompletion(e *splice.Editor) error {
	if err := cmp.Or(present(e, "response_format", "logprobs"), raw.TextOnly(e.Value("messages"))); err != nil {
		return err
	}
	prompt, err := s.render(e)
	for _, field := range []string{"messages", "tools", "tool_choice", "logprobs"} {
		e.Remove(field)
	}
	e.Set("prompt", prompt.JSON())
	e.Set("preserved_tokens", quotedList(s.plan.Family.Tokens()))
	if limit := e.Value("max_completion_tokens"); !jsonx.IsNull(limit) {
		e.Set("max_tokens", string(limit))
	}
	// The servers that give a prompt as ids would stop after 16 tokens.
	if prompt.Tokens() > 0 && jsonx.IsNull(e.Value("max_tokens")) {
		room := s.plan.Window - prompt.Tokens() - 1
		if room <= 0 {
			return errors.New("the room that is left in the model's window is not known")
		}
		e.Set("max_tokens", strconv.Itoa(room))
	}
	return err
}

func quotedList(words []string) string {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = quoted(word)
	}
	return "[" + strings.Join(list, ",") + "]"
}

// byNamedChoice serves only a turn that does not think. The probe has shown that for one without a switch.
func (s *Session) byNamedChoice(e *splice.Editor) error {
	key, off := s.plan.Family.ThinkingSwitch(false)
	kwargs := gjson.ParseBytes(e.Value("chat_template_kwargs"))
	for name, value := range kwargs.ForEach {
		if name.Str != key || value.Raw != off {
			return errors.New("it would drop the reasoning that chat_template_kwargs may turn on")
		}
	}
	if s.plan.Family.OpensReasoning(s.prompt()) {
		return errors.New("it would drop the reasoning")
	}
	e.Set("tool_choice", `{"type":"function","function":{"name":"`+raw.ChoiceName+`"}}`)
	return present(e, "reasoning_effort")
}

// responsesFields are those that /v1/responses heeds, or that shaping replaces. It would ignore others in silence.
var responsesFields = []string{
	"model", "messages", "tools", "tool_choice", "parallel_tool_calls", "stream", "stream_options", "store", "user",
	"temperature", "top_p", "max_tokens", "max_completion_tokens", "thinking_token_budget", "chat_template_kwargs",
}

func (s *Session) byResponses(e *splice.Editor) error {
	for _, field := range e.Keys() {
		if slices.Contains(responsesFields, field) {
			continue
		}
		if value := e.Value(field); !isDefault(value) && (field != "n" || integer(value) != 1) {
			return errors.New("it cannot carry a field that the route ignores")
		}
		e.Remove(field)
	}
	messages := e.Value("messages")
	if gjson.GetBytes(messages, `#(role=="developer")`).Exists() {
		return errors.New("the route renders the developer role otherwise")
	}
	tools, err := raw.FlatTools(e.Value("tools"))
	e.Set("tools", tools)
	e.SetPieces("input", [][]byte{messages})
	if limit := cmp.Or(integer(e.Value("max_completion_tokens")), integer(e.Value("max_tokens"))); limit > 0 {
		e.Set("max_output_tokens", strconv.Itoa(limit))
	}
	for _, field := range []string{"messages", "stream_options", "max_tokens", "max_completion_tokens", "parallel_tool_calls"} {
		e.Remove(field)
	}
	s.raw.InReasoning = s.opensReasoning()
	return cmp.Or(err, raw.TextOnly(messages))
}
