//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/toolmend/toolmend/internal/standin"
)

// An api is a protocol that clients speak.
type api struct {
	path, model string
	request     string                             // takes the model, the quoted prompt, and the tool's name and schema
	read        func(a *answer, data []byte) error // adds one event of a stream
}

var (
	chat = api{"/v1/chat/completions", model, `{"model":%q,"stream":true,"messages":[{"role":"user","content":%s}],` +
		`"tools":[{"type":"function","function":{"name":%q,"parameters":%s}}]}`, (*answer).readChat}
	messages = api{"/v1/messages", model, `{"model":%q,"stream":true,"max_tokens":65536,"messages":[{"role":"user","content":%s}],` +
		`"tools":[{"name":%q,"input_schema":%s}]}`, (*answer).readMessages}
	responses = api{"/v1/responses", model, `{"model":%q,"stream":true,"store":false,"input":%s,` +
		`"tools":[{"type":"function","name":%q,"parameters":%s}]}`, (*answer).readResponses}
)

const (
	shortPrompt = "Write the file."
	toolSchema  = `{"type":"object","properties":{"content":{"type":"string"}},"required":["content"]}`
)

func (a api) body(prompt string) string {
	return fmt.Sprintf(a.request, a.model, standin.Quote(prompt), toolName, toolSchema)
}

// source is what agents read and write: code, with its quotes, backslashes, tabs and line ends.
const source = `// load reads the café's menu, and skips entries that are out of stock.
func load(dir string, limit int) ([]Item, error) {
	data, err := os.ReadFile(filepath.Join(dir, "menu.txt"))
	if err != nil || len(data) < limit {
		return nil, fmt.Errorf("reading %q: %w", dir, err)
	}
	return parse(strings.Split(string(data), "\n"), regexp.MustCompile("^\\d+")), nil
}

`

// agentRequest is a chat request late in a coding session: a system prompt, calls and their results up to size bytes,
// and the tools. The one that the answer calls comes last.
func agentRequest(size, tools int) string {
	about := standin.Quote(strings.Repeat("Works on one file of the project. Give the \"path\" from its root.\n", 8))
	var tail strings.Builder
	tail.WriteString(`{"role":"user","content":"Go on."}],"tools":[`)
	for i := range tools - 1 {
		fmt.Fprintf(&tail, `{"type":"function","function":{"name":"tool_%d","description":%s,"parameters":{"type":"object","properties":{`+
			`"path":{"type":"string","description":"The file to work on."},"text":{"type":"string","description":"What to put there."},`+
			`"line":{"type":"integer","minimum":1},"mode":{"type":"string","enum":["insert","replace"]},`+
			`"tags":{"type":"array","items":{"type":"string"}}},"required":["path"]}}},`, i, about)
	}
	fmt.Fprintf(&tail, `{"type":"function","function":{"name":%q,"parameters":%s}}],"stream":true}`, toolName, toolSchema)

	var head strings.Builder
	fmt.Fprintf(&head, `{"model":%q,"messages":[{"role":"system","content":%s},{"role":"user","content":"Make the tests pass."},`,
		model, standin.Quote(strings.Repeat("- Read a file before you change it, and keep to the project's style.\n", 120)))
	for i := 0; head.Len()+tail.Len() < size; i++ {
		arguments := fmt.Sprintf(`{"path": "menu/load_%d.go", "line": %[1]d, "text": %s}`, i+1, standin.Quote(strings.Repeat(source, 1+i%3)))
		fmt.Fprintf(&head, `{"role":"assistant","content":"Now the next file.","tool_calls":[{"id":"call_%d","type":"function",`+
			`"function":{"name":"tool_%d","arguments":%s}}]},{"role":"tool","tool_call_id":"call_%[1]d","content":%[4]s},`,
			i, i%(tools-1), standin.Quote(arguments), standin.Quote(strings.Repeat(source, 1+i%7)))
	}
	return head.String() + tail.String()
}
