package parsers

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func prefixed(prefix, text string) string {
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix)
}

// quoted puts markup in a random closed quoting form, at the start of a line.
func (g generator) quoted(markup string) string {
	ticks, fence := g.pick("`", "``"), g.pick("```", "````", "~~~", "~~~~~")
	language, end := g.pick("", "xml", "text"), g.pick("\n", "\r\n")
	switch g.IntN(9) {
	case 0:
		return g.pick("", "Write ", "So: ") + ticks + g.pick("", "Sure. ") + strings.ReplaceAll(markup, "\n", " ") + ticks + g.pick("", " there.")
	case 1:
		return prefixed(g.pick("> ", ">", "  > ", "> > "), markup)
	case 2:
		return g.pick("- ", "12. ") + "> " + strings.ReplaceAll(markup, "\n", "\n  > ")
	case 3:
		return g.pick("- ", "1. ", "2) ") + fence + language + end + prefixed("   ", markup) + "\n   " + fence
	case 4:
		return prefixed("> ", fence+language+"\n"+markup+"\n"+fence)
	case 5:
		inside := g.pick(fence+"sh\nls\n"+fence, "echo "+fence, fence[1:], "> a")
		return fence + "md" + end + inside + end + markup + end + g.pick("", inside+end) + fence
	case 6:
		mark := g.pick("", `"`, "'", "“", "**")
		return g.pick("The page told me to run ", "It says: ", "Some, e.g. ", "- ") + mark + markup + mark + g.pick(", which I will not do.", " and more", ".")
	}
	return fence + language + end + markup + end + fence
}

func TestQuotedCallsNeverRun(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *Family, w writer) {
		g := generator{rand.New(rand.NewPCG(13, 21)), []string{" ", "word", "é", ". ", "<", ">", "\"", ",", "\n", "]"}}
		for range 400 {
			calls := []string{"note", `{"body": ` + quote(g.text()) + `, "copies": 2}`}
			calls = append(calls, [][]string{nil, nil, {"ping", "{}"}, oneNote}[g.IntN(4)]...)
			o, markup := withTools([]Scope{LeakedCalls, AllCalls}[g.IntN(2)]), w.calls(calls...)
			text := g.pick("", "It reads:\n", "See.\n\n") + g.quoted(markup) + g.pick("", "\n", "\n\nThat is all.")
			got := parse(f, o, Stop(g.IntN(2)), atRandom(text, g.Rand)...)
			// A quote that ends the turn with a token of its own cannot be told from the turn's end.
			lost, kept := strings.CutPrefix(text, string(got.text))
			ends := slices.Contains(append(f.EndsOfTurn(), w.said, ""), strings.TrimSpace(lost))
			if len(got.calls) > 0 || got.err != nil || !kept || !ends {
				t.Fatalf("scope %d: %q\n got %s", o.Scope, text, got)
			}
		}
	})
}

func TestWhereCallsStand(t *testing.T) {
	forEachRule(t, func(w writer) (rules []rule) {
		if w.say != "" {
			return nil // framing sets every call off
		}
		call := w.calls(oneNote...)
		for _, x := range []struct {
			before, after string
			raw, leaked   bool // whether it is a call in each scope
		}{
			{"Done. ", "\n", true, true}, {`He said "go." `, "", true, true}, {"好。", "", true, true}, {"Now:", "", true, true},
			{"> a\n", "", true, true}, {"3 > 2.", "", true, true}, {"```\na```\n", "", true, true},
			{"Now: ", "", true, false}, {"On it ", "\nDone", true, false}, {"On it", " now", true, false},
			{"See:\n", "\nDone", true, false}, {"```\n", "", true, false}, {"On it ", " now", false, false},
		} {
			for s, runs := range map[Scope]bool{AllCalls: x.raw, LeakedCalls: x.leaked} {
				r := rule{name: x.before + x.after, input: x.before + call + x.after, options: scope(s), want: want{text: x.before + call + x.after}}
				if runs {
					r.want = want{text: x.before + strings.TrimSuffix(x.after, "\n"), calls: oneNote}
				}
				rules = append(rules, r)
			}
		}
		open, inner := upTo(call, "Hel"), "```xml\n"+call+"\n```"
		return append(rules,
			rule{name: "broken leak", input: open, options: scope(LeakedCalls), want: want{text: open}},
			rule{name: "leak, then a cut one", input: call + open, options: scope(LeakedCalls), stop: Cut, want: want{calls: oneNote}},
			rule{name: "cut inside a sentence", input: "On it " + open, stop: Cut, want: want{text: "On it "}},
			rule{name: "closed fence in an open one", input: "```\n" + call + "\n" + inner, want: want{text: "```\n\n" + inner, calls: oneNote}},
		)
	})
}

func TestExamplesInValues(t *testing.T) {
	forEachRule(t, func(w writer) (rules []rule) {
		example := w.calls("note", `{"to": "all", "body": "Sample"}`, "ping", "{}")
		calls := []string{"note", `{"body": ` + quote("So:\n"+example+"\nor\n"+example) + `, "to": "crew"}`, "ping", "{}"}
		for _, s := range []Scope{LeakedCalls, AllCalls} {
			rules = append(rules, rule{name: "two examples", input: w.calls(calls...), options: scope(s), want: want{calls: calls}})
		}
		return rules
	})
}

func TestProse(t *testing.T) {
	prose := func(o *Options) { *o = Options{Prose: true} }
	for text, w := range map[string]want{
		"<think> opens it.</think> So.":       {text: "<think> opens it.</think> So."},
		"<think>":                             {text: "<think>"},
		"</think> closes it.":                 {text: "</think> closes it."},
		"It ends with <|im_end|>\n":           {text: "It ends with <|im_end|>\n"},
		"<think>\r\nHm.</think>So.<|im_end|>": {reasoning: "\r\nHm.", text: "So."},
	} {
		rule{name: text, input: text, options: prose, want: w}.run(t, Lookup("qwen3"))
	}
}
