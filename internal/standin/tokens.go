package standin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A token is the text of one token, as the server's parsers get it.
type token struct {
	text      string
	written   string // as the model wrote it
	reasoning bool   // the reasoning parser took it
	fatal     bool   // the grammar rejects it, and the request fails
}

// word cuts ordinary text about as finely as a real vocabulary does.
var word = regexp.MustCompile(`(?s)^(?: ?\pL{1,10}|\d{1,3}| ?[^\s\pL\d]{1,3}\n*|\s+|.)`)

// tokenize makes one token of each marker, and words of the rest.
func tokenize(text string, markers []string) []string {
	var tokens []string
	for text != "" {
		at, marker := len(text), ""
		for _, m := range markers {
			if i := strings.Index(text, m); i >= 0 && i < at {
				at, marker = i, m
			}
		}
		for plain := text[:at]; plain != ""; {
			w := word.FindString(plain)
			tokens, plain = append(tokens, w), plain[len(w):]
		}
		if marker != "" {
			tokens = append(tokens, marker)
		}
		text = text[at+len(marker):]
	}
	return tokens
}

// generate runs the model. The finish reason is stop or length.
func (s *Server) generate(r *Request) (tokens []token, finish string) {
	markers := []string{thinkOpen, thinkClose}
	if !s.SpellMarkers {
		markers = append(markers, s.Format.markers...)
	}
	words := tokenize(s.constrain(r, s.Reply(r)), markers)
	if s.Kind == VLLM {
		for _, bad := range r.body.Get("bad_words").Array() {
			words = avoid(words, bad.Str)
		}
	}
	tokens = s.splitReasoning(r, words)
	tokens = append(tokens, token{written: s.Format.endOfTurn})
	s.showSpecialTokens(r, tokens)

	limit := int(cmp.Or(r.body.Get("max_completion_tokens").Int(), r.body.Get("max_tokens").Int()))
	if s.ContextLength > 0 {
		room := s.ContextLength - r.promptTokens()
		limit = min(cmp.Or(limit, room), room)
	}
	if limit > 0 && limit < len(tokens) {
		return tokens[:limit], "length"
	}
	return tokens, "stop"
}

// avoid is a model under a ban: it reasons without the token, and spells it out where the answer needs it.
func avoid(words []string, banned string) []string {
	reasoningEnd := slices.Index(words, thinkClose)
	var out []string
	for i, w := range words {
		switch {
		case w != banned:
			out = append(out, w)
		case i > reasoningEnd:
			out = append(out, tokenize(w, nil)...)
		}
	}
	return out
}

// splitReasoning is the reasoning parser. In vLLM's engine a call opener also ends reasoning, and so starts the
// grammar of a structured request, which rejects that very token (vLLM pull request 61574).
func (s *Server) splitReasoning(r *Request, words []string) []token {
	inside := s.ReasoningParser && slices.Contains(words, thinkClose)
	tokens := make([]token, len(words))
	for i, w := range words {
		switch {
		case !inside:
			tokens[i].text = w
		case w == s.Format.opener && s.Kind == VLLM && s.Format.vllmEngine:
			tokens[i], inside = token{text: w, fatal: r.Structured}, false
		case w == thinkClose:
			inside = false
		case w != thinkOpen:
			tokens[i] = token{text: w, reasoning: true}
		}
		tokens[i].written = w
	}
	return tokens
}

// showSpecialTokens deletes, pads or keeps them. The last token is the end of the turn.
func (s *Server) showSpecialTokens(r *Request, tokens []token) {
	asked := r.body.Get("skip_special_tokens").Type == gjson.False
	if asked && s.Kind == TRTLLM {
		tokens[len(tokens)-1].text = s.Format.endOfTurn
	}
	special := s.Format.special
	keptForTools := len(r.Tools) > 0 && (s.ToolParser || s.Kind == SGLang)
	if special == "" || s.Kind == LlamaCpp || keptForTools {
		return
	}
	shown := ""
	if asked {
		shown = special
		if r.body.Get("spaces_between_special_tokens").Type != gjson.False {
			shown = " " + special + " "
		}
	}
	for i := range tokens {
		if tokens[i].text == special {
			tokens[i].text = shown
		}
	}
}

// join gives the reasoning and the content of some tokens.
func join(tokens []token) (reasoning, content string) {
	var r, c strings.Builder
	for _, t := range tokens {
		if t.reasoning {
			r.WriteString(t.text)
		} else {
			c.WriteString(t.text)
		}
	}
	return r.String(), c.String()
}

func anyFatal(tokens []token) bool {
	return slices.ContainsFunc(tokens, func(t token) bool { return t.fatal })
}
