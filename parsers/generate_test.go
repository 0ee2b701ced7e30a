package parsers

import (
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated tables")

// The chart's list of parsers and the manual's table come from the family files.
func TestGeneratedTables(t *testing.T) {
	for _, x := range []struct{ path, region, text string }{
		{"../charts/toolmend/values.schema.json", `(?s)"PARSER": \{.*?"auto",\s*"none",([^\]]*")`, chartEnum()},
		{"../docs/models.md", `(?s)<!-- go generate ./parsers -->\n(.*?)<!-- end -->`, familyTable()},
	} {
		data, err := os.ReadFile(x.path)
		at := regexp.MustCompile(x.region).FindSubmatchIndex(data)
		switch {
		case at == nil:
			t.Errorf("%s has no place for its table: %v", x.path, err)
		case *update:
			if err := os.WriteFile(x.path, slices.Concat(data[:at[2]], []byte(x.text), data[at[3]:]), 0o644); err != nil {
				t.Error(err)
			}
		case string(data[at[2]:at[3]]) != x.text:
			t.Errorf("%s is out of date: run go generate ./parsers", x.path)
		}
	}
}

func chartEnum() string {
	var lines []string
	for _, f := range Families() {
		lines = append(lines, "\n        \""+f.ID()+`"`)
	}
	slices.Sort(lines)
	return strings.Join(lines, ",")
}

func codeList(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func familyTable() string {
	table := "| Family | Aliases | Name patterns | Arguments | Switch | Starts in reasoning |\n|---|---|---|---|---|---|\n"
	for _, f := range Families() {
		r := f.spec.Reasoning
		kind := f.spec.Arguments
		if kind == "" || kind == "python" && f.spec.Write.Argument == "" {
			kind = "json"
		}
		row := []string{codeList([]string{f.ID()}), codeList(f.Aliases()), codeList(f.Patterns()), kind, codeList(r.Switch), startsIn(r)}
		table += strings.ReplaceAll("| "+strings.Join(row, " | ")+" |\n", "  ", " ")
	}
	return table
}

func startsIn(r thinking) string {
	var cases []string
	word := func(s start) string { return strings.TrimSuffix(string(s), "_by_default") }
	for _, entry := range r.ByModel {
		for name, s := range entry {
			cases = append(cases, "`"+name+"` "+word(s))
		}
	}
	for _, server := range slices.Sorted(maps.Keys(r.ByServer)) {
		if s := r.ByServer[server]; s != r.Start {
			cases = append(cases, word(s)+" with "+server)
		}
	}
	text := word(r.Start)
	if cases != nil {
		text = strings.Join(cases, ", ") + ", else " + text
	}
	if r.AfterTool != "" {
		text += "; " + r.AfterTool + " after a tool result"
	}
	return text
}
