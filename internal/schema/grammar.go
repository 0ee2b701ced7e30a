package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// A server's grammar engine understands only a part of JSON Schema, and refuses valid values under some of the rest:
// xgrammar takes no escapes in a string with a length, and takes an object without properties for an empty one. So a
// grammar gets a looser schema, which allows every valid value but for the order of keys and undeclared keys. The
// check finds what that lets through.

const (
	anyValue  = "{}"
	anyObject = `{"type":"object","additionalProperties":true}`

	// The limits on one tool's loosened schema. A part past one allows anything.
	maxLooseDepth, maxLooseParts, maxLooseOptions = 32, 2048, 512
	maxRepeats                                    = 64 // an engine unrolls each repeat of an item
)

// A loosener writes the loosened schemas of one document.
type loosener struct {
	*document
	prefix  string   // of the names in $defs
	targets []offset // of the references written so far
	parts   int
	room    int // bytes that may yet be copied from the document, since references repeat its parts
}

func newLoosener(t *Tool, prefix string) *loosener {
	source := t.Parameters.JSON()
	return &loosener{document: newDocument([]byte(source)), prefix: prefix, room: 4*len(source) + 1<<10}
}

func (l *loosener) spent() bool { return l.document.spent() || l.room < 0 }

// Loosened returns the schema of the tool's arguments for a grammar. Of a nil *Tool it allows any object.
func (t *Tool) Loosened() string {
	if t == nil {
		return anyObject
	}
	l := newLoosener(t, "d")
	return withDefinitions(l.arguments(), l.definitions())
}

// CallSchema returns a schema that allows only calls to the tools, each an object with a name and arguments: a call
// to the first tool if it is named, and else a list.
func CallSchema(tools *Tools, named, oneCall bool) string {
	const call = `{"type":"object","properties":{"name":{"type":"string","enum":[%s]},"arguments":%s},"required":["name","arguments"],"additionalProperties":false}`
	var calls, definitions []string
	for i, t := range tools.All() {
		l := newLoosener(t, fmt.Sprintf("tool%d_", i))
		calls = append(calls, fmt.Sprintf(call, jsonx.AppendString(nil, t.Name), l.arguments()))
		definitions = append(definitions, l.definitions()...)
	}
	if named && calls != nil {
		return withDefinitions(calls[0], definitions)
	}
	limit := ""
	if oneCall {
		limit = `"maxItems":1,`
	}
	return withDefinitions(`{"type":"array","minItems":1,`+limit+`"items":{"anyOf":[`+strings.Join(calls, ",")+"]}}", definitions)
}

// A Member is one of a tool's arguments, for a grammar that writes each by itself.
type Member struct {
	Key      string
	Required bool
	Types    Types    // 0 allows any
	Words    []string // the only strings that it allows, or nil
	Schema   string   // loosened
}

// Members returns the tool's arguments in the schema's order. It reports false unless the schema is a plain list of them.
func (t *Tool) Members() ([]Member, bool) {
	if t == nil || t.Parameters == nil {
		return nil, t != nil
	}
	l := newLoosener(t, "d")
	keywords := l.index(0)
	if l.open(0) {
		return nil, false
	}
	var members []Member
	for _, p := range l.properties(keywords) {
		l.targets = nil
		m := Member{Key: p.key, Required: p.required, Types: t.Parameters.Property([]byte(p.key)).Types(), Words: l.words(p.at)}
		m.Schema = withDefinitions(l.schema(p.at, 1), l.definitions())
		members = append(members, m)
	}
	return members, !l.spent() && len(members) <= maxLooseParts
}

func withDefinitions(schema string, definitions []string) string {
	if definitions == nil {
		return schema
	}
	return schema[:len(schema)-1] + `,"$defs":{` + strings.Join(definitions, ",") + "}}"
}

func (l *loosener) arguments() string {
	if len(l.source) == 0 {
		return `{"type":"object","properties":{}}`
	}
	if schema := l.schema(0, 0); schema != anyValue {
		return schema
	}
	return anyObject
}

// definitions returns the members of $defs for the references so far, and for those in them.
func (l *loosener) definitions() (members []string) {
	for i := 0; i < len(l.targets); i++ {
		members = append(members, fmt.Sprintf(`"%s%d":%s`, l.prefix, i, l.schema(l.targets[i], 1)))
	}
	return members
}

func (l *loosener) value(at offset) []byte {
	s := jsonx.ScanFrom(l.source, at)
	value := s.Value()
	l.room -= len(value)
	return value
}

func (l *loosener) schema(at offset, depth int) string {
	l.parts++
	pastLimit := depth > maxLooseDepth || l.parts > maxLooseParts || l.spent()
	if pastLimit || at == anything || l.source[at] != '{' {
		return anyValue
	}
	f, keywords := l.fragment(at), l.index(at)
	options := l.constants(keywords)
	switch {
	case options != nil:
		options = []string{`{"enum":[` + strings.Join(options, ",") + "]}"}
	case len(f.properties) == 0 && len(f.all) == 1:
		options = []string{l.reference(f.all[0])}
	case len(f.properties) == 0 && len(f.unions) > 0 && len(f.unions[0]) > 0:
		for _, option := range f.unions[0] {
			options = append(options, l.schema(option, depth+1))
		}
	default:
		options = l.byType(at, depth)
	}
	if f.nullable && options != nil {
		options = append(options, `{"type":"null"}`)
	}
	switch {
	case options == nil || l.spent() || slices.Contains(options, anyValue):
		return anyValue
	case len(options) == 1:
		return options[0]
	}
	return `{"anyOf":[` + strings.Join(options, ",") + "]}"
}

func (l *loosener) reference(target offset) string {
	if target == anything {
		return anyValue
	}
	i := slices.Index(l.targets, target)
	if i < 0 {
		i, l.targets = len(l.targets), append(l.targets, target)
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/%s%d"}`, l.prefix, i)
}

// constants returns the values of const or enum, unless they are very many.
func (l *loosener) constants(keywords map[string]offset) (values []string) {
	if at, ok := keywords["const"]; ok {
		return []string{string(l.value(at))}
	}
	if at, ok := keywords["enum"]; ok {
		s := jsonx.ScanFrom(l.source, at)
		for i := range s.Elements() {
			if i == maxLooseOptions {
				return nil
			}
			values = append(values, string(s.Value()))
			l.room -= len(values[i]) + 1
		}
	}
	return values
}

// words returns the strings among a schema's constants.
func (l *loosener) words(at offset) (words []string) {
	for range maxLooseDepth {
		if l.spent() || at == anything || l.source[at] != '{' {
			return nil
		}
		constants, f := l.constants(l.index(at)), l.fragment(at)
		for _, constant := range constants {
			if constant[0] == '"' {
				words = append(words, jsonx.Unquote([]byte(constant)))
			}
		}
		parts := slices.DeleteFunc(slices.Concat(append([][]offset{f.all}, f.unions...)...), func(part offset) bool {
			return part != anything && l.fragment(part).types == Null
		})
		if constants != nil || len(parts) != 1 {
			return words
		}
		at = parts[0]
	}
	return nil
}

// byType returns a schema for each type that the fragment names.
func (l *loosener) byType(at offset, depth int) (options []string) {
	f, keywords := l.fragment(at), l.index(at)
	if f.types&Object != 0 {
		options = append(options, l.object(at, depth))
	}
	if f.types&Array != 0 {
		items := anyValue
		if f.items != nil && f.prefix == nil {
			items = l.schema(f.items[0], depth+1)
		}
		options = append(options, `{"type":"array","items":`+items+l.bounds(keywords, maxRepeats, "minItems", "maxItems")+"}")
	}
	if f.types&String != 0 {
		options = append(options, `{"type":"string"`+l.pattern(keywords)+"}")
	}
	if f.types&Number != 0 && f.fractions {
		options = append(options, `{"type":"number"}`)
	} else if f.types&Number != 0 {
		options = append(options, `{"type":"integer"`+l.bounds(keywords, 1<<31-1, "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")+"}")
	}
	if f.types&Boolean != 0 {
		options = append(options, `{"type":"boolean"}`)
	}
	if f.types&Null != 0 {
		options = append(options, `{"type":"null"}`)
	}
	return options
}

// bounds returns those of the keywords that are whole numbers of at most this size, each after a comma.
func (l *loosener) bounds(keywords map[string]offset, limit int64, names ...string) (members string) {
	for _, name := range names {
		if at, ok := keywords[name]; ok {
			if n, err := strconv.ParseInt(string(l.value(at)), 10, 64); err == nil && -limit <= n && n <= limit {
				members += fmt.Sprintf(`,%q:%d`, name, n)
			}
		}
	}
	return members
}

// plainPattern matches an anchored pattern of literals, classes and repeats. An engine matches a pattern against a
// whole string as written, so none of them may stand for a character that JSON escapes.
var plainPattern = regexp.MustCompile(`^\^((\[([\w .:/@+]|\w-\w|\\[dw.-])+-?\]|[\w :/@#=,-]|\\[dw.+/-])([?*+]|\{\d\d?(,\d?\d?)?\})?)+\$$`)

func (l *loosener) pattern(keywords map[string]offset) string {
	at, ok := keywords["pattern"]
	if !ok || !plainPattern.MatchString(jsonx.Unquote(l.value(at))) {
		return ""
	}
	return `,"pattern":` + string(l.value(at))
}

type property struct {
	key      string
	at       offset
	required bool
}

// properties lists an object's properties in order, and then the required keys that are not among them.
func (l *loosener) properties(keywords map[string]offset) (list []property) {
	required := map[string]bool{}
	var names []string
	if at, ok := keywords["required"]; ok {
		s := jsonx.ScanFrom(l.source, at)
		for range s.Elements() {
			names = append(names, jsonx.Unquote(s.Value()))
			required[names[len(names)-1]] = true
			l.room -= len(names[len(names)-1]) + 1
		}
	}
	if at, ok := keywords["properties"]; ok {
		s := jsonx.ScanFrom(l.source, at)
		for key := range s.Members() {
			list = append(list, property{string(key), s.Pos(), required[string(key)]})
			l.room -= len(key)
			delete(required, string(key))
		}
	}
	for _, name := range names {
		if required[name] {
			list = append(list, property{name, anything, true})
			delete(required, name)
		}
	}
	return list
}

// open reports whether an object is meant to have other members than its properties.
func (l *loosener) open(at offset) bool {
	f, keywords := l.fragment(at), l.index(at)
	_, hasProperties := keywords["properties"]
	_, conditional := keywords["if"]
	additional, stated := keywords["additionalProperties"]
	if stated && l.source[additional] == 'f' {
		return f.others != nil
	}
	composed := conditional || len(f.all)+len(f.unions) > 0
	return stated || composed || f.others != nil || !hasProperties || at > 0 && len(f.properties) == 0
}

func (l *loosener) object(at offset, depth int) string {
	var members, required []string
	list := l.properties(l.index(at))
	if len(list) > maxLooseParts {
		return anyObject
	}
	for _, p := range list {
		key := string(jsonx.AppendString(nil, p.key))
		members = append(members, key+":"+l.schema(p.at, depth+1))
		if p.required {
			required = append(required, key)
		}
	}
	additional := strconv.FormatBool(l.open(at))
	if others := l.fragment(at).others; len(others) == 1 {
		additional = l.schema(others[0], depth+1)
	}
	return fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s],"additionalProperties":%s}`,
		strings.Join(members, ","), strings.Join(required, ","), additional)
}
