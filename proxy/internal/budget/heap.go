package budget

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// BoundProcess keeps the whole process within the budget × 1.5 + 64 MiB. It has the collector work before garbage
// fills that, unless GOMEMLIMIT says otherwise. And it checks the charges against the heap: while more is in use
// than they explain, no account grows large, so memory that nobody has charged is bounded too.
func (b *Budget) BoundProcess() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), b.Limit+b.Limit/4+32<<20))
	}
	b.heap.Store(&heapWatch{most: uint64(b.Limit + b.Limit/8 + 16<<20)})
}

type heapWatch struct {
	most      uint64
	collected atomic.Int64 // when it last had the collector run, on the clock of now
}

// overgrown reports whether the heap and the stacks were too large at the last collection.
func (w *heapWatch) overgrown() bool {
	if w == nil || inUse() <= w.most {
		return false
	}
	// Refusals allocate little, so the figure might stand for minutes after the memory is free.
	last := w.collected.Load()
	if now()-time.Duration(last) > pause && w.collected.CompareAndSwap(last, int64(now())) {
		runtime.GC()
	}
	return inUse() > w.most
}

func inUse() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}
