package chat

import (
	"github.com/tidwall/sjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// ReadUsage reads a usage object. It does not allocate, since some servers put one in every chunk.
func ReadUsage(usage []byte) (u event.Usage) {
	s := jsonx.Scan(usage)
	for key := range s.Members() {
		switch string(key) {
		case "prompt_tokens":
			u.Prompt = max(index(s.Value()), 0)
		case "completion_tokens":
			u.Completion = max(index(s.Value()), 0)
		case "reasoning_tokens":
			u.Reasoning = max(index(s.Value()), 0)
		case "prompt_tokens_details":
			u.Cached = count(&s, "cached_tokens")
		case "completion_tokens_details":
			u.Reasoning = max(count(&s, "reasoning_tokens"), u.Reasoning)
		}
	}
	return u
}

func count(s *jsonx.Scanner, name string) (n int) {
	for key := range s.Members() {
		if string(key) == name {
			n = max(index(s.Value()), 0)
		}
	}
	return n
}

// AddCompletion returns a usage object that also counts the output of earlier generations, and not the part of that
// output with which the prompt ended.
func AddCompletion(usage []byte, tokens, inPrompt int) []byte {
	u := ReadUsage(usage)
	u.Prompt = max(u.Prompt-inPrompt, 0)
	sum, err := sjson.SetBytes(usage, "completion_tokens", u.Completion+tokens)
	if err == nil {
		sum, err = sjson.SetBytes(sum, "total_tokens", u.Prompt+u.Completion+tokens)
	}
	if err == nil && inPrompt > 0 {
		sum, err = sjson.SetBytes(sum, "prompt_tokens", u.Prompt)
	}
	if err == nil && inPrompt > 0 && u.Cached > u.Prompt {
		sum, err = sjson.SetBytes(sum, "prompt_tokens_details.cached_tokens", u.Prompt)
	}
	if err != nil {
		return usage
	}
	return sum
}
