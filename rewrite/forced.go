package rewrite

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// localRef cannot match inside a string, whose quotes are escaped.
var localRef = regexp.MustCompile(`"\$ref"\s*:\s*"#`)

// forcedFormat returns a response_format that allows only calls to the tools: one call if the request names its
// tool, else a list. It stands in for tool_choice on a server that refuses it without a parser.
func forcedFormat(tools *schema.Tools, named, oneCall bool) string {
	var calls, definitions []string
	for i, tool := range tools.All() {
		parameters := cmp.Or(tool.Parameters.JSON(), `{"type":"object","properties":{}}`)
		if localRef.MatchString(parameters) {
			// References are relative to the tool's schema, which is no longer the root.
			parameters = localRef.ReplaceAllLiteralString(parameters, fmt.Sprintf(`"$ref":"#/$defs/tool%d`, i))
			definitions = append(definitions, fmt.Sprintf(`"tool%d":%s`, i, parameters))
		}
		calls = append(calls, fmt.Sprintf(
			`"type":"object","properties":{"name":{"type":"string","enum":[%s]},"arguments":%s},"required":["name","arguments"],"additionalProperties":false`,
			jsonx.AppendString(nil, tool.Name), parameters))
	}
	root := calls[0]
	if !named {
		root = `"type":"array","minItems":1,"items":{"anyOf":[{` + strings.Join(calls, "},{") + `}]}`
		if oneCall {
			root += `,"maxItems":1`
		}
	}
	if definitions != nil {
		root += `,"$defs":{` + strings.Join(definitions, ",") + "}"
	}
	return `{"type":"json_schema","json_schema":{"name":"tool_calls","schema":{` + root + "}}}"
}
