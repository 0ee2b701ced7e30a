package budget

// A Cache is memory that belongs to no connection, and that toolmend can do without. It takes only room that is
// free, and gives way before any connection does.
type Cache struct {
	budget *Budget
	shed   func(n int)
}

// OpenCache opens a cache. shed must Release n bytes, or as many as it can, and call nothing else of the budget.
// Any goroutine may call it.
func (b *Budget) OpenCache(shed func(n int)) *Cache {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := &Cache{b, shed}
	b.caches = append(b.caches, c)
	return c
}

// Take charges n bytes if they are free. It never waits.
func (c *Cache) Take(n int) bool {
	for b := c.budget; ; {
		used := b.Used.Load()
		if used+int64(n) > b.largeCeiling() {
			return false
		}
		if b.Used.CompareAndSwap(used, used+int64(n)) {
			return true
		}
	}
}

// Release gives n bytes back.
func (c *Cache) Release(n int) { c.budget.Used.Add(-int64(n)) }
