//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
	"github.com/toolmend/toolmend/internal/schema"
)

var validRequests = flag.Int("valid-requests", 10, "how many requests TestShareOfValidCalls sends each way")

// errands are tools as agents declare them, each with something to ask for.
var errands = []struct{ name, properties, required, ask string }{
	{"get_weather", `"city":{"type":"string"},"unit":{"enum":["celsius","fahrenheit"]}`, `"city","unit"`, "How warm is it in %s?"},
	{"read_file", `"path":{"type":"string"},"limit":{"type":"integer","minimum":1}`, `"path"`, "Show 20 lines of %s.txt."},
	{"run_command", `"command":{"type":"string"},"background":{"type":"boolean"}`, `"command"`, "List the folder %s."},
	{"search_web", `"query":{"type":"string"},"count":{"type":"integer","minimum":1,"maximum":10}`, `"query","count"`, "Find 3 pages about %s."},
	{"book_room", `"city":{"type":"string"},"nights":{"type":"integer"}`, `"city","nights"`, "Book 2 nights in %s."},
	{"add_labels", `"issue":{"type":"integer"},"labels":{"type":"array","items":{"type":"string"},"maxItems":3}`, `"issue","labels"`, "Label issue 12 with %s."},
	{"add_todo", `"title":{"type":"string"},"priority":{"enum":["low","high"]}`, `"title","priority"`, "Remind me to visit %s."},
	{"get_time", `"zone":{"type":"string"}`, `"zone"`, "What time is it in %s?"},
	{"grep", `"pattern":{"type":"string"},"ignore_case":{"type":"boolean"}`, `"pattern"`, "Where does the code mention %s?"},
	{"send_mail", `"to":{"type":"string"},"subject":{"type":"string"}`, `"to","subject"`, "Mail Ada about %s."},
}

var places = strings.Fields("Oslo Rome Paris Lima Cairo Delhi Quito Bern Riga Kyiv Perth Lagos Seoul Porto Turin Leeds Cork Graz Lyon Malmo")

// A share is what one way of asking has got.
type share struct {
	mu                                      sync.Mutex
	name, url                               string
	calls, valid, none, cut, failed, tokens int
}

func (s *share) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("\n%s: %d of %d calls valid; %d turns without a call, %d cut, %d failed; %d output tokens", s.name, s.valid, s.calls, s.none, s.cut, s.failed, s.tokens)
}

func (s *share) ask(t *testing.T, body string, tools *schema.Tools) {
	t.Helper()
	status, answer := postJSON(t, s.url+"/v1/chat/completions", body)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens += int(answer.Get("usage.completion_tokens").Int())
	calls := answer.Get("choices.0.message.tool_calls.#.function").Array()
	switch {
	case status != http.StatusOK:
		s.failed++
		t.Logf("%s: %.200s", s.name, answer.Raw)
		return
	case answer.Get("choices.0.finish_reason").Str == "length":
		s.cut++
		return
	case len(calls) == 0:
		s.none++
	}
	for _, call := range calls {
		s.calls++
		if tool := tools.Find(call.Get("name").Str); tool.Check([]byte(call.Get("arguments").Str)) == schema.Valid && tool.Name == call.Get("name").Str {
			s.valid++
		} else {
			t.Logf("%s: %s", s.name, call.Get("@ugly").Raw)
		}
	}
}

// TestShareOfValidCalls asks a real model the same things in several ways, with the same seeds.
func TestShareOfValidCalls(t *testing.T) {
	var log strings.Builder
	server, err := scripted.Start("servers/serve.sh", &log, "model")
	if err != nil {
		t.Fatalf("%v: %s", err, &log)
	}
	t.Cleanup(server.Stop)
	model := server.Models["qwen3"]
	always := &share{name: "GRAMMAR=always", url: inFrontOf(t, model.URL, "PARSER=qwen3", "GRAMMAR=always")}
	defaults, admin := startToolmend(t, "TOOLMEND_UPSTREAM="+model.URL, "TOOLMEND_PARSER=qwen3")
	shares := []*share{{name: "straight", url: model.URL}, {name: "defaults", url: defaults}, always}
	const slots = 2 // the server's
	t.Run("slot", func(t *testing.T) {
		for slot := range slots {
			t.Run(fmt.Sprint(slot), func(t *testing.T) {
				t.Parallel()
				for i := slot; i < *validRequests; i += slots {
					e := errands[i%len(errands)]
					tools := fmt.Sprintf(`[{"type":"function","function":{"name":%q,"parameters":{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}}}]`,
						e.name, e.properties, e.required)
					body := fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%q}],"tools":%s,"seed":%d,"temperature":0.7,"max_tokens":64}`,
						model.Name, fmt.Sprintf(e.ask, places[i/len(errands)%len(places)]), tools, 2*i)
					for _, s := range shares {
						s.ask(t, body, schema.NewTools(tools))
					}
					if (i+1)%20 == 0 {
						t.Log(i+1, "requests:", shares)
					}
				}
			})
		}
	})
	for line := range strings.Lines(fetchText(t, admin+"/metrics")) {
		if counted := strings.HasPrefix(line, "toolmend_checked") || strings.HasPrefix(line, "toolmend_retr"); counted && !strings.HasSuffix(line, " 0\n") {
			t.Log("defaults:", strings.TrimSpace(line))
		}
	}
	t.Log(shares)
	if always.calls == 0 || always.valid != always.calls || always.failed > 0 {
		t.Errorf("under a grammar, %d of %d calls are valid and %d requests failed", always.valid, always.calls, always.failed)
	}
}

// TestAskingAgainOnRealServers has a model think, make a good call and then a bad one.
func TestAskingAgainOnRealServers(t *testing.T) {
	const (
		tools = `[{"type":"function","function":{"name":"book","parameters":{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}}}]`
		sound = "<think>\nTwo cities.\n</think>\n\nBooking.\n<tool_call>\n{\"name\": \"book\", \"arguments\": {\"city\": \"Oslo\"}}\n</tool_call>\n"
		bad   = "<tool_call>\n{\"name\": \"book\", \"arguments\": {\"town\": \"Rome\"}}\n</tool_call>"
	)
	good := strings.Replace(bad, "town", "city", 1)
	for _, server := range []string{"vllm", "sglang"} {
		t.Run(server, func(t *testing.T) {
			model := startQwen3(t, server)
			for _, c := range []struct{ setting, again, promptEnd string }{
				{"RECIPE=auto", good, sound},
				{"RECIPE=off", sound + good, "assistant\n"},
			} {
				url := probedInFrontOf(t, model, "TOOLMEND_"+c.setting)
				ask := func(content string) gjson.Result {
					_, answer := postJSON(t, url+"/v1/chat/completions", fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%q}],"tools":%s}`, model.Name, content, tools))
					return answer
				}
				script, err := model.Script(4, sound+bad, c.again)
				if err != nil {
					t.Fatal(err)
				}
				answer := ask(script.Cue())
				message := answer.Get("choices.0.message")
				got := fmt.Sprint(strings.Fields(message.Get("reasoning").Str+message.Get("reasoning_content").Str+" "+message.Get("content").Str), message.Get("tool_calls.#.function.arguments").Array())
				if want := `[Two cities. Booking.] [{"city": "Oslo"} {"city": "Rome"}]`; got != want {
					t.Errorf("%s: got %s, want %s: %s", c.setting, got, want, answer)
				}
				asked := gjson.Get(fetchText(t, model.URL+"/script/"+script.ID), "generations").Array()
				if len(asked) != 2 || !strings.HasSuffix(asked[1].Get("prompt").Str, c.promptEnd) || !strings.Contains(asked[1].Get("constraint").Raw, "tags_with_separator") {
					t.Errorf("%s: the engine was asked %v, want a second prompt that ends in %q, with a structural tag", c.setting, asked, c.promptEnd)
				}
				t.Log(c.setting, answer.Get("usage.@ugly").Raw)
			}
		})
	}
}

func postJSON(t *testing.T, url, body string) (status int, answer gjson.Result) {
	t.Helper()
	res, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	return res.StatusCode, gjson.ParseBytes(data)
}
