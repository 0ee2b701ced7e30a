package parsers

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

func quote(text string) string { return string(jsonx.AppendString(nil, text)) }

// A generator makes random values, each with its schema.
type generator struct {
	*rand.Rand
	awkward []string
}

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) text() string {
	var s strings.Builder
	for range g.IntN(6) {
		s.WriteString(g.pick(g.awkward...))
	}
	return s.String()
}

func (g generator) value(depth int) (value, schema string) {
	switch n := g.IntN(9); {
	case n == 0:
		return g.pick("0", "-7", "1.50", "2e-9", "98765432109876543210987654321"), `{"type": "number"}`
	case n == 1:
		return g.pick("true", "false", "null"), `{"type": ["boolean", "null"]}`
	case n == 2 && depth < 3:
		return g.object(depth + 1)
	case n == 3 && depth < 3:
		var values, schemas []string
		for range g.IntN(4) {
			value, schema := g.value(depth + 1)
			values, schemas = append(values, value), append(schemas, schema)
		}
		return "[" + strings.Join(values, ", ") + "]", `{"type": "array", "prefixItems": [` + strings.Join(schemas, ",") + "]}"
	}
	return quote(g.text()), g.pick(`{"type": "string"}`, `{"anyOf": [{"type": "integer"}, {"type": "string"}]}`)
}

func (g generator) object(depth int) (value, schema string) {
	var values, schemas []string
	for i := range g.IntN(4) {
		key := quote(g.pick("name", "arguments", "pier.no", "crane-id", "größe") + strings.Repeat("_", i))
		value, schema := g.value(depth)
		values, schemas = append(values, key+": "+value), append(schemas, key+": "+schema)
	}
	return "{" + strings.Join(values, ", ") + "}", `{"type": "object", "properties": {` + strings.Join(schemas, ",") + "}}"
}

func TestRandomCallsComeBackExactly(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		g := generator{rand.New(rand.NewPCG(2, 3)), []string{
			" ", "\n", "\t", "\r\n", "\x01", `"`, "'", `\`, `\n`, `\u12`, "<", ">", "</", "<|", "&amp;", "{", "}", "[", "]", ")", ",", ":", "`", "```\n",
			"007", "true", "null", "None", "é", "潮", "🌊", "｜", "word", w.think, w.thought + ".", w.eot + ".", w.valueEnd + "x", w.valueEnd[:len(w.valueEnd)/2] + "x", w.callEnd + w.close + "x",
		}}
		for range 300 {
			var tools []string
			expected, text := want{}, ""
			for i := range 1 + g.IntN(3) {
				name := g.pick("note", "dock.crane-status", "mcp__ops__v2") + strings.Repeat("x", i)
				arguments, parameters := g.object(0)
				tools = append(tools, fmt.Sprintf(`{"function": {"name": %q, "parameters": %s}}`, name, parameters))
				expected.calls = append(expected.calls, name, arguments)
			}
			if w.think != "" && g.IntN(2) == 0 {
				expected.reasoning = "\nIs 1 < 2? "
				text = w.think + expected.reasoning + w.thought
			}
			if g.IntN(2) == 0 {
				expected.text = " One [moment].\n"
				text += w.text(expected.text)
			}
			text += w.calls(expected.calls...) + g.pick("", "\n", w.eot)
			o := Options{Tools: schema.NewTools("[" + strings.Join(tools, ",") + "]"), Scope: AllCalls}
			got := parse(f, o, Normal, atRandom(text, g.Rand)...)
			if fault := got.audit(Normal); fault != "" {
				t.Errorf("%q: %s", text, fault)
			}
			if expected.check(t, text, got); t.Failed() {
				return
			}
		}
	})
}

var filledPattern = strings.NewReplacer("%", "note", "*", `"body"`, "&", "x", "?", "1", "^", "")

// Bytes from 0x80 in a fuzzer's script stand for pieces of the family's format, which it would take long to guess.
func expand(script string, w writer) string {
	call := w.calls("note", `{"body": "\u0000", "tags": ["\u0000"], "tree": {"size": 1}, "remark": "\u0000", "copies": 2}`)
	pieces := append(strings.Split(strings.ReplaceAll(call, `\u0000`, "\x00"), "\x00"),
		w.calls(oneNote...), w.calls("ping", "{}"), w.calls("hoist", hello), w.open, w.between, w.close, w.think, w.thought, w.say, w.said,
		w.eot, w.valueEnd, w.callEnd, "\n```\n", "`", "\r\n", "note", `{"name": "note", "arguments": `, `"{\"a\": `, `{"arguments": {}, `, "｜")
	for piece := range strings.SplitAfterSeq(w.calls("note", `{"input": {"to": "x"}, "copies": 1}`), ">") {
		pieces = append(pieces, piece)
	}
	pieces = append(pieces, "\n> ", "So. ", "So ", "{'a': (1,), b: '", "```json\n")
	for _, name := range slices.Sorted(maps.Keys(w.family.spec.Slips)) {
		for _, pattern := range w.family.spec.expand(w.family.spec.Slips[name]) {
			pieces = append(pieces, filledPattern.Replace(pattern))
		}
	}
	var text strings.Builder
	for _, c := range []byte(script) {
		if c < 0x80 {
			text.WriteByte(c)
		} else {
			text.WriteString(pieces[int(c-0x80)%len(pieces)])
		}
	}
	return text.String()
}

// checkTurn asserts what holds for any input. The bits of mode choose the options.
func checkTurn(t *testing.T, f *Family, mode uint8, text string) {
	o := withTools(Scope(mode & 3))
	o.InReasoning, o.Structured = mode&4 != 0, mode&24 == 24
	stop := Stop(mode >> 5 & 1)
	whole := parse(f, o, stop, text)
	random := rand.New(rand.NewPCG(uint64(mode), uint64(len(text))))
	for _, pieces := range [][]string{{text}, strings.Split(text, ""), atRandom(text, random)} {
		got := parse(f, o, stop, pieces...)
		if fault := got.audit(stop); fault != "" || got.String() != whole.String() {
			t.Fatalf("%s, mode %d, %q: %s\n  got %s\nwhole %s", f.ID(), mode, text, fault, got, whole)
		}
	}
	hasMarkup := strings.ContainsAny(text, "<[{〈") || strings.Contains(text, "call:") || strings.Contains(text, "thought\n")
	hasMarkup = hasMarkup || f.needsParentheses() && strings.Contains(text, "(")
	if !hasMarkup && string(whole.reasoning)+string(whole.text) != text {
		t.Fatalf("%s, mode %d: %q has no markup, and became %s", f.ID(), mode, text, whole)
	}
	if o.Scope == NoCalls && (len(whole.calls) > 0 || whole.err != nil) {
		t.Fatalf("%s, mode %d: %q may have no calls, and became %s", f.ID(), mode, text, whole)
	}
	if mode&64 != 0 {
		checkServedTurn(t, f, o, stop, text, random)
	}
}

// checkServedTurn gives the start of the text as the server's reasoning, and puts a server's call in the rest.
func checkServedTurn(t *testing.T, f *Family, o Options, stop Stop, text string, random *rand.Rand) {
	a := random.IntN(len(text) + 1)
	b := a + random.IntN(len(text)-a+1)
	serverCall := random.IntN(2) == 0
	run := func(cut func(string) []string) *turn {
		r := new(turn)
		p := f.NewParser(o, r)
		for i, part := range []string{text[:a], text[a:b], text[b:]} {
			if i == 2 && serverCall {
				p.ServerCall()
			}
			for _, piece := range cut(part) {
				if i == 0 {
					_ = p.FeedReasoning([]byte(piece))
				} else {
					_ = p.Feed([]byte(piece))
				}
			}
		}
		r.err = p.End(stop)
		return r
	}
	whole, got := run(func(s string) []string { return []string{s} }), run(func(s string) []string { return atRandom(s, random) })
	if fault := got.audit(stop); fault != "" || got.String() != whole.String() {
		t.Fatalf("%s, %+v, %q %q %v %q: %s\n  got %s\nwhole %s", f.ID(), o, text[:a], text[a:b], serverCall, text[b:], fault, got, whole)
	}
}

func TestRandomMarkup(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		random := rand.New(rand.NewPCG(5, 8))
		for range *scripts {
			var script []byte
			for range random.IntN(12) {
				c := byte(0x80 + random.IntN(0x80))
				if random.IntN(3) == 0 {
					const plain = " \n\r\\\"'{}[](),:;<x1"
					c = plain[random.IntN(len(plain))]
				}
				script = append(script, c)
			}
			checkTurn(t, f, uint8(random.IntN(256)), expand(string(script), w))
		}
	})
}

var scripts = flag.Int("scripts", 300, "random turns for each family in TestRandomMarkup")

var fuzzedEngine = flag.String("engine", "", "the one engine whose families FuzzParser takes")

func FuzzParser(f *testing.F) {
	families := slices.DeleteFunc(Families(), func(f *Family) bool {
		return *fuzzedEngine != "" && cmp.Or(f.spec.Arguments, "json") != *fuzzedEngine
	})
	if len(families) == 0 {
		f.Fatalf("no family has the engine %q", *fuzzedEngine)
	}
	index := map[string]uint8{}
	for i, family := range families {
		index[family.ID()] = uint8(i)
		f.Add(uint8(i), uint8(AllCalls)|128, "\x80a\x81b\x82c\x83")
		f.Add(uint8(i), uint8(AllCalls), "note(00='00'")
		f.Add(uint8(i), uint8(AllCalls), "It`s "+writerOf(family).calls(oneNote...))
	}
	for _, x := range loadFixtures(f) {
		if i, taken := index[x.Parser]; taken && !strings.HasPrefix(x.ID, x.Parser+"/") {
			f.Add(i, uint8(AllCalls), x.Text)
		}
	}
	f.Fuzz(func(t *testing.T, family, mode uint8, text string) {
		f := families[int(family)%len(families)]
		if mode&128 != 0 {
			text = expand(text[:min(len(text), 64)], writerOf(f))
		}
		checkTurn(t, f, mode, text)
	})
}
