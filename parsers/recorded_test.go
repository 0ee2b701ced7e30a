package parsers

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

// A recording is a line of a file in testdata/recorded.
type recording struct {
	ID, Parser, Finish string
	Request            struct{ Tools json.RawMessage }
	Pieces             []string
	Calls              []struct {
		Name      string
		Arguments json.RawMessage
	}
}

func TestRecordedOutput(t *testing.T) {
	data, err := os.ReadFile("testdata/recorded/smollm2.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var r recording
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		t.Run(r.ID, r.check)
	}
}

func (r recording) check(t *testing.T) {
	f, o, stop := Lookup(r.Parser), Options{Tools: NewTools([]byte(r.Request.Tools)), Scope: AllCalls}, fixture{Finish: r.Finish}.stop()
	got := parse(f, o, stop, r.Pieces...)
	if whole := parseEveryWay(t, f, o, stop, strings.Join(r.Pieces, ""), 1); got.String() != whole.String() {
		t.Fatalf("as recorded: %s\nwhole: %s", got, whole)
	}
	calls := slices.DeleteFunc(slices.Clone(got.calls), func(c recordedCall) bool { return !c.ended })
	if got.err != nil || len(bytes.TrimSpace(got.text)) > 0 || len(calls) != len(r.Calls) {
		t.Fatalf("got %s, want %d calls and no text", got, len(r.Calls))
	}
	for i, want := range r.Calls {
		if calls[i].Name != want.Name || !sameJSON(calls[i].arguments, want.Arguments) {
			t.Errorf("got %s, want %s %s", got, want.Name, want.Arguments)
		}
	}
}
