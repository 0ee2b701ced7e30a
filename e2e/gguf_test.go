//go:build e2e

package e2e

import (
	"fmt"

	"github.com/toolmend/toolmend/e2e/internal/gguf"
)

// A tinyModel is a one-block llama whose block does nothing, so that each token alone decides the next.
// Its vocabulary is the 256 bytes, and a token and a dimension for each cue and each piece of its replies.
type tinyModel []reply

// A reply is what the model writes after a prompt that ends with the cue. The first reply has no cue, and
// follows all other prompts. No piece may occur twice in a model.
type reply struct {
	cue    string
	pieces []string
	urged  string // one more piece, written only if a grammar forbids the reply to end
}

// chatTemplate is ChatML with reasoning and Hermes calls. llama.cpp derives its own parser from it.
const chatTemplate = `
{%- if tools %}{{ '<|im_start|>system\nTools:\n' }}{% for t in tools %}{{ t | tojson }}{{ '\n' }}{% endfor %}{{ '<|im_end|>\n' }}{% endif %}
{%- for m in messages %}
{%- if m.role == 'tool' %}{{ '<|im_start|>user\n<tool_response>' + m.content + '</tool_response>' }}
{%- else %}{{ '<|im_start|>' + m.role + '\n' }}
{%- if m.reasoning_content %}{{ '<think>' + m.reasoning_content + '</think>' }}{% endif %}
{{- m.content or '' }}
{%- for c in m.tool_calls or [] %}{{ '\n<tool_call>\n{"name": "' + c.function.name + '", "arguments": ' }}
{{- c.function.arguments if c.function.arguments is string else c.function.arguments | tojson }}{{ '}\n</tool_call>' }}
{%- endfor %}
{%- endif %}{{ '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}`

// afterResult is how a prompt ends whose last message is the tool's result.
const afterResult = toolResult + "</tool_response><|im_end|>\n<|im_start|>assistant\n"

const (
	endToken  = 2
	firstByte = 3 // the token of byte 0
)

// weights returns the vocabulary, and for each token a row of the embedding and one of the output matrix.
func (m tinyModel) weights() (tokens []string, types []gguf.TokenType, embedding, output []gguf.Row) {
	add := func(text string, kind gguf.TokenType, dimension int) {
		tokens, types = append(tokens, text), append(types, kind)
		embedding, output = append(embedding, gguf.Row{}), append(output, gguf.Row{})
		embedding[len(embedding)-1][dimension] = 1
	}
	add("<unk>", gguf.Unknown, 0)
	add("<s>", gguf.Control, 0)
	add("<|im_end|>", gguf.Control, 0)
	for b := range 256 {
		add(fmt.Sprintf("<0x%02X>", b), gguf.Byte, 0)
	}
	// Where a grammar forbids the next piece, the model writes the shortest JSON that it can, and of two cities Rome.
	for rank, token := range []int{firstByte + 'R', firstByte + '[', firstByte + '{', firstByte + '"', firstByte + '}', firstByte + ']', endToken} {
		for d := range gguf.Width {
			output[token][d] = 0.2 * float32(rank+1)
		}
	}
	dimension := 0
	for _, r := range m {
		if r.cue != "" {
			dimension++
			add(r.cue, gguf.UserDefined, dimension)
		}
		for _, piece := range r.pieces {
			dimension++
			add(piece, gguf.UserDefined, dimension)
			output[len(output)-1][dimension-1] = 5
		}
		output[endToken][dimension] = 5
		if r.urged != "" {
			dimension++
			add(r.urged, gguf.UserDefined, dimension)
			output[len(output)-1][dimension-1] = 3
		}
	}
	return tokens, types, embedding, output
}

// gguf returns the model's file.
func (m tinyModel) gguf() []byte {
	var f gguf.File
	tokens, types, embedding, output := m.weights()
	f.Text("tokenizer.chat_template", chatTemplate)
	f.Text("tokenizer.ggml.model", "llama")
	f.Number("tokenizer.ggml.eos_token_id", endToken)
	f.Flag("tokenizer.ggml.add_space_prefix", false)
	return f.Llama(tokens, types, embedding, output)
}
