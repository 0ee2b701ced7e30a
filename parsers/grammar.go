package parsers

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/toolmend/toolmend/internal/schema"
)

// GrammarOptions say what a grammar allows.
type GrammarOptions struct {
	Tools      *Tools
	OnlyStrict bool // the arguments of tools that are not strict are free
	OneCall    bool
	Forced     bool   // the answer begins with a call, or is Answer
	Answer     string // a JSON schema, or ""

	// These two matter only if Forced, where the server applies the grammar to reasoning too.
	MayReason   bool // reasoning may come first
	InReasoning bool // the prompt has opened it
}

// A tagFormat is one part of a structural tag. The parts are put together so that xgrammar 0.1.27 takes them,
// which has no optional one, no empty separator, and a list only at the end of a tag.
type tagFormat struct {
	Type       string          `json:"type"`
	Value      string          `json:"value,omitzero"`
	Pattern    string          `json:"pattern,omitzero"`
	Grammar    string          `json:"grammar,omitzero"`
	Schema     json.RawMessage `json:"json_schema,omitzero"`
	Elements   []*tagFormat    `json:"elements,omitzero"`
	Begin      *string         `json:"begin,omitzero"`
	Content    *tagFormat      `json:"content,omitzero"`
	End        string          `json:"end,omitzero"`
	Triggers   []string        `json:"triggers,omitzero"`
	Tags       []*tagFormat    `json:"tags,omitzero"`
	Separator  string          `json:"separator,omitzero"`
	AtLeastOne bool            `json:"at_least_one,omitzero"`
	OnlyOne    bool            `json:"stop_after_first,omitzero"`
}

var anyText = &tagFormat{Type: "any_text"}

func constant(text string) *tagFormat { return &tagFormat{Type: "const_string", Value: text} }

func jsonValue(s string) *tagFormat {
	return &tagFormat{Type: "json_schema", Schema: json.RawMessage(s)}
}

func tagged(begin string, content *tagFormat, end string) *tagFormat {
	return &tagFormat{Type: "tag", Begin: &begin, Content: content, End: end}
}

// combined returns a "sequence" or an "or".
func combined(kind string, elements ...*tagFormat) *tagFormat {
	if len(elements) == 1 {
		return elements[0]
	}
	return &tagFormat{Type: kind, Elements: elements}
}

// oneOf allows one of the tags, or unless required none.
func oneOf(tags []*tagFormat, required bool) *tagFormat {
	if !required {
		tags = append(tags, &tagFormat{Type: "grammar", Grammar: `root ::= ""`})
	}
	return combined("or", tags...)
}

// sectionOf puts the wrapper around calls. Where nothing separates them, their last character does.
func sectionOf(calls []*tagFormat, l Layout, onlyOne bool) *tagFormat {
	_, size := utf8.DecodeLastRuneInString(l.After)
	last := l.After[len(l.After)-size:]
	if l.Between != "" {
		last = ""
	}
	for _, call := range calls {
		call.End = strings.TrimSuffix(call.End, last)
	}
	list := &tagFormat{Type: "tags_with_separator", Tags: calls, Separator: last + l.Between, AtLeastOne: true, OnlyOne: onlyOne}
	return tagged(l.Open, list, last+l.Close)
}

// HasGrammar reports whether the family's calls can be described by Grammar.
func (f *Family) HasGrammar() bool { return f.spec.Grammar }

// Grammar returns the format of an xgrammar structural tag, as JSON. It allows calls to the tools as the family's
// file writes them, with arguments that fit a loosened form of their schemas, and unless forced any text around them.
func (f *Family) Grammar(o GrammarOptions) string {
	w := &f.spec.Write
	var calls []*tagFormat
	for _, tool := range o.Tools.All() {
		calls = append(calls, f.callFormat(tool, o.OnlyStrict && !tool.Strict))
	}
	l := f.Layout("", 0)
	if l.Open != "" {
		calls = []*tagFormat{sectionOf(calls, l, o.OneCall)}
	}
	root := &tagFormat{Type: "triggered_tags", Triggers: []string{w.trigger()}, Tags: calls, AtLeastOne: o.Forced, OnlyOne: o.OneCall}
	if o.Forced && l.Open != "" {
		root = calls[0]
	}
	if o.Answer != "" {
		root = combined("or", root, jsonValue(o.Answer))
	}
	if opener, closer, _ := strings.Cut(w.Reasoning, "{text}"); o.Forced && o.MayReason && closer != "" {
		blanks := &tagFormat{Type: "regex", Pattern: `\n{0,2}`}
		if o.InReasoning {
			root = combined("sequence", tagged("", anyText, closer), blanks, root)
		} else {
			root = combined("sequence", oneOf([]*tagFormat{tagged(opener, anyText, closer)}, false), blanks, root)
		}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(root) // the schemas are valid JSON
	return strings.TrimSpace(text.String())
}

// trigger is the marker with which calls begin.
func (w *writing) trigger() string {
	open, _, _ := strings.Cut(cmp.Or(w.Calls, "{calls}"), "{calls}")
	head, _, _ := strings.Cut(w.Call, "{name}")
	return strings.TrimSpace(cmp.Or(open, head))
}

// checkGrammar finds what keeps a grammar from being made of the way in which a family writes.
func (d *description) checkGrammar() *mistake {
	w := &d.Write
	before, after, _ := strings.Cut(w.Call, "{arguments}")
	markup := w.Argument == "" || engines[d.Arguments].tagged && !strings.HasSuffix(w.Argument, "{value}") && w.Comma == ""
	framed := w.trigger() != "" && strings.Contains(before, "{name}") && after != "" && !strings.HasSuffix(w.Calls, "{calls}")
	if d.Grammar && (!markup || !framed) {
		return mistakeAt("grammar").is("a grammar needs a marker before the name and after the arguments, which are JSON or tags")
	}
	return nil
}

// anyIndex stands for a call's index in its layout.
const anyIndex = 999_999_998

// callFormat describes one call. A tool whose arguments a grammar cannot describe, or is not to, gets free ones.
func (f *Family) callFormat(tool *schema.Tool, free bool) *tagFormat {
	l := f.Layout(tool.Name, anyIndex)
	begin, _, _ := strings.Cut(f.spec.Write.Call, "{name}")
	header := strings.ReplaceAll(l.Before[len(begin):], "999999999", "999999998") // an index may count from 1
	header, rest, numbered := strings.Cut(header, "999999998")
	parts := []*tagFormat{constant(header)}
	if numbered {
		parts = append(parts, &tagFormat{Type: "regex", Pattern: "[0-9]{1,5}"}, constant(rest))
	}
	if free {
		tool = nil
	}
	if f.spec.Write.Argument == "" {
		parts = append(parts, jsonValue(tool.Loosened()))
	} else {
		parts = append(parts, f.argumentFormats(tool)...)
	}
	return tagged(begin, combined("sequence", parts...), l.After)
}

func (f *Family) argumentFormats(tool *schema.Tool) (formats []*tagFormat) {
	members, plain := tool.Members()
	holdsElements := func(m schema.Member) bool { return m.Types == 0 || m.Types&(schema.Object|schema.Array) != 0 }
	if !plain || f.nested && slices.ContainsFunc(members, holdsElements) {
		return []*tagFormat{anyText}
	}
	for _, m := range members {
		formats = append(formats, oneOf(f.argumentTags(m), m.Required))
	}
	return formats
}

var jsonTypes = []struct {
	types schema.Types
	name  string
}{
	{schema.String, "string"}, {schema.Number, "number"}, {schema.Boolean, "boolean"},
	{schema.Null, "null"}, {schema.Object, "object"}, {schema.Array, "array"},
}

// argumentTags returns the ways to write one argument: one for a string, and one for each opener of other values.
func (f *Family) argumentTags(m schema.Member) (tags []*tagFormat) {
	for _, t := range jsonTypes {
		if m.Types != 0 && m.Types&t.types == 0 {
			continue
		}
		isString := t.types == schema.String
		fill := strings.NewReplacer("{key}", f.escaped(m.Key), "{type}", t.name, "{is_string}", strconv.FormatBool(isString))
		before, after, _ := strings.Cut(f.spec.Write.Argument, "{value}")
		before, after = fill.Replace(before), fill.Replace(after)
		switch {
		case isString && (m.Words == nil || slices.Contains(m.Words, "")):
			tags = append(tags, tagged(before, anyText, after))
		case isString:
			var words []*tagFormat
			for _, word := range m.Words {
				words = append(words, constant(word))
			}
			tags = append(tags, tagged(before, combined("or", words...), after))
		case !slices.ContainsFunc(tags, func(tag *tagFormat) bool {
			return *tag.Begin == before && (tag.Content == anyText || tag.Content.Schema != nil)
		}):
			tags = append(tags, tagged(before, jsonValue(m.Schema), after))
		}
		if valueForms[f.spec.Write.Values] && t.types == schema.Boolean {
			tags = append(tags, tagged(before, combined("or", constant("True"), constant("False")), after))
		}
	}
	return tags
}
