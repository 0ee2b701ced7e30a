package proxy

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// passThrough sends the request on as it comes. Its body goes up beside the reading of the answer, since an
// upstream may refuse it early, or answer while it reads.
func (x *exchange) passThrough(source *http1.BodyReader) {
	var t treatment
	hasBody := source.Length > 0 || source.Length == http1.Chunked
	if !hasBody && wantsWebSocket(&x.ctx.Request.Header) {
		t, x.upgrading = upgraded, true
	}
	x.send(requestTarget(x.ctx), source.Length, t, nil)
	if x.done || !hasBody {
		x.watchClient(nil)
		return
	}
	c := x.call
	c.uploaded = make(chan bool, 1)
	x.watchClient(func() (whole bool) {
		defer func() { c.uploaded <- whole }()
		defer x.body.Free()
		return x.upload(c, io.MultiReader(bytes.NewReader(x.body.Bytes), source), source.Length == http1.Chunked)
	})
}

// upload copies a body to the upstream, and reports whether all of it went. It runs on the watcher's goroutine.
func (x *exchange) upload(c *call, body io.Reader, inChunks bool) bool {
	buffer := http1.ReadBuffers.Get().(*[http1.ReadSize]byte)
	defer http1.ReadBuffers.Put(buffer)
	for {
		n, err := body.Read(buffer[http1.ChunkRoom : http1.ReadSize-2])
		piece := buffer[http1.ChunkRoom : http1.ChunkRoom+n]
		switch {
		case err == io.EOF:
			return !inChunks || x.uploadPiece(c, []byte("0\r\n\r\n"))
		case errors.Is(err, http1.ErrInterrupted):
			return false
		case err != nil:
			x.cancel(uploadFailure(err))
			return false
		case inChunks:
			_, piece = http1.FrameChunk(buffer[:http1.ChunkRoom+n])
		}
		if !x.uploadPiece(c, piece) {
			return false
		}
	}
}

// uploadPiece leaves most failures for the reading of the answer to explain.
func (x *exchange) uploadPiece(c *call, piece []byte) bool {
	idle := x.route.IdleTimeout
	if idle > 0 {
		_ = c.conn.SetWriteDeadline(time.Now().Add(idle)) // a failure shows in the write
	}
	if x.client.Interrupted.Load() {
		return false
	}
	_, err := c.conn.Write(piece)
	if http1.IsTimeout(err) && !x.client.Interrupted.Load() {
		x.cancel(rewrite.Failf(rewrite.UpstreamIdle, "the upstream has taken none of the request for %v (TOOLMEND_IDLE_TIMEOUT)", idle))
	}
	return err == nil
}

func uploadFailure(err error) *rewrite.Failure {
	switch {
	case http1.IsTimeout(err):
		return rewrite.Failf(rewrite.ClientStalled, "the request's body stopped coming (TOOLMEND_CLIENT_TIMEOUT)")
	case errors.Is(err, http1.ErrFraming):
		return rewrite.Failf(rewrite.BadRequest, "the request's body has %v", err)
	}
	return rewrite.Failf(rewrite.ClientLeft, "the client left while it sent its request")
}

// watchClient starts the goroutine that reads from the client while the exchange reads from the upstream.
// It runs upload, if there is one, and then cancels the exchange if the client leaves.
func (x *exchange) watchClient(upload func() (whole bool)) {
	if x.watcher != nil || x.done {
		return
	}
	x.watcher = make(chan struct{})
	go func() {
		defer close(x.watcher)
		defer logPanic(x.proxy.log)
		if (upload == nil || upload()) && x.client.AwaitClose() {
			x.cancel(clientLeft())
		}
	}()
}

// stopWatching takes the reading of the client back. An upload must have been ended, by endCall.
func (x *exchange) stopWatching() {
	if x.watcher != nil {
		x.client.Interrupt()
		<-x.watcher
	}
}

func clientLeft() *rewrite.Failure { return rewrite.Failf(rewrite.ClientLeft, "the client left") }
