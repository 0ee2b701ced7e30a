package parsers

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// A transcript writes down events as they come: reasoning in parentheses, a call between « and ».
type transcript struct{ strings.Builder }

func (s *transcript) Reasoning(text []byte) { fmt.Fprintf(s, "(%s)", text) }
func (s *transcript) Text(text []byte)      { s.Write(text) }
func (s *transcript) Arguments(json []byte) { s.Write(json) }
func (s *transcript) CallEnd()              { s.WriteString("»") }
func (s *transcript) CallStart(c Call) {
	s.WriteString("«" + c.Name)
	if c.ID != "" {
		s.WriteString("#" + c.ID)
	}
	if c.InReasoning {
		s.WriteString("!")
	}
	s.WriteString(" ")
}

// Inputs of a step that are not content.
const (
	asReasoning = "\x00reasoning:"
	serverCall  = "\x00server call"
	normalEnd   = "\x00stop"
	cutEnd      = "\x00cut"
)

// Each table alternates an input and what must leave with it.
var stepTables = []struct {
	name, family string
	scope        Scope
	steps        []string
}{
	{"text and its blanks", "qwen3", AllCalls, []string{"\n", "", "Hi", "\nHi", " \n", " \n", "a <", "a ", "b", "<b", " <tool_", " ", "x", "<tool_x", "<", "", normalEnd, "<"}},
	{"opener without header", "glm47", AllCalls, []string{"A <tool_call>", "A ", " tag", "", " is", "<tool_call> tag is"}},
	{"span", "qwen3", AllCalls, []string{"`<tool_c", "`", "all>", "<tool_call>", `{"name`, `{"name`}},
	{"leak inside a sentence", "qwen3", LeakedCalls, []string{"Run <tool_c", "Run <tool_c", `all>{"name`, `all>{"name`}},
	{"leak that prose follows", "qwen3", LeakedCalls, []string{"So:\n<tool_call>", "So:\n", `{"name": "ping"}</tool_call>`, "", "\nNo", `<tool_call>{"name": "ping"}</tool_call>` + "\nNo"}},
	{"leak before the server's call", "glm47", LeakedCalls, []string{"<tool_call>ping</tool_call>", "", serverCall, "«ping {}»", "Run <tool_call>ping", "Run <tool_call>ping"}},
	{"call inside a sentence", "glm47", AllCalls, []string{"So <tool_call>ping</tool_call>\n", "So ", "Done", "«ping {}»\nDone"}},
	{"fence", "qwen3", AllCalls, []string{"```\nls\n", "```\nls\n", "<tool_call> x", "<tool_call> x", `<tool_call>{"name":"ping"}`, "", "\n```", "", "\nSo", `<tool_call>{"name":"ping"}` + "\n```\nSo"}},
	{"envelope", "qwen3", AllCalls, []string{
		`<tool_call>{"name": "note", "arguments": `, "", `{`, "«note {", `"body": "a\`, `"body": "a`, `n"`, `\n"`, "}", "}»", "}\n</tool_call>\n", "", "So", "\nSo",
	}},
	{"encoded twice", "qwen3", AllCalls, []string{`<tool_call>{"name": "note", "arguments": "{\"body\": \"a`, `«note {"body": "a`, `b\"}`, `b"}»`, `"}`, ""}},
	{"ordinary JSON", "qwen3", AllCalls, []string{`{"dep`, "", `th":`, `{"depth":`, " 3", " 3"}},
	{"JSON with a name", "llama3_json", AllCalls, []string{`{"name": "Petrel"`, `{"name": "Petrel"`}},
	{"header", "deepseek_v31", AllCalls, []string{"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>note<｜tool▁sep｜>", "", `{"body": "a`, `«note {"body": "a`, `"`, `"`, normalEnd, "}»"}},
	{"tags", "qwen3_coder", AllCalls, []string{
		"<tool_call>\n<function=note>\n", "", "<parameter=body>\nab ", `«note {"body":"ab `, "c\n", "c", "d</par", `\nd`, "t>", "</part>",
		"\n</parameter>\n", "", "<parameter=copies>\n1", `","copies":`, "2\n</parameter>\n", "", "</function>", "12}»",
	}},
	{"undeclared and nullable values", "glm47", AllCalls, []string{
		"<tool_call>note<arg_key>x</arg_key><arg_value>tr", `«note {"x":`, "ee top", `"tree top`,
		"</arg_value><arg_key>remark</arg_key><arg_value>nu", `","remark":`, "t", `"nut`,
	}},
	{"list in a tag", "glm47", AllCalls, []string{
		"<tool_call>note<arg_key>tags</arg_key><arg_value>[", `«note {"tags":`, `'ab`, `["ab`, `c', "d`, `c","d`, `"]</arg_value>`, `"]`, "</tool_call>", "}»",
	}},
	{"nested tags", "minimax_m3", AllCalls, []string{m3 + `<invoke name="note">` + m3 + "<tags>" + m3 + "<item>ab", `«note {"tags":["ab`, "c]", "c", "d", "]d"}},
	{"Python", "pythonic", AllCalls, []string{"[note(body=", "", "'ab", `«note {"body":"ab`, `\`, "", "'c', copies=1", `'c","copies"` + ":", "2)", "12}»", "]", ""}},
	{"Gemma", "gemma4", AllCalls, []string{`<|tool_call>call:note{body:<|"|>ab`, `«note {"body":"ab`, `<|"|>`, "", "}", `"}»`}},
	{"Kimi's id", "kimi_k2", AllCalls, []string{"<|tool_call_begin|> functions.ping:17 <|tool_call_argument_begin|>{}", "«ping#functions.ping:17 {}»"}},
	{"Kimi's id of an unknown tool", "kimi_k2", AllCalls, []string{"<|tool_calls_section_begin|><|tool_call_begin|>functions.a.b:2<|tool_call_argument_begin|>{}", "«a.b#functions.a.b:2 {}»"}},
	{"an index is no id", "kimi_k3", AllCalls, []string{`<|open|>call tool="ping" index="1"<|sep|><|close|>call<|sep|>`, "«ping {}»"}},
	{"Mistral's ids", "mistral", AllCalls, []string{
		"[TOOL_CALLS]ping[CALL_ID]aB3dE6gH9[ARGS]{}", "«ping#aB3dE6gH9 {}»", `[TOOL_CALLS][{"id": "Zq81LmN0p", "name": "ping", "arguments": {}}]`, "«ping#Zq81LmN0p {}»",
	}},
	{"rehearsal", "glm47", AllCalls, []string{"<think>Try", "(Try)", "<tool_call>ping</tool_call>\n", "", "no", "(<tool_call>ping</tool_call>\n)(no)"}},
	{"call in reasoning", "glm47", AllCalls, []string{"<think><tool_call>ping</tool_call></think>", "", normalEnd, "«ping! {}»"}},
	{"end of turn", "qwen3", AllCalls, []string{"a<|im_end|>\n", "a", "b", "<|im_end|>\nb", "<|im_end|>", "", cutEnd, ""}},
	{"healthy blanks", "qwen3", LeakedCalls, []string{asReasoning + "\n", "(\n)", asReasoning + "a</think>", "(a)(</think>)", "\n\n", "\n\n", serverCall, "", "\n", "\n"}},
	{"served reasoning", "qwen3", AllCalls, []string{asReasoning + "a <", "(a )", "b", "(<)b", asReasoning + "c", "(c)"}},
	{"call in served reasoning", "glm47", LeakedCalls, []string{asReasoning + "<tool_call>ping</tool_call>", "", "\n", "", normalEnd, "«ping! {}»"}},
	{"rehearsal in served reasoning", "glm47", LeakedCalls, []string{asReasoning + "<tool_call>ping</tool_call>", "", "\n", "", "No.", "(<tool_call>ping</tool_call>)\nNo."}},
	{"half a call in served reasoning", "glm47", LeakedCalls, []string{asReasoning + "<tool_call>note<arg_key>body</arg_key><arg_value>", "", "No.", "(<tool_call>)(note)(<arg_key>body</arg_key><arg_value>)No."}},
	{"example in served reasoning", "glm47", LeakedCalls, []string{asReasoning + "```\n<tool_call>ping</tool_call>", "(```\n<tool_call>ping</tool_call>)", "\n", "\n"}},
	{"end of turn before the server's call", "qwen3", LeakedCalls, []string{"a<|im_end|>", "a", serverCall, "<|im_end|>"}},
	{"reasoning's opener after a leaked call", "glm47", LeakedCalls, []string{"<tool_call>ping</tool_call><think>a", "<tool_call>ping</tool_call><think>a"}},
	{"rehearsal before the server's call", "glm47", LeakedCalls, []string{asReasoning + "<tool_call>ping</tool_call>", "", serverCall, "(<tool_call>ping</tool_call>)"}},
	{"closers after the server's call", "qwen3_coder", LeakedCalls, []string{"So. <tool", "So. ", serverCall, "<tool", "</function>\n</tool_call>\n", "", normalEnd, ""}},
	{"reasoning inside a call", "mistral", AllCalls, []string{`[TOOL_CALLS]note{"a":`, `«note {"a":`, asReasoning + "hm", "", "1}", "1}»(hm)"}},
	{"framing that the server began", "gpt_oss", AllCalls, []string{asReasoning + "a", "(a)", "assistant<|channel|>final<|message|>b", "b"}},
	{"leaked header", "gpt_oss", LeakedCalls, []string{" to=functions.ping<|channel|>commentary<|message|>{}", "", normalEnd, "«ping {}»"}},
	{"leaked name", "inkling", LeakedCalls, []string{"pi", "", `ng<|content_invoke_tool_json|>{"name":"ping","args":{}}`, "", normalEnd, "«ping {}»"}},
}

func TestWhenThingsLeave(t *testing.T) {
	for _, table := range stepTables {
		t.Run(table.name, func(t *testing.T) {
			var s transcript
			p := Lookup(table.family).NewParser(withTools(table.scope), &s)
			for i := 0; i < len(table.steps); i += 2 {
				input, want := table.steps[i], strings.ReplaceAll(table.steps[i+1], ")(", "")
				s.Reset()
				err := step(p, input)
				if got := strings.ReplaceAll(s.String(), ")(", ""); err != nil || got != want {
					t.Fatalf("after %q: got %q and %v, want %q", input, got, err, want)
				}
			}
		})
	}
}

func step(p *Parser, input string) error {
	if text, ok := strings.CutPrefix(input, asReasoning); ok {
		return p.FeedReasoning([]byte(text))
	}
	switch input {
	case serverCall:
		p.ServerCall()
		return nil
	case normalEnd:
		return p.End(Normal)
	case cutEnd:
		return p.End(Cut)
	}
	return p.Feed([]byte(input))
}

func TestHealthyContentNeverWaits(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, _ writer) {
		for _, scope := range []Scope{NoCalls, LeakedCalls} {
			for _, first := range []string{"The", " a", "final", "assistant", "thought\n", "call", "{", `{"name"`, "[1", "```"} {
				var s transcript
				p := f.NewParser(withTools(scope), &s)
				for _, piece := range []string{first, " ", "\n\n", "x < y", " `", "<b>", "`", "\n```", "\n", "é"} {
					s.Reset()
					if err := p.Feed([]byte(piece)); err != nil || s.String() != piece {
						t.Fatalf("scope %d, after %q: %q gave %q and %v", scope, first, piece, s.String(), err)
					}
				}
			}
		}
	})
}

// counter is a Sink that keeps nothing.
type counter struct{ bytes, calls int }

func (c *counter) Reasoning(text []byte) { c.bytes += len(text) }
func (c *counter) Text(text []byte)      { c.bytes += len(text) }
func (c *counter) CallStart(Call)        {}
func (c *counter) Arguments(json []byte) { c.bytes += len(json) }
func (c *counter) CallEnd()              { c.calls++ }

func openValue(w writer) string { return upTo(w.calls("note", `{"body": "Hello"}`), "Hello") }

func TestHotPathsStreamWithoutAllocating(t *testing.T) {
	for _, f := range Families() {
		w := writerOf(f)
		for _, start := range []string{"Some text", w.think + "Some thought", openValue(w)} {
			var sink counter
			p := f.NewParser(withTools(AllCalls), &sink)
			pieces := [][]byte{[]byte(start), []byte(" a <"), []byte("b] ["), []byte("é word")}
			_ = p.Feed(pieces[0])
			before := sink.bytes
			allocations := testing.AllocsPerRun(100, func() {
				for _, piece := range pieces[1:] {
					_ = p.Feed(piece)
				}
			})
			if sent := sink.bytes - before; allocations > 0 || p.Held() > 0 || sent != 101*15 {
				t.Errorf("after %q: %v allocations a round, %d bytes held, %d sent", start, allocations, p.Held(), sent)
			}
		}
	}
}

func TestParserStaysSmall(t *testing.T) {
	if size := unsafe.Sizeof(Parser{}); size > 256 {
		t.Errorf("a Parser takes %d bytes", size)
	}
	p := Lookup("glm47").NewParser(withTools(AllCalls), new(counter))
	for _, piece := range []string{"<tool_call>note<arg_key>tags</arg_key><arg_value>[", strings.Repeat("1,", 1<<19), "1]</arg_value></tool_call>"} {
		if err := p.Feed([]byte(piece)); err != nil {
			t.Fatal(err)
		}
	}
	if kept := cap(p.buf) + cap(p.call.out) + cap(p.call.value.typed); kept > 3*maxIdle {
		t.Errorf("%d bytes are kept after a large call", kept)
	}
}

func TestLimits(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		nested := func(depth int) string {
			return w.calls("note", `{"deep": `+strings.Repeat("[", depth-1)+"1"+strings.Repeat("]", depth-1)+"}")
		}
		if got := parse(f, withTools(AllCalls), Normal, nested(jsonx.MaxDepth)); got.err != nil || len(got.calls) != 1 || !jsonx.Valid(got.calls[0].arguments) {
			t.Errorf("at the deepest nesting: %v", got.err)
		}
		tooDeep := nested(jsonx.MaxDepth + 1)
		tooDeep = tooDeep[:strings.LastIndex(tooDeep, "[1")+2] // the error must not wait for the value's end
		if err := f.NewParser(withTools(AllCalls), new(counter)).Feed([]byte(tooDeep)); f.ID() != "minimax_m3" && !errors.Is(err, ErrLimit) {
			t.Errorf("past the deepest nesting: %v", err)
		}
		if got := parse(f, withTools(AllCalls), Normal, nested(jsonx.MaxDepth+1)); !errors.Is(got.err, ErrLimit) {
			t.Errorf("past the deepest nesting, whole: %v", got.err)
		}

		o := withTools(AllCalls)
		o.MaxHeld = 1000
		long := w.calls("note", `{"body": "`+strings.Repeat("x", 5000)+`"}`)
		for _, size := range []int{7, 1 << 20} {
			if got := parse(f, o, Normal, bySize(long, size)...); got.err != nil {
				t.Errorf("a value that streams is not held: %v", got.err)
			}
			if got := parse(f, o, Normal, bySize("```\n"+long, size)...); !errors.Is(got.err, ErrLimit) || len(got.calls) > 0 {
				t.Errorf("a long held call in pieces of %d: %v", size, got.err)
			}
		}
	})
}

// Openers nested in one another are the input that could make a parser read in circles.
func TestRereadingIsBounded(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		for name, text := range hardTurns(w, 64<<10) {
			p := f.NewParser(withTools(AllCalls), new(counter))
			_ = p.Feed([]byte(text))
			if _ = p.End(Normal); p.reread > 5*len(text) {
				t.Errorf("%s: %d bytes were read again for %d of input", name, p.reread, len(text))
			}
		}
	})
}

func filled(unit string, size int) string { return strings.Repeat(unit, size/max(1, len(unit))) }

func hardTurns(w writer, size int) map[string]string {
	call := w.calls("hoist", `{"body": "Hello"}`)
	return map[string]string{
		"false-openers":   filled(before(call, "hoist")+"? ", size),
		"open-rehearsals": w.think + filled(upTo(call, "Hello"), size),
		"open-examples":   "```\n" + filled(upTo(call, "Hello"), size),
		"rehearsals":      w.think + filled(call+" no ", size),
		"examples":        filled("```\n"+call+"\n```\n", size),
		"stray-ticks":     filled("a`b "+upTo(call, "Hello")+"\n", size),
		"open-fences":     filled("\n```a\n"+call, size),
		"sentences":       filled("a "+upTo(call, "Hello"), size),
		"last-tokens":     "a" + filled(w.eot, size) + "b",
	}
}

var benchmarked = []string{"deepseek_v31", "qwen3", "deepseek_v4", "qwen3_coder", "glm47", "kimi_k3", "minimax_m3", "gemma4", "pythonic", "gpt_oss", "minicpm5"}

var benchmarkSizes = []int{10 << 10, 100 << 10, 1 << 20}

// feedInChunks measures one turn in chunks of four characters.
func feedInChunks(b *testing.B, f *Family, text string, wantCalls int) {
	var chunks [][]byte
	for _, piece := range bySize(text, 4) {
		chunks = append(chunks, []byte(piece))
	}
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		var sink counter
		p := f.NewParser(withTools(AllCalls), &sink)
		for _, chunk := range chunks {
			_ = p.Feed(chunk)
		}
		if err := p.End(Normal); wantCalls > 0 && (err != nil || sink.calls != wantCalls) {
			b.Fatalf("%d calls, error %v", sink.calls, err)
		}
	}
}

func BenchmarkArgument(b *testing.B) {
	for _, id := range benchmarked {
		w := writerOf(Lookup(id))
		closer := w.valueEnd + w.callEnd
		if w.valueEnd != "" {
			closer = w.valueEnd
		}
		for _, fill := range [][2]string{
			{"code", "\tif (a < b) { say(\"x\"); }\n"}, {"angles", "<"}, {"blanks", " \n"},
			{"near-markers", closer[:len(closer)-1] + "x"}, {"closers", closer + " \nx"},
		} {
			for _, size := range benchmarkSizes {
				b.Run(fmt.Sprintf("%s/%s/%dKB", id, fill[0], size>>10), func(b *testing.B) {
					feedInChunks(b, Lookup(id), w.calls("note", `{"body": `+quote(filled(fill[1], size))+`}`), 1)
				})
			}
		}
	}
}

func BenchmarkHardTurn(b *testing.B) {
	for _, id := range benchmarked {
		for _, size := range benchmarkSizes {
			for name, text := range hardTurns(writerOf(Lookup(id)), size) {
				b.Run(fmt.Sprintf("%s/%s/%dKB", id, name, size>>10), func(b *testing.B) { feedInChunks(b, Lookup(id), text, 0) })
			}
		}
	}
}

func BenchmarkChunk(b *testing.B) {
	for _, x := range [][3]string{
		{"text", "qwen3", "Some text"},
		{"json-value", "qwen3", openValue(writerOf(Lookup("qwen3")))},
		{"raw-value", "qwen3_coder", openValue(writerOf(Lookup("qwen3_coder")))},
		{"python-value", "pythonic", openValue(writerOf(Lookup("pythonic")))},
	} {
		b.Run(x[0], func(b *testing.B) {
			p := Lookup(x[1]).NewParser(Options{Tools: schema.NewTools(toolList), Scope: AllCalls}, new(counter))
			_ = p.Feed([]byte(x[2]))
			chunk := []byte(" word")
			b.ReportAllocs()
			for b.Loop() {
				_ = p.Feed(chunk)
			}
		})
	}
}

// BenchmarkWholeArgument reads a call with 1 MB of code in one piece, as a string and in a list.
func BenchmarkWholeArgument(b *testing.B) {
	code := quote(filled("\tif (a < b) { say(\"x\"); }\n", 1<<20))
	for _, id := range benchmarked {
		for name, arguments := range map[string]string{"string": `{"body": ` + code + `}`, "list": `{"tags": [` + code + `]}`} {
			text := []byte(writerOf(Lookup(id)).calls("note", arguments))
			b.Run(id+"/"+name, func(b *testing.B) {
				for b.Loop() {
					var sink counter
					p := Lookup(id).NewParser(withTools(AllCalls), &sink)
					if err := errors.Join(p.Feed(text), p.End(Normal)); err != nil || sink.calls != 1 {
						b.Fatalf("%d calls, error %v", sink.calls, err)
					}
				}
			})
		}
	}
}
