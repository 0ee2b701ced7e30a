package rewrite

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/schema"
)

const gardenTools = `"tools":[
{"function":{"name":"sow","parameters":{"type":"object","required":["crop"],"properties":{
	"crop":{"type":"string"},"rows":{"type":"integer"},"note":{"type":"string"},"until":{"type":["string","null"]},"memo":{},
	"trays":{"type":"array","items":{"type":"integer"}},"labels":{"type":"array","items":{"type":"string"}},
	"lines":{"type":"array","items":{"type":"object","required":["crop"],"properties":{"crop":{"type":"string"},"packets":{"type":"integer"}}}}}}}},
{"function":{"name":"set-probe","parameters":{"oneOf":[
	{"properties":{"kind":{"const":"label"},"value":{"type":"string"}},"required":["kind"]},
	{"properties":{"kind":{"enum":["depth"]},"value":{"type":"integer"},"metres":{"type":"number"}},"required":["kind"]}]}}},
{"function":{"name":"rake","parameters":{"properties":{"bed":{"type":"string"}}}}},
{"function":{"name":"any"}}]`

// In a case an empty want says that nothing changes.
var reshapeCases = []struct{ family, name, arguments, want, repairs string }{
	{"", "sow", `{"rows":null,"note":null,"crop":"a"}`, `sow{"crop":"a"}`, "null_for_optional"},
	{"", "sow", `{"crop":"a", "rows":"None" ,"lines":[{"packets":null,"crop":"b"}]}`, `sow{"crop":"a" ,"lines":[{"crop":"b"}]}`, "null_for_optional"},
	{"", "sow", `{"crop":null,"until":null,"memo":null,"note":"null","other":null,"trays":[null]}`, "", ""},
	{"", "sow", `{"crop":2.10,"labels":[7]}`, `sow{"crop":"2.10","labels":["7"]}`, "typed_values"},
	{"", "sow", `{"crop":"a","labels":"['x', \"y\"]","lines":"[{\\\"crop\\\": \\\"b\\\"}]"}`, `sow{"crop":"a","labels":["x", "y"],"lines":[{"crop": "b"}]}`, "typed_values"},
	{"", "sow", `{"crop":"a","trays":16,"lines":{"crop":"b","packets":"2"}}`, `sow{"crop":"a","trays":[16],"lines":[{"crop":"b","packets":2}]}`, "typed_values value_shape"},
	{"", "sow", `{"crop":"a","trays":{"item":["2",9]},"labels":{"item":"x"}}`, `sow{"crop":"a","trays":[2,9],"labels":["x"]}`, "typed_values value_shape"},
	{"", "sow", `{"crop":{"a":1},"labels":"x, y","lines":{},"rows":"","trays":true}`, "", ""},
	{"", "Set_Probe", `{"value":"30","kind":"depth"}`, `set-probe{"value":30,"kind":"depth"}`, "polluted_name typed_values"},
	{"", "set-probe", `{"kind":"depth","metres":"2.5"}`, `set-probe{"kind":"depth","metres":2.5}`, "typed_values"},
	{"", "set-probe", `{"kind":"label","value":"30","metres":"2"}`, "", ""},
	{"", "sow", `{"input": {"arguments": "{\"crop\":\"a\",\"rows\":\"3\"}"}}`, `sow{"crop":"a","rows":3}`, "typed_values wrapped_arguments"},
	{"", "sow", `{"sow": {"crop":"a"} }`, `sow{"crop":"a"}`, "wrapped_arguments"},
	{"", "rake", `{"arguments":{}}`, `rake{}`, "wrapped_arguments"},
	{"", "sow", `{"input":{"rows":"3"}}`, "", ""},
	{"", "sow", `{"input":{"crop":"a"},"rows":3}`, "", ""},
	{"", "rake", `{"extra":{"bed":"a"}}`, "", ""},
	{"", "any", `{"input":{"bed":"a"}}`, "", ""},
	{"", "sow", `{"crop": "a", 'note': 'it\'s', rows: 3,}`, `sow{"crop": "a", "note": "it's", "rows": 3}`, "almost_json"},
	{"", "sow", "```json\n{\"crop\":\"a\"}\n```", `sow{"crop":"a"}`, "almost_json"},
	{"", "sow", `{"crop":"a"}Sown now.`, `"Sown now." sow{"crop":"a"}`, "almost_json"},
	{"", "sow", `{"crop":"a"},{"crop":"b"}{"crop":"b"}`, `sow{"crop":"a"} sow{"crop":"b"}`, "fused_calls resent_arguments"},
	{"", "sowanyrake", `{"crop":"a"}{}{"bed":"b"}`, `sow{"crop":"a"} any{} rake{"bed":"b"}`, "fused_calls polluted_name"},
	{"glm47", "sow", `{"crop</arg_key>":"a</arg_value>","<arg_key>note":"b<arg_key>rows</arg_key><arg_value>3"}`, `sow{"crop":"a","note":"b","rows":3}`, "markup_in_arguments typed_values"},
	{"glm47", "sow", `{"crop":"write </arg_value>","note":"<arg_value>x</arg_value>","until":"a</arg_value> b","crop</arg_key>x":1}`, "", ""},
	{"qwen3_coder", "sow", `{"crop":"a\n\u003c/parameter1>\n</function>","rows":"2\n<parameter=note>\nb\n</parameter>\n<parameter=until>\nc"}`,
		`sow{"crop":"a","rows":2,"note":"b","until":"c"}`, "markup_in_arguments typed_values"},
	{"qwen3_coder", "sow", `{"crop":"<parameter=rows>\n3\n</parameter>","note":"<parameters>\n</parameters>","until":"<parameter=crop>\nb"}`, "", ""},
	{"deepseek_v4", "sow", `{"crop":"\u00e9</\uff5cDSML\uff5cparameter"}`, `sow{"crop":"\u00e9"}`, "markup_in_arguments"},
	{"deepseek_v4", "sow", `{"crop":"a</｜DSML｜parameter\n<｜DSML｜parameter name=\"note\" string=\"true\">b"}`, `sow{"crop":"a","note":"b"}`, "markup_in_arguments"},
	{"minimax_m2", "sow", `{"crop":"a\n<parameter name=\"note\">b\n"}`, `sow{"crop":"a","note":"b\n"}`, "markup_in_arguments"},
	{"minicpm5", "sow", `{"crop":"a</param"}`, `sow{"crop":"a"}`, "markup_in_arguments"},
	{"functiongemma", "sow", `{"crop":"<escape>a<escape>"}`, `sow{"crop":"a"}`, "markup_in_arguments"},
	{"gemma4", "sow", `{"crop":"<|\"|>a b<|\"|>","labels":["c<|\"|>"],"note":"say <|\"|>x<|\"|> so"}`, `sow{"crop":"a b","labels":["c"],"note":"say <|\"|>x<|\"|> so"}`, "markup_in_arguments"},
	{"minimax_m3", "sow", `{"crop":"a","labels":"]<]minimax[>[<item>04]<]minimax[>[</item>"}`, `sow{"crop":"a","labels":["04"]}`, "markup_in_arguments"},
}

func mendEntry(t testing.TB, plan Plan, name string, pieces []string) *rig {
	t.Helper()
	return newRig(t, plan, Chat, request(true, gardenTools)).stream(slices.Concat([]string{role}, fragments(name, pieces...), []string{finish("tool_calls"), done})...)
}

func TestMendingBySchema(t *testing.T) {
	for _, c := range reshapeCases {
		plan, want := newPlan(t, "RETRIES=0", "PARSER="+cmp.Or(c.family, "none")), cmp.Or(c.want, c.name+c.arguments)
		for _, size := range []int{1, 2, 5, len(c.arguments)} {
			r := mendEntry(t, plan, c.name, cutEvery(c.arguments, size))
			expect(t, c.arguments, r.result(t).String(), want+" tool_calls")
			expect(t, c.arguments, r.repairs(), c.repairs)
		}
	}
}

func randomValue(random *rand.Rand, depth int) string {
	keys := strings.Fields("crop crop rows note until memo trays labels lines packets item input arguments kind value metres bed crop</arg_key>")
	scalars := []string{"null", "3", "2.50", "true", `"a"`, `"30"`, `"None"`, `"depth"`, `"label"`, `""`, `"[1, 'b']"`, `"{\"crop\":null}"`,
		`"a</arg_value>"`, `"a\n</parameter>"`, `"\u003carg_key>rows</arg_key><arg_value>2"`, `"x\n<parameter=note>\nb"`, `"<|\"|>\\"`, `"</arg \ud83d\ude00\n"`}
	kind, items := random.IntN(5), []string{}
	if depth > 0 && (depth > 3 || kind < 3) {
		return scalars[random.IntN(len(scalars))]
	}
	for range random.IntN(4) {
		item := randomValue(random, depth+1) + []string{"", " "}[random.IntN(2)]
		if depth == 0 || kind == 3 {
			item = quote(keys[random.IntN(len(keys))]) + ": " + item
		}
		items = append(items, item)
	}
	if depth == 0 || kind == 3 {
		return "{" + strings.Join(items, ", ") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestMendingNeverDependsOnChunksOrSpoilsAValidCall(t *testing.T) {
	tools := schema.NewTools(strings.TrimPrefix(gardenTools, `"tools":`))
	var plans []Plan
	for _, family := range []string{"none", "glm47", "qwen3_coder", "gemma4"} {
		plans = append(plans, newPlan(t, "RETRIES=0", "PARSER="+family))
	}
	for seed := range uint64(6000) {
		random := rand.New(rand.NewPCG(seed, 3))
		plan, tool, arguments := plans[random.IntN(len(plans))], tools.All()[random.IntN(3)], randomValue(random, 0)
		r := mendEntry(t, plan, tool.Name, []string{arguments})
		whole, cut := r.result(t), mendEntry(t, plan, tool.Name, cutEvery(arguments, 1+random.IntN(3))).result(t)
		if len(whole.calls) != 1 || !json.Valid([]byte(whole.calls[0].arguments)) || whole.String() != cut.String() {
			t.Fatalf("seed %d: %s gave %v whole, and %v in pieces", seed, arguments, whole, cut)
		}
		excused := strings.Contains(r.repairs(), "markup_in_arguments") || strings.Contains(r.repairs(), "wrapped_arguments")
		lastKeysOnly := len(gjson.Parse(arguments).Map()) == int(gjson.Get(arguments, "@keys.#").Int()) // the check sees no others
		if tool.Check([]byte(arguments)) == schema.Valid && lastKeysOnly && !excused && whole.calls[0].arguments != arguments {
			t.Fatalf("seed %d: the valid %s became %v", seed, arguments, whole)
		}
	}
}

// Arguments that are JSON give the same calls however they are cut, and those are JSON.
func FuzzMendingBySchema(f *testing.F) {
	families := []string{"none", "glm47", "qwen3_coder", "deepseek_v4", "gemma4", "minimax_m3"}
	var plans []Plan
	for _, family := range families {
		plans = append(plans, newPlan(f, "RETRIES=0", "PARSER="+family))
	}
	for _, c := range reshapeCases {
		f.Add(uint8(slices.Index(families, cmp.Or(c.family, "none"))), c.name, c.arguments)
	}
	f.Fuzz(func(t *testing.T, family uint8, name, arguments string) {
		if arguments == "" || !utf8.ValidString(name+arguments) {
			return
		}
		plan := plans[int(family)%len(plans)]
		whole, cut := mendEntry(t, plan, name, []string{arguments}).result(t), mendEntry(t, plan, name, cutEvery(arguments, 1)).result(t)
		for _, got := range []turn{whole, cut} {
			if got.failure == "" && slices.ContainsFunc(got.calls, func(c toolCall) bool { return !json.Valid([]byte(c.arguments)) }) {
				t.Fatalf("invalid JSON went out: %v", got)
			}
		}
		if strings.HasPrefix(arguments, "{") && json.Valid([]byte(arguments)) && whole.failure == "" {
			expect(t, "byte by byte", cut.String(), whole.String())
		}
	})
}
