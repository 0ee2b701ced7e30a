package responses

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A clientTool has a type of its own and no schema, since OpenAI's models know it, and the client runs it. The model
// sees a function, whose arguments are the object in the call's item.
type clientTool struct {
	name                    string // the function's
	description, parameters string // the former needs no escaping
	item                    *itemKind
	listed                  bool        // the item holds a list of such objects
	defaults                [][2]string // members that the object must have, and the model need not write
}

const (
	aString   = `{"type":"string"}`
	anInteger = `{"type":"integer"}`
	aList     = `{"type":"array","items":` + aString + `}`

	computerText = "Works a computer's mouse and keyboard, and takes screenshots. x and y are pixels. click takes a button, " +
		"drag a path, keypress keys, scroll scroll_x and scroll_y, and type text."
	computerAction = `{"type":"object","properties":{"type":{"type":"string","enum":["screenshot","click","double_click","drag","keypress","move","scroll","type","wait"]},` +
		`"x":` + anInteger + `,"y":` + anInteger + `,"button":{"type":"string","enum":["left","right","wheel","back","forward"]},` +
		`"path":{"type":"array","items":{"type":"object","properties":{"x":` + anInteger + `,"y":` + anInteger + `},"required":["x","y"]}},` +
		`"keys":` + aList + `,"scroll_x":` + anInteger + `,"scroll_y":` + anInteger + `,"text":` + aString + `},"required":["type"]}`
	noChecks = `,"pending_safety_checks":[]`
)

// clientTools are by their type.
var clientTools = map[string]*clientTool{
	"shell": {
		name: "shell", description: "Runs shell commands, one after the other, and returns their output.",
		parameters: `{"type":"object","properties":{"commands":` + aList + `,"timeout_ms":` + anInteger + `,"max_output_length":` + anInteger + `},"required":["commands"]}`,
		item:       &itemKind{name: "shell_call", idPrefix: "sh_", textKey: "action"},
	},
	"local_shell": {
		name: "local_shell", description: "Runs a program, given with its arguments as a list, and returns its output.",
		parameters: `{"type":"object","properties":{"command":` + aList + `,"working_directory":` + aString + `,"timeout_ms":` + anInteger + `},"required":["command"]}`,
		item:       &itemKind{name: "local_shell_call", idPrefix: "lsh_", textKey: "action"},
		defaults:   [][2]string{{"type", `"exec"`}, {"env", "{}"}},
	},
	"apply_patch": {
		name: "apply_patch",
		description: "Creates, changes or deletes one file. In the diff of a new file every line begins with +. The diff of a change is hunks, " +
			"each a line @@ and then lines that begin with a blank (kept), - (removed) or + (added). It has no file names and no line numbers.",
		parameters: `{"type":"object","properties":{"type":{"type":"string","enum":["create_file","update_file","delete_file"]},"path":` + aString + `,"diff":` + aString + `},"required":["type","path"]}`,
		item:       &itemKind{name: "apply_patch_call", idPrefix: "apc_", textKey: "operation"},
	},
	"computer": {
		name: "computer", description: computerText, parameters: computerAction, listed: true,
		item: &itemKind{name: "computer_call", idPrefix: "cu_", textKey: "actions", extra: noChecks},
	},
	"computer_use_preview": {
		name: "computer", description: computerText, parameters: computerAction,
		item: &itemKind{name: "computer_call", idPrefix: "cu_", textKey: "action", extra: noChecks},
	},
	"tool_search": {
		name: "tool_search", description: "Finds further tools, and makes them available.",
		parameters: `{"type":"object","properties":{"query":` + aString + `},"required":["query"]}`,
		item:       &itemKind{name: "tool_search_call", idPrefix: "tsc_", textKey: "arguments", extra: `,"execution":"client"`},
	},
}

// isHosted reports whether a tool of a clientTool's type, or its item, is for OpenAI to run after all.
func isHosted(v translate.Value, kind string) bool {
	if kind == "tool_search" {
		return v.Get("execution").Word() != "client"
	}
	environment := v.Get("environment")
	return kind == "shell" && environment.Exists() && environment.Get("type").Word() != "local"
}

// declareClient adds the function for a clientTool, and reports whether the definition is one.
func (r *reader) declareClient(definition translate.Value) bool {
	kind := definition.Get("type").Word()
	known := clientTools[kind]
	if known == nil || isHosted(definition, kind) {
		return false
	}
	function := translate.Tool{Description: definition.Get("description").Text(), Parameters: definition.Get("parameters").Object()}
	if function.Description == nil {
		function.Description = translate.Text(known.description)
	}
	if function.Parameters == nil {
		function.Parameters = []byte(known.parameters)
	}
	if width, height := definition.Get("display_width").Number(), definition.Get("display_height").Number(); width != nil && height != nil {
		function.Description = fmt.Appendf(function.Description, " The screen is %s by %s pixels.", width, height)
	}
	r.add(tool{toolName: toolName{name: known.name}, client: known}, function, definition.Get("type"))
	return true
}

// readClientCall reads a past call of the clientTool of this type.
func (r *reader) readClientCall(item translate.Value, kind string) {
	if kind == "tool_search" && isHosted(item, kind) { // a hosted shell's call stays, as its output does
		return
	}
	known := clientTools[kind]
	arguments := item.Get(known.item.textKey).Raw()
	switch actions := slices.Collect(item.Get("actions").Items()); {
	case len(actions) == 1:
		arguments = actions[0].Raw()
	case len(actions) > 1:
		arguments = slices.Concat([]byte(`{"actions":`), item.Get("actions").Raw(), []byte("}"))
	case known.listed:
		arguments = item.Get("action").Raw()
	}
	r.chat.Call(translate.Call{ID: item.Get("call_id").Name(), Name: r.names.flatten(toolName{name: known.name}), Arguments: arguments})
}

// readClientOutput reads the output of any clientTool but tool_search.
func (r *reader) readClientOutput(item translate.Value) {
	id, output := item.Get("call_id"), item.Get("output")
	if !id.Exists() {
		id = item.Get("id") // local_shell's
	}
	var list []translate.Part
	if item.Get("status").Word() == failed {
		list = append(list, translate.Part{Text: translate.Text("Error:")})
	}
	switch {
	case output.IsString():
		list = append(list, translate.Part{Text: output.Text()})
	case output.IsObject():
		list = append(list, media(output))
	case output.Exists():
		for command := range output.Items() {
			list = append(list, translate.Part{Text: command.Get("stdout").Text()}, translate.Part{Text: command.Get("stderr").Text()}, ending(command.Get("outcome")))
		}
	default:
		list = append(list, translate.Part{Text: item.Get("status").Text()})
	}
	r.chat.Result(id.Name(), list)
}

func ending(outcome translate.Value) translate.Part {
	if outcome.Get("type").Word() == "timeout" {
		return translate.Part{Text: translate.Text("The command timed out.")}
	}
	return translate.Part{Text: fmt.Appendf(nil, "Exit code: %s", outcome.Get("exit_code").Number())}
}

// readFoundTools declares the tools that a search has found, and names them in its result.
func (r *reader) readFoundTools(item translate.Value) {
	before := len(r.chat.Tools)
	r.readTools(item.Get("tools"), "")
	if isHosted(item, "tool_search") {
		return
	}
	list := []translate.Part{{Text: translate.Text("No further tools were found.")}}
	for i, t := range r.chat.Tools[before:] {
		list = append(list[:i], translate.Part{Text: jsonx.AppendEscaped([]byte("Tool available: "), []byte(t.Name))})
	}
	r.chat.Result(item.Get("call_id").Name(), list)
}

// appendObject appends a call's whole arguments as its item holds them, on one line.
func (t *clientTool) appendObject(dst, arguments []byte) []byte {
	if t.listed {
		dst = append(dst, '[')
	}
	start := len(dst)
	dst = append(dst, bytes.TrimSpace(arguments)...)
	dst = bytes.TrimRight(dst[:len(dst)-1], " \t\r\n")
	for _, member := range t.defaults {
		if !gjson.GetBytes(arguments, member[0]).Exists() {
			dst = append(translate.Key(dst, member[0]), member[1]...)
		}
	}
	dst = append(dst[:start+len(withoutLineEnds(dst[start:]))], '}')
	if t.listed {
		dst = append(dst, ']')
	}
	return dst
}

// withoutLineEnds removes, in place, what would end a frame. In valid JSON it can only be white space.
func withoutLineEnds(json []byte) []byte {
	return slices.DeleteFunc(json, func(c byte) bool { return c == '\n' || c == '\r' })
}
