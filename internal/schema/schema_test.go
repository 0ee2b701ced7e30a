package schema

import (
	"strconv"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/internal/jsonx"
)

func parameters(schema string) *Node {
	return NewTools(`[{"function":{"name":"f","parameters":` + schema + `}}]`).Find("f").Parameters
}

// walk follows a path such as "a/0/b".
func walk(n *Node, path string) *Node {
	for step := range strings.SplitSeq(path, "/") {
		if len(step) == 1 && '0' <= step[0] && step[0] <= '9' {
			n = n.Item(int(step[0] - '0'))
		} else {
			n = n.Property([]byte(step))
		}
	}
	return n
}

const wide = `{"properties":{
	"list":{"type":["Integer","null"]}, "enum":{"enum":["a",1]}, "const":{"const":true}, "typed enum":{"type":"string","enum":[1]},
	"any":{"anyOf":[{"type":"string"},{"$ref":"#/$defs/a~1b%20c"}]}, "open":{"oneOf":[{"type":"number"},{}]},
	"all":{"allOf":[{"description":"x"},{"type":"boolean"}]}, "nullable":{"type":"number","nullable":true},
	"tree":{"items":{"$ref":"#"}}, "loop":{"$ref":"#/properties/loop"}, "far":{"$ref":"http://example.com/s"},
	"pair":{"prefixItems":[{"type":"string"}],"items":{"type":"number"}}, "map":{"additionalProperties":{"type":"integer"}},
	"union":{"anyOf":[{"properties":{"v":{"type":"string"}}},{"properties":{"v":{"type":"array"}}}]}, "a.b*":{"type":"number"},
	"by index":{"$ref":"#/properties/any/anyOf/0"}},
	"$defs":{"a/b c":{"type":"object"}}}`

func TestTypes(t *testing.T) {
	for path, want := range map[string]Types{
		"list": Number | Null, "enum": String | Number, "const": Boolean, "typed enum": String, "any": String | Object, "open": 0,
		"all": Boolean, "nullable": Number | Null, "tree": Array, "tree/0/tree/3/const": Boolean, "loop": 0, "far": 0,
		"pair/0": String, "pair/1": Number, "map/key": Number, "union/v": String | Array, "a.b*": Number, "by index": String, "none/0/x": 0,
	} {
		if got := walk(parameters(wide), path).Types(); got != want {
			t.Errorf("%s: got %06b, want %06b", path, got, want)
		}
	}
}

func TestFind(t *testing.T) {
	tools := NewTools(`[{"function":{"name":"get"}},{"function":{"name":"get_2"}},{"type":"custom"},{"function":{"name":"a.b"}},
{"function":{"name":"prune"}},{"function":{"name":"Prune"}}]`)
	for name, want := range map[string]string{
		"get": "get", "get_2": "get_2", "get_3": "get", "get\n": "get", "\tget": "get", "get<|channel|>x": "get", "functions.get_2:7": "get_2",
		"functions_get_2": "get_2", "functions.a.b:0": "a.b", "Get": "get", "GET-2": "get_2", "getget": "get", "getjson": "get", "get_json": "",
		"get</arg_value>": "get", `get" string="true`: "get", "get<arg_key>a</arg_key>": "", "get<|sep|>{}": "",
		"prune": "prune", "Prune": "Prune", "PRUNE": "", "get2": "", "ge": "", "": "",
	} {
		got := ""
		if tool := tools.Find(name); tool != nil {
			got = tool.Name
		}
		if got != want {
			t.Errorf("%q means %q, want %q", name, got, want)
		}
	}
	if only := tools.Only([]string{"a.b"}); only.Find("get") != nil || !only.HasPrefix("a.") {
		t.Error("Only keeps the wrong tools")
	}
}

// Any schema can be walked, to an end, and gives the same answer twice.
func FuzzSchema(f *testing.F) {
	f.Add(wide, "tree/0/any")
	f.Fuzz(func(t *testing.T, schema, path string) {
		if !jsonx.Valid([]byte(schema)) {
			return
		}
		root := parameters(schema)
		if first := walk(root, path).Types(); first != walk(root, path).Types() || first >= Array<<1 {
			t.Fatalf("types %b", first)
		}
	})
}

func TestLoosePlaces(t *testing.T) {
	const pier = `{"type":"object","properties":{"pier":{"type":"integer"},"deep":{"properties":{"n":{"type":"integer"}}}}}`
	for schema, want := range map[string]bool{
		pier: false,
		`{"anyOf":[` + pier + `,{"type":"null"}]}`:                                 false,
		`{"anyOf":[` + pier + `,` + pier + `]}`:                                    false,
		`{"anyOf":[` + pier + `,{"additionalProperties":false}]}`:                  false,
		`{"allOf":[` + pier + `,{"type":"object"}]}`:                               false,
		`{"allOf":[` + pier + `],"oneOf":[{"required":["a"]},{"required":["b"]}]}`: false,
		`{"anyOf":[` + pier + `,{"type":"object"}]}`:                               true,
		`{"anyOf":[` + pier + `,true]}`:                                            true,
		`{"oneOf":[` + pier + `,{"properties":{"quay":{}}}]}`:                      true,
		`{"anyOf":[` + pier + `,{"additionalProperties":{"type":"string"}}]}`:      true,
		`{"anyOf":[` + pier + `,{"$ref":"https://example.com/s"}]}`:                true,
	} {
		for _, path := range []string{"pier", "deep/n"} {
			if n := walk(parameters(schema), path); n.Loose() != want || n.Types() != Number {
				t.Errorf("%s in %s: loose %t, types %06b", path, schema, n.Loose(), n.Types())
			}
		}
	}
	if !walk(parameters(`{"anyOf":[{"items":{"type":"integer"}},{"type":"array"}]}`), "0").Loose() {
		t.Error("an element that one branch leaves free is not loose")
	}
}

// repeat joins n copies of a format, in which %d counts.
func repeat(format string, n int) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(format, "%d", strconv.Itoa(i))
	}
	return strings.Join(parts, ",")
}

// filters is a recursive union of n operators.
func filters(n int) string {
	return `{"anyOf":[` + repeat(`{"$ref":"#/$defs/op%d"}`, n) + `],"$defs":{` +
		repeat(`"op%d":{"type":"object","properties":{"op":{"const":%d},"l":{"$ref":"#"},"r":{"$ref":"#"},"page":{"type":"integer"}}}`, n) + `}}`
}

func TestLargeSchemasAreReadInFewSteps(t *testing.T) {
	const page = `"page":{"type":"integer"}`
	for name, c := range map[string]struct{ schema, path string }{
		"required":   {`{"properties":{` + page + `},"required":[` + repeat(`"f%d"`, 50000) + `]}`, "page"},
		"properties": {`{"properties":{` + repeat(`"f%d":{}`, 50000) + `,` + page + `}}`, "page"},
		"enum":       {`{"properties":{"page":{"enum":[` + repeat(`1`, 500000) + `]}}}`, "page"},
		"union":      {filters(2000), strings.Repeat("l/r/r/", 80) + "page"},
	} {
		root := parameters(c.schema)
		got := walk(root, c.path).Types()
		if steps := newDocument(root.source).steps - root.doc.steps; got != Number || steps > 8*len(c.schema) {
			t.Errorf("%s: types %06b after %d steps for %d bytes", name, got, steps, len(c.schema))
		}
	}
}

func TestPastALimitAPlaceHasNoSchema(t *testing.T) {
	root := parameters(`{"properties":{"a":{"anyOf":[` + repeat(`{"type":"integer"}`, maxEntries/4) + `,{"type":"string"}]}}}`)
	if got := walk(root, "a").Types(); got != 0 || len(root.doc.fragments) > maxEntries/entriesPerFragment {
		t.Errorf("types %06b from %d fragments", got, len(root.doc.fragments))
	}
	root = parameters(`{"anyOf":[{"additionalProperties":{"type":"integer"}},{"type":"null"}]}`)
	for i := range baseSteps {
		if root.Property(strconv.AppendInt(nil, int64(i), 10)).Types() != Number {
			t.Fatalf("a long call used up the steps at its member %d", i)
		}
	}
}
