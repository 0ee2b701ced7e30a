//go:build e2e

package e2e

import (
	endian "encoding/binary"
	"fmt"
	"slices"
)

// A tinyModel is a one-block llama whose block does nothing, so that each token alone decides the next.
// Its vocabulary is the 256 bytes, and a token for each piece of its replies.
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
	modelWidth = 64 // a dimension for each cue and each piece
	endToken   = 2
	firstByte  = 3 // the token of byte 0

	// llama.cpp's types of token.
	unknownToken, controlToken, userToken, byteToken int32 = 2, 3, 4, 6
)

// weights returns the vocabulary, and for each token a row of the embedding and one of the output matrix.
func (m tinyModel) weights() (tokens []string, types []int32, embedding, output [][modelWidth]float32) {
	add := func(text string, kind int32, dimension int) {
		tokens, types = append(tokens, text), append(types, kind)
		embedding, output = append(embedding, [modelWidth]float32{}), append(output, [modelWidth]float32{})
		embedding[len(embedding)-1][dimension] = 1
	}
	add("<unk>", unknownToken, 0)
	add("<s>", controlToken, 0)
	add("<|im_end|>", controlToken, 0)
	for b := range 256 {
		add(fmt.Sprintf("<0x%02X>", b), byteToken, 0)
	}
	// Where a grammar forbids the next piece, the model writes the shortest JSON that it can, and of two cities Rome.
	for rank, token := range []int{firstByte + 'R', firstByte + '[', firstByte + '{', firstByte + '"', firstByte + '}', firstByte + ']', endToken} {
		for d := range modelWidth {
			output[token][d] = 0.2 * float32(rank+1)
		}
	}
	dimension := 0
	for _, r := range m {
		if r.cue != "" {
			dimension++
			add(r.cue, userToken, dimension)
		}
		for _, piece := range r.pieces {
			dimension++
			add(piece, userToken, dimension)
			output[len(output)-1][dimension-1] = 5
		}
		output[endToken][dimension] = 5
		if r.urged != "" {
			dimension++
			add(r.urged, userToken, dimension)
			output[len(output)-1][dimension-1] = 3
		}
	}
	return tokens, types, embedding, output
}

// gguf returns the model's file.
func (m tinyModel) gguf() []byte {
	var f ggufFile
	tokens, types, embedding, output := m.weights()
	f.text("general.architecture", "llama")
	f.number("llama.context_length", 8192)
	f.number("llama.block_count", 1)
	f.number("llama.embedding_length", modelWidth)
	f.number("llama.feed_forward_length", modelWidth)
	f.number("llama.attention.head_count", 1)
	f.key("llama.attention.layer_norm_rms_epsilon", ggufFloat, float32(1e-5))
	f.text("tokenizer.chat_template", chatTemplate)
	f.text("tokenizer.ggml.model", "llama")
	f.key("tokenizer.ggml.tokens", ggufArray, ggufString, uint64(len(tokens)), tokens)
	f.key("tokenizer.ggml.token_type", ggufArray, ggufInt, uint64(len(types)), types)
	f.number("tokenizer.ggml.eos_token_id", endToken)
	f.key("tokenizer.ggml.add_bos_token", ggufBool, false)
	f.key("tokenizer.ggml.add_space_prefix", ggufBool, false)

	f.tensor("token_embd", embedding...)
	f.tensor("output", output...)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		f.tensor(name, [modelWidth]float32(slices.Repeat([]float32{1}, modelWidth)))
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		f.tensor("blk.0."+name, make([][modelWidth]float32, modelWidth)...)
	}
	return f.bytes()
}

// A ggufFile collects the three sections of a GGUF file of version 3.
type ggufFile struct {
	keys, tensors         uint64
	metadata, infos, data []byte
}

// GGUF's types of value.
const ggufUint, ggufInt, ggufFloat, ggufBool, ggufString, ggufArray uint32 = 4, 5, 6, 7, 8, 9

func (f *ggufFile) text(name, value string)          { f.key(name, ggufString, value) }
func (f *ggufFile) number(name string, value uint32) { f.key(name, ggufUint, value) }

func (f *ggufFile) key(name string, typeAndValue ...any) {
	f.keys++
	f.metadata = appendGGUF(appendGGUF(f.metadata, name), typeAndValue...)
}

// tensor adds a matrix of float32. A row's size keeps the data aligned.
func (f *ggufFile) tensor(name string, rows ...[modelWidth]float32) {
	const dimensions, float32Tensor uint32 = 2, 0
	f.tensors++
	f.infos = appendGGUF(f.infos, name+".weight", dimensions, uint64(modelWidth), uint64(len(rows)), float32Tensor, uint64(len(f.data)))
	f.data = appendGGUF(f.data, rows)
}

func (f *ggufFile) bytes() []byte {
	const version, alignment = 3, 32
	head := appendGGUF([]byte("GGUF"), uint32(version), f.tensors, f.keys, f.metadata, f.infos)
	return slices.Concat(head, make([]byte, -len(head)&(alignment-1)), f.data)
}

// appendGGUF appends strings with their lengths, and values of a fixed size as they are.
func appendGGUF(dst []byte, values ...any) []byte {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			dst = appendGGUF(dst, uint64(len(value)), []byte(value))
		case []string:
			for _, s := range value {
				dst = appendGGUF(dst, s)
			}
		default:
			var err error
			if dst, err = endian.Append(dst, endian.LittleEndian, value); err != nil {
				panic(err)
			}
		}
	}
	return dst
}
