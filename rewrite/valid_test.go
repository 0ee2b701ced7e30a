package rewrite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// A draft is what the model writes in one generation.
type draft struct {
	thought, text string
	calls         []string // each a name and its arguments
	finish        string   // "" is a normal stop
	status        int      // of a refusal or failure in place of all that
}

func calling(calls ...string) draft { return draft{calls: calls} }

func (d draft) parts(raw bool) (text string, list []string) {
	text = d.text
	for i, c := range d.calls {
		name, arguments, _ := strings.Cut(c, "{")
		if raw {
			text += fmt.Sprintf("<tool_call>\n{\"name\": %q, \"arguments\": {%s}\n</tool_call>", name, arguments)
		} else {
			list = append(list, first(i, fmt.Sprint("id", i), name, "{"+arguments))
		}
	}
	return text, list
}

// play answers each attempt with the next draft, or the last again, and returns the requests.
func (r *rig) play(t testing.TB, size int, drafts ...draft) (requests []string) {
	t.Helper()
	for r.State() == Open {
		d := drafts[min(len(requests), len(drafts)-1)]
		requests = append(requests, r.shaped())
		content, list := d.parts(r.reparses())
		reason := d.finish
		if reason == "" {
			reason = "stop"
		}
		switch {
		case d.status != 0:
			r.answer(d.status, `{"error":{"message":"no","code":"refused"}}`)
		case r.AsksStream():
			r.stream(slices.Concat([]string{role}, each(cutEvery(d.thought, size), thought), each(cutEvery(content, size), text),
				each(list, func(e string) string { return entries(e) }), []string{finish(reason), usage(9), done})...)
		default:
			r.answer(200, completion(`"reasoning_content":`+quote(d.thought)+`,"content":`+quote(content)+`,"tool_calls":[`+strings.Join(list, ",")+`]`, reason))
		}
		if r.State() == Again {
			r.out, _ = r.Repeat(r.out, r.plan)
		}
		if len(requests) > 9 {
			t.Fatal("the session asks again and again")
		}
	}
	return requests
}

func autoPlan(t testing.TB, settings string) Plan {
	t.Helper()
	return newPlan(t, strings.Fields("ARGUMENTS=auto PARSER=qwen3 "+settings)...)
}

const goodCall, badCall, brokenCall = `moor{"quay":"A"}`, `moor{"nights":2}`, `moor{"quay":"A"+"B"}`

func TestAskingAgain(t *testing.T) {
	good, bad := calling(goodCall), calling(badCall)
	for _, c := range []struct {
		name, settings, members string
		drafts                  []draft
		want, checks            string
		generations             int
	}{
		{"valid", "", "", []draft{good}, goodCall + " tool_calls", "valid", 1},
		{"invalid", "", "", []draft{bad, good}, goodCall + " tool_calls", "schema_mismatch valid", 2},
		{"broken", "", "", []draft{calling(brokenCall), good}, goodCall + " tool_calls", "invalid_json valid", 2},
		{"a good call beside it", "", "", []draft{calling(`ring{}`, badCall), calling(`ring{}`, goodCall)}, "ring{} " + goodCall + " tool_calls", "valid schema_mismatch valid valid", 2},
		{"text goes out once", "", "", []draft{{thought: "Hm", text: "So.", calls: bad.calls}, {thought: "Eh", text: "Well.", calls: good.calls}},
			`think("Hm") "So." ` + goodCall + " tool_calls", "schema_mismatch valid", 2},
		{"an unknown tool, then text", "", "", []draft{calling(`sink{}`), {text: "I cannot."}}, `"I cannot." stop`, "unknown_tool", 2},
		{"only reasoning", "", "", []draft{{thought: "Hm"}, {thought: "Eh", text: "Done."}}, `think("Hm") "Done." stop`, "", 2},
		{"empty twice", "", "", []draft{{}}, "stop", "", 2},
		{"still invalid", "", "", []draft{bad}, badCall + " tool_calls", "schema_mismatch schema_mismatch", 2},
		{"still invalid, as an error", "INVALID_CALLS=error", "", []draft{bad}, "error:invalid_call", "schema_mismatch schema_mismatch", 2},
		{"still broken", "", "", []draft{calling(brokenCall)}, "error:broken_call", "invalid_json invalid_json", 2},
		{"broken, then nothing", "GRAMMAR=never", "", []draft{calling(brokenCall), {}}, "error:broken_call", "invalid_json", 2},
		{"invalid, then a failure", "", "", []draft{bad, {status: 500}}, badCall + " tool_calls", "schema_mismatch", 2},
		{"invalid, then broken", "", "", []draft{bad, calling(brokenCall)}, badCall + " tool_calls", "schema_mismatch invalid_json", 2},
		{"invalid, then text that is dropped", "", "", []draft{{text: "So.", calls: bad.calls}, {text: "No."}}, `"So." ` + badCall + " tool_calls", "schema_mismatch", 2},
		{"the third try", "RETRIES=2", "", []draft{bad, calling(brokenCall), good}, goodCall + " tool_calls", "schema_mismatch invalid_json valid", 3},
		{"no retries", "RETRIES=0", "", []draft{bad, good}, badCall + " tool_calls", "schema_mismatch", 1},
		{"a cut turn", "", "", []draft{{calls: bad.calls, finish: "length"}, good}, badCall + " length", "schema_mismatch", 1},
		{"a missing call", "", `,"tool_choice":"required"`, []draft{{text: "No."}, good}, `"No." ` + goodCall + " tool_calls", "valid", 2},
		{"whole calls", "ARGUMENTS=whole", "", []draft{bad, good}, goodCall + " tool_calls", "schema_mismatch valid", 2},
		{"a loop", "", "", []draft{calling(slices.Repeat([]string{`ring{}`}, 40)...), good}, goodCall + " tool_calls", strings.Repeat("valid ", 16) + "valid", 2},
		{"a loop that stays", "RETRIES=0", "", []draft{calling(slices.Repeat([]string{`ring{}`}, 40)...)}, strings.Repeat("ring{} ", 16) + "length", strings.Repeat("valid ", 15) + "valid", 1},
		{"endless blanks", "", "", []draft{calling(`moor{"quay":"A"` + strings.Repeat(" \n", 5000) + "}"), good}, goodCall + " tool_calls", "valid", 2},
		{"blanks in a string", "", "", []draft{calling(`look{"at":"` + strings.Repeat(" ", 9000) + `"}`)}, `look{"at":"` + strings.Repeat(" ", 9000) + `"} tool_calls`, "valid", 1},
	} {
		for _, mode := range []string{"repair", "reparse"} {
			for _, streamed := range []bool{true, false} {
				t.Run(fmt.Sprint(c.name, "/", mode, "/", streamed), func(t *testing.T) {
					r := newRig(t, autoPlan(t, "MODE="+mode+" "+c.settings), Chat, request(streamed, `"n":1`+c.members))
					generations := len(r.play(t, 50, c.drafts...))
					got := r.result(t)
					if n := len(got.calls); got.failure != "" && n > 0 && !gjson.Valid(got.calls[n-1].arguments) {
						got.calls = got.calls[:n-1] // the last generation is live
					}
					expect(t, "turn", got.String(), c.want)
					expect(t, "checks", strings.Join(slices.Collect(r.Checks()), " "), c.checks)
					expect(t, "generations", fmt.Sprint(generations), fmt.Sprint(c.generations))
				})
			}
		}
	}
}

func TestAskingAgainIsCounted(t *testing.T) {
	r := newRig(t, autoPlan(t, ""), Chat, request(true, `"seed":6`))
	requests := r.play(t, 9, calling(badCall), calling(goodCall))
	tokens, denied := r.RetryCost()
	expect(t, "cost, usage and seed", fmt.Sprint(tokens, denied, r.result(t).tokens, gjson.Get(requests[1], "seed").Int()), "9 false 18 7")

	r = newRig(t, autoPlan(t, "MODE=observe"), Chat, request(true))
	expect(t, "observe's generations", fmt.Sprint(len(r.play(t, 9, calling(badCall)))), "1")
	expect(t, "observe's repairs", r.repairs(), "invalid_call stop_with_calls")

	refusal := []string{role, delta(`"refusal":"No."`), finish("stop"), done}
	if r := newRig(t, autoPlan(t, ""), Chat, request(true)).stream(refusal...); r.State() != Done {
		t.Error("a refusal was taken for an empty turn")
	}
}

func TestTheRetryBudget(t *testing.T) {
	plan, generations, refused := autoPlan(t, ""), 0, 0
	plan.Budget = new(RetryBudget)
	for range 200 {
		r := newRig(t, plan, Chat, request(true))
		generations += len(r.play(t, 9, calling(badCall)))
		expect(t, "turn", r.result(t).String(), badCall+" tool_calls")
		if _, denied := r.RetryCost(); denied {
			refused++
		}
	}
	expect(t, "generations and denials", fmt.Sprint(generations, refused), fmt.Sprint(200+20+199/5, 200-20-199/5))
}

func TestARequestThatGaveUpTheServersGrammarIsAskedAgain(t *testing.T) {
	plan := autoPlan(t, "SERVER=llamacpp")
	plan.Budget = new(RetryBudget)
	var open []*rig
	for range retryBurst + 5 {
		open = append(open, newRig(t, plan, Chat, request(true)))
	}
	for i, r := range open {
		if generations := len(r.play(t, 9, calling(badCall))); generations != 2 {
			t.Fatalf("request %d had %d generations", i, generations)
		}
	}
	late := newRig(t, plan, Chat, request(true))
	if late.grammar == "" || len(late.play(t, 9, calling(badCall))) != 1 {
		t.Error("with the budget overdrawn, a request is to keep the server's grammar, and have one generation")
	}
}

func TestAHeldCallGoesLiveOnTime(t *testing.T) {
	r := newRig(t, autoPlan(t, ""), Chat, request(true))
	r.Begin(200, true)
	r.write(role + text("So."))
	if !r.Due().IsZero() {
		t.Error("the clock runs before the first call")
	}
	expect(t, "held", r.write(entries(first(0, "a", "ring", "{}"))+entries(first(1, "b", "moor", `{"nights":2,"note":"Ob`))), "")
	expect(t, "text", r.write(text("Hm.")), text("Hm."))
	r.out = r.Tick(r.out, r.Due().Add(-time.Millisecond))
	if strings.Contains(string(r.out), "ring") || !r.NeedsBody() {
		t.Errorf("a call left early: %s", r.out)
	}
	r.out = r.Tick(r.out, r.Due())
	if !strings.Contains(string(r.out), "Ob") || r.NeedsBody() || !r.Due().IsZero() {
		t.Errorf("the calls did not go live: %s", r.out)
	}
	expect(t, "live", deltasOf(r.write(entries(more(1, "an")))), `{"tool_calls":[{"index":1,"function":{"arguments":"an"}}]}`)
	r.write(entries(more(1, `"}`)) + finish("tool_calls") + done)
	expect(t, "turn", r.result(t).String(), `"So.Hm." ring{} moor{"nights":2,"note":"Oban"} tool_calls`)
}

func TestAnInvalidLiveCallKeepsItsBrace(t *testing.T) {
	r := newRig(t, newPlan(t, "INVALID_CALLS=error"), Chat, request(true))
	r.stream(role, entries(first(0, "a", "moor", `{"quay":"A","nights":1.`)), entries(more(0, `5}`)), finish("tool_calls"), done)
	expect(t, "turn", r.result(t).String(), `moor{"quay":"A","nights":1. error:invalid_call`)
}

func TestTheLastCallOfACutTurnIsCut(t *testing.T) {
	list := []string{first(0, "a", "look", `{"at":"A"}`), first(1, "b", "moor", `{"quay":"Wi"}`)}
	for _, c := range []struct{ settings, reason, members, want string }{
		{"SERVER=vllm", "length", `"n":1`, `look{"at":"A"} moor{"quay":"Wi" length`},
		{"SERVER=vllm", "tool_calls", `"max_tokens":9`, `look{"at":"A"} moor{"quay":"Wi" length`},
		{"SERVER=sglang ARGUMENTS=auto", "length", `"n":1`, `look{"at":"A"} length`},
		{"SERVER=sglang", "tool_calls", `"max_tokens":10`, `look{"at":"A"} moor{"quay":"Wi"} tool_calls`},
		{"SERVER=trtllm", "length", `"n":1`, `look{"at":"A"} moor{"quay":"Wi"} length`},
	} {
		r := newRig(t, newPlan(t, strings.Fields(c.settings)...), Chat, request(true, c.members))
		expect(t, c.settings, r.stream(role, entries(list[0]), entries(list[1]), finish(c.reason), usage(9), done).result(t).String(), c.want)
	}
	r := newRig(t, newPlan(t, "SERVER=vllm"), Chat, request(false)).answer(200, completion(`"tool_calls":[`+strings.Join(list, ",")+`]`, "length"))
	expect(t, "unstreamed", r.result(t).String(), `look{"at":"A"} length`)
}

func TestACustomCallHasItsOwnIndex(t *testing.T) {
	r := newRig(t, autoPlan(t, ""), Chat, request(true)).stream(role,
		entries(`{"index":0,"id":"a","type":"custom","custom":{"name":"sh","input":""}}`), entries(`{"index":0,"custom":{"input":"l"}}`),
		entries(first(0, "b", "ring", "{}")), finish("tool_calls"), done)
	expect(t, "deltas", deltasOf(string(r.out)), `{"role":"assistant","content":""}`+
		`{"tool_calls":[{"index":0,"id":"a","type":"custom","custom":{"name":"sh","input":"l"}}]}`+
		`{"tool_calls":[{"index":1,"id":"b","type":"function","function":{"name":"ring","arguments":"{}"}}]}{}`)
}

// constraintOf gives a request's tool_choice, the type of its response_format and how many tools it has.
func constraintOf(request string) string {
	format := gjson.Get(request, "response_format")
	kind := format.Get("type").Str
	if strings.Contains(format.Raw, `"moor"`) && kind != "structural_tag" {
		kind += "(calls)"
	}
	return fmt.Sprintf("%s/%s/%d", gjson.Get(request, "tool_choice.type|@this").Str+gjson.Get(request, "tool_choice").Str, kind, gjson.Get(request, "tools.#").Int())
}

func TestGrammars(t *testing.T) {
	const required, named = `"tool_choice":"required"`, `"tool_choice":{"type":"function","function":{"name":"moor"}}`
	const format = `"response_format":{"type":"json_schema","json_schema":{"name":"r","schema":{"type":"object"}}}`
	strict := `"tools":` + strings.Replace(testTools, `"name":"moor"`, `"name":"moor","strict":true`, 1)
	good, twice, refused := []draft{calling(goodCall)}, []draft{calling(badCall), calling(goodCall)}, draft{status: 400}
	for _, c := range []struct {
		settings, members string
		drafts            []draft
		want              string
	}{
		{"SERVER=vllm", `"n":1`, twice, "//3 /structural_tag/3"},
		{"SERVER=vllm GRAMMAR=never", `"n":1`, twice, "//3 //3"},
		{"SERVER=vllm GRAMMAR=always", `"n":1`, good, "/structural_tag/3"},
		{"SERVER=vllm GRAMMAR=always", `"guided_regex":"a"`, good, "//3"},
		{"SERVER=vllm GRAMMAR=always", `"n":1`, []draft{refused, good[0]}, "/structural_tag/3 //3"},
		{"SERVER=vllm PARSER=gemma4", `"n":1`, twice, "//3 required//3"},
		{"SERVER=vllm PARSER=gemma4", `"n":1`, []draft{calling(`sink{}`), good[0]}, "//3 //3"},
		{"SERVER=vllm PARSER=gemma4", required, []draft{{text: "No."}, good[0]}, "required//3 auto/json_schema(calls)/3"},
		{"SERVER=sglang", strict, good, "/structural_tag/3"},
		{"SERVER=sglang", required, twice, "required//3 auto/structural_tag/3"},
		{"SERVER=trtllm", named, good, "auto/structural_tag/3"},
		{"SERVER=trtllm", required, []draft{refused, refused, refused}, "auto/structural_tag/3 auto/json(calls)/3 required//3"},
		{"SERVER=trtllm", `"tool_choice":"none",` + format, []draft{{text: "{}"}}, "none/json/3"},
		{"SERVER=llamacpp", named, good, "none/json_schema(calls)/3"},
		{"SERVER=llamacpp PARSER=none", named, good, "required//1"},
		{"SERVER=llamacpp MODE=reparse", `"n":1`, twice, "none//3 required//3"},
		{"SERVER=llamacpp MODE=reparse GRAMMAR=always", `"n":1`, good, "//3"},
		{"SERVER=generic", `"n":1`, []draft{{}, good[0]}, "//3 //3"},
		{"SERVER=generic", format, good, "/json_schema/3"},
		{"SERVER=vllm", format, good, "/structural_tag/3"},
		{"SERVER=vllm", format + "," + required, good, "required//3"},
		{"SERVER=llamacpp", format, good, "//3"},
		{"SERVER=llamacpp RETRIES=0", format, good, "/json_schema/3"},
	} {
		r := newRig(t, autoPlan(t, c.settings), Chat, request(true, c.members))
		expect(t, c.settings+" "+c.members[:min(len(c.members), 40)], strings.Join(each(r.play(t, 9, c.drafts...), constraintOf), " "), c.want)
	}
	for _, streamed := range []bool{true, false} {
		r := newRig(t, autoPlan(t, "SERVER=llamacpp"), Chat, request(streamed, format))
		requests := r.play(t, 9, draft{text: "All is well."}, draft{text: `{"ok":true}`})
		expect(t, "a deferred format", strings.Join(each(requests, constraintOf), " ")+" "+r.result(t).String(), `//3 /json_schema/3 "{\"ok\":true}" stop`)
	}
}

// Every draft has words and values of its own, so the client's answer shows which generations it is made of.
func TestNothingIsDeliveredTwice(t *testing.T) {
	var plans []Plan
	for _, settings := range []string{"", "RETRIES=3", "ARGUMENTS=live RETRIES=2", "ARGUMENTS=whole", "INVALID_CALLS=error RETRIES=2"} {
		for _, server := range []string{"MODE=reparse SERVER=vllm", "SERVER=sglang", "MODE=buffer SERVER=trtllm", "SERVER=llamacpp"} {
			plans = append(plans, autoPlan(t, settings+" "+server))
		}
	}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 14))
		drafts := make([]draft, 9)
		for g := range drafts {
			drafts[g] = randomDraft(random, g)
		}
		r := newRig(t, plans[seed%uint64(len(plans))], Chat, request(random.IntN(3) > 0, []string{`"n":1`, `"tool_choice":"required"`}[random.IntN(5)/4]))
		if random.IntN(3) == 0 {
			r.hurried = func() bool { return random.IntN(4) == 0 }
		}
		requests := r.play(t, 1+random.IntN(40), drafts...)
		got := r.result(t)
		sources := map[string]bool{}
		for i, c := range got.calls {
			if _, mark, found := strings.Cut(c.arguments, `"g`); found && mark != "" {
				sources[mark[:1]] = true
			}
			if slices.ContainsFunc(got.calls[:i], func(earlier toolCall) bool { return earlier.arguments == c.arguments }) {
				t.Fatalf("seed %d: a call came twice: %v", seed, got)
			}
		}
		if len(sources) > 1 || strings.Count(got.text, "Text") > 1 || strings.Count(got.reasoning, "Thought") > 1 {
			t.Fatalf("seed %d: several of %d generations went out: %v", seed, len(requests), got)
		}
		if got.failure == "" && slices.ContainsFunc(got.calls, func(c toolCall) bool { return !gjson.Valid(c.arguments) }) && got.finish != "length" {
			t.Fatalf("seed %d: a broken call passed: %v", seed, got)
		}
	}
}

func randomDraft(random *rand.Rand, generation int) (d draft) {
	if random.IntN(2) == 0 {
		d.thought = fmt.Sprint("Thought ", generation)
	}
	if random.IntN(2) == 0 {
		d.text = fmt.Sprintf("Text %d.\n", generation)
	}
	for i := range random.IntN(4) {
		forms := []string{`moor{"quay":"g%d-%d"}`, `look{"at":"g%d-%d"}`, `moor{"note":"g%d-%d"}`, `sink{"at":"g%d-%d"}`, `moor{"quay":"g%d-%d"+1}`}
		d.calls = append(d.calls, fmt.Sprintf(forms[random.IntN(len(forms))], generation, i))
	}
	switch random.IntN(12) {
	case 0:
		d.finish = "length"
	case 1:
		d.status = 400 + 100*random.IntN(2)
	}
	return d
}

func BenchmarkCheckedCall(b *testing.B) {
	for _, size := range []int{200, 10_000, 1_000_000} {
		crew := strings.Repeat(`{"name":"Ada Lovelace","age":36},`, size/33-1)
		body, plan := request(true), autoPlan(b, "")
		wire := role + entries(first(0, "a", "moor", `{"quay":"A","crew":[`+crew+`{}]}`)) + finish("tool_calls") + done
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				if r := newRig(b, plan, Chat, body).stream(wire); !slices.Equal(slices.Collect(r.Checks()), []string{"valid"}) {
					b.Fatal(slices.Collect(r.Checks()))
				}
			}
		})
	}
}
