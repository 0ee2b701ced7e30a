//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
	"github.com/toolmend/toolmend/e2e/peers"
)

const (
	peerFamily     = "qwen3" // its vocabulary has its real size, and vLLM streams its arguments
	peerStartLimit = 2 * time.Minute
)

// A contender is one column of the table: a way to the same real vLLM.
type contender struct {
	name   string
	rig    *rig
	direct bool // there is no proxy, and so no process to measure
	rounds []sample
}

func newContender(name string, child *process) *contender {
	r := newRig(toolmend, child, nil)
	r.client.Transport = peers.Keyed{RoundTripper: r.client.Transport}
	return &contender{name: name, rig: r, direct: child.cmd == nil}
}

// comparePeers prints what vLLM costs alone, behind toolmend's defaults and behind each peer. The proxies run
// throughout and take turns under the load.
func comparePeers(ctx context.Context, w io.Writer, o *options) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return fmt.Errorf("-peers must run in toolmend's repository: %w", err)
	}
	o.root = strings.TrimSpace(string(root))
	server, err := scripted.Start(peers.Serve(o.root), os.Stderr, "vllm", "--family", peerFamily)
	if err != nil {
		return err
	}
	defer server.Stop()
	m := server.Models[peerFamily]
	all, err := startContenders(ctx, o, m)
	defer stopContenders(all)
	if err != nil {
		return err
	}
	for _, c := range all {
		if _, err := c.play(ctx, m); err != nil { // at full speed, to warm up
			return c.failure(err)
		}
	}
	if err := vllmOf(m).Pace(tokenInterval); err != nil {
		return err
	}
	for round := range o.rounds {
		for place := range all {
			c := all[(place+round)%len(all)]
			s, err := c.measure(ctx, m)
			if err != nil {
				return c.failure(err)
			}
			c.rounds = append(c.rounds, s)
			fmt.Fprintf(os.Stderr, "round %d of %d: %s: %v\n", round+1, o.rounds, c.name, s)
		}
	}
	printContenders(w, all)
	return nil
}

func vllmOf(m scripted.Model) peers.VLLM { return peers.VLLM{URL: m.URL, Name: m.Name} }

// startContenders also returns, with an error, those that it has started.
func startContenders(ctx context.Context, o *options, m scripted.Model) ([]*contender, error) {
	all := []*contender{newContender("vLLM alone", &process{listen: strings.TrimPrefix(m.URL, "http://")})}
	child, err := toolmend.start(ctx, o, m.URL, nil)
	if err != nil {
		return all, err
	}
	c := newContender(toolmend.String(), child)
	all = append(all, c)
	if _, err := c.play(ctx, m); err != nil { // sets off the probes
		return all, c.failure(err)
	}
	if err := c.rig.awaitProbes(ctx); err != nil {
		return all, c.failure(err)
	}
	for _, p := range peers.All {
		child, err := startPeer(ctx, o, p, m)
		if err != nil {
			return all, fmt.Errorf("%s: %w", p.Name, err)
		}
		all = append(all, newContender(p.Name, child))
	}
	return all, nil
}

func startPeer(ctx context.Context, o *options, p peers.Peer, m scripted.Model) (*process, error) {
	listen, spare, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	cmd, err := p.Command(o.root, o.workDir, listen, spare, vllmOf(m))
	if err != nil {
		return nil, err
	}
	child := &process{listen: listen, ready: p.Ready}
	return child, child.start(ctx, cmd, peerStartLimit)
}

func stopContenders(all []*contender) {
	for _, c := range all {
		if !c.direct {
			c.rig.stop()
		}
	}
}

// failure stops the proxy, to add what it has printed.
func (c *contender) failure(err error) error {
	if !c.direct {
		c.rig.stop()
		err = errors.Join(err, errors.New(c.rig.lastWords()))
	}
	return fmt.Errorf("%s: %w", c.name, err)
}

// printContenders prints the medians of the rounds, and a dash where a figure does not apply.
func printContenders(w io.Writer, all []*contender) {
	var names []string
	for _, c := range all {
		names = append(names, c.name)
	}
	fmt.Fprintf(w, "| | %s |\n|---|%s\n", strings.Join(names, " | "), strings.Repeat("--:|", len(all)))
	for _, row := range sampleRows {
		fmt.Fprintf(w, "| %s |", row)
		for _, c := range all {
			var values []float64
			for _, s := range c.rounds {
				if value, applies := s[row]; applies {
					values = append(values, value)
				}
			}
			cell := "–"
			if values != nil {
				cell = fmt.Sprintf("%.*f", row.decimals(), quantile(values, 0.5))
			}
			fmt.Fprintf(w, " %s |", cell)
		}
		fmt.Fprintln(w)
	}
}
