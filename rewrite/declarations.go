package rewrite

import (
	"bytes"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// declared is what a request's one pass finds out about its list of tools.
type declared struct {
	empty       bool
	strict      bool // some function has that member
	undescribed bool // some function has no description
}

func readDeclared(s *jsonx.Scanner) declared {
	d := declared{empty: s.Peek() == '['}
	for range s.Elements() {
		d.empty = false
		for key := range s.Members() {
			if string(key) != "function" || s.Peek() != '{' {
				continue
			}
			described := false
			for key := range s.Members() {
				d.strict = d.strict || string(key) == "strict"
				described = described || string(key) == "description" && s.Peek() == '"'
			}
			d.undescribed = d.undescribed || !described
		}
	}
	return d
}

func (s *Session) hasTools() bool { return s.request.tools != nil }

// mendTools leaves out of the tools what the server has refused, and adds the descriptions that the template needs.
// Calls are still checked against the schemas as the client wrote them.
func (s *Session) mendTools(e *splice.Editor) {
	d := s.request.declared
	m := toolMender{
		describes: d.undescribed && s.template.NeedsDescriptions,
		lax:       d.strict && s.shows(refusedField(strictField)),
		quirks:    (s.plan.Quirks | s.attempt.quirks) & (noLoosePatterns | noLongBounds | noNullKeywords | noPatterns),
	}
	if !s.hasTools() || !m.describes && !m.lax && m.quirks == 0 {
		return
	}
	m.Scanner = jsonx.Scan(e.Value("tools"))
	m.list(func() {
		m.object(func(key string) {
			m.out.Key(key)
			if key == "function" {
				m.function()
			} else {
				m.copy()
			}
		}, nil)
	})
	if m.lax {
		s.counts.Once(mend.RefusedField)
	}
	if m.describes || m.dropped {
		s.counts.Once(mend.RefusedSchema)
	}
	if m.lax || m.describes || m.dropped {
		e.SetPieces("tools", m.out.Pieces())
	}
}

// A toolMender copies a list of tools in one pass. Each of its methods copies the next value.
type toolMender struct {
	jsonx.Scanner
	out       splice.Writer
	describes bool // it adds missing descriptions
	lax       bool // it leaves out "strict"
	quirks    Quirks
	dropped   bool // it has left out a keyword
}

func (m *toolMender) copy() { m.out.Write(m.Value()) }

// object has member write each member, key and all, and then calls last, if there is one.
func (m *toolMender) object(member func(key string), last func()) {
	if m.Peek() != '{' {
		m.copy()
		return
	}
	m.out.Open('{')
	for key := range m.Members() {
		member(string(key))
	}
	if last != nil {
		last()
	}
	m.out.Close('}')
}

// list has element write each element, or the value itself if it is no list.
func (m *toolMender) list(element func()) {
	if m.Peek() != '[' {
		element()
		return
	}
	m.out.Open('[')
	for range m.Elements() {
		m.out.Item()
		element()
	}
	m.out.Close(']')
}

func (m *toolMender) function() {
	undescribed := m.describes
	m.object(func(key string) {
		switch {
		case key == "strict" && m.lax, key == "description" && m.describes && m.Peek() != '"':
			return
		case key == "parameters":
			m.out.Key(key)
			m.schema()
		default:
			undescribed = undescribed && key != "description"
			m.out.Member(key, m.Value())
		}
	}, func() {
		if undescribed {
			m.out.Member("description", []byte(`""`))
		}
	})
}

func (m *toolMender) schema() {
	m.object(func(key string) {
		container := m.Peek() == '{' || m.Peek() == '['
		switch key {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			if container {
				m.out.Key(key)
				m.object(func(name string) { m.out.Key(name); m.schema() }, nil)
				return
			}
		case "items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames",
			"anyOf", "oneOf", "allOf", "not", "if", "then", "else":
			if container {
				m.out.Key(key)
				m.list(m.schema)
				return
			}
		}
		if value := m.Value(); m.quirks&refusing(key, value) == 0 {
			m.out.Member(key, value)
		} else {
			m.dropped = true
		}
	}, nil)
}

// longBound is the least count that llama.cpp cannot make a grammar of (llama.cpp#26930).
const longBound = 2000

// refusing returns the quirks under which a schema's keyword is refused.
func refusing(keyword string, value []byte) Quirks {
	switch {
	case jsonx.IsNull(value) && keyword != "default" && keyword != "const":
		return noNullKeywords
	case keyword == "pattern" && bytes.HasPrefix(value, []byte(`"^`)) && bytes.HasSuffix(value, []byte(`$"`)):
		return noPatterns
	case keyword == "pattern":
		return noPatterns | noLoosePatterns
	}
	switch keyword {
	case "minLength", "maxLength", "minItems", "maxItems":
		if integer(value) >= longBound {
			return noLongBounds
		}
	}
	return 0
}
