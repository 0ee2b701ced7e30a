//go:build soak

package soak

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The metrics that the soak reads. Each is the sum of the series that begin with it.
const (
	openStreams  = "toolmend_open_streams"
	openRequests = "toolmend_open_requests"
	budget       = "toolmend_budget_used_bytes"
	goroutines   = "go_goroutines"
	descriptors  = "process_open_fds"
	heap         = "go_memstats_heap_alloc_bytes"
	overloads    = `toolmend_failures_total{reason="overloaded"`
	panics       = `toolmend_failures_total{reason="panic"`
)

var watched = []string{
	openStreams, openRequests, budget, goroutines, descriptors, heap, "process_resident_memory_bytes",
	"process_cpu_seconds_total", "toolmend_repairs_total", "toolmend_failures_total", overloads,
}

type figures map[string]float64

// A proxy is the running binary.
type proxy struct {
	cmd            *exec.Cmd
	address, admin string
	log            string // a file
}

var adminClient = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "toolmend")
	if out, err := exec.Command("go", "build", fmt.Sprint("-race=", *raceProxy), "-o", binary, "../..").CombinedOutput(); err != nil {
		t.Fatalf("build toolmend: %v\n%s", err, out)
	}
	return binary
}

func freeAddresses(t *testing.T) (string, string) {
	var addresses [2]string
	for i := range addresses {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer l.Close()
		addresses[i] = l.Addr().String()
	}
	return addresses[0], addresses[1]
}

func startProxy(t *testing.T, backends []*backend) *proxy {
	p := &proxy{cmd: exec.Command(build(t)), log: filepath.Join(t.TempDir(), "log")}
	p.address, p.admin = freeAddresses(t)
	p.cmd.Env = []string{
		"TOOLMEND_LISTEN=" + p.address, "TOOLMEND_ADMIN_LISTEN=" + p.admin, "TOOLMEND_UPSTREAM=" + backends[0].url,
		"TOOLMEND_TRANSLATE=messages,responses", "TOOLMEND_PPROF=true", "TOOLMEND_CLIENT_TIMEOUT=" + clientTimeout.String(),
	}
	p.cmd.Env = append(p.cmd.Env, fmt.Sprintf("TOOLMEND_MEMORY_BUDGET=%dMiB", budgetMiB))
	for _, setting := range []string{"MODEL=greedy", "UPSTREAM=" + startGreedy(t), "MODE=reparse", "SERVER=generic", "PARSER=qwen3", "ARGUMENTS=whole"} {
		p.cmd.Env = append(p.cmd.Env, fmt.Sprintf("TOOLMEND_ROUTE_%d_%s", len(backends), setting))
	}
	for i, b := range backends {
		route := fmt.Sprintf("TOOLMEND_ROUTE_%d_", i)
		p.cmd.Env = append(p.cmd.Env, route+"MODEL="+b.Name, route+"UPSTREAM="+b.url, route+"MODE="+b.mode)
	}
	log, err := os.Create(p.log)
	must(t, err)
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	must(t, p.cmd.Start())
	t.Cleanup(func() {
		_ = p.cmd.Process.Kill() // it has exited, unless the test ended early
		p.showCrash(t)
	})

	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		resp, err := adminClient.Get("http://" + p.admin + "/healthz")
		if err == nil {
			resp.Body.Close()
			return p
		}
		if time.Now().After(deadline) {
			t.Fatalf("toolmend does not start: %v", err)
		}
	}
}

func (p *proxy) showCrash(t *testing.T) {
	log, err := os.ReadFile(p.log)
	must(t, err)
	for _, sign := range []string{"DATA RACE", "panic", "fatal error"} {
		if at := strings.Index(string(log), sign); at >= 0 {
			t.Errorf("toolmend's log: %.4000s", log[at:])
		}
	}
}

func (p *proxy) stop(t *testing.T) {
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(patience, func() { _ = p.cmd.Process.Kill() }).Stop()
	if err := p.cmd.Wait(); err != nil {
		t.Errorf("toolmend after SIGTERM: %v", err)
	}
}

func (p *proxy) get(t *testing.T, path string) string {
	resp, err := adminClient.Get("http://" + p.admin + path)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: status %d, %v", path, resp.StatusCode, err)
	}
	return string(body)
}

// figures reads the metrics after two collections, the second of which empties the pools.
func (p *proxy) figures(t *testing.T) figures {
	p.get(t, "/debug/pprof/heap?gc=1")
	p.get(t, "/debug/pprof/heap?gc=1")
	return p.scrape(t)
}

func (p *proxy) scrape(t *testing.T) figures {
	f, text := figures{}, p.get(t, "/metrics")
	for _, name := range append([]string{panics}, watched...) {
		for line := range strings.Lines(text) {
			if strings.HasPrefix(line, name) {
				fields := strings.Fields(line)
				value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
				must(t, err)
				f[name] += value
			}
		}
		if _, ok := f[name]; !ok {
			t.Fatalf("/metrics has no %s", name)
		}
	}
	return f
}

// watch returns the highest value of each metric until ctx ends.
func (p *proxy) watch(ctx context.Context, t *testing.T) figures {
	peak := figures{}
	for sleep(ctx, time.Second) {
		for name, value := range p.scrape(t) {
			peak[name] = max(peak[name], value)
		}
	}
	return peak
}
