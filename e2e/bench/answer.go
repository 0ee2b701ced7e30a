//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// An answer is a stream as a client assembles it.
type answer struct {
	text, arguments []byte
	calls           []string // the tools' names
	finished        bool     // it gave the reason that goes with a call
	ended           bool     // its last event came
}

// checkCopied wants the upstream's bytes.
func checkCopied(body []byte, t *turn) error {
	if sent := bytes.Join(t.frames, nil); !bytes.Equal(body, sent) {
		return fmt.Errorf("the %d bytes received are not the %d sent", len(body), len(sent))
	}
	return nil
}

// checkParsed wants the turn's prose and its one call, to the byte, in a stream that ends properly.
func checkParsed(body []byte, t *turn, protocol api) error {
	var a answer
	for line := range bytes.Lines(body) {
		if data, found := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data: ")); found {
			a.ended = false
			if err := protocol.read(&a, data); err != nil {
				return fmt.Errorf("event %.200q: %w", data, err)
			}
		}
	}
	var arguments map[string]string
	switch {
	case !slices.Equal(a.calls, []string{toolName}):
		return fmt.Errorf("the calls are %q, want one of %s", a.calls, toolName)
	case !a.finished || !a.ended:
		return fmt.Errorf("the stream does not end as a call should: %q", body[max(0, len(body)-300):])
	case string(a.text) != t.prose:
		return fmt.Errorf("the text is %.80q (%d bytes), want %.80q (%d)", a.text, len(a.text), t.prose, len(t.prose))
	case json.Unmarshal(a.arguments, &arguments) != nil || len(arguments) != 1 || arguments["content"] != t.argument:
		return errors.New("the call's arguments are not what the model wrote")
	}
	return nil
}

func (a *answer) readChat(data []byte) error {
	if a.ended = string(data) == "[DONE]"; a.ended {
		return nil
	}
	var chunk struct {
		Choices []struct {
			Delta struct {
				Content   string
				ToolCalls []struct {
					Function struct{ Name, Arguments string }
				} `json:"tool_calls"`
			}
			FinishReason string `json:"finish_reason"`
		}
	}
	err := json.Unmarshal(data, &chunk)
	for _, choice := range chunk.Choices {
		a.text = append(a.text, choice.Delta.Content...)
		for _, call := range choice.Delta.ToolCalls {
			if call.Function.Name != "" {
				a.calls = append(a.calls, call.Function.Name)
			}
			a.arguments = append(a.arguments, call.Function.Arguments...)
		}
		a.finished = choice.FinishReason == "tool_calls"
	}
	return err
}

func (a *answer) readMessages(data []byte) error {
	var event struct {
		Type  string
		Block struct{ Type, Name string } `json:"content_block"`
		Delta struct {
			Text        string
			PartialJSON string `json:"partial_json"`
			StopReason  string `json:"stop_reason"`
		}
	}
	err := json.Unmarshal(data, &event)
	switch event.Type {
	case "content_block_start":
		if event.Block.Type == "tool_use" {
			a.calls = append(a.calls, event.Block.Name)
		}
	case "content_block_delta":
		a.text = append(a.text, event.Delta.Text...)
		a.arguments = append(a.arguments, event.Delta.PartialJSON...)
	case "message_delta":
		a.finished = event.Delta.StopReason == "tool_use"
	case "message_stop":
		a.ended = true
	}
	return err
}

func (a *answer) readResponses(data []byte) error {
	var event struct {
		Type, Delta string
		Item        struct{ Type, Name string }
	}
	err := json.Unmarshal(data, &event)
	switch event.Type {
	case "response.output_item.added":
		if event.Item.Type == "function_call" {
			a.calls = append(a.calls, event.Item.Name)
		}
	case "response.output_text.delta":
		a.text = append(a.text, event.Delta...)
	case "response.function_call_arguments.delta":
		a.arguments = append(a.arguments, event.Delta...)
	case "response.completed":
		a.finished, a.ended = true, true
	}
	return err
}
