package proxy

import (
	"container/list"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/toolmend/toolmend/config"
)

// A budget is the bytes that all bodies and held calls may take together. Past it, the bodies that are kept for
// retries are given up, oldest first, and then new requests are refused.
type budget struct {
	limit int64
	used  atomic.Int64

	mu   sync.Mutex
	kept list.List // of *body
}

func newBudget(setting config.Bytes) *budget {
	if setting > 0 {
		return &budget{limit: int64(setting)}
	}
	memory, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		memory = 2 << 30
	}
	return &budget{limit: int64(memory / 2)}
}

// charge adds bytes that are in use already, or takes them off, and reports whether the budget still holds.
func (b *budget) charge(n int) bool {
	if b.used.Add(int64(n)) <= b.limit || n < 0 {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.used.Load() > b.limit && b.kept.Len() > 0 {
		oldest := b.kept.Remove(b.kept.Front()).(*body)
		oldest.place = nil
		oldest.free()
	}
	return b.used.Load() <= b.limit
}

// A body is a request's bytes, charged to the budget. Between keep and take, the budget may free it.
type body struct {
	bytes  []byte
	budget *budget
	place  *list.Element
}

// grow makes room for size bytes in all, or reports that the budget has none.
func (b *body) grow(size int) bool {
	size, class := sizeClass(size)
	if int64(size) > b.budget.limit { // giving up the kept bodies would be in vain
		return false
	}
	if !b.budget.charge(size) {
		b.budget.charge(-size)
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
	larger = append(larger, b.bytes...)
	b.free()
	b.bytes = larger
	return true
}

// replace frees the body and takes over other bytes.
func (b *body) replace(other []byte) {
	b.free()
	b.bytes = other
	b.budget.charge(cap(other))
}

func (b *body) free() {
	if b.bytes == nil {
		return
	}
	b.budget.used.Add(-int64(cap(b.bytes)))
	if size, class := sizeClass(cap(b.bytes)); size == cap(b.bytes) && class < len(bodyPools) {
		bodyPools[class].Put(new(b.bytes))
	}
	b.bytes = nil
}

// keep sets the body aside for a retry.
func (b *body) keep() {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	b.place = b.budget.kept.PushBack(b)
}

// take returns the body to its request, and reports whether it is still there.
func (b *body) take() bool {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	if b.place != nil {
		b.budget.kept.Remove(b.place)
		b.place = nil
	}
	return b.bytes != nil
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
