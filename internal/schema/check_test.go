package schema

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolmend/toolmend/internal/jsonx"
)

func check(schema, arguments string) Result {
	return (&Tool{Parameters: &Node{source: []byte(schema)}}).Check([]byte(arguments))
}

// checkMember checks one value against one schema.
func checkMember(schema, value string) Result {
	return check(`{"properties":{"a b/c":`+schema+`},"$defs":{"n":{"type":"integer"}}}`, `{"a b/c":`+value+`}`)
}

func TestCallsThatReachNoSchema(t *testing.T) {
	tools := NewTools(`[{"function":{"name":"bare"}}]`)
	for _, c := range []struct {
		name, arguments string
		want            Result
	}{
		{"bare", ` {"a": 1} `, Valid}, {"other", `{}`, UnknownTool},
		{"bare", ``, InvalidJSON}, {"bare", `[]`, InvalidJSON}, {"bare", `{"a": NaN}`, InvalidJSON}, {"bare", `{"a": 1`, InvalidJSON},
	} {
		if got := tools.Find(c.name).Check([]byte(c.arguments)); got != c.want {
			t.Errorf("%s(%s): got %s", c.name, c.arguments, got)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct{ schema, valid, mismatch string }{
		{`{"type":"integer"}`, `2.0`, `"2"`},
		{`{"maximum":12345678901234567890}`, `12345678901234567890`, `12345678901234567891`},
		{`{"multipleOf":0.01}`, `19.99`, `19.999`},
		{`{"type":"string","nullable":true}`, `null`, `1`},
		{`{"enum":["a"],"nullable":true}`, `null`, `"b"`},
		{`{"$ref":"#/$defs/n","nullable":true}`, `null`, `"b"`},
		{`{"type":"string","nullable":false}`, `""`, `null`},
		{`{"const":{"nullable":true}}`, `{"nullable":true}`, `null`},
		{`{"required":["x"],"properties":{"x":{}},"additionalProperties":false}`, `{"x":null}`, `{"x":1,"y":1}`},
		{`{"allOf":[{"properties":{"x":{}}}],"unevaluatedProperties":false,"nullable":true}`, `{"x":1}`, `{"y":1}`},
		{`{"oneOf":[{"type":"integer"},{"minimum":1}]}`, `0`, `2`},
		{`{"pattern":"^\\p{L}{2}$","maxLength":2}`, `"\u00e9é"`, `"e1"`},
		{`{"patternProperties":{"^x":{"type":"null"}}}`, `{"y":1}`, `{"x":1}`},
		{`{"uniqueItems":true}`, `[[1],[-1]]`, `[1,1.0]`},
		{`{"items":[{"type":"string","format":"email"}]}`, `["nobody",1]`, `[1]`},
		{`{"minimum":1,"exclusiveMinimum":true}`, `2`, `1`},
		{`{"type":"string","properties":{"x":{"pattern":"^(?!a)"}}}`, `"a"`, `1`},
		{`{"enum":[` + repeat(`"zone%d"`, 20000) + `]}`, `"zone19999"`, `"zone"`},
	} {
		if valid, mismatch := checkMember(c.schema, c.valid), checkMember(c.schema, c.mismatch); valid != Valid || mismatch != Mismatch {
			t.Errorf("%.100s: %s is %s, and %s is %s", c.schema, c.valid, valid, c.mismatch, mismatch)
		}
	}
	if valid, mismatch := check(filters(4), tree(3, "1")), check(filters(4), tree(3, `"1"`)); valid != Valid || mismatch != Mismatch {
		t.Errorf("a small recursive union: %s and %s", valid, mismatch)
	}
}

// tree is a value for filters.
func tree(depth int, page string) string {
	if depth == 0 {
		return `{"op":3,"page":` + page + `}`
	}
	return fmt.Sprintf(`{"op":3,"l":%s,"r":%[1]s}`, tree(depth-1, page))
}

func nest(opener, inside, closer string, n int) string {
	return strings.Repeat(opener, n) + inside + strings.Repeat(closer, n)
}

// signs are arrays that differ, and to which the validator gives one hash.
func signs(n int) string {
	arrays := make([]string, n)
	for i := range arrays {
		arrays[i] = "[" + strings.NewReplacer("0", "1,", "1", "-1,").Replace(fmt.Sprintf("%012b", i)) + "0]"
	}
	return "[" + strings.Join(arrays, ",") + "]"
}

// unchecked are pairs of a schema and a value that are past a limit, or cannot be judged.
var unchecked = map[string][2]string{
	"unknown type":      {`{"type":"text"}`, `1`},
	"bad pattern":       {`{"type":"string","pattern":"("}`, `1`},
	"Infinity":          {`{"maximum":Infinity}`, `1`},
	"lost reference":    {`{"$ref":"#/nowhere"}`, `1`},
	"lookahead":         {`{"pattern":"^(?!a)"}`, `"a"`},
	"cycle":             {`{"$ref":"#/properties/a%20b~1c"}`, `1`},
	"dynamic reference": {`{"$dynamicAnchor":"x","items":{"$dynamicRef":"#x"}}`, `[[]]`},
	"recursive union":   {`{"anyOf":[` + repeat(`{"items":{"$ref":"#/properties/a%20b~1c"},"type":"array"}`, 4) + `]}`, nest("[", "1", "]", 40)},
	"long enum":         {`{"enum":[` + repeat(`1`, maxSchemaValues) + `]}`, `2`},
	"enum many times":   {`{"items":{"enum":[` + repeat(`%d`, 5000) + `]}}`, `[` + repeat(`4999`, 5000) + `]`},
	"costly pattern":    {`{"pattern":"(a?){900}b"}`, `"` + strings.Repeat("a", 100000) + `"`},
	"huge pattern":      {`{"pattern":"` + strings.Repeat(`\\pL{999}`, 100) + `"}`, `"a"`},
	"many subschemas":   {`{"anyOf":[` + repeat(`true`, maxSubschemas) + `]}`, `1`},
	"long paths":        {`{"properties":{"` + strings.Repeat("k", 10000) + `":{"anyOf":[` + repeat(`{}`, 1000) + `]}}}`, `1`},
	"deep schema":       {nest(`{"items":`, `{}`, `}`, maxSchemaDepth), `1`},
	"large schema":      {`{"title":"` + strings.Repeat("a", maxSchemaBytes) + `"}`, `1`},
	"hashes in schema":  {`{"required":` + signs(2000) + `}`, `1`},
	"hashes in call":    {`{"uniqueItems":true}`, signs(4000)},
	"huge exponent":     {`{"minimum":0}`, `1E999999999`},
	"in the schema":     {`{"minimum":1e-999999}`, `1`},
	"many digits":       {`{"type":"integer"}`, strings.Repeat("9", 1000)},
	"many values":       {`{}`, `[` + repeat(`1`, maxValues) + `]`},
	"large call":        {`{}`, `"` + strings.Repeat("a", MaxCheckedBytes) + `"`},
}

func TestUnchecked(t *testing.T) {
	for name, c := range unchecked {
		if got := checkMember(c[0], c[1]); got != Unchecked {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestNoReferenceIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "never.json")
	if err := os.WriteFile(file, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, ref := range []string{server.URL, "file://" + file, file} {
		for _, keyword := range []string{"$ref", "$schema"} {
			if got := check(fmt.Sprintf(`{%q:%q}`, keyword, ref), `{}`); got != Unchecked {
				t.Errorf("%s %s: got %s", keyword, ref, got)
			}
		}
	}
}

func heap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestCacheStaysWithinItsBytes(t *testing.T) {
	for name, body := range map[string]string{
		"subschemas": `"anyOf":[` + repeat(`{"nullable":true,"minimum":%d}`, 100) + `]`,
		"enum":       `"enum":[` + repeat(`{"a":%d}`, 400) + `]`,
		"pattern":    `"pattern":"^\\pL{40}a{900}$"`,
	} {
		c, before := newCache(), heap()
		source := func(i int) []byte { return fmt.Appendf(nil, `{"title":"%d",%s}`, i, body) }
		first := c.compiled(source(0))
		for i := 1; c.entries.Len() == i; i++ {
			if first == nil || c.compiled(source(0)) != first || c.compiled(source(i)) == nil {
				t.Fatalf("%s: schema %d was refused, or put out the one in use", name, i)
			}
		}
		if held := heap() - before; held > cacheBytes || c.bytes > cacheBytes {
			t.Errorf("%s: the cache counts %d bytes and holds %d", name, c.bytes, held)
		}
	}
}

const edits = `{"type":"object","required":["path","edits"],"additionalProperties":false,"properties":{
	"path":{"type":"string","description":"The file to change."},"mode":{"enum":["dry","write"]},"text":{"type":"string"},
	"edits":{"type":"array","items":{"type":"object","required":["line","new"],
		"properties":{"line":{"type":"integer","minimum":1},"new":{"anyOf":[{"type":"string"},{"type":"null"}]}}}}}}`

func editCall(size int) string {
	return `{"path":"/home/ann/src/main.go","mode":"write","edits":[` + repeat(`{"line":1%d,"new":"return errors.New(\"no\")"}`, max(1, (size-56)/48)) + `]}`
}

func TestChecksShareASchema(t *testing.T) {
	var all sync.WaitGroup
	for _, size := range []int{200, 200, 200, 20000, 1 << 20} {
		all.Go(func() {
			if got := check(edits, editCall(size)); got != Valid {
				t.Errorf("%d bytes: got %s", size, got)
			}
		})
	}
	all.Wait()
}

func BenchmarkCheck(b *testing.B) {
	for _, size := range []int{200, 10_000, 100_000, 1_000_000} {
		tool, call := &Tool{Parameters: &Node{source: []byte(edits)}}, []byte(editCall(size))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(len(call)))
			for b.Loop() {
				tool.Check(call)
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for name, source := range map[string]string{"usual": edits, "largest": `{"properties":{` + repeat(`"f%d":{"type":"string"}`, maxSubschemas-2) + `}}`} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if compile([]byte(source)).schema == nil {
					b.Fatal("refused")
				}
			}
		})
	}
}

func BenchmarkGivingUp(b *testing.B) {
	for name, c := range unchecked {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				checkMember(c[0], c[1])
			}
		})
	}
}

// A verdict is the one that the validator gives when it is used plainly.
func FuzzCheck(f *testing.F) {
	f.Add(edits, editCall(200))
	f.Add(filters(4), tree(2, "1e3"))
	f.Add(wide, `{"tree":[{"const":true}],"pair":["a",1]}`)
	f.Add(`{"if":{"propertyNames":{"pattern":"^a"}},"then":{"dependentRequired":{"a":["b"]}},"unevaluatedProperties":{"contains":{"const":1},"uniqueItems":true}}`, `{"a":[1,2]}`)
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		if !strings.HasPrefix(schema, "{") || !jsonx.Valid([]byte(schema)) {
			return
		}
		got := check(schema, arguments)
		adapted := strings.Contains(schema, "nullable") || strings.Contains(schema, "format")
		if got != Valid && got != Mismatch || adapted || strings.ToValidUTF8(schema+arguments, "") != schema+arguments {
			return
		}
		doc, _ := jsonschema.UnmarshalJSON(strings.NewReader(schema))
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(arguments))
		c := jsonschema.NewCompiler()
		c.UseLoader(nil)
		_ = c.AddResource(schemaURL, doc)
		if plain, err := c.Compile(schemaURL); err == nil && (plain.Validate(value) == nil) != (got == Valid) || !json.Valid([]byte(arguments)) {
			t.Errorf("got %s", got)
		}
	})
}
