package parsers

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/internal/schema"
)

// A Family is the output format of a group of models. It is immutable.
type Family struct {
	id       string
	aliases  []string
	patterns []string
	grammar
	frame    spelling // reasoning markers, other framing and end-of-turn tokens
	opening  spelling // markers that count only at the start of the answer
	thinking thinking
	enders   []string                        // see ReasoningEnders
	newID    func(name string, n int) string // see CallID

	// The compiled markers, by where they are looked for.
	inText, atOpening, inCall, inValue *table
}

// A spelling lists the patterns of each role, longer ones before those that begin them. See marker.
type spelling map[role][]string

// A grammar is how calls are written. Every grammar also takes JSON arguments after a header, and a JSON
// envelope, or a list of them, after a wrapper.
type grammar struct {
	markers   spelling
	arguments state // reads arguments that are not JSON: readTags, readElements or readLiteral

	padded   bool              // a line end on each side of a raw value is layout
	nested   bool              // containers are elements, so an empty element can be one
	null     string            // another spelling of null in a raw value
	entities *strings.Replacer // undoes the escaping of names and keys

	literalOpeners string // the brackets with which arguments for readLiteral begin
	dialect        dialect

	rename func(*call, *schema.Tools) // takes apart a header's name that holds more than the tool's
}

// needsParentheses reports whether calls are Python, where a name alone is no call.
func (g *grammar) needsParentheses() bool { return g.literalOpeners == "(" }

func (g *grammar) unescaped(name []byte) []byte {
	if g.entities == nil || !slices.Contains(name, '&') {
		return name
	}
	return []byte(g.entities.Replace(string(name)))
}

// with returns the patterns of both spellings.
func (s spelling) with(more spelling) spelling {
	all := spelling{}
	maps.Copy(all, s)
	for r, patterns := range more {
		all[r] = slices.Concat(all[r], patterns)
	}
	return all
}

func compileAll(families []*Family) []*Family {
	for _, f := range families {
		all := f.markers.with(f.frame)
		leftover := valueClose
		if f.literalOpeners != "" {
			leftover = 0 // there it is a quote, which is not dropped after a call
		}
		f.inText = newTable(all, section, header, sectionClose, callClose, leftover, toReasoning, thinkOpen, thinkClose, toText, message, endOfTurn)
		f.atOpening = newTable(f.opening, thinkOpen, section, toReasoning, toText, message, unmarked, unmarkedName)
		f.inCall = newTable(all, section, header, sectionClose, callClose, valueClose, bodyOpen, bodyClose,
			thinkClose, toText, endOfTurn, argument, keyless, valueNext, innerHeader)
		f.inValue = newTable(f.valueEnds(), valueClose, bracketClose, sectionClose, callClose, section, argument)
	}
	return families
}

// valueEnds returns the markers to look for inside a raw value.
func (g *grammar) valueEnds() spelling {
	ends := g.markers.with(nil)
	ends[argument] = slices.DeleteFunc(slices.Clone(ends[argument]), func(pattern string) bool { return pattern[0] == '%' })
	if len(ends[bracketClose]) > 0 {
		ends[sectionClose] = nil
	}
	return ends
}

// Families lists all families.
func Families() []*Family { return slices.Clone(families) }

// Lookup returns the family with this id or server alias, ignoring case, "-" and "_"; or nil.
func Lookup(name string) *Family {
	name = plainName(name)
	is := func(alias string) bool { return plainName(alias) == name }
	for _, f := range families {
		if is(f.id) || slices.ContainsFunc(f.aliases, is) {
			return f
		}
	}
	return nil
}

var (
	withoutSeparators = strings.NewReplacer("-", "", "_", "")
	withHyphens       = strings.NewReplacer("_", "-", " ", "-")
)

func plainName(name string) string {
	return withoutSeparators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// modelName returns a model's name in the form in which patterns are written.
func modelName(model string) string { return withHyphens.Replace(strings.ToLower(model)) }

// Detect returns the family that a model's name suggests, or nil.
func Detect(model string) *Family {
	name := modelName(model)
	inName := func(pattern string) bool { return strings.Contains(name, pattern) }
	if slices.ContainsFunc(distilled, inName) {
		return nil
	}
	for _, f := range families {
		if slices.ContainsFunc(f.patterns, inName) {
			return f
		}
	}
	return nil
}

// ID is the family's own name.
func (f *Family) ID() string { return f.id }

// Aliases lists the servers' names for the family's parser.
func (f *Family) Aliases() []string { return slices.Clone(f.aliases) }

// Patterns lists the parts of a model's name by which Detect knows the family.
func (f *Family) Patterns() []string { return slices.Clone(f.patterns) }

// ReasoningEnders lists the call openers that end reasoning in a server's own parser. One may be several tokens:
// vLLM's bad_words then blocks the last, which is enough.
func (f *Family) ReasoningEnders() []string { return slices.Clone(f.enders) }

// CallID makes a new id in the form that the family needs back in its history. n counts the conversation's
// calls from 0. It returns "" if any id will do.
func (f *Family) CallID(name string, n int) string {
	if f.newID == nil {
		return ""
	}
	return f.newID(name, n)
}
