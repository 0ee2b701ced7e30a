package proxy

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
type patientListener struct {
	net.Listener
	log *zap.Logger
}

func (l patientListener) Accept() (net.Conn, error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := l.Listener.Accept()
		errno, _ := errors.AsType[syscall.Errno](err)
		if !errno.Temporary() && errno != syscall.ENOBUFS && errno != syscall.ENOMEM {
			return conn, err
		}
		l.log.Warn("connections cannot be accepted for now", zap.Error(err))
		time.Sleep(pause)
	}
}

type clientListener struct {
	net.Listener
	patience time.Duration
}

func (l clientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &clientConn{socket: newSocket(conn), patience: l.patience}, nil
}

// A clientConn gives fasthttp the heads of requests and leaves their bodies to the handler. fasthttp would either
// allocate a whole body before any limit is checked, or stream it and keep its header buffer for as long as the
// answer lasts, which is most of the memory of an open stream.
type clientConn struct {
	*socket
	patience time.Duration
	ahead    []byte // read from the socket, and not yet taken
	inHead   bool
	head     headEnd

	unread      atomic.Bool // the client may still be sending its request
	interrupted atomic.Bool // the exchange reads no more
}

// bodyHeader carries a request's framing past fasthttp. It is always overwritten.
const bodyHeader = "Toolmend-Body-Length"

// takeOverBody tells fasthttp that the request has no body.
func takeOverBody(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	length := h.ContentLength()
	h.Del(bodyHeader)
	h.Set(bodyHeader, strconv.Itoa(length))
	h.SetContentLength(0)
	return fasthttp.RequestConfig{}
}

// Read is fasthttp's. It never reads past the end of a head. It skips the line ends that some clients send after
// a body, which fasthttp would take for a request that has stalled.
func (c *clientConn) Read(p []byte) (n int, err error) {
	for p = p[:min(len(p), pieceSize)]; n == 0 && err == nil; {
		if n = c.take(p); n == 0 {
			n, err = c.socket.Read(p)
		}
		if !c.inHead {
			n = copy(p, bytes.TrimLeft(p[:n], "\r\n"))
			c.inHead = n > 0
		}
	}
	if end := c.head.find(p[:n]); end >= 0 {
		c.putBack(p[end:n])
		n, c.inHead = end, false
	}
	return n, err
}

func (c *clientConn) take(p []byte) int {
	n := copy(p, c.ahead)
	if c.ahead = c.ahead[n:]; len(c.ahead) == 0 {
		c.ahead = nil
	}
	return n
}

func (c *clientConn) putBack(p []byte) {
	if len(p) > 0 {
		c.ahead = slices.Concat(p, c.ahead)
	}
}

// Write gives up on a client that takes nothing for too long. fasthttp's WriteTimeout would cut a healthy stream.
func (c *clientConn) Write(p []byte) (int, error) {
	if err := c.send(p, c.patience); err != nil {
		return 0, err
	}
	return len(p), nil
}

var (
	errInterrupted = errors.New("the exchange has ended")
	longAgo        = time.Unix(1, 0)
)

// interrupt ends the exchange's reading, now and until the next request. Any goroutine may call it.
func (c *clientConn) interrupt() {
	c.interrupted.Store(true)
	_ = c.SetReadDeadline(longAgo) // on a closed connection no read waits
}

// readBy is the exchange's read of the socket. The flag is checked after the deadline is set, so that no
// interrupt is overwritten.
func (c *clientConn) readBy(p []byte, deadline time.Time) (n int, err error) {
	_ = c.SetReadDeadline(deadline) // a failure shows in the read
	if !c.interrupted.Load() {
		n, err = c.socket.Read(p)
	}
	if n == 0 && c.interrupted.Load() {
		return 0, errInterrupted
	}
	return n, err
}

// awaitClose reports whether the client has closed its connection, of which fasthttp says nothing while no write
// fails. It waits until then, or an interrupt, or until the client has pipelined more than is worth keeping.
func (c *clientConn) awaitClose() bool {
	for len(c.ahead) < 2*readSize {
		c.ahead = slices.Grow(c.ahead, 1)
		n, err := c.readBy(c.ahead[len(c.ahead):cap(c.ahead)], time.Time{})
		if c.ahead = c.ahead[:len(c.ahead)+n]; err != nil {
			return !errors.Is(err, errInterrupted)
		}
	}
	return false
}

// A bodyReader reads one request's body from its connection.
type bodyReader struct {
	conn    *clientConn
	length  int // or chunked, or untilClose if the request declares no body
	framing framing
	err     error
}

// beginRequest returns the body of the request whose head fasthttp has read.
func (c *clientConn) beginRequest(h *fasthttp.RequestHeader) *bodyReader {
	r := &bodyReader{conn: c, framing: newFraming(0)}
	if r.length, _ = strconv.Atoi(string(h.Peek(bodyHeader))); r.length != untilClose { // takeOverBody wrote it
		r.framing = newFraming(r.length)
	}
	c.interrupted.Store(false)
	c.unread.Store(!r.framing.done())
	return r
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	c := r.conn
	for n == 0 && r.err == nil && !r.framing.done() {
		window := p
		if !r.framing.chunked {
			window = p[:min(len(p), r.framing.left)]
		}
		size := c.take(window)
		if size == 0 {
			if size, r.err = c.readBy(window, time.Now().Add(c.patience)); errors.Is(r.err, io.EOF) {
				r.err = io.ErrUnexpectedEOF
			}
		}
		n = r.unframe(window[:size])
	}
	if c.unread.Store(!r.framing.done()); n == 0 && r.framing.done() {
		return 0, io.EOF
	}
	return n, r.err
}

// unframe moves the body's bytes to the front of p and counts them. What follows the body is put back.
func (r *bodyReader) unframe(p []byte) (n int) {
	rest := p
	for len(rest) > 0 && r.err == nil && !r.framing.done() {
		var data []byte
		if data, rest, r.err = r.framing.next(rest); r.framing.chunked {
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
func (c *clientConn) Close() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.unread.Load() && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

// resetOnClose makes the close an error for the client: the only way to mark as cut a body that ends with the connection.
func (c *clientConn) resetOnClose() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok && tcp.SetLinger(0) == nil {
		c.unread.Store(false)
	}
}
