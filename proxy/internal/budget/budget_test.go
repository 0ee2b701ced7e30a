package budget

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"
)

func TestBudgetIsNeverZeroByDefault(t *testing.T) {
	if limit := New(0).Limit; limit < 1<<20 {
		t.Errorf("the limit is %d", limit)
	}
}

func TestSizeClassesWasteAtMostAQuarter(t *testing.T) {
	sizes := map[int]int{}
	for size := 1; size < 8<<20; size += 1 + size/97 {
		rounded, class := sizeClass(size)
		if again, _ := sizeClass(rounded); rounded < size || rounded > max(size+size/4+1, 1<<10) || again != rounded || class < 0 {
			t.Fatalf("%d becomes %d in class %d, and that becomes %d", size, rounded, class, again)
		}
		if other, ok := sizes[class]; ok && other != rounded {
			t.Fatalf("class %d has buffers of %d and of %d bytes", class, other, rounded)
		}
		sizes[class] = rounded
	}
}

// A holder is a connection that lets go at once when it is evicted.
type holder struct {
	Charge
	evicted atomic.Bool
}

func hold(t *testing.T, b *Budget, size int, waited time.Duration) *holder {
	h := new(holder)
	h.Account = b.Open(func() { h.evicted.Store(true); h.Set(0) })
	if !h.Set(size) {
		t.Fatalf("no room for %d bytes", size)
	}
	if waited > 0 {
		h.Account.waitingSince.Store(int64(now() - waited))
	}
	return h
}

func TestWhoGivesWay(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		each, wanted int
		waited       time.Duration
		granted      bool
	}{
		"nobody who works, to an equal":     {2 * mib, 2 * mib, 0, false},
		"nobody who works, to a small one":  {small, small, 0, false},
		"a much larger one that works":      {7 * mib, mib, 0, true},
		"a slow one, to a smaller":          {2 * mib, mib, 2 * pause, true},
		"no slow one, to an equal":          {2 * mib, 2 * mib, 2 * pause, false},
		"slow ones of any size, to a small": {16 << 10, small, 2 * pause, true},
		"stalled ones, to a larger":         {mib, 4 * mib, 2 * stall, true},
		"nobody, in vain":                   {mib, 30 * mib, 2 * stall, false},
	} {
		b := New(32 * mib)
		var holders []*holder
		for range b.ceiling(int64(c.each)) / int64(c.each) {
			holders = append(holders, hold(t, b, c.each, c.waited))
		}
		granted := hold(t, b, 0, 0).Set(c.wanted)
		evicted := 0
		for _, h := range holders {
			if h.evicted.Load() {
				evicted += c.each
			}
		}
		if granted != c.granted || granted != (evicted > 0) || evicted > c.wanted+max(c.each, int(b.Limit/128)) {
			t.Errorf("%s: granted %v, with %d bytes evicted", name, granted, evicted)
		}
	}
}

func TestTheLastOfTheBudgetIsForSmallRequestsAndThenForThoseUnderWay(t *testing.T) {
	b := New(32 << 20)
	count := func(take func(*holder) bool) (n int) {
		for take(hold(t, b, 0, 0)) {
			n++
		}
		return n
	}
	large := count(func(h *holder) bool { return h.Set(2 * small) })
	begun := count(func(h *holder) bool { return h.Begin(small) })
	grown := count(func(h *holder) bool { return h.Set(small) })
	if large != 56 || begun != 8 || grown != 8 {
		t.Errorf("%d large, %d begun and %d grown", large, begun, grown)
	}
}

func TestUnchargedMemoryStopsLargeChargesUntilItIsFree(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	t.Setenv("GOMEMLIMIT", "")
	b := New(8 << 20)
	b.BoundProcess()
	if limit := debug.SetMemoryLimit(-1); limit > 12<<20+64<<20 {
		t.Errorf("the runtime's limit is %d", limit)
	}
	h, forgotten := hold(t, b, 0, 0), make([]byte, 32<<20)
	runtime.GC()
	if h.Set(1<<20) || !h.Set(small) {
		t.Error("want a large charge refused, and a small one granted")
	}
	runtime.KeepAlive(forgotten)
	for deadline := time.Now().Add(20 * time.Second); !h.Set(1 << 20); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("large charges stay refused")
		}
	}
}

func TestATinyRequestOutwaitsClientsThatHaveJustPaused(t *testing.T) {
	b := New(1 << 20)
	for range 8 {
		hold(t, b, 128<<10, time.Nanosecond)
	}
	hold(t, b, tiny, 0)
}

func TestUnfinishedHeadsLeaveRoomForARequestToBegin(t *testing.T) {
	b := New(32 << 20)
	var heads []*holder
	for grew := true; grew; {
		h := hold(t, b, 0, 0)
		h.Account.Wait(true)
		h.Account.waitingSince.Add(int64(time.Hour)) // still arriving, so it does not give way
		grew, heads = h.Set(64<<10), append(heads, h)
	}
	request := heads[0]
	request.Account.Resume()
	if !request.Begin(tiny) || !request.Set(small) {
		t.Errorf("no room for a request beside %d heads", len(heads))
	}
}
