// Package schema answers three questions about a request's tools: which declared tool a name means (tools.go),
// which JSON types a value may have at some place in its arguments (node.go, document.go), and whether a whole call
// is valid (check.go, compile.go, work.go). It reads a schema only when asked about it, in time and memory that
// grow in step with it or end at a limit. Its values belong to one request and are not safe for concurrent use.
package schema

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// Tools are the functions that a request lets the model call. A nil *Tools has none.
type Tools struct {
	raw    []byte
	read   bool
	tools  []*Tool
	folded map[string]*Tool // by fold, once a name has needed that; nil where two tools share one
	sorted []*Tool          // by name, once one has been looked up
}

// A Tool is one declared function.
type Tool struct {
	Name       string
	Parameters *Node // nil if it declares none
	Strict     bool
}

// NewTools copies the "tools" array of a chat request, which must be valid JSON.
func NewTools[T string | []byte](raw T) *Tools { return &Tools{raw: append([]byte(nil), raw...)} }

// Size is the length of the tools' JSON.
func (t *Tools) Size() int {
	if t == nil {
		return 0
	}
	return len(t.raw)
}

// All lists the tools in the request's order.
func (t *Tools) All() []*Tool {
	if t == nil {
		return nil
	}
	if !t.read {
		s := jsonx.Scan(t.raw)
		for range s.Elements() {
			for key := range s.Members() {
				if string(key) == "function" {
					t.readFunction(&s)
				}
			}
		}
		t.read = true
	}
	return t.tools
}

func (t *Tools) readFunction(s *jsonx.Scanner) {
	tool := new(Tool)
	for key := range s.Members() {
		switch {
		case string(key) == "name":
			tool.Name = jsonx.Unquote(s.Value())
		case string(key) == "strict":
			tool.Strict = s.Peek() == 't'
		case string(key) == "parameters" && s.Peek() == '{':
			tool.Parameters = &Node{source: s.Value()}
		}
	}
	if tool.Name != "" {
		t.tools = append(t.tools, tool)
	}
}

// AnyStrict reports whether the request asks for some tool's schema to be enforced.
func (t *Tools) AnyStrict() bool {
	return t != nil && bytes.Contains(t.raw, []byte(`"strict"`)) && slices.ContainsFunc(t.All(), func(tool *Tool) bool { return tool.Strict })
}

// Only returns the tools that have one of the names.
func (t *Tools) Only(names []string) *Tools {
	allowed := make(map[string]bool)
	for _, name := range names {
		allowed[name] = true
	}
	return &Tools{read: true, tools: slices.DeleteFunc(slices.Clone(t.All()), func(tool *Tool) bool { return !allowed[tool.Name] })}
}

// from returns the first tool, in the order of names, whose name is not before this one; or nil.
func (t *Tools) from(name string) *Tool {
	if len(t.All()) == 0 {
		return nil
	}
	if t.sorted == nil {
		t.sorted = slices.SortedStableFunc(slices.Values(t.tools), func(a, b *Tool) int { return strings.Compare(a.Name, b.Name) })
	}
	i, _ := slices.BinarySearchFunc(t.sorted, name, func(tool *Tool, name string) int { return strings.Compare(tool.Name, name) })
	if i == len(t.sorted) {
		return nil
	}
	return t.sorted[i]
}

// Find returns the tool that a name means, or nil. An undeclared name means a declared one if removing blanks,
// markup after it, a leading "functions." or "functions_", a trailing ":N" or "_N" or gpt-oss's "json" gives exactly
// that name. The debris is removed in that order, and the first declared name on the way wins. Failing that, it
// means the only tool whose name differs in case and in "-" for "_" alone.
func (t *Tools) Find(name string) *Tool {
	if tool := t.from(name); tool == nil && len(t.All()) == 0 || tool != nil && tool.Name == name {
		return tool
	}
	trimmed := strings.TrimSpace(name)
	head := trimmed
	if end := strings.IndexAny(trimmed, `<>"`); end >= 0 && debris.MatchString(trimmed[end:]) {
		head = strings.TrimSpace(trimmed[:end])
	}
	bare, found := strings.CutPrefix(head, "functions.")
	if !found {
		bare = strings.TrimPrefix(head, "functions_")
	}
	candidates := [...]string{trimmed, head, bare, withoutCounter(head), withoutCounter(bare), withoutFormat(bare), once(bare)}
	for _, candidate := range candidates {
		if tool := t.from(candidate); tool != nil && tool.Name == candidate {
			return tool
		}
	}
	if t.folded == nil {
		t.folded = map[string]*Tool{}
		for _, tool := range t.tools {
			_, shared := t.folded[fold(tool.Name)]
			t.folded[fold(tool.Name)] = tool
			if shared {
				t.folded[fold(tool.Name)] = nil
			}
		}
	}
	for _, candidate := range candidates {
		if tool, known := t.folded[fold(candidate)]; known {
			return tool
		}
	}
	return nil
}

// debris matches the markup after a name, unless that has swallowed arguments: the rest of a header after a special
// token, or else attributes and tags with nothing between them.
var debris = regexp.MustCompile(`^<\|[^{]*$|^("[^<>{]*)?>?(\s*<[^<>{]*>?)*\s*$`)

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "-", "_")) }

// withoutFormat removes the rest of a Harmony header.
func withoutFormat(name string) string {
	stem := strings.TrimSpace(strings.TrimSuffix(name, "json"))
	return strings.TrimSpace(strings.TrimSuffix(stem, "commentary"))
}

// once returns the half of a name that is written twice, or else the name.
func once(name string) string {
	if half := name[:len(name)/2]; strings.HasSuffix(name, half) && len(name)%2 == 0 {
		return half
	}
	return name
}

func withoutCounter(name string) string {
	stem := strings.TrimRight(name, "0123456789")
	if len(stem) < len(name) && (strings.HasSuffix(stem, ":") || strings.HasSuffix(stem, "_")) {
		return stem[:len(stem)-1]
	}
	return name
}

// HasPrefix reports whether some tool's name begins with prefix.
func (t *Tools) HasPrefix(prefix string) bool {
	tool := t.from(prefix)
	return tool != nil && strings.HasPrefix(tool.Name, prefix)
}
