package store

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/toolmend/toolmend/proxy/internal/budget"
)

// shared is the backend in Valkey or Redis. Writes go on behind their requests, so that a server in trouble delays
// only those who read. In return, a reader gives an entry that it misses a moment to arrive.
type shared struct {
	readers, writers *redis.Pool // apart, so that no read queues behind writes
	ttl              time.Duration
	lost             func(error)
	limit            int // of backlog
	cache            *budget.Cache

	mu      sync.Mutex
	backlog int        // the bytes of the writes under way
	drained *sync.Cond // signals that it has shrunk
}

const (
	// timeout bounds the wait for a connection, and for each batch of commands.
	timeout = 2 * time.Second
	// arrival is how long an entry may take from the end of its answer to the server.
	arrival = time.Second
	// writeSize is about what a waiting write takes beside its values.
	writeSize = 16 << 10
)

func newRedis(url string, b *budget.Budget, limit int, ttl time.Duration, lost func(error)) *shared {
	pool := func() *redis.Pool {
		return &redis.Pool{
			MaxActive: 16, MaxIdle: 16, Wait: true, IdleTimeout: time.Minute,
			DialContext: func(ctx context.Context) (redis.Conn, error) {
				return redis.DialURLContext(ctx, url, redis.DialReadTimeout(timeout), redis.DialWriteTimeout(timeout), redis.DialTLSHandshakeTimeout(timeout))
			},
			TestOnBorrowContext: func(ctx context.Context, c redis.Conn, _ time.Time) error {
				_, err := redis.DoContext(c, ctx, "PING")
				return err
			},
		}
	}
	s := &shared{readers: pool(), writers: pool(), ttl: ttl, lost: lost, limit: limit, cache: b.OpenCache(func(int) {})}
	s.drained = sync.NewCond(&s.mu)
	return s
}

// with runs commands on a connection of the pool.
func with(pool *redis.Pool, run func(redis.Conn) error) error {
	ctx, stop := context.WithTimeout(context.Background(), timeout)
	defer stop()
	c, err := pool.GetContext(ctx)
	if err == nil {
		defer c.Close()
		err = run(c)
	}
	return discreet(err)
}

// discreet strips an error of addresses, and a server's of all but its code: the rest can quote a command, AUTH too.
func discreet(err error) error {
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		code, _, _ := strings.Cut(string(refusal), " ")
		return fmt.Errorf("the server answers %.32s", code)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (k key) name() string { return "toolmend:" + hex.EncodeToString(k[:]) }

func (s *shared) get(keys []key) (values [][]byte, err error) {
	var names redis.Args
	for _, k := range keys {
		names = append(names, k.name())
	}
	err = with(s.readers, func(c redis.Conn) error {
		values, err = redis.ByteSlices(c.Do("MGET", names...))
		if err == nil && len(values) != len(keys) {
			return errors.New("the server's answer does not fit the command")
		}
		return err
	})
	return values, err
}

func (s *shared) await(keys []key) ([][]byte, error) {
	for pause := arrival / 256; ; pause *= 2 {
		values, err := s.get(keys)
		if err != nil || pause >= arrival || !slices.ContainsFunc(values, func(v []byte) bool { return v == nil }) {
			return values, err
		}
		time.Sleep(pause)
	}
}

func (s *shared) put(values []value) {
	size := sizeOf(values) + writeSize
	if !s.enter(size) {
		s.lost(errNoRoom)
		return
	}
	go func() {
		defer s.leave(size)
		if err := with(s.writers, func(c redis.Conn) error { return s.write(c, values) }); err != nil {
			s.lost(err)
		}
	}()
}

func (s *shared) enter(size int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backlog+size > s.limit || !s.cache.Take(size) {
		return false
	}
	s.backlog += size
	return true
}

func (s *shared) leave(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog -= size
	s.cache.Release(size)
	s.drained.Broadcast()
}

// write renews all values, and so learns which it has to send. Do reports an error of any Send before it.
func (s *shared) write(c redis.Conn, values []value) error {
	ttl := max(s.ttl.Milliseconds(), 1)
	for _, v := range values {
		_ = c.Send("PEXPIRE", v.key.name(), ttl)
	}
	known, err := redis.Ints(c.Do(""))
	if err != nil {
		return err
	}
	for i, v := range values {
		if known[i] == 0 {
			_ = c.Send("SET", v.key.name(), v.data, "PX", ttl)
		}
	}
	_, err = c.Do("PING")
	return err
}

func (s *shared) remove(k key) error {
	return with(s.readers, func(c redis.Conn) error {
		_, err := c.Do("DEL", k.name())
		return err
	})
}

func (s *shared) close() {
	s.mu.Lock()
	for s.backlog > 0 {
		s.drained.Wait()
	}
	s.mu.Unlock()
	_, _ = s.readers.Close(), s.writers.Close() // nothing is left to lose
}
