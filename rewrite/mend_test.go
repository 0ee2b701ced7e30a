package rewrite

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// fragments streams one call to a tool in the given pieces.
func fragments(name string, pieces ...string) []string {
	frames := []string{entries(first(0, "a", name, ""))}
	for _, piece := range pieces {
		frames = append(frames, entries(more(0, piece)))
	}
	return frames
}

func calls(list ...string) []string { return each(list, func(e string) string { return entries(e) }) }

var mendCases = []struct {
	name          string
	frames        []string
	reason        string // of the upstream; "" is tool_calls
	want, repairs string
}{
	{"healthy", fragments("moor", `{`, `"quay":`, ` "A"`, `}`), "", `moor{"quay": "A"} tool_calls`, ""},
	{"blanks around the object", fragments("moor", " \n", `{"quay":"A"} `, "\n"), "", `moor{"quay":"A"} tool_calls`, ""},
	{"undeclared tool", fragments("hoist", `{"n":"1"}`), "", `hoist{"n":"1"} tool_calls`, ""},

	{"indices from 3 with a gap", calls(first(3, "a", "ring", "{}"), first(7, "b", "moor", `{"quay"`), more(7, `:"A"}`)), "", `ring{} moor{"quay":"A"} tool_calls`, "wrong_index"},
	{"no indices", calls(`{"id":"a","function":{"name":"moor","arguments":"{\"quay\":"}}`, `{"function":{"arguments":"\"A\"}"}}`, `{"id":"b","function":{"name":"ring"}}`),
		"", `moor{"quay":"A"} ring{} tool_calls`, "empty_arguments missing_fields"},
	{"neither indices nor ids", calls(`{"function":{"name":"moor","arguments":"{\"quay\":\"A\"}"}}`, `{"function":{"name":"moor","arguments":"{\"quay\":\"B\"}"}}`, `{"function":{"name":"look","arguments":"{\"at\":\"C\"}"}}`),
		"", `moor{"quay":"A"} moor{"quay":"B"} look{"at":"C"} tool_calls`, "missing_fields repeated_name"},
	{"an index that counts the fragments", calls(first(0, "a", "moor", `{"quay"`), more(1, `:"A`), more(2, `"}`)), "", `moor{"quay":"A"} tool_calls`, ""},
	{"interleaved by id at one index", calls(first(0, "a", "moor", `{"quay":`), first(0, "b", "look", `{"at":`), `{"index":0,"id":"a","function":{"arguments":"\"A\"}"}}`, `{"index":0,"id":"b","function":{"arguments":"\"B\"}"}}`),
		"", `moor{"quay":"A"} look{"at":"B"} tool_calls`, "interleaved_calls unstable_identity wrong_index"},
	{"names first, arguments later", calls(first(0, "a", "look", ""), first(1, "b", "moor", ""), more(1, `{"quay":"B"}`), more(0, `{"at":"A"}`)),
		"", `look{"at":"A"} moor{"quay":"B"} tool_calls`, "interleaved_calls"},
	{"one id for two calls", calls(first(0, "a", "ring", "{}"), first(1, "a", "ring", "{}")), "", `ring{} ring{} tool_calls`, "reused_id"},
	{"a new id with every fragment", calls(first(0, "a", "moor", `{"quay"`), first(0, "b", "moor", `:"A"}`)),
		"", `moor{"quay":"A"} tool_calls`, "repeated_name unstable_identity"},
	{"a new id after a name alone", calls(first(0, "a", "moor", ""), first(0, "b", "moor", `{"quay":"B"}`)), "", `error:lost_arguments`, "wrong_index"},
	{"an id alone", append(calls(`{"index":0,"id":"a","type":"function"}`), text("Hi")), "stop", `"Hi" stop`, ""},
	{"the id null", calls(first(0, "a", "moor", `{"quay"`), `{"index":0,"id":"null","type":null,"function":{"name":"null","arguments":":\"A\"}"}}`), "", `moor{"quay":"A"} tool_calls`, ""},
	{"the name after the arguments", calls(`{"index":0,"id":"a","type":"function","function":{"arguments":"{\"quay\":\"A\"}"}}`, `{"index":0,"function":{"name":"moor"}}`), "", `moor{"quay":"A"} tool_calls`, ""},
	{"a growing name", calls(first(0, "a", "mo", ""), `{"index":0,"function":{"name":"moor","arguments":"{\"quay\":\"A\"}"}}`), "", `moor{"quay":"A"} tool_calls`, "split_name"},
	{"a Kimi id for a name", fragments("functions.moor:3", `{"quay":"A"}`), "", `moor{"quay":"A"} tool_calls`, "polluted_name"},
	{"markup for a name", fragments("moor<｜tool▁sep｜>{}<｜tool▁call▁end｜>look", `{}`), "", `error:broken_call`, ""},
	{"no name", calls(more(0, `{"quay":"A"}`)), "", `error:broken_call`, "missing_fields"},
	{"an entry that says nothing", append(calls(more(0, "")), text("Hi")), "stop", `"Hi" stop`, ""},

	{"snapshots", fragments("moor", `{`, `{"quay":`, `{"quay":"A`, `{"quay":"A"}`, `{"quay":"A"}`), "", `moor{"quay":"A"} tool_calls`, "resent_arguments"},
	{"a snapshot that could be nesting", fragments("moor", `{"next":`, `{"next":{"quay":"B"},"quay":"A"}`), "", `moor{"next":{"quay":"B"},"quay":"A"} tool_calls`, "resent_arguments"},
	{"nesting that could be a snapshot", fragments("moor", `{"next":`, `{"next":{}}`, `,"quay":"A"}`), "", `moor{"next":{"next":{}},"quay":"A"} tool_calls`, ""},
	{"nesting cut where it could be a snapshot", fragments("moor", `{"next":`, `{"next":{}}`), "length", `moor{"next":{"next":{}} length`, ""},
	{"sent again with other blanks", fragments("moor", `{"quay":"A b"`, `{"quay": "A b", "nights": 2}`), "", `moor{"quay":"A b", "nights": 2} tool_calls`, "resent_arguments"},
	{"sent again in pieces", fragments("moor", `{"quay":"A"}`, `{"qu`, `ay": "A"}`), "", `moor{"quay":"A"} tool_calls`, "resent_arguments"},
	{"sent again after part of a marker", fragments("moor", `{"quay":"A"}`, `<｜tool▁ca`, `{"quay":"A"}`), "", `moor{"quay":"A"} tool_calls`, "resent_arguments"},
	{"sent again with the name, written anew", calls(first(0, "a", "moor", `{"quay":"Tromsø","nights":1}`), first(0, "a", "moor", `{"nights": 1, "quay": "Troms\u00f8"}`)),
		"", `moor{"quay":"Tromsø","nights":1} tool_calls`, "repeated_name resent_arguments unstable_identity"},
	{"a longer copy in the same fragment", fragments("moor", `{"quay":"A"}{"quay":"A","nights":2}`), "", `moor{"quay":"A","nights":2} tool_calls`, "resent_arguments"},
	{"digits after the closing brace", fragments("moor", `{"quay":"A","nights":1}`, `2}`), "", `moor{"quay":"A","nights":1} error:broken_call`, ""},
	{"nesting that could be a snapshot, and a lost brace", fragments("moor", `{"next":`, `{"next":{},"quay":"B"}`, `,"quay":"C"`), "", `moor{"next":{"next":{},"quay":"B"},"quay":"C"} tool_calls`, "missing_brace"},
	{"{} first for a tool of free form", fragments("ring", `{}`, `{"k":1}`), "", `ring{"k":1} tool_calls`, "stray_json"},
	{"null before the real ones", fragments("moor", `null`, `""`, `{"quay":"A"}`), "", `moor{"quay":"A"} tool_calls`, ""},
	{"null twice, then another call", append(fragments("ring", `null`, `null`), entries(first(1, "b", "moor", `{"quay":"A"}`))), "", `ring{} moor{"quay":"A"} tool_calls`, "empty_arguments"},
	{"a reason of its own inside a call", fragments("moor"), "eos", `error:broken_call`, ""},
	{"whole again after each member", fragments("moor", `{"nights":1}`, `{"nights":1, "quay":"A"}`), "", `moor{"nights":1, "quay":"A"} tool_calls`, "resent_arguments"},
	{"closed too early", fragments("moor", `{"nights":1}`, `, "quay":"A"}`), "", `moor{"nights":1, "quay":"A"} tool_calls`, "stray_json"},
	{"another tool's markup between two objects", fragments("look", `{"at":"A"}<｜tool▁sep｜>moor<｜tool▁sep｜>{"at":"B"}`), "", `look{"at":"A"} error:broken_call`, ""},
	{"two different arguments", fragments("moor", `{"quay":"A"}`, `{"nights":2}`), "", `moor{"quay":"A"} error:broken_call`, ""},
	{"{} in halves, then the real ones", fragments("look", `{`, `}`, `{"at"`, `:"A"}`), "", `look{"at":"A"} tool_calls`, "stray_json"},
	{"{} twice", fragments("look", `{}{}`), "", `look{} tool_calls`, "stray_json"},
	{"{} and real ones in one fragment", fragments("moor", `{}{"quay":"A"}}`), "", `moor{"quay":"A"} tool_calls`, "stray_json"},
	{"a placeholder at the token limit", fragments("moor", `{}`), "length", `length`, ""},
	{"a required member that the model left out", fragments("moor", `{"nights":1}`), "", `moor{"nights":1} tool_calls`, ""},

	{"encoded twice", fragments("moor", `"{\"quay\":\"\ud83d`, `\ude00\\n\"`, `}`, `"`), "", `moor{"quay":"😀\n"} tool_calls`, "double_encoded"},
	{"a string that holds no object", fragments("moor", `"Oban"`), "", `error:broken_call`, "double_encoded"},
	{"a list", fragments("moor", `["A"]`), "", `error:broken_call`, ""},
	{"null", fragments("ring", `nu`, `ll`), "", `ring{} tool_calls`, "empty_arguments"},
	{"none for optional members", fragments("look"), "", `look{} tool_calls`, "empty_arguments"},
	{"none for required members", fragments("moor"), "", `error:lost_arguments`, ""},
	{"none at the token limit", fragments("moor"), "length", `length`, ""},
	{"raw line ends and bad escapes", fragments("moor", "{\"quay\":\"a\n\\", `d+"}`), "", `moor{"quay":"a\n\\d+"} tool_calls`, "bad_escape"},

	{"closers missing", fragments("moor", `{"quay":"A","crew":[{"name":"B"`), "", `moor{"quay":"A","crew":[{"name":"B"}]} tool_calls`, "missing_brace"},
	{"a closer missing before the next call", calls(first(0, "a", "moor", `{"quay":"A"`), first(1, "b", "ring", "{}")), "", `moor{"quay":"A"} ring{} tool_calls`, "missing_brace"},
	{"a closer missing at the token limit", fragments("moor", `{"quay":"A"`), "length", `moor{"quay":"A" length`, ""},
	{"a closer missing after digits", fragments("moor", `{"nights":1`), "", `moor{"nights":1 error:broken_call`, ""},
	{"an open string", fragments("moor", `{"quay":"A`), "", `moor{"quay":"A error:broken_call`, ""},
	{"not JSON", fragments("moor", `{"quay":`, `1+1}`), "", `moor{ error:broken_call`, ""},
	{"aborted inside a call", fragments("moor", `{"quay":"A`), "abort", `moor{"quay":"A error:broken_call`, ""},
	{"aborted after a call", fragments("ring", `{}`), "abort", `ring{} abort`, ""},
	{"filtered inside a call", fragments("moor", `{"quay":"A`), "content_filter", `moor{"quay":"A content_filter`, ""},
	{"too deep", fragments("moor", `{"next":`, strings.Repeat("[", 300)), "", `moor{ error:limit`, ""},

	{"quoted values at any depth", fragments("moor", `{"quay":"7","nights":"1`, `2","power":"True","crew":"[{\"name\":\"9\",\"age\":\"40\"}]","next":{"draught":" 1.50 "}}`),
		"", `moor{"quay":"7","nights":12,"power":true,"crew":[{"name":"9","age":40}],"next":{"draught":1.50}} tool_calls`, "typed_values"},
	{"values that do not convert", fragments("moor", `{"quay":"A","nights":"2.5","draught":"007","power":"yes","crew":"{}","note":"null","x":"1"}`),
		"", `moor{"quay":"A","nights":"2.5","draught":"007","power":"yes","crew":"{}","note":"null","x":"1"} tool_calls`, ""},
	{"an escaped key", fragments("moor", `{"quay":"A","n\u0069ghts":"90071992547409931"}`), "", `moor{"quay":"A","n\u0069ghts":90071992547409931} tool_calls`, "typed_values"},

	{"text inside a call", []string{entries(first(0, "a", "moor", `{"quay":`)), text("Hm."), delta(""), entries(more(0, `"A"}`))}, "", `"Hm." moor{"quay":"A"} tool_calls`, ""},
	{"a finish after each call", []string{entries(first(0, "a", "ring", "{}")), finish("tool_calls"), entries(first(1, "b", "ring", "{}"))}, "", `ring{} ring{} tool_calls`, "stop_with_calls"},
	{"length, then stop", []string{text("Hi"), finish("length")}, "stop", `"Hi" length`, "stop_with_calls"},
	{"an empty list, a second role and empty data", []string{delta(`"role":"assistant","content":"Hi","tool_calls":[]`), "data:\n\n"}, "", `"Hi" stop`, "chunk_shape finish_without_calls"},
	{"another id and a null error", []string{`data: {"id":"x","error":null,"choices":[{"delta":{"content":"Hi"}}]}` + "\n\n"}, "stop", `"Hi" stop`, "chunk_shape"},
	{"a pair of surrogates over two chunks", []string{delta(`"content":"\ud83d"`), delta(`"content":"\ude00"`)}, "stop", `"😀" stop`, ""},
}

func TestMendingOfServerParsedCalls(t *testing.T) {
	plan := newPlan(t, "RETRIES=0")
	for _, c := range mendCases {
		t.Run(c.name, func(t *testing.T) {
			if c.reason == "" {
				c.reason = "tool_calls"
			}
			frames := slices.Concat([]string{role}, c.frames, []string{finish(c.reason), usage(9), done})
			r := newRig(t, plan, Chat, request(true)).stream(frames...)
			live := r.result(t)
			expect(t, "turn", live.String(), c.want)
			expect(t, "repairs", r.repairs(), c.repairs)

			// With whole calls, and for an unstreamed client, only what is unfinished is missing.
			whole := newRig(t, newPlan(t, "RETRIES=0", "ARGUMENTS=whole"), Chat, request(true)).stream(frames...).result(t)
			expect(t, "whole calls", whole.String(), live.whole().String())
			if live.failure != "" {
				live = turn{failure: live.failure}
			}
			expect(t, "unstreamed", newRig(t, plan, Chat, request(false)).stream(frames...).result(t).String(), live.whole().String())
		})
	}
}

func TestMendingOfWholeAnswers(t *testing.T) {
	for _, c := range []struct{ name, message, reason, want, repairs string }{
		{"object arguments", `"tool_calls":[{"id":"a","type":"function","function":{"name":"moor","arguments":{"quay":"A","nights":"2"}}}]`, "stop",
			`moor{"quay":"A","nights":2} tool_calls`, "arguments_as_object stop_with_calls typed_values"},
		{"two calls at index 0 without ids", `"tool_calls":[{"index":0,"function":{"name":"ring"}},{"index":0,"function":{"name":"ring"}}]`, "tool_calls",
			`ring{} ring{} tool_calls`, "empty_arguments missing_fields"},
		{"a cut call", `"content":"So.","tool_calls":[` + first(0, "a", "moor", `{"quay":"A`) + `]`, "length", `"So." length`, ""},
		{"leaked markup", `"content":` + quote("<think>Hm</think>So.<tool_call>{\"name\":\"ring\",\"arguments\":{}}</tool_call>"), "stop",
			`think("Hm") "So." ring{} tool_calls`, "markup_in_content reasoning_in_content"},
		{"a leaked end of turn", `"content":"So.<|im_end|>"`, "stop", `"So." stop`, "leaked_marker"},
	} {
		for _, streamed := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, "/", streamed), func(t *testing.T) {
				r := newRig(t, newPlan(t, "MODE=buffer", "PARSER=qwen3"), Chat, request(streamed)).answer(200, completion(c.message, c.reason))
				got := r.result(t)
				expect(t, "turn", fmt.Sprint(got, " ", got.tokens), c.want+" 9")
				expect(t, "repairs", r.repairs(), c.repairs)
			})
		}
	}
}

func TestEndings(t *testing.T) {
	open := entries(first(0, "a", "moor", `{"quay":"A"`))
	matched := choice(`"delta":{},"finish_reason":"stop","stop_reason":"END"`)
	for _, c := range []struct {
		name, members string
		frames        []string
		want          string
	}{
		{"usage shows the limit", `"max_tokens":9`, []string{open, finish("tool_calls"), usage(9), done}, `moor{"quay":"A" length`},
		{"usage below the limit", `"max_completion_tokens":10,"max_tokens":9`, []string{open, finish("tool_calls"), usage(9), done}, `moor{"quay":"A"} tool_calls`},
		{"usage before [DONE] and no reason", `"max_tokens":9`, []string{text("Hi"), usage(9), done}, `"Hi" length`},
		{"[DONE] and no reason", `"n":1`, []string{open, done}, `moor{"quay":"A"} tool_calls`},
		{"neither", `"n":1`, []string{text("a <"), open}, `"a <" moor{"quay":"A" error:upstream_cut`},
		{"a stop string inside a call", `"stop":["END"]`, []string{open, matched, done}, `moor{"quay":"A" error:broken_call`},
		{"a stop string that is not the client's", `"stop":"FIN"`, []string{open, matched, done}, `moor{"quay":"A"} tool_calls`},
		{"usage without choices", `"n":1`, []string{text("Hi"), finish("stop"), frame(`"choices":null,"usage":{"completion_tokens":9}`), done}, `"Hi" stop`},
		{"usage beside an empty choice", `"n":1`, []string{text("Hi"), finish("stop"), frame(`"choices":[{"index":0,"delta":{"content":""}}],"usage":{"completion_tokens":9}`), done}, `"Hi" stop`},
		{"text after the usage", `"n":1`, []string{text("So."), finish("stop"), usage(9), text("Hi"), done}, `"So." error:upstream_error`},
		{"a finish without a delta", `"n":1`, []string{text("Hi"), choice(`"finish_reason":"stop"`), done}, `"Hi" stop`},
		{"a frame cut by the end of the body", `"n":1`, []string{text("a <"), `data: {"id":"chat`}, `"a <" error:upstream_cut`},
		{"a flat error", `"n":1`, []string{text("a <"), `data: {"object":"error","message":"no","code":503}` + "\n\n", done}, `"a <" error:503`},
		{"an error field", `"n":1`, []string{`error: {"message":"no"}` + "\n\n"}, `error:no`},
		{"an error that is a string", `"n":1`, []string{`data: {"error":"no"}` + "\n\n"}, `error:no`},
		{"an error that is only a message", `"n":1`, []string{open, `data: {"message":"no","type":"BadRequestError","code":400}` + "\n\n", done}, `moor{"quay":"A" error:400`},
		{"half a call after a finish reason", `"n":1`, []string{text("Hi"), finish("stop"), open[:len(open)-20]}, `"Hi" error:upstream_cut`},
		{"half the usage after a finish reason", `"n":1`, []string{text("Hi"), finish("stop"), usage(9)[:120]}, `"Hi" stop`},
		{"null choices inside a call", `"n":1`, []string{open, frame(`"choices":null`), entries(more(0, "}")), done}, `moor{"quay":"A"} tool_calls`},
		{"one of two choices", `"n":2`, []string{text("Hi"), finish("stop")}, `"Hi" error:upstream_cut`},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, newPlan(t, "PARSER=qwen3", "RETRIES=0"), Chat, request(true, c.members)).stream(append([]string{role}, c.frames...)...)
			expect(t, "turn", r.result(t).String(), c.want)
		})
	}
}

func TestIDs(t *testing.T) {
	history := `"messages":[{"role":"assistant","tool_calls":[{"id":"functions.ring:0","function":{"name":"ring","arguments":"{}"}}]}]`
	ids := func(family string, frames ...string) (ids []string) {
		r := newRig(t, newPlan(t, "PARSER="+family), Chat, request(true, history)).stream(append(append([]string{role}, frames...), finish("stop"), done)...)
		for _, c := range r.result(t).calls {
			ids = append(ids, c.id)
		}
		return ids
	}
	expect(t, "Kimi", fmt.Sprint(ids("kimi_k2", entries(first(0, "functions.ring:0", "ring", "{}"), first(1, "mine", "ring", "{}"), first(2, "", "ring", "{}")))),
		"[functions.ring:1 mine functions.ring:3]")
	if got := ids("mistral", text("[TOOL_CALLS]ring[ARGS]{}[TOOL_CALLS]ring[CALL_ID]aB3dE6gH9[ARGS]{}")); len(got) != 2 || len(got[0]) != 9 || got[1] != "aB3dE6gH9" {
		t.Errorf("Mistral's ids are %q", got)
	}
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("x", 3000)
	for _, c := range []struct {
		name, setting string
		frames        []string
		want          string
	}{
		{"an endless line", "MAX_EVENT_BYTES=2KiB", []string{"data: " + long}, "TOOLMEND_MAX_EVENT_BYTES"},
		{"a large event", "MAX_EVENT_BYTES=2KiB", []string{text(long)}, "TOOLMEND_MAX_EVENT_BYTES"},
		{"a held call", "MAX_CALL_BYTES=2KiB", fragments("moor", `{"nights":"`, long), "TOOLMEND_MAX_CALL_BYTES"},
		{"text inside a call", "MAX_CALL_BYTES=2KiB", append(fragments("moor", `{`), text(long)), "TOOLMEND_MAX_CALL_BYTES"},
		{"endless calls", "MODE=reparse", slices.Repeat([]string{text(`<tool_call>{"name":"ring","arguments":{}}</tool_call><tool_call>{"name":"look","arguments":{}}</tool_call>`)}, 2500), "more than 4096 calls"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, newPlan(t, c.setting, "PARSER=qwen3"), Chat, request(true))
			r.Begin(200, true)
			r.write(role + strings.Join(c.frames, ""))
			if f := r.Failure(); r.State() != Failed || f.Reason != Limit || !strings.Contains(f.Detail, c.want) {
				t.Errorf("got %+v, want a failure that names %s", f, c.want)
			}
		})
	}
}

func TestABrokenConnectionCompletesNothing(t *testing.T) {
	whole, open := entries(first(0, "a", "look", `{"at":"A"}`)), entries(first(1, "b", "moor", `{"quay":"B"`))
	for wire, want := range map[string]string{
		whole + finish("tool_calls"):              `look{"at":"A"} tool_calls`,
		whole + finish("tool_calls") + open:       `look{"at":"A"} moor{"quay":"B" error:upstream_cut`,
		whole + open + finish("tool_calls"):       `look{"at":"A"} moor{"quay":"B" error:upstream_cut`,
		whole + finish("tool_calls") + text("Hi"): `"Hi" look{"at":"A"} error:upstream_cut`,
	} {
		r := newRig(t, newPlan(t), Chat, request(true))
		r.Begin(200, true)
		r.write(role + wire)
		r.out = r.End(r.out, Failf(UpstreamCut, "cut"))
		expect(t, wire, r.result(t).String(), want)
	}
}

func TestACallThatBothLeaksAndIsParsedGoesOutOnce(t *testing.T) {
	leak := func(quay string) string {
		return text(`<tool_call>{"name":"moor","arguments":{"quay":"` + quay + `","nights":"1"}}</tool_call>`)
	}
	parsed := strings.Join(fragments("moor", `{"nights": 1,`, ` "quay": "A"}`), "")
	for wire, want := range map[string]string{
		leak("A") + parsed:             `moor{"quay":"A","nights":1} tool_calls`,
		parsed + leak("A"):             `moor{"nights": 1, "quay": "A"} tool_calls`,
		leak("B") + parsed:             `moor{"quay":"B","nights":1} moor{"nights": 1, "quay": "A"} tool_calls`,
		parsed + leak("A") + leak("A"): `moor{"nights": 1, "quay": "A"} moor{"quay":"A","nights":1} tool_calls`,
	} {
		expect(t, wire, newRig(t, newPlan(t, "PARSER=qwen3"), Chat, request(true)).stream(role, wire, finish("stop"), done).result(t).String(), want)
	}
}

func TestACallMayBeAsLargeAsItsLimit(t *testing.T) {
	arguments := `{"quay":"` + strings.Repeat("x", 1900) + `"}`
	r := newRig(t, newPlan(t, "MAX_CALL_BYTES=2KiB"), Chat, request(false)).answer(200, completion(`"tool_calls":[`+first(0, "a", "moor", arguments)+`]`, "tool_calls"))
	expect(t, "turn", r.result(t).String(), "moor"+arguments+" tool_calls")
}

func TestTheParsersMendingsAreCounted(t *testing.T) {
	for raw, want := range map[string]string{
		`{"name":"functions.moor:0","arguments":{"quay":"A"}}`: "markup_in_content polluted_name",
		`{"name":"moor","arguments":{"quay":"A"`:               "markup_in_content missing_brace",
		`{"name":"moor","arguments":{"quay":"\d"}}`:            "bad_escape markup_in_content",
		`{"name":"moor","arguments":"{\"quay\":\"A\"}"}`:       "double_encoded markup_in_content",
	} {
		r := newRig(t, newPlan(t, "MODE=reparse", "PARSER=qwen3"), Chat, request(true)).stream(role, text("<tool_call>"+raw+"</tool_call>"), finish("stop"), done)
		if expect(t, raw, r.repairs(), want); r.Routine() {
			t.Errorf("%s would not be logged", raw)
		}
	}
}
