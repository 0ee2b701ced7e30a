package naive

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Turn is what the application is given.
type Turn struct {
	Reasoning string
	Text      string
	Calls     []Call
	Finish    string

	PromptTokens int // of an unstreamed answer

	// Entries holds the tool entries of each chunk that had any, as they came.
	Entries [][]Entry
}

// A Call is a tool call, or what the client takes for one.
type Call struct {
	ID, Name, Arguments string
}

// An Entry is one element of a delta's tool_calls.
type Entry struct {
	Index int
	Call
}

func (c Call) String() string { return c.Name + "(" + c.Arguments + ")" }

// Same reports whether two calls have one name and equal, valid JSON arguments.
func (c Call) Same(other Call) bool {
	return c.Name == other.Name && gjson.Valid(c.Arguments) && gjson.Valid(other.Arguments) &&
		reflect.DeepEqual(gjson.Parse(c.Arguments).Value(), gjson.Parse(other.Arguments).Value())
}

// Same reports whether two turns have the same calls and, blanks at the ends aside, the same text.
func (t Turn) Same(other Turn) bool {
	return strings.TrimSpace(t.Text) == strings.TrimSpace(other.Text) &&
		slices.EqualFunc(t.Calls, other.Calls, Call.Same)
}

type completion struct {
	Error json.RawMessage
	Usage struct {
		PromptTokens int `json:"prompt_tokens"`
	}
	Choices []struct {
		Delta, Message message
		FinishReason   string `json:"finish_reason"`
	}
}

type message struct {
	Content          string
	Reasoning        string
	ReasoningContent string `json:"reasoning_content"`
	ToolCalls        []struct {
		Index    int
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// ReadStream assembles an SSE body. Like the SDK, it takes a body that ends early but cleanly for a whole turn.
func ReadStream(body io.Reader) (Turn, error) {
	var t Turn
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxBody)
	for lines.Scan() {
		data, ok := strings.CutPrefix(lines.Text(), "data:")
		if !ok {
			continue
		}
		if strings.TrimSpace(data) == "[DONE]" {
			// The rest is read only so that the connection can be used again.
			_, _ = io.Copy(io.Discard, body)
			return t, nil
		}
		if err := t.addChunk(data); err != nil {
			return t, err
		}
	}
	return t, lines.Err()
}

func (t *Turn) addChunk(data string) error {
	var chunk completion
	if err := json.Unmarshal([]byte(data), &chunk); err != nil {
		return fmt.Errorf("a frame is not a chat chunk: %w", err)
	}
	if e := gjson.ParseBytes(chunk.Error); e.Type != gjson.Null {
		return &Error{Status: int(e.Get("code").Int()), Message: errorMessage(data, 500)}
	}
	for _, choice := range chunk.Choices {
		if err := t.add(choice.Delta, choice.FinishReason); err != nil {
			return err
		}
	}
	return nil
}

// ReadWhole reads an unstreamed answer.
func ReadWhole(body io.Reader) (Turn, error) {
	var answer completion
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return Turn{}, fmt.Errorf("the answer is not a chat completion: %w", err)
	}
	if len(answer.Choices) == 0 {
		return Turn{}, errors.New("the answer is not a chat completion: it has no choices")
	}
	t := Turn{PromptTokens: answer.Usage.PromptTokens}
	err := t.add(answer.Choices[0].Message, answer.Choices[0].FinishReason)
	return t, err
}

func (t *Turn) add(m message, finish string) error {
	t.Text += m.Content
	if m.ReasoningContent != "" {
		t.Reasoning += m.ReasoningContent
	} else {
		t.Reasoning += m.Reasoning
	}
	if finish != "" {
		t.Finish = finish
	}
	if len(m.ToolCalls) == 0 {
		return nil
	}
	entries := make([]Entry, len(m.ToolCalls))
	for i, e := range m.ToolCalls {
		entries[i] = Entry{e.Index, Call{e.ID, e.Function.Name, e.Function.Arguments}}
	}
	t.Entries = append(t.Entries, entries)
	return t.addEntries(entries)
}

// addEntries has the SDK's bug: a stream's first list is stored as it is, whatever its indices, and later
// entries use their index as a position in that list.
func (t *Turn) addEntries(entries []Entry) error {
	first := len(t.Calls) == 0
	for _, e := range entries {
		switch {
		case e.Index < 0 || e.Index > len(t.Calls):
			return fmt.Errorf("tool index %d is out of range", e.Index)
		case first || e.Index == len(t.Calls):
			t.Calls = append(t.Calls, e.Call)
		default:
			c := &t.Calls[e.Index]
			c.ID += e.ID
			c.Name += e.Name
			c.Arguments += e.Arguments
		}
	}
	return nil
}
