package parsers

import (
	"crypto/rand"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/schema"
)

// deepSeekBar is U+FF5C, which prose does not put after "<".
const deepSeekBar = "｜"

// V3 writes the first header and fences its JSON; V3.1 writes the second.
//
//	<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>tide_table<｜tool▁sep｜>{"days": 3}<｜tool▁call▁end｜><｜tool▁calls▁end｜>
var deepSeekCalls = grammar{markers: spelling{
	section:      {"<｜tool▁calls▁begin｜>"},
	header:       {"<｜tool▁call▁begin｜> function <｜tool▁sep｜> %", "<｜tool▁call▁begin｜> % <｜tool▁sep｜>"},
	bodyOpen:     {"```json"},
	bodyClose:    {"```"},
	callClose:    {"<｜tool▁call▁end｜>", "``` <｜tool▁call▁end｜>"},
	sectionClose: {"<｜tool▁calls▁end｜>"},
}}

// The versions differ in the wrapper's name and in a blank after the second bar.
//
//	<｜DSML｜tool_calls>
//	<｜DSML｜invoke name="tide_table">
//	<｜DSML｜parameter name="days" string="false">3</｜DSML｜parameter>
//	</｜DSML｜invoke>
//	</｜DSML｜tool_calls>
var dsmlCalls = grammar{
	markers:   dsmlMarkers("｜DSML｜ ").with(dsmlMarkers("|DSML| ")),
	arguments: readTags,
	rename:    withoutNamespace,
}

func dsmlMarkers(prefix string) spelling {
	opens, closes := "<"+prefix, "</"+prefix
	return spelling{
		section: {opens + "function_calls>", opens + "tool_calls>", opens + "calls>"},
		header:  {opens + "invoke name = * >"},
		argument: {
			opens + "parameter name = * string = & >", opens + "parameter name = * >", opens + "parameter string = & name = * >",
		},
		valueClose:   {closes + "parameter>"},
		callClose:    {closes + "invoke>"},
		sectionClose: {closes + "function_calls>", closes + "tool_calls>", closes + "calls>"},
	}
}

// withoutNamespace reads "ns::name".
func withoutNamespace(c *call, tools *schema.Tools) {
	if _, name, found := strings.Cut(c.Name, "::"); found && c.tool == nil {
		c.tool = tools.Find(name)
	}
}

// Qwen3 writes a JSON envelope inside the wrapper, and later models write tags. Servers mix the two up.
//
//	<tool_call>
//	<function=tide_table>
//	<parameter=days>
//	3
//	</parameter>
//	</function>
//	</tool_call>
var qwenCalls = grammar{
	markers:   functionTags.with(spelling{section: {"<tool_call>"}, sectionClose: {"</tool_call>"}}),
	arguments: readTags,
	padded:    true,
	null:      "None",
}

// Qwen's tags in another wrapper, without line ends around values.
var seedCalls = grammar{
	markers:   functionTags.with(spelling{section: {"<seed:tool_call>"}, sectionClose: {"</seed:tool_call>"}}),
	arguments: readTags,
	null:      "None",
}

var functionTags = spelling{
	header:     {"<function = * >"},
	argument:   {"<parameter = * >", "< parameter = * >"},
	valueClose: {"</ parameter >", "< / parameter >"},
	callClose:  {"</function >"},
}

// Line ends may stand between the tags, and any one argument tag may be missing.
//
//	<tool_call>tide_table<arg_key>days</arg_key><arg_value>3</arg_value></tool_call>
var glmCalls = grammar{
	markers: spelling{
		section:     {"<tool_call>"},
		innerHeader: {"%"},
		argument: {
			"<arg_key> * </arg_key> <arg_value>", `<arg_key> * </arg_key> \n <arg_value>`, "<arg_key> * <arg_value>",
			"<arg_key> * </arg_key>\n", "<arg_key> * </arg_key>", "%</arg_key> <arg_value>",
		},
		valueClose:   {"</arg_value>"},
		sectionClose: {"</tool_call>"},
	},
	arguments: readTags,
}

// The header is the call's id.
//
//	<|tool_calls_section_begin|><|tool_call_begin|>functions.tide_table:0<|tool_call_argument_begin|>{"days": 3}<|tool_call_end|><|tool_calls_section_end|>
var kimiCalls = grammar{
	markers: spelling{
		section:      {"<|tool_calls_section_begin|>", "<|tool_call_section_begin|>"},
		header:       {"<|tool_call_begin|> %"},
		bodyOpen:     {"<|tool_call_argument_begin|>"},
		callClose:    {"<|tool_call_end|>"},
		sectionClose: {"<|tool_calls_section_end|>", "<|tool_call_section_end|>"},
	},
	rename: splitKimiID,
}

func splitKimiID(c *call, tools *schema.Tools) {
	name := strings.TrimPrefix(c.Name, "functions.")
	if stem := strings.TrimRight(name, "0123456789"); stem != name && strings.HasSuffix(stem, ":") {
		c.ID, name = c.Name, stem[:len(stem)-1]
	}
	if c.Name = name; c.tool == nil {
		c.tool = tools.Find(name)
	}
}

func kimiID(name string, n int) string { return "functions." + name + ":" + strconv.Itoa(n) }

// A closer may lack its name or its <|sep|>.
//
//	<|open|>tools<|sep|><|open|>call tool="tide_table" index="1"<|sep|><|open|>argument key="days" type="number"<|sep|>3<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|>
var xtmlCalls = grammar{
	markers: spelling{
		section:   {"<|open|> tools <|sep|>"},
		header:    {"<|open|> call tool = * index = & <|sep|>", "<|open|> call tool = * <|sep|>", "<|open|> call index = & tool = * <|sep|>"},
		bodyOpen:  {"<|open|> json type = & <|sep|>", "<|open|> json <|sep|>"},
		bodyClose: xtmlClosers("json"),
		argument: {
			"<|open|> argument key = * type = & <|sep|>", "<|open|> argument key = * <|sep|>", "<|open|> argument type = & key = * <|sep|>",
		},
		valueClose:   append(xtmlClosers("argument"), xtmlNameless...),
		callClose:    append(xtmlClosers("call"), xtmlNameless...),
		sectionClose: xtmlClosers("tools"),
	},
	arguments: readTags,
	entities:  strings.NewReplacer("&quot;", `"`, "&amp;", "&"),
	rename:    func(c *call, _ *schema.Tools) { c.ID = "" }, // the index is no id
}

var xtmlNameless = []string{"<|close|> <|sep|>", "<|close|>^ <|", "<|close|> $"}

func xtmlClosers(tags ...string) (patterns []string) {
	for _, tag := range tags {
		patterns = append(patterns, "<|close|> "+tag+" <|sep|>", "<|close|> "+tag)
	}
	return patterns
}

// Strings are raw text between two quote tokens.
//
//	<|tool_call>call:tide_table{days:3,harbour:<|"|>Oban<|"|>}<tool_call|>
var gemmaCalls = grammar{
	markers: spelling{
		section:      {"<|tool_call>"},
		innerHeader:  {"call : % (^ {", "call : %"},
		bodyClose:    {")^ <tool_call|>"},
		valueClose:   {gemmaQuote},
		valueNext:    {",", ":", "=", "}", "]", ")"},
		bracketClose: {"} <tool_call|>", ") <tool_call|>", "] } <tool_call|>", "} } <tool_call|>", "} ] } <tool_call|>", "<tool_call|>"},
		sectionClose: {"<tool_call|>"},
	},
	arguments:      readLiteral,
	literalOpeners: "{(",
	dialect:        gemma,
}

// Names may stand in single quotes, or in none.
//
//	<minimax:tool_call>
//	<invoke name="tide_table">
//	<parameter name="days">3</parameter>
//	</invoke>
//	</minimax:tool_call>
var minimaxCalls = grammar{
	markers: spelling{
		section:      {"<minimax:tool_call>"},
		header:       {"<invoke name = * >"},
		argument:     {"<parameter name = * >"},
		valueClose:   {"</parameter>"},
		callClose:    {"</invoke>"},
		sectionClose: {"</minimax:tool_call>"},
	},
	arguments: readTags,
}

const minimaxPrefix = "]<]minimax[>["

// Every tag has the prefix, left out here.
//
//	<tool_call><invoke name="tag_boat"><tags><item>red</item></tags></invoke></tool_call>
var minimaxNestedCalls = grammar{
	markers: spelling{
		section:      {minimaxPrefix + " <tool_call>"},
		header:       {minimaxPrefix + " <invoke name = * >"},
		argument:     {minimaxPrefix + " <*>"},
		keyless:      {minimaxPrefix},
		valueClose:   {minimaxPrefix + " </*>"},
		callClose:    {minimaxPrefix + " </invoke>"},
		sectionClose: {minimaxPrefix + " </tool_call>"},
	},
	arguments: readElements,
	nested:    true,
}

// The header is a message's, see classify.
//
//	<|start|>assistant<|channel|>commentary to=functions.tide_table <|constrain|>json<|message|>{"days":3}<|call|>
var harmonyCalls = grammar{markers: spelling{callClose: {"<|call|>"}}}

// Older models write a list of envelopes after the marker.
//
//	[TOOL_CALLS]tide_table[CALL_ID]aB3dE6gH9[ARGS]{"days": 3}
var mistralCalls = grammar{markers: spelling{
	section:     {"[TOOL_CALLS]"},
	innerHeader: {"% [CALL_ID] &", "%"},
	bodyOpen:    {"[ARGS]"},
}}

// mistralID returns nine letters and digits: the templates refuse any other id.
func mistralID(string, int) string { return rand.Text()[:9] }

// A call is an envelope, mostly without the marker. Built-in tools are written as Python.
//
//	<|python_tag|>brave_search.call(query="tides")
var llamaCalls = grammar{
	markers:        spelling{section: {"<|python_tag|>"}, innerHeader: {"%^("}},
	literalOpeners: "(",
	rename:         withoutCallSuffix,
}

func withoutCallSuffix(c *call, tools *schema.Tools) {
	if c.tool != nil {
		return
	}
	name, found := strings.CutSuffix(c.Name, ".call")
	if !found {
		name = "" // code for the interpreter
	}
	c.Name, c.tool = name, tools.Find(name)
}

// The wrapper is mostly absent.
//
//	[tide_table(harbour="Oban", days=3), list_buoys()]
var pythonCalls = grammar{
	markers: spelling{
		section:      {"<|python_start|>", "<|tool_call_start|>", "<|python_tag|>"},
		innerHeader:  {"%^ ("},
		callClose:    {"]^ <|", "] $"},
		sectionClose: {"<|python_end|>", "<|tool_call_end|>"},
	},
	literalOpeners: "(",
}

// The name before the marker repeats the envelope's.
//
//	<|message_model|>tide_table<|content_invoke_tool_json|>{"name":"tide_table","args":{"days":3}}<|end_message|>
var inklingCalls = grammar{markers: spelling{
	section:   inklingBlocks("<|content_invoke_tool_json|>"),
	bodyClose: {"<|end_message|>"},
}}

// inklingBlocks returns the ways in which blocks of these kinds begin.
func inklingBlocks(kinds ...string) (patterns []string) {
	for _, kind := range kinds {
		patterns = append(patterns, kind, "<|message_model|> "+kind, "<|message_model|> % "+kind)
	}
	return patterns
}
