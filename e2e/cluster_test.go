//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestCluster gives the chart to a real API server, in a namespace under the "restricted" Pod Security
// Standard. There is no kubelet, so no pod runs.
func TestCluster(t *testing.T) {
	k := startCluster(t)
	t.Run("accepts every form and example", k.testAccepted)
	t.Run("refuses an unhardened container", k.testUnhardened)
	t.Run("new routes restart no pod", k.testUpgrade)
	t.Run("the patch adds and removes a native sidecar", func(t *testing.T) { k.testPatch(t, true) })
	t.Run("the patch adds and removes an ordinary container", func(t *testing.T) { k.testPatch(t, false) })
}

// admit counts warnings as errors: enforcement acts on Pods, so a bad Deployment draws only a warning.
func (k kube) admit(t *testing.T, yaml string) error {
	t.Helper()
	_, err := k.try(t, yaml, "kubectl", "apply", "--dry-run=server", "--warnings-as-errors", "--filename=-")
	return err
}

func (k kube) testAccepted(t *testing.T) {
	examples, _ := filepath.Glob(chartDir + "/examples/*.yaml")
	if len(examples) == 0 {
		t.Fatal("no examples")
	}
	releases := map[string]string{
		"defaults":           renderChart(t, chartDir, "--set=settings.UPSTREAM=vllm:8000"),
		"every value":        renderChart(t, chartDir, "--values=testdata/every-value.yaml"),
		"ordinary container": renderChart(t, chartDir, exampleValues("vllm"), "--set=nativeSidecar=false"),
		"library":            renderChart(t, parentChart(t)),
	}
	for _, file := range examples {
		releases[file] = renderChart(t, chartDir, "--values="+file)
	}
	for name, yaml := range releases {
		if err := k.admit(t, yaml); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func (k kube) testUnhardened(t *testing.T) {
	for _, example := range []string{"gateway", "vllm"} {
		err := k.admit(t, renderChart(t, chartDir, exampleValues(example), "--set=securityContext.allowPrivilegeEscalation=true"))
		if err == nil || !strings.Contains(err.Error(), `PodSecurity "restricted`) {
			t.Errorf("%s: want a Pod Security violation, got %v", example, err)
		}
	}
}

func (k kube) testUpgrade(t *testing.T) {
	generationAfter := func(flags ...string) string {
		k.must(t, "", "helm", append([]string{"upgrade", "--install", "upgraded", chartDir, exampleValues("vllm")}, flags...)...)
		return k.must(t, "", "kubectl", "get", "deployment/upgraded-toolmend", "--output=jsonpath={.metadata.generation}")
	}
	first := generationAfter()
	if got := generationAfter("--set=settings.MODE=off,routes[0].MODEL=qwen*"); got != first {
		t.Errorf("new routes took the Deployment from generation %s to %s", first, got)
	}
	if file := k.must(t, "", "kubectl", "get", "configmap/upgraded-toolmend", "--output=jsonpath={.data}"); !strings.Contains(file, "TOOLMEND_ROUTE_0_MODEL") {
		t.Errorf("the ConfigMap lacks the route: %s", file)
	}
	if generationAfter("--set=process.MAX_REQUESTS=5") == first {
		t.Error("a new process setting restarts no pod, so never takes effect")
	}
}

func (k kube) testPatch(t *testing.T, native bool) {
	k.must(t, "", "kubectl", "apply", "--filename=testdata/foreign-deployment.yaml")
	k.must(t, "", "helm", "upgrade", "--install", "toolmend", chartDir, exampleValues("patch"),
		fmt.Sprintf("--set=process.CAPTURE_DIR=/capture,nativeSidecar=%t", native))
	template := func() string {
		return k.must(t, "", "kubectl", "get", "deployment/foreign", "--output=jsonpath={.spec.template}")
	}
	apply := func(key string) {
		patch := k.must(t, "", "kubectl", "get", "configmap/toolmend-patch", "--output=jsonpath={.data."+key+"}")
		k.must(t, "", "kubectl", "patch", "deployment/foreign", "--warnings-as-errors", "--patch", patch)
	}
	before := template()

	apply("add")
	m := parseManifest(t, k.must(t, "", "kubectl", "get", "deployment/foreign", "service/toolmend", "configmap/toolmend", "--output=yaml"))
	pod := m.find(t, "Deployment", "foreign").Spec.Template
	checkWiring(t, m, pod)
	checkRoutes(t, m.environment(t, pod), "default - - http://127.0.0.1:8000 observe auto auto -")
	if len(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)) != 3 || (pod.toolmend(t).RestartPolicy == "Always") != native {
		t.Errorf("the patched pod is %+v", pod.Spec)
	}

	apply("remove")
	if after := template(); after != before {
		t.Errorf("the pod was\n%s\nand is now\n%s", before, after)
	}
}

// startCluster runs etcd and kube-apiserver on loopback until the test ends.
func startCluster(t *testing.T) kube {
	dir, token, address := t.TempDir(), rand.Text(), freeAddr(t)
	_, port, _ := net.SplitHostPort(address)
	key := putFile(t, filepath.Join(dir, "sa.key"), newSigningKey(t))
	server := exec.Command(tool(t, "cluster", "kube-apiserver"),
		"--etcd-servers="+startEtcd(t), "--cert-dir="+dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--authorization-mode=RBAC", "--token-auth-file="+putFile(t, filepath.Join(dir, "tokens.csv"), token+",admin,1,system:masters\n"),
		"--service-account-issuer=https://"+address, "--service-account-key-file="+key, "--service-account-signing-key-file="+key)
	k := kube{putFile(t, filepath.Join(dir, "kubeconfig"), fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: apiserver.crt}}]
users: [{name: admin, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: admin, namespace: models}}]
current-context: test`, address, token))}
	k.startAPIServer(t, server)

	k.must(t, "", "kubectl", "create", "namespace", "models")
	k.must(t, "", "kubectl", "label", "namespace", "models", "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	k.must(t, "", "kubectl", "apply", "--filename=testdata/monitoring-crds.yaml")
	k.must(t, "", "kubectl", "wait", "--for=condition=Established", "--filename=testdata/monitoring-crds.yaml")
	return k
}

func startEtcd(t *testing.T) (url string) {
	url, peer := "http://"+freeAddr(t), "http://"+freeAddr(t)
	startServer(t, exec.Command(tool(t, "cluster", "etcd"), "--data-dir="+t.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer), url+"/health")
	return url
}

// startAPIServer waits through kubectl, since only the kubeconfig trusts the server's new certificate.
func (k kube) startAPIServer(t *testing.T, server *exec.Cmd) {
	var log strings.Builder
	server.Stderr = &log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	stop := func() {
		_ = server.Process.Kill() // it may have exited
		_ = server.Wait()
	}
	t.Cleanup(stop)
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(time.Second) {
		_, err := k.try(t, "", "kubectl", "get", "--raw=/readyz")
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			stop()
			t.Fatalf("%v\n%s", err, log.String())
		}
	}
}

func newSigningKey(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}
