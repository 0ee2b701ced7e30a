package translate

import (
	"testing"

	"github.com/toolmend/toolmend/rewrite/internal/event"
)

func TestOverflowInEachServersWords(t *testing.T) {
	for message, want := range map[string]Overflow{
		// vLLM
		"This model's maximum context length is 4096 tokens. However, your request has 5000 input tokens.":                                                    {5000, 0, 4096},
		"This model's maximum context length is 4096 tokens. However, you requested 5000 tokens in the messages, Please reduce the length.":                   {5000, 0, 4096},
		"This model's maximum context length is 4096 tokens. However, you requested 5000 tokens (4000 in the messages, 1000 in the completion).":              {4000, 1000, 4096},
		"This model's maximum context length is 4096 tokens. However, you requested 96 output tokens and your prompt contains at least 4001 input tokens":     {4001, 96, 4096},
		"'max_tokens' or 'max_completion_tokens' is too large: 4000. This model's maximum context length is 4096 tokens and your request has 99 input tokens": {99, 4000, 4096},
		"The decoder prompt (length 5000) is longer than the maximum model length of 4096.":                                                                   {5000, 0, 4096},
		"This model's maximum context length is 4096 tokens. However, you requested 5000 tokens.":                                                             {5000, 0, 4096},
		// SGLang
		"The input (5000 tokens) is longer than the model's context length (4096 tokens).":                                                                                      {5000, 0, 4096},
		"Input length (5000 tokens) exceeds the maximum allowed length (4096 tokens).":                                                                                          {5000, 0, 4096},
		"exceeds the model's maximum context length of 1000 tokens. You requested a total of 1206 tokens: 6 tokens from the input messages and 1200 tokens for the completion.": {6, 1200, 1000},
		"max_tokens=5000 cannot be greater than max_model_len=max_total_tokens=4096.":                                                                                           {0, 5000, 4096},
		"max_completion_tokens is too large: 5000.This model supports at most 4096 completion tokens.":                                                                          {0, 5000, 0},
		"Requested token count exceeds the model's maximum context length. This model's maximum context length is 4096 tokens on this server. You requested a total of 4334 tokens: 334 tokens from the input messages and 4000 tokens for the completion.": {334, 4000, 4096},
		// TensorRT-LLM
		"The sum of prompt length (5000.0), query length (0) should not exceed max_num_tokens (4096)":                                        {5000, 0, 4096},
		"Prompt length (5000) exceeds maximum input length (4096).":                                                                          {5000, 0, 4096},
		"`default_max_tokens` (-904) must be greater than 0, `default_max_tokens` (-904) = max_seq_len (4096) - `splited_prompt_len` (5000)": {5000, 0, 4096},
		// llama.cpp
		"request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it": {5000, 0, 4096},
		"the request exceeds the available context size":                                            {},
	} {
		if got, ok := AsOverflow(&event.Error{Message: message}); !ok || got != want {
			t.Errorf("%s: got %+v, %v, want %+v", message, got, ok, want)
		}
	}
	counted := &event.Error{Type: "exceed_context_size_error", Object: []byte(`{"n_prompt_tokens":5000,"n_ctx":4096}`)}
	if got, _ := AsOverflow(counted); got != (Overflow{Prompt: 5000, Limit: 4096}) {
		t.Errorf("llama.cpp's members: got %+v", got)
	}
	for _, message := range []string{"max_tokens must be at least 1", "context canceled", "the request is larger than 64 MiB"} {
		if _, ok := AsOverflow(&event.Error{Message: message}); ok {
			t.Errorf("%q is no overflow", message)
		}
	}
}
