package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// A textCase is a model's raw text, and what a client should get for it: a line of parsers/testdata.
type textCase struct {
	ID      string
	Family  string          `json:"parser"`
	Request json.RawMessage // chat fields
	Text    *string         // nil in a case of another kind
	Finish  string          // how the model ends: "stop", or "length" at the token limit
	Want    want

	cut cut // zero unless the sweep has made the case from another
}

// A cut ends a case's text by max_tokens, at one of several evenly spaced places.
type cut struct{ place, places int }

type want struct {
	Reasoning, Content, Finish string
	Calls                      []wantedCall // the complete ones
}

type wantedCall struct {
	Name      string
	Arguments json.RawMessage
}

// loadCases reads files of one case a line. An id that has occurred before gets a number.
func loadCases(files []string) ([]textCase, error) {
	var cases []textCase
	seen := map[string]int{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for i, line := range bytes.Split(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n")) {
			if len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			c := textCase{Request: json.RawMessage("{}"), Finish: "stop"}
			if err := json.Unmarshal(line, &c); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
			}
			if c.ID == "" {
				return nil, fmt.Errorf("%s:%d: the case has no id", file, i+1)
			}
			if seen[c.ID]++; seen[c.ID] > 1 {
				c.ID += fmt.Sprintf("#%d", seen[c.ID])
			}
			cases = append(cases, c)
		}
	}
	return cases, nil
}

// unplayable says why no server can play the case, or is "". The family is nil if it has no model.
func (c textCase) unplayable(f *family) string {
	switch {
	case c.Text == nil:
		return "it holds no model text"
	case c.Family == "":
		return "it names no family"
	case f == nil:
		return "there is no model of the family " + c.Family
	case c.Finish != "stop" && c.Finish != "length":
		return fmt.Sprintf("a scripted engine cannot finish with %q", c.Finish)
	case c.Finish == "length" && *c.Text == "":
		return "servers refuse a limit of no tokens"
	}
	return f.cannotSay(*c.Text)
}

func (c textCase) choosesThinking() bool {
	return len(gjson.GetBytes(c.Request, "chat_template_kwargs").Map()) > 0 || gjson.GetBytes(c.Request, "reasoning_effort").Str != ""
}

func (c textCase) isCut() bool { return c.cut.places > 0 }

// cutsOf returns cuts of the first case that ends in a call with several arguments, or else with one.
func cutsOf(cases []textCase, places int) []textCase {
	for _, arguments := range []int{2, 1} {
		i := slices.IndexFunc(cases, func(c textCase) bool {
			calls := c.Want.Calls
			return c.Finish == "stop" && len(calls) > 0 && len(gjson.ParseBytes(calls[len(calls)-1].Arguments).Map()) >= arguments
		})
		if i < 0 {
			continue
		}
		cuts := slices.Repeat(cases[i:i+1], places)
		for n := range cuts {
			cuts[n].ID += fmt.Sprintf("@cut%02d", n+1)
			cuts[n].cut = cut{n + 1, places}
		}
		return cuts
	}
	return nil
}

// limit returns the max_tokens that ends a text of so many tokens as the case says, or 0 for the request's own.
func (c textCase) limit(tokens int) int {
	switch {
	case c.isCut():
		return (c.cut.place*tokens + c.cut.places - 1) / c.cut.places
	case c.Finish == "length":
		return tokens
	}
	// A case's own limit was counted with no real tokenizer, and must not end a text that stops by itself.
	for _, field := range limitFields {
		if own := gjson.GetBytes(c.Request, field); own.Type == gjson.Number && int(own.Int()) <= tokens {
			return tokens + 2
		}
	}
	return 0
}

var limitFields = []string{"max_tokens", "max_completion_tokens"}

// body returns the case's chat request, with the script's cue in the first message of the user.
func (c textCase) body(model, cue string, stream bool, limit int) ([]byte, error) {
	body := string(c.Request)
	var failure error
	set := func(path string, value any) {
		var err error
		body, err = sjson.Set(body, path, value)
		failure = errors.Join(failure, err)
	}
	if !gjson.Get(body, `messages.#(role=="user")`).Exists() {
		set("messages.-1", json.RawMessage(`{"role":"user","content":"Help me with the harbour."}`))
	}
	first := slices.IndexFunc(gjson.Get(body, "messages").Array(), func(m gjson.Result) bool { return m.Get("role").Str == "user" })
	path := fmt.Sprintf("messages.%d.content", first)
	if content := gjson.Get(body, path); content.IsArray() {
		set(path+".-1", map[string]string{"type": "text", "text": cue})
	} else {
		set(path, strings.TrimSpace(content.Str+" "+cue))
	}
	if key := quietSwitch[c.Family]; key != "" && !c.choosesThinking() {
		set("chat_template_kwargs."+key, false)
	}
	set("model", model)
	set("stream", stream)
	for i, field := range limitFields {
		if limit > 0 && (i == 0 || gjson.Get(body, field).Exists()) {
			set(field, limit)
		}
	}
	if !stream {
		body, _ = sjson.Delete(body, "stream_options") // servers refuse it there; the path is valid
	}
	return []byte(body), failure
}
