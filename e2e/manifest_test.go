//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const chartDir = "../charts/toolmend"

func exampleValues(name string) string { return "--values=" + chartDir + "/examples/" + name + ".yaml" }

// kube runs helm and kubectl with a kubeconfig of its own, so that they never reach the user's cluster.
type kube struct{ kubeconfig string }

// offline is connected to no cluster.
var offline = kube{os.DevNull}

// try returns the program's output. An error holds what it wrote to stderr.
func (k kube) try(t *testing.T, stdin, program string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(tool(t, "cluster", program), args...)
	cmd.Env = []string{"KUBECONFIG=" + k.kubeconfig, "HOME=" + t.TempDir()}
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, stderr.String())
	}
	return string(out), nil
}

func (k kube) must(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	out, err := k.try(t, stdin, program, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// renderChart returns the YAML of a release named "llm" in the namespace "models".
func renderChart(t *testing.T, chart string, flags ...string) string {
	t.Helper()
	return offline.must(t, "", "helm", append([]string{"template", "llm", chart, "--namespace=models"}, flags...)...)
}

// parentChart returns a chart that has toolmend's as a dependency.
func parentChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for from, to := range map[string]string{"testdata/parent": dir, chartDir: filepath.Join(dir, "charts/toolmend")} {
		if err := os.CopyFS(to, os.DirFS(from)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// A kubeObject has the fields that the tests read, of whichever kind.
type kubeObject struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Template            podTemplate
		Selector            json.RawMessage
		Ports               []struct{ TargetPort int }
		PodMetricsEndpoints []struct{ Port string }
		Groups              json.RawMessage
	}
}

type podTemplate struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		InitContainers, Containers []podContainer
		Volumes                    []struct {
			Name      string
			ConfigMap struct{ Name string }
		}
	}
}

type podContainer struct {
	Name, RestartPolicy                         string
	Env                                         []struct{ Name, Value string }
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path, Port string } }
	Ports                                       []struct {
		Name          string
		ContainerPort int
	}
}

func (p podTemplate) toolmend(t *testing.T) podContainer {
	t.Helper()
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		if c.Name == "toolmend" {
			return c
		}
	}
	t.Fatal("the pod has no toolmend container")
	return podContainer{}
}

// port returns the number of a named port, or 0.
func (c podContainer) port(name string) int {
	for _, p := range c.Ports {
		if p.Name == name {
			return p.ContainerPort
		}
	}
	return 0
}

// selects reports whether the selector, a Service's or one with matchLabels, picks the pod.
func (o kubeObject) selects(pod podTemplate) bool {
	var selector struct{ MatchLabels map[string]string }
	if json.Unmarshal(o.Spec.Selector, &selector) != nil || selector.MatchLabels == nil {
		_ = json.Unmarshal(o.Spec.Selector, &selector.MatchLabels) // a failure leaves it empty
	}
	both := maps.Clone(pod.Metadata.Labels)
	maps.Copy(both, selector.MatchLabels)
	return len(selector.MatchLabels) > 0 && maps.Equal(both, pod.Metadata.Labels)
}

type manifest []kubeObject

// parseManifest has kubectl turn YAML into JSON, by removing an annotation that nothing has.
func parseManifest(t *testing.T, yaml string) manifest {
	t.Helper()
	var m manifest
	out := offline.must(t, yaml, "kubectl", "annotate", "--local", "--filename=-", "--output=json", "absent-")
	for decoder := json.NewDecoder(strings.NewReader(out)); decoder.More(); {
		var o kubeObject
		if err := decoder.Decode(&o); err != nil {
			t.Fatal(err)
		}
		m = append(m, o)
	}
	return m
}

// find returns the first object of a kind whose name ends in suffix.
func (m manifest) find(t *testing.T, kind, suffix string) kubeObject {
	t.Helper()
	for _, o := range m {
		if o.Kind == kind && strings.HasSuffix(o.Metadata.Name, suffix) {
			return o
		}
	}
	t.Fatalf("no %s named *%s", kind, suffix)
	return kubeObject{}
}

// environment does a kubelet's work for the toolmend container: it lays out the mounted volumes, though
// under a temporary folder, and returns the variables with their paths moved there.
func (m manifest) environment(t *testing.T, pod podTemplate) []string {
	t.Helper()
	c, root := pod.toolmend(t), t.TempDir()
	for _, mount := range c.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if volume.Name != mount.Name {
				continue
			}
			if err := os.MkdirAll(root+mount.MountPath, 0o700); err != nil {
				t.Fatal(err)
			}
			if volume.ConfigMap.Name != "" {
				for name, content := range m.find(t, "ConfigMap", volume.ConfigMap.Name).Data {
					putFile(t, filepath.Join(root, mount.MountPath, name), content)
				}
			}
		}
	}
	var env []string
	for _, v := range c.Env {
		if strings.HasSuffix(v.Name, "_FILE") || strings.HasSuffix(v.Name, "_DIR") {
			v.Value = root + v.Value
		}
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

func putFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
