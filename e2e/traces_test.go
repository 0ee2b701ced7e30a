//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// startCollector runs the OpenTelemetry Collector's receiver. The function returns all that it has accepted so far.
func startCollector(t *testing.T) (url string, accepted func() string) {
	t.Helper()
	addr := freeAddr(t)
	output, err := os.Create(filepath.Join(t.TempDir(), "batches"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	cmd := exec.Command(tool(t, "collector", "collector"), addr)
	cmd.Stdout, cmd.Stderr = output, os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
			break
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	return "http://" + addr, func() string {
		batches, err := os.ReadFile(output.Name())
		if err != nil {
			t.Fatal(err)
		}
		return string(batches)
	}
}

// startUntilSignal starts a toolmend. The function ends it as Kubernetes does, and waits for a clean exit.
func startUntilSignal(t *testing.T, env ...string) (url string, terminate func()) {
	t.Helper()
	cmd := exec.Command(binary)
	cmd.Env = append([]string{"TOOLMEND_LISTEN=127.0.0.1:0", "TOOLMEND_DRAIN_DELAY=0s"}, env...)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // it may have exited
	for lines := bufio.NewScanner(stderr); url == ""; url = gjson.Get(lines.Text(), "listen").Str {
		if !lines.Scan() {
			t.Fatalf("toolmend has not started: %v", cmd.Wait())
		}
	}
	return "http://" + url, func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // a failure shows in Wait
		log, _ := io.ReadAll(stderr)
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, log)
		}
	}
}

func TestTracesReachTheCollector(t *testing.T) {
	const trace, parent = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"
	model := startQwen3(t, "vllm")
	script, err := model.Script(8, `<tool_call>{"name": "tide", "arguments": {}}</tool_call>`, `<tool_call>{"name": "tide", "arguments": {"port": "SECRET"}}</tool_call>`)
	if err != nil {
		t.Fatal(err)
	}
	collector, accepted := startCollector(t)
	admin := freeAddr(t)
	url, terminate := startUntilSignal(t, "TOOLMEND_UPSTREAM="+model.URL, "TOOLMEND_ADMIN_LISTEN="+admin,
		"OTEL_EXPORTER_OTLP_ENDPOINT="+collector, "OTEL_EXPORTER_OTLP_COMPRESSION=gzip",
		"OTEL_SERVICE_NAME=sidecar", "OTEL_BSP_SCHEDULE_DELAY=3600000") // so that only the signal sends them
	chat, _ := http.NewRequest(http.MethodPost, url+"/v1/chat/completions", strings.NewReader(fmt.Sprintf(`{"model":%q,"stream":true,
		"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"SECRET %s"}],
		"tools":[{"type":"function","function":{"name":"tide","parameters":{"type":"object","properties":{"port":{"type":"string"}},"required":["port"]}}}]}`,
		model.Name, script.Cue())))
	chat.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer SECRET"}, "Traceparent": {"00-" + trace + "-" + parent + "-01"}}
	res, err := http.DefaultClient.Do(chat)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if answer, _ := io.ReadAll(res.Body); !strings.Contains(string(answer), "SECRET") {
		t.Fatalf("the second turn's call is not in %s", answer)
	}
	for strings.Contains(fetchText(t, "http://"+admin+"/routes"), "probing") {
		time.Sleep(50 * time.Millisecond)
	}
	terminate()

	batch := accepted()
	spans := fmt.Sprintf(`resourceSpans.0.scopeSpans.0.spans.#(traceId==%q)#|`, trace)
	request := spans + `#(kind==2)|`
	children := spans + fmt.Sprintf(`#(parentSpanId==%q)#|`, gjson.Get(batch, request+"spanId").Str)
	attribute := func(key string) string { return fmt.Sprintf(`attributes.#(key==%q).value.*`, key) }
	for path, want := range map[string]string{
		"resourceSpans.0.resource." + attribute("service.name"): "sidecar",

		request + "name":                                      "POST /v1/chat/completions",
		request + "parentSpanId":                              parent,
		request + "events.0.name":                             "toolmend.repair",
		request + attribute("gen_ai.request.model"):           model.Name,
		request + attribute("gen_ai.provider.name"):           "vllm",
		request + attribute("gen_ai.usage.output_tokens"):     fmt.Sprint(script.Tokens[0] + script.Tokens[1] + 2),
		request + attribute("gen_ai.response.finish_reasons"): `{"values":[{"stringValue":"tool_calls"}]}`,

		children + `#(name=="attempt")#|#`:                                               "2",
		children + `#(name=="attempt")#|1.` + attribute("toolmend.retry.reason"):         "invalid_call",
		children + `#(name=="ask /v1/models")|` + attribute("http.response.status_code"): "200",
		children + `#(name=="probe")|` + attribute("toolmend.recipe"):                    "token_ids",
	} {
		if got := gjson.Get(batch, path).String(); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	if t.Failed() || strings.Contains(batch, "SECRET") {
		t.Errorf("the collector has accepted %s", batch)
	}
}
