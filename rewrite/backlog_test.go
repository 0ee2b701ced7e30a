package rewrite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/config"
)

const (
	longQuay = `Quay \"7\" é 中 \\ <b> and on`
	longMoor = "<tool_call>\n{\"name\": \"moor\", \"arguments\": {\"quay\": \"" + longQuay + "\"}}\n</tool_call>"
	longTurn = "Mooring now.\n" + longMoor + "\n" + longMoor + "\nThat is all."
)

func chunksOf(r *rig) int { return strings.Count(string(r.out), "data: ") }

func TestABacklogGivesTheSameTurnInFewerChunks(t *testing.T) {
	e, random := newEngine(), rand.New(rand.NewPCG(7, 9))
	for name, c := range map[string]struct {
		plan   Plan
		frames func(size int) []string
	}{
		"text": {newPlan(t, "MODE=reparse", "PARSER=qwen3"), func(size int) []string {
			return slices.Concat([]string{role}, each(cutEvery(longTurn, size), text), []string{finish("stop"), usage(9), done})
		}},
		"ids": {e.probed(t), func(size int) []string {
			alike := strings.NewReplacer(`"delta":{}`, `"delta":{"content":"?"}`)
			return each(e.steps("Go.", longTurn+endOfTurn, size, atEnd), alike.Replace)
		}},
		"ids without text": {e.probed(t), func(size int) []string {
			alike := strings.NewReplacer(`"delta":{"content":"?"}`, `"delta":{}`)
			return each(e.steps("Go.", longTurn+endOfTurn, size, atEnd), alike.Replace)
		}},
	} {
		for size := 1; size <= 5; size++ {
			play := func(pieces ...string) *rig { return sent(t, c.plan, Chat, request(true)).stream(pieces...) }
			wire := strings.Join(c.frames(size), "")
			paced, backlog := play(c.frames(size)...), play(wire)
			want := paced.result(t).String()
			if strings.Count(want, `moor{"quay": "`+longQuay+`"}`) != 2 || chunksOf(backlog) >= chunksOf(paced) {
				t.Errorf("%s by %d: %d chunks of a backlog, and %d of %s", name, size, chunksOf(backlog), chunksOf(paced), want)
			}
			expect(t, name, backlog.result(t).String(), want)
			for range 20 {
				expect(t, name+", read in pieces", play(cutEvery(wire, 1+random.IntN(2000))...).result(t).String(), want)
			}
		}
	}
}

func TestABacklogKeepsWhatOnlySeparateChunksSay(t *testing.T) {
	opener, pieces := text(`<tool_call>{"name": "moor", "arguments": {"quay": "A`), cutEvery("aaaaaa", 1)
	inCall := func(members string) []string {
		return append([]string{opener}, each(pieces, func(s string) string { return choice(fmt.Sprintf(members, quote(s))) })...)
	}
	for name, frames := range map[string][]string{
		"plain text":       each(pieces, text),
		"logprobs":         inCall(`"delta":{"content":%s},"logprobs":{"content":[{"token":"a"}]}`),
		"an unknown list":  inCall(`"delta":{"content":%s},"experts":[3]`),
		"two texts":        inCall(`"delta":{"content":%s,"reasoning":"b"}`),
		"a server's entry": append([]string{entries(first(0, "a", "moor", `{"quay":"`))}, each(pieces, func(s string) string { return entries(more(0, s)) })...),
	} {
		frames = append([]string{role}, frames...)
		play := func(pieces ...string) string {
			r := newRig(t, newPlan(t, "MODE=reparse", "PARSER=qwen3"), Chat, request(true)).stream(pieces...)
			return newID.ReplaceAllString(string(r.out), "")
		}
		expect(t, name, play(strings.Join(frames, "")), play(frames...))
	}
}

// The text of a completion's chunk is no delta, so equal tokens in a row differ in nothing that joins.
func TestABacklogOfCompletionsKeepsEqualTokens(t *testing.T) {
	e := newEngine()
	plan := e.probed(t)
	plan.Window, plan.Findings.recipes = 9000, []config.Recipe{config.RecipeApplyTemplate}
	frames := each(cutEvery(`<tool_call>{"name": "moor", "arguments": {"quay": "1000000"}}</tool_call>`, 1), func(s string) string {
		return choice(`"text":` + quote(s) + `,"finish_reason":null,"token_ids":` + list(e.encode(s)))
	})
	wire := strings.Join(frames, "") + choice(`"text":"","finish_reason":"stop"`) + done
	r := sent(t, plan, Chat, request(true, `"return_token_ids":true`)).stream(wire)
	expect(t, "turn", r.result(t).String(), `moor{"quay": "1000000"} tool_calls`)
}

func TestTextAfterARefusedCallStaysBackInABacklogToo(t *testing.T) {
	plan := newPlan(t, "MODE=reparse", "PARSER=qwen3", "ARGUMENTS=whole", "INVALID_CALLS=error", "RETRIES=0")
	frames := append([]string{role}, each(cutEvery("So.\n"+`<tool_call>{"name": "moor", "arguments": {"nights": 2}}</tool_call> Done.`, 1), text)...)
	for _, pieces := range [][]string{frames, {strings.Join(frames, "")}} {
		expect(t, "turn", sent(t, plan, Chat, request(true)).stream(pieces...).result(t).String(), `"So.\n" error:invalid_call`)
	}
}
