//go:build linux

package main

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A result is what the rounds gave for one figure.
type result struct {
	figure
	rounds [proxyCount][][]float64 // by proxy, round and row
	err    error
}

// report prints the table, and returns the failures in it.
func report(w io.Writer, results []result, setup []string) error {
	var errs []error
	fmt.Fprintf(w, "| Name | Figure | %s | %s | %s |\n|---|---|--:|--:|--:|\n", toolmend, nginx, reverseProxy)
	for _, r := range results {
		for row, label := range r.rows {
			fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", r.name, label, r.cell(toolmend, row), r.cell(nginx, row), r.cell(reverseProxy, row))
		}
		if r.note != "" {
			setup = append(setup, r.note)
		}
		errs = append(errs, r.err)
	}
	fmt.Fprintf(w, "\n- %s\n", strings.Join(setup, "\n- "))
	return errors.Join(errs...)
}

// cell is the median over the rounds, with the median of each round's ratio to nginx.
func (r *result) cell(p proxy, row int) string {
	if !slices.Contains(r.proxies(), p) {
		return ""
	}
	if r.err != nil {
		return "failed"
	}
	var values, ratios []float64
	for round, rows := range r.rounds[p] {
		values = append(values, rows[row])
		if r.compared && p != nginx {
			ratios = append(ratios, rows[row]/r.rounds[nginx][round][row])
		}
	}
	if ratios == nil {
		return number(quantile(values, 0.5))
	}
	return fmt.Sprintf("%s (%.2f×)", number(quantile(values, 0.5)), quantile(ratios, 0.5))
}

// quantile interpolates between the two nearest values, of which there must be at least one.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	i := int(at)
	return sorted[i] + (at-float64(i))*(sorted[min(i+1, len(sorted)-1)]-sorted[i])
}

func number(v float64) string {
	switch {
	case v < 10:
		return fmt.Sprintf("%.2f", v)
	case v < 100:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.0f", v)
}

// describeSetup names the machine and the programs, and fails if one of them is missing.
func describeSetup(ctx context.Context, o *options, withNginx bool) ([]string, error) {
	info, err := buildinfo.ReadFile(o.binary)
	if err != nil {
		return nil, fmt.Errorf("-bin: %w", err)
	}
	kernel, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		return nil, err
	}
	memory, _ := procField("/proc/meminfo", "MemTotal")
	kib, _ := strconv.ParseFloat(strings.TrimSuffix(memory, " kB"), 64)
	processor, _ := procField("/proc/cpuinfo", "model name") // most arm64 kernels have none
	lines := []string{
		fmt.Sprintf("Medians; rounds: %d.", o.rounds),
		fmt.Sprintf("Hardware: %s, %d CPUs, %.0f GiB, shared by the proxy, the upstream and the clients.",
			cmp.Or(processor, runtime.GOARCH), runtime.NumCPU(), kib/(1<<20)),
		fmt.Sprintf("Linux %s on %s. toolmend %s, built with %s.", strings.TrimSpace(string(kernel)), runtime.GOARCH, info.Main.Version, info.GoVersion),
	}
	if len(o.env) > 0 {
		lines = append(lines, "Added settings: `"+strings.Join(o.env, " ")+"`.")
	}
	if !withNginx {
		return lines, nil
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	version, err := exec.CommandContext(ctx, "nginx", "-v").CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("these figures need nginx on PATH (Debian's nginx-light puts it in /usr/sbin): %w", err)
	}
	return append(lines, fmt.Sprintf("Baselines: %s, and %s of %s. In brackets is the ratio to nginx.",
		strings.TrimSpace(strings.TrimPrefix(string(version), "nginx version:")), reverseProxy, runtime.Version())), nil
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
