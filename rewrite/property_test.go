package rewrite

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/parsers"
)

var awkward = []string{"", " ", "\n\n", "a < b", `"q"`, `\`, "{}", `{"quay":`, "größer 🌊", "007", "true", "[1]", "<tool", "`", "]<", "<|", "\t", "word"}

func awkwardText(random *rand.Rand) (s string) {
	for range random.IntN(5) {
		s += awkward[random.IntN(len(awkward))]
	}
	return s
}

// healthyArguments are arguments of moor that fit its schema. They nest with the same first key, as a snapshot would begin.
func healthyArguments(random *rand.Rand, depth int) string {
	blank := []string{"", " "}[random.IntN(2)]
	members := []string{`"quay":` + blank + quote(awkwardText(random))}
	for _, m := range []string{`"nights":12`, `"draught":-1.50e1`, `"power":false`, `"note":null`, `"crew":[{"name":"7","age":40},{}]`, `"other":"1"`} {
		if random.IntN(3) == 0 {
			members = append(members, m)
		}
	}
	if depth < 3 && random.IntN(2) == 0 {
		members = slices.Insert(members, 0, `"next":`+healthyArguments(random, depth+1))
	}
	return "{" + strings.Join(members, ","+blank) + "}"
}

func randomPieces(random *rand.Rand, s string) (pieces []string) {
	most := 1 + random.IntN(30)
	for rest := []rune(s); len(rest) > 0; {
		n := min(1+random.IntN(most), len(rest))
		pieces, rest = append(pieces, string(rest[:n])), rest[n:]
	}
	return pieces
}

func healthyStream(random *rand.Rand) (wire string, want turn) {
	want = turn{reasoning: awkwardText(random), text: awkwardText(random), finish: "stop", tokens: 9}
	frames := slices.Concat([]string{role}, each(randomPieces(random, want.reasoning), thought), each(randomPieces(random, want.text), text))
	for i := range random.IntN(4) {
		c := []toolCall{{name: "ring", arguments: "{}"}, {name: "look", arguments: "{}"}, {name: "moor", arguments: healthyArguments(random, 0)}}[min(random.IntN(6), 2)]
		c.id = fmt.Sprint("id", i)
		pieces := randomPieces(random, c.arguments)
		if random.IntN(2) == 0 {
			pieces = slices.Insert(pieces, 0, "")
		}
		frames = append(frames, entries(first(i, c.id, c.name, pieces[0])))
		frames = append(frames, each(pieces[1:], func(piece string) string { return entries(more(i, piece)) })...)
		want.calls, want.finish = append(want.calls, c), "tool_calls"
	}
	return strings.Join(frames, "") + finish(want.finish) + usage(9) + done, want
}

func TestHealthyStreamsAssembleTheSameAndCountNoRepair(t *testing.T) {
	plans := []Plan{newPlan(t, "MODE=repair", "RETRIES=0")}
	for _, family := range parsers.Families() {
		plans = append(plans, newPlan(t, "MODE=repair", "RETRIES=0", "SERVER=trtllm", "PARSER="+family.ID()))
	}
	for seed := range uint64(4400) {
		random := rand.New(rand.NewPCG(seed, 1))
		wire, want := healthyStream(random)
		var reads []string // cut at any byte
		for rest := wire; rest != ""; {
			n := min(1+random.IntN(400), len(rest))
			reads, rest = append(reads, rest[:n]), rest[n:]
		}
		plan := plans[seed%uint64(len(plans))]
		r := newRig(t, plan, Chat, request(true)).stream(reads...)
		if got := r.result(t); got.String() != want.String() || !slices.Equal(got.calls, want.calls) || got.tokens != 9 || r.repairs() != "" {
			t.Fatalf("seed %d, %s: repairs %q\n got %v\nwant %v", seed, plan.Route.Parser, r.repairs(), got, want)
		}
	}
}

// fuzzFrames makes a stream of a script: a line is a frame, whose first byte picks its kind and identity.
func fuzzFrames(script string) []string {
	frames, names := []string{role}, []string{"moor", "look", "ring", "mo", "or", "functions.moor:1", "sail", ""}
	for line := range strings.SplitSeq(script, "\n") {
		if line == "" {
			continue
		}
		pick, rest := int(line[0]), strings.ToValidUTF8(line[1:], "?")
		switch index, id := pick>>3&1, []string{"a", "b"}[pick>>4&1]; pick & 7 {
		case 0:
			frames = append(frames, text(rest))
		case 1:
			frames = append(frames, thought(rest))
		case 2:
			frames = append(frames, entries(first(index, id, names[pick>>5], rest)))
		case 3:
			frames = append(frames, entries(`{"function":{"name":"`+names[pick>>5]+`","arguments":`+quote(rest)+`}}`))
		case 4:
			frames = append(frames, finish([]string{"stop", "tool_calls", "length", "abort"}[pick>>3&3]))
		default:
			frames = append(frames, entries(more(index, rest)))
		}
	}
	return append(frames, usage(9), done)
}

// Whatever a server sends, the client gets a stream that keeps the rules, and a turn that ends in tool_calls has
// only whole calls. The other writers agree on how it ends.
func FuzzMender(f *testing.F) {
	for _, seed := range []string{
		"\x02{\"quay\":\n\x05\"A\"}\n\x0c", "\x02{}\n\x05{\"quay\":\"A\",\"nights\":\"2\"\n\x3a{\"at\":1}\n\x00Hi", "\x02\"{\\\"a\n\x05\\\":1}\"",
		"\x02{\"next\":\n\x05{\"next\":{}}\n\x14", "\x03{\"quay\":1}\n\x03{\"quay\":2}", "\x01<tool_call>{\"name\":\"ring\",\n\x00\"arguments\":{}}</tool_call>\n\x42",
	} {
		f.Add(seed)
	}
	plan := newPlan(f, "RETRIES=0", "PARSER=qwen3")
	messages := `{"model":"m","max_tokens":99,"stream":true,"messages":[{"role":"user","content":"Go."}],"tools":[{"name":"moor","input_schema":{}}]}`
	f.Fuzz(func(t *testing.T, script string) {
		frames := fuzzFrames(script)
		got := newRig(t, plan, Chat, request(true)).stream(frames...).result(t)
		if (got.finish == "stop" && len(got.calls) > 0) || (got.finish == "tool_calls" && len(got.calls) == 0) {
			t.Fatalf("wrong finish: %v", got)
		}
		got.calls = slices.DeleteFunc(got.calls, func(c toolCall) bool {
			whole := json.Valid([]byte(c.arguments))
			if c.arguments[0] != '{' || !whole && got.finish == "tool_calls" {
				t.Fatalf("a broken call: %v", got)
			}
			return !whole
		})
		if got.failure != "" {
			got = turn{failure: got.failure}
		}
		expect(t, "unstreamed", newRig(t, plan, Chat, request(false)).stream(frames...).result(t).String(), got.String())
		if r := newRig(t, plan, Messages, messages).stream(frames...); r.State() != Done && r.State() != Failed {
			t.Fatalf("Messages ends in state %d", r.State())
		}
	})
}

// Any bytes at all end the session, and how they are cut makes no difference.
func FuzzWire(f *testing.F) {
	wire, _ := healthyStream(rand.New(rand.NewPCG(3, 1)))
	f.Add(wire, uint8(3))
	f.Add("data: {\"id\":\"x\",\"created\":1,\"choices\":[{\"index\":2,\"logprobs\":{\"a\":[ ]},\"delta\":{\"content\":\"<\"}}],\"usage\":{}}\r\n\r\ndata: [DONE]", uint8(1))
	plan := newPlan(f, "RETRIES=0", "PARSER=qwen3")
	f.Fuzz(func(t *testing.T, wire string, size uint8) {
		whole := newRig(t, plan, Chat, request(true)).stream(role, wire)
		pieces := []string{role}
		for piece := range slices.Chunk([]byte(wire), int(size)+1) {
			pieces = append(pieces, string(piece))
		}
		cut := newRig(t, plan, Chat, request(true)).stream(pieces...)
		if whole.State() == Open || newID.ReplaceAllString(string(whole.out), "") != newID.ReplaceAllString(string(cut.out), "") {
			t.Fatalf("state %d\nwhole: %q\n  cut: %q", whole.State(), whole.out, cut.out)
		}
		if r := newRig(t, plan, Chat, request(false)).answer(200, wire); len(r.out) > 0 && r.State() == Done && json.Valid([]byte(wire)) && !json.Valid(r.out) {
			t.Fatalf("%s became %s", wire, r.out)
		}
	})
}
