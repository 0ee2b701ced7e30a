//go:build e2e && agents

package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
)

// liteLLMAlias is the model's name for the clients of docs/litellm.md.
const liteLLMAlias = "coder"

// startLiteLLM runs the configuration of docs/litellm.md until the test ends.
func startLiteLLM(t *testing.T, proxy string, model scripted.Model) string {
	t.Helper()
	home, addr := t.TempDir(), freeAddr(t)
	host, port, _ := net.SplitHostPort(addr)
	config := strings.NewReplacer(docsURL, proxy, docsModel, model.Name).Replace(codeBlock(t, "litellm.md", "Configuration"))
	cmd := exec.Command(filepath.Join(installed(t, "LITELLM_DIR"), "bin", "litellm"),
		"--config", putFile(t, filepath.Join(home, "config.yaml"), config), "--host", host, "--port", port)
	cmd.Dir = home
	cmd.Env = []string{
		"HOME=" + home, "LITELLM_MASTER_KEY=" + apiKey, "PYTHONPYCACHEPREFIX=" + os.Getenv("PYTHONPYCACHEPREFIX"),
		"LITELLM_LOCAL_MODEL_COST_MAP=True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True",
		"LITELLM_LOCAL_AUTOROUTER_PRESETS=True", "LITELLM_LOCAL_BLOG_POSTS=True", "LITELLM_LOCAL_POLICY_TEMPLATES=True", "HF_HUB_OFFLINE=1",
	}
	startServer(t, cmd, "http://"+addr+"/health/liveliness")
	return "http://" + addr
}

func TestLiteLLM(t *testing.T) {
	model := startQwen3(t, "vllm", "--max-model-len", agentWindow)
	var gotMessages atomic.Bool
	proxy := startRelay(t, inFrontOf(t, model.URL), func(body string) string {
		if gjson.Get(body, "tools.0.input_schema").Exists() {
			gotMessages.Store(true)
		}
		return body
	})
	gateway := startLiteLLM(t, proxy, model)
	eachClient(t, []sdk{pythonChat, {"python", "messages"}, {"python", "responses"}}, func(t *testing.T, c client) {
		script, err := model.Script(1, asks.inQwen3(), tells.inQwen3())
		if err != nil {
			t.Fatal(err)
		}
		c.want(t, c.run(t, job{URL: gateway, Model: liteLLMAlias, Turns: 2, Cue: script.Cue()}), asks, tells)
	})
	withKey := strings.NewReplacer("unused", apiKey, "# env_key", "env_key")
	for _, a := range []agent{claudeCode, codex} {
		t.Run(a.program, func(t *testing.T) {
			a.env = append([]string{"MY_SERVER_KEY=" + apiKey}, a.env...)
			a.doHardJob(t, model, withKey.Replace(a.configuration(t, gateway, liteLLMAlias, false)))
			if a.program == "claude" && !gotMessages.Load() {
				t.Error("its requests did not reach toolmend as Messages")
			}
		})
	}
}
