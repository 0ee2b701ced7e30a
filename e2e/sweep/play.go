package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
	"github.com/toolmend/toolmend/internal/naive"
)

// The two paths to a model that every sweep plays. The others are named after their modes too.
const (
	alone       = "alone" // straight to the server
	defaultMode = "auto"  // through toolmend, with no setting but the upstream
)

// A way is one manner of playing a case.
type way struct {
	step   int // tokens
	stream bool
}

var ways = [...]way{{1, true}, {8, true}, {1, false}, {8, false}}

func (w way) String() string {
	if w.stream {
		return fmt.Sprintf("streamed/%d", w.step)
	}
	return fmt.Sprintf("whole/%d", w.step)
}

// A model is one family on a real server.
type model struct {
	url, name string
	script    func(tokensPerStep int, text string) (scripted.Script, error)
	stop      func()
}

// A result is a case, played in each way on each path.
type result struct {
	textCase
	plays map[string][len(ways)]play // by path; a quick sweep may leave out the server alone
}

type play struct {
	answer
	verdict verdict
}

// worst is the verdict on the case as a whole.
func (r result) worst(path string) (worst verdict) {
	for _, p := range r.plays[path] {
		worst = max(worst, p.verdict)
	}
	return worst
}

// worse reports whether the client was better off with the server alone, in any way.
func (r result) worse(path string) bool {
	for i, p := range r.plays[path] {
		if p.verdict > r.plays[alone][i].verdict {
			return true
		}
	}
	return false
}

func (r result) passed() bool {
	for i, p := range r.plays[defaultMode] {
		if !r.passes(p.verdict, r.plays[alone][i].verdict) {
			return false
		}
	}
	return true
}

// refusal returns the server's 400, if that is all that the case has got, alone and through toolmend.
func (r result) refusal() error {
	for _, path := range []string{alone, defaultMode} {
		for _, p := range r.plays[path] {
			if e, ok := errors.AsType[*naive.Error](p.err); !ok || e.Status != http.StatusBadRequest {
				return nil
			}
		}
	}
	return r.plays[alone][0].err
}

// playFamily plays the cases one after the other, so that what toolmend learns is the same in every run.
func playFamily(o *options, m model, cases []textCase) ([]result, error) {
	results := make([]result, len(cases))
	for i, c := range cases {
		results[i] = result{c, map[string][len(ways)]play{}}
	}
	for _, path := range o.paths()[1:] {
		if err := playPath(o, path, m, results); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	compared := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return o.quick && r.worst(defaultMode) == right })
	if err := playPath(o, alone, m, compared); err != nil {
		return nil, fmt.Errorf("%s: %w", alone, err)
	}
	// A server that died behind toolmend has only shown as errors.
	_, err := get(m.url + "/v1/models")
	return results, err
}

func playPath(o *options, path string, m model, results []result) error {
	url := m.url
	if path != alone {
		proxy, stop, err := startProxy(o, path, m)
		if err != nil {
			return err
		}
		defer stop()
		url = proxy
	}
	for _, r := range results {
		var plays [len(ways)]play
		for i, w := range ways {
			got, err := r.play(url, m, w)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", r.ID, w, err)
			}
			plays[i] = play{got, r.judge(got)}
		}
		r.plays[path] = plays
	}
	return nil
}

func (c textCase) play(url string, m model, w way) (answer, error) {
	script, err := m.script(w.step, *c.Text)
	if err != nil {
		return answer{}, err
	}
	body, err := c.body(m.name, script.Cue(), w.stream, c.limit(script.Tokens[0]))
	if err != nil {
		return answer{}, err
	}
	return ask(url, body, w.stream)
}

// ask sends a chat request. It fails only if no answer begins, which leaves nothing to judge.
func ask(url string, body []byte, stream bool) (got answer, err error) {
	res, err := client.Post(url+"/v1/chat/completions", "application/json", bytes.NewReader(body))
	if err != nil {
		return got, err
	}
	defer res.Body.Close()
	switch {
	case res.StatusCode != http.StatusOK:
		text, err := io.ReadAll(res.Body)
		got.err = errors.Join(&naive.Error{Status: res.StatusCode, Message: string(bytes.TrimSpace(text))}, err)
	case stream:
		got.Turn, got.err = naive.ReadStream(res.Body)
	default:
		got.Turn, got.err = naive.ReadWhole(res.Body)
	}
	return got, nil
}

func modeSetting(mode string) []string {
	if mode == defaultMode {
		return nil
	}
	return []string{"TOOLMEND_MODE=" + mode}
}

// startToolmend returns the URL of a toolmend that has finished probing the model, and trusts the recipe if one is named.
func startToolmend(binary string, m model, recipe string, settings ...string) (url string, stop func(), err error) {
	listen, errListen := freeAddr()
	admin, errAdmin := freeAddr()
	if err := cmp.Or(errListen, errAdmin); err != nil {
		return "", nil, err
	}
	cmd := exec.Command(binary)
	cmd.Env = []string{"TOOLMEND_UPSTREAM=" + m.url, "TOOLMEND_LISTEN=" + listen, "TOOLMEND_ADMIN_LISTEN=" + admin}
	cmd.Env = append(cmd.Env, settings...)
	stop, err = startProcess(cmd, "http://"+admin+"/healthz")
	if err != nil {
		return "", nil, err
	}
	routes, err := warmUp("http://"+listen, "http://"+admin, m.name)
	// llama-server drops used connections, which looks like a restart and empties /routes until the next request.
	for tries := 0; tries < 10 && err == nil && recipe != "" && !strings.Contains(routes, `"probes"`); tries++ {
		routes, err = warmUp("http://"+listen, "http://"+admin, m.name)
	}
	if err == nil && recipe != "" && !strings.Contains(routes, recipe+" gave raw text") {
		err = fmt.Errorf("toolmend does not trust %s: %s", recipe, routes)
	}
	if err != nil {
		stop()
		return "", nil, err
	}
	return "http://" + listen, stop, nil
}

// greeting is a request with a tool and no script.
var greeting = textCase{Request: []byte(`{"tools":[{"type":"function","function":{"name":"wait","description":"Wait.","parameters":{"type":"object","properties":{}}}}]}`)}

func greet(url, model string) (answer, error) {
	body, err := greeting.body(model, "", true, 0)
	if err != nil {
		return answer{}, err
	}
	return ask(url, body, true)
}

// warmUp sets off toolmend's probes and waits for their end, since requests are served without a recipe until then.
func warmUp(url, adminURL, model string) (routes string, err error) {
	if _, err := greet(url, model); err != nil {
		return "", err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if routes, err := get(adminURL + "/routes"); err != nil || !strings.Contains(routes, "probing") {
			return routes, err
		}
	}
	return "", fmt.Errorf("toolmend is still probing after %s", patience)
}
