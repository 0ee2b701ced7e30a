package translate

import (
	"cmp"
	"regexp"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// The four servers have no code for a prompt that does not fit, and each has several wordings.
var (
	overflowWords = regexp.MustCompile(`(?i)maximum context length|model's context length|available context size|` +
		`maximum (model|input|allowed) length|exceed max_num_tokens|default_max_tokens|prompt is too long|` +
		`greater than max_model_len|supports at most \d+ completion`)
	limitWords = regexp.MustCompile(`(?i)(?:context (?:length|size)|maximum (?:model|input|allowed) length|max_num_tokens|max_seq_len|max_model_len|max_total_tokens)` +
		`(?: is| of| only)*[ =]\(?(\d+)`)
	promptWords = regexp.MustCompile(`(?i)(\d+) (?:input tokens|(?:tokens )?in the messages|tokens from the input)|` +
		`(?:(?:prompt|input|request) \(?length|input|request|prompt_len\W?|resulted in) \(?(\d+)`)
	totalWords  = regexp.MustCompile(`(?i)you requested (?:a total of )?(\d+) tokens`)
	outputWords = regexp.MustCompile(`(?i)(\d+) (?:output tokens|in the completion|tokens for the completion)|(?:too large: |max_(?:completion_)?tokens=)(\d+)`)
)

// An Overflow is a server's refusal of a request that does not fit the context. A count that the server
// did not give is 0.
type Overflow struct {
	Prompt, Output, Limit int
}

// AsOverflow recognises an overflow. Agents shorten their history on one, but only if it comes in their API's terms.
func AsOverflow(e *event.Error) (Overflow, bool) {
	if e.Code != "context_length_exceeded" && e.Type != "exceed_context_size_error" && !overflowWords.MatchString(e.Message) {
		return Overflow{}, false
	}
	member := func(key string) int { return int(gjson.GetBytes(e.Object, key).Int()) } // llama.cpp's
	return Overflow{
		Prompt: cmp.Or(member("n_prompt_tokens"), count(promptWords, e.Message), count(totalWords, e.Message)),
		Output: count(outputWords, e.Message),
		Limit:  cmp.Or(member("n_ctx"), count(limitWords, e.Message)),
	}, true
}

// LeavesRoom reports whether the request may fit with a lower token limit. vLLM's count of the prompt is then only
// the least that does not fit.
func (o Overflow) LeavesRoom() bool { return o.Output > 0 && (o.Limit == 0 || o.Prompt < o.Limit) }

// noImageWords are vLLM's, twice, llama.cpp's and SGLang's.
var noImageWords = regexp.MustCompile(`\A(\S+ is not a multimodal model|At most 0 image|image input is not supported|Model only supports text input)`)

// RefusesImages reports whether a server's words say that its model takes no images.
func RefusesImages(words string) bool { return noImageWords.MatchString(words) }

// count returns the number that the first match captures.
func count(words *regexp.Regexp, message string) int {
	for _, group := range words.FindStringSubmatch(message) {
		if n, err := strconv.Atoi(group); err == nil {
			return n
		}
	}
	return 0
}
