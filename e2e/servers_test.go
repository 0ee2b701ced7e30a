//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
)

// A familyRow is a row of servers/families.toml.
type familyRow struct {
	ID, Greeting string
	Template     string // "" for the general one
	VLLM, SGLang *struct{}
}

func (r familyRow) setsUp(server string) bool {
	return server == "vllm" && r.VLLM != nil || server == "sglang" && r.SGLang != nil
}

// familyRows returns the rows by id.
func familyRows(t *testing.T) map[string]familyRow {
	t.Helper()
	cmd := exec.Command("servers/models.sh")
	cmd.Stderr = os.Stderr
	models, err := cmd.Output()
	paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(models)), "*", "family.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("models.sh has built no model: %v", err)
	}
	rows := map[string]familyRow{}
	for _, path := range paths {
		var row familyRow
		text, err := os.ReadFile(path)
		if err = cmp.Or(err, json.Unmarshal(text, &row)); err != nil {
			t.Fatal(err)
		}
		rows[row.ID] = row
	}
	return rows
}

// startQwen3 serves a family with the real vLLM or SGLang, both parsers on, until the test ends.
func startQwen3(t *testing.T, server string, flags ...string) scripted.Model {
	t.Helper()
	const family = "qwen3"
	s, err := scripted.Start("servers/serve.sh", os.Stderr, append([]string{server, "--family", family}, flags...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	if m := s.Models[family]; m.URL == "" {
		t.Fatalf("%s does not serve %s: %s", server, family, m.Skip)
	}
	return s.Models[family]
}

// probedInFrontOf starts a toolmend that has finished probing the model, however slow the machine.
func probedInFrontOf(t *testing.T, model scripted.Model, env ...string) string {
	t.Helper()
	url, admin := startToolmend(t, append(env, "TOOLMEND_UPSTREAM="+model.URL)...)
	postJSON(t, url+"/v1/chat/completions", fmt.Sprintf(
		`{"model":%q,"messages":[{"role":"user","content":"Hello."}],"max_tokens":8,"tools":[{"type":"function","function":{"name":"wave"}}]}`, model.Name))
	for strings.Contains(fetchText(t, admin+"/routes"), "probing") {
		time.Sleep(50 * time.Millisecond)
	}
	return url
}

// inQwen3 is the raw text in which Qwen3 says a turn.
func (tn turn) inQwen3() string {
	text := fmt.Sprintf("<think>\n%s\n</think>\n\n%s", tn.Reasoning, tn.Text)
	for _, c := range tn.Calls {
		text += fmt.Sprintf("\n<tool_call>\n{\"name\": %q, \"arguments\": %s}\n</tool_call>", c.Name, c.Arguments)
	}
	return text
}

func TestToolLoopOnRealServers(t *testing.T) {
	for _, server := range []string{"vllm", "sglang"} {
		t.Run(server, func(t *testing.T) {
			model := startQwen3(t, server)
			proxy := probedInFrontOf(t, model)
			eachClient(t, slices.Concat(chatSDKs, translatedSDKs), func(t *testing.T, c client) {
				script, err := model.Script(8, asks.inQwen3(), tells.inQwen3())
				if err != nil {
					t.Fatal(err)
				}
				c.want(t, c.run(t, job{URL: proxy, Model: model.Name, Turns: 2, Cue: script.Cue()}), asks, tells)
			})
		})
	}
}
