// Package budget bounds the memory that requests make toolmend hold.
package budget

import (
	"container/list"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/toolmend/toolmend/config"
)

// A Budget is the bytes that all bodies and held calls may take together. Past it, the bodies that are kept for
// retries are given up, oldest first, and then new requests are refused.
type Budget struct {
	Limit int64
	Used  atomic.Int64

	mu   sync.Mutex
	kept list.List // of *body
}

// New returns a budget of the given size, or for 0 of half the memory that the process may use.
func New(setting config.Bytes) *Budget {
	if setting > 0 {
		return &Budget{Limit: int64(setting)}
	}
	memory, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		memory = 2 << 30
	}
	return &Budget{Limit: int64(memory / 2)}
}

// Charge adds bytes that are in use already, or takes them off, and reports whether the budget still holds.
func (b *Budget) Charge(n int) bool {
	if b.Used.Add(int64(n)) <= b.Limit || n < 0 {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.Used.Load() > b.Limit && b.kept.Len() > 0 {
		oldest := b.kept.Remove(b.kept.Front()).(*Body)
		oldest.place = nil
		oldest.release()
	}
	return b.Used.Load() <= b.Limit
}

// A Body is a request's bytes, charged to the budget. Between Keep and Take, the budget may free it.
type Body struct {
	Bytes  []byte
	Budget *Budget
	kept   bool          // between Keep and Take; only the request reads it
	place  *list.Element // among the kept bodies, under the budget's lock
}

// Grow makes room for size bytes in all, or reports that the budget has none.
func (b *Body) Grow(size int) bool {
	size, class := sizeClass(size)
	if int64(size) > b.Budget.Limit { // giving up the kept bodies would be in vain
		return false
	}
	if !b.Budget.Charge(size) {
		b.Budget.Charge(-size)
		return false
	}
	var larger []byte
	if class < len(bodyPools) {
		if pooled, ok := bodyPools[class].Get().(*[]byte); ok {
			larger = (*pooled)[:0]
		}
	}
	if larger == nil {
		larger = make([]byte, 0, size)
	}
	larger = append(larger, b.Bytes...)
	b.Free()
	b.Bytes = larger
	return true
}

// Replace frees the body and takes over other bytes.
func (b *Body) Replace(other []byte) {
	b.Free()
	b.Bytes = other
	b.Budget.Charge(cap(other))
}

// Free gives the bytes back, kept or not.
func (b *Body) Free() {
	b.Take()
	b.release()
}

func (b *Body) release() {
	if b.Bytes == nil {
		return
	}
	b.Budget.Used.Add(-int64(cap(b.Bytes)))
	if size, class := sizeClass(cap(b.Bytes)); size == cap(b.Bytes) && class < len(bodyPools) {
		bodyPools[class].Put(new(b.Bytes))
	}
	b.Bytes = nil
}

// Keep sets the body aside for a retry.
func (b *Body) Keep() {
	b.Budget.mu.Lock()
	defer b.Budget.mu.Unlock()
	b.kept, b.place = true, b.Budget.kept.PushBack(b)
}

// Kept reports whether the body has been set aside, and not taken back.
func (b *Body) Kept() bool { return b.kept }

// Take returns a kept body to its request, and reports whether it is still there.
func (b *Body) Take() bool {
	if !b.kept {
		return false
	}
	b.kept = false
	b.Budget.mu.Lock()
	defer b.Budget.mu.Unlock()
	if b.place != nil {
		b.Budget.kept.Remove(b.place)
		b.place = nil
	}
	return b.Bytes != nil
}

// bodyPools hold buffers from 1 KiB to 2 MiB, so that a stream of long prompts makes no garbage.
var bodyPools [45]sync.Pool

// sizeClass rounds a size up to one of four steps between two powers of two.
func sizeClass(size int) (rounded, class int) {
	size = max(size, 1<<10) - 1
	shift := bits.Len(uint(size)) - 3
	steps := size>>shift + 1
	return steps << shift, 4*(shift-8) + steps - 4
}
