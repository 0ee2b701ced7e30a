package parsers

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// A role is what a marker means. Roles are bits, so that a state can name the set it listens for.
type role uint32

const (
	section       role = 1 << iota // the outer wrapper of calls
	header                         // names a call, and may also stand without the wrapper
	innerHeader                    // names a call, but only inside the wrapper
	unmarked                       // where a call without markers may begin the answer
	unmarkedName                   // the same, for one that begins with the tool's name
	bodyOpen                       // stands before a call's JSON
	bodyClose                      // stands after a call's JSON
	argument                       // gives a key and opens its raw value
	keyless                        // opens a raw value whose key only its closer gives
	verbatimOpen                   // first in a raw value, which then only verbatimClose ends
	verbatimClose                  // ends such a value, if the right thing follows
	noArguments                    // after a header, ends a call that has none
	stray                          // means nothing between a call's other markers
	valueClose                     // ends a raw value, if the right thing follows
	valueNext                      // punctuation that may follow a value's closer
	bracketClose                   // the brackets and the call's closer after a string that lacks its own
	callClose                      // ends a call
	sectionClose                   // ends the wrapper
	thinkOpen                      // opens reasoning, unless text stands before it
	thinkClose                     // closes reasoning
	toReasoning                    // framing after which reasoning follows, wherever it stands
	toText                         // framing after which text follows, wherever it stands
	message                        // a Harmony header, which says itself what follows
	endOfTurn                      // dropped if it is the last thing in the turn
	partial                        // no marker's role: more input is needed to tell

	openers = section | header
	closers = callClose | sectionClose
	framing = toReasoning | toText | message
)

// roleNames are the keys of a file's "markers", "slips" and "opening".
var roleNames = map[string]role{
	"section": section, "header": header, "inner_header": innerHeader, "unmarked": unmarked, "unmarked_name": unmarkedName,
	"body_open": bodyOpen, "body_close": bodyClose, "argument": argument, "keyless": keyless, "value_close": valueClose,
	"value_next": valueNext, "bracket_close": bracketClose, "call_close": callClose, "section_close": sectionClose,
	"think_open": thinkOpen, "think_close": thinkClose, "to_reasoning": toReasoning, "to_text": toText, "message": message,
	"end_of_turn": endOfTurn, "verbatim_open": verbatimOpen, "verbatim_close": verbatimClose, "no_arguments": noArguments, "stray": stray,
}

// A spelling lists the patterns of each role, longer ones before those that begin them.
type spelling map[role][]string

// A marker is a compiled pattern. In a pattern every byte stands for itself, except these, unless they are doubled:
//
//	space  any blanks, or none, however many spaces there are
//	%      a name: one word
//	*      a name or key: quoted text, or the text of one line up to what follows in the pattern
//	&      a detail (an id, a type): quoted text or one word
//	#      a few words and tokens, up to what follows in the pattern
//	?      anything that is no blank and no angle bracket, or nothing, up to what follows in the pattern
//	^      the marker ends here; the rest must follow but is not part of it
//	$      the end of the turn
type marker struct {
	role  role
	slip  bool   // the spelling is a mistake, or another dialect's
	head  string // the literal with which the pattern begins, if any
	parts []part
}

type part struct {
	op   byte   // one of the pattern's special bytes, or 0 for a literal
	text string // the literal, or the next literal after a special byte
}

const patternOps = " %*&#?^$"

func compile(r role, pattern string) *marker {
	m := &marker{role: r}
	literal := ""
	flush := func() { // ends a literal, which the special bytes before it get to know
		for i := len(m.parts) - 1; i >= 0 && m.parts[i].op != 0; i-- {
			m.parts[i].text = literal
		}
		if literal != "" {
			m.parts, literal = append(m.parts, part{0, literal}), ""
		}
	}
	for {
		n := strings.IndexAny(pattern, patternOps)
		if n < 0 {
			break
		}
		op := pattern[n]
		literal, pattern = literal+pattern[:n], pattern[n+1:]
		if op != ' ' && strings.HasPrefix(pattern, string(op)) {
			literal, pattern = literal+pattern[:1], pattern[1:]
			continue
		}
		flush()
		m.parts = append(m.parts, part{op: op})
	}
	literal += pattern
	flush()
	if len(m.parts) > 0 && m.parts[0].op == 0 {
		m.head = m.parts[0].text
	}
	return m
}

// maxPatterns bounds the patterns of one role, with their variants.
const maxPatterns = 256

// expand replaces each {name} in the patterns with all its variants. It stops a little past maxPatterns.
func (f *format) expand(patterns []string) []string {
	for _, name := range slices.Sorted(maps.Keys(f.Variants)) {
		var expanded []string
		for _, pattern := range patterns {
			if !strings.Contains(pattern, "{"+name+"}") || len(expanded) > maxPatterns || len(pattern) > maxCapture {
				expanded = append(expanded, pattern)
				continue
			}
			for _, variant := range f.Variants[name] {
				expanded = append(expanded, strings.ReplaceAll(pattern, "{"+name+"}", variant))
			}
		}
		patterns = expanded
	}
	return patterns
}

func (f *format) spell(markers map[string]words) spelling {
	s := spelling{}
	for name, patterns := range markers {
		s[roleNames[name]] = f.expand(patterns)
	}
	return s
}

// checkMarkers checks the markers under a key of the file, which may have the given roles.
func (f *format) checkMarkers(key string, markers map[string]words, roles role) *mistake {
	for _, name := range slices.Sorted(maps.Keys(markers)) {
		r := roleNames[name]
		if r&roles == 0 {
			allowed := slices.DeleteFunc(slices.Sorted(maps.Keys(roleNames)), func(name string) bool { return roleNames[name]&roles == 0 })
			return mistakeAt(key, name).is("%q is not one of %q", name, allowed)
		}
		count := 0
		for _, written := range markers[name] {
			for _, pattern := range f.expand([]string{written}) {
				count++
				if count > maxPatterns || len(pattern) > maxCapture {
					return mistakeAt(key, name).is("a role has at most %d patterns of %d bytes", maxPatterns, maxCapture)
				}
				if err := compile(r, pattern).check(key != "opening"); err != nil {
					return mistakeAt(key, name, written).is("the pattern %q %v", pattern, err)
				}
			}
		}
	}
	return nil
}

// check refuses a marker that could not be matched, or would leave the parser where it was. anywhere says that it
// is not only for the start of the answer.
func (m *marker) check(anywhere bool) error {
	var ops []byte
	for _, p := range m.parts {
		if (p.op == '*' || p.op == '#') && p.text == "" {
			return errors.New("needs text after its * or #, to end it")
		}
		ops = append(ops, p.op)
	}
	taken, _, _ := strings.Cut(string(ops), "^")
	switch {
	case strings.Count(string(ops), "^") > 1:
		return errors.New("has more than one ^")
	case strings.Trim(taken, " $?") == "" && m.role&(unmarked|unmarkedName) == 0:
		return errors.New("may match no text at all")
	case anywhere && m.role&(inText|bracketClose|verbatimClose) != 0 && m.head == "":
		return errors.New("must begin with plain text; double a special character to mean itself")
	case m.role&(header|innerHeader|argument) != 0 && !strings.ContainsAny(taken, "%*"):
		return errors.New("needs a % or * for the name")
	}
	return nil
}
