package raw

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/servers"
)

// A Prompt is a chat request as its server renders it: as text or as token ids, whichever the server gives.
type Prompt struct {
	text, ids gjson.Result
	context   int // the model's length in tokens, or 0
}

// Render has the server render a chat request, which must not ask for a stream.
func Render(u Upstream, server *servers.Profile, request ...[]byte) (Prompt, error) {
	if server.TemplatePath != "" {
		answer, err := post(u, server.TemplatePath, request...)
		p := Prompt{text: answer.Get("prompt")}
		if err == nil && p.text.Str == "" {
			err = fmt.Errorf("%s gave no prompt", server.TemplatePath)
		}
		return p, err
	}
	if server.Detokenize.Path == "" {
		return Prompt{}, errors.New("the server renders no prompt")
	}
	answer, err := post(u, server.CountPath, request...)
	p := Prompt{ids: answer.Get("tokens"), context: int(answer.Get("max_model_len").Int())}
	if err == nil && p.ids.Get("0").Type != gjson.Number {
		err = fmt.Errorf("%s gave no tokens", server.CountPath)
	}
	return p, err
}

// JSON is the prompt as a JSON string or list.
func (p Prompt) JSON() string { return p.text.Raw + p.ids.Raw }

// Tokens is the number of its tokens, or 0 if it came as text.
func (p Prompt) Tokens() int {
	if !p.ids.Exists() {
		return 0
	}
	return strings.Count(p.ids.Raw, ",") + 1
}

// Room is how many tokens can follow the prompt, or 0 if that is not known. SGLang keeps a few for itself.
func (p Prompt) Room() int {
	const reserved = 8
	return max(p.context-p.Tokens()-reserved, 0)
}

// Continued returns the ids of the prompt and then of a text, as a JSON list, and how many are the text's.
func (p Prompt) Continued(u Upstream, v *Vocabulary, text string) (list string, tokens int, err error) {
	if text == "" {
		return p.ids.Raw, 0, nil
	}
	ids, err := v.encode(u, text)
	if err != nil {
		return "", 0, err
	}
	all := []byte(strings.TrimSuffix(p.ids.Raw, "]"))
	for _, id := range ids {
		all = strconv.AppendInt(append(all, ','), int64(id), 10)
	}
	return string(append(all, ']')), len(ids), nil
}

// Tail returns the end of the prompt. The vocabulary is needed only for one that came as ids.
func (p Prompt) Tail(u Upstream, v *Vocabulary) (string, error) {
	const longest = 128 // of any marker, or of promptTail ids
	if p.text.Exists() {
		return p.text.Str[max(len(p.text.Str)-longest, 0):], nil
	}
	return v.run(u, lastIDs([]byte(p.ids.Raw[max(len(p.ids.Raw)-longest, 0):]), promptTail))
}

func (p Prompt) whole(u Upstream, server *servers.Profile, model string) (string, error) {
	if p.text.Exists() {
		return p.text.Str, nil
	}
	return detokenize(u, server, jsonx.AppendString(nil, model), appendIDs(nil, []byte(p.ids.Raw)))
}

// TextOnly refuses messages with a part that is not text, which a rendered prompt cannot hold.
func TextOnly(messages []byte) error {
	s := jsonx.Scan(messages)
	for range s.Elements() {
		for key := range s.Members() {
			if string(key) != "content" || s.Peek() != '[' {
				continue
			}
			for range s.Elements() {
				if !isText(&s) {
					return errors.New("a message has a part that is not text")
				}
			}
		}
	}
	return nil
}

func isText(part *jsonx.Scanner) bool {
	text := true
	for key := range part.Members() {
		if string(key) == "type" {
			text = string(part.Value()) == `"text"`
		}
	}
	return text
}
