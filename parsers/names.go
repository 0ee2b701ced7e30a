package parsers

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/toolmend/toolmend/internal/schema"
)

// A renamer takes apart a header's name that holds more than the tool's.
type renamer func(*call, *schema.Tools)

// renames are the choices of a file's "names".
var renames = map[string]renamer{
	"namespaced": withoutNamespace,
	"kimi":       splitKimiID,
	"dot_call":   withoutCallSuffix,
	"indexed":    func(c *call, _ *schema.Tools) { c.ID = "" }, // the header's detail is an index
}

// An idForm is the only form of call id that some chat templates take. n counts a conversation's calls from 0.
type idForm struct {
	takes       func(id, name string) bool
	fresh, past func(name string, n int) string // past gives the same id every time, and another for each n
}

// idForms are the choices of a file's "ids".
var idForms = map[string]*idForm{
	"kimi": {
		takes: func(id, name string) bool {
			n, ok := strings.CutPrefix(id, "functions."+name+":")
			return ok && n != "" && strings.Trim(n, "0123456789") == ""
		},
		fresh: kimiID, past: kimiID,
	},
	"mistral": {
		takes: func(id, _ string) bool { return len(id) == 9 && !strings.ContainsFunc(id, notAlphanumeric) },
		fresh: func(string, int) string { return rand.Text()[:9] },
		past:  func(_ string, n int) string { return fmt.Sprintf("c%08d", n) },
	},
}

func kimiID(name string, n int) string { return "functions." + name + ":" + strconv.Itoa(n) }

func notAlphanumeric(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// HasIDForm reports whether the family takes call ids in one form only. A nil family takes any.
func (f *Family) HasIDForm() bool { return f != nil && f.ids != nil }

// TakesID reports whether a past call to the named tool may have the id, in a family that HasIDForm.
func (f *Family) TakesID(id, name string) bool { return f.ids.takes(id, name) }

// PastCallID is CallID for a call in the history, in a family that HasIDForm. It is the same on every turn.
func (f *Family) PastCallID(name string, n int) string { return f.ids.past(name, n) }

// withoutNamespace reads "ns::name".
func withoutNamespace(c *call, tools *schema.Tools) {
	if _, name, found := strings.Cut(c.Name, "::"); found && c.tool == nil && tools.Find(name) != nil {
		c.Name, c.tool = name, tools.Find(name)
	}
}

// splitKimiID reads "functions.name:7", which is the call's id.
func splitKimiID(c *call, tools *schema.Tools) {
	name := strings.TrimPrefix(c.Name, "functions.")
	if stem := strings.TrimRight(name, "0123456789"); stem != name && strings.HasSuffix(stem, ":") {
		c.ID, name = c.Name, stem[:len(stem)-1]
	}
	c.Name = name
	if c.tool == nil {
		c.tool = tools.Find(name)
	}
}

// withoutCallSuffix reads "name.call", as Llama writes its built-in tools.
func withoutCallSuffix(c *call, tools *schema.Tools) {
	if c.tool != nil {
		return
	}
	name, found := strings.CutSuffix(c.Name, ".call")
	if !found {
		name = "" // code for the interpreter
	}
	c.Name, c.tool = name, tools.Find(name)
}

var (
	toEntities   = strings.NewReplacer(`"`, "&quot;", "&", "&amp;")
	fromEntities = strings.NewReplacer("&quot;", `"`, "&amp;", "&")
)

// unescaped returns the text of a name or a key.
func (f *Family) unescaped(name []byte) []byte {
	if !f.spec.Entities || !slices.Contains(name, '&') {
		return name
	}
	return []byte(fromEntities.Replace(string(name)))
}

func (f *Family) escaped(name string) string {
	if !f.spec.Entities {
		return name
	}
	return toEntities.Replace(name)
}
