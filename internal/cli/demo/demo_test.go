package demo

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolmend/toolmend/internal/standin"
)

func TestRun(t *testing.T) {
	var b strings.Builder
	if err := Run(&b); err != nil {
		t.Fatalf("%v\n%s", err, &b)
	}
	out := b.String()
	for part, want := range map[string]int{
		"stand-in":                      1,
		"Straight to the server: WRONG": 3,
		"Through toolmend: right":       3,
		"(no arguments)":                2,
		"(no name)":                     1,
		"500 Internal server error":     1,
		`{"capital": "Paris"}`:          1,
	} {
		if got := strings.Count(out, part); got != want {
			t.Errorf("%q appears %d times, want %d:\n%s", part, got, want, out)
		}
	}
	for line := range strings.Lines(out) {
		if utf8.RuneCountInString(line) > 100 {
			t.Errorf("a line is too wide: %s", line)
		}
	}
}

// The servers' parsers destroy these, so that only the raw text can give them.
func TestScenesGoByRawText(t *testing.T) {
	trimmed, cut := scenes[1], scenes[2]
	trimmed.turn = standin.Turn{Calls: []standin.Call{{Name: "get_weather", Arguments: `{"city": " Paris "}`}}}
	cut.turn = standin.Turn{Reasoning: "Größe 𓆝.", Text: `{"capital": "<tool_call>"}`}
	var b strings.Builder
	if err := play(&b, []scene{trimmed, cut}); err != nil || strings.Count(b.String(), "WRONG") != 2 {
		t.Errorf("%v\n%s", err, &b)
	}
}

func TestAWrongResultIsAnError(t *testing.T) {
	// A model that is shown no tools writes no call.
	s := scenes[1]
	s.request.Tools = nil
	if err := play(io.Discard, []scene{s}); err == nil || !strings.Contains(err.Error(), "is wrong") {
		t.Errorf("got %v", err)
	}
}
