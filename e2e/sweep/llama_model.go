package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/e2e/internal/gguf"
)

// A llamaModel has a family's template and added tokens, a token for each byte, and one for each piece of the
// texts that it is to say. It has no weights, since llama/engine.c chooses its tokens.
type llamaModel struct {
	*family
	template string
	markers  *regexp.Regexp // the special and the added tokens

	tokens []string // by id, as the file spells them
	types  []gguf.TokenType
	ids    map[string]int32 // by spelling
}

// shownByLlama are the special tokens that llama.cpp's own vocabulary of Gemma 4 does not make control tokens.
var shownByLlama = []string{"<|tool_call>", "<tool_call|>", "<|tool_response>", "<tool_response|>", `<|"|>`, "<|channel>", "<channel|>"}

func loadLlamaModel(f *family) (*llamaModel, error) {
	template, err := os.ReadFile(filepath.Join(f.dir, "chat_template.jinja"))
	if err != nil {
		return nil, err
	}
	m := &llamaModel{family: f, template: string(template), ids: map[string]int32{}}
	for b := range 256 {
		m.add(spell(string([]byte{byte(b)})), gguf.Normal)
	}
	var markers []string
	for _, text := range slices.Concat(m.Special, m.Added) {
		kind := gguf.UserDefined
		if slices.Contains(slices.Concat(m.Special, m.Stops), text) && !slices.Contains(shownByLlama, text) {
			kind = gguf.Control
		}
		m.add(text, kind)
		markers = append(markers, regexp.QuoteMeta(text))
	}
	m.markers = regexp.MustCompilePOSIX(strings.Join(markers, "|"))
	return m, nil
}

func (m *llamaModel) add(spelling string, kind gguf.TokenType) int32 {
	id, known := m.ids[spelling]
	if !known {
		id = int32(len(m.tokens))
		m.ids[spelling], m.tokens, m.types = id, append(m.tokens, spelling), append(m.types, kind)
	}
	return id
}

// piece matches about what a tokenizer takes for one token.
var piece = regexp.MustCompile(`(?s) ?[A-Za-z]{1,5}|[[:punct:]]{1,2}|.`)

// encode returns the tokens of a text, and adds those that the model lacks. llama-server sends each token by itself,
// so a step of several is one long token, which a marker ends.
func (m *llamaModel) encode(text string, tokensPerStep int) (ids []int32) {
	markers := m.markers.FindAllString(text, -1)
	for i, plain := range m.markers.Split(text, -1) {
		var pieces []string
		for _, p := range piece.FindAllString(plain, -1) {
			if len(p) > 2 && p[0] >= 0x80 { // vocabularies split rare characters
				pieces, p = append(pieces, p[:2]), p[2:]
			}
			pieces = append(pieces, p)
		}
		for step := range slices.Chunk(pieces, tokensPerStep) {
			ids = append(ids, m.add(spell(strings.Join(step, "")), gguf.Normal))
		}
		if i < len(markers) {
			ids = append(ids, m.ids[markers[i]])
		}
	}
	return ids
}

// spell writes bytes in the alphabet of GPT-2, which moves the unprintable ones to U+0100 and up.
func spell(text string) string {
	var letters []rune
	for _, b := range []byte(text) {
		letter := rune(b)
		switch {
		case b <= ' ':
			letter += 0x100
		case b >= 0x7f && b <= 0xa0:
			letter += 0x121 - 0x7f
		case b == 0xad:
			letter = 0x143
		}
		letters = append(letters, letter)
	}
	return string(letters)
}

func (m *llamaModel) gguf() []byte {
	var f gguf.File
	f.Text("tokenizer.chat_template", m.template)
	f.Text("tokenizer.ggml.model", "gpt2")
	f.Text("tokenizer.ggml.pre", "gpt-2")
	f.Texts("tokenizer.ggml.merges", "Ġ Ġ") // llama.cpp wants one; otherwise a prompt has a token for each byte
	m.add("ĠĠ", gguf.Normal)
	f.Number("tokenizer.ggml.bos_token_id", uint32(m.ids[cmp.Or(m.BOS, m.Stops[0])]))
	for i, role := range []string{"eos", "eot", "eom"} {
		f.Number("tokenizer.ggml."+role+"_token_id", uint32(m.ids[m.Stops[min(i, len(m.Stops)-1)]]))
	}
	zeros := make([]gguf.Row, len(m.tokens))
	return f.Llama(m.tokens, m.types, zeros, zeros)
}
