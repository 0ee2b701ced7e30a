package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A family is a row of e2e/servers/families.toml, which explains its fields, and the model's folder made from it.
type family struct {
	ID, Model, Vocabulary, BOS, Greeting string
	Stops, Special, Added                []string
	LlamaCpp                             bool

	dir string
}

// quietSwitch holds, for each family whose model here thinks unless told not to, the chat_template_kwargs member that
// tells it. A case that sets no switch was written for a prompt that leaves reasoning closed.
var quietSwitch = map[string]string{
	"qwen3_coder":  "enable_thinking",
	"poolside_v1":  "enable_thinking", // on llama.cpp
	"kimi_k2":      "thinking",
	"deepseek_v4":  "thinking",
	"deepseek_v41": "thinking",
}

// loadFamily reads a family from the folder of e2e/servers/models.sh. It returns nil if there is no such model.
func loadFamily(models, id string) (*family, error) {
	f := &family{dir: filepath.Join(models, id)}
	row, err := os.ReadFile(filepath.Join(f.dir, "family.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return f, json.Unmarshal(row, f)
}

// cannotSay returns why the family's model could not write a text, or "".
func (f *family) cannotSay(text string) string {
	goesOn := func(stop string) bool {
		_, rest, _ := strings.Cut(text, stop)
		rest = strings.TrimSpace(rest)
		return rest != "" && !slices.Contains(f.Stops, rest)
	}
	switch {
	case slices.ContainsFunc(f.Stops, goesOn):
		return "the text goes on after a stop token"
	case strings.HasPrefix(f.Vocabulary, "gemma") && strings.Contains(text, "▁"):
		return "the family's tokenizer reads U+2581 as a blank"
	}
	return ""
}
