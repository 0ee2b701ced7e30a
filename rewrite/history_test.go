package rewrite

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
)

// script writes messages from a notation such as "s:A u:B a:C~R(x,y) x=D". A message is its role's first letter and
// its text, in which @ is an image, % a file and _ a blank; then reasoning after ~, and its calls' ids in
// parentheses. A result is its call's id, = and its text.
func script(notation string) string {
	roles := map[string]string{"s": "system", "d": "developer", "u": "user", "a": "assistant"}
	var messages []string
	for _, word := range strings.Fields(notation) {
		m := scriptWord.FindStringSubmatch(word)
		members := `"role":` + quote(roles[m[1]])
		if m[2] == "=" {
			members = `"role":"tool","tool_call_id":` + quote(m[1])
		}
		members += `,"content":` + scriptContent(m[3])
		if m[4] != "" {
			members += `,"reasoning_content":` + quote(m[4])
		}
		var calls []string
		for id := range strings.FieldsFuncSeq(m[5], func(r rune) bool { return r == ',' }) {
			calls = append(calls, `{"id":"`+id+`","type":"function","function":{"name":"ring","arguments":"{}"}}`)
		}
		if calls != nil {
			members += `,"tool_calls":[` + strings.Join(calls, ",") + `]`
		}
		messages = append(messages, "{"+members+"}")
	}
	return `"messages":[` + strings.Join(messages, ",") + `]`
}

var scriptWord = regexp.MustCompile(`^(\w|[^=]+?)([:=])([^~(=]*)(?:~(\w+))?(?:\((.*)\))?$`)

func scriptContent(text string) string {
	if !strings.ContainsAny(text, "@%") {
		return quote(strings.ReplaceAll(text, "_", " "))
	}
	var parts []string
	for _, c := range text {
		part := map[rune]string{'@': `{"type":"image_url","image_url":{"url":"u"}}`, '%': `{"type":"file","file":{}}`}[c]
		if part == "" {
			part = `{"type":"text","text":"` + string(c) + `"}`
		}
		parts = append(parts, part)
	}
	return "[" + strings.Join(parts, ",") + "]"
}

var (
	note     = regexp.MustCompile(`\[An? (\w+) was left out.*?\]`)
	unspaced = strings.NewReplacer("\n\n", "+", " ", "_")
)

// notation is the reverse of script for a request's messages. Joined texts have a + between them, a note is [image]
// or [file], and reasoning under the key "reasoning" follows ^.
func notation(request string) string {
	var words []string
	for _, m := range gjson.Get(request, "messages").Array() {
		word := m.Get("role").Str[:1] + ":"
		if word == "t:" {
			word = m.Get("tool_call_id").Str + "="
		}
		for _, part := range m.Get("content").Array() {
			text := note.ReplaceAllString(part.Str+part.Get("text").Str, "[$1]")
			word += unspaced.Replace(text) + map[string]string{"image_url": "@", "file": "%"}[part.Get("type").Str]
		}
		for _, key := range [][2]string{{"reasoning_content", "~"}, {"reasoning", "^"}} {
			if text := m.Get(key[0]).Str; text != "" {
				word += key[1] + unspaced.Replace(text)
			}
		}
		if ids := m.Get("tool_calls.#.id"); ids.Exists() {
			word += "(" + strings.Trim(strings.ReplaceAll(ids.Raw, `"`, ""), "[]") + ")"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// modelPlan is the plan for a server and a model, whose name gives its family.
func modelPlan(t testing.TB, server, model string, settings ...string) Plan {
	p := newPlan(t, append(settings, "SERVER="+server)...)
	p.Family, p.Root = parsers.Detect(model), model
	return p
}

func TestConversationsAreMended(t *testing.T) {
	const m0, m1 = "c00000000", "c00000001"
	for _, c := range []struct{ server, model, said, want, repairs string }{
		{"generic", "m", "u:A a:(x,y) y=2 x=1", "u:A a:(x,y) x=1 y=2", "result_order"},
		{"generic", "m", "u:A a:(x,y) y=2 u:B x=1 a:(x) x=3", "u:A a:(x,y) x=1 y=2 u:B a:(x) x=3", "result_order"},
		{"generic", "m", "u:A a:(x,x,y) y=3 x=1 x=2", "u:A a:(x,x,y) x=1 x=2 y=3", "result_order"},
		{"generic", "m", "u:A a:(x,y) y=2 z=3", "", ""},

		{"sglang", "qwen3-8b", "d:A u:B d:C", "s:A u:B s:C", "roles"},
		{"sglang", "qwen3-8b", "s:A d:B u:C", "s:A+B u:C", "roles"},
		{"sglang", "qwen3-8b", "s:A s:B u:C s:D", "", ""},
		{"sglang", "qwen3-vl-8b", "u:A s:B", "u:A u:B", "roles"},
		{"sglang", "qwen3.5-27b", "s:A s:B u:C a:D d:E u:F", "s:A+B u:C a:D u:E u:F", "roles"},
		{"sglang", "qwen3.5-27b", "s:A a:(x) x=1", "s:A u:_ a:(x) x=1", "roles"},
		{"sglang", "qwen3-coder", "u:A s:B", "", ""},
		{"vllm", "gpt-oss-20b", "d:A u:B a:(x,y) x=1 y=2", "", ""},

		{"sglang", "glm-4.7", "u:A a:~R(x) x=1 u:B u:C a:(y) y=2 u:D", "u:A a:~R(x) x=1+B+C a:(y) y=2+D", "roles"},
		{"sglang", "glm-4.7", "u:A a:B~R u:C a:(x) x=1 u:D", "", ""},
		{"sglang", "qwen3.6-27b", "u:A a:~R(x) x=1 s:B", "u:A a:~R(x) x=1+B", "roles"},
		{"sglang", "qwen3.8-27b", "u:A a:~R(x) x=1 u:B", "", ""},

		{"llamacpp", "ministral-3", "s:A u:B u:C s:D a:E a:F(x) x=1 u:G", "s:A u:B+C+D a:E+F(" + m0 + ") " + m0 + "=1+G", "history_ids roles"},
		{"llamacpp", "ministral-3", "a:A u:B a: u:C a:(abcdefghi) u:D", "u:_ a:A u:B a:_ u:C a:(abcdefghi) a:_ u:D", "roles"},
		{"llamacpp", "ministral-3", "u:A a:B~R a:C~S", "u:A a:B+C~R+S", "roles"},
		{"llamacpp", "ministral-3", "u:A a:(x) x=@", "u:A a:(" + m0 + ") " + m0 + "= a:_ u:@", "history_ids roles"},
		{"vllm", "devstral", "u:A a:(x) x=1 a:(x) x=2", "u:A a:(" + m0 + ") " + m0 + "=1 a:(" + m1 + ") " + m1 + "=2", "history_ids"},
		{"vllm", "kimi-k2", "u:A a:(functions.ring:1,x,functions.look:7) x=2", "u:A a:(functions.ring:1,functions.ring:2,functions.ring:3) functions.ring:2=2", "history_ids"},

		{"sglang", "llama-3.1", "u:A a:B(x,y,z) z=3 x=1 u:C", "u:A a:B a:(x) x=1 a:(y) a:(z) z=3 u:C", "result_order roles"},
		{"sglang", "gpt-oss-20b", "u:A a:B~R(x,y) x=1 y=2", "u:A a:R+B(x) x=1 a:(y) y=2", "past_reasoning roles"},
		{"vllm", "qwen3-8b", "u:A a:~R(x) x=1", "u:A a:^R(x) x=1", "past_reasoning"},

		{"vllm", "qwen2.5-vl", "u:A a:(x,y) x=B@ y=@ u:C a:(z) z=@", "u:A a:(x,y) x=B y= u:@@C a:(z) z= u:@", "roles"},
		{"vllm", "gpt-oss-20b", "u:@ a:(x) x=@", "u:[image] a:(x) x=[image]", "unreadable_part"},
		{"vllm", "qwen3.5-27b", "u:A a:(x) x=@", "", ""},
		{"vllm", "m", "u:A% a:(x) x=%B u:% u:%", "u:A+[file] a:(x) x=[file]+B u:[file] u:%", "unreadable_part"},
		{"generic", "m", "u:A% a:(x) x=@ u:B", "", ""},
	} {
		body := "{ " + strings.ReplaceAll(script(c.said), "},{", "}, {") + " }"
		r := newRig(t, modelPlan(t, c.server, c.model), Chat, body)
		if got := r.shaped(); c.want == "" {
			expect(t, c.said+" for "+c.model, got, body)
		} else {
			expect(t, c.said+" for "+c.model, notation(got), c.want)
		}
		expect(t, "repairs of "+c.said, r.repairs(), c.repairs)
	}
}

func TestAMendedMessageKeepsWhatToolmendDoesNotKnow(t *testing.T) {
	const call = `"type":"function","function":{"name":"ring","arguments":"{\"n\": 1.10}"},"extra":1}]`
	body := `{"messages":[{"name":"n","role":"assistant","content":null,"reasoning":"R","reasoning_content":"R","tool_calls":[{"id":"x",` + call + `},` +
		`{"content":"\u00e9", "role":"user"},{"role":"assistant","content":"A","tool_calls":[]}]}`
	expect(t, "for GLM", newRig(t, modelPlan(t, "sglang", "glm-4.7"), Chat, body).shaped(),
		`{"messages":[{"role":"assistant","content":"","reasoning_content":"R","tool_calls":[{"id":"x",`+call+`,"name":"n"},`+
			`{"content":"\u00e9", "role":"user"},{"role":"assistant","content":"A"}]}`)
	expect(t, "for Kimi", gjson.Get(newRig(t, modelPlan(t, "generic", "kimi-k2"), Chat, body).shaped(), "messages.0").Raw,
		`{"role":"assistant","content":"","reasoning":"R","reasoning_content":"R","tool_calls":[{"id":"functions.ring:0",`+call+`,"name":"n"}`)
}

func TestEveryPastTurnGetsTheReasoningThatItsTemplateNeeds(t *testing.T) {
	body := "{" + script("u:A a:~R(x) x=1 a:B u:C") + "}"
	for server, key := range map[string]string{"vllm": "reasoning", "sglang": "reasoning_content"} {
		got := newRig(t, modelPlan(t, server, "k2-horizon"), Chat, body).shaped()
		expect(t, server, gjson.Get(got, "messages.#."+key).Raw, `["R",""]`)
	}
}

func TestTheKeepSwitchLeavesTheUserAMessage(t *testing.T) {
	const said = "u:A a:~R(x) x=1 u:B"
	for _, keep := range []string{`"chat_template_kwargs":{"clear_thinking":false}`, `"thinking":{"type":"enabled","clear_thinking":false}`} {
		got := newRig(t, modelPlan(t, "sglang", "glm-4.7"), Chat, "{"+script(said)+","+keep+"}").shaped()
		expect(t, keep, notation(got)+" "+gjson.Get(got, "chat_template_kwargs.clear_thinking").Raw, said+" false")
	}
}

func TestObserveCountsWhatItWouldMend(t *testing.T) {
	body := "{" + script("d:A u:B a:(x,y) y=2 x=1") + "}"
	r := newRig(t, modelPlan(t, "sglang", "qwen3", "MODE=observe", `OVERRIDES={"seed":1}`), Chat, body)
	expect(t, "repairs", r.repairs(), "result_order roles")
	expect(t, "body", r.shaped(), body)
}

// randomTurns returns the steps of a conversation, each of which ends where a client would send it. Every text is a
// number of its own between # signs.
func randomTurns(random *rand.Rand) (steps []string) {
	n := 0
	text := func() string { n++; return fmt.Sprintf("#%d#", n) }
	some := func(words ...string) (said string) {
		for range random.IntN(3) {
			said += " " + words[random.IntN(len(words))] + text()
		}
		return said
	}
	steps = append(steps, some("s:", "d:")+some("u:", "s:")+" u:"+text())
	for range 4 {
		step := " a:" + []string{"", text()}[random.IntN(2)] + []string{"", "~R"}[random.IntN(2)]
		ids := []string{"x", "y", "z"}[:random.IntN(4)]
		if len(ids) == 0 {
			steps = append(steps, step+some("s:", "d:")+" u:"+text())
			continue
		}
		step += "(" + strings.Join(ids, ",") + ")"
		for _, i := range random.Perm(len(ids)) {
			step += " " + ids[i] + "=" + text()
		}
		steps = append(steps, step+some("u:", "s:", "d:"))
	}
	return steps
}

func TestMendingLosesNothingAndKeepsThePrefix(t *testing.T) {
	random, numbers := rand.New(rand.NewPCG(3, 4)), regexp.MustCompile(`#\d+#`)
	sorted := func(text string) string {
		return fmt.Sprint(slices.Sorted(slices.Values(numbers.FindAllString(text, -1))))
	}
	for _, server := range []string{"vllm", "sglang"} {
		plan := newPlan(t, "SERVER="+server)
		for _, plan.Family = range parsers.Families() {
			for range 10 {
				said, before := "", ""
				for _, step := range randomTurns(random) {
					said += step
					shaped := newRig(t, plan, Chat, "{"+script(said)+"}").shaped()
					now := notation(shaped)
					if sorted(now) != sorted(said) || !strings.HasPrefix(now, before) {
						t.Fatalf("%s on %s:\n%s became\n%s after\n%s", plan.Family.ID(), server, said, now, before)
					}
					expect(t, "mended twice", newRig(t, plan, Chat, shaped).shaped(), shaped)
					before = now + " "
				}
			}
		}
	}
}

// Whatever the messages are, they stay JSON, and the same every time.
func FuzzConversation(f *testing.F) {
	f.Add("{" + script("d:A s:B u:%@ a:C~R(x,x,y) y=@ u:D x=1 a: a:E~S s:F") + "}")
	f.Add(`{"messages":[{"role":"x","content":[1,"a",{"type":"text"}],"tool_calls":[1,{"id":2,"function":{}}]},{"role":"tool","content":{}},{"role":"user"}]}`)
	var plans []Plan
	for _, model := range []string{"ministral", "llama-3", "gpt-oss", "kimi-k2", "qwen3.5"} {
		plans = append(plans, modelPlan(f, "sglang", model), modelPlan(f, "vllm", model))
		plans[len(plans)-1].Quirks = noImages | noLoosePatterns | noNullKeywords
	}
	f.Fuzz(func(t *testing.T, body string) {
		r, failure := ReadRequest(Chat, []byte(body))
		if failure != nil || !jsonx.Valid([]byte(body)) {
			return
		}
		for _, plan := range plans {
			if s, _, failure := NewSession(r, []byte(body), plan); failure == nil {
				rig := &rig{Session: s, body: []byte(body)}
				if shaped := rig.shaped(); !jsonx.Valid([]byte(shaped)) || shaped != rig.shaped() {
					t.Fatalf("%s became %s", body, shaped)
				}
			}
		}
	})
}

type noMemory struct{}

func (noMemory) Reserve(int) bool { return false }

func TestOnlyMendingAsksForMemory(t *testing.T) {
	plan := newPlan(t)
	plan.Memory = noMemory{}
	for said, refused := range map[string]bool{"u:A a:(x,y) x=1 y=2": false, "u:A a:(x,y) y=2 x=1": true} {
		body := []byte("{" + script(said) + "}")
		r, _ := ReadRequest(Chat, body)
		if _, _, f := NewSession(r, body, plan); refused != (f != nil && f.Reason == Overloaded) {
			t.Errorf("%s: %+v", said, f)
		}
	}
}
