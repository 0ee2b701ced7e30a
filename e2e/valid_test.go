//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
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
	name, url                               string
	calls, valid, none, cut, failed, tokens int
}

func (s *share) ask(t *testing.T, body string, tools *schema.Tools) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/v1/chat/completions", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	data, err := io.ReadAll(res.Body)
	if err != nil {
		t.Fatal(err)
	}
	answer := gjson.ParseBytes(data)
	s.tokens += int(answer.Get("usage.completion_tokens").Int())
	calls := answer.Get("choices.0.message.tool_calls.#.function").Array()
	switch {
	case res.StatusCode != http.StatusOK:
		s.failed++
		t.Logf("%s: %.200s", s.name, data)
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
	shares := []*share{
		{name: "straight", url: model.URL},
		{name: "no grammar, no retry", url: inFrontOf(t, model.URL, "PARSER=qwen3", "MODE=reparse", "GRAMMAR=never", "RETRIES=0")},
		{name: "defaults", url: inFrontOf(t, model.URL, "PARSER=qwen3")},
		always,
	}
	for i := range *validRequests {
		e := errands[i*len(errands) / *validRequests]
		tools := fmt.Sprintf(`[{"type":"function","function":{"name":%q,"parameters":{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}}}]`,
			e.name, e.properties, e.required)
		body := fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":%q}],"tools":%s,"seed":%d,"temperature":0.7,"max_tokens":64}`,
			model.Name, fmt.Sprintf(e.ask, places[i%len(places)]), tools, 2*i)
		for _, s := range shares {
			s.ask(t, body, schema.NewTools(tools))
		}
	}
	for _, s := range shares {
		t.Logf("%s: %d of %d calls valid; %d turns without a call, %d cut, %d failed; %d output tokens", s.name, s.valid, s.calls, s.none, s.cut, s.failed, s.tokens)
	}
	if always.calls == 0 || always.valid != always.calls || always.failed > 0 {
		t.Errorf("under a grammar, %d of %d calls are valid and %d requests failed", always.valid, always.calls, always.failed)
	}
}
