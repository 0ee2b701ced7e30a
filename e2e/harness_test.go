//go:build e2e

// Package e2e tests the built binary among real servers, real clients and real cluster tools.
// run.sh installs them and runs these tests.
package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// binary is the path of toolmend, built once for all tests.
var binary string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "toolmend-e2e")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "toolmend")
	if out, err := exec.Command("go", "build", "-o", binary, "..").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building toolmend: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

// tool returns the path of a program in one of the environments that install-tools.sh creates.
func tool(t *testing.T, env, name string) string {
	t.Helper()
	dir := os.Getenv("TOOLS_DIR")
	if dir == "" {
		t.Fatal("TOOLS_DIR is not set: run these tests with e2e/run.sh")
	}
	path := filepath.Join(dir, env, "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is missing; e2e/run.sh installs it: %v", name, err)
	}
	return path
}

// freeAddr returns a loopback host:port on which nothing listens.
func freeAddr(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// startToolmend serves with the given NAME=value variables and no others until the test ends.
// It chooses both listen addresses, whatever env says.
func startToolmend(t *testing.T, env ...string) (proxyURL, adminURL string) {
	t.Helper()
	listen, admin := freeAddr(t), freeAddr(t)
	for admin == listen {
		admin = freeAddr(t)
	}
	cmd := exec.Command(binary)
	cmd.Env = slices.Concat(env, []string{"TOOLMEND_LISTEN=" + listen, "TOOLMEND_ADMIN_LISTEN=" + admin})
	startServer(t, cmd, "http://"+admin+"/healthz")
	return "http://" + listen, "http://" + admin
}

// startServer runs cmd until the test ends, and returns once healthURL answers 200.
// A failed test shows what the program printed.
func startServer(t *testing.T, cmd *exec.Cmd, healthURL string) {
	t.Helper()
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	name, exited := filepath.Base(cmd.Path), make(chan struct{})
	go func() {
		_ = cmd.Wait() // an early exit fails the test through what it no longer answers
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		<-exited
		if text := output.String(); t.Failed() {
			t.Logf("the last output of %s:\n%s", name, text[max(0, len(text)-4000):])
		}
	})
	for deadline := time.After(3 * time.Minute); !answersOK(healthURL); {
		select {
		case <-exited:
			t.Fatalf("%s exited at its start: %v", name, cmd.ProcessState)
		case <-deadline:
			t.Fatalf("%s does not answer at %s", name, healthURL)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func answersOK(url string) bool {
	res, err := (&http.Client{Timeout: 5 * time.Second}).Get(url)
	if err != nil {
		return false
	}
	res.Body.Close()
	return res.StatusCode == http.StatusOK
}
