package rewrite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/parsers"
)

// A fixture is a line of a testdata file: raw model text or a server's chunks, with the right result.
type fixture struct{ gjson.Result }

func loadFixtures(t *testing.T, patterns ...string) (all []fixture) {
	t.Helper()
	for _, pattern := range patterns {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, file := range files {
			data, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for line := range bytes.Lines(data) {
				all = append(all, fixture{gjson.ParseBytes(line)})
			}
		}
	}
	return all
}

func (f fixture) request(streamed bool) string {
	members := []string{`"tools":null`}
	f.Get("request").ForEach(func(key, value gjson.Result) bool {
		members = append(members, key.Raw+":"+value.Raw)
		return true
	})
	return request(streamed, members...)
}

func sameJSON(a, b string) bool {
	var values [2]any
	for i, doc := range []string{a, b} {
		d := json.NewDecoder(strings.NewReader(doc))
		if d.UseNumber(); !json.Valid([]byte(doc)) || d.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

// whole returns the turn without a last call that was cut.
func (t turn) whole() turn {
	if n := len(t.calls); n > 0 && t.finish != "tool_calls" && !json.Valid([]byte(t.calls[n-1].arguments)) {
		t.calls = t.calls[:n-1]
	}
	return t
}

func (f fixture) check(t *testing.T, got turn) {
	t.Helper()
	words := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	want, calls := f.Get("want"), f.Get("want.calls").Array()
	right := words(got.text) == words(want.Get("content").Str) && words(got.reasoning) == words(want.Get("reasoning").Str) &&
		got.finish == want.Get("finish").Str && slices.EqualFunc(got.whole().calls, calls, func(c toolCall, w gjson.Result) bool {
		return c.name == w.Get("name").Str && sameJSON(c.arguments, w.Get("arguments").Raw) && !strings.Contains(f.Get("request.messages").Raw, quote(c.id))
	})
	if !right {
		t.Fatalf("got %v\nwant %s", got, want.Raw)
	}
}

func cuttings(s string, random *rand.Rand) (all [][]string) {
	runes := []rune(s)
	for _, size := range []int{1, 2, 3, 5, 8, 13, len(runes) + 1} {
		all = append(all, cutEvery(s, size))
	}
	for i := 1; i < len(runes); i++ {
		all = append(all, []string{string(runes[:i]), string(runes[i:])})
	}
	for range 5 {
		var pieces []string
		for rest := runes; len(rest) > 0; {
			n := min(1+random.IntN(24), len(rest))
			pieces, rest = append(pieces, string(rest[:n])), rest[n:]
		}
		all = append(all, pieces)
	}
	return all
}

func TestEveryFamilyUnderEveryCutting(t *testing.T) {
	covered := map[*parsers.Family]bool{}
	for _, f := range loadFixtures(t, "../parsers/testdata/formats/*.jsonl", "../parsers/testdata/*.jsonl") {
		covered[parsers.Lookup(f.Get("parser").Str)] = true
		t.Run(f.Get("id").Str, func(t *testing.T) {
			t.Parallel()
			plan := newPlan(t, "MODE=reparse", "SPLIT_REASONING=true", "RETRIES=0", "PARSER="+f.Get("parser").Str)
			raw, reason, streamed := f.Get("text").Str, f.Get("finish").Str, f.request(true)
			unstreamed := newRig(t, plan, Chat, f.request(false)).answer(200, completion(`"content":`+quote(raw), reason)).result(t)
			f.check(t, unstreamed)
			for _, pieces := range cuttings(raw, rand.New(rand.NewPCG(1, uint64(len(raw))))) {
				got := newRig(t, plan, Chat, streamed).stream(slices.Concat([]string{role}, each(pieces, text), []string{finish(reason), usage(9), done})...).result(t)
				if got.whole().String() != unstreamed.String() || got.tokens != 9 {
					t.Fatalf("cut as %q:\n got %v\nwant %v", pieces, got, unstreamed)
				}
			}
		})
	}
	for _, family := range parsers.Families() {
		if !covered[family] {
			t.Errorf("%s has no fixtures", family.ID())
		}
	}
}

func TestReportedDeltas(t *testing.T) {
	for _, f := range loadFixtures(t, "testdata/reported-deltas*.jsonl") {
		t.Run(f.Get("id").Str, func(t *testing.T) {
			var wire string
			for _, c := range f.Get("chunks").Array() {
				wire += choice(c.Raw[1 : len(c.Raw)-1])
			}
			if f.Get("done").Bool() {
				wire += usage(9) + done
			}
			plan := newPlan(t, "RETRIES=0", "PARSER="+cmp.Or(f.Get("parser").Str, "none"))
			for _, size := range []int{1, 7, len(wire)} {
				f.check(t, newRig(t, plan, Chat, f.request(true)).stream(cutEvery(wire, size)...).result(t))
			}
		})
	}
}
