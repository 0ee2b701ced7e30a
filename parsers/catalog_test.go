package parsers

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const own = `version: 1
id: own
aliases: [own_xml]
models: [Qwen3_Own]
arguments: tags
markers:
  section: '<calls>'
  header: '<call to = * >'
  argument: '<arg key = * >'
  value_close: '</arg>'
  call_close: '</call>'
  section_close: '</calls>'
write:
  calls: '<calls>{calls}</calls>'
  call: '<call to="{name}">{arguments}</call>'
  argument: '<arg key="{key}">{value}</arg>'
examples:
  - text: '<calls><call to="tide_table"><arg key="days">3</arg></call></calls>'
    calls: [{name: tide_table, arguments: {days: 3}}]
`

func compiled(t *testing.T, texts ...string) *Catalog {
	t.Helper()
	var files []File
	for _, text := range texts {
		files = append(files, File{"own.yaml", []byte(text)})
	}
	c, err := Compile(files...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestExamples(t *testing.T) {
	for _, f := range Families() {
		if n, err := f.Check(); err != nil || n == 0 {
			t.Errorf("%s has %d examples: %v", f.ID(), n, err)
		}
	}
}

func TestBuiltinFilesCompileAsAnyOthers(t *testing.T) {
	var files []File
	for _, f := range Families() {
		files = append(files, f.file)
	}
	c, err := Compile(files...)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range Families() {
		if whole := c.Lookup(f.ID()).naming; !reflect.DeepEqual(f.naming, whole) || f.file.Name != "formats/"+f.ID()+".yaml" {
			t.Errorf("%s has %+v up to its priority, and %+v in all", f.file.Name, f.naming, whole)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	windows := strings.ReplaceAll(string(Lookup("qwen3_coder").file.Data), "\n", "\r\n")
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{windows, "\uFEFF" + windows, strings.ReplaceAll(windows, "\r\n", "\r"), string(wide)} {
		if got := compiled(t, text).Lookup("qwen3_coder"); !reflect.DeepEqual(got.spec.Examples, Lookup("qwen3_coder").spec.Examples) {
			t.Errorf("%.30q has the examples %+v", text, got.spec.Examples)
		}
	}
}

func TestOwnFamily(t *testing.T) {
	c := compiled(t, own)
	f := c.Lookup("OWN-XML")
	if f == nil || c.Detect("org/qwen3-own-7b") != f || c.Detect("qwen3-8b") != Lookup("qwen3") || Lookup("own") != nil {
		t.Fatal("the family is not found in its catalog alone, before the built-in ones")
	}
	if n, err := f.Check(); n != 1 || err != nil {
		t.Errorf("%d examples: %v", n, err)
	}
}

func TestReplacingAndExtending(t *testing.T) {
	c := compiled(t,
		"version: 1\nid: child\nextends: qwen3\naliases: [laguna]\nmarkers: {think_open: []}",
		"version: 1\nid: qwen3\nextends: qwen3\nmarkers: {end_of_turn: '50%% ##done'}\n---\n")
	if len(c.Families()) != len(Families())+1 || c.Lookup("hermes") != nil || c.Lookup("laguna") != c.Lookup("child") {
		t.Error("the built-in family or alias has stayed")
	}
	const text = `<think>a</think><tool_call>{"name": "ping"}</tool_call>50% #done`
	ping := []string{"ping", "{}"}
	rule{name: "replaced", input: text, want: want{reasoning: "a", calls: ping}}.run(t, c.Lookup("qwen3"))
	rule{name: "its child", input: text, want: want{text: "<think>a</think>", calls: ping}}.run(t, c.Lookup("child"))
	rule{name: "built-in", input: text, want: want{reasoning: "a", text: "50% #done", calls: ping}}.run(t, Lookup("qwen3"))
}

func TestMistakesNameTheirLine(t *testing.T) {
	for _, x := range [][3]string{
		{"version: 1\n", "", `1: the file needs "version: 1"`},
		{"version: 1", "new_key: 1\nversion: 2", "2: version 2 needs a newer toolmend"},
		{"id: own", "id: a b", `2: "a b" is no id or alias`},
		{"id: own", "id: own\nid: other", `3: mapping key "id" already defined`},
		{"id: own", "id: own\nextends: nobody", `3: there is no family "nobody"`},
		{"id: own", "id: own\nextends: own", `3: there is no family "own"`},
		{"id: own", "id: own\nsignature: '('", "3: error parsing regexp"},
		{"id: own", "id: own\npriority: high", "3: this key does not take the str `high`"},
		{"id: own", "id: own\nreasoning:\n  by_model:\n    - a: never\n    - b: on", `6: "on" is not one of`},
		{"id: own", "id: own\nnames: other", `3: "other" is not one of ["dot_call"`},
		{"[own_xml]", "[O-WN]", `3: the name "O-WN" is also in own.yaml`},
		{"[own_xml]", "[qwen3]", `3: "qwen3" is a built-in family`},
		{"[Qwen3_Own]", "['own*']", `4: "own*" is not a part of a model's name`},
		{"models:", "modles:", `4: unknown key "modles"`},
		{"arguments: tags", "arguments: xml", `5: "xml" is not one of`},
		{"arguments: tags", "arguments: json", "9: argument and value_close markers go together"},
		{"  section:", "  sektion:", `7: "sektion" is not one of`},
		{"'<calls>'", "[[CALLS]]", "7: put the text in quotes"},
		{"'<calls>'", "<a> # <b>", "7: put the text in quotes"},
		{"'<calls>'", "''", `7: the pattern "" may match no text at all`},
		{"'<calls>'", "'#<calls>'", `7: the pattern "#<calls>" must begin with plain text`},
		{"'<call to = * >'", "\n    - '<c * >'\n    - '<call to = *'", `10: the pattern "<call to = *" needs text after`},
		{"'<call to = * >'", "'<call>'", `8: the pattern "<call>" needs a % or *`},
		{"  call_close", "\tcall_close", "11: found character that cannot start any token"},
		{"{arguments}", "{args}", "15: write.call needs {arguments} once"},
		{"{days: 3}", "3", "18: an example's call needs a name, and its arguments are an object"},
		{"{days: 3}}]", "{days: 3}}]\n---\nid: b", "20: a file holds one family"},
		{"{days: 3}", "{days: 4}", `18: the example gives reasoning "", content "" and calls [tide_table{"days":3}], not`},
		{`'<arg key="{key}">`, `'<arg name="{key}">`, `13: "<calls><call to=`},
	} {
		c, err := Compile(File{"own.yaml", []byte(strings.Replace(own, x[0], x[1], 1))})
		if err == nil {
			_, err = c.Lookup("own").Check()
		}
		if err == nil || !strings.HasPrefix(err.Error(), "own.yaml:"+x[2]) {
			t.Errorf("%q for %q: got %v, want %s", x[1], x[0], err, x[2])
		}
	}
	_, err := Compile(File{"a", []byte("version: 1\nid: a\nextends: b")}, File{"b", []byte("version: 1\nid: b\nextends: a")})
	if err == nil || err.Error() != "a:3: families extend one another in a circle" {
		t.Errorf("a circle: %v", err)
	}
}

// Whatever Compile accepts must read any text without a panic, and come to an end.
func FuzzCompile(f *testing.F) {
	f.Add(own, "<calls><call to=note><arg key=body>a")
	for _, family := range Families() {
		f.Add(string(family.file.Data), writerOf(family).calls(twoCalls...))
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		c, err := Compile(File{"own.yaml", []byte(file)})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "own.yaml:") {
				t.Fatal(err)
			}
			return
		}
		family := c.families[slices.IndexFunc(c.families, func(f *Family) bool { return f.file.Name == "own.yaml" })]
		family.OpensReasoning(Prompt{Model: text})
		texts := []string{text, family.writeCalls([]exampleCall{{"note", hello}, {"ping", ""}})}
		for _, x := range family.spec.Examples {
			texts = append(texts, x.Text)
		}
		for _, text := range texts {
			for _, scope := range []Scope{LeakedCalls, AllCalls} {
				parse(family, withTools(scope), Normal, text)
				parse(family, withTools(scope), Cut, bySize(text, 3)...)
			}
		}
	})
}

func BenchmarkBuiltin(b *testing.B) {
	var files []File
	for _, f := range Families() {
		files = append(files, f.file)
	}
	for b.Loop() {
		if _, err := Compile(files...); err != nil {
			b.Fatal(err)
		}
	}
}
