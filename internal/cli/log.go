package cli

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/toolmend/toolmend/config"
)

const (
	maxQueuedLogBytes = 1 << 20
	logSyncTimeout    = time.Second
)

// newLogger returns a logger that never waits for w, and the level that it goes by.
func newLogger(cfg *config.Config, w io.Writer) (*zap.Logger, zap.AtomicLevel) {
	level, _ := zap.ParseAtomicLevel(cfg.LogLevel) // config has checked it
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if cfg.LogFormat == "console" {
		encoder = zapcore.NewConsoleEncoder(format)
	}
	queue := &logQueue{out: w}
	return zap.New(countingCore{zapcore.NewCore(encoder, queue, level), &queue.dropped}), level
}

// A countingCore lets the proxy find the number of lost lines, for its metrics.
type countingCore struct {
	zapcore.Core
	dropped *atomic.Uint64
}

func (c countingCore) DroppedLines() uint64 { return c.dropped.Load() }

// A logQueue takes one line with each Write, and drops those that its reader does not take in time.
// zap's own buffer blocks when it is full.
type logQueue struct {
	out     io.Writer
	dropped atomic.Uint64

	mu     sync.Mutex
	queued []byte
	idle   chan struct{} // closed once the goroutine that writes has ended; nil while none runs
}

func (q *logQueue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued)+len(line) > maxQueuedLogBytes {
		q.dropped.Add(1)
		return len(line), nil
	}
	q.queued = append(q.queued, line...)
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.drain()
	}
	return len(line), nil
}

// drain writes a line at a time, so that another process on the same pipe cannot split one.
func (q *logQueue) drain() {
	for lines := q.take(); lines != nil; lines = q.take() {
		for line := range bytes.Lines(lines) {
			if _, err := q.out.Write(line); err != nil {
				q.dropped.Add(1)
			}
		}
	}
}

// take empties the queue. If it was empty, the caller must end.
func (q *logQueue) take() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines := q.queued
	q.queued = nil
	if lines == nil {
		close(q.idle)
		q.idle = nil
	}
	return lines
}

// Sync gives the reader a moment to take what is queued.
func (q *logQueue) Sync() error {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(logSyncTimeout):
		}
	}
	return nil
}
