//go:build linux

// Command bench measures toolmend on loopback, beside nginx and Go's httputil.ReverseProxy, and prints a Markdown table.
//
//	go run ./e2e/bench [-rounds 3] [-only REGEXP] [-bin FILE] [-env NAME=value]... [-peers]
//
// This process is both the upstream and the clients. Each measurement starts a fresh proxy between them, and counts
// only if every answer was right. Start reading at figures.go. With -peers the upstream is real vLLM, and the others
// are LiteLLM, SMG and Forge: that is peers.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxRounds = 25
	timeLimit = 3 * time.Minute // for one figure of one proxy in one round
)

type options struct {
	binary string
	env    []string // added to toolmend's environment
	rounds int
	only   *regexp.Regexp
	peers  bool

	root, workDir string
}

func main() {
	var err error
	if len(os.Args) == 4 && os.Args[1] == reverseProxyCommand {
		err = serveReverseProxy(os.Args[2], os.Args[3])
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, parseFlags())
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() *options {
	o := &options{only: regexp.MustCompile("")}
	flag.StringVar(&o.binary, "bin", "", "the toolmend `file` to measure, instead of one built from this tree")
	flag.IntVar(&o.rounds, "rounds", 3, "how often each figure is measured; the table has the medians")
	flag.Func("only", "measure only the figures whose name matches this `regexp`", func(s string) (err error) {
		o.only, err = regexp.Compile("(?i)" + s)
		return err
	})
	flag.Func("env", "a `NAME=value` for toolmend, such as ARGUMENTS=whole or GOMAXPROCS=1; may be repeated", o.addSetting)
	flag.BoolVar(&o.peers, "peers", false, "instead of the figures, compare with LiteLLM, SMG and Forge in front of real vLLM; needs micromamba")
	flag.Parse()
	return o
}

// addSetting supplies the prefix TOOLMEND_, except to the Go runtime's variables.
func (o *options) addSetting(s string) error {
	name, value, found := strings.Cut(s, "=")
	name = strings.ToUpper(strings.TrimSpace(name))
	if !found || name == "" {
		return errors.New("want NAME=value")
	}
	if !strings.HasPrefix(name, "GO") && !strings.HasPrefix(name, "TOOLMEND_") {
		name = "TOOLMEND_" + name
	}
	o.env = append(o.env, name+"="+strings.TrimSpace(value))
	return nil
}

func run(ctx context.Context, o *options) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	}
	if o.rounds < 1 || o.rounds > maxRounds {
		return fmt.Errorf("-rounds %d: want 1 to %d", o.rounds, maxRounds)
	}
	if o.peers && o.only.String() != "" {
		return errors.New("-only does not apply to -peers")
	}
	descriptors, err := raiseDescriptorLimit()
	if err != nil {
		return err
	}
	chosen, err := choose(figures(descriptors), o.only)
	if err != nil {
		return err
	}
	if o.workDir, err = os.MkdirTemp("", "toolmend-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(o.workDir)
	if o.binary == "" {
		o.binary = filepath.Join(o.workDir, "toolmend")
		if err := build(ctx, o.binary); err != nil {
			return err
		}
	}
	if o.peers {
		return comparePeers(ctx, os.Stdout, o)
	}
	setup, err := describeSetup(ctx, o, slices.ContainsFunc(chosen, func(f figure) bool { return f.compared }))
	if err != nil {
		return err
	}
	results := measureAll(ctx, o, chosen)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return report(os.Stdout, results, setup)
}

func choose(all []figure, only *regexp.Regexp) ([]figure, error) {
	var chosen []figure
	var names []string
	for _, f := range all {
		names = append(names, f.name)
		if only.MatchString(f.name) {
			chosen = append(chosen, f)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("-only matches none of %s", strings.Join(names, ", "))
	}
	return chosen, nil
}

// build links statically, as the image does.
func build(ctx context.Context, file string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", file, "github.com/toolmend/toolmend")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building toolmend (run this in its repository, or give -bin): %w\n%s", err, out)
	}
	return nil
}

// measureAll interleaves the proxies and rotates their order, so that a machine's drift falls on all alike.
// A figure that fails is left out of later rounds.
func measureAll(ctx context.Context, o *options, chosen []figure) []result {
	results := make([]result, len(chosen))
	for round := range o.rounds {
		for i, f := range chosen {
			r, proxies := &results[i], f.proxies()
			r.figure = f
			for place := 0; place < len(proxies) && r.err == nil && ctx.Err() == nil; place++ {
				p := proxies[(place+round)%len(proxies)]
				values, err := measure(ctx, o, f, p)
				if err != nil {
					r.err = fmt.Errorf("%s through %s: %w", f.name, p, err)
					break
				}
				r.rounds[p] = append(r.rounds[p], values)
				fmt.Fprintf(os.Stderr, "round %d of %d: %s through %s: %.2f\n", round+1, o.rounds, f.name, p, values)
			}
		}
	}
	return results
}

// measure takes one figure of one proxy, with an upstream, a process and connections of its own.
func measure(ctx context.Context, o *options, f figure, p proxy) ([]float64, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("not done after %v", timeLimit))
	defer cancel()
	up := startUpstream(f.recipe)
	defer up.stop()
	child, err := p.start(ctx, o, up.server.URL, f.settings)
	if err != nil {
		return nil, err
	}
	r := newRig(p, child, up)
	values, err := f.measure(ctx, r)
	child.stop()
	r.client.CloseIdleConnections()
	if err = errors.Join(err, child.err); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, child.lastWords())
	}
	return values, nil
}
