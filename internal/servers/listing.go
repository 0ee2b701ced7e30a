package servers

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
)

// A Listing is an answer to /v1/models. A nil one stands for no answer.
type Listing struct{ Models []Model }

// A Model is one entry. Root is what was loaded under the ID, and Parent is an adapter's base model.
type Model struct {
	ID, Root, Parent string
	server           *Profile
	Window           int    // in tokens, or 0 if it is not listed
	meta             string // llama.cpp's description, which tells it from another model of the same name
}

// Read returns nil if the body is no list of models.
func Read(body []byte) *Listing {
	if !jsonx.Valid(body) || !gjson.GetBytes(body, "data").IsArray() {
		return nil
	}
	l := new(Listing)
	for _, m := range gjson.GetBytes(body, "data").Array() {
		owner := strings.ToLower(m.Get("owned_by").Str)
		server := find(func(p *Profile) bool { return slices.Contains(p.Owners, owner) })
		l.Models = append(l.Models, Model{m.Get("id").Str, m.Get("root").Str, m.Get("parent").Str, server, int(m.Get("max_model_len").Int()), m.Get("meta").Raw})
	}
	return l
}

// Server returns the server behind a model, since a gateway may list several kinds. A model that is not listed
// goes by the others, if they agree.
func (l *Listing) Server(model string) *Profile {
	if l == nil || len(l.Models) == 0 {
		return generic
	}
	if m := l.find(model); m.server != nil {
		return m.server
	}
	first := l.Models[0].server
	if slices.ContainsFunc(l.Models, func(m Model) bool { return m.server != first }) {
		return generic
	}
	return first
}

// Base returns the entry by which to ask about a model: an adapter's base model, or the one model that a server
// serves under any name. It is empty for a name that is not among several.
func (l *Listing) Base(model string) Model {
	if l == nil || len(l.Models) == 0 {
		return Model{ID: model}
	}
	base, _, _ := strings.Cut(model, ":") // SGLang's "base:adapter"
	m := cmp.Or(l.find(model), l.find(base))
	if len(l.Models) == 1 {
		m = l.Models[0]
	}
	return cmp.Or(l.find(m.Parent), m)
}

// Equal reports whether two answers say the same. Neither may be nil.
func (l *Listing) Equal(other *Listing) bool { return slices.Equal(l.Models, other.Models) }

// Family returns a model's family and the name that gave it away, or nil and "".
func (l *Listing) Family(catalog *parsers.Catalog, model string) (*parsers.Family, string) {
	for _, name := range l.names(model) {
		if family := catalog.Detect(name); family != nil {
			return family, name
		}
	}
	return nil, ""
}

// names lists what may give a model's family away, the most telling first. An adapter goes by its base model,
// and a server with one model serves it under any name.
func (l *Listing) names(model string) []string {
	if l == nil {
		return []string{model}
	}
	m := l.find(model)
	if len(l.Models) == 1 {
		m = l.Models[0]
	}
	base := Model{}
	if m.Parent != "" {
		base = l.find(m.Parent)
	}
	return []string{base.Root, m.Root, model, base.ID, m.ID}
}

func (l *Listing) find(id string) Model {
	if i := slices.IndexFunc(l.Models, func(m Model) bool { return m.ID == id }); i >= 0 {
		return l.Models[i]
	}
	return Model{}
}
