package parsers

import (
	"slices"
	"testing"
)

type mendingLog struct {
	counter
	got []Mending
}

func (l *mendingLog) Mended(m Mending) { l.got = append(l.got, m) }

func mendingsOf(f *Family, pieces ...string) []Mending {
	var log mendingLog
	p := f.NewParser(withTools(AllCalls), &log)
	for _, piece := range pieces {
		_ = p.Feed([]byte(piece))
	}
	_ = p.End(Normal)
	return log.got
}

func TestMendingsAreReported(t *testing.T) {
	const note = `<tool_call>{"name": "note", "arguments": `
	for _, x := range []struct {
		family, text string
		want         []Mending
	}{
		{"qwen3", `<tool_call>{"name": "functions.note:0", "arguments": {"body": "a\d\d"</tool_call>`, []Mending{MendedName, MissingCloser, BadEscape}},
		{"qwen3", note + `{"body": "a"}</tool_call>`, []Mending{MissingCloser}},
		{"qwen3", note + "{\"body\": \"a\nb\"}}" + note + "{\"body\": \"a\nb\"}}", []Mending{BadEscape, BadEscape}},
		{"qwen3", note + `"{\"body\": \"a\"}"}`, []Mending{DoubleEncoded}},
		{"qwen3", "<think>" + note + `"{\"body\": \"a\"}"}`, []Mending{DoubleEncoded}},
		{"qwen3", "<think>" + note + `"{\"body\": \"a\"}"} or not`, nil},
		{"glm47", "<tool_call>note<arg_key>body</arg_key><arg_value>a</tool_call>", []Mending{MissingCloser}},
		{"qwen3", "<tool_call>{'name': 'ping', 'arguments': {}}", []Mending{AlmostJSON}},
		{"qwen3", note + `{"copies": 1,}}`, []Mending{AlmostJSON}},
		{"qwen3_coder", "<tool_call><function=note><parameter=body>a</parameter1></function>", []Mending{TagSlip}},
		{"pythonic", "[note(body='a'", []Mending{MissingCloser}},
	} {
		for _, pieces := range chunkings(x.text, 1) {
			if got := mendingsOf(Lookup(x.family), pieces...); !slices.Equal(got, x.want) {
				t.Fatalf("%q: got %v, want %v", pieces, got, x.want)
			}
		}
	}
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		if got := mendingsOf(f, w.calls(twoCalls...)); got != nil {
			t.Errorf("regular calls have the mendings %v", got)
		}
	})
}
