package tracing

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/proxy/internal/http1"
)

// batches are the values of OTEL_BSP_*.
type batches struct {
	queued, size int
	delay        time.Duration
}

// A queue stands between requests and the collector. It drops the spans for which it has no room.
type queue struct {
	batches
	exporter *exporter
	log      *zap.Logger

	spans   chan *otlp.Span
	dropped atomic.Int64 // since the last batch
	lost    int64        // since the last batch before which none were

	finish, abandon context.CancelFunc
	done            chan struct{}
}

func startQueue(b batches, e *exporter, log *zap.Logger) *queue {
	q := &queue{batches: b, exporter: e, log: log, spans: make(chan *otlp.Span, b.queued), done: make(chan struct{})}
	var serving, sending context.Context
	serving, q.finish = context.WithCancel(context.Background())
	sending, q.abandon = context.WithCancel(context.Background())
	go q.run(serving, sending)
	return q
}

func (q *queue) add(span *otlp.Span) {
	select {
	case q.spans <- span:
	default:
		q.dropped.Add(1)
	}
}

func (q *queue) run(serving, sending context.Context) {
	defer close(q.done)
	defer http1.LogPanic(q.log)
	defer q.exporter.client.CloseIdleConnections()
	for serving.Err() == nil || len(q.spans) > 0 && sending.Err() == nil {
		if batch := q.gather(serving); len(batch) > 0 {
			q.account(len(batch), q.exporter.export(sending, batch))
		}
	}
}

// gather waits for a full batch, but no longer than the delay, and not at all once serving has ended.
func (q *queue) gather(serving context.Context) (batch []*otlp.Span) {
	waiting, stop := context.WithTimeout(serving, q.delay)
	defer stop()
	for len(batch) < q.size && (waiting.Err() == nil || len(q.spans) > 0) {
		select {
		case span := <-q.spans:
			batch = append(batch, span)
		case <-waiting.Done():
		}
	}
	return batch
}

var errFull = errors.New("they come faster than the collector takes them (OTEL_BSP_MAX_QUEUE_SIZE)")

// account takes the result of a batch, and logs when losses begin and when they end.
func (q *queue) account(size int, err error) {
	lost := q.dropped.Swap(0)
	if err != nil {
		lost += int64(size)
	} else if lost > 0 {
		err = errFull
	}
	switch {
	case err != nil && q.lost == 0:
		q.log.Warn("spans are being lost", zap.Error(err))
	case err == nil && q.lost > 0:
		q.log.Info("the collector gets all spans again", zap.Int64("lost", q.lost))
		q.lost = 0
	}
	q.lost += lost
}

// lastWait is how long a collector can hold up the end of the process.
const lastWait = 2 * time.Second

func (q *queue) close() {
	defer time.AfterFunc(lastWait, q.abandon).Stop()
	q.finish()
	<-q.done
}
