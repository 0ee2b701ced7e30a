package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/standin"
)

// firstToken, in place of a server's name, measures what each recipe adds to the time to the first token.
const firstToken = "first-token"

var promptSizes = []int{1_000, 100_000} // in tokens

// timings is the number of requests for each median.
const timings = 9

// A timed server is one of the sweep's, or else the stand-in for a version of TensorRT-LLM.
var timed = []struct {
	server  string
	version standin.Version
	recipes []string
}{
	{server: "vllm", recipes: []string{"token_ids"}},
	{server: "sglang", recipes: []string{"input_ids"}},
	{server: "llamacpp", recipes: []string{"tool_choice_none", "apply_template"}},
	{version: standin.TRTLLM12, recipes: []string{"named_choice"}},
	{recipes: []string{"responses"}},
}

func timeRecipes(w io.Writer, o *options, models string) error {
	f, err := loadFamily(models, "qwen3")
	if f == nil {
		return errors.Join(errors.New("there is no model for qwen3"), err)
	}
	o.llamaFlags = []string{"--override-kv", "llama.context_length=int:131072"}
	fmt.Fprintln(w, "| Recipe | Server | Prompt, tokens | Server alone, ms | Added, ms |\n|---|---|--:|--:|--:|")
	for _, t := range timed {
		recipes := slices.DeleteFunc(slices.Clone(t.recipes), func(r string) bool { return o.only != nil && !o.only.MatchString(r) })
		if len(recipes) == 0 {
			continue
		}
		s, title := startStandIn(t.version), "Stand-in for TensorRT-LLM"
		if o.server = t.server; t.server != "" {
			title = servers[t.server].title
			if s, err = servers[t.server].start(o, []batch{{family: f}}); err != nil {
				return err
			}
		}
		err := timeServer(w, o.binary, s, batch{family: f}, title, recipes)
		if s.stop(); err != nil {
			return fmt.Errorf("%s: %w", title, err)
		}
	}
	return nil
}

// startStandIn serves a model that does not think, which named_choice needs, and that begins a call for a probe.
func startStandIn(version standin.Version) *server {
	open := func(batch) (model, error) {
		reply := standin.Say(standin.Turn{Text: "Hello.", Calls: []standin.Call{{Name: "wait", Arguments: "{}"}}})
		s := httptest.NewServer(standin.New(standin.Options{Kind: standin.TRTLLM, Version: version, Format: standin.Qwen3Coder, Reply: reply, ToolParser: true}))
		return model{url: s.URL, name: standin.Qwen3Coder.Model, stop: s.Close}, nil
	}
	return &server{cmp.Or(string(version), "after 1.2"), open, func() {}}
}

func timeServer(w io.Writer, binary string, s *server, b batch, title string, recipes []string) error {
	m, err := s.open(b)
	if err != nil {
		return err
	}
	defer m.stop()
	for _, recipe := range recipes {
		url, stop, err := startToolmend(binary, m, recipe, "TOOLMEND_RECIPE="+recipe)
		if err != nil {
			return err
		}
		defer stop()
		for _, size := range promptSizes {
			prompt, tokens, err := promptOf(m, size)
			if err != nil {
				return err
			}
			alone, added, err := timePrompt(m, url, prompt)
			if err != nil {
				return fmt.Errorf("%s: %w", recipe, err)
			}
			fmt.Fprintf(w, "| `%s` | %s %s | %d | %.1f | %.1f |\n", recipe, title, s.version, tokens, alone.Seconds()*1000, added.Seconds()*1000)
		}
	}
	return nil
}

// promptOf returns a text that makes a prompt of about size tokens, and the server's count of them.
func promptOf(m model, size int) (prompt string, tokens int, err error) {
	const line, few = "if err := save(\"report.txt\", rows); err != nil { return err }\n", 10
	count := func(lines int) (int, error) {
		prompt = strings.Repeat(line, lines)
		body, err := greeting.body(m.name, prompt, false, 1)
		if err != nil {
			return 0, err
		}
		got, err := ask(m.url, body, false)
		return got.PromptTokens, cmp.Or(err, got.err)
	}
	short, errShort := count(few)
	long, errLong := count(2 * few)
	if err := cmp.Or(errShort, errLong); err != nil || long <= short {
		return "", 0, errors.Join(errors.New("the server does not count a prompt's tokens"), err)
	}
	tokens, err = count(max(few+few*(size-short)/(long-short), 1))
	return prompt, tokens, err
}

// timePrompt asks the server and toolmend in turn, and returns the medians of the former's times and of the differences.
func timePrompt(m model, proxy, prompt string) (alone, added time.Duration, err error) {
	body, err := greeting.body(m.name, prompt, true, 0)
	if err != nil {
		return 0, 0, err
	}
	var times, differences []time.Duration
	for range timings {
		straight, errStraight := timeFirstToken(m.url, body)
		through, errThrough := timeFirstToken(proxy, body)
		if err := cmp.Or(errStraight, errThrough); err != nil {
			return 0, 0, err
		}
		times, differences = append(times, straight), append(differences, through-straight)
	}
	slices.Sort(times)
	slices.Sort(differences)
	return times[timings/2], differences[timings/2], nil
}

// timeFirstToken reads the whole stream, so that the server is idle afterwards.
func timeFirstToken(url string, body []byte) (first time.Duration, err error) {
	start := time.Now()
	res, err := client.Post(url+"/v1/chat/completions", "application/json", bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	lines := bufio.NewScanner(res.Body)
	for lines.Scan() {
		delta := gjson.Get(strings.TrimPrefix(lines.Text(), "data:"), "choices.0.delta")
		if first == 0 && delta.Get("content").Str+delta.Get("reasoning").Str+delta.Get("reasoning_content").Str != "" {
			first = time.Since(start)
		}
	}
	if first == 0 {
		return 0, fmt.Errorf("no text came, with status %s", res.Status)
	}
	return first, lines.Err()
}
