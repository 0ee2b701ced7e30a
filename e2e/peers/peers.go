// Package peers starts the proxies that a user might pick in place of toolmend, in front of the vLLM of vllm.sh.
// The sweep and the benchmark take them as an option, and compare.sh makes one table of both.
package peers

import (
	"crypto/rand"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Peer is a proxy in the set-up that its docs advise.
type Peer struct {
	Name  string
	Ready string // a path that answers 200 once it serves

	requirements string            // a file of e2e/servers/requirements
	command      string            // variables, the program and its arguments; Command fills in the names in braces
	byModel      map[string]string // further arguments, where a model's name does not tell the peer enough
}

const smg = `smg launch --host {host} --port {port} --prometheus-host {host} --prometheus-port {spare_port} --log-level warn `

// All holds the peers, in the order of the table.
var All = []Peer{
	{
		Name: "LiteLLM", Ready: "/health/liveliness", requirements: "litellm",
		command: `LITELLM_MASTER_KEY={key} LITELLM_MODE=PRODUCTION LITELLM_LOG=ERROR
			LITELLM_LOCAL_MODEL_COST_MAP=True LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True LITELLM_LOCAL_AUTOROUTER_PRESETS=True
			LITELLM_LOCAL_BLOG_POSTS=True LITELLM_LOCAL_POLICY_TEMPLATES=True
			litellm --host {host} --port {port} --model hosted_vllm/{model} --alias {model} --api_base {url}/v1`,
	},
	{
		Name: "SMG, HTTP", Ready: "/readiness", requirements: "smg",
		command: smg + `--worker-urls {url} --disable-tokenizer-autoload`,
	},
	{
		// Only here does SMG parse calls itself. Symphony gets more of them right than its default parsers.
		Name: "SMG, gRPC", Ready: "/readiness", requirements: "smg",
		command: smg + `--worker-urls {grpc} --model-path {folder} --parser symphony`,
		byModel: map[string]string{"poolside/Laguna-XS-2.1": "--tool-call-parser glm"},
	},
	{
		Name: "Forge", Ready: "/forge/health", requirements: "forge",
		command: `python -m forge.proxy --host {host} --port {port} --backend vllm --backend-url {url}`,
	},
}

// Named returns the peer of that name.
func Named(name string) (Peer, bool) {
	for _, p := range All {
		if p.Name == name {
			return p, true
		}
	}
	return Peer{}, false
}

// Command returns the peer's process, which listens on two free loopback addresses and keeps its files in home.
// The root is the checkout's folder.
func (p Peer) Command(root, home, listen, spare string, v VLLM) (*exec.Cmd, error) {
	w, err := v.Worker()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(listen) // the program refuses a bad address
	_, sparePort, _ := net.SplitHostPort(spare)
	fill := strings.NewReplacer("{key}", key, "{host}", host, "{port}", port, "{spare_port}", sparePort,
		"{url}", v.URL, "{model}", v.Name, "{grpc}", w.GRPC, "{folder}", w.Folder)
	args := []string{p.requirements, "HOME=" + home}
	for word := range strings.FieldsSeq(p.command + " " + p.byModel[v.Name]) {
		args = append(args, fill.Replace(word))
	}
	return exec.Command(script(root, "run.sh"), args...), nil
}

var key = "sk-" + rand.Text() + rand.Text()

// Keyed sends every request with the API key that a peer may demand.
type Keyed struct{ http.RoundTripper }

// RoundTrip adds the key to a copy of the request.
func (k Keyed) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+key)
	return k.RoundTripper.RoundTrip(req)
}

func script(root, name string) string { return filepath.Join(root, "e2e", "peers", name) }
