package parsers

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/schema"
)

// A turn is what a parser made of a text. It is a Sink that checks the Sink's contract.
type turn struct {
	reasoning, text []byte
	calls           []recordedCall
	err             error
	misuse          string
}

type recordedCall struct {
	Call
	arguments []byte
	ended     bool
}

func (r *turn) open() bool { return len(r.calls) > 0 && !r.calls[len(r.calls)-1].ended }

func (r *turn) expect(ok bool, what string) {
	if !ok && r.misuse == "" {
		r.misuse = what
	}
}

func (r *turn) Reasoning(text []byte) {
	r.expect(len(text) > 0, "empty reasoning")
	r.reasoning = append(r.reasoning, text...)
}

func (r *turn) Text(text []byte) {
	r.expect(len(text) > 0 && !r.open(), "text that is empty or inside a call")
	r.text = append(r.text, text...)
}

func (r *turn) CallStart(call Call) {
	r.expect(call.Name != "" && !r.open(), "a call without a name or inside a call")
	r.calls = append(r.calls, recordedCall{Call: call})
}

func (r *turn) Arguments(json []byte) {
	if r.expect(len(json) > 0 && r.open(), "arguments that are empty or outside a call"); r.open() {
		last := &r.calls[len(r.calls)-1]
		last.arguments = append(last.arguments, json...)
	}
}

func (r *turn) CallEnd() {
	if r.expect(r.open(), "an end outside a call"); r.open() {
		r.calls[len(r.calls)-1].ended = true
	}
}

// String shows all that must not depend on the chunking, which is not how much of a cut call went out.
func (r *turn) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "reasoning %q text %q error %v", r.reasoning, r.text, r.err)
	for _, c := range r.calls {
		if c.ended {
			fmt.Fprintf(&s, " call %+v %s", c.Call, c.arguments)
		}
	}
	return s.String()
}

// audit returns how the turn breaks the package's contract, or "".
func (r *turn) audit(stop Stop) string {
	for _, c := range r.calls {
		r.expect(len(c.arguments) > 0 && c.arguments[0] == '{', "arguments that are no object")
		r.expect(json.Valid(c.arguments) == c.ended, fmt.Sprintf("arguments %s with ended = %v", c.arguments, c.ended))
	}
	r.expect(!r.open() || stop == Cut || r.err != nil, "an open call at a normal stop, and no error")
	r.expect(stop == Normal || !errors.Is(r.err, ErrBrokenCall), "a broken call in a cut turn")
	return r.misuse
}

// wholeCharacters fails a turn if a slice ends inside a character.
type wholeCharacters struct{ *turn }

func (w wholeCharacters) check(p []byte) []byte {
	w.expect(utf8.Valid(p), "a slice that is not whole characters")
	return p
}

func (w wholeCharacters) Reasoning(text []byte) { w.turn.Reasoning(w.check(text)) }
func (w wholeCharacters) Text(text []byte)      { w.turn.Text(w.check(text)) }
func (w wholeCharacters) Arguments(json []byte) { w.turn.Arguments(w.check(json)) }

// parse feeds the pieces through one buffer, which it spoils after each, as a reused read buffer would be.
func parse(f *Family, o Options, stop Stop, pieces ...string) *turn {
	r := new(turn)
	var sink Sink = r
	if !slices.ContainsFunc(pieces, func(piece string) bool { return !utf8.ValidString(piece) }) {
		sink = wholeCharacters{r}
	}
	p := f.NewParser(o, sink)
	var buf []byte
	for _, piece := range pieces {
		buf = append(buf[:0], piece...)
		_ = p.Feed(buf) // End repeats the error
		clear(buf)
	}
	r.err = p.End(stop)
	r.expect(p.Held() == 0, "bytes held after the end")
	return r
}

func bySize(text string, size int) (pieces []string) {
	for piece := range slices.Chunk([]rune(text), size) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

// atRandom cuts text anywhere, also inside characters.
func atRandom(text string, random *rand.Rand) (pieces []string) {
	for limit := 1 + random.IntN(24); text != ""; {
		n := min(len(text), 1+random.IntN(limit))
		pieces, text = append(pieces, text[:n]), text[n:]
	}
	return pieces
}

func chunkings(text string, stride int) (all [][]string) {
	for _, size := range []int{1, 2, 3, 5, 8, 13} {
		all = append(all, bySize(text, size))
	}
	for i := range text {
		if i%stride == 0 {
			all = append(all, []string{text[:i], text[i:]})
		}
	}
	random := rand.New(rand.NewPCG(1, uint64(len(text))))
	for range 8 {
		all = append(all, atRandom(text, random))
	}
	return all
}

// parseEveryWay returns the result for the whole text, and fails unless every chunking gives the same.
func parseEveryWay(t *testing.T, f *Family, o Options, stop Stop, text string, stride int) *turn {
	t.Helper()
	whole := parse(f, o, stop, text)
	if fault := whole.audit(stop); fault != "" {
		t.Fatalf("%q: %s", text, fault)
	}
	want := whole.String()
	for _, pieces := range chunkings(text, stride) {
		got := parse(f, o, stop, pieces...)
		if fault := got.audit(stop); fault != "" || got.String() != want {
			t.Fatalf("%q: %s\n  got %s\nwhole %s", pieces, fault, got, whole)
		}
	}
	return whole
}

// A fixture is a line of a file in testdata.
type fixture struct {
	ID, Parser, Text, Finish string
	Request                  json.RawMessage
	Want                     struct {
		Reasoning, Content string
		Calls              []struct {
			Name      string
			Arguments json.RawMessage
		}
	}
}

func loadFixtures(t testing.TB) (all []fixture) {
	t.Helper()
	top, _ := filepath.Glob("testdata/*.jsonl")
	formats, _ := filepath.Glob("testdata/formats/*.jsonl")
	for _, file := range append(top, formats...) {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var x fixture
			if err := json.Unmarshal(line, &x); err != nil || Lookup(x.Parser) == nil {
				t.Fatalf("%s: %v: %s", file, err, line)
			}
			all = append(all, x)
		}
	}
	return all
}

// options are those that the proxy chooses for the request in reparse mode.
func (x fixture) options() Options {
	request := gjson.ParseBytes(x.Request)
	o := Options{Tools: schema.NewTools(request.Get("tools").Raw), Structured: request.Get("response_format").Exists()}
	if request.Get("tools.0").Exists() && request.Get("tool_choice").Str != "none" {
		o.Scope = AllCalls
	}
	o.InReasoning = Lookup(x.Parser).OpensReasoning(Prompt{
		Model: "test-model", Server: "generic", TemplateKwargs: request.Get("chat_template_kwargs").Raw,
		AfterToolResult: request.Get("messages|@reverse|0.role").Str == "tool",
	})
	return o
}

func (x fixture) stop() Stop {
	if x.Finish == "length" {
		return Cut
	}
	return Normal
}

func sameJSON(a, b []byte) bool {
	var values [2]any
	for i, data := range [][]byte{a, b} {
		d := json.NewDecoder(bytes.NewReader(data))
		if d.UseNumber(); d.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

func sameWords(got []byte, want string) bool {
	return slices.Equal(strings.Fields(string(got)), strings.Fields(want))
}

func TestFixtures(t *testing.T) {
	for _, x := range loadFixtures(t) {
		t.Run(x.ID, func(t *testing.T) {
			t.Parallel()
			got := parseEveryWay(t, Lookup(x.Parser), x.options(), x.stop(), x.Text, 1)
			calls := slices.DeleteFunc(slices.Clone(got.calls), func(c recordedCall) bool { return !c.ended })
			if gjson.GetBytes(x.Request, "parallel_tool_calls").Type == gjson.False {
				calls = calls[:min(1, len(calls))]
			}
			ok := got.err == nil && len(calls) == len(x.Want.Calls) &&
				sameWords(got.text, x.Want.Content) && sameWords(got.reasoning, x.Want.Reasoning)
			for i := 0; ok && i < len(calls); i++ {
				ok = calls[i].Name == x.Want.Calls[i].Name && sameJSON(calls[i].arguments, x.Want.Calls[i].Arguments)
			}
			if !ok {
				t.Errorf("%q\n got %s\nwant %s", x.Text, got, x.Want)
			}
		})
	}
}

func TestEveryFamilyHasFixtures(t *testing.T) {
	fixtures := loadFixtures(t)
	for _, f := range Families() {
		if !slices.ContainsFunc(fixtures, func(x fixture) bool { return x.Parser == f.ID() && len(x.Want.Calls) > 0 }) {
			t.Errorf("no fixture in testdata has a call in the format of %s", f.ID())
		}
	}
}
