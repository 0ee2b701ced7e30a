package budget

import (
	"container/list"
	"math/bits"
	"sync"
)

// A Body is a request's bytes, charged to an account. Between Keep and Take they are charged to the budget alone,
// which may free them.
type Body struct {
	Bytes   []byte
	Account *Account
	kept    bool          // between Keep and Take; only the request reads it
	place   *list.Element // among the kept bodies, under the budget's lock
}

// Grow makes room for size bytes in all, or reports that the budget has none.
func (b *Body) Grow(size int) bool {
	size, class := sizeClass(size)
	if !(&Charge{Account: b.Account}).Set(size) { // Free gives it back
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

// Replace frees the body and takes over other bytes, for which room has been reserved.
func (b *Body) Replace(other []byte) {
	b.Free()
	b.Bytes = other
	b.Account.add(cap(other))
}

// Free gives the bytes back, kept or not.
func (b *Body) Free() {
	b.Take()
	b.Account.add(-cap(b.Bytes))
	b.recycle()
}

func (b *Body) recycle() {
	if size, class := sizeClass(cap(b.Bytes)); size == cap(b.Bytes) && class < len(bodyPools) {
		bodyPools[class].Put(new(b.Bytes))
	}
	b.Bytes = nil
}

// Keep sets the body aside for a retry.
func (b *Body) Keep() {
	budget := b.Account.budget
	b.Account.size.Add(-int64(cap(b.Bytes)))
	budget.mu.Lock()
	defer budget.mu.Unlock()
	b.kept, b.place = true, budget.kept.PushBack(b)
}

// Kept reports whether the body has been set aside, and not taken back.
func (b *Body) Kept() bool { return b.kept }

// giveUp frees a kept body, under the budget's lock.
func (b *Body) giveUp() {
	budget := b.Account.budget
	budget.kept.Remove(b.place)
	budget.Used.Add(-int64(cap(b.Bytes)))
	b.recycle()
}

// Take returns a kept body to its request, and reports whether it is still there.
func (b *Body) Take() bool {
	if !b.kept {
		return false
	}
	budget := b.Account.budget
	budget.mu.Lock()
	defer budget.mu.Unlock()
	budget.kept.Remove(b.place) // which does nothing a second time
	b.kept, b.place = false, nil
	b.Account.size.Add(int64(cap(b.Bytes)))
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
