package rewrite

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite/internal/raw"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// byPrefix names the recipe that asks again from the sound part of a bad turn, so that its reasoning is not paid
// for twice: /v1/completions, with the ids of the prompt and of that part.
const byPrefix config.Recipe = "prefix"

var (
	// samplingFields mean the same on both routes.
	samplingFields = []string{
		"model", "stream", "stream_options", "n", "user", "response_format", "seed", "stop", "stop_token_ids", "temperature", "top_p", "top_k",
		"min_p", "presence_penalty", "frequency_penalty", "repetition_penalty", "logit_bias", "cache_salt", "priority", "lora_path",
	}
	// spentFields have done their work once the prompt is rendered and the reasoning is over.
	spentFields = []string{
		"messages", "tools", "tool_choice", "parallel_tool_calls", "chat_template_kwargs", "reasoning_effort", "thinking_token_budget",
		"max_tokens", "max_completion_tokens", "store", "metadata", "prompt_cache_key",
	}
)

// continuesFromPrefix reports whether the next generation is to come by byPrefix.
func (s *Session) continuesFromPrefix() bool {
	return s.attempt.prefix != "" && s.plan.Findings.continues && !slices.Contains(s.dropped, byPrefix)
}

// notePrefix keeps the sound part of the generation that is given up, where there is one.
func (s *Session) notePrefix(a *attempt) {
	if turns := s.generation.turns; len(turns) == 1 {
		a.prefix = turns[0].Prefix()
	}
}

func (s *Session) fromPrefix(e *splice.Editor) error {
	if s.grammar != "" && s.grammar != servers.StructuralTag {
		return errors.New("the request's grammar holds for a whole answer")
	}
	if err := raw.TextOnly(e.Value("messages")); err != nil {
		return err
	}
	for _, field := range e.Keys() {
		if !slices.Contains(samplingFields, field) && !slices.Contains(spentFields, field) && !isDefault(e.Value(field)) {
			return errors.New("it cannot carry a field that the route may ignore")
		}
	}
	prompt, err := s.render(e)
	if err != nil {
		return err
	}
	ids, tokens, err := prompt.Continued(s.plan.Upstream, s.plan.Findings.vocabulary, s.attempt.prefix)
	if err != nil {
		return err
	}
	// The route's own limit is 16 tokens.
	limit := cmp.Or(integer(e.Value("max_completion_tokens")), integer(e.Value("max_tokens")), prompt.Room())
	limit = min(limit, cmp.Or(prompt.Room(), limit)) - tokens
	if limit <= 0 {
		return errors.New("no room is known to be left after the prefix")
	}
	hides := turnsOff(e, "include_reasoning")
	for _, field := range e.Keys() {
		if !slices.Contains(samplingFields, field) {
			e.Remove(field)
		}
	}
	e.Set("prompt", ids)
	e.Set("max_tokens", strconv.Itoa(limit))
	for _, field := range s.profile.Unparsed.Markers {
		e.Set(field, "false")
	}
	s.raw.Prefix, s.raw.PrefixTokens, s.raw.HidesReasoning = s.attempt.prefix, tokens, hides
	s.earlierTokens = max(s.earlierTokens, tokens) // a generation that was broken off has given no usage
	s.gate.kept += tokens
	return nil
}

// tryPrefix finds out whether the server generates from a prompt's ids as it does for chat.
func (pr *probe) tryPrefix(normal *Session) {
	if !pr.server.CompletesIDs || pr.found.recipes == nil {
		return
	}
	err := pr.try(servers.Recipe{Name: byPrefix}, normal)
	pr.found.continues = err == nil
	if err != nil {
		pr.reasons = append(pr.reasons, fmt.Sprintf("a bad turn is not continued from a prefix: %v", err))
	}
}
