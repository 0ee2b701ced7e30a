// Package cores runs the process on one core for as long as one is enough. At a model's pace the proxy sleeps
// between chunks, and with more cores Go wakes a second thread for most of them, which finds nothing to do.
// The runtime and automaxprocs follow only the CPU limit, not the load.
package cores

import (
	"context"
	"runtime"
	"time"
)

const (
	interval = 250 * time.Millisecond
	// The load, in cores, above which all are used, and below which one is again once it has been so for calm.
	busy, quiet = 0.7, 0.4
	calm        = 10 * time.Second
)

// A governor decides from the load whether to use all cores.
type governor struct {
	all      bool
	quietFor time.Duration
}

// observe takes the load of one interval, and reports whether the decision has changed.
func (g *governor) observe(load float64) bool {
	g.quietFor += interval
	if load >= quiet {
		g.quietFor = 0
	}
	was := g.all
	g.all = load > busy || g.all && g.quietFor < calm
	return g.all != was
}

// Govern sets GOMAXPROCS by the process's load until ctx ends.
func Govern(ctx context.Context) {
	runtime.GOMAXPROCS(1)
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var g governor
	for at, used := time.Now(), cpuTime(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now, total := time.Now(), cpuTime()
		switch changed := g.observe(float64(total-used) / float64(now.Sub(at))); {
		case changed && g.all:
			runtime.SetDefaultGOMAXPROCS()
		case changed:
			runtime.GOMAXPROCS(1)
		}
		at, used = now, total
	}
}
