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

func TestAWrongResultIsAnError(t *testing.T) {
	// The server trims this value, which no proxy can undo.
	s := scenes[1]
	s.turn = standin.Turn{Calls: []standin.Call{{Name: "get_weather", Arguments: `{"city": " Paris "}`}}}
	if err := play(io.Discard, []scene{s}); err == nil || !strings.Contains(err.Error(), "is wrong") {
		t.Errorf("got %v", err)
	}
}
