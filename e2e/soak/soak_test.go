//go:build soak

// Package soak holds the built binary under many streams, bad clients, bad upstreams and clients that want all the
// memory, on loopback only:
//
//	go test -v -tags soak ./e2e/soak [-duration 20s] [-streams 200] [-race-proxy]
package soak

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	duration  = flag.Duration("duration", 90*time.Second, "how long to start new requests, at least")
	streams   = flag.Int("streams", 1000, "how many streams must be open at once")
	raceProxy = flag.Bool("race-proxy", false, "build toolmend with the race detector")
)

const (
	clientTimeout = 3 * time.Second  // toolmend's patience with a stalled client
	patience      = 60 * time.Second // the test's with anything

	// The runtime keeps a record of every goroutine it ever ran at once, and tables do not shrink.
	heapAllowance = 8 << 20
)

func TestSoak(t *testing.T) {
	backends := startBackends(t)
	p := startProxy(t, backends)
	start := p.figures(t)

	// The streams go on until the time is up and every wave has been sent.
	began := time.Now()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var (
		wg       sync.WaitGroup
		ids      atomic.Int64
		results  = tally{counts: map[behaviour]*[outcomes]int{}}
		restarts int
	)
	// Some clients are always between two streams.
	for worker := range *streams * 6 / 5 {
		wg.Go(func() {
			c := newClient(p.address)
			defer c.http.CloseIdleConnections()
			random := rand.New(rand.NewPCG(1, uint64(worker)))
			for sleep(ctx, time.Duration(random.Int64N(int64(3*time.Second)))); ctx.Err() == nil; {
				j := newJob(ids.Add(1), backends, random)
				outcome, why := c.run(t.Context(), j)
				results.add(t, j, outcome, why)
				if outcome == failed {
					sleep(ctx, 500*time.Millisecond)
				}
			}
		})
	}
	wg.Go(func() {
		for ; sleep(ctx, *duration/time.Duration(len(backends)+1)) && restarts < len(backends); restarts++ {
			backends[restarts].restart(t)
		}
	})
	wg.Go(func() { attack(ctx, t, p, func() { time.AfterFunc(*duration-time.Since(began), stop) }) })
	peak := p.watch(ctx, t)
	lasted := time.Since(began).Round(time.Second)
	wg.Wait()

	end := settle(t, p, backends, start)
	results.report(t)
	t.Logf("%d requests in %s, %d upstream restarts", ids.Load(), lasted, restarts)
	t.Logf("%-36s %12s %12s %12s", "", "start", "peak", "end")
	for _, name := range watched {
		t.Logf("%-36s %12.0f %12.0f %12.0f", name, start[name], peak[name], end[name])
	}
	if peak[openStreams] < float64(*streams) {
		t.Errorf("only %.0f streams were open at once", peak[openStreams])
	}
	t.Logf("peak memory %d MiB, of %d allowed", p.peakMiB(t), boundMiB)
	if p.peakMiB(t) > boundMiB && !*raceProxy {
		t.Error("the peak memory is over the bound")
	}
	if end[overloads] == 0 {
		t.Error("the budget was never full")
	}
	if end[panics] > 0 {
		t.Errorf("%.0f requests panicked", end[panics])
	}
	p.stop(t)
}

// settle waits until toolmend is back where it started, and has let go of every upstream request.
func settle(t *testing.T, p *proxy, backends []*backend, start figures) figures {
	allowance := figures{goroutines: 0, descriptors: 0, budget: 0, openStreams: 0, openRequests: 0, heap: heapAllowance}
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		now := p.figures(t)
		var left []string
		for name, extra := range allowance {
			if now[name] > start[name]+extra {
				left = append(left, fmt.Sprintf("%s is %.0f, from %.0f", name, now[name], start[name]))
			}
		}
		for _, b := range backends {
			if n := b.open.Load(); n > 0 {
				left = append(left, fmt.Sprintf("%s still serves %d requests", b.Name, n))
			}
		}
		if left == nil {
			return now
		}
		if time.Now().After(deadline) {
			t.Errorf("after %s of rest: %q\n%s", patience, left, p.get(t, "/debug/pprof/goroutine?debug=1"))
			return now
		}
	}
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A tally counts outcomes by behaviour.
type tally struct {
	mu     sync.Mutex
	counts map[behaviour]*[outcomes]int
}

func (y *tally) add(t *testing.T, j job, o outcome, why error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.counts[j.behaviour] == nil {
		y.counts[j.behaviour] = new([outcomes]int)
	}
	if y.counts[j.behaviour][o]++; o == wrong && y.counts[j.behaviour][o] <= 5 {
		t.Errorf("%q to %s (%s) at %s: %v", j.prompt(), j.backend.Name, j.backend.mode, j.api.path, why)
	}
}

func (y *tally) report(t *testing.T) {
	t.Logf("%-20s %10s %10s %10s %10s", "behaviour", "right call", "error", "abandoned", "WRONG")
	for _, b := range slices.Sorted(maps.Keys(y.counts)) {
		n := y.counts[b]
		t.Logf("%-20s %10d %10d %10d %10d", b, n[right], n[failed], n[abandoned], n[wrong])
	}
	for _, share := range mix {
		if y.counts[share.behaviour] == nil {
			t.Errorf("the run was too short to include %q", share.behaviour)
		}
	}
}
