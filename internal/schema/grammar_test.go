package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// A case is the schema of a member, and what a grammar gets for it.
var loosenedCases = [][2]string{
	{`{"type":"str","minLength":1,"format":"uri","pattern":"a.c","description":"x"}`, `{"type":"string"}`},
	{`{"type":"string","pattern":"^[A-Z]{2}-\\d+$"}`, `{"type":"string","pattern":"^[A-Z]{2}-\\d+$"}`},
	{`{"type":"string","pattern":"^[^/]+$"}`, `{"type":"string"}`},
	{`{"type":"integer","minimum":1,"maximum":1e30,"nullable":true}`, `{"anyOf":[{"type":"integer","minimum":1},{"type":"null"}]}`},
	{`{"type":"object"}`, `{"type":"object","properties":{},"required":[],"additionalProperties":true}`},
	{`{"required":["b"],"properties":{"a":true}}`, `{"type":"object","properties":{"a":{},"b":{}},"required":["b"],"additionalProperties":false}`},
	{`{"type":"array","prefixItems":[{"type":"string"}],"maxItems":5000}`, `{"type":"array","items":{}}`},
	{`{"oneOf":[{"const":1},{"not":{}}]}`, `{}`},
	{`{"$ref":"https://example.com/a"}`, `{}`},
}

func toolOf(parameters string) *Tool {
	return NewTools(`[{"function":{"name":"f","parameters":` + parameters + `}}]`).All()[0]
}

func TestLoosened(t *testing.T) {
	for _, c := range loosenedCases {
		members, plain := toolOf(`{"properties":{"x":` + c[0] + `}}`).Members()
		if !plain || members[0].Schema != c[1] {
			t.Errorf("%s became %+v, want %s", c[0], members, c[1])
		}
	}
	want := `{"type":"object","properties":{"next":{"$ref":"#/$defs/d0"}},"required":[],"additionalProperties":false`
	if got := toolOf(`{"properties":{"next":{"$ref":"#"}}}`).Loosened(); got != want+`,"$defs":{"d0":`+want+"}}}" {
		t.Errorf("a recursive schema became %s", got)
	}
}

func TestReferencesDoNotMultiplyASchema(t *testing.T) {
	var members []string
	for i := range 1000 {
		members = append(members, fmt.Sprintf(`"m%d":{"$ref":"#/$defs/big"}`, i))
	}
	tool := toolOf(`{"properties":{` + strings.Join(members, ",") + `},"$defs":{"big":{"enum":["` + strings.Repeat("x", 50_000) + `"]}}}`)
	list, plain := tool.Members()
	size := 0
	for _, m := range list {
		size += len(m.Schema) + len(strings.Join(m.Words, ""))
	}
	if plain || size > 500_000 {
		t.Errorf("got members of %d bytes, plain %t", size, plain)
	}
}

// Whatever a client declares, a grammar gets JSON of a bounded size.
func FuzzLoosened(f *testing.F) {
	for _, c := range loosenedCases {
		f.Add(`{"properties":{"x":` + c[0] + `,"y":{"$ref":"#/properties/x"}}}`)
	}
	f.Fuzz(func(t *testing.T, parameters string) {
		if !jsonx.Valid([]byte(parameters)) || strings.Count(parameters, "[")+strings.Count(parameters, "{") > 200 {
			return
		}
		tool := toolOf(parameters)
		schemas := []string{tool.Loosened()}
		members, _ := tool.Members()
		for _, m := range members {
			schemas = append(schemas, m.Schema)
			tool.Parameters.Disputed([]byte(m.Key))
		}
		for _, schema := range schemas {
			if !jsonx.Valid([]byte(schema)) || len(schema) > 1<<20 {
				t.Fatalf("got %.300s", schema)
			}
		}
	})
}
