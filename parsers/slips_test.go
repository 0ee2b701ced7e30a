package parsers

import (
	"strings"
	"testing"
)

// Each slip is written into a call of note with the body "a" and 2 copies.
func TestSlips(t *testing.T) {
	const (
		object   = `{"body": "a", "copies": 2}`
		envelope = `{"name": "note", "arguments": ` + object + `}`
		glm      = "<arg_key>copies</arg_key><arg_value>2</arg_value></tool_call>"
		qwen     = "<parameter=copies>\n2\n</parameter>\n</function>\n</tool_call>"
		kimi     = "<|tool_calls_section_begin|><|tool_call_begin|>functions.note:0<|tool_call_argument_begin|>"
		dsml     = `<｜DSML｜tool_calls><｜DSML｜invoke name="note">`
	)
	for _, x := range [][2]string{
		{"qwen3", "<tool_call>\n```json\n" + envelope + "\n```\n</tool_call>"},
		{"qwen3", "<tool_call>json\n" + envelope + "</tool_call>"},
		{"qwen3", `<tool_call>{{"name": "note", "arguments": {` + object + `}}}</tool_call>`},
		{"qwen3", `<tool_call>{name: "note", arguments: {body: "a", copies: 2,},}</tool_call>`},
		{"qwen3", `<tool_call>{"type": "function", "function": ` + envelope + `}</tool_call>`},
		{"qwen3", `<tool_call name="note">` + object + "</tool_call>"},
		{"qwen3", "<tools>[" + envelope + "]</tools>"},
		{"kimi_k2", kimi + "```json\n" + object + "\n```<|tool_call_end|>"},
		{"deepseek_v31", "<｜tool▁call▁begin｜>note<｜tool▁sep｜>{'body': 'a', 'copies': 2}<｜tool▁call▁end｜>"},
		{"glm47", "<tool_call>note(" + object + ")</tool_call>"},
		{"glm47", `<tool_call name="note">` + object + "</tool_call>"},
		{"glm47", "<tool_call>\n<function>note</function>\n" + object + "\n</tool_call>"},
		{"glm47", "<tool_call>note<tool_call>body</arg_key><arg_value>a</arg_value>" + glm},
		{"glm47", "<tool_call>note<arg_key>body</arg_key><arg_value>a</arg_value><tool_call>copies</arg_key><arg_value>2</arg_value></tool_call>"},
		{"glm47", "<tool_call><tool_call>note<arg_key><arg_key>body</arg_key><arg_value>a</arg_value" + glm},
		{"qwen3_coder", "<tool_call>\n<function=note\n<parameter=body>\na\n</parameter/>\n" + qwen},
		{"qwen3_coder", "<tool_call>\n<function=note>\n<parameter name=\"body\">\na\n</parameter\n" + qwen},
		{"qwen3_coder", "<tool_call>\n<function=note>\n<function=note>\n<parameter=body>\na\n</parameter>\n" + qwen},
		{"deepseek_v4", dsml + `<parameter name="body">a</parameter><parameter name="copies">2</parameter></invoke></tool_calls>`},
		{"minimax_m3", m3 + "<tool_call>" + m3 + `<invoke name="note"><parameter name="body">a</parameter><parameter name="copies">2</parameter></invoke>`},
		{"minimax_m3", m3 + `<invoke name="note">` + m3 + `<parameter name="body">a` + m3 + "</parameter>" + m3 + "<copies>2" + m3 + "</copies>"},
		{"k2_horizon", "<ifm|tool_calls><ifm|tool_call>" + envelope + "</ifm|tool_call></ifm|tool_calls>"},
		{"k2_horizon", "<ifm|tool_call>note<ifm|arg_key>body</ifm|arg_key><ifm|arg_type>string</ifm|arg_type><ifm|arg_value>a</ifm|arg_value>" +
			"<ifm|arg_key>copies</ifm|arg_key><ifm|arg_value>2</ifm|arg_value></ifm|tool_call>"},
		{"gigachat3", "<|message_sep|>\n\nfunction call<|role_sep|>\n" + envelope},
		{"xlam", `{"tool_calls": [` + envelope + "]}"},
		{"minicpm5", `<functionĠname="note"><paramname="body">a</param><param name="copies">2</param></function>`},
	} {
		rule{name: x[0], input: x[1], want: want{calls: []string{"note", object}}}.run(t, Lookup(x[0]))
	}
	rule{name: "a sentence after the object", input: kimi + object + " Sent.<|tool_call_end|><|tool_calls_section_end|>",
		want: want{text: " Sent.", calls: []string{"note", object}}}.run(t, Lookup("kimi_k2"))
	rule{name: "fused objects", input: kimi + object + object + hello + "<|tool_call_end|>", want: want{calls: []string{"note", object, "note", hello}}}.run(t, Lookup("kimi_k2"))
	rule{name: "a brace that touches", input: "[TOOL_CALLS]ping[ARGS]{}{a}", want: want{text: "{a}", calls: []string{"ping", "{}"}}}.run(t, Lookup("mistral"))
	rule{name: "two calls without brackets", input: "note(body='a', copies=2)\nping()", want: want{calls: []string{"note", object, "ping", "{}"}}}.run(t, Lookup("pythonic"))
	rule{name: "a list that lacks its bracket", input: `<tool_call>note<arg_key>tags</arg_key><arg_value>["a"</arg_value>` + glm,
		want: want{calls: []string{"note", `{"tags": ["a"], "copies": 2}`}}}.run(t, Lookup("glm47"))
}

func TestAnyClosingTagMayBeMisspelt(t *testing.T) {
	for id, closer := range map[string]string{
		"qwen3_coder": "</parameter>", "glm47": "</arg_value>", "minimax_m2": "</parameter>", "minicpm5": "</param>",
		"hy_v3": "</arg_value:opensource>", "k2_horizon": "</ifm|arg_value>", "step3": "</steptml:parameter>",
		"muse": "</atem:parameter>", "xing4_0": "</param_value>",
	} {
		f, n := Lookup(id), len(closer)
		calls := []string{"note", `{"body": "a", "to": "b"}`}
		written := writerOf(f).calls(calls...)
		last := strings.LastIndex(written, closer)
		for _, slip := range []string{
			closer[:n-1], closer[:n-1] + "2>", closer[:n-1] + "/>", closer[:4] + closer[5:], closer[:3] + closer[4:5] + closer[3:4] + closer[5:],
		} {
			rule{name: id + " first " + slip, input: strings.Replace(written, closer, slip, 1), want: want{calls: calls}}.run(t, f)
			rule{name: id + " last " + slip, input: written[:last] + slip + written[last+n:], want: want{calls: calls}}.run(t, f)
			kept := []string{"note", `{"body": ` + quote("a"+slip+" b"+slip) + `, "to": "b"}`}
			rule{name: id + " data " + slip, input: writerOf(f).calls(kept...), want: want{calls: kept}}.run(t, f)
		}
	}
}

func TestDocumentsThatLookLikeSlips(t *testing.T) {
	const document = "<invoke name=\"ping\">\n<parameter name=\"to\">x</parameter>\n<parameter name=\"copies\">1</parameter>\n</invoke>\n<parameters></parameters>"
	for _, id := range []string{"deepseek_v4", "minimax_m3", "glm47"} {
		calls := []string{"note", `{"body": ` + quote(document) + `}`}
		rule{name: id, input: writerOf(Lookup(id)).calls(calls...), want: want{calls: calls}}.run(t, Lookup(id))
	}
	for _, text := range []string{
		`<tools>{"name": "hoist", "arguments": {}}</tools>`,
		`<tools>{"name": "note", "description": "Sends it.", "parameters": {"type": "object"}}</tools>`,
		`<tools>{"type": "function", "function": {"name": "note", "parameters": {"type": "object"}}}</tools>`,
	} {
		rule{name: "no call", input: text, want: want{text: text}}.run(t, Lookup("qwen3"))
	}
	rule{name: "CDATA", input: `<function name="note"><param name="body"><![CDATA[a</param></function>]]></param><param name="to">]]></param></function>`,
		want: want{calls: []string{"note", `{"body": "a</param></function>", "to": "]]>"}`}}}.run(t, Lookup("minicpm5"))
}
