package http1

import (
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

// A Body reads one request's body from its connection.
type Body struct {
	HeadSize int
	Length   int   // as declared, or Chunked, or untilClose if the request declares no body
	Err      error // of the read that failed
	conn     *Client
	framing  framing
}

// BeginRequest returns the body of the request whose head fasthttp has read.
func (c *Client) BeginRequest(h *fasthttp.RequestHeader) *Body {
	length, _ := strconv.Atoi(string(h.Peek(bodyHeader))) // TakeOverBody wrote it
	r := &Body{HeadSize: c.headSize, Length: length, conn: c, framing: newFraming(0)}
	if length != untilClose {
		r.framing = newFraming(length)
	}
	c.headSize = 0
	c.interrupted.Store(false)
	c.unread.Store(!r.Done())
	if !r.Done() {
		c.Account.Wait(false)
	}
	return r
}

// Done reports whether all of the body has been read.
func (r *Body) Done() bool { return r.framing.done() }

func (r *Body) Read(p []byte) (n int, err error) {
	c := r.conn
	for n == 0 && r.Err == nil && !r.Done() {
		window := p
		if !r.framing.chunked {
			window = p[:min(len(p), r.framing.left)]
		}
		size := c.take(window)
		if size == 0 {
			size, r.Err = c.readBy(window, time.Now().Add(c.patience))
		}
		if errors.Is(r.Err, io.EOF) {
			r.Err = io.ErrUnexpectedEOF
		}
		n = r.unframe(window[:size])
	}
	c.unread.Store(!r.Done())
	if r.Done() {
		c.Account.Resume()
	}
	if n == 0 && r.Done() {
		return 0, io.EOF
	}
	return n, r.Err
}

// unframe moves the body's bytes to the front of p and counts them. What follows the body is put back.
func (r *Body) unframe(p []byte) (n int) {
	rest := p
	for len(rest) > 0 && r.Err == nil && !r.Done() {
		var data []byte
		data, rest, r.Err = r.framing.next(rest)
		if r.framing.chunked {
			copy(p[n:], data)
		}
		n += len(data)
	}
	r.conn.putBack(rest)
	return n
}
