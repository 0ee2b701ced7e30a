package parsers

import (
	"slices"
	"testing"
)

func sampleOf(w writer) Sample {
	return Sample{Name: "note", Arguments: `{"body": "Hello", "remark": "Soon"}`, Text: w.calls("note", `{"body": "Hello", "remark": "Soon"}`) + w.eot, End: w.eot}
}

// A draft made from one call of a known family has to read that family's other calls.
func TestDraft(t *testing.T) {
	// These name a tool or a key twice, or have a notation of their own.
	undraftable := []string{"muse", "inkling", "minimax_m3", "harmony_xml", "apertus", "gemma4", "functiongemma"}
	for _, f := range Families() {
		w := writerOf(f)
		file, ok := Draft("own", sampleOf(w))
		if ok == slices.Contains(undraftable, f.ID()) {
			t.Errorf("%s: the draft is %q", f.ID(), file)
		}
		if !ok {
			continue
		}
		calls := []string{"note", `{"copies": 2, "body": "a\nb"}`, "note", hello}
		if f.ID() == "kimi_k3" || f.ID() == "solar_open" {
			calls = calls[:2] // one call does not show where a wrapper of several tokens ends
		}
		rule{name: f.ID(), input: w.calls(calls...) + w.eot, want: want{calls: calls}}.run(t, compiled(t, file).Lookup("own"))
	}
	if file, ok := Draft("own", Sample{Name: "note", Arguments: hello, Text: "I wrote a note to the crew: Hello"}); ok {
		t.Errorf("prose has the draft %s", file)
	}
}

func FuzzDraft(f *testing.F) {
	for _, family := range Families() {
		s := sampleOf(writerOf(family))
		f.Add(s.Text, s.End)
	}
	f.Fuzz(func(t *testing.T, text, end string) {
		s := sampleOf(writerOf(Lookup("qwen3")))
		s.Text, s.End = text, end
		if file, ok := Draft("own", s); ok {
			compiled(t, file)
		}
	})
}
