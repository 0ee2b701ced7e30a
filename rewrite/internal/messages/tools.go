package messages

import (
	"fmt"
	"strings"

	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A clientTool has a dated type and no schema, since Anthropic's models know it, and the client runs it.
type clientTool struct {
	prefix      string // of its type
	description string // needs no escaping
	parameters  string
}

const (
	aString    = `{"type":"string"}`
	anInteger  = `{"type":"integer"}`
	aPair      = `{"type":"array","items":{"type":"integer"},"minItems":2,"maxItems":2}`
	editorText = "Views and edits files. view shows a file, or the lines in view_range, or lists a folder. create writes file_text. " +
		"str_replace replaces old_str, which must occur exactly once, with new_str. insert puts %s after line insert_line."
	editorKeys = `"path":` + aString + `,"view_range":` + aPair + `,"file_text":` + aString + `,"old_str":` + aString + `,"new_str":` + aString + `,"insert_line":` + anInteger
)

// clientTools are tried in order.
var clientTools = []clientTool{
	{
		"bash_", "Runs a command in a bash shell that keeps its state between calls. Give command, or else restart to begin a new shell.",
		`{"type":"object","properties":{"command":` + aString + `,"restart":{"type":"boolean"}}}`,
	},
	{"text_editor_20241022", firstEditorText, firstEditor},
	{"text_editor_20250124", firstEditorText, firstEditor},
	{
		"text_editor_", fmt.Sprintf(editorText, "insert_text"),
		`{"type":"object","properties":{"command":{"type":"string","enum":["view","create","str_replace","insert"]},` +
			editorKeys + `,"insert_text":` + aString + `},"required":["command","path"]}`,
	},
	{
		"memory_", "Keeps notes between conversations, as files under /memories. Look there before you begin a task. " +
			fmt.Sprintf(editorText, "insert_text") + " delete removes path, and rename moves old_path to new_path.",
		`{"type":"object","properties":{"command":{"type":"string","enum":["view","create","str_replace","insert","delete","rename"]},` +
			editorKeys + `,"insert_text":` + aString + `,"old_path":` + aString + `,"new_path":` + aString + `},"required":["command"]}`,
	},
	{
		"computer_20241022", computerText,
		`{"type":"object","properties":{"action":{"type":"string","enum":[` + firstActions + `]},"coordinate":` + aPair + `,"text":` + aString + `},"required":["action"]}`,
	},
	{
		"computer_2", computerText + " duration is in seconds.",
		`{"type":"object","properties":{"action":{"type":"string","enum":[` + firstActions +
			`,"triple_click","left_mouse_down","left_mouse_up","hold_key","scroll","wait"]},"coordinate":` + aPair + `,"start_coordinate":` + aPair +
			`,"text":` + aString + `,"scroll_direction":{"type":"string","enum":["up","down","left","right"]},"scroll_amount":` + anInteger +
			`,"duration":{"type":"number"}},"required":["action"]}`,
	},
}

var firstEditorText = fmt.Sprintf(editorText, "new_str") + " undo_edit takes back the file's last edit."

const (
	firstEditor = `{"type":"object","properties":{"command":{"type":"string","enum":["view","create","str_replace","insert","undo_edit"]},` +
		editorKeys + `},"required":["command","path"]}`
	computerText = "Works a computer's mouse and keyboard, and takes screenshots. A coordinate is x and y in pixels. " +
		"text is what to type, or a key such as ctrl+s."
	firstActions = `"screenshot","key","type","mouse_move","cursor_position","left_click","right_click","middle_click","double_click","left_click_drag"`
)

// placeholder is a tool by which Claude Code turns deferred loading on. It is not to be called.
const placeholder = "DeferredToolPlaceholder"

// readTools drops hosted tools, which only Anthropic can run. If a web search is all that the request is for, the
// model would make the results up.
func readTools(chat *translate.Chat, tools translate.Value) {
	var search *translate.Value
	for tool := range tools.Items() {
		readTool(chat, tool)
		if kind := tool.Get("type"); strings.HasPrefix(kind.Word(), "web_search_") {
			search = &kind
		}
	}
	if search != nil && chat.Tools == nil && tools.Err() == nil {
		search.Refuse("web search is a hosted tool, which this server cannot run")
		tools.Err().Code = translate.Unservable
	}
}

func readTool(chat *translate.Chat, tool translate.Value) {
	t := translate.Tool{Description: tool.Get("description").Text(), Parameters: tool.Get("input_schema").Object(), Strict: tool.Get("strict").Bool()}
	kind := tool.Get("type")
	if typed := kind.Word() != "" && kind.Word() != "custom"; typed && t.Parameters == nil && !supply(&t, tool) {
		if strings.HasPrefix(kind.Word(), "computer_toolset") || strings.HasPrefix(kind.Word(), "browser_toolset") {
			kind.Refuse("%.64q is run by the client, but toolmend has no schema for it; declare its tools with input_schema", kind.Decoded())
		}
		chat.HostedTools = true
		return
	}
	t.Name = tool.Get("name").Name()
	if t.Name != placeholder || !tool.Get("defer_loading").IsTrue() {
		chat.Tools = append(chat.Tools, t)
	}
}

// supply fills in what a clientTool leaves out, and reports whether the tool is one.
func supply(t *translate.Tool, tool translate.Value) bool {
	kind := tool.Get("type").Word()
	for _, known := range clientTools {
		if !strings.HasPrefix(kind, known.prefix) {
			continue
		}
		t.Description, t.Parameters = translate.Text(known.description), []byte(known.parameters)
		if width, height := tool.Get("display_width_px").Number(), tool.Get("display_height_px").Number(); width != nil && height != nil {
			t.Description = fmt.Appendf(t.Description, " The screen is %s by %s pixels.", width, height)
		}
		return true
	}
	return false
}
