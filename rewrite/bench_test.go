package rewrite

import (
	"fmt"
	"path"
	"strings"
	"testing"
)

var chunkRequests = map[API]string{
	Chat:      request(true),
	Messages:  `{"model":"m","max_tokens":99,"stream":true,"messages":[{"role":"user","content":"Go."}],"tools":[{"name":"moor","input_schema":{"properties":{"quay":{"type":"string"}}}}]}`,
	Responses: `{"model":"m","store":false,"stream":true,"input":"Go.","tools":[{"type":"function","name":"moor","parameters":{"properties":{"quay":{"type":"string"}}}}]}`,
}

// steadyStates runs a function for each API and kind of chunk, with a step that passes five chunks.
func steadyStates(t testing.TB, run func(name string, step func())) {
	words := []string{" the", ` \"quoted\"`, `\n\t`, " a < b", " größer"}
	unrepeated := func(s string) string {
		return choice(`"delta":{"content":` + quote(s) + `},"token_ids":[` + fmt.Sprint(len(s)) + `]`)
	}
	for _, api := range []API{Chat, Messages, Responses} {
		for _, kind := range []struct {
			name, opening string
			wrap          func(string) string
		}{
			{"text", "", text},
			{"text-with-token-ids", "", unrepeated},
			{"reasoning", "", thought},
			{"raw-arguments", text("<tool_call>\n<function=moor>\n<parameter=quay>\n"), text},
			{"parsed-arguments", entries(first(0, "a", "moor", `{"quay":"`)), func(s string) string { return entries(more(0, s)) }},
		} {
			var frames [][]byte
			for _, word := range words {
				frames = append(frames, []byte(kind.wrap(word)))
			}
			var r *rig
			steps := 0
			run(fmt.Sprintf("%s/%s", path.Base(string(api)), kind.name), func() {
				if steps++; steps%20_000 == 1 { // before the limit of a call
					mode := "MODE=repair"
					if kind.name == "raw-arguments" {
						mode = "MODE=reparse" // in repair, a leaked call waits for the end of the turn
					}
					r = newRig(t, newPlan(t, "PARSER=qwen3_coder", mode), api, chunkRequests[api])
					r.Begin(200, true)
					r.write(role + kind.opening)
				}
				for _, f := range frames {
					if r.out = r.Write(r.out[:0], f); len(r.out) == 0 {
						t.Fatalf("nothing left for %s", f)
					}
				}
			})
		}
		steadyIDs(t, api, run)
	}
}

// steadyIDs is the state of text that comes by vLLM's token ids.
func steadyIDs(t testing.TB, api API, run func(name string, step func())) {
	e := newEngine()
	e.words = append(e.words, " the", " quay", " is", " free", " now")
	opening := e.steps("Go.", "", 1, "")[0]
	var frames [][]byte
	for id := 256 + len(e.words) - 5; id < 256+len(e.words); id++ {
		frames = append(frames, []byte(choice(fmt.Sprintf(`"delta":{"content":%q},"logprobs":null,"finish_reason":null,"token_ids":[%d]`, e.words[id-256], id))))
	}
	var r *rig
	plan, steps := e.probed(t), 0
	run(fmt.Sprintf("%s/by-token-ids", path.Base(string(api))), func() {
		if steps++; steps%20_000 == 1 {
			r = sent(t, plan, api, chunkRequests[api])
			r.Begin(200, true)
			r.write(opening)
		}
		for _, f := range frames {
			if r.out = r.Write(r.out[:0], f); len(r.out) == 0 || r.Recipe() == "" {
				t.Fatalf("nothing left for %s", f)
			}
		}
	})
}

func TestNoAllocationPerChunk(t *testing.T) {
	steadyStates(t, func(name string, step func()) {
		if n := testing.AllocsPerRun(500, step); n > 0 {
			t.Errorf("%s: %.0f allocations for five chunks", name, n)
		}
	})
}

func BenchmarkChunk(b *testing.B) {
	steadyStates(b, func(name string, step func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; i < b.N; i += 5 {
				step()
			}
		})
	})
}

// agentRequest is 400 KB: 50 tools, and a history of calls that write and read source code.
func agentRequest() []byte {
	var tools []string
	messages := []string{`{"role":"user","content":"Go."}`}
	for i := range 50 {
		tools = append(tools, fmt.Sprintf(`{"type":"function","function":{"name":"tool_%d","description":%s,"parameters":{"type":"object","properties":{"path":{"type":"string"},"lines":{"type":"integer"}},"required":["path"]}}}`,
			i, quote(strings.Repeat("What the tool does, and when to use it. ", 20))))
	}
	source := strings.Repeat("\tif err := save(\"report.txt\", rows); err != nil {\n\t\treturn err\n\t}\n", 40)
	for i := range 53 {
		messages = append(messages, fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":"call_%d","type":"function","function":{"name":"tool_1","arguments":%s}}]},{"role":"tool","tool_call_id":"call_%[1]d","content":%[3]s}`,
			i, quote(`{"path":"a.go","source":`+quote(source)+`}`), quote(source)))
	}
	return []byte(`{"model":"m","stream":true,"messages":[` + strings.Join(messages, ",") + `],"tools":[` + strings.Join(tools, ",") + `]}`)
}

func BenchmarkAgentRequest(b *testing.B) {
	body := agentRequest()
	for _, c := range []struct{ name, mode, parser string }{
		{"repair", "repair", "qwen3_coder"}, {"reparse", "reparse", "qwen3_coder"}, {"every id renamed", "repair", "kimi_k2"},
	} {
		plan := newPlan(b, "MODE="+c.mode, "SERVER=vllm", "PARSER="+c.parser)
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				r, f := ReadRequest(Chat, body)
				if f != nil {
					b.Fatal(f.Detail)
				}
				s, _, _ := NewSession(r, body, plan)
				s.Shape(body)
			}
		})
	}
}
