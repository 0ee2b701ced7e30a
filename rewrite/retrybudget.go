package rewrite

import "sync"

// A RetryBudget bounds how often the sessions of one upstream ask again for a valid call, so that a bad schema
// cannot double its work. The zero value is full, and a nil one has no bound. It is safe for concurrent use.
type RetryBudget struct {
	mu    sync.Mutex
	spent int // in requests
}

const (
	retryBurst       = 20
	requestsPerRetry = 5
)

// change adds to what is spent if the budget allows that or it may be overdrawn, and reports whether it has.
func (b *RetryBudget) change(requests int, overdraw bool) bool {
	if b == nil {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	allowed := overdraw || b.spent+requestsPerRetry <= retryBurst*requestsPerRetry
	if allowed {
		b.spent = max(b.spent+requests, 0)
	}
	return allowed
}

func (b *RetryBudget) earn()                    { b.change(-1, true) }
func (b *RetryBudget) allows() bool             { return b.change(0, false) }
func (b *RetryBudget) spend(overdraw bool) bool { return b.change(requestsPerRetry, overdraw) }
