//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/parsers"
)

const grammarTools = `[
{"function":{"name":"moor","parameters":{"type":"object","required":["quay"],"properties":{
	"quay":{"type":"string","minLength":1,"maxLength":200},"nights":{"type":"integer","minimum":1},"power":{"type":"boolean"},
	"side":{"anyOf":[{"$ref":"#/$defs/side"},{"type":"null"}]},"draught":{"type":"number"}},
	"$defs":{"side":{"enum":["port","starboard"]}}}}},
{"function":{"name":"sign_on","parameters":{"type":"object","required":["crew"],"properties":{
	"crew":{"type":"array","minItems":1,"items":{"$ref":"#/$defs/hand"}},"papers":{"type":"object"}},
	"$defs":{"hand":{"type":"object","required":["name"],"properties":{
		"name":{"type":"string","maxLength":40,"pattern":"a"},"id":{"type":"string","pattern":"^[A-Z]{2}-\\d+$"},"mate":{"$ref":"#/$defs/hand"}}}}}}},
{"function":{"name":"probe","parameters":{"oneOf":[
	{"properties":{"kind":{"const":"label"},"value":{"type":"string"}},"required":["kind","value"]},
	{"properties":{"kind":{"const":"depth"},"value":{"type":"integer"}},"required":["kind","value"]}]}}},
{"function":{"name":"ring"}}]`

// A grammarTrial is a grammar, with texts that it must accept or refuse.
type grammarTrial struct {
	Format json.RawMessage `json:"format"`
	Texts  []string        `json:"texts"`
	name   string
	want   []bool
}

func (g *grammarTrial) add(want bool, texts ...string) {
	for _, text := range texts {
		g.Texts, g.want = append(g.Texts, text), append(g.want, want)
	}
}

// written returns calls, each a name and its arguments, in the family's markup.
func written(f *parsers.Family, calls ...string) (text string) {
	var l parsers.Layout
	for i := 0; i < len(calls); i += 2 {
		l = f.Layout(calls[i], i/2)
		if i > 0 {
			l.Open = l.Between
		}
		text += l.Open + l.Before + writtenArguments(f, calls[i+1]) + l.After
	}
	return text + l.Close
}

// writtenArguments is WriteArguments with JSON for lists and objects, where some templates print Python.
func writtenArguments(f *parsers.Family, object string) string {
	if !strings.Contains(f.WriteArguments(`{"a":["b"]}`), `['b']`) {
		return f.WriteArguments(object)
	}
	flat := object
	for key, value := range gjson.Parse(object).ForEach {
		if value.Type == gjson.JSON || value.Type == gjson.Null {
			flat, _ = sjson.Set(flat, gjson.Escape(key.Str), value.Raw)
		}
	}
	return f.WriteArguments(flat)
}

func inventedTrials(f *parsers.Family) []*grammarTrial {
	trial := func(name string, o parsers.GrammarOptions) *grammarTrial {
		o.Tools = parsers.NewTools(grammarTools)
		return &grammarTrial{name: f.ID() + "/" + name, Format: json.RawMessage(f.Grammar(o))}
	}
	one, two := written(f, "moor", `{"quay": "A"}`), written(f, "ring", `{}`, "moor", `{"quay": "B", "nights": 2}`)
	tagged, nested := !strings.HasPrefix(f.WriteArguments(`{"a":1}`), "{"), !strings.Contains(f.WriteArguments(`{"a":[1]}`), "[1]")

	free := trial("free", parsers.GrammarOptions{})
	free.add(true, "No call.", one, "Mooring.\n"+two,
		written(f, "moor", `{"quay": "if a < b && c > \"d\" {\n\t<b>ö</b>\n}", "nights": 3, "power": true, "side": "port", "draught": 2.5}`),
		written(f, "moor", `{"quay": "A", "side": null}`), written(f, "probe", `{"kind": "depth", "value": 3}`),
		written(f, "sign_on", `{"crew": [{"name": "\"Mad\" Jack\n", "id": "GB-12", "mate": {"name": "Ada"}}], "papers": {"any": [1]}}`))
	free.add(false, written(f, "scuttle", `{}`), written(f, "moor", `{"nights": 2}`), written(f, "ring", `{"loud": true}`),
		written(f, "moor", `{"quay": "A", "nights": "two"}`), written(f, "moor", `{"quay": "A", "nights": 0}`),
		written(f, "moor", `{"quay": "A", "side": "aft"}`), one[:len(one)-3])
	if !nested {
		free.add(false, written(f, "sign_on", `{"crew": []}`), written(f, "sign_on", `{"crew": [{"id": "GB-12"}]}`),
			written(f, "sign_on", `{"crew": [{"name": "Ada", "id": "12"}]}`))
	}
	if !tagged {
		free.add(false, written(f, "probe", `{"kind": "depth", "value": "deep"}`))
	}

	forced := trial("forced", parsers.GrammarOptions{Forced: true, OneCall: true})
	forced.add(true, one)
	forced.add(false, "", "No call.", two)

	answer := trial("answer", parsers.GrammarOptions{Forced: true, Answer: `{"type":"object","properties":{"ok":{"type":"boolean"}},"required":["ok"]}`})
	answer.add(true, two, `{"ok": true}`)
	answer.add(false, "No call.", `{"ok": 1}`)

	lax := trial("not strict", parsers.GrammarOptions{OnlyStrict: true})
	lax.add(true, written(f, "moor", `{"nights": "two"}`))
	lax.add(false, written(f, "scuttle", `{}`))

	trials := []*grammarTrial{free, forced, answer, lax}
	if f.EndsInReasoning([]byte("<think>")) {
		opened, unopened := trial("in reasoning", parsers.GrammarOptions{Forced: true, MayReason: true, InReasoning: true}),
			trial("may reason", parsers.GrammarOptions{Forced: true, MayReason: true})
		opened.add(true, "Hm.</think>\n\n"+one)
		opened.add(false, "Hm.</think>No call.")
		unopened.add(true, one, "<think>Hm.</think>"+one)
		unopened.add(false, "<think>Hm.</think>No call.")
		trials = append(trials, opened, unopened)
	}
	return trials
}

// fixtureTrials take the calls of the family's fixtures: as they are, with their keys in the schema's order, and
// without a required member.
func fixtureTrials(t *testing.T, f *parsers.Family) (trials []*grammarTrial) {
	t.Helper()
	data, err := os.ReadFile("../parsers/testdata/formats/" + f.ID() + ".jsonl")
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		c := gjson.Parse(line)
		tools := parsers.NewTools(c.Get("request.tools").Raw)
		if len(c.Get("want.calls").Array()) == 0 {
			continue
		}
		trial := &grammarTrial{name: c.Get("id").Str, Format: json.RawMessage(f.Grammar(parsers.GrammarOptions{Tools: tools}))}
		for _, call := range c.Get("want.calls").Array() {
			tool, given := tools.Find(call.Get("name").Str), call.Get("arguments")
			if tool.Check([]byte(given.Raw)) != schema.Valid {
				continue
			}
			members, _ := tool.Members()
			ordered := "{}"
			for _, m := range members {
				if value := given.Get(gjson.Escape(m.Key)); value.Exists() {
					ordered, _ = sjson.SetRaw(ordered, gjson.Escape(m.Key), value.Raw)
				}
			}
			_, closer, _ := strings.Cut(f.WriteArguments(`{"a":"VALUE"}`), "VALUE")
			holdsCloser := strings.Contains(closer, "<") && strings.Contains(ordered, closer) // which no grammar can tell from the end
			trial.add(!holdsCloser, written(f, tool.Name, ordered))
			if required := tool.Parameters.Required(); len(required) > 0 && !strings.Contains(string(trial.Format), `"any_text"}]`) {
				lacking, _ := sjson.Delete(ordered, gjson.Escape(required[0]))
				trial.add(false, written(f, tool.Name, lacking))
			}
		}
		if trial.Texts != nil {
			trials = append(trials, trial)
		}
	}
	return trials
}

func TestGrammarsUnderXGrammar(t *testing.T) {
	var trials []*grammarTrial
	for _, f := range parsers.Families() {
		if f.HasGrammar() {
			trials = append(append(trials, inventedTrials(f)...), fixtureTrials(t, f)...)
		}
	}
	var input bytes.Buffer
	for _, trial := range trials {
		if err := json.NewEncoder(&input).Encode(trial); err != nil {
			t.Fatal(trial.name, err)
		}
	}
	cmd := exec.Command("servers/match_grammar.sh")
	cmd.Stdin, cmd.Stderr = &input, os.Stderr
	out, err := cmd.Output()
	answers := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(answers) != len(trials) {
		t.Fatalf("%d answers for %d grammars: %v", len(answers), len(trials), err)
	}
	texts := 0
	for i, trial := range trials {
		accepted := gjson.Get(answers[i], "accepted").Array()
		if len(accepted) != len(trial.Texts) {
			t.Errorf("%s: %s", trial.name, answers[i])
			continue
		}
		for j, text := range trial.Texts {
			if accepted[j].Bool() != trial.want[j] {
				t.Errorf("%s: accepted is %t for %q", trial.name, !trial.want[j], text)
			}
		}
		texts += len(trial.Texts)
	}
	t.Logf("%d grammars, %d texts", len(trials), texts)
}
