package parsers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/schema"
)

// A writer writes a family's format, as its chat template does. It shares nothing with the grammars.
type writer struct {
	open, between, close string // around and between calls
	call                 func(name string, args gjson.Result) string
	think, thought       string // around reasoning
	say, said            string // around text, in a format that frames it
	eot                  string

	valueEnd string // the closer of a raw value, or "" in a format without them
	callEnd  string // what follows the last value
}

func (w writer) calls(namesAndArguments ...string) string {
	var calls []string
	for i := 0; i < len(namesAndArguments); i += 2 {
		calls = append(calls, w.call(namesAndArguments[i], gjson.Parse(namesAndArguments[i+1])))
	}
	return w.open + strings.Join(calls, w.between) + w.close
}

func (w writer) text(text string) string { return w.say + text + w.said }

func jsonCall(format string) func(string, gjson.Result) string {
	return func(name string, args gjson.Result) string { return fmt.Sprintf(format, name, args.Raw) }
}

// tagCall takes the formats of a call (name, arguments) and of an argument (key, text, is a string, type).
func tagCall(call, argument string, spell func(gjson.Result) string) func(string, gjson.Result) string {
	return func(name string, args gjson.Result) string {
		var body strings.Builder
		for key, value := range args.ForEach {
			text, kind := value.Str, "string"
			if value.Type != gjson.String {
				text, kind = spell(value), "object"
			}
			fmt.Fprintf(&body, argument, key.Str, text, value.Type == gjson.String, kind)
		}
		return fmt.Sprintf(call, name, body.String())
	}
}

func asJSON(v gjson.Result) string { return v.Raw }

func joined(v gjson.Result, separator string, item func(key string, value gjson.Result) string) string {
	var items []string
	for key, value := range v.ForEach {
		items = append(items, item(key.Str, value))
	}
	return strings.Join(items, separator)
}

var pythonQuoting = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\x01", `\x01`)

func asPython(v gjson.Result) string {
	switch {
	case v.IsObject():
		return "{" + joined(v, ", ", func(k string, v gjson.Result) string { return "'" + k + "': " + asPython(v) }) + "}"
	case v.IsArray():
		return "[" + joined(v, ", ", func(_ string, v gjson.Result) string { return asPython(v) }) + "]"
	case v.Type == gjson.String:
		return "'" + pythonQuoting.Replace(v.Str) + "'"
	}
	return strings.NewReplacer("true", "True", "false", "False", "null", "None").Replace(v.Raw)
}

func asGemma(v gjson.Result) string {
	switch {
	case v.IsObject():
		return "{" + joined(v, ",", func(k string, v gjson.Result) string { return k + ":" + asGemma(v) }) + "}"
	case v.IsArray():
		return "[" + joined(v, ",", func(_ string, v gjson.Result) string { return asGemma(v) }) + "]"
	case v.Type == gjson.String:
		return `<|"|>` + v.Str + `<|"|>`
	}
	return v.Raw
}

const m3 = "]<]minimax[>["

func asElements(v gjson.Result) string {
	switch v.Type {
	case gjson.JSON:
		return joined(v, "", func(tag string, child gjson.Result) string {
			if v.IsArray() {
				tag = "item"
			}
			return m3 + "<" + tag + ">" + asElements(child) + m3 + "</" + tag + ">"
		})
	case gjson.String:
		return v.Str
	}
	return v.Raw
}

func deepSeekWriter(between, call, callEnd string) writer {
	return writer{
		open: "<｜tool▁calls▁begin｜>", between: between, close: "<｜tool▁calls▁end｜>", call: jsonCall("<｜tool▁call▁begin｜>" + call + callEnd),
		think: "<think>", thought: "</think>", eot: "<｜end▁of▁sentence｜>", callEnd: callEnd,
	}
}

func dsmlWriter(gap, section string) writer {
	opens, closes := "<｜DSML｜"+gap, "</｜DSML｜"+gap
	return writer{
		open: opens + section + ">\n", between: "\n", close: "\n" + closes + section + ">",
		call: tagCall(opens+"invoke name=\"%s\">\n%s"+closes+"invoke>",
			opens+`parameter name="%[1]s" string="%[3]v">%[2]s`+closes+"parameter>\n", asJSON),
		think: "<think>", thought: "</think>", eot: "<｜end▁of▁sentence｜>", valueEnd: closes + "parameter>", callEnd: "\n" + closes + "invoke>",
	}
}

func glmWriter(gap, eot string) writer {
	return writer{
		between: gap, think: "<think>", thought: "</think>", eot: eot, valueEnd: "</arg_value>", callEnd: gap + "</tool_call>",
		call: tagCall("<tool_call>%s"+gap+"%s</tool_call>", "<arg_key>%[1]s</arg_key>"+gap+"<arg_value>%[2]s</arg_value>"+gap, asJSON),
	}
}

var writers = map[string]writer{
	"deepseek_v3":  deepSeekWriter("\n", "function<｜tool▁sep｜>%s\n```json\n%s", "\n```<｜tool▁call▁end｜>"),
	"deepseek_v31": deepSeekWriter("", "%s<｜tool▁sep｜>%s", "<｜tool▁call▁end｜>"),
	"deepseek_v32": dsmlWriter("", "function_calls"),
	"deepseek_v4":  dsmlWriter("", "tool_calls"),
	"deepseek_v41": dsmlWriter(" ", "calls"),
	"glm45":        glmWriter("\n", "<|observation|>"),
	"glm47":        glmWriter("", "<|user|>"),
	"poolside_v1":  glmWriter("", "</assistant>"),
	"qwen3": {
		open: "<tool_call>\n", between: "\n</tool_call>\n<tool_call>\n", close: "\n</tool_call>", call: jsonCall(`{"name": "%s", "arguments": %s}`),
		think: "<think>", thought: "</think>", eot: "<|im_end|>", callEnd: "}",
	},
	"qwen3_coder": {
		open: "<tool_call>\n", between: "\n</tool_call>\n<tool_call>\n", close: "\n</tool_call>",
		call:  tagCall("<function=%s>\n%s</function>", "<parameter=%[1]s>\n%[2]s\n</parameter>\n", asPython),
		think: "<think>", thought: "</think>", eot: "<|im_end|>", valueEnd: "</parameter>", callEnd: "\n</function>",
	},
	"seed_oss": {
		open: "<seed:tool_call>\n", between: "\n</seed:tool_call>\n<seed:tool_call>\n", close: "\n</seed:tool_call>",
		call:  tagCall("<function=%s>\n%s</function>", "<parameter=%[1]s>%[2]s</parameter>\n", asPython),
		think: "<seed:think>", thought: "</seed:think>", eot: "<seed:eos>", valueEnd: "</parameter>", callEnd: "\n</function>",
	},
	"kimi_k2": {
		open: "<|tool_calls_section_begin|>", close: "<|tool_calls_section_end|>",
		call:  jsonCall("<|tool_call_begin|>functions.%s:7<|tool_call_argument_begin|>%s<|tool_call_end|>"),
		think: "<think>", thought: "</think>", eot: "<|im_end|>", callEnd: "<|tool_call_end|>",
	},
	"kimi_k3": {
		open: "<|open|>tools<|sep|>", close: "<|close|>tools<|sep|>",
		call: tagCall(`<|open|>call tool="%s" index="1"<|sep|>%s<|close|>call<|sep|>`,
			`<|open|>argument key="%[1]s" type="%[4]s"<|sep|>%[2]s<|close|>argument<|sep|>`, asJSON),
		think: "<|open|>think<|sep|>", thought: "<|close|>think<|sep|>", say: "<|open|>response<|sep|>", said: "<|close|>response<|sep|>",
		eot: "<|close|>message<|sep|><|end_of_msg|>", valueEnd: "<|close|>argument<|sep|>", callEnd: "<|close|>call<|sep|>",
	},
	"gemma4": {
		open: "<|tool_call>", between: "<tool_call|><|tool_call>", close: "<tool_call|>",
		call:  func(name string, args gjson.Result) string { return "call:" + name + asGemma(args) },
		think: "<|channel>thought\n", thought: "<channel|>", eot: "<|tool_response>", valueEnd: `<|"|>`, callEnd: "}",
	},
	"minimax_m2": {
		open: "<minimax:tool_call>\n", between: "\n", close: "\n</minimax:tool_call>",
		call:  tagCall("<invoke name=\"%s\">\n%s</invoke>", "<parameter name=\"%[1]s\">%[2]s</parameter>\n", asJSON),
		think: "<think>", thought: "</think>", eot: "[e~[", valueEnd: "</parameter>", callEnd: "\n</invoke>",
	},
	"minimax_m3": {
		open: m3 + "<tool_call>\n", between: "\n", close: "\n" + m3 + "</tool_call>",
		call: func(name string, args gjson.Result) string {
			return m3 + `<invoke name="` + name + `">` + asElements(args) + m3 + "</invoke>"
		},
		think: "<mm:think>", thought: "</mm:think>", eot: "[e~[", valueEnd: m3 + "</body>", callEnd: m3 + "</invoke>",
	},
	"gpt_oss": {
		call:  jsonCall("<|start|>assistant<|channel|>commentary to=functions.%s <|constrain|>json<|message|>%s<|call|>"),
		think: "<|channel|>analysis<|message|>", thought: "<|end|>", say: "<|start|>assistant<|channel|>final<|message|>", said: "<|end|>",
		eot: "<|return|>", callEnd: "<|call|>",
	},
	"mistral":     {call: jsonCall("[TOOL_CALLS]%s[ARGS]%s"), think: "[THINK]", thought: "[/THINK]", eot: "</s>"},
	"llama3_json": {open: "<|python_tag|>", between: "; ", call: jsonCall(`{"name": "%s", "parameters": %s}`), eot: "<|eom_id|>", callEnd: "}"},
	"pythonic": {
		open: "<|python_start|>[", between: ", ", close: "]<|python_end|>", eot: "<|eot|>", callEnd: ")",
		call: func(name string, args gjson.Result) string {
			return name + "(" + joined(args, ", ", func(k string, v gjson.Result) string { return k + "=" + asPython(v) }) + ")"
		},
	},
	"inkling": {
		call:  jsonCall(`<|message_model|>%[1]s<|content_invoke_tool_json|>{"name":"%[1]s","args":%[2]s}<|end_message|>`),
		think: "<|content_thinking|>", thought: "<|end_message|>", say: "<|message_model|><|content_text|>", said: "<|end_message|>",
		eot: "<|content_model_end_sampling|>", callEnd: "}<|end_message|>",
	},
}

const toolList = `[
	{"function": {"name": "note", "parameters": {"type": "object", "required": ["body"], "properties": {
		"body": {"type": "string"}, "to": {"type": "string"}, "copies": {"type": "integer"},
		"remark": {"type": ["string", "null"]}, "code": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
		"tags": {"type": "array", "items": {"type": "string"}}, "tree": {"$ref": "#/$defs/tree"}},
		"$defs": {"tree": {"type": "object", "properties": {"label": {"enum": ["1", "2"]}, "size": {"oneOf": [{"type": "number"}]},
			"branches": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}}}}},
	{"function": {"name": "ping"}}]`

func withTools(scope Scope) Options { return Options{Tools: schema.NewTools(toolList), Scope: scope} }

func forEachFamily(t *testing.T, test func(*testing.T, *Family, writer)) {
	for _, f := range Families() {
		t.Run(f.ID(), func(t *testing.T) {
			w, ok := writers[f.ID()]
			if !ok {
				t.Fatal("the family has no entry in writers")
			}
			test(t, f, w)
		})
	}
}
