package rewrite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
)

// An engine answers the side routes of vLLM and SGLang, and vLLM's probes. Its tokens are the 256 bytes, and then
// some words, of which two hold parts of characters.
type engine struct {
	words    []string
	template func(request gjson.Result) string
	tidies   bool   // it decodes " ." as "."
	refuses  bool   // ids past the vocabulary, instead of giving nothing for them
	dropsIDs bool   // of the steps whose text its parser holds
	rejects  string // a request to render that holds this
	choice   string // if set, it has no tool parser, and takes tools only under this tool_choice
	posts    []string
}

const endOfTurn = "<|im_end|>"

func newEngine() *engine {
	e := &engine{words: []string{endOfTurn, "<think>", "</think>", "<tool_call>", "</tool_call>", " .", "STOPPED", "a\xe4\xb8", "\xadz"}}
	e.template = func(request gjson.Result) string {
		prompt := request.Get("tools").Raw
		for _, m := range request.Get("messages").Array() {
			prompt += m.Get("content").Str
			for _, c := range m.Get("tool_calls.#.function").Array() {
				prompt += fmt.Sprintf("<tool_call>\n{\"name\": %s, \"arguments\": %s}\n</tool_call>", c.Get("name").Raw, c.Get("arguments").Str)
			}
			prompt += endOfTurn + "\n"
		}
		return prompt + "assistant\n"
	}
	return e
}

func (e *engine) encode(text string) (ids []int) {
	for len(text) > 0 {
		id, size := int(text[0]), 1
		if i := slices.IndexFunc(e.words, func(word string) bool { return strings.HasPrefix(text, word) }); i >= 0 {
			id, size = 256+i, len(e.words[i])
		}
		ids, text = append(ids, id), text[size:]
	}
	return ids
}

func list(ids []int) string { return strings.ReplaceAll(fmt.Sprint(ids), " ", ",") }

func (e *engine) Post(path string, pieces [][]byte) (int, []byte, error) {
	request := gjson.ParseBytes(bytes.Join(pieces, nil))
	e.posts = append(e.posts, path)
	switch strings.TrimPrefix(path, "/v1") {
	case "/tokenize":
		if e.rejects != "" && strings.Contains(request.Raw, e.rejects) {
			return 400, nil, nil
		}
		return 200, []byte(`{"tokens":` + list(e.encode(cmp.Or(request.Get("prompt").Str, e.template(request)))) + `}`), nil
	case "/detokenize":
		return e.detokenize(request)
	case "/chat/completions":
		return e.chat(request)
	}
	return 404, nil, nil
}

func (e *engine) detokenize(request gjson.Result) (int, []byte, error) {
	var text []byte
	for _, id := range request.Get("tokens").Array() {
		switch id := int(id.Int()); {
		case id < 256:
			text = append(text, byte(id))
		case id-256 < len(e.words):
			text = append(text, e.words[id-256]...)
		case e.refuses:
			return 400, nil, nil
		}
	}
	if e.tidies {
		text = bytes.ReplaceAll(text, []byte(" ."), []byte("."))
	}
	quoted, err := json.Marshal(string(text)) // which makes U+FFFD of what is no character
	return 200, fmt.Appendf(nil, `{"prompt":%s,"text":%[1]s}`, quoted), err
}

func (e *engine) chat(request gjson.Result) (int, []byte, error) {
	if e.choice != "" && request.Get("tool_choice").Raw != e.choice {
		return 400, []byte(`{"error":{"message":"\"auto\" tool choice requires --enable-auto-tool-choice"}}`), nil
	}
	prompt := e.template(request)
	count := cmp.Or(len(request.Get("input_ids").Array()), len(e.encode(prompt)))
	frames := e.steps(prompt, "<tool_call>", 1, `"finish_reason":"length"`)
	switch {
	case !request.Get("stream").Bool():
		frames = []string{completion(`"content":"So"`, "length")}
	case !request.Get("return_token_ids").Bool():
		frames = []string{role, text("So"), finish("length"), usage(1), done}
	case e.dropsIDs:
		frames[1] = finish("length")
	}
	return 200, []byte(strings.Replace(strings.Join(frames, ""), `"prompt_tokens":5`, fmt.Sprintf(`"prompt_tokens":%d`, count), 1)), nil
}

// steps is vLLM's stream of an output, so many tokens a step. Its deltas are wrong, since they must not be used.
func (e *engine) steps(prompt, output string, size int, last string) []string {
	ids := e.encode(output)
	frames := []string{frame(`"choices":[{"index":0,"delta":{"role":"assistant"}}],"prompt_token_ids":` + list(e.encode(prompt)))}
	for from := 0; from < len(ids); from += size {
		to, ending := min(from+size, len(ids)), `"finish_reason":null`
		if to == len(ids) {
			ending = last
		}
		frames = append(frames, choice([]string{`"delta":{}`, `"delta":{"content":"?"}`}[from/size/3%2]+`,"logprobs":null,`+ending+`,"token_ids":`+list(ids[from:to])))
	}
	return append(frames, usage(len(ids)), done)
}

// probed returns the plan that the proxy would make after probing the engine.
func (e *engine) probed(t testing.TB, settings ...string) Plan {
	t.Helper()
	p := newPlan(t, append([]string{"SERVER=vllm"}, settings...)...)
	p.Upstream = e
	p.Findings = Probe(p, "m")
	p.Family = p.Findings.Family
	if p.Findings.Recipe() != "" {
		p.Mode, p.Fallback = config.ModeReparse, p.Mode
	}
	return p
}

// sent begins a session, and shapes its request.
func sent(t testing.TB, p Plan, api API, body string) *rig {
	t.Helper()
	r := newRig(t, p, api, body)
	r.shaped()
	return r
}

const (
	atEnd  = `"finish_reason":"tool_calls","stop_reason":null`
	moorA  = "<tool_call>\n{\"name\": \"moor\", \"arguments\": {\"quay\": \"A\"}}\n</tool_call>"
	moored = `moor{"quay": "A"} tool_calls`
)

func TestTokenIDsGiveTheModelsText(t *testing.T) {
	e := newEngine()
	plan := e.probed(t)
	for _, c := range []struct{ name, more, prompt, output, last, want string }{
		{"a call", "", "", "So.\n" + moorA + endOfTurn, atEnd, `"So.\n" ` + moored},
		{"split characters", "", "", "é 𓆝 a中z \uFFFD\uFFFD 中" + endOfTurn, `"finish_reason":"stop"`, fmt.Sprintf("%q stop", "é 𓆝 a中z \uFFFD\uFFFD 中")},
		{"a stop token that is named", "", "", moorA + "</think>", `"finish_reason":"tool_calls","stop_reason":258`, moored},
		{"a hidden limit", "", "", moorA[:len(moorA)-16], atEnd, `moor{"quay": "A length`},
		{"the limit", "", "", "So", `"finish_reason":"length"`, `"So" length`},
		{"a stop string", `"stop":["x STOP","y"]`, "", "x ST x STOPPED", `"finish_reason":"stop","stop_reason":"x STOP"`, `"x ST " stop`},
		{"reasoning that the prompt opened", "", "<think>\n", "Hm</think>So" + endOfTurn, `"finish_reason":"stop"`, `think("Hm") "So" stop`},
		{"reasoning that the prompt closed", "", "<think></think>\n", "So" + endOfTurn, `"finish_reason":"stop"`, `"So" stop`},
		{"reasoning that is not wanted", `"include_reasoning":false`, "<think>", "Hm</think>So" + endOfTurn, `"finish_reason":"stop"`, `"So" stop`},
		{"a marker in JSON", `"tools":[],"response_format":{"type":"json_object"}`, "", `{"a":"<tool_call>"}` + endOfTurn, atEnd, `"{\"a\":\"<tool_call>\"}" stop`},
	} {
		for size := 1; size < 10; size++ {
			r := sent(t, plan, Chat, request(true, cmp.Or(c.more, `"n":1`)))
			expect(t, c.name, r.stream(e.steps("Go.\n"+c.prompt, c.output, size, c.last)...).result(t).String(), c.want)
			if out := string(r.out); strings.Contains(out, "token_ids") || strings.Contains(out, "reasoning_content") {
				t.Fatalf("%s: the recipe shows in %s", c.name, out)
			}
			if !r.Routine() && c.name != "a hidden limit" {
				t.Fatalf("%s: a healthy turn counts as %s", c.name, r.repairs())
			}
		}
	}
}

func TestTokenIDsOfAnyText(t *testing.T) {
	e, random := newEngine(), rand.New(rand.NewPCG(13, 1))
	plan, pieces := e.probed(t), []string{"a", "z", "中", "𓆝", "\uFFFD", "é", " .", "ក"}
	for range 200 {
		var output string
		for range 1 + random.IntN(30) {
			output += pieces[random.IntN(len(pieces))]
		}
		frames := e.steps("Go.", output+endOfTurn, 1+random.IntN(6), `"finish_reason":"stop"`)
		expect(t, "text", sent(t, plan, Chat, request(true)).stream(frames...).result(t).text, output)
	}
}

func TestTokenIDsOfSeveralChoicesAndWholeAnswers(t *testing.T) {
	e := newEngine()
	plan := e.probed(t)
	whole := func(index int, output string) string {
		return fmt.Sprintf(`{"index":%d,"message":{"role":"assistant","content":"?"},%s,"token_ids":%s}`, index, atEnd, list(e.encode(output)))
	}
	answer := fmt.Sprintf(`{"id":"x","model":"m","choices":[%s,%s],"prompt_token_ids":[10],"usage":{"completion_tokens":%d}}`,
		whole(0, moorA+endOfTurn), whole(1, "中"+endOfTurn), len(e.encode(moorA+"中"))+2)
	for keep, want := range map[string]int{"false": 0, "true": 3} {
		r := sent(t, plan, Chat, request(false, `"n":2`, `"return_token_ids":`+keep)).answer(200, answer)
		expect(t, "choices", r.result(t).String()+gjson.GetBytes(r.out, "choices.1.message.content").Str, moored+"中")
		expect(t, "lists of ids", fmt.Sprint(bytes.Count(r.out, []byte("token_ids"))), fmt.Sprint(want))
	}
}

func TestTheServersViewCountsOnlyWithoutATrace(t *testing.T) {
	e := newEngine()
	for output, want := range map[string]string{
		"@look":              `"@look" look{} tool_calls 1`,
		"`" + ringCall + "`": fmt.Sprintf("%q stop 0", "`"+ringCall+"`"),
	} {
		frames := e.steps("Go.", output+endOfTurn, 99, atEnd)
		frames[1] = strings.Replace(frames[1], `"delta":{}`, `"delta":{"tool_calls":[`+first(0, "a", "look", "{}")+`]}`, 1)
		r := sent(t, e.probed(t), Chat, request(true)).stream(frames...)
		expect(t, output, fmt.Sprint(r.result(t), " ", int(r.Lesson()/DoubtsRecipe)), want)
	}
}

func TestARecipeThatStopsWorking(t *testing.T) {
	e := newEngine()
	plan := e.probed(t, "ARGUMENTS=auto")
	good := e.steps("Go.", moorA+endOfTurn, 1, atEnd)
	parsed := []string{role, entries(first(0, "a", "moor", `{"quay": "A"}`)), finish("tool_calls"), done}
	other := newEngine()
	slices.Reverse(other.words)
	for name, frames := range map[string][]string{
		"no ids":          parsed,
		"text without":    {good[0], text("So"), finish("stop"), done},
		"an unknown id":   {good[0], choice(`"delta":{},"token_ids":[99999]`)},
		"no id":           {good[0], choice(`"delta":{},"token_ids":["a"]`)},
		"a lost step":     slices.Delete(slices.Clone(good), len(good)-4, len(good)-3),
		"another model":   other.steps("Go."+endOfTurn, moorA, 1, atEnd),
		"a damaged chunk": {good[0], "data: {\"choices\":[{\n\n"},
	} {
		plan.Upstream = e
		if name == "another model" {
			plan.Upstream = other
		}
		r := sent(t, plan, Chat, request(true)).stream(frames...).again(t, plan, DoubtsRecipe, RecipeFailed)
		if strings.Contains(r.shaped(), "return_token_ids") || r.Plan().Mode != config.ModeRepair {
			t.Errorf("%s: the recipe is used again", name)
		}
		expect(t, name, r.stream(parsed...).result(t).String(), moored)
	}

	plan.Upstream = e
	late := slices.Concat(e.steps("Go.", "So so", 1, atEnd)[:3], []string{text("!")})
	expect(t, "after text", sent(t, plan, Chat, request(true)).stream(late...).result(t).String(), `"So" error:recipe_failed`)

	refusal := `{"error":{"message":"Unsupported parameter(s)"}}`
	r := sent(t, plan, Chat, request(true)).answer(404, refusal).again(t, plan, NoLesson, "")
	expect(t, "after a refusal", fmt.Sprint(r.stream(parsed...).result(t), r.Lesson() == DoubtsRecipe), moored+" true")
}

func TestRequestsThatTakeNoRecipe(t *testing.T) {
	e := newEngine()
	const image = `"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:,"}}]}]`
	for _, c := range []struct {
		server, more string
		want         config.Recipe
	}{
		{"vllm", image, config.RecipeTokenIDs},
		{"vllm", `"tool_choice":"none"`, config.RecipeTokenIDs},
		{"vllm", `"tools":[]`, ""},
		{"vllm", `"kv_transfer_params":{}`, ""},
		{"vllm", `"include_stop_str_in_output":true`, ""},
		{"vllm", `"continue_final_message":true`, ""},
		{"vllm", `"stop":["` + strings.Repeat("x", 2000) + `"]`, ""},
		{"vllm", `"stop":"x","min_tokens":9`, ""},
		{"vllm", `"min_tokens":9`, config.RecipeTokenIDs},
		{"vllm", `"include_reasoning":false,"logprobs":true`, ""},
		{"vllm", `"include_reasoning":false,"return_token_ids":true`, ""},
		{"sglang", `"add_generation_prompt":false`, ""},
		{"sglang", `"n":2`, config.RecipeInputIDs},
		{"sglang", image, ""},
		{"sglang", `"tools":[],"response_format":{"type":"json_object"}`, ""},
	} {
		r := sent(t, e.probed(t, "SERVER="+c.server), Chat, request(true, c.more))
		if r.Recipe() != c.want || (r.Plan().Mode == config.ModeRepair) != (c.want == "") {
			t.Errorf("%s with %.50s: recipe %q in mode %s", c.server, c.more, r.Recipe(), r.Plan().Mode)
		}
	}
}

func TestARecipeCostsNoGrammarThatTheClientAskedFor(t *testing.T) {
	const strict = `"tools":[{"type":"function","function":{"name":"moor","strict":true,"parameters":{"type":"object"}}}]`
	plan := newEngine().probed(t, "SERVER=sglang")
	for _, c := range []struct{ family, more, want string }{
		{"qwen3", strict, `input_ids["none","structural_tag",1]`},
		{"gpt_oss", strict, `[1]`},
		{"pythonic", strict, `input_ids["none",1]`},
		{"kimi_k3", `"tool_choice":"none"`, `input_ids["none",3]`},
	} {
		plan.Family = parsers.Lookup(c.family)
		body := request(true, c.more)
		if c.more == strict {
			body = strings.Replace(request(true), `"tools":`+testTools, strict, 1)
		}
		r := newRig(t, plan, Chat, body)
		fields := gjson.Get(r.shaped(), "[tool_choice,response_format.type,tools.#]").Raw
		expect(t, c.family, string(r.Recipe())+fields, c.want)
	}
}

type unreachable struct{}

func (unreachable) Post(string, [][]byte) (int, []byte, error) { return 0, nil, errors.New("timeout") }

func TestInputIDs(t *testing.T) {
	e := newEngine()
	plan := e.probed(t, "SERVER=sglang")
	render := e.template
	e.template = func(request gjson.Result) string { return render(request) + "<think>" }
	r := newRig(t, plan, Chat, request(true))
	shaped, ids := r.shaped(), e.encode(e.template(gjson.Parse(request(true))))
	expect(t, "request", gjson.Get(shaped, "[input_ids,tool_choice,skip_special_tokens,separate_reasoning,stream]").Raw, "["+list(ids)+`,"none",false,false,true]`)
	counted := strings.Replace(usage(9), ":5,", fmt.Sprintf(":%d,", len(ids)), 1)
	expect(t, "turn", r.stream(role, text("Hm</think>"+moorA), finish("stop"), counted, done).result(t).String(), `think("Hm") `+moored)

	// An older server ignores the ids, and so renders no tools.
	sent(t, plan, Chat, request(false)).answer(200, completion(`"content":"I have no tools."`, "stop")).again(t, plan, DoubtsRecipe, RecipeFailed)

	plan.Upstream = unreachable{}
	if r := newRig(t, plan, Chat, request(true)); r.shaped() != request(true) {
		t.Errorf("without the tokenize route the request became %s", r.shaped())
	}
}

func TestAMendedRequestKeepsItsRecipe(t *testing.T) {
	e := newEngine()
	plan := e.probed(t, "SERVER=sglang")
	e.rejects = "max_tokens"
	expect(t, "with a limit", string(sent(t, plan, Chat, request(true, `"max_tokens":900000`)).Recipe()), "input_ids")

	e.rejects = "minimal"
	r := sent(t, plan, Chat, request(true, `"reasoning_effort":"minimal"`))
	expect(t, "unmended", string(r.Recipe()), "")
	r.answer(400, `{"error":{"message":"Invalid reasoning effort: minimal"}}`).again(t, plan, NoLesson, "").shaped()
	expect(t, "mended", string(r.Recipe()), "input_ids")
	r.stream(role, text(moorA), finish("stop"), done)
	expect(t, "turn", fmt.Sprint(r.result(t), r.Lesson() == NoLesson), moored+" true")
}

func TestSGLangsExceptions(t *testing.T) {
	e := newEngine()
	plan := e.probed(t, "SERVER=sglang")
	room := fmt.Sprint(9000 - len(e.encode(e.template(gjson.Parse(request(true))))) - 1)
	for _, c := range []struct {
		family string
		recipe config.Recipe
		window int
		want   string
	}{
		{"kimi_k3", config.RecipeInputIDs, 0, "/v1/chat/completions[]"},
		{"deepseek_v4", config.RecipeApplyTemplate, 9000, "/v1/completions[" + room + "]"},
		{"deepseek_v4", config.RecipeApplyTemplate, 0, "/v1/chat/completions[3]"},
	} {
		plan.Family, plan.Window, plan.Findings.recipes = parsers.Lookup(c.family), c.window, []config.Recipe{c.recipe}
		r := newRig(t, plan, Chat, request(true))
		path, pieces := r.Shape(r.body)
		expect(t, c.family, path+gjson.GetBytes(bytes.Join(pieces, nil), "[tools.#,tool_choice,max_tokens]").Raw, c.want)
	}
}

func TestProbes(t *testing.T) {
	xml := func(gjson.Result) string {
		return "Call the tool for the tides of Wick" + endOfTurn + "\nassistant\n<tool_call>\n<function=tide_table>\n<parameter=harbour>\nWick\n</parameter>\n" +
			"<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>" + endOfTurn
	}
	foreign := func(gjson.Result) string { return "Call the tool for the tides of Wick @@tide_table Wick 2" }
	noCalls := func(gjson.Result) string { return "Begin a list of calls with <|tool_call|>." + endOfTurn }
	plain := newEngine().template
	wrapped := func(r gjson.Result) string {
		return strings.ReplaceAll(plain(r), "\nWick", "\n<response>Wick</response>")
	}
	for _, c := range []struct {
		name, named, parser string
		change              func(*engine)
		want                string
	}{
		{"no name", "", "auto", func(*engine) {}, "qwen3 token_ids"},
		{"another dialect", "", "auto", func(e *engine) { e.template = xml }, "qwen3_coder token_ids"},
		{"a misleading name", "llama3_json", "auto", func(*engine) {}, "qwen3 token_ids"},
		{"a name that fits too", "qwen3_coder", "auto", func(*engine) {}, "qwen3_coder token_ids"},
		{"the setting", "kimi_k2", "kimi_k2", func(*engine) {}, "kimi_k2 token_ids"},
		{"the same calls, and text in a wrapper", "", "auto", func(e *engine) { e.template = wrapped }, "ernie45 token_ids"},
		{"no past call, but instructions", "", "auto", func(e *engine) { e.template, e.words[1] = noCalls, "<|end_of_text|>" }, "granite token_ids"},
		{"that, and a name", "qwen3", "auto", func(e *engine) { e.template = noCalls }, "qwen3 token_ids"},
		{"a format that nobody reads", "", "auto", func(e *engine) { e.template = foreign }, "- "},
		{"that, with a name", "qwen3", "auto", func(e *engine) { e.template = foreign }, "qwen3 token_ids"},
		{"ids past the vocabulary are refused", "", "auto", func(e *engine) { e.refuses = true }, "qwen3 token_ids"},
		{"text is tidied", "", "auto", func(e *engine) { e.tidies = true }, "qwen3 "},
		{"ids are dropped", "", "auto", func(e *engine) { e.dropsIDs = true }, "qwen3 "},
		{"no end of turn", "", "auto", func(e *engine) { e.words[0] = "other" }, "qwen3 "},
		{"no parser", "", "auto", func(e *engine) { e.choice = `"none"` }, "qwen3 token_ids"},
	} {
		e, p := newEngine(), newPlan(t, "SERVER=vllm", "PARSER="+c.parser)
		c.change(e)
		p.Family, p.Upstream = parsers.Lookup(c.named), e
		found, family := Probe(p, "m"), "-"
		if found.Family != nil {
			family = found.Family.ID()
		}
		expect(t, c.name+": "+found.Reason, family+" "+string(found.Recipe()), c.want)
		if generations := strings.Count(strings.Join(e.posts, " "), "/chat/"); generations > 6 {
			t.Errorf("%s: %d generations", c.name, generations)
		}
	}
}

func TestStructuredOutputIsWorthProbesInEveryAPI(t *testing.T) {
	for _, c := range []struct {
		api  API
		body string
		want bool
	}{
		{Responses, `{"text":{"format":{"type":"json_object"}},"input":"Go."}`, true},
		{Responses, `{"text":{"format":{"type":"text"}}}`, false},
		{Messages, `{"output_config":{"format":{"type":"json_schema"}}}`, true},
		{Messages, `{"output_format":{"type":"json_schema"}}`, true},
		{Messages, `{"output_config":{"effort":"low"},"tools":[]}`, false},
	} {
		if r, _ := ReadRequest(c.api, []byte(c.body)); r.WantsRawText() != c.want {
			t.Errorf("%s wants raw text: %t", c.body, !c.want)
		}
	}
}

func TestAServerWithoutAParserKeepsItsChoice(t *testing.T) {
	e := newEngine()
	e.choice = `"none"`
	expect(t, "request", gjson.Get(newRig(t, e.probed(t), Chat, request(true)).shaped(), "[tool_choice,return_token_ids]").Raw, `["none",true]`)
}

func TestARecordedRecipeNeedsNoServer(t *testing.T) {
	e := newEngine()
	plan := e.probed(t, "CAPTURE_DIR="+t.TempDir())
	frames := e.steps("<think>", "中</think>"+moorA+endOfTurn, 1, atEnd)
	found, err := Recorded(sent(t, plan, Chat, request(true)).stream(frames...).RecipeNotes())
	if err != nil {
		t.Fatal(err)
	}
	plan.Findings, plan.Upstream = found, nil
	expect(t, "replay", sent(t, plan, Chat, request(true)).stream(frames...).result(t).String(), `think("中") `+moored)
	for _, notes := range []string{`{"name":"other"}`, `{"name":"token_ids"}`, `[]`} {
		if _, err := Recorded([]byte(notes)); err == nil {
			t.Errorf("%s is accepted", notes)
		}
	}
}

func TestADamagedEventOfTheResponsesRouteLosesNoTextInSilence(t *testing.T) {
	plan := newEngine().probed(t, "RETRIES=0")
	plan.Findings.recipes = []config.Recipe{config.RecipeResponses}
	piece := func(s string) string {
		return "event: response.output_text.delta\ndata: {\"type\":\"response.output_text.delta\",\"delta\":" + quote(s) + "}\n\n"
	}
	play := func(between string) string {
		const last = "data: {\"type\":\"response.completed\"}\n\n"
		return newRig(t, plan, Chat, request(true)).stream(piece("So"), between, piece("."), last).result(t).String()
	}
	for _, harmless := range []string{": ping\n\n", "event: ping\ndata: {}\n\n", "data:\n\n", "data: ping\n\n"} {
		expect(t, harmless, play(harmless), `"So." stop`)
	}
	lost := piece(" not")
	for size := len("event: response."); size < len(lost)-len("\n\n"); size++ {
		expect(t, lost[:size], play(lost[:size]+"\n\n"), `"So" error:recipe_failed`)
	}
	expect(t, "a chat chunk", play(text(" not")), `"So" error:recipe_failed`)
}

// Whatever comes in place of a recipe's answer ends the session, and what toolmend writes of it is JSON.
func FuzzRecipeAnswers(f *testing.F) {
	e := newEngine()
	plan := e.probed(f, "RETRIES=0")
	f.Add(strings.Join(e.steps("<think>", "中</think>"+moorA+endOfTurn, 2, atEnd), ""))
	f.Add(role + entries(first(0, "", "toolmend_raw", moorA)) + choice(`"text":"a"`) + finish("stop"))
	f.Add("data: {\"type\":\"response.output_text.delta\",\"delta\":\"a\"}\n\ndata: {\"type\":\"response.completed\",\"response\":{\"usage\":{}}}\n\n")
	f.Fuzz(func(t *testing.T, answer string) {
		for name := range recipes {
			p, found := plan, *plan.Findings
			found.recipes, p.Findings = []config.Recipe{name}, &found
			r := newRig(t, p, Chat, request(true)).stream(answer)
			if r.State() == Open {
				t.Fatalf("%s: the session stays open", name)
			}
			for _, event := range strings.Split(string(r.out), "\n\n") {
				if data, ok := strings.CutPrefix(event, `data: {"id":`); ok && !strings.Contains(answer, event) && !jsonx.Valid([]byte(`{"id":`+data)) {
					t.Fatalf("%s wrote %s", name, event)
				}
			}
		}
	})
}
