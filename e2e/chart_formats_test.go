//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/config"
)

func TestChartCarriesFormatsAndFields(t *testing.T) {
	m := parseManifest(t, offline.must(t, `
formats:
  acme.yml: "version: 1\r\nid: acme\r\nextends: qwen3\r\n"
settings:
  UPSTREAM: vllm:8000
  PARSER: acme
  DEFAULTS: {max_tokens: 2000000, stop: ["it's #1"]}
  OVERRIDES: |
    {"seed": null,
     "top_p": 0.90}
`, "helm", "template", chartDir, "--values=-"))
	dir := t.TempDir()
	for name, content := range m.find(t, "ConfigMap", "").Data {
		putFile(t, filepath.Join(dir, name), strings.ReplaceAll(content, "/etc/toolmend", dir))
	}
	cfg, err := config.Load([]string{"TOOLMEND_ENV_FILE=" + dir + "/toolmend.env"})
	if err != nil {
		t.Fatal(err)
	}
	if r := cfg.Routes[0]; r.Parser != "acme" || r.Defaults != `{"max_tokens":2000000,"stop":["it's #1"]}` || r.Overrides != `{"seed":null,"top_p":0.90}` {
		t.Errorf("got %+v", r)
	}
}
