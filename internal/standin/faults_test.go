package standin_test

import (
	"encoding/json"

	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/internal/standin"
)

// A fault is a row of the table in docs/faults.md: a reply that a server's parser gets wrong.
type fault struct {
	format *standin.Format
	name   string
	turn   standin.Turn // what the model means

	raw        string // what it writes, if not the turn as the format has it
	spelled    bool   // it writes markers as several tokens
	structured bool   // a request for JSON to vLLM; otherwise one with tools to TensorRT-LLM
	unstreamed bool

	// passes names the modes that cannot tell the server's wrong answer from a model's choice, and pass it on.
	passes string
}

func (f fault) request() naive.Request {
	r := naive.Request{Model: f.format.Model, Stream: !f.unstreamed, Tools: json.RawMessage(tools)}
	if f.structured {
		r.Tools, r.ResponseFormat = nil, json.RawMessage(`{"type":"json_object"}`)
	}
	return r
}

func (f fault) options() standin.Options {
	o := standin.Options{Kind: standin.TRTLLM, Format: f.format, Reply: standin.Say(f.turn), ReasoningParser: true, SpellMarkers: f.spelled}
	if f.structured {
		o.Kind = standin.VLLM
	}
	if f.raw != "" {
		o.Reply = standin.Raw(f.raw)
	}
	return o
}

func noteOf(text string) standin.Turn {
	return calls(standin.Call{Name: "note", Arguments: `{"text": "` + text + `"}`})
}

func textThen(text string, c ...standin.Call) standin.Turn { return standin.Turn{Text: text, Calls: c} }

const (
	inStreams    = "auto repair"
	inRepair     = "repair"
	withAnyParse = "auto repair buffer"
)

var (
	openerInReasoning = standin.Turn{Reasoning: "No <tool_call> is needed.", Text: `{"port": "Oban"}`}
	openerInAnswer    = standin.Turn{Reasoning: "Easy.", Text: `{"tag": "<tool_call>", "known": true}`}
)

var faults = []fault{
	{format: standin.DeepSeekV3, name: "Arguments lost at the end", turn: calls(oban)},
	{format: standin.DeepSeekV3, name: "Second call sent at the first's index", turn: calls(buoys, hello), passes: inRepair},
	{format: standin.DeepSeekV3, name: "Code fences deleted from text", turn: textThen("Run:\n```sh\nls\n```\nDone."), passes: inRepair},
	{format: standin.DeepSeekV3, name: "Text before a call dropped", turn: textThen("Let me look.", buoys), passes: inRepair},

	{format: standin.DeepSeekV31, name: "Arguments lost at the end", turn: calls(oban)},
	{format: standin.DeepSeekV31, name: "Two calls fused, or one lost", turn: calls(oban, week), passes: inRepair},
	{format: standin.DeepSeekV31, name: "End marker split: a piece leaks, arguments repeat", turn: calls(week), spelled: true},
	{format: standin.DeepSeekV31, name: "A final `<` never sent", turn: textThen("The sign is <"), passes: inRepair},

	{format: standin.DeepSeekV32, name: "Index repeated", turn: calls(oban)},
	{format: standin.DeepSeekV4, name: "Index repeated, two calls", turn: calls(oban, buoys)},
	{format: standin.DeepSeekV41, name: "Index repeated", turn: calls(week)},
	{format: standin.DeepSeekV32, name: "Unclosed call lost", turn: calls(oban), passes: inStreams,
		raw: "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"tides\">\n<｜DSML｜parameter name=\"port\" string=\"true\">Oban</｜DSML｜parameter>\n"},
	{format: standin.DeepSeekV32, name: "Value trimmed", turn: noteOf(`  indented\n`), passes: withAnyParse},
	{format: standin.DeepSeekV32, name: "Text before a call dropped", turn: textThen("Let me look.", oban), passes: inStreams},

	{format: standin.Qwen3, name: "Arguments lost at the end", turn: calls(oban)},
	{format: standin.Qwen3, name: "Second call lost at the end", turn: calls(oban, buoys), passes: inStreams},
	{format: standin.Qwen3, name: "JSON answer taken for a call", turn: textThen(`{"name": "Oban", "berths": 12} is the record.`), passes: inStreams},

	{format: standin.Qwen3Coder, name: "Index repeated", turn: calls(week)},
	{format: standin.Qwen3Coder, name: "No parameters: empty arguments", turn: calls(buoys)},
	{format: standin.Qwen3Coder, name: "`}` in a value: closing brace lost", turn: noteOf("end }")},
	{format: standin.Qwen3Coder, name: "Parameters of two calls mixed", turn: calls(oban, hello), passes: inStreams},
	{format: standin.Qwen3Coder, name: "Opener split: the call leaks as text", turn: calls(oban), spelled: true},
	{format: standin.Qwen3Coder, name: "Value trimmed and HTML-unescaped", turn: noteOf(" a &amp; b"), passes: withAnyParse},

	{format: standin.PoolsideV1, name: "Index repeated", turn: calls(oban)},
	{format: standin.PoolsideV1, name: "Unclosed call lost", turn: calls(oban), passes: inStreams,
		raw: "<tool_call>tides<arg_key>port</arg_key><arg_value>Oban</arg_value>"},

	{format: standin.MiniMaxM2, name: "Arguments re-sent, then the call again", turn: calls(week), passes: inRepair},
	{format: standin.MiniMaxM2, name: "Call in one step: a second, named with markup", turn: calls(buoys), passes: inRepair},

	{format: standin.GLM47, name: "Opener in reasoning: 500, streamed", turn: openerInReasoning, structured: true},
	{format: standin.GLM47, name: "Opener in reasoning: 500, unstreamed", turn: openerInReasoning, structured: true, unstreamed: true},
	{format: standin.GLM47, name: "Opener in the JSON cuts it, streamed", turn: openerInAnswer, structured: true},
	{format: standin.GLM47, name: "Opener in the JSON cuts it, unstreamed", turn: openerInAnswer, structured: true, unstreamed: true},
}
