package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/e2e/peers"
)

func (o *options) addPeers(value string) error {
	on, err := strconv.ParseBool(value)
	if on && o.peers == nil {
		client.Transport = peers.Keyed{RoundTripper: client.Transport}
		for _, p := range peers.All {
			o.peers = append(o.peers, p.Name)
		}
	}
	return err
}

func (o *options) serveScript() string {
	if o.peers != nil {
		return peers.Serve(o.root)
	}
	return filepath.Join(o.root, "e2e", "servers", "serve.sh")
}

// startProxy starts what a path is named after: a peer, or a mode of toolmend.
func startProxy(o *options, path string, m model) (url string, stop func(), err error) {
	peer, isPeer := peers.Named(path)
	if !isPeer {
		return startToolmend(o.binary, m, "", modeSetting(path)...)
	}
	listen, errListen := freeAddr()
	spare, errSpare := freeAddr()
	home, errHome := os.MkdirTemp("", "peer")
	if err := cmp.Or(errListen, errSpare, errHome); err != nil {
		return "", nil, err
	}
	cmd, err := peer.Command(o.root, home, listen, spare, peers.VLLM{URL: m.url, Name: m.name})
	if err != nil {
		return "", nil, err
	}
	stop, err = startProcess(cmd, "http://"+listen+peer.Ready)
	return "http://" + listen, stop, err
}

// printPeers prints a Markdown table that sets the peers beside the server alone and toolmend's defaults.
func printPeers(w io.Writer, names []string, results []result) {
	paths := append([]string{alone, defaultMode}, names...)
	fmt.Fprintf(w, "\n| | vLLM alone | toolmend | %s |\n|---|%s\n", strings.Join(names, " | "), strings.Repeat("--:|", len(paths)))
	row := func(label string, cell func(tally) int) {
		fmt.Fprintf(w, "| %s |", label)
		for _, path := range paths {
			fmt.Fprintf(w, " %d |", cell(count(results, path)))
		}
		fmt.Fprintln(w)
	}
	all := count(results, alone)
	row(fmt.Sprintf("Right calls, of %d cases", total(all.cases)), func(t tally) int { return t.cases[right] + t.cases[textWrong] })
	row("With the right text too", func(t tally) int { return t.cases[right] })
	row("Silently wrong call", func(t tally) int { return t.cases[wrong] })
	row(fmt.Sprintf("The same, of %d cut calls", total(all.cuts)), func(t tally) int { return t.cuts[wrong] })
}
