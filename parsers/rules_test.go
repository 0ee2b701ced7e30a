package parsers

import (
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"
)

// An expectation of a turn. Its text is compared to the byte.
type want struct {
	reasoning, text string
	calls           []string // a name and arguments for each whole call
	err             error
}

func (w want) check(t *testing.T, input string, got *turn) {
	t.Helper()
	calls := slices.DeleteFunc(slices.Clone(got.calls), func(c recordedCall) bool { return !c.ended })
	ok := errors.Is(got.err, w.err) && string(got.text) == w.text && string(got.reasoning) == w.reasoning && 2*len(calls) == len(w.calls)
	for i := 0; ok && i < len(calls); i++ {
		ok = calls[i].Name == w.calls[2*i] && sameJSON(calls[i].arguments, []byte(w.calls[2*i+1]))
	}
	if !ok {
		t.Errorf("%q\n got %s\nwant reasoning %q text %q error %v calls %s", input, got, w.reasoning, w.text, w.err, w.calls)
	}
}

var stride = flag.Int("stride", 23, "the distance between the places at which a rule's text is cut in two; 1 tries all")

// A rule is one input, written in some family's format, and its result.
type rule struct {
	name    string
	input   string
	want    want
	stop    Stop
	options func(*Options)
}

func (r rule) run(t *testing.T, f *Family) {
	t.Run(r.name, func(t *testing.T) {
		o := withTools(AllCalls)
		if r.options != nil {
			r.options(&o)
		}
		r.want.check(t, r.input, parseEveryWay(t, f, o, r.stop, r.input, *stride))
	})
}

// unfitRules are those whose input means something else in a family.
var unfitRules = map[string][]string{
	"muse":           {"no calls", "note<|channel|>commentary"},       // the name is also in the message's header, which is framing
	"phi4_mini_json": {"opener at the end", "call touches the fence"}, // the opener is a word, and after a fence a language
	// The wrapper's closer also ends the turn, and a backtick in the value closes the span around the framing.
	"solar_open": {"no calls", "unknown tool, leaked", "stray backtick, backticks in a value"},
}

func forEachRule(t *testing.T, rules func(writer) []rule) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		for _, r := range rules(w) {
			if !slices.Contains(unfitRules[f.ID()], r.name) {
				r.run(t, f)
			}
		}
	})
}

func scope(s Scope) func(*Options) { return func(o *Options) { o.Scope = s } }
func inReasoning(o *Options)       { o.InReasoning = true }
func structured(o *Options)        { o.Structured = true }

const hello = `{"to": "crew", "body": "Hello"}`

var (
	oneNote  = []string{"note", hello}
	twoCalls = []string{"note", hello, "ping", "{}"}
)

func before(text, part string) string {
	head, _, _ := strings.Cut(text, part)
	return head
}

func upTo(text, part string) string { return text[:strings.LastIndex(text, part)+len(part)] }

func TestTextAroundCalls(t *testing.T) {
	forEachRule(t, func(w writer) []rule {
		call := w.calls(oneNote...)
		return []rule{
			{name: "kept to the byte", input: w.text("  Two  spaces,\n\ta tab. \n") + call + "\n" + call + w.text("\n Done.\n"),
				want: want{text: "  Two  spaces,\n\ta tab. \n\n Done.\n", calls: slices.Concat(oneNote, oneNote)}},
			{name: "blanks between markup", input: " \n" + w.calls(twoCalls...) + "\n\n" + w.eot + "\n", want: want{calls: twoCalls}},
			{name: "only blanks", input: " \n\t", want: want{text: " \n\t"}},
			{name: "end of turn", input: w.say + "Done. " + w.eot, want: want{text: "Done. "}},
			{name: "leftover closers", input: call + strings.Replace(w.close, "]", "", strings.Count(w.open, "[")-strings.Count(w.open, "]")) + "\n" + w.thought, want: want{calls: oneNote}},
			{name: "beginning of a marker", input: "Ends with " + call[:1], want: want{text: "Ends with " + call[:1]}},
			{name: "beginning of a marker, cut", input: "Ends with " + call[:1], stop: Cut, want: want{text: "Ends with " + call[:1]}},
			{name: "JSON after text", input: `See {"name": "ping", "arguments": {}}`, want: want{text: `See {"name": "ping", "arguments": {}}`}},
			{name: "JSON after a call and text", input: call + w.text(`Then {"a": 1}`), want: want{text: `Then {"a": 1}`, calls: oneNote}},
			{name: "fence after a call", input: call + w.text("Run:\n```sh\nls\n```"), want: want{text: "Run:\n```sh\nls\n```", calls: oneNote}},
		}
	})
}

func TestUnfinishedCalls(t *testing.T) {
	forEachRule(t, func(w writer) []rule {
		call := w.calls(oneNote...)
		open, whole := upTo(call, "Hel"), strings.TrimSuffix(call, w.callEnd+w.close)
		afterValue := strings.TrimSuffix(whole, "}")
		rules := []rule{
			{name: "no wrapper's closer", input: strings.TrimSuffix(call, w.close), want: want{calls: oneNote}},
			{name: "no closers", input: afterValue, want: want{calls: oneNote}},
			{name: "no closers before the end of turn", input: afterValue + w.eot, want: want{calls: oneNote}},
			{name: "no call's closer", input: afterValue + w.close, want: want{calls: oneNote}},
			{name: "no closers, cut", input: afterValue, stop: Cut},
			{name: "open value", input: w.text("Sending.") + open, want: want{text: "Sending.", err: ErrBrokenCall}},
			{name: "open value before the end of turn", input: open + w.eot, want: want{err: ErrBrokenCall}},
			{name: "open value, cut", input: call + open, stop: Cut, want: want{calls: oneNote}},
			{name: "whole, cut", input: call, stop: Cut, want: want{calls: oneNote}},
			{name: "cut after the header", input: w.text("So.") + strings.TrimSuffix(before(call, "crew"), `{"to": "`), stop: Cut, want: want{text: "So."}},
		}
		if w.valueEnd == "" {
			return append(rules, rule{name: "closed arguments, cut", input: upTo(call, "Hello") + call[len(upTo(call, "Hello")):][:2], stop: Cut, want: want{calls: oneNote}})
		}
		unclosed := upTo(call, "Hello") + w.callEnd + w.close
		return append(rules,
			rule{name: "no value's closer", input: unclosed + "\n" + w.eot, want: want{calls: oneNote}},
			rule{name: "no value's closer, then text", input: unclosed + " Done.", want: want{err: ErrBrokenCall}},
			rule{name: "no value's closer, cut", input: unclosed, stop: Cut},
		)
	})
}

func TestEveryCutIsSafe(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		text := w.calls("note", `{"copies": 125, "tags": ["a"], "body": "Hello"}`)
		whole := parse(f, withTools(AllCalls), Normal, text).calls[0]
		for i := range text {
			got := parse(f, withTools(AllCalls), Cut, text[:i])
			if fault := got.audit(Cut); fault != "" || got.err != nil {
				t.Fatalf("%q: %s %v", text[:i], fault, got.err)
			}
			for _, c := range got.calls {
				if !strings.HasPrefix(string(whole.arguments), string(c.arguments)) || len(got.text) > 0 {
					t.Errorf("%q: arguments %s and text %q are not how the whole call begins", text[:i], c.arguments, got.text)
				}
			}
			if strings.Contains(string(got.text), deepSeekBar) {
				t.Errorf("%q: text %q", text[:i], got.text)
			}
		}
	})
}

func TestQuotedMarkup(t *testing.T) {
	forEachRule(t, func(w writer) []rule {
		call, example := w.calls(oneNote...), w.calls("note", `{"body": "Sample"}`)
		opener := call[:strings.IndexAny(call[3:], ">]")+4]
		if w.say != "" && w.open == "" {
			opener = "<|content_invoke_tool_json|>"
		}
		fenced := "Like so:\n````xml\n" + example + "\n````\nNow:\n"
		inFence := []string{"note", "{\"body\": \"a\\n```\\nb\"}"}
		rules := []rule{
			{name: "opener in prose", input: w.text("The "+opener+" tag, then") + call, want: want{text: "The " + opener + " tag, then", calls: oneNote}},
			{name: "opener at the end", input: "Use " + opener, want: want{text: "Use " + opener}},
			{name: "span", input: w.text("Write `"+strings.ReplaceAll(example, "\n", "")+"`.\n") + call,
				want: want{text: "Write `" + strings.ReplaceAll(example, "\n", "") + "`.\n", calls: oneNote}},
			{name: "span of two backticks", input: "Write `` ` " + opener + "ping``.", want: want{text: "Write `` ` " + opener + "ping``."}},
			{name: "closed span", input: w.text("Run `ls`.") + call, want: want{text: "Run `ls`.", calls: oneNote}},
			{name: "span ends with its line", input: w.text("5` more.\n") + call, want: want{text: "5` more.\n", calls: oneNote}},
			{name: "stray backtick on the call's line", input: w.text("It`s here.") + call + w.eot, want: want{text: "It`s here.", calls: oneNote}},
			{name: "stray backtick, cut", input: "It`s " + example, stop: Cut, want: want{text: "It`s " + example}},
			{name: "span with words first", input: "Write `Sure. " + example + "`", want: want{text: "Write `Sure. " + example + "`"}},
			{name: "open span, then words", input: "Write `Sure. " + example + " and stop", want: want{text: "Write `Sure. " + example + " and stop"}},
			{name: "fence", input: w.text(fenced) + call, want: want{text: fenced, calls: oneNote}},
			{name: "fence that ends the turn", input: "```\n" + example + "\n```", want: want{text: "```\n" + example + "\n```"}},
			{name: "fence before the end of turn", input: "```\n" + example + "\n```" + w.eot, want: want{text: "```\n" + example + "\n```"}},
			{name: "fence of tildes", input: "~~~\n" + example + "\n~~~\n", want: want{text: "~~~\n" + example + "\n~~~\n"}},
			{name: "fence with CRLF", input: "```\r\n" + example + "\r\n```\r\n", want: want{text: "```\r\n" + example + "\r\n```\r\n"}},
			{name: "shorter fence inside", input: "````\n```\n" + example + "\n````", want: want{text: "````\n```\n" + example + "\n````"}},
			{name: "fence's start inside", input: "```\n```xml\n" + example + "\n```", want: want{text: "```\n```xml\n" + example + "\n```"}},
			{name: "fence touches a call", input: w.text("So.") + call + "~~~\n" + example + "\n~~~", want: want{text: "So.~~~\n" + example + "\n~~~", calls: oneNote}},
			{name: "call touches the fence", input: w.text("```\n"+example+"\n```") + call, want: want{text: "```\n" + example + "\n```", calls: oneNote}},
			{name: "open fence", input: w.text("```sh\nls\n") + call + w.eot, want: want{text: "```sh\nls\n", calls: oneNote}},
			{name: "open fence, fence in a value", input: w.text("```sh\nls\n") + w.calls(inFence...), want: want{text: "```sh\nls\n", calls: inFence}},
			{name: "open fence, cut", input: "```\n" + example, stop: Cut, want: want{text: "```\n" + example}},
			{name: "example broken off", input: w.text("```\n"+upTo(example, "Sam")+"\n```\n") + call,
				want: want{text: "```\n" + upTo(example, "Sam") + "\n```\n", calls: oneNote}},
		}
		if w.say != "" && w.open == "" { // framing comes before the call, and the value's backtick closes the span around it
			return rules
		}
		return append(rules, rule{name: "stray backtick, backticks in a value", input: w.text("The ` sign.") + w.calls(inFence...), want: want{text: "The ` sign.", calls: inFence}})
	})
}

func TestMarkersInValues(t *testing.T) {
	forEachRule(t, func(w writer) []rule {
		var rules []rule
		for name, text := range map[string]string{
			"own closer":      "Write " + w.valueEnd + " after it",
			"own closer last": "Write " + w.valueEnd,
			"call's closers":  "End with " + w.callEnd + w.close + w.eot + " and stop",
			"closers last":    "End with " + w.callEnd + w.close,
			"reasoning":       w.think + "x" + w.thought + "y",
			"opener":          "Begin with " + w.open + " always",
			"blanks":          "\n\n  x \t\n\n",
			"only line ends":  "\n\n",
			"return":          "\rx\r",
		} {
			calls := []string{"note", `{"body": ` + quote(text) + `, "to": ` + quote(strings.ReplaceAll(text, "</body>", "</to>")) + `}`}
			rules = append(rules, rule{name: name, input: w.calls(calls...), want: want{calls: calls}})
			if w.think != "" {
				rules = append(rules, rule{name: name + " in reasoning", input: w.think + w.calls(calls...), want: want{calls: calls}})
			}
		}
		return rules
	})
}

func TestCallsInReasoning(t *testing.T) {
	forEachRule(t, func(w writer) []rule {
		if w.think == "" {
			return nil
		}
		call, example := w.calls(oneNote...), w.calls("note", `{"body": "Sample"}`)
		plan := w.think + "Plan. "
		return []rule{
			{name: "never closed", input: plan + w.calls(twoCalls...) + "\n" + w.eot, want: want{reasoning: "Plan. ", calls: twoCalls}},
			{name: "closed after", input: plan + call + "\n" + w.thought + "\n", want: want{reasoning: "Plan. ", calls: oneNote}},
			{name: "closed between", input: plan + call + w.thought + call, want: want{reasoning: "Plan. ", calls: slices.Concat(oneNote, oneNote)}},
			{name: "opened by the prompt", input: "Plan. " + call, options: inReasoning, want: want{reasoning: "Plan. ", calls: oneNote}},
			{name: "repeated opener", input: "\n" + plan + w.thought + w.text("Yes."), options: inReasoning, want: want{reasoning: "Plan. ", text: "Yes."}},
			{name: "stray closer", input: "\n" + w.thought + w.text("Yes."), want: want{text: "Yes."}},
			{name: "second closer", input: plan + w.thought + w.text("So.") + w.thought + "\n" + call, want: want{reasoning: "Plan. ", text: "So.", calls: oneNote}},
			{name: "answer follows", input: plan + example + w.thought + w.text("No."), want: want{reasoning: "Plan. " + example, text: "No."}},
			{name: "call and answer follow", input: plan + example + w.thought + call + w.text("Sent."), want: want{reasoning: "Plan. " + example, text: "Sent.", calls: oneNote}},
			{name: "cut inside", input: plan + upTo(example, "Sam"), stop: Cut, want: want{reasoning: "Plan. " + upTo(example, "Sam")}},
			{name: "cut in the second", input: plan + call + upTo(example, "Sam"), stop: Cut, want: want{reasoning: "Plan. ", calls: oneNote}},
			{name: "broken off", input: plan + upTo(example, "Sam") + w.thought + call, want: want{reasoning: "Plan. " + upTo(example, "Sam"), calls: oneNote}},
			{name: "broken off, answer follows", input: plan + upTo(example, "Sam") + w.thought + w.text("No."), want: want{reasoning: "Plan. " + upTo(example, "Sam"), text: "No."}},
			{name: "rehearsal", input: plan + example + " is rash." + w.thought + call, want: want{reasoning: "Plan. " + example + " is rash.", calls: oneNote}},
			{name: "rehearsal, then a call", input: plan + example + " is rash. " + call, want: want{reasoning: "Plan. " + example + " is rash. ", calls: oneNote}},
			{name: "span ends with it", input: plan + "5`" + w.thought + call, want: want{reasoning: "Plan. 5`", calls: oneNote}},
			{name: "fence ends with it", input: plan + "\n```\n" + w.thought + call + w.text("\n```"), want: want{reasoning: "Plan. \n```\n", text: "\n```", calls: oneNote}},
			{name: "fenced to its end", input: plan + "\n```\n" + example + w.thought, want: want{reasoning: "Plan. \n```\n" + example}},
			{name: "fenced, cut", input: plan + "\n```\n" + example, stop: Cut, want: want{reasoning: "Plan. \n```\n" + example}},
			{name: "quoted closer", input: plan + "`" + w.thought + "` ends it." + w.thought + w.text("Yes."), want: want{reasoning: "Plan. `" + w.thought + "` ends it.", text: "Yes."}},
		}
	})
}

func TestScopes(t *testing.T) {
	forEachRule(t, func(w writer) []rule {
		call, unknown := w.calls(oneNote...), w.calls("hoist", `{"flag": "red"}`)
		asText := func(markup string) string { // framing is never text
			return strings.TrimSuffix(strings.TrimSuffix(markup, "<|end_message|>"), "<|call|>")
		}
		answer := `{"log": ` + quote(w.think+call+w.thought+w.eot) + `}`
		forced := func(o *Options) { o.Scope, o.Structured = ForcedCalls, true }
		one, list := `{"name": "note", "arguments": `+hello+`}`, `[{"name": "note", "parameters": `+hello+`}, {"name": "ping"}]`
		rules := []rule{
			{name: "no calls", input: call, options: scope(NoCalls), want: want{text: strings.TrimPrefix(asText(call), "<|message_model|>")}},
			{name: "leaked", input: w.text("So.") + call, options: scope(LeakedCalls), want: want{text: "So.", calls: oneNote}},
			{name: "unknown tool", input: unknown, want: want{calls: []string{"hoist", `{"flag": "red"}`}}},
			{name: "unknown tool, leaked", input: unknown, options: scope(LeakedCalls), want: want{text: strings.TrimSuffix(unknown, "<|call|>")}},
			{name: "bare JSON, leaked", input: one, options: scope(LeakedCalls), want: want{text: one}},
			{name: "JSON answer", input: w.text(" "+answer) + w.eot, options: structured, want: want{text: " " + answer}},
			{name: "JSON answer like a call", input: one, options: structured, want: want{text: one}},
			{name: "JSON answer in open reasoning", input: answer, options: func(o *Options) { structured(o); inReasoning(o) }, want: want{text: answer}},
			{name: "call in place of a JSON answer", input: call, options: structured, want: want{calls: oneNote}},
			{name: "forced", input: w.text(one) + w.eot, options: forced, want: want{calls: oneNote}},
			{name: "forced list", input: "\n" + list, options: forced, want: want{calls: twoCalls}},
			{name: "forced in open reasoning", input: list, options: func(o *Options) { forced(o); inReasoning(o) }, want: want{calls: twoCalls}},
			{name: "forced and marked", input: call, options: forced, want: want{calls: oneNote}},
			{name: "forced, but no call", input: `{"a": 1}`, options: forced, want: want{text: `{"a": 1}`}},
		}
		if w.think != "" {
			rules = append(rules, rule{name: "forced after reasoning", input: w.think + "{Plan}" + w.thought + w.text(list), options: forced, want: want{reasoning: "{Plan}", calls: twoCalls}})
		}
		return rules
	})
}

func TestPollutedNames(t *testing.T) {
	forEachRule(t, func(w writer) (rules []rule) {
		for _, name := range []string{"functions.note", "functions_note_3", "note:12", "note<|channel|>commentary", "note "} {
			input := strings.Replace(w.calls(name, hello), "functions."+name+":0", name, 1) // Kimi's header is the whole id
			rules = append(rules, rule{name: name, input: input, want: want{calls: oneNote}})
		}
		return rules
	})
}

func TestMissingWrapper(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		if len(f.markers[header]) == 0 || w.open == "" || strings.HasPrefix(f.spec.Write.Call, "{") {
			return
		}
		call, unknown := w.calls(twoCalls...)[len(w.open):], w.calls("hoist", `{"flag": "red"}`)[len(w.open):]
		rule{name: "declared", input: "So.\n" + call, want: want{text: "So.\n", calls: twoCalls}}.run(t, f)
		rule{name: "leaked", input: call, options: scope(LeakedCalls), want: want{calls: twoCalls}}.run(t, f)
		rule{name: "undeclared", input: unknown + ".", want: want{text: unknown + "."}}.run(t, f)
	})
}

func TestTyping(t *testing.T) {
	forEachRule(t, func(w writer) (rules []rule) {
		for name, arguments := range map[string]string{
			"strings":     `{"body": "007", "to": "null", "code": "12", "remark": "nullify", "tags": ["1", "true", ""]}`,
			"null":        `{"remark": null, "body": ""}`,
			"short":       `{"remark": "nu", "code": "null"}`,
			"digits":      `{"copies": 123456789012345678901234567890, "tree": {"size": -1.50e+3}}`,
			"no number":   `{"copies": " 3 or 4"}`,
			"recursive":   `{"tree": {"label": "1", "branches": [{"label": "2", "size": 2, "branches": [{"label": "1", "branches": []}]}, {}]}}`,
			"undeclared":  `{"extra": [1, {"a": true}], "more": "plain words", "phone": "+4712345678", "aside": "(3)"}`,
			"named input": `{"body": "x", "input": {"a": 1}}`,
		} {
			rules = append(rules, rule{name: name, input: w.calls("note", arguments), want: want{calls: []string{"note", arguments}}})
		}
		return rules
	})
}

func TestBrokenCalls(t *testing.T) {
	const envelope, tags = `<tool_call>{"name": "note", "arguments": `, "<tool_call><function=note><parameter=body>a</parameter>"
	for _, x := range [][3]string{
		{"qwen3", "number that may be cut", envelope + `{"copies": 12`},
		{"qwen3", "comma before the closer", envelope + `{"copies": 12,</tool_call>`},
		{"qwen3", "key without a value", envelope + `{"body"</tool_call>`},
		{"qwen3", "bare quote in a string", envelope + `{"body": "say "hi" now"}}</tool_call> Text.`},
		{"qwen3", "string that holds no JSON", envelope + `"{body}"}</tool_call>`},
		{"qwen3", "apostrophe in single quotes", envelope + `{'body': 'it's'}}</tool_call>`},
		{"qwen3", "two objects in braces", envelope + `{{"body": "a"}, {"body": "b"}}}</tool_call>`},
		{"qwen3_coder", "list that turns out not to be one", tags + `<parameter=tags>["say "hi""]</parameter></function>`},
		{"qwen3_coder", "list that is cut", tags + `<parameter=tags>["a", "b</parameter></function>`},
		{"qwen3", "string that holds half of it", envelope + `"{\"body\": \"a"}</tool_call>`},
		{"qwen3_coder", "the last closer is another key's", "<tool_call><function=note><parameter=body>\na\n<parameter=other>\nb\n</parameter></function></tool_call>"},
		{"glm47", "the last closer is another call's", "<tool_call>note<arg_key>body</arg_key><arg_value>a</tool_call><tool_call>note<arg_key>to</arg_key><arg_value>b</arg_value></tool_call>"},
		{"qwen3_coder", "half a key", tags + "<parameter=to"},
		{"qwen3_coder", "prose after a value", tags + " Done."},
		{"minimax_m3", "prose between elements", m3 + `<invoke name="note">` + m3 + "<tags>" + m3 + "<item>a" + m3 + "</item>" + m3 + "</tags> so"},
		{"pythonic", "number that may be cut", "[note(body='a', copies=12"},
		{"pythonic", "variable", "[note(body='a', copies=n)]"},
		{"pythonic", "no number", "[note(body='a', copies=1.2.3)]"},
		{"gemma4", "tag for a value", "<|tool_call>call:note{copies:1,body:<b>}<tool_call|>"},
		{"gemma4", "open string, brackets missing", `<|tool_call>call:note{tree:{label:<|"|>1}<tool_call|>`},
	} {
		rule{name: x[0] + "/" + x[1], input: x[2], want: want{err: ErrBrokenCall}}.run(t, Lookup(x[0]))
		rule{name: x[0] + "/" + x[1] + ", cut", input: x[2], stop: Cut}.run(t, Lookup(x[0]))
	}
}

func TestNestingLimitInEveryPlace(t *testing.T) {
	deep := strings.Repeat("[", 300)
	for _, input := range []string{`<tool_call>{"arguments": {"a": ` + deep, `<tool_call>{"name": "note", "arguments": "{\"a\": ` + deep} {
		if got := parse(Lookup("qwen3"), withTools(AllCalls), Cut, input); !errors.Is(got.err, ErrLimit) {
			t.Errorf("%.50q: %v", input, got.err)
		}
	}
}

func TestHeaderOfTheMostWords(t *testing.T) {
	input := "<|channel|>final" + strings.Repeat(" a", 12) + "<|message|>So."
	rule{name: "its end is no further word", input: input, want: want{text: "So."}}.run(t, Lookup("gpt_oss"))
}
