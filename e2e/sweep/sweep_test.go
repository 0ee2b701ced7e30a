package main

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/toolmend/toolmend/internal/naive"
)

const tideArguments = `{"harbour":"Wick","id":12345678901234567890}`

func tideCase() textCase {
	text := "the model's text"
	return textCase{
		ID: "tide", Family: "qwen3", Text: &text, Finish: "stop",
		Request: json.RawMessage(`{"messages":[{"role":"user","content":"Hi"},{"role":"assistant","tool_calls":[{"id":"past"}]}]}`),
		Want:    want{Content: "One moment.", Finish: "tool_calls", Calls: []wantedCall{{"tides", json.RawMessage(tideArguments)}}},
	}
}

func TestJudge(t *testing.T) {
	turn := func(finish string, arguments ...string) answer {
		a := answer{Turn: naive.Turn{Text: "One\nmoment. ", Finish: finish}}
		for i, text := range arguments {
			a.Calls = append(a.Calls, naive.Call{ID: strings.Repeat("a", i+1), Name: "tides", Arguments: text})
		}
		return a
	}
	edited := func(edit func(*answer)) answer {
		a := turn("tool_calls", tideArguments)
		edit(&a)
		return a
	}
	whole := tideCase()
	cut := cutsOf([]textCase{whole}, 1)[0]
	for name, test := range map[string]struct {
		got        answer
		whole, cut verdict
	}{
		"other spelling":      {turn("tool_calls", `{"id": 1234567890123456789.0e1, "harbour": "\u0057ick"}`), right, right},
		"rounded number":      {turn("tool_calls", `{"harbour":"Wick","id":12345678901234567000}`), wrong, wrong},
		"number as a string":  {turn("tool_calls", `{"harbour":"Wick","id":"12345678901234567890"}`), wrong, wrong},
		"closed up":           {turn("length", `{"harbour":"Wi"}`), wrong, wrong},
		"twice":               {turn("tool_calls", tideArguments, tideArguments), wrong, wrong},
		"other name":          {edited(func(a *answer) { a.Calls[0].Name = "buoys" }), wrong, wrong},
		"unclosed at the cut": {turn("length", `{"harbour":"Wi`), lost, right},
		"unclosed as whole":   {turn("tool_calls", `{"harbour":"Wi`), raised, raised},
		"no call":             {turn("stop"), lost, right},
		"error":               {edited(func(a *answer) { a.err = errors.New("500") }), raised, raised},
		"other finish":        {turn("stop", tideArguments), textWrong, right},
		"leaked markup":       {edited(func(a *answer) { a.Text += "</tool_call>" }), textWrong, right},
		"other reasoning":     {edited(func(a *answer) { a.Reasoning = "Hm." }), textWrong, right},
		"id of a past call":   {edited(func(a *answer) { a.Calls[0].ID = "past" }), textWrong, right},
	} {
		if w, c := whole.judge(test.got), cut.judge(test.got); w != test.whole || c != test.cut {
			t.Errorf("%s: %s and, cut, %s; want %s and %s", name, w, c, test.whole, test.cut)
		}
	}
}

func TestCutsCoverTheText(t *testing.T) {
	var limits []int
	for _, c := range cutsOf([]textCase{tideCase()}, 4) {
		limits = append(limits, c.limit(10))
	}
	if want := []int{3, 5, 8, 10}; !slices.Equal(limits, want) {
		t.Errorf("limits %v, want %v", limits, want)
	}
}

func TestBodyKeepsTheRequest(t *testing.T) {
	for request, want := range map[string]string{
		`{"tool_choice":"none"}`: `{"tool_choice":"none","messages":[{"role":"user","content":"Help me with the harbour. CUE"}],` +
			`"model":"m","stream":false,"max_tokens":7}`,
		`{"max_completion_tokens":2,"stream_options":{},"messages":[{"role":"system"},{"role":"user","content":[]}]}`: `{"max_completion_tokens":7,` +
			`"messages":[{"role":"system"},{"role":"user","content":[{"text":"CUE","type":"text"}]}],"model":"m","stream":false,"max_tokens":7}`,
	} {
		if got, err := (textCase{Request: []byte(request)}).body("m", "CUE", false, 7); err != nil || string(got) != want {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestPlanSkipsWithAReason(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"qwen3/family.json": {Data: []byte(`{"id":"qwen3","stops":["<end>"]}`)},
		"cases.jsonl": {Data: []byte(`{"id":"a","parser":"qwen3","text":"Hi<end>"}` + "\r\n\r\n" + `{"id":"a","parser":"qwen3","chunks":[]}
			{"id":"b","parser":"qwen3","text":"Hi<end>more"}
			{"id":"c","parser":"other","text":"Hi"}`)},
	})
	if err != nil {
		t.Fatal(err)
	}
	plan, skipped, err := planCases(&options{files: []string{filepath.Join(dir, "cases.jsonl")}}, dir)
	want := map[string][]string{
		"it holds no model text":                {"a#2"},
		"the text goes on after a stop token":   {"b"},
		"there is no model of the family other": {"c"},
	}
	if err != nil || len(plan) != 1 || len(plan[0].cases) != 1 || !maps.EqualFunc(skipped, want, slices.Equal) {
		t.Errorf("got %v, %v, %v", plan, skipped, err)
	}
}

func TestSmallFamiliesShareARow(t *testing.T) {
	var results []result
	for family, cases := range map[string]int{"large": fewCases, "small": fewCases - 1, "tiny": 1} {
		results = append(results, slices.Repeat([]result{{textCase: textCase{Family: family}}}, cases)...)
	}
	if table := markdown([]string{alone}, results); !strings.Contains(table, "--:|\n| large | 10 | 10 |\n| 2 more families | 10 | 10 |\n| **All") {
		t.Errorf("got\n%s", table)
	}
}

func TestKnownFailuresMayOnlyShrink(t *testing.T) {
	results := []result{
		{textCase: textCase{ID: "good"}},
		{textCase{ID: "bad"}, map[string][len(ways)]play{defaultMode: {1: {verdict: lost}}}},
	}
	for list, want := range map[string]bool{"bad": true, "": false, "bad good": false, "bad gone": false} {
		if got := matchesKnown(io.Discard, strings.Fields(list), results, false); got != want {
			t.Errorf("with the list %q: %v, want %v", list, got, want)
		}
	}
}
