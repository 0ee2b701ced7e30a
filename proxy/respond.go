package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// response is the state of answering the client.
type response struct {
	out       output
	committed bool // the status is fixed, and the body goes out as it comes
	writing   bool // the head has gone out
	done      bool
	length    int // of a committed body, or chunked, or untilClose
	written   int64
	sentAt    time.Time
	isStream  bool
	cutOff    bool // a write to the client has failed
}

// An output is the client's next bytes, after room for a chunk's size. Its buffer is lent until they are written.
type output struct {
	bytes []byte
	lent  *[]byte
}

var outputBuffers = sync.Pool{New: func() any { return new(make([]byte, http1.ChunkRoom, 4<<10)) }}

func (o *output) get() []byte {
	if o.lent == nil {
		o.lent = outputBuffers.Get().(*[]byte)
		o.bytes = (*o.lent)[:http1.ChunkRoom]
	}
	return o.bytes
}

func (o *output) data() []byte { return o.bytes[min(http1.ChunkRoom, len(o.bytes)):] }

func (o *output) release() {
	if o.lent != nil && cap(o.bytes) <= 4*http1.ReadSize {
		*o.lent = o.bytes
		outputBuffers.Put(o.lent)
	}
	*o = output{}
}

// commit fixes the head that the response has now.
func (x *exchange) commit(length int, stream bool) {
	x.committed, x.length, x.isStream = true, max(length, http1.Chunked), stream
	if stream {
		x.route.metrics.streams.Inc()
	}
}

// commitStream begins a stream that toolmend writes, perhaps before the upstream has answered.
func (x *exchange) commitStream() {
	if x.committed {
		return
	}
	h := &x.ctx.Response.Header
	h.SetStatusCode(fasthttp.StatusOK)
	if !isStream(h.ContentType(), false) {
		h.Set(fasthttp.HeaderCacheControl, "no-cache")
	}
	describeBody(h, streamType)
	x.commit(http1.Chunked, true)
}

func (x *exchange) lastSent() time.Time {
	if x.sentAt.IsZero() {
		return x.began
	}
	return x.sentAt
}

// flush writes the output to the client, once its head has gone out.
func (x *exchange) flush(now time.Time) {
	data := x.out.data()
	if len(data) > 0 {
		x.sentAt = now
	}
	if !x.writing && len(data) > 0 {
		return
	}
	if len(data) > 0 {
		x.record.AddAnswer(data)
		if x.written += int64(len(data)); x.length == http1.Chunked {
			x.out.bytes, data = http1.FrameChunk(x.out.bytes)
		}
		if _, err := x.client.Write(data); err != nil {
			x.lost(err)
		}
	}
	x.out.release()
}

// lost takes a failed write to the client. Nothing more is written.
func (x *exchange) lost(err error) {
	x.writing, x.cutOff = false, true
	if http1.IsTimeout(err) {
		x.cancel(rewrite.Failf(rewrite.ClientStalled, "the client stopped reading (TOOLMEND_CLIENT_TIMEOUT)"))
	} else {
		x.cancel(clientLeft())
	}
}

// respond hands the response to fasthttp: whole if it is, and otherwise with the exchange as its body.
func (x *exchange) respond() {
	h := &x.ctx.Response.Header
	if x.client.Unread.Load() || x.cancelled.Load() != nil || x.proxy.draining.Load() {
		h.SetConnectionClose()
	}
	switch {
	case x.done && x.failure == nil && x.upgraded():
		x.hijack(x.tunnel)
	case x.done && (!x.committed || x.relaying && x.failure == nil && !x.isStream):
		x.guarded(x.respondWhole)
		x.close()
	case x.length == http1.Chunked && !x.ctx.Request.Header.IsHTTP11():
		// fasthttp would frame the body in chunks, which HTTP/1.0 does not know.
		x.length = http1.UntilClose
		h.SetContentLength(http1.UntilClose)
		x.hijack(func() {
			if _, err := x.WriteTo(nil); err != nil {
				x.client.ResetOnClose()
			}
		})
	default:
		x.ctx.Response.ImmediateHeaderFlush = true
		x.ctx.Response.SetBodyStream(x, x.length)
	}
}

func (x *exchange) respondWhole() {
	r := &x.ctx.Response
	body := x.out.data()
	switch untouched, ok := x.untouched(); {
	case ok:
		body = untouched
	case x.failure != nil:
		body = x.api.AppendFailure(nil, x.failure)
		r.SetStatusCode(x.failure.Status())
		describeBody(&r.Header, jsonType)
		if x.failure.Reason == rewrite.Overloaded {
			r.Header.Set(fasthttp.HeaderRetryAfter, "1")
		}
	case x.streaming() && !x.relaying:
		describeBody(&r.Header, streamType)
	case x.session != nil && !x.relaying:
		describeBody(&r.Header, jsonType)
	}
	x.record.AddAnswer(body)
	if r.SetBody(body); x.ctx.IsHead() && x.relaying && x.failure == nil {
		r.Header.SetContentLength(x.length)
	}
}

func (x *exchange) untouched() ([]byte, bool) {
	if x.session == nil || x.relaying {
		return nil, false
	}
	return x.session.Untouched()
}

// hijack takes the connection from fasthttp, writes the head and runs the rest. The connection is closed afterwards.
func (x *exchange) hijack(rest func()) {
	if x.upgraded() {
		x.ctx.Response.Header.ResetConnectionClose()
		x.ctx.Response.Header.Set(fasthttp.HeaderConnection, "Upgrade")
		x.ctx.Response.Header.Set(fasthttp.HeaderUpgrade, "websocket")
	}
	head := append([]byte(nil), x.ctx.Response.Header.Header()...)
	x.ctx.HijackSetNoResponse(true)
	x.ctx.Hijack(func(net.Conn) {
		defer x.close()
		if _, err := x.client.Write(head); err == nil {
			x.guarded(rest)
		}
	})
}

var errAborted = errors.New("the answer was cut short")

// WriteTo runs the rest of the exchange, once fasthttp has written the head. It writes to the connection itself,
// since fasthttp's writer takes three system calls for a large chunk. An error makes fasthttp close the
// connection without the last chunk, which is how a client learns that a body that passes through was cut.
func (x *exchange) WriteTo(io.Writer) (int64, error) {
	x.writing = true
	x.guarded(func() {
		for x.flush(time.Now()); !x.done; x.flush(time.Now()) {
			x.step()
		}
	})
	if x.cutOff || x.failure != nil && (x.relaying || x.failure.Reason == rewrite.Panic) {
		return x.written, errAborted
	}
	return x.written, nil
}

// SupportsBodyWriteTo makes fasthttp call WriteTo, on the connection's own goroutine.
func (x *exchange) SupportsBodyWriteTo() bool { return true }

// Read is never called.
func (x *exchange) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// Close is called by fasthttp after WriteTo, and also if that never ran.
func (x *exchange) Close() error {
	x.close()
	return nil
}

// tunnel copies both ways between a client and an upstream that have switched protocols, until either ends.
func (x *exchange) tunnel() {
	upstream := x.call.conn.Conn
	x.call.reusable = false
	x.stopWatching()
	_ = x.client.SetReadDeadline(time.Time{}) // a failure shows in the copy
	x.call.setDeadline(time.Time{})
	_, _ = x.client.Write(x.out.data())
	x.out.release()
	var copying sync.WaitGroup
	copying.Go(func() {
		defer logPanic(x.proxy.log)
		if _, err := upstream.Write(x.client.Ahead); err == nil {
			_, _ = io.Copy(upstream, x.client.Conn)
		}
		_ = upstream.SetDeadline(http1.LongAgo)
	})
	if x.cancelled.Load() == nil {
		_, _ = io.Copy(struct{ io.Writer }{x.client}, upstream)
	}
	_ = x.client.SetReadDeadline(http1.LongAgo)
	_ = upstream.SetDeadline(http1.LongAgo)
	copying.Wait()
	x.failure = x.cancelled.Load()
}
