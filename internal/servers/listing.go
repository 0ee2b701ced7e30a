// Package servers reads a server's answer to /v1/models for what the server is, and what its models are.
package servers

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
)

// A Listing is an answer to /v1/models. A nil one stands for no answer.
type Listing struct {
	Models []Model
	server config.Server
}

// A Model is one entry. Root is what was loaded under the ID, and Parent is an adapter's base model.
type Model struct{ ID, Root, Parent string }

var owners = map[string]config.Server{
	"tensorrt_llm": config.ServerTRTLLM, "vllm": config.ServerVLLM, "vllm-frontend-rs": config.ServerVLLM,
	"sglang": config.ServerSGLang, "llamacpp": config.ServerLlamaCpp,
}

// Read returns nil if the body is no list of models.
func Read(body []byte) *Listing {
	if !jsonx.Valid(body) || !gjson.GetBytes(body, "data").IsArray() {
		return nil
	}
	l := new(Listing)
	for _, m := range gjson.GetBytes(body, "data").Array() {
		l.Models = append(l.Models, Model{m.Get("id").Str, m.Get("root").Str, m.Get("parent").Str})
		l.server = cmp.Or(l.server, owners[strings.ToLower(m.Get("owned_by").Str)])
	}
	return l
}

// Server is the kind of server, or generic if the listing does not say.
func (l *Listing) Server() config.Server {
	if l == nil {
		return config.ServerGeneric
	}
	return cmp.Or(l.server, config.ServerGeneric)
}

// Equal reports whether two answers say the same. Neither may be nil.
func (l *Listing) Equal(other *Listing) bool {
	return l.server == other.server && slices.Equal(l.Models, other.Models)
}

// Family returns a model's family and the name that gave it away, or nil and "".
func (l *Listing) Family(model string) (*parsers.Family, string) {
	for _, name := range l.names(model) {
		if family := parsers.Detect(name); family != nil {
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
