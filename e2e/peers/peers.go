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
	Name         string
	requirements string // a file of e2e/servers/requirements
	// command is variables, then the program and its arguments. In braces are the names that Command fills in.
	command string
	Ready   string // a path that answers 200 once it serves
}

const smg = `HF_HUB_OFFLINE=1 TIKTOKEN_ENCODINGS_BASE={home} smg launch --host {host} --port {port}
	--prometheus-host {host} --prometheus-port {spare_port} --log-level warn `

// All holds the peers, in the order of the table.
var All = []Peer{
	{"LiteLLM", "litellm", `LITELLM_MASTER_KEY={key} LITELLM_MODE=PRODUCTION LITELLM_LOG=ERROR HF_HUB_OFFLINE=1 LITELLM_LOCAL_MODEL_COST_MAP=True
		LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True LITELLM_LOCAL_AUTOROUTER_PRESETS=True LITELLM_LOCAL_BLOG_POSTS=True
		LITELLM_LOCAL_POLICY_TEMPLATES=True
		litellm --host {host} --port {port} --model hosted_vllm/{model} --alias {model} --api_base {url}/v1`, "/health/liveliness"},
	{"SMG, HTTP", "smg", smg + `--worker-urls {url} --disable-tokenizer-autoload`, "/readiness"},
	{"SMG, gRPC", "smg", smg + `--worker-urls {grpc} --model-path {folder}`, "/readiness"},
	{"Forge", "forge", `python -m forge.proxy --host {host} --port {port} --backend vllm --backend-url {url}`, "/forge/health"},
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
	fill := strings.NewReplacer("{home}", home, "{key}", key, "{host}", host, "{port}", port, "{spare_port}", sparePort,
		"{url}", v.URL, "{model}", v.Name, "{grpc}", w.GRPC, "{folder}", w.Folder)
	args := []string{p.requirements, "HOME=" + home}
	for word := range strings.FieldsSeq(p.command) {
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
