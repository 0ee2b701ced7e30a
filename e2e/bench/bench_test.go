//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestOnlyTheRightAnswerCounts(t *testing.T) {
	turn := parsedTurn([]string{"one", " two", " three", " four"})
	right := string(bytes.Join(turn.frames, nil))
	if err := checkParsed([]byte(right), turn, chat); err != nil {
		t.Fatal(err)
	}
	if err := checkCopied([]byte(right), turn); err != nil {
		t.Fatal(err)
	}
	for fault, edit := range map[string][2]string{
		"lost text":      {" two", ""},
		"lost argument":  {" four", ""},
		"unclosed call":  {`"arguments":"\"}"`, `"arguments":""`},
		"other tool":     {toolName, "read_file"},
		"other reason":   {`"finish_reason":"tool_calls"`, `"finish_reason":"stop"`},
		"no final event": {"data: [DONE]\n\n", ""},
	} {
		wrong := []byte(strings.Replace(right, edit[0], edit[1], 1))
		if checkParsed(wrong, turn, chat) == nil || checkCopied(wrong, turn) == nil {
			t.Errorf("%s: accepted", fault)
		}
	}
}

func TestAgentRequestHasItsSizeAndValidHistory(t *testing.T) {
	body := agentRequest(400_000, 50)
	var request struct {
		Tools    []json.RawMessage
		Messages []struct {
			ToolCalls []struct{ Function struct{ Arguments string } } `json:"tool_calls"`
		}
	}
	if err := json.Unmarshal([]byte(body), &request); err != nil {
		t.Fatal(err)
	}
	calls := 0
	for _, message := range request.Messages {
		for _, call := range message.ToolCalls {
			if calls++; !json.Valid([]byte(call.Function.Arguments)) {
				t.Errorf("call %d would be healed: %.80s", calls, call.Function.Arguments)
			}
		}
	}
	if len(body) < 400_000 || len(body) > 405_000 || len(request.Tools) != 50 || calls < 100 {
		t.Errorf("%d bytes, %d tools, %d calls", len(body), len(request.Tools), calls)
	}
}

func TestCellHasMediansOfValuesAndOfRatios(t *testing.T) {
	r := result{figure: figure{compared: true}}
	r.rounds[toolmend], r.rounds[nginx] = [][]float64{{30}, {10}, {20}}, [][]float64{{10}, {5}, {40}}
	if got, want := r.cell(toolmend, 0), "20.0 (2.00×)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
