//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
	"github.com/toolmend/toolmend/parsers"
)

// A saying is a message, in no API's terms. Every text is a mark such as @U1@, which the prompt must hold.
type saying struct {
	role, text string
	reasoning  string   // the assistant's
	calls      []string // the assistant's, by id; each has its id in a mark as its argument
	answers    string   // a tool's: the call's id
	media      bool     // a tool's: it also has an image and a PDF
}

// A step is what a client adds to its conversation before it sends it again.
type step struct {
	said []saying
	// newTask says that the user speaks after the assistant's answer, on which many templates drop past reasoning.
	newTask bool
}

func resultOf(id string) saying { return saying{role: "tool", answers: id, text: "@R" + id + "@"} }

// unruly is a conversation with everything that some template refuses or drops.
var unruly = []step{
	{said: []saying{{role: "system", text: "@S1@"}, {role: "developer", text: "@S2@"}, {role: "user", text: "@U1@"}, {role: "user", text: "@U2@"}, {role: "system", text: "@S3@"}}},
	{said: []saying{{role: "assistant", text: "@A1@", reasoning: "@T1@", calls: []string{"toolu_1", "toolu_2"}}, resultOf("toolu_2"), resultOf("toolu_1")}},
	{said: []saying{{role: "assistant", reasoning: "@T2@", calls: []string{"c3"}}, {role: "tool", answers: "c3", text: "@Rc3@", media: true}, {role: "user", text: "@U3@"}}},
	{said: []saying{{role: "assistant", reasoning: "@T3@", calls: []string{"c4"}}, resultOf("c4"), {role: "developer", text: "@S4@"}}},
	{said: []saying{{role: "assistant", text: "@A2@"}, {role: "user", text: "@U4@"}}, newTask: true},
	{said: []saying{{role: "assistant"}, {role: "user", text: "@U5@"}}, newTask: true},
}

// orderly is a conversation that needs no mending. Sent straight to the server, it shows what the template allows.
var orderly = []step{
	{said: []saying{{role: "user", text: "@U1@"}, {role: "assistant", text: "@A1@", reasoning: "@T1@", calls: []string{"aB3dE6gH9"}}, resultOf("aB3dE6gH9")}},
	{said: []saying{{role: "assistant", text: "@A2@", reasoning: "@T2@"}, {role: "user", text: "@U2@"}}},
}

// userless is what is left when an agent has put a summary in the place of the user's words.
var userless = []saying{{role: "system", text: "@S1@"}, {role: "assistant", calls: []string{"c1"}}, resultOf("c1")}

const (
	onePixel   = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
	tideSchema = `{"type":"object","properties":{"port":{"type":"string","description":"Where."}},"required":["port"]}`
)

func jsonText(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func argumentsOf(id string) string { return `{"port":"@C` + id + `@"}` }

// A dialect writes a conversation in one API. Its tool has no description, and its token limit is above any window.
type dialect struct {
	path, request string // the latter takes the model and the list of messages
	write         func(saying) []string
}

var dialects = map[string]dialect{
	"chat": {
		"/v1/chat/completions",
		`{"model":%q,"max_tokens":200000,"reasoning_effort":"high","tools":[{"type":"function","function":{"name":"tide","parameters":` + tideSchema + `}}],"messages":[%s]}`, inChat,
	},
	"messages": {
		"/v1/messages",
		`{"model":%q,"max_tokens":200000,"thinking":{"type":"adaptive"},"output_config":{"effort":"high"},` +
			`"tools":[{"name":"tide","input_schema":` + tideSchema + `}],"messages":[%s]}`, inMessages,
	},
	"responses": {
		"/v1/responses",
		`{"model":%q,"store":false,"reasoning":{"effort":"medium"},"tools":[{"type":"function","name":"tide","parameters":` + tideSchema + `}],"input":[%s]}`, inResponses,
	},
}

// straight is chat as every server takes it. A control also turns thinking on, as the dialects do.
var straight = dialect{
	"/v1/chat/completions",
	`{"model":%q,"tools":[{"type":"function","function":{"name":"tide","description":"Tides.","parameters":` + tideSchema + `}}],"messages":[%s]}`, inChat,
}

func (d dialect) with(member string) dialect {
	d.request = "{" + member + "," + d.request[1:]
	return d
}

func inChat(s saying) []string {
	content := jsonText(s.text)
	switch {
	case s.media:
		content = `[{"type":"text","text":` + content + `},{"type":"image_url","image_url":{"url":"data:image/png;base64,` + onePixel + `"}},` +
			`{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,QQ=="}}]`
	case s.text == "" && s.calls != nil:
		content = "null"
	}
	message := `{"role":"` + s.role + `","content":` + content
	if s.answers != "" {
		message += `,"tool_call_id":"` + s.answers + `"`
	}
	if s.reasoning != "" {
		message += `,"reasoning_content":` + jsonText(s.reasoning)
	}
	var calls []string
	for _, id := range s.calls {
		calls = append(calls, `{"id":"`+id+`","type":"function","function":{"name":"tide","arguments":`+jsonText(argumentsOf(id))+`}}`)
	}
	if calls != nil {
		message += `,"tool_calls":[` + strings.Join(calls, ",") + `]`
	}
	return []string{message + "}"}
}

func inMessages(s saying) []string {
	var blocks []string
	if s.reasoning != "" {
		blocks = append(blocks, `{"type":"thinking","signature":"s","thinking":`+jsonText(s.reasoning)+`}`)
	}
	if s.text != "" {
		blocks = append(blocks, `{"type":"text","text":`+jsonText(s.text)+`}`)
	}
	if s.media {
		blocks = append(blocks, `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"`+onePixel+`"}}`,
			`{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"QQ=="}}`)
	}
	for _, id := range s.calls {
		blocks = append(blocks, `{"type":"tool_use","id":"`+id+`","name":"tide","input":`+argumentsOf(id)+`}`)
	}
	content := "[" + strings.Join(blocks, ",") + "]"
	if s.answers != "" {
		return []string{`{"role":"user","content":[{"type":"tool_result","tool_use_id":"` + s.answers + `","content":` + content + `}]}`}
	}
	return []string{`{"role":"` + strings.Replace(s.role, "developer", "system", 1) + `","content":` + content + `}`}
}

func inResponses(s saying) (items []string) {
	if s.answers != "" {
		output := `{"type":"input_text","text":` + jsonText(s.text) + `}`
		if s.media {
			output += `,{"type":"input_image","image_url":"data:image/png;base64,` + onePixel + `"},{"type":"input_file","file_data":"QQ=="}`
		}
		return []string{`{"type":"function_call_output","call_id":"` + s.answers + `","output":[` + output + `]}`}
	}
	if s.reasoning != "" {
		items = append(items, `{"type":"reasoning","summary":[{"type":"summary_text","text":`+jsonText(s.reasoning)+`}]}`)
	}
	if s.text != "" || s.calls == nil {
		items = append(items, `{"role":"`+s.role+`","content":`+jsonText(s.text)+`}`)
	}
	for _, id := range s.calls {
		items = append(items, `{"type":"function_call","call_id":"`+id+`","name":"tide","arguments":`+jsonText(argumentsOf(id))+`}`)
	}
	return items
}

// A renderer sends one conversation, as it grows, to a scripted model, and gives the prompts that the model got.
type renderer struct {
	dialect
	url    string // toolmend's, or the model's own
	model  greeter
	script scripted.Script
	said   []saying
	// dropsAsides says that the template by now drops the text beside calls, which it takes for reasoning.
	dropsAsides bool
	dropsCalls  bool // it prints no past call at all
}

// A greeter is a scripted model, and a turn of plain text in its format.
type greeter struct {
	scripted.Model
	greeting string
}

func newRenderer(t *testing.T, d dialect, url string, model greeter) *renderer {
	t.Helper()
	script, err := model.Script(8, model.greeting)
	if err != nil {
		t.Fatal(err)
	}
	return &renderer{dialect: d, url: url, model: model, script: script}
}

func (r *renderer) render(t *testing.T, more []saying) (prompt string) {
	t.Helper()
	r.said = append(r.said, more...)
	var messages []string
	for i, s := range r.said {
		if i == 0 {
			s.text = r.script.Cue() + s.text
		}
		messages = append(messages, r.write(s)...)
	}
	request := fmt.Sprintf(r.request, r.model.Name, strings.Join(messages, ","))
	res, err := http.Post(r.url+r.path, "application/json", strings.NewReader(request))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if answer, _ := io.ReadAll(res.Body); res.StatusCode != http.StatusOK {
		t.Fatalf("%s after %d messages: %s", res.Status, len(r.said), bytes.TrimSpace(answer))
	}
	return gjson.Get(fetchText(t, r.model.URL+"/script/"+r.script.ID), "generations.@reverse.0.prompt").Str
}

var mark = regexp.MustCompile(`@\w+@`)

// extends reports whether a prompt begins with an earlier one, as far as that holds what the client said.
func extends(prompt, earlier string) bool {
	return strings.HasPrefix(prompt, earlier[:strings.LastIndex(earlier, "@")+1])
}

// wantAllSaid wants every text, call and result once, and the results in the order of their calls.
func (r *renderer) wantAllSaid(t *testing.T, prompt string) {
	t.Helper()
	var marks, results []string
	for _, s := range r.said {
		if s.calls == nil || !r.dropsAsides {
			marks = append(marks, mark.FindAllString(s.text, -1)...)
		}
		for _, id := range s.calls {
			results = append(results, "@R"+id+"@")
			if !r.dropsCalls {
				marks = append(marks, "@C"+id+"@")
			}
		}
		if s.media && strings.Count(prompt, "was left out here") != 2 {
			t.Errorf("no note for the image or the PDF in:\n%s", prompt)
		}
	}
	if i := slices.IndexFunc(marks, func(m string) bool { return strings.Count(prompt, m) != 1 }); i >= 0 {
		t.Errorf("%s is not once in:\n%s", marks[i], prompt)
	}
	if !slices.IsSortedFunc(results, func(a, b string) int { return strings.Index(prompt, a) - strings.Index(prompt, b) }) {
		t.Errorf("the results are out of order in:\n%s", prompt)
	}
}

func checkTemplate(t *testing.T, d dialect, proxy string, model greeter) {
	control := newRenderer(t, straight.with(`"chat_template_kwargs":{"thinking":true,"enable_thinking":true}`), model.URL, model)
	inLoop, afterLoop := control.render(t, orderly[0].said), control.render(t, orderly[1].said)
	showsReasoning, keepsPrefix := strings.Contains(inLoop, "@T1@"), extends(afterLoop, inLoop)
	dropsAsides := strings.Contains(inLoop, "@A1@") && !strings.Contains(afterLoop, "@A1@")
	dropsCalls := !strings.Contains(inLoop, "@C")

	r, before := newRenderer(t, d, proxy, model), ""
	r.dropsCalls = dropsCalls
	for i, s := range unruly {
		prompt := r.render(t, s.said)
		r.dropsAsides = dropsAsides && s.newTask
		r.wantAllSaid(t, prompt)
		if !extends(prompt, before) && (keepsPrefix || !s.newTask) {
			t.Errorf("step %d does not extend the one before:\n%s\n\nafter\n\n%s", i, prompt, before)
		}
		if reasoning := s.said[0].reasoning; showsReasoning && !strings.Contains(prompt, reasoning) {
			t.Errorf("step %d has lost its reasoning:\n%s", i, prompt)
		}
		before = prompt
	}
	r = newRenderer(t, d, proxy, model)
	r.dropsCalls = dropsCalls
	r.wantAllSaid(t, r.render(t, userless))
}

func TestMendedConversationsInEveryTemplate(t *testing.T) {
	rows := familyRows(t)
	for _, server := range []string{"vllm", "sglang"} {
		t.Run(server, func(t *testing.T) {
			args := []string{server}
			for id, row := range rows {
				if row.Template != "" && row.setsUp(server) { // the general template takes anything
					args = append(args, "--family", id)
				}
			}
			s, err := scripted.Start("servers/serve.sh", os.Stderr, args...)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(s.Stop)
			for _, family := range slices.Sorted(maps.Keys(s.Models)) {
				t.Run(family, func(t *testing.T) { checkModel(t, greeter{s.Models[family], rows[family].Greeting}) })
			}
		})
	}
}

func checkModel(t *testing.T, model greeter) {
	if model.URL == "" {
		t.Skip(model.Skip)
	}
	proxy := inFrontOf(t, model.URL, "TRANSLATE=messages,responses", "RETRIES=0")
	for name, d := range dialects {
		t.Run(name, func(t *testing.T) { checkTemplate(t, d, proxy, model) })
	}
	t.Run("efforts", func(t *testing.T) {
		for _, effort := range parsers.Efforts() {
			newRenderer(t, straight.with(`"reasoning_effort":"`+effort+`"`), proxy, model).render(t, []saying{{role: "user", text: "@U1@"}})
		}
	})
}
