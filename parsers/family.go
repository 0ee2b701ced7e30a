package parsers

import (
	"cmp"
	"maps"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// A Family is the output format of a group of models. It is immutable.
type Family struct {
	file                File
	naming              naming
	patterns, ambiguous []string // the naming's, in the form of modelName
	load                func()   // compiles a built-in family, which sets all that follows

	spec *description
	engine

	quote  string  // around a raw string in Gemma's literals
	rename renamer // nil if a header holds only the tool's name
	ids    *idForm // nil if any id will do

	// The tables take most of a family's memory, so its first parser builds them.
	tables                             *sync.Once
	markers                            spelling
	inText, atOpening, inCall, inValue *table
}

// An engine reads one kind of arguments. With each, JSON arguments may also follow a header, and a JSON envelope, or
// a list of them, a wrapper.
type engine struct {
	arguments state   // reads on between arguments
	tagged    bool    // argument markers give the keys
	nested    bool    // containers are elements, so an empty element can be one
	brackets  string  // those with which arguments for readLiteral begin
	dialect   dialect // of readLiteral
}

var engines = map[string]engine{
	"json":     {},
	"tags":     {arguments: readTags, tagged: true},
	"elements": {arguments: readElements, tagged: true, nested: true},
	"python":   {arguments: readLiteral, brackets: "(", dialect: python},
	"gemma":    {arguments: readLiteral, brackets: "{(", dialect: gemma},
}

// needsParentheses reports whether calls are Python, where a name alone is no call.
func (e *engine) needsParentheses() bool { return e.brackets == "(" }

// compile checks the family's description and makes it ready for use. base is the family that it extends, or nil.
func (f *Family) compile(base *Family) error {
	var inherited format
	if base != nil {
		inherited = base.spec.format
	} else if f.naming.Extends != "" {
		return f.file.locate(mistakeAt("extends").is("there is no family %q", f.naming.Extends))
	}
	d, err := f.file.decode(inherited)
	if err != nil {
		return err
	}
	f.spec = d
	f.engine, f.rename, f.ids, f.tables = engines[d.Arguments], renames[d.Names], idForms[d.IDs], new(sync.Once)
	if f.dialect == gemma {
		f.quote = strings.Join(d.expand(d.Markers["value_close"]), " ")
	}
	m := cmp.Or(
		checkChoice(engines, d.Arguments, "arguments"), checkChoice(renames, d.Names, "names"), checkChoice(idForms, d.IDs, "ids"),
		checkModels(d.Models, "models"), checkModels(d.AmbiguousModels, "ambiguous_models"),
		d.checkMarkers("markers", d.Markers, ^(unmarked|unmarkedName)), d.checkMarkers("slips", d.Slips, ^(unmarked|unmarkedName)),
		d.checkMarkers("opening", d.Opening, atOpening),
		f.checkEngine(), d.checkSignature(), d.Reasoning.check(), d.Template.check(), d.Write.check(), d.checkGrammar(), d.checkExamples(),
	)
	if m != nil {
		return f.file.locate(m)
	}
	return nil
}

func checkModels(patterns []string, path ...string) *mistake {
	for _, pattern := range patterns {
		if pattern == "" || strings.ContainsAny(pattern, "*?") {
			return mistakeAt(append(path, pattern)...).is("%q is not a part of a model's name; there are no wildcards", pattern)
		}
	}
	return nil
}

func (d *description) checkSignature() *mistake {
	if _, err := syntax.Parse(d.Signature, syntax.Perl); err != nil {
		return mistakeAt("signature").is("%v", err)
	}
	return nil
}

// checkEngine checks that the markers are those that the engine needs.
func (f *Family) checkEngine() *mistake {
	d := f.spec
	has := func(name string) bool { return len(d.Markers[name])+len(d.Slips[name])+len(d.Opening[name]) > 0 }
	switch {
	case !slices.ContainsFunc([]string{"section", "header", "message", "unmarked"}, has):
		return mistakeAt("markers").is("nothing opens a call: give a section, a header, a message, or an unmarked opening")
	case f.tagged != has("argument"), f.tagged && !has("value_close"):
		return mistakeAt("markers", "argument").is(`argument and value_close markers go together with "arguments: tags" or "elements"`)
	case has("keyless") && !f.nested:
		return mistakeAt("markers", "keyless").is(`keyless markers need "arguments: elements"`)
	case f.dialect == gemma && (!strings.HasPrefix(f.quote, "<") || strings.ContainsAny(f.quote, patternOps)):
		return mistakeAt("markers", "value_close").is(`"arguments: gemma" needs one value_close, a token that begins with "<"`)
	}
	return nil
}

// The roles that each table holds.
const (
	inText    = openers | closers | valueClose | framing | thinkOpen | thinkClose | endOfTurn
	atOpening = thinkOpen | section | framing | unmarked | unmarkedName
)

// buildTables puts slips after the regular spellings, which they thus never hide; but a stray marker is one that
// would else be taken for a regular one.
func (f *Family) buildTables() {
	f.markers = f.spec.spell(f.spec.Markers)
	regular, slips, leftover := f.markers, f.spec.spell(f.spec.Slips), valueClose
	if f.brackets != "" {
		leftover = 0 // there it is a quote, which is not dropped after a call
	}
	roles := []role{section, header, sectionClose, callClose, leftover, toReasoning, thinkOpen, thinkClose, toText, message, endOfTurn}
	f.inText = newTable(regular, roles...).with(slips, true, roles...)
	f.atOpening = newTable(f.spec.spell(f.spec.Opening), thinkOpen, section, toReasoning, toText, message, unmarked, unmarkedName)
	roles = []role{stray, section, header, sectionClose, callClose, valueClose, noArguments, bodyOpen, bodyClose,
		valueNext, thinkClose, toText, endOfTurn, argument, keyless, innerHeader, verbatimOpen}
	f.inCall = new(table).with(slips, true, stray).with(regular, false, roles...).with(slips, true, roles[1:]...)
	ends := maps.Clone(regular)
	ends[argument] = slices.DeleteFunc(slices.Clone(ends[argument]), func(pattern string) bool { return compile(0, pattern).head == "" })
	if len(ends[bracketClose]) > 0 {
		ends[sectionClose] = nil
	}
	f.inValue = newTable(ends, verbatimClose, valueClose, bracketClose, sectionClose, callClose, section, header, message, argument).with(slips, true, valueClose)
	for _, m := range f.nearClosers() {
		f.inValue.add(m)
	}
}

// ID is the family's own name.
func (f *Family) ID() string { return f.naming.ID }

// Aliases lists the servers' names for the family's parser.
func (f *Family) Aliases() []string { return slices.Clone(f.naming.Aliases) }

// Patterns lists the parts of a model's name by which Detect knows the family.
func (f *Family) Patterns() []string { return slices.Clone(f.naming.Models) }

// ReasoningEnders lists the call openers that end reasoning in a server's own parser. One may be several tokens:
// vLLM's bad_words then blocks the last, which is enough.
func (f *Family) ReasoningEnders() []string { return slices.Clone(f.spec.Reasoning.Enders) }

// CallID makes a new id in the form that the family needs back in its history. n counts the conversation's
// calls from 0. It returns "" if any id will do.
func (f *Family) CallID(name string, n int) string {
	if f.ids == nil {
		return ""
	}
	return f.ids.fresh(name, n)
}
