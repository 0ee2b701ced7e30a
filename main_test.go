package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const asCommand = "RUN_AS_TOOLMEND"

// TestMain lets the test binary stand in for the command, for its exit codes and signals.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// command prepares toolmend, on free ports and with an upstream that does not exist unless the settings name one.
func command(t *testing.T, args []string, settings ...string) *exec.Cmd {
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(stop)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env = []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0"}
	for _, setting := range append([]string{"LISTEN=127.0.0.1:0", "ADMIN_LISTEN=127.0.0.1:0", "UPSTREAM=unix://" + t.TempDir() + "/none", "DRAIN_DELAY=0s"}, settings...) {
		cmd.Env = append(cmd.Env, "TOOLMEND_"+setting)
	}
	return cmd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCommandsAndExitCodes(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	for _, c := range []struct {
		args, setting string
		code          int
		says          string // on standard output if the code is 0, else on standard error
	}{
		{"--help", "MODE=bad", 0, "TOOLMEND_UPSTREAM"},
		{"replay -h", "", 0, "toolmend replay FILE"},
		{"doctor --help", "UPSTREAM=localhost:8080", 0, "Usage: toolmend doctor"},
		{"--version", "MODE=bad", 0, "toolmend "},
		{"PARSERS", "", 0, "deepseek_v31"},
		{"demo", "", 0, "stand-in"},
		{"check", "ROUTE_0_MODEL=big/*", 0, "big/*"},
		{"replay internal/cli/replay/testdata/capture-v1.json", "", 0, "lost_arguments"},
		{"check", "MODE=fix", 1, "TOOLMEND_MODE"},
		{"replay missing.json", "", 1, "missing.json"},
		{"doctor", "", 1, "/none"},
		{"", "PARSRE=qwen3", 1, "TOOLMEND_PARSRE"},
		{"", "LISTEN=" + taken.Addr().String(), 1, "TOOLMEND_LISTEN"},
		{"", "ADMIN_LISTEN=" + taken.Addr().String(), 1, "TOOLMEND_ADMIN_LISTEN"},
		{"", "CAPTURE_DIR=main.go/captures", 1, "TOOLMEND_CAPTURE_DIR"},
		{"mend", "", 2, `unknown command "mend"`},
		{"replay", "MODE=bad", 2, "takes one file; see toolmend replay --help"},
		{"replay a --mode off", "", 2, "neither repair nor reparse"},
		{"doctor --nope", "", 2, "-nope"},
		{"doctor a:1 b:1", "", 2, "one URL"},
		{"help mend", "", 0, "toolmend doctor"},
		{"doctor --help", "MODE=bad", 0, "Usage: toolmend doctor"},
		{"replay a -raw --help", "MODE=bad", 0, "toolmend replay FILE"},
		{"help doctor", "", 0, "--api-key"},
		{"-h", "", 0, "TOOLMEND_UPSTREAM"},
		{"--CHECK", "", 0, "default"},
		{"replay internal/cli/replay/testdata/capture-v1.json -raw", "", 0, "data: [DONE]"},
		{"doctor -api-key=k -model m", "", 1, "cannot reach"},
		{"--", "", 2, "unknown command"},
		{"check now", "", 2, "takes no arguments"},
	} {
		cmd := command(t, strings.Fields(c.args), strings.Fields(c.setting)...)
		var stdout, stderr strings.Builder
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		_ = cmd.Run() // the exit code tells
		said := stderr.String()
		if c.code == 0 {
			said = stdout.String()
		}
		if code := cmd.ProcessState.ExitCode(); code != c.code || !strings.Contains(said, c.says) {
			t.Errorf("%s toolmend %s: want code %d and %q, got %d and:\n%s%s", c.setting, c.args, c.code, c.says, code, &stdout, &stderr)
		}
	}
}

// A sidecar is a process that serves.
type sidecar struct {
	*exec.Cmd
	t           *testing.T
	stderr      io.Closer
	log         *bufio.Scanner
	addr, admin string
}

func startSidecar(t *testing.T, settings ...string) *sidecar {
	s := &sidecar{Cmd: command(t, nil, settings...), t: t}
	stderr, err := s.StderrPipe()
	must(t, err)
	must(t, s.Start())
	t.Cleanup(func() { _ = s.Wait() }) // the test's context has killed it by then
	s.stderr, s.log = stderr, bufio.NewScanner(stderr)
	line := s.awaitLine("serving")
	s.addr, s.admin = line.Get("listen").Str, line.Get("admin").Str
	return s
}

func (s *sidecar) awaitLine(message string) gjson.Result {
	s.t.Helper()
	for s.log.Scan() {
		if line := gjson.Parse(s.log.Text()); line.Get("msg").Str == message {
			return line
		}
	}
	s.t.Fatalf("the log ended without %q", message)
	return gjson.Result{}
}

func TestSIGTERMFinishesAnOpenAnswerAndExitsWith0(t *testing.T) {
	draining := make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "begun, ")
		w.(http.Flusher).Flush()
		select {
		case <-draining:
			_, _ = io.WriteString(w, "ended")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(upstream.Close)
	s := startSidecar(t, "UPSTREAM="+upstream.URL)
	response, err := http.Get("http://" + s.addr + "/slow")
	must(t, err)
	defer response.Body.Close()
	must(t, s.Process.Signal(syscall.SIGTERM))
	s.awaitLine("draining")
	close(draining)
	if body, err := io.ReadAll(response.Body); string(body) != "begun, ended" || err != nil {
		t.Errorf("got %q and error %v", body, err)
	}
	must(t, s.Wait())
}

func TestSecondSignalEndsTheDrain(t *testing.T) {
	s := startSidecar(t, "DRAIN_DELAY=1h")
	must(t, s.Process.Signal(syscall.SIGTERM))
	s.awaitLine("draining")
	go func() {
		// The handler is taken off beside the log line, so one signal could come too early.
		for s.Process.Signal(syscall.SIGTERM) == nil {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	if err := s.Wait(); err == nil || !strings.Contains(err.Error(), "terminated") {
		t.Errorf("got %v, want an end by the signal", err)
	}
}

func TestClosedLogIsCountedAndEndsNothing(t *testing.T) {
	s := startSidecar(t, "DRAIN_DELAY=1h")
	must(t, s.stderr.Close())
	must(t, s.Process.Signal(syscall.SIGTERM)) // which is logged
	for {
		response, err := http.Get("http://" + s.admin + "/metrics")
		must(t, err)
		metrics, _ := io.ReadAll(response.Body)
		must(t, response.Body.Close())
		if strings.Contains(string(metrics), "\ntoolmend_log_lines_dropped_total 1\n") {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

const acme = `version: 1
id: acme
extends: qwen3
models: [acme]
examples:
  - text: '<tool_call>{"name": "tide", "arguments": {"days": 3}}</tool_call>'
    calls: [{name: tide, arguments: {days: 3}}]
`

func TestCommandsKnowOwnFormats(t *testing.T) {
	for _, c := range []struct {
		args, file string
		code       int
		says       string
	}{
		{"check", acme, 0, "acme: 1 of 1 examples pass"},
		{"check", strings.Replace(acme, "{days: 3}", "{days: 4}", 1), 1, "acme.yaml:6: the example"},
		{"parsers", acme, 0, "\nacme "},
		{"parsers", "{", 0, "only the built-in families"},
		{"replay internal/cli/replay/testdata/leaked.sse --parser acme", acme, 0, "family acme"},
		{"replay internal/cli/replay/testdata/leaked.sse --parser acne", acme, 2, "is no family"},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "acme.yaml"), []byte(c.file), 0o600))
		cmd := command(t, strings.Fields(c.args), "FORMATS="+dir)
		if said, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.code || !strings.Contains(string(said), c.says) {
			t.Errorf("%s: want code %d and %q, got %v and:\n%s", c.args, c.code, c.says, cmd.ProcessState, said)
		}
	}
}

func TestNewFormatServesAndOutlivesABadEdit(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices":[{"index":0,"message":{"content":"<tool_call>{\"name\":\"tide\",\"arguments\":{}}</tool_call>"},"finish_reason":"stop"}]}`)
	}))
	t.Cleanup(upstream.Close)
	dir := t.TempDir()
	s := startSidecar(t, "FORMATS="+dir, "UPSTREAM="+upstream.URL)
	called := func() string {
		response, err := http.Post("http://"+s.addr+"/v1/chat/completions", "application/json",
			strings.NewReader(`{"model":"acme-7b","messages":[],"tools":[{"type":"function","function":{"name":"tide"}}]}`))
		must(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return gjson.GetBytes(body, "choices.0.message.tool_calls.0.function.name").Str
	}
	before := called()
	must(t, os.WriteFile(filepath.Join(dir, "acme.yaml"), []byte(acme), 0o600))
	s.awaitLine("settings reloaded")
	after := called()
	must(t, os.WriteFile(filepath.Join(dir, "acme.yaml"), []byte(acme+"colour: red\n"), 0o600))
	why := s.awaitLine("the settings file is bad, so the old values stay").Get("error").Str
	if still := called(); before != "" || after != "tide" || still != "tide" || !strings.Contains(why, "acme.yaml:8") {
		t.Errorf("called %q, then %q, then %q, with the error %q", before, after, still, why)
	}
}

func TestChangedEnvFileIsReloaded(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "toolmend.env")
	must(t, os.WriteFile(file, []byte("TOOLMEND_MODE=off\n"), 0o600))
	s := startSidecar(t, "ENV_FILE="+file)
	must(t, os.WriteFile(file, []byte("TOOLMEND_MODE=buffer\n"), 0o600))
	s.awaitLine("settings reloaded")
	response, err := http.Get("http://" + s.admin + "/routes")
	must(t, err)
	defer response.Body.Close()
	if routes, _ := io.ReadAll(response.Body); gjson.GetBytes(routes, "0.mode").Str != "buffer" {
		t.Errorf("routes: %s", routes)
	}
}
