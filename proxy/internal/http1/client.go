package http1

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"
)

// A patientListener waits out a shortage of descriptors or memory, on which fasthttp would stop serving.
type PatientListener struct {
	net.Listener
	Log *zap.Logger
}

func (l PatientListener) Accept() (net.Conn, error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := l.Listener.Accept()
		errno, _ := errors.AsType[syscall.Errno](err)
		if !errno.Temporary() && errno != syscall.ENOBUFS && errno != syscall.ENOMEM {
			return conn, err
		}
		l.Log.Warn("connections cannot be accepted for now", zap.Error(err))
		time.Sleep(pause)
	}
}

type ClientListener struct {
	net.Listener
	Patience time.Duration
}

func (l ClientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &ClientConn{Socket: NewSocket(conn), Patience: l.Patience}, nil
}

// A clientConn gives fasthttp the heads of requests and leaves their bodies to the handler. fasthttp would either
// allocate a whole body before any limit is checked, or stream it and keep its header buffer for as long as the
// answer lasts, which is most of the memory of an open stream.
type ClientConn struct {
	*Socket
	Patience time.Duration
	Ahead    []byte // read from the socket, and not yet taken
	inHead   bool
	head     HeadEnd

	Unread      atomic.Bool // the client may still be sending its request
	Interrupted atomic.Bool // the exchange reads no more
}

// bodyHeader carries a request's framing past fasthttp. It is always overwritten.
const bodyHeader = "Toolmend-Body-Length"

// takeOverBody tells fasthttp that the request has no body.
func TakeOverBody(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	Length := h.ContentLength()
	h.Del(bodyHeader)
	h.Set(bodyHeader, strconv.Itoa(Length))
	h.SetContentLength(0)
	return fasthttp.RequestConfig{}
}

// Read is fasthttp's. It never reads past the end of a head. It skips the line ends that some clients send after
// a body, which fasthttp would take for a request that has stalled.
func (c *ClientConn) Read(p []byte) (n int, err error) {
	for p = p[:min(len(p), pieceSize)]; n == 0 && err == nil; {
		if n = c.take(p); n == 0 {
			n, err = c.Socket.Read(p)
		}
		if !c.inHead {
			n = copy(p, bytes.TrimLeft(p[:n], "\r\n"))
			c.inHead = n > 0
		}
	}
	if end := c.head.Find(p[:n]); end >= 0 {
		c.putBack(p[end:n])
		n, c.inHead = end, false
	}
	return n, err
}

func (c *ClientConn) take(p []byte) int {
	n := copy(p, c.Ahead)
	if c.Ahead = c.Ahead[n:]; len(c.Ahead) == 0 {
		c.Ahead = nil
	}
	return n
}

func (c *ClientConn) putBack(p []byte) {
	if len(p) > 0 {
		c.Ahead = slices.Concat(p, c.Ahead)
	}
}

// Write gives up on a client that takes nothing for too long. fasthttp's WriteTimeout would cut a healthy stream.
func (c *ClientConn) Write(p []byte) (int, error) {
	if err := c.send(p, c.Patience); err != nil {
		return 0, err
	}
	return len(p), nil
}

var (
	ErrInterrupted = errors.New("the exchange has ended")
	LongAgo        = time.Unix(1, 0)
)

// interrupt ends the exchange's reading, now and until the next request. Any goroutine may call it.
func (c *ClientConn) Interrupt() {
	c.Interrupted.Store(true)
	_ = c.SetReadDeadline(LongAgo) // on a closed connection no read waits
}

// readBy is the exchange's read of the socket. The flag is checked after the deadline is set, so that no
// interrupt is overwritten.
func (c *ClientConn) readBy(p []byte, deadline time.Time) (n int, err error) {
	_ = c.SetReadDeadline(deadline) // a failure shows in the read
	if !c.Interrupted.Load() {
		n, err = c.Socket.Read(p)
	}
	if n == 0 && c.Interrupted.Load() {
		return 0, ErrInterrupted
	}
	return n, err
}

// awaitClose reports whether the client has closed its connection, of which fasthttp says nothing while no write
// fails. It waits until then, or an interrupt, or until the client has pipelined more than is worth keeping.
func (c *ClientConn) AwaitClose() bool {
	for len(c.Ahead) < 2*ReadSize {
		c.Ahead = slices.Grow(c.Ahead, 1)
		n, err := c.readBy(c.Ahead[len(c.Ahead):cap(c.Ahead)], time.Time{})
		if c.Ahead = c.Ahead[:len(c.Ahead)+n]; err != nil {
			return !errors.Is(err, ErrInterrupted)
		}
	}
	return false
}

// A bodyReader reads one request's body from its connection.
type BodyReader struct {
	conn    *ClientConn
	Length  int // or chunked, or untilClose if the request declares no body
	Framing Framing
	Err     error
}

// beginRequest returns the body of the request whose head fasthttp has read.
func (c *ClientConn) BeginRequest(h *fasthttp.RequestHeader) *BodyReader {
	r := &BodyReader{conn: c, Framing: NewFraming(0)}
	if r.Length, _ = strconv.Atoi(string(h.Peek(bodyHeader))); r.Length != UntilClose { // takeOverBody wrote it
		r.Framing = NewFraming(r.Length)
	}
	c.Interrupted.Store(false)
	c.Unread.Store(!r.Framing.Done())
	return r
}

func (r *BodyReader) Read(p []byte) (n int, err error) {
	c := r.conn
	for n == 0 && r.Err == nil && !r.Framing.Done() {
		window := p
		if !r.Framing.Chunked {
			window = p[:min(len(p), r.Framing.left)]
		}
		size := c.take(window)
		if size == 0 {
			if size, r.Err = c.readBy(window, time.Now().Add(c.Patience)); errors.Is(r.Err, io.EOF) {
				r.Err = io.ErrUnexpectedEOF
			}
		}
		n = r.unframe(window[:size])
	}
	if c.Unread.Store(!r.Framing.Done()); n == 0 && r.Framing.Done() {
		return 0, io.EOF
	}
	return n, r.Err
}

// unframe moves the body's bytes to the front of p and counts them. What follows the body is put back.
func (r *BodyReader) unframe(p []byte) (n int) {
	rest := p
	for len(rest) > 0 && r.Err == nil && !r.Framing.Done() {
		var data []byte
		if data, rest, r.Err = r.Framing.Next(rest); r.Framing.Chunked {
			copy(p[n:], data)
		}
		n += len(data)
	}
	r.conn.putBack(rest)
	return n
}

const lingerTime = 2 * time.Second

// Close first reads off what the client is still sending. Closing on unread bytes resets the connection,
// and the client would lose the refusal.
func (c *ClientConn) Close() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.Unread.Load() && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

// resetOnClose makes the close an error for the client: the only way to mark as cut a body that ends with the connection.
func (c *ClientConn) ResetOnClose() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok && tcp.SetLinger(0) == nil {
		c.Unread.Store(false)
	}
}
