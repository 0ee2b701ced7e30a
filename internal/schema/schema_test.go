package schema

import (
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
	tools := NewTools(`[{"function":{"name":"get"}},{"function":{"name":"get_2"}},{"type":"custom"},{"function":{"name":"a.b"}}]`)
	for name, want := range map[string]string{
		"get": "get", "get_2": "get_2", "get_3": "get", "get\n": "get", "\tget": "get", "get<|channel|>x": "get", "functions.get_2:7": "get_2",
		"functions_get_2": "get_2", "functions.a.b:0": "a.b", "Get": "", "get2": "", "ge": "", "": "",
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
