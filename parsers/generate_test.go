package parsers

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/toolmend/toolmend/internal/generated"
)

// The chart's list of parsers and the manual's table come from the family files, and their schema from the Go types.
func TestGeneratedTables(t *testing.T) {
	generated.Part(t, "../charts/toolmend/values.schema.json", `(?s)"PARSER": \{.*?"auto",\s*"none",([^\]]*")`, chartEnum())
	generated.Table(t, "../docs/models.md", "go generate ./parsers", familyTable())
	generated.Part(t, "../docs/family.schema.json", `(?s)(.*)`, fileSchema())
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
	table := "| Family | Aliases | Name patterns | Arguments | Grammar | Switch | Starts in reasoning |\n|---|---|---|---|---|---|---|\n"
	for _, f := range Families() {
		r := f.spec.Reasoning
		kind := f.spec.Arguments
		if f.spec.Write.Argument == "" {
			kind = "json"
		}
		grammar := "no"
		if f.HasGrammar() {
			grammar = "yes"
		}
		row := []string{codeList([]string{f.ID()}), codeList(f.Aliases()), codeList(f.Patterns()), kind, grammar, codeList(r.Switch), startsIn(r)}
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

type object = map[string]any

func choices[K ~string, V any](m map[K]V) object { return object{"enum": slices.Sorted(maps.Keys(m))} }

// schemaFor describes the YAML that decodes into a type, under the given key.
func schemaFor(t reflect.Type, key string) object {
	special := map[string]object{
		"version": {"const": fileVersion}, "id": {"type": "string", "pattern": validName.String()}, "names": choices(renames),
		"ids": choices(idForms), "values": choices(valueForms), "after_tool": choices(afterTool),
		"markers": {"$ref": "#/definitions/markers"}, "slips": {"$ref": "#/definitions/markers"}, "opening": {"$ref": "#/definitions/markers"},
	}
	switch {
	case t == reflect.TypeFor[jsonText]():
		return object{}
	case t == reflect.TypeFor[yaml.Node]():
		return schemaFor(reflect.TypeFor[Template](), "")
	case t == reflect.TypeFor[words]():
		return object{"$ref": "#/definitions/words"}
	case t == reflect.TypeFor[start]():
		return choices(starts)
	case key == "arguments":
		return choices(engines)
	case special[key] != nil:
		return special[key]
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": schemaFor(t.Elem(), "")}
	case t.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": schemaFor(t.Elem(), "")}
	case t.Kind() == reflect.Struct:
		properties := object{}
		for _, field := range reflect.VisibleFields(t) {
			if key := cmp.Or(field.Tag.Get("yaml"), strings.ToLower(field.Name)); field.IsExported() && !field.Anonymous {
				properties[key] = schemaFor(field.Type, key)
			}
		}
		return object{"type": "object", "additionalProperties": false, "properties": properties}
	}
	return object{"type": map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer"}[t.Kind()]}
}

func fileSchema() string {
	s, roles := schemaFor(reflect.TypeFor[description](), ""), object{}
	for name := range roleNames {
		roles[name] = schemaFor(reflect.TypeFor[words](), "")
	}
	s["$schema"], s["title"], s["required"] = "http://json-schema.org/draft-07/schema#", "A toolmend family file", []string{"version", "id"}
	s["definitions"] = object{
		"words":   object{"type": []string{"string", "array"}, "items": object{"type": "string"}},
		"markers": object{"type": "object", "additionalProperties": false, "properties": roles},
	}
	text, _ := json.MarshalIndent(s, "", " ")
	return string(text) + "\n"
}
