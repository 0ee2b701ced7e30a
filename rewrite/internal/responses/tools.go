package responses

import (
	"slices"

	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A tool is how the client knows one of the functions that the model sees.
type tool struct {
	toolName
	custom bool        // it takes free text, which the model writes as the function's one argument
	client *clientTool // nil for a function or a custom tool
}

// inputKey names that argument.
const inputKey = "input"

// readTools drops hosted tools, which only OpenAI can run.
func (r *reader) readTools(tools translate.Value, namespace string) {
	for definition := range tools.Items() {
		switch kind := definition.Get("type").Required(); kind.Word() {
		case "function":
			r.declare(definition, namespace, false, definition.Get("parameters").Object())
		case "custom":
			r.declare(definition, namespace, true, customParameters(definition.Get("format")))
		case "namespace":
			if namespace != "" {
				kind.Refuse("a namespace cannot hold another")
			}
			r.readTools(definition.Get("tools"), definition.Get("name").Name())
		default:
			r.chat.HostedTools = !r.declareClient(definition) || r.chat.HostedTools
		}
	}
}

func (r *reader) declare(definition translate.Value, namespace string, custom bool, parameters []byte) {
	name := definition.Get("name")
	function := translate.Tool{Description: definition.Get("description").Text(), Parameters: parameters, Strict: definition.Get("strict").Bool()}
	r.add(tool{toolName: toolName{namespace, name.Name()}, custom: custom}, function, name)
}

// add gives a function its name and adds it. Of a tool that is declared again, the first definition stands.
func (r *reader) add(t tool, function translate.Tool, field translate.Value) {
	function.Name = r.names.flatten(t.toolName)
	if earlier, taken := r.tools[function.Name]; !taken {
		r.tools[function.Name], r.chat.Tools = t, append(r.chat.Tools, function)
	} else if earlier != t {
		field.Refuse("%.128q names two kinds of tool", t.name)
	}
}

// customParameters is the schema of a custom tool. Nothing can enforce its grammar, so the model is shown it.
func customParameters(format translate.Value) []byte {
	schema := []byte(`{"type":"object","properties":{"` + inputKey + `":{"type":"string"`)
	if grammar := format.Get("definition").Text(); len(grammar) > 0 {
		description := slices.Concat(translate.Text("Must match this "), format.Get("syntax").Text(), translate.Text(` grammar:\n`), grammar)
		schema = translate.AppendText(translate.Key(schema, "description"), description)
	}
	return append(schema, `}},"required":["`+inputKey+`"]}`...)
}

func (r *reader) readToolChoice(choice translate.Value) {
	if !choice.IsObject() {
		r.readMode(choice)
		return
	}
	switch kind := choice.Get("type"); kind.Word() {
	case "function", "custom":
		r.chat.ForceTool(choice.Get("name"), r.names.of(choice))
	case "allowed_tools":
		r.allowOnly(choice.Get("tools").Required())
		r.readMode(choice.Get("mode"))
	default:
		if known := clientTools[kind.Word()]; known != nil {
			r.chat.ForceTool(kind, r.names.flatten(toolName{name: known.name}))
		} else {
			kind.RefuseChoice("function, custom, allowed_tools or the type of a tool that the client runs")
		}
	}
}

func (r *reader) readMode(mode translate.Value) {
	switch mode.Word() {
	case "":
	case "auto", "none":
		r.chat.ToolChoice = mode.Word()
	case "required":
		r.chat.RequireCall(mode)
	default:
		mode.RefuseChoice("auto, none or required")
	}
}

func (r *reader) allowOnly(references translate.Value) {
	names, namespaces := map[string]bool{}, map[string]bool{}
	for reference := range references.Items() {
		switch kind := reference.Get("type").Word(); kind {
		case "function", "custom":
			names[r.names.of(reference)] = true
		case "namespace":
			namespaces[reference.Get("name").Name()] = true
		default:
			if known := clientTools[kind]; known != nil {
				names[r.names.flatten(toolName{name: known.name})] = true
			}
		}
	}
	r.chat.Tools = slices.DeleteFunc(r.chat.Tools, func(t translate.Tool) bool {
		return !names[t.Name] && !namespaces[r.tools[t.Name].namespace]
	})
}
