//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
)

// startScripted serves a family with the real vLLM or SGLang, both parsers on, until the test ends.
func startScripted(t *testing.T, server, family string) scripted.Model {
	t.Helper()
	s, err := scripted.Start("servers/serve.sh", os.Stderr, server, "--family", family)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	if m := s.Models[family]; m.URL == "" {
		t.Fatalf("%s does not serve %s: %s", server, family, m.Skip)
	}
	return s.Models[family]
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
			model := startScripted(t, server, "qwen3")
			proxy := inFrontOf(t, model.URL, "TRANSLATE=messages,responses")
			eachClient(t, slices.Concat(chatSDKs, translatedSDKs), func(t *testing.T, c client) {
				script, err := model.Script(1, asks.inQwen3(), tells.inQwen3())
				if err != nil {
					t.Fatal(err)
				}
				c.want(t, c.run(t, job{URL: proxy, Model: model.Name, Turns: 2, Cue: script.Cue()}), asks, tells)
			})
		})
	}
}
