package cores

import "testing"

func TestGovernorGrowsAtOnceAndShrinksAfterACalm(t *testing.T) {
	const calmIntervals = int(calm / interval)
	var g governor
	for i, step := range []struct {
		load      float64
		intervals int
		all       bool
		changes   int
	}{
		{0.6, 100, false, 0},
		{0.8, 1, true, 1},
		{0.5, 100, true, 0},
		{0.1, calmIntervals - 1, true, 0},
		{0.5, 1, true, 0},
		{0.1, calmIntervals - 1, true, 0},
		{0.1, 1, false, 1},
	} {
		changes := 0
		for range step.intervals {
			if g.observe(step.load) {
				changes++
			}
		}
		if g.all != step.all || changes != step.changes {
			t.Fatalf("step %d: all cores %t after %d changes, want %t after %d", i, g.all, changes, step.all, step.changes)
		}
	}
}
