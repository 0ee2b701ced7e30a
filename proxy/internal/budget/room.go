package budget

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A client counts as slow after pause, and as stalled after stall.
	pause, stall = 100 * time.Millisecond, 5 * time.Second
	// evictionTime is how long a charge waits for the accounts that give way to it.
	evictionTime = 500 * time.Millisecond
)

func (a *Account) waited(at time.Duration) time.Duration {
	if since := a.waitingSince.Load(); since != 0 {
		return at - time.Duration(since)
	}
	return 0
}

// yieldsTo reports whether the account gives way to one that wants to have the size. No two give way to each other
// while both make progress.
func (a *Account) yieldsTo(size int64, at time.Duration) bool {
	waited, own := a.waited(at), a.size.Load()
	if waited >= pause && (size <= small || own > size) {
		return true
	}
	return waited >= stall || own > 4*max(size, small)
}

// makeRoom sets about bringing the bytes in use down to most, for an account that wants to have the size. It reports
// false, and evicts nobody, if that cannot be done.
func (b *Budget) makeRoom(a *Account, size, most int64) bool {
	b.mu.Lock()
	for b.Used.Load() > most && b.kept.Len() > 0 {
		b.kept.Front().Value.(*Body).giveUp()
	}
	for _, c := range b.caches {
		c.shed(int(b.Used.Load() - most))
	}
	lack := b.Used.Load() - most
	ok := lack <= 0 || !a.evicted && b.evictFor(a, size, lack)
	b.mu.Unlock()
	if ok && lack > 0 {
		time.Sleep(2 * time.Millisecond) // the evicted let go on their own goroutines
	}
	return ok
}

// A candidate is an account with its rank, which must not change during a sort.
type candidate struct {
	*Account
	rank int64
}

func highestFirst(a, b candidate) int { return cmp.Compare(b.rank, a.rank) }

// evictFor evicts the largest accounts that yield, until they cover the lack.
func (b *Budget) evictFor(a *Account, size, lack int64) bool {
	var yielding []candidate
	var total int64
	for e, at := b.accounts.Front(), now(); e != nil; e = e.Next() {
		if other := e.Value.(*Account); other.evicted {
			lack -= other.size.Load()
		} else if other != a && other.yieldsTo(size, at) {
			yielding, total = append(yielding, candidate{other, other.size.Load()}), total+other.size.Load()
		}
	}
	if lack <= 0 || total < lack {
		return lack <= 0
	}
	slices.SortStableFunc(yielding, highestFirst)
	lack += b.Limit / 256 // so that a flood of connections does not cost a search each
	for i := 0; i < len(yielding) && lack > 0; i++ {
		yielding[i].evicted = true
		yielding[i].evict()
		lack -= yielding[i].rank
	}
	return true
}

// EvictIdle frees a few descriptors: those that have waited longest for a request, or else for a stalled client.
func (b *Budget) EvictIdle() {
	b.mu.Lock()
	defer b.mu.Unlock()
	var idle, stalled []candidate
	for e, at := b.accounts.Front(), now(); e != nil; e = e.Next() {
		a := e.Value.(*Account)
		if waited := a.waited(at); !a.evicted && a.idle.Load() && waited >= pause {
			idle = append(idle, candidate{a, int64(waited)})
		} else if !a.evicted && waited >= stall {
			stalled = append(stalled, candidate{a, int64(waited)})
		}
	}
	chosen := idle
	if chosen == nil {
		chosen = stalled
	}
	slices.SortFunc(chosen, highestFirst)
	for _, a := range chosen[:min(len(chosen), 4+b.accounts.Len()/128)] {
		a.evicted = true
		a.evict()
	}
}

// tiny is the most that a connection holds with a short request.
const tiny = 48 << 10

// bides lets an account that wants to be tiny wait and try again: clients that have only just paused, as in a flood
// that is still arriving, do not give way yet.
func bides(size int64) bool {
	if size <= tiny {
		time.Sleep(pause / 3)
	}
	return size <= tiny
}
