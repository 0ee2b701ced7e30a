package rewrite

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite/internal/raw"
)

// byteTokens is an upstream that has a token for each byte, and renders every conversation as "?".
type byteTokens struct{}

func (byteTokens) Post(path string, pieces [][]byte) (int, []byte, error) {
	request := gjson.ParseBytes(bytes.Join(pieces, nil))
	if strings.HasSuffix(path, "/detokenize") {
		return 200, []byte(`{"text":"<|im_end|>?<|im_end|>"}`), nil
	}
	text := strings.Replace(cmp.Or(request.Get("prompt").Str, "?"), "<|im_end|>", "!", 1)
	return 200, []byte(`{"max_model_len":1000,"tokens":` + strings.ReplaceAll(fmt.Sprintf("%d", []byte(text)), " ", ",") + `}`), nil
}

func TestAskingAgainFromAPrefix(t *testing.T) {
	plan := autoPlan(t, "MODE=reparse SERVER=sglang")
	vocabulary, err := raw.NewVocabulary(byteTokens{}, servers.Of(plan.Server), "m", plan.Family.EndsOfTurn())
	if err != nil {
		t.Fatal(err)
	}
	plan.Upstream, plan.Findings = byteTokens{}, &Findings{recipes: []config.Recipe{config.RecipeInputIDs}, continues: true, vocabulary: vocabulary}
	written := func(calls ...string) string {
		text, _ := calling(calls...).parts(true)
		return text
	}
	const lead = "<think>Hm</think>So.\n"
	quoting := `look{"at":"<tool_call>"}`
	for _, c := range []struct{ name, members, first, prefix, want string }{
		{"invalid", `"n":1`, lead + written(badCall), lead, `think("Hm") "So." ` + goodCall},
		{"broken", `"n":1`, lead + written(quoting, brokenCall), lead + written(quoting), `think("Hm") "So." ` + quoting + " " + goodCall},
		{"a good call after the bad one", `"n":1`, lead + written(badCall, quoting), lead, `think("Hm") "So." ` + goodCall},
		{"in reasoning", `"n":1`, "<think>Hm\n" + written(badCall), "", `think("Hm") ` + goodCall},
		{"reasoning that is not wanted", `"include_reasoning":false`, written(quoting, badCall), written(quoting), quoting + " " + goodCall},
		{"a field of chat alone", `"logprobs":true`, lead + written(badCall), "", `think("Hm") "So." ` + goodCall},
	} {
		r := newRig(t, plan, Chat, request(true, c.members))
		r.shaped()
		r.stream(role, text(c.first), finish("stop"), usage(9), done)
		r.out, _ = r.Repeat(r.out, plan)
		again := gjson.Parse(r.shaped())
		var prompt []byte
		for _, id := range again.Get("prompt").Array() {
			prompt = append(prompt, byte(id.Int()))
		}
		expect(t, c.name+": prefix", strings.TrimPrefix(string(prompt), "?"), c.prefix)
		rest := []string{role, text(written(goodCall))}
		if c.prefix != "" {
			rest = []string{choice(`"text":` + quote(written(goodCall)))}
			expect(t, c.name+": muted", fmt.Sprint(r.raw.HidesReasoning), fmt.Sprint(strings.Contains(c.members, "include_reasoning")))
			expect(t, c.name+": request", again.Get("[max_tokens,messages,response_format.format.type]").Raw, fmt.Sprintf(`[%d,"tag"]`, 1000-9-len(c.prefix)))
		}
		got := r.stream(append(rest, finish("stop"), done)...).result(t)
		got.text, got.reasoning = strings.TrimSpace(got.text), strings.TrimSpace(got.reasoning)
		expect(t, c.name, got.String(), c.want+" tool_calls")
	}
}

func TestABareObjectFromAParserThatLosesArguments(t *testing.T) {
	bare := []string{role, entries(first(0, "a", "moor", "{}")), finish("tool_calls"), done}
	for settings, want := range map[string]string{"PARSER=deepseek_v3": "error:lost_arguments", "PARSER=qwen3": "moor{} tool_calls"} {
		r := newRig(t, newPlan(t, "SERVER=sglang", "RETRIES=0", settings), Chat, request(true))
		expect(t, settings, r.stream(bare...).result(t).String(), want)
	}
}
