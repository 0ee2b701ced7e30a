// Package budget bounds the memory that clients make toolmend hold. Each connection has an Account, and whatever
// grows on its behalf takes a Charge on it first. When the budget is full, the bodies that are kept for retries
// are given up, then caches (cache.go), then connections that hold more than their turn give way (room.go), and then the charge is refused.
package budget

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/toolmend/toolmend/config"
)

// A Budget is safe for concurrent use.
type Budget struct {
	Limit int64
	Used  atomic.Int64
	heap  atomic.Pointer[heapWatch] // nil until BoundProcess

	mu       sync.Mutex
	kept     list.List // of *Body, oldest first
	accounts list.List // of *Account
	caches   []*Cache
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

// small is the most that an ordinary request holds.
const small = 256 << 10

// How full each kind of charge may make the budget, lowest first; the rest is for small requests under way. Heads stop
// short of new requests, or a flood of unfinished ones would take all the room that is made for those.
func (b *Budget) largeCeiling() int64 { return b.Limit - b.Limit/8 }
func (b *Budget) headCeiling() int64  { return b.Limit - 3*(b.Limit/32) }
func (b *Budget) beginCeiling() int64 { return b.Limit - b.Limit/16 }

// ceiling is how full an account of the size may make the budget.
func (b *Budget) ceiling(size int64) int64 {
	if size <= small {
		return b.Limit
	}
	return b.largeCeiling()
}

// Fits reports whether a charge could ever be granted.
func (b *Budget) Fits(n int) bool { return int64(n) <= b.ceiling(int64(n)) }

// An Account is all that one connection holds.
type Account struct {
	budget *Budget
	evict  func()
	size   atomic.Int64
	// waitingSince is when toolmend began to wait for the client, on the clock of now, or 0 while it does not.
	waitingSince atomic.Int64
	idle         atomic.Bool // the wait is for a request

	// These two are under the budget's lock.
	place   *list.Element
	evicted bool
}

// Open opens an account. evict must end the connection soon, and not block. Any goroutine may call it.
func (b *Budget) Open(evict func()) *Account {
	a := &Account{budget: b, evict: evict}
	b.mu.Lock()
	defer b.mu.Unlock()
	a.place = b.accounts.PushBack(a)
	return a
}

// Close is called when the connection has ended. Each Charge is given back by its owner.
func (a *Account) Close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.budget.accounts.Remove(a.place)
}

var started = time.Now()

func now() time.Duration { return time.Since(started) }

// Wait says that toolmend waits for the client until Resume: if idle for a request, and else inside one.
func (a *Account) Wait(idle bool) {
	a.idle.Store(idle)
	a.waitingSince.Store(int64(now()))
}

// Resume ends the wait.
func (a *Account) Resume() {
	a.waitingSince.Store(0)
	a.idle.Store(false)
}

func (a *Account) add(n int) {
	a.size.Add(int64(n))
	a.budget.Used.Add(int64(n))
}

// grow is take under the ceiling that the account's size and state give it.
func (a *Account) grow(n int) bool {
	ceiling := a.budget.ceiling(a.size.Load() + int64(n))
	if a.idle.Load() {
		ceiling = min(ceiling, a.budget.headCeiling())
	}
	return a.take(n, ceiling)
}

// take adds n bytes if they fit under the ceiling, or room can be made for them.
func (a *Account) take(n int, ceiling int64) bool {
	b, size := a.budget, a.size.Load()+int64(n)
	if size > ceiling || size > small && b.heap.Load().overgrown() {
		return false
	}
	for began := now(); ; {
		used := b.Used.Load()
		if used+int64(n) > ceiling {
			if since := a.waitingSince.Load(); since != 0 { // the wait for room is not the client's pause
				a.waitingSince.CompareAndSwap(since, int64(now()))
			}
			if now()-began > evictionTime || !b.makeRoom(a, size, ceiling-int64(n)) && !bides(size) {
				return false
			}
		} else if b.Used.CompareAndSwap(used, used+int64(n)) {
			a.size.Add(int64(n))
			return true
		}
	}
}

// A Charge is a part of an account that has one owner, who must Set it to 0 in the end.
type Charge struct {
	Account *Account
	size    int
}

// Set changes the size, or reports that there is no room for more. It may wait for others to give way.
func (c *Charge) Set(size int) bool {
	a, more := c.Account, size-c.size
	if more < 0 {
		a.add(more)
	} else if more > 0 && !a.grow(more) {
		return false
	}
	c.size = size
	return true
}

// Reserve adds to the size, or reports that there is no room.
func (c *Charge) Reserve(n int) bool { return c.Set(c.size + n) }

// Begin is Reserve for a new request, which leaves room for those under way to finish.
func (c *Charge) Begin(n int) bool {
	if a := c.Account; !a.take(n, a.budget.beginCeiling()) {
		return false
	}
	c.size += n
	return true
}

// Owe is Set for memory that is in use already, so it is charged in any case. If it reports that there was no room,
// the owner must let go soon.
func (c *Charge) Owe(size int) bool {
	if c.Set(size) {
		return true
	}
	c.Account.add(size - c.size)
	c.size = size
	return false
}
