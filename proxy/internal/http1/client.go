package http1

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// A Client gives fasthttp the heads of requests and leaves their bodies to the handler. fasthttp would either
// allocate a whole body before any limit is checked, or stream it and keep its header buffer for as long as the
// answer lasts, which is most of the memory of an open stream.
type Client struct {
	*Socket
	patience time.Duration // how long the client may send or take nothing
	ahead    []byte        // read from the socket, and not yet taken
	inHead   bool          // a head has begun and not ended
	head     headEnd

	unread      atomic.Bool // the client may still be sending its request
	interrupted atomic.Bool // the exchange reads no more
}

// bodyHeader carries a request's framing past fasthttp. It is always overwritten.
const bodyHeader = "Toolmend-Body-Length"

// TakeOverBody tells fasthttp that the request has no body.
func TakeOverBody(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	Length := h.ContentLength()
	h.Del(bodyHeader)
	h.Set(bodyHeader, strconv.Itoa(Length))
	h.SetContentLength(0)
	return fasthttp.RequestConfig{}
}

// Read is fasthttp's. It never reads past the end of a head. It skips the line ends that some clients send after
// a body, which fasthttp would take for a request that has stalled.
func (c *Client) Read(p []byte) (n int, err error) {
	for p = p[:min(len(p), pieceSize)]; n == 0 && err == nil; {
		n = c.take(p)
		if n == 0 {
			n, err = c.Socket.Read(p)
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

func (c *Client) take(p []byte) int {
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	if len(c.ahead) == 0 {
		c.ahead = nil
	}
	return n
}

func (c *Client) putBack(p []byte) {
	if len(p) > 0 {
		c.ahead = slices.Concat(p, c.ahead)
	}
}

// Write gives up on a client that takes nothing for too long. fasthttp's WriteTimeout would cut a healthy stream.
func (c *Client) Write(p []byte) (int, error) {
	if err := c.send(p, c.patience); err != nil {
		return 0, err
	}
	return len(p), nil
}

var (
	errInterrupted = errors.New("the exchange has ended")
	longAgo        = time.Unix(1, 0)
)

// Interrupt ends the exchange's reading, now and until the next request. Any goroutine may call it.
func (c *Client) Interrupt() {
	c.interrupted.Store(true)
	_ = c.SetReadDeadline(longAgo) // on a closed connection no read waits
}

// readBy is the exchange's read of the socket. The flag is checked after the deadline is set, so that no
// Interrupt is overwritten.
func (c *Client) readBy(p []byte, deadline time.Time) (n int, err error) {
	_ = c.SetReadDeadline(deadline) // a failure shows in the read
	if !c.interrupted.Load() {
		n, err = c.Socket.Read(p)
	}
	if n == 0 && c.interrupted.Load() {
		return 0, errInterrupted
	}
	return n, err
}

// AwaitClose reports whether the client has closed its connection, of which fasthttp says nothing while no write
// fails. It waits until then, or an interrupt, or until the client has pipelined more than is worth keeping.
func (c *Client) AwaitClose() bool {
	for len(c.ahead) < 2*readSize {
		c.ahead = slices.Grow(c.ahead, 1)
		n, err := c.readBy(c.ahead[len(c.ahead):cap(c.ahead)], time.Time{})
		c.ahead = c.ahead[:len(c.ahead)+n]
		if err != nil {
			return !errors.Is(err, errInterrupted)
		}
	}
	return false
}

// Unread reports whether the client may still be sending its request, so that no other can follow it.
func (c *Client) Unread() bool { return c.unread.Load() }

// Refuse notes that a request is answered before its head has been read.
func (c *Client) Refuse() { c.unread.Store(true) }

const lingerTime = 2 * time.Second

// Close first reads off what the client is still sending. Closing on unread bytes resets the connection,
// and the client would lose the refusal.
func (c *Client) Close() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.unread.Load() && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

// resetOnClose makes the close an error for the client: the only way to mark as cut a body that ends with the connection.
func (c *Client) resetOnClose() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok && tcp.SetLinger(0) == nil {
		c.unread.Store(false)
	}
}
