package parsers

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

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

// idForms are the choices of a file's "ids". The chat templates of these families take no other.
var idForms = map[string]func(name string, n int) string{
	"kimi":    func(name string, n int) string { return "functions." + name + ":" + strconv.Itoa(n) },
	"mistral": func(string, int) string { return rand.Text()[:9] },
}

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
