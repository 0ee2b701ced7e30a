package responses

import (
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A toolName is what the client calls a tool.
type toolName struct{ namespace, name string }

// names gives each tool a flat name of its own for the model. It goes by the order in which tools are first
// mentioned, so a conversation that grows keeps its names.
type names struct {
	flat map[toolName]string
	uses map[string]int // how many tools have wanted a flat name
}

func newNames() names { return names{map[toolName]string{}, map[string]int{}} }

// of returns the flat name of the tool that a call or a tool choice refers to.
func (n names) of(reference translate.Value) string {
	return n.flatten(toolName{reference.Get("namespace").Decoded(), reference.Get("name").Name()})
}

// flatten returns namespace__name, with a number added if another tool has that name.
func (n names) flatten(t toolName) string {
	if flat, ok := n.flat[t]; ok {
		return flat
	}
	flat := t.name
	if t.namespace != "" {
		flat = strings.TrimSuffix(t.namespace, "__") + "__" + t.name
	}
	for n.uses[flat]++; n.uses[flat] > 1; n.uses[flat]++ {
		flat += "_" + strconv.Itoa(n.uses[flat])
	}
	n.flat[t] = flat
	return flat
}
