//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolmend/toolmend/internal/naive"
)

const startLimit = 10 * time.Second

// A process is a child that listens on loopback.
type process struct {
	listen, admin string // host:port; only toolmend has an admin port
	ready         string // if set, a path that must answer 200 before it counts as started
	cmd           *exec.Cmd
	output        bytes.Buffer // may be read once exited is closed
	exited        chan struct{}
	err           error // the first failure to read its figures from /proc, which voids the measurement
}

// start runs cmd and waits until it serves.
func (p *process) start(ctx context.Context, cmd *exec.Cmd, limit time.Duration) error {
	p.cmd, p.exited = cmd, make(chan struct{})
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = cmd.Wait() // it ends by being killed; an earlier end fails the measurement
		close(p.exited)
	}()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		select {
		case <-p.exited:
			return fmt.Errorf("it did not start\n%s", p.lastWords())
		case <-ctx.Done():
			p.stop()
			return fmt.Errorf("it does not serve on %s: %w\n%s", p.listen, ctx.Err(), p.lastWords())
		case <-time.After(20 * time.Millisecond):
		}
		if p.serves(ctx) {
			return nil
		}
	}
}

func (p *process) serves(ctx context.Context) bool {
	if p.ready != "" {
		_, err := (&naive.Client{HTTP: http.DefaultClient, BaseURL: "http://" + p.listen}).Get(ctx, p.ready)
		return err == nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.listen)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
}

// lastWords is the end of a stopped process's output.
func (p *process) lastWords() string {
	out := bytes.TrimSpace(p.output.Bytes())
	if len(out) == 0 {
		return "it printed nothing"
	}
	return fmt.Sprintf("its output ends: %s", out[max(0, len(out)-800):])
}

// cpu is the user and system time so far, in nanoseconds, of all threads and of those that have ended.
func (p *process) cpu() time.Duration {
	clock := int32(^p.cmd.Process.Pid<<3 | 2) // as clock_getcpuclockid(3) makes it
	var t unix.Timespec
	p.fail(os.NewSyscallError("reading the process's CPU clock", unix.ClockGettime(clock, &t)))
	return time.Duration(t.Nano())
}

// rss is the resident memory in KiB.
func (p *process) rss() (kib float64) {
	text, err := procField(p.path("status"), "VmRSS")
	if err == nil {
		_, err = fmt.Sscan(text, &kib)
	}
	p.fail(err)
	return kib
}

func (p *process) descriptors() int {
	entries, err := os.ReadDir(p.path("fd"))
	p.fail(err)
	return len(entries)
}

func (p *process) path(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, name)
}

func (p *process) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// procField reads a file of "name: value" lines.
func procField(file, name string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("no %s in %s", name, file)
}

// raiseDescriptorLimit lifts the soft limit to the hard one, and returns it. Go does as much for itself, but hands the
// old limit to children unless Setrlimit was called.
func raiseDescriptorLimit() (int, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	if err == nil {
		limit.Cur = limit.Max
		err = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	}
	return int(min(limit.Max, 1<<30)), os.NewSyscallError("raising RLIMIT_NOFILE", err)
}

// spareDescriptors are for all but the streams, each of which takes two in the proxy and two in this process.
const spareDescriptors = 32

// checkRoom wants descriptors and a local port for each stream. A stream's two connections go to different addresses,
// so they can share the port.
func checkRoom(streams int) error {
	limit, err := raiseDescriptorLimit()
	if err != nil {
		return err
	}
	if need := 2*streams + spareDescriptors; limit < need {
		return fmt.Errorf("%d streams need %d descriptors, but the hard limit (ulimit -Hn) is %d", streams, need, limit)
	}
	const file = "/proc/sys/net/ipv4/ip_local_port_range"
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var first, last int
	if _, err := fmt.Sscan(string(data), &first, &last); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if ports := last - first + 1; ports < streams {
		return fmt.Errorf("%d streams need as many local ports, but %s allows %d", streams, file, ports)
	}
	return nil
}

// freeAddresses finds two different loopback addresses on which nothing listens.
func freeAddresses() (first, second string, err error) {
	var found [2]string
	for i := range found {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", "", fmt.Errorf("finding a free port: %w", err)
		}
		defer l.Close()
		found[i] = l.Addr().String()
	}
	return found[0], found[1], nil
}
