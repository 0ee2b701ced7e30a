package rewrite

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

const (
	callSchema = `{"type":"object","properties":{"name":{"type":"string","enum":[%s]},"arguments":%s},"required":["name","arguments"],"additionalProperties":false}`
	listSchema = `{"type":"array","minItems":1,"items":{"anyOf":[%s]}}`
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
		calls = append(calls, fmt.Sprintf(callSchema, quoted(tool.Name), parameters))
	}
	root := calls[0]
	if !named {
		root = fmt.Sprintf(listSchema, strings.Join(calls, ","))
	}
	if !named && oneCall {
		root = with([]byte(root), "maxItems", "1")
	}
	if definitions != nil {
		root = with([]byte(root), "$defs", "{"+strings.Join(definitions, ",")+"}")
	}
	return with([]byte(`{"type":"json_schema","json_schema":{"name":"tool_calls"}}`), "json_schema.schema", root)
}

func quoted(text string) string { return string(jsonx.AppendString(nil, text)) }
