package store

import (
	"bytes"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/toolmend/toolmend/proxy/internal/budget"
)

// memory is the backend of one process. The values that were used longest ago make way.
type memory struct {
	limit int
	ttl   time.Duration
	lost  func(error)
	cache *budget.Cache

	mu     sync.Mutex
	values *simplelru.LRU[key, held]
	size   int // of the values, as it is charged
}

type held struct {
	data    []byte
	expires time.Time
}

// valueSize is about what a value takes beside its bytes.
const valueSize = 208

var errNoRoom = errors.New("there is no room (TOOLMEND_STORE_MAX_BYTES, TOOLMEND_MEMORY_BUDGET)")

func newMemory(b *budget.Budget, limit int, ttl time.Duration, lost func(error)) *memory {
	m := &memory{limit: limit, ttl: ttl, lost: lost}
	m.values, _ = simplelru.NewLRU(math.MaxInt, func(_ key, h held) { // the size is valid
		m.size -= cap(h.data) + valueSize
		m.cache.Release(cap(h.data) + valueSize)
	})
	m.cache = b.OpenCache(m.shed)
	return m
}

func (m *memory) get(keys []key) ([][]byte, error) {
	values, now := make([][]byte, len(keys)), time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, k := range keys {
		if h, _ := m.values.Get(k); now.Before(h.expires) {
			values[i] = h.data
		} else {
			m.values.Remove(k)
		}
	}
	return values, nil
}

func (m *memory) await(keys []key) ([][]byte, error) { return m.get(keys) }

func (m *memory) put(values []value) {
	// A conversation that could never fit must not push out all others.
	if sizeOf(values) > m.limit || !m.add(values) {
		m.lost(errNoRoom)
	}
}

func sizeOf(values []value) (n int) {
	for _, v := range values {
		n += len(v.data) + valueSize
	}
	return n
}

func (m *memory) add(values []value) bool {
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, h, ok := m.values.GetOldest(); ok && !now.Before(h.expires); _, h, ok = m.values.GetOldest() {
		m.values.RemoveOldest()
	}
	for _, v := range values {
		h, known := m.values.Peek(v.key)
		if !known {
			h.data = bytes.Clone(v.data)
			if !m.charge(cap(h.data) + valueSize) {
				return false
			}
		}
		m.values.Add(v.key, held{h.data, now.Add(m.ttl)})
	}
	return true
}

func (m *memory) charge(n int) bool {
	for m.size+n > m.limit || !m.cache.Take(n) {
		if _, _, ok := m.values.RemoveOldest(); !ok {
			return false
		}
	}
	m.size += n
	return true
}

func (m *memory) shed(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for most := max(m.size-n, 0); m.size > most; {
		m.values.RemoveOldest()
	}
}

func (m *memory) remove(k key) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values.Remove(k)
	return nil
}

func (m *memory) close() { m.shed(m.limit) }
