package http1

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// A Reply is the answer to a client. Its head is that of the fasthttp response, which may change until Commit.
// Output gathers until the reply is handed to fasthttp, by Whole, Stream or Hijack.
type Reply struct {
	Committed bool      // the head is fixed, and the body goes out as it comes
	IsStream  bool      // of events
	Aborted   bool      // the body must not look complete
	Writing   bool      // the head has gone out, and no write has failed
	SentAt    time.Time // when there last was output

	ctx     *fasthttp.RequestCtx
	client  *Client
	length  int     // of a committed body, or Chunked, or untilClose
	written int64   // of the body
	out     []byte  // room for a chunk's size, and then the client's next bytes
	lent    *[]byte // the pool's handle of out, while there is one

	rest, end func() // as given to Stream
}

// NewReply begins the answer to a request on a Client.
func NewReply(ctx *fasthttp.RequestCtx, client *Client, now time.Time) Reply {
	return Reply{ctx: ctx, client: client, SentAt: now}
}

var outputBuffers = sync.Pool{New: func() any { return new(make([]byte, chunkRoom, 4<<10)) }}

// Buffer returns the slice to append output to. Put takes it back.
func (r *Reply) Buffer() []byte {
	if r.lent == nil {
		r.lent = outputBuffers.Get().(*[]byte)
		r.out = (*r.lent)[:chunkRoom]
	}
	return r.out
}

// Put takes back what Buffer returned, grown.
func (r *Reply) Put(buffer []byte) { r.out = buffer }

// Append adds to the output.
func (r *Reply) Append(p []byte) { r.Put(append(r.Buffer(), p...)) }

// Pending returns the output that has not been written.
func (r *Reply) Pending() []byte { return r.out[min(chunkRoom, len(r.out)):] }

// pooled reports whether the buffer goes back to the pool. A large one is left to the collector.
func (r *Reply) pooled() bool { return r.lent != nil && cap(r.out) <= 4*readSize }

// Discard drops the pending output, so that a waiting stream has no buffer.
func (r *Reply) Discard() {
	if r.pooled() {
		*r.lent = r.out
		outputBuffers.Put(r.lent)
	}
	r.out, r.lent = nil, nil
}

// Commit fixes the head that the response has now.
func (r *Reply) Commit(length int, stream bool) {
	r.Committed, r.length, r.IsStream = true, max(length, Chunked), stream
}

// Flush writes the output, once the head has gone out. After an error nothing more is written.
func (r *Reply) Flush(now time.Time) (err error) {
	if data := r.Pending(); len(data) > 0 {
		r.SentAt = now
		if !r.Writing {
			return nil
		}
		r.written += int64(len(data))
		if r.length == Chunked {
			r.out, data = frameChunk(r.out)
		}
		_, err = r.client.Write(data)
		if err != nil {
			r.Writing, r.Aborted = false, true
		}
	}
	r.Discard()
	return err
}

// Whole hands fasthttp the pending output as all of the body.
func (r *Reply) Whole() {
	if r.pooled() {
		r.ctx.Response.SetBody(r.Pending())
	} else {
		r.ctx.Response.SetBodyRaw(r.Pending())
	}
	if r.ctx.IsHead() && r.Committed {
		r.ctx.Response.Header.SetContentLength(r.length)
	}
}

// Stream has the head written and then rest run, on the connection's goroutine. end runs afterwards, and also if
// rest never does.
func (r *Reply) Stream(rest, end func()) {
	if r.length == Chunked && !r.ctx.Request.Header.IsHTTP11() { // which knows no chunks
		r.length = untilClose
		r.ctx.Response.Header.SetContentLength(untilClose)
		r.hijack(rest, end)
		return
	}
	r.rest, r.end = rest, end
	r.ctx.Response.ImmediateHeaderFlush = true
	r.ctx.Response.SetBodyStream(bodyStream{r}, r.length)
}

// Upgrade is Stream for a connection that becomes a WebSocket.
func (r *Reply) Upgrade(rest, end func()) {
	h := &r.ctx.Response.Header
	h.ResetConnectionClose()
	h.Set(fasthttp.HeaderConnection, "Upgrade")
	h.Set(fasthttp.HeaderUpgrade, "websocket")
	r.length = untilClose
	r.hijack(rest, end)
}

// hijack takes the connection from fasthttp, which closes it afterwards.
func (r *Reply) hijack(rest, end func()) {
	head := bytes.Clone(r.ctx.Response.Header.Header())
	r.ctx.HijackSetNoResponse(true)
	r.ctx.Hijack(func(net.Conn) {
		defer Release(r.client, fasthttp.StateClosed) // which fasthttp does not say of such a connection
		defer end()
		if _, err := r.client.Write(head); err == nil {
			r.Writing = true
			rest()
		}
		if r.Aborted {
			r.client.resetOnClose()
		}
	})
}

// A bodyStream is a Reply as fasthttp's body. Read is never called, and Close always is.
type bodyStream struct{ reply *Reply }

var errAborted = errors.New("the answer was cut short")

// WriteTo does not use fasthttp's writer, which takes three system calls for a large chunk. An error makes fasthttp
// close the connection without the last chunk, which is how a client learns that a body was cut.
func (b bodyStream) WriteTo(io.Writer) (int64, error) {
	b.reply.Writing = true
	b.reply.rest()
	if b.reply.Aborted {
		return b.reply.written, errAborted
	}
	return b.reply.written, nil
}

func (b bodyStream) SupportsBodyWriteTo() bool { return true }
func (b bodyStream) Read([]byte) (int, error)  { return 0, errors.ErrUnsupported }
func (b bodyStream) Close() error              { b.reply.end(); return nil }
