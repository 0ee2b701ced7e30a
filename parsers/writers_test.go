package parsers

import (
	"strings"
	"testing"
)

// A writer has the pieces of a family's "write", from which the tests put turns together.
type writer struct {
	family               *Family
	open, between, close string // around and between calls
	think, thought       string // around reasoning
	say, said            string // around text, in a format that frames it
	eot                  string

	valueEnd string // the closer of a raw value, or "" in a format without them
	callEnd  string // what follows the last value
}

func writerOf(f *Family) writer {
	f.tables.Do(f.buildTables)
	spec, l := f.spec.Write, f.Layout("note", 0)
	w := writer{family: f, open: l.Open, between: l.Between, close: l.Close, eot: spec.End, valueEnd: f.quote, callEnd: l.After}
	w.think, w.thought, _ = strings.Cut(spec.Reasoning, "{text}")
	w.say, w.said, _ = strings.Cut(spec.Text, "{text}")
	if f.tagged {
		_, after, _ := strings.Cut(strings.ReplaceAll(spec.Argument, "{key}", "body"), "{value}")
		w.valueEnd = strings.TrimSpace(after)
		w.callEnd = after[len(upTo(after, w.valueEnd)):] + l.After
	}
	return w
}

func (w writer) calls(namesAndArguments ...string) string {
	var calls []exampleCall
	for i := 0; i < len(namesAndArguments); i += 2 {
		calls = append(calls, exampleCall{namesAndArguments[i], jsonText(namesAndArguments[i+1])})
	}
	return w.family.writeCalls(calls)
}

func (w writer) text(text string) string { return w.say + text + w.said }

const m3 = "]<]minimax[>["

const toolList = `[
	{"function": {"name": "note", "parameters": {"type": "object", "required": ["body"], "properties": {
		"body": {"type": "string"}, "to": {"type": "string"}, "copies": {"type": "integer"},
		"remark": {"type": ["string", "null"]}, "code": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
		"tags": {"type": "array", "items": {"type": "string"}}, "tree": {"$ref": "#/$defs/tree"}},
		"$defs": {"tree": {"type": "object", "properties": {"label": {"enum": ["1", "2"]}, "size": {"oneOf": [{"type": "number"}]},
			"branches": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}}}}},
	{"function": {"name": "ping"}}]`

func withTools(scope Scope) Options { return Options{Tools: NewTools(toolList), Scope: scope} }

// forEachFamily leaves out a family that marks no call, since its calls cannot follow text. Its fixtures and the fuzzer cover it.
func forEachFamily(t *testing.T, test func(*testing.T, *Family, writer)) {
	for _, f := range Families() {
		if w := writerOf(f); len(f.markers[section])+len(f.markers[header])+len(f.markers[message]) > 0 {
			t.Run(f.ID(), func(t *testing.T) {
				t.Parallel()
				test(t, f, w)
			})
		}
	}
}
