//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
)

func TestChartStartsTheBinary(t *testing.T) {
	for name, tc := range map[string]struct {
		yaml   string
		routes []string
	}{
		"gateway": {renderChart(t, chartDir, exampleValues("gateway")), []string{
			"0 - *deepseek* http://trtllm:8000 auto auto auto -",
			"default - - http://vllm:8000 observe auto auto -",
		}},
		"trtllm": {renderChart(t, chartDir, exampleValues("trtllm")), []string{
			"default - - http://127.0.0.1:8000 auto auto auto -",
		}},
		"vllm":    {renderChart(t, chartDir, exampleValues("vllm")), []string{"default - - http://127.0.0.1:8000 auto auto vllm -"}},
		"sglang":  {renderChart(t, chartDir, exampleValues("sglang")), []string{"default - - http://127.0.0.1:30000 auto auto sglang -"}},
		"library": {renderChart(t, parentChart(t)), []string{"default - - http://127.0.0.1:8000 observe auto auto -"}},
		"every value": {renderChart(t, chartDir, "--values=testdata/every-value.yaml"), []string{
			"0 - *Qwen3 #1's $HOME* http://vllm:8000 reparse qwen3 auto THINKING=on KEEPALIVE=0s",
			"1 /v1/messages* - unix:///run/engine/llm.sock off auto auto RETRIES=1000000 TRANSLATE=messages,responses",
			"default - - http://vllm:8000 off auto auto -",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := parseManifest(t, tc.yaml)
			pod := m.find(t, "Deployment", "").Spec.Template
			env := m.environment(t, pod)
			checkWiring(t, m, pod)
			checkRoutes(t, env, tc.routes...)

			// No upstream runs: the engine starts only after its sidecar's startup probe has passed.
			_, admin := startToolmend(t, env...)
			c := pod.toolmend(t)
			for _, path := range []string{c.StartupProbe.HTTPGet.Path, c.LivenessProbe.HTTPGet.Path, c.ReadinessProbe.HTTPGet.Path} {
				if path == "" || !answersOK(admin+path) {
					t.Errorf("the probe of %q fails", path)
				}
			}
		})
	}
}

// checkRoutes compares the rows that "toolmend check" prints, with their columns closed up.
func checkRoutes(t *testing.T, env []string, want ...string) {
	t.Helper()
	cmd := exec.Command(binary, "check")
	cmd.Env = env
	out, err := cmd.CombinedOutput()
	table := regexp.MustCompile(` +`).ReplaceAllString(string(out), " ")
	if err != nil || !strings.Contains(table, "OTHER\n"+strings.Join(want, "\n")+"\n") {
		t.Errorf("toolmend check: %v\n%s\nwant %q", err, out, want)
	}
}

// checkWiring follows the selectors and ports that the API server takes on trust.
func checkWiring(t *testing.T, m manifest, pod podTemplate) {
	t.Helper()
	c := pod.toolmend(t)
	cfg, err := config.Load(m.environment(t, pod))
	if err != nil {
		t.Fatal(err)
	}
	if port := m.find(t, "Service", "").Spec.Ports[0].TargetPort; fmt.Sprint(":", port) != cfg.Listen {
		t.Errorf("the Service leads to port %d, and toolmend listens on %s", port, cfg.Listen)
	}
	adminPorts := []string{c.StartupProbe.HTTPGet.Port, c.LivenessProbe.HTTPGet.Port, c.ReadinessProbe.HTTPGet.Port}
	for _, o := range m {
		if o.Spec.Selector != nil && !o.selects(pod) {
			t.Errorf("the %s does not select the pod", o.Kind)
		}
		for _, endpoint := range o.Spec.PodMetricsEndpoints {
			adminPorts = append(adminPorts, endpoint.Port)
		}
	}
	for _, name := range adminPorts {
		if fmt.Sprint(":", c.port(name)) != cfg.AdminListen {
			t.Errorf("port %q is %d, and the admin port %s", name, c.port(name), cfg.AdminListen)
		}
	}
}

func TestChartRefusesMistakes(t *testing.T) {
	for set, want := range map[string]string{
		"settings.MODE=fix":                            "/settings/MODE",
		"settings.PARSRE=qwen3":                        "PARSRE",
		"settings.PARSER=qwen33":                       "/settings/PARSER",
		"settings.KEEPALIVE=15":                        "/settings/KEEPALIVE",
		"settings.UPSTREAM=ftp://vllm":                 "/settings/UPSTREAM",
		"settings.UPSTREAM=http://me:secret@vllm":      "/settings/UPSTREAM",
		"settings.MAX_REQUESTS=5":                      "MAX_REQUESTS",
		"process.MAX_CALL_BYTES=lots":                  "/process/MAX_CALL_BYTES",
		"process.CONNECT_TIMEOUT=0s":                   "/process/CONNECT_TIMEOUT",
		"process.STORE=redis://:secret@valkey":         "/process/STORE",
		"process.STORE=none,storeSecret.name=valkey":   "not both",
		"routes[0].MODE=off":                           "MODEL",
		"routes[0].PATH=v1/messages":                   "/routes/0/PATH",
		"replicaCount=3":                               "replicaCount",
		"form=sidecra":                                 "/form",
		"form=sidecar":                                 "needs engine.container.image",
		"adminPort=8080":                               "must differ",
		"form=patch,engine.port=8080":                  "must differ",
		"form=patch,autoscaling.enabled=true":          "for the gateway form",
		"alerts.enabled=true,podMonitor.enabled=false": "alerts need podMonitor.enabled",
	} {
		_, err := offline.try(t, "", "helm", "template", chartDir, "--set=settings.UPSTREAM=vllm:8000", "--set="+set)
		if err == nil {
			t.Errorf("%s is accepted", set)
		} else if _, message, _ := strings.Cut(err.Error(), "\n"); !strings.Contains(message, want) {
			t.Errorf("%s: want an error with %q, got %v", set, want, err)
		}
	}
	if _, err := offline.try(t, "", "helm", "template", chartDir); err == nil || !strings.Contains(err.Error(), "--set settings.UPSTREAM") {
		t.Errorf("a gateway without an upstream: %v", err)
	}
	offline.must(t, "", "helm", "lint", "--strict", chartDir, exampleValues("gateway"))
}

// TestChartKnowsEverySetting gives the chart each default, choice and family that the binary has.
func TestChartKnowsEverySetting(t *testing.T) {
	var help strings.Builder
	config.WriteHelp(&help)
	processHelp, requestHelp, _ := strings.Cut(help.String(), "\n\n")
	values := struct {
		Settings map[string]string   `json:"settings"`
		Process  map[string]string   `json:"process"`
		Routes   []map[string]string `json:"routes"`
	}{Settings: map[string]string{}, Process: map[string]string{}}

	entry := regexp.MustCompile(`(?m)^  TOOLMEND_(\w+)=(.*)\n.*?(?: \(([a-z_, ]+)\))?$`)
	for _, m := range entry.FindAllStringSubmatch(processHelp, -1) {
		switch name := m[1]; name {
		case "LISTEN", "ADMIN_LISTEN", "ENV_FILE": // the chart sets these itself
		case "LOG_LEVEL":
			values.Settings[name] = m[2]
		default:
			values.Process[name] = m[2]
		}
	}
	for _, m := range entry.FindAllStringSubmatch(requestHelp, -1) {
		values.Settings[m[1]] = m[2]
		for _, value := range append(strings.Fields(strings.ReplaceAll(m[3], ",", "")), m[2]) {
			values.Routes = append(values.Routes, map[string]string{"PATH": "/*", m[1]: value})
		}
	}
	for _, family := range parsers.Families() {
		values.Routes = append(values.Routes, map[string]string{"MODEL": "*", "PARSER": family.ID()})
	}
	if values.Process["DRAIN_DELAY"] == "" || !slices.ContainsFunc(values.Routes, func(r map[string]string) bool { return r["MODE"] == "buffer" }) {
		t.Fatalf("the help was misread as %+v", values)
	}

	file, _ := json.Marshal(values)
	m := parseManifest(t, offline.must(t, string(file), "helm", "template", chartDir, "--values=-"))
	cfg, err := config.Load(m.environment(t, m.find(t, "Deployment", "").Spec.Template))
	if err != nil || len(cfg.Routes) != len(values.Routes)+1 {
		t.Errorf("the chart's settings load as %+v, %v", cfg, err)
	}
}

// TestChartAllowsOnlyWorkingChoices guards against a value that passes the schema and then stops a pod.
func TestChartAllowsOnlyWorkingChoices(t *testing.T) {
	var schema struct {
		Definitions map[string]struct{ Enum []json.RawMessage }
	}
	file, err := os.ReadFile(chartDir + "/values.schema.json")
	if err == nil {
		err = json.Unmarshal(file, &schema)
	}
	if err != nil || len(schema.Definitions["PARSER"].Enum) == 0 {
		t.Fatalf("the schema lists no parsers: %v", err)
	}
	for name, definition := range schema.Definitions {
		if name != strings.ToUpper(name) {
			continue // a type, not a setting
		}
		for _, value := range definition.Enum {
			if _, err := config.Load([]string{"TOOLMEND_" + name + "=" + strings.Trim(string(value), `"`)}); err != nil {
				t.Error(err)
			}
		}
	}
}
