// Package gguf writes tiny models for llama.cpp.
package gguf

import (
	"encoding/binary"
	"slices"
)

// Width is the number of a model's dimensions. A row of that size keeps the file's data aligned.
const Width = 64

// A Row is a token's line in the embedding or in the output matrix.
type Row [Width]float32

// A TokenType says how llama.cpp finds a token in a prompt, and how it prints it.
type TokenType int32

// The types of token.
const (
	Normal      TokenType = 1
	Unknown     TokenType = 2
	Control     TokenType = 3 // printed only on request
	UserDefined TokenType = 4
	Byte        TokenType = 6
)

// GGUF's types of value.
const typeUint, typeInt, typeFloat, typeBool, typeString, typeArray uint32 = 4, 5, 6, 7, 8, 9

// A File collects the three sections of a GGUF file of version 3.
type File struct {
	keys, tensors         uint64
	metadata, infos, data []byte
}

// Text adds a string to the metadata.
func (f *File) Text(name, value string) { f.key(name, typeString, value) }

// Texts adds a list of strings to the metadata.
func (f *File) Texts(name string, values ...string) {
	f.key(name, typeArray, typeString, uint64(len(values)), values)
}

// Number adds an integer to the metadata.
func (f *File) Number(name string, value uint32) { f.key(name, typeUint, value) }

// Flag adds a boolean to the metadata.
func (f *File) Flag(name string, value bool) { f.key(name, typeBool, value) }

// Llama completes the file as a llama with one block, which does nothing, and returns its bytes.
// Each list has an element for each token.
func (f *File) Llama(tokens []string, types []TokenType, embedding, output []Row) []byte {
	f.Text("general.architecture", "llama")
	f.Number("llama.context_length", 32768)
	f.Number("llama.block_count", 1)
	f.Number("llama.embedding_length", Width)
	f.Number("llama.feed_forward_length", Width)
	f.Number("llama.attention.head_count", 1)
	f.key("llama.attention.layer_norm_rms_epsilon", typeFloat, float32(1e-5))
	f.Texts("tokenizer.ggml.tokens", tokens...)
	f.key("tokenizer.ggml.token_type", typeArray, typeInt, uint64(len(types)), types)
	f.Flag("tokenizer.ggml.add_bos_token", false)

	f.tensor("token_embd", embedding...)
	f.tensor("output", output...)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		f.tensor(name, Row(slices.Repeat([]float32{1}, Width)))
	}
	for _, name := range []string{"attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"} {
		f.tensor("blk.0."+name, make([]Row, Width)...)
	}

	const version, alignment = 3, 32
	head := appendValues([]byte("GGUF"), uint32(version), f.tensors, f.keys, f.metadata, f.infos)
	return slices.Concat(head, make([]byte, -len(head)&(alignment-1)), f.data)
}

func (f *File) key(name string, typeAndValue ...any) {
	f.keys++
	f.metadata = appendValues(appendValues(f.metadata, name), typeAndValue...)
}

func (f *File) tensor(name string, rows ...Row) {
	const dimensions, float32Tensor uint32 = 2, 0
	f.tensors++
	f.infos = appendValues(f.infos, name+".weight", dimensions, uint64(Width), uint64(len(rows)), float32Tensor, uint64(len(f.data)))
	f.data = appendValues(f.data, rows)
}

// appendValues appends strings with their lengths, and values of a fixed size as they are.
func appendValues(dst []byte, values ...any) []byte {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			dst = appendValues(dst, uint64(len(value)), []byte(value))
		case []string:
			for _, s := range value {
				dst = appendValues(dst, s)
			}
		default:
			var err error
			if dst, err = binary.Append(dst, binary.LittleEndian, value); err != nil {
				panic(err)
			}
		}
	}
	return dst
}
