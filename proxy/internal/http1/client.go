package http1

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/budget"
)

// A Client gives fasthttp the heads of requests and leaves their bodies to the handler. fasthttp would either
// allocate a whole body before any limit is checked, or stream it and keep its header buffer for as long as the
// answer lasts, which is most of the memory of an open stream.
type Client struct {
	*Socket
	Account  *budget.Account
	patience time.Duration // how long the client may send or take nothing
	maxHead  int
	own      budget.Charge // for the connection, and for ahead
	unsent   budget.Charge // for the bytes of a write that waits

	ahead    []byte // read from the socket, and not yet taken
	headSize int    // of the last head, or 0 once its request has begun
	headLeft int    // its bytes that fasthttp has not read, which are the first of ahead
	headErr  error  // why no further head comes

	unread      atomic.Bool // the client may still be sending its request
	interrupted atomic.Bool // the exchange reads no more
	evicted     atomic.Bool // the connection must give way to others
}

const (
	// connSize is about what a connection takes by itself, most of it for its goroutine.
	connSize = 8 << 10
	// usualHead is the size of the first buffer for a head, which becomes garbage with every request.
	usualHead = 1 << 10
	// overdraft is how long a client is waited for while there is no room for what it holds.
	overdraft = time.Second
	// farewell is how long an evicted client has to take its error.
	farewell = 50 * time.Millisecond
)

// ErrNoRoom ends the reads and writes of a connection for which the budget has none.
var ErrNoRoom = errors.New("no room is left for the connection")

func newClient(conn net.Conn, b *budget.Budget, maxHead int, patience time.Duration) *Client {
	c := &Client{Socket: NewSocket(conn), patience: patience, maxHead: maxHead}
	c.Account = b.Open(func() {
		c.evicted.Store(true)
		_ = c.SetDeadline(longAgo) // on a closed connection nothing waits
	})
	c.own.Account, c.unsent.Account = c.Account, c.Account
	return c
}

// Evicted reports whether the connection must give way. Nothing waits for such a client any more.
func (c *Client) Evicted() bool { return c.evicted.Load() }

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

// Read is fasthttp's. It has nothing until a head is complete or has failed, so that fasthttp's large buffer is
// never held by a client that pauses.
func (c *Client) Read(p []byte) (int, error) {
	switch {
	case c.headLeft == 0 && c.headSize > 0:
		return 0, cmp.Or(c.headErr, errNotHTTP) // fasthttp wants more, and so disagrees on where the head ends
	case c.headLeft == 0:
		c.headSize, c.headErr = c.gatherHead()
		c.headLeft = c.headSize
	}
	n := c.take(p[:min(len(p), c.headLeft)])
	c.headLeft -= n
	if n == 0 {
		return 0, c.headErr
	}
	return n, nil
}

// gatherHead reads until ahead begins with a head, and returns its size. With an error, that is of as much as has come.
func (c *Client) gatherHead() (size int, err error) {
	c.Account.Wait(true)
	defer c.Account.Resume()
	c.interrupted.Store(false)
	if err := c.awaitRequest(); err != nil {
		return 0, err
	}
	if first := c.ahead[0] | 0x20; first < 'a' || first > 'z' { // another protocol may never send a blank line
		return 1, errNotHTTP
	}
	var finder headEnd
	for deadline := time.Now().Add(c.patience); ; {
		if end := finder.find(c.ahead[size:]); end >= 0 {
			return size + end, nil
		}
		size = len(c.ahead)
		if size > c.maxHead {
			return size, errLargeHead
		}
		if err := c.readAhead(usualHead, deadline); err != nil {
			return size, err
		}
	}
}

// awaitRequest waits under fasthttp's deadline until ahead holds a byte. It skips the line ends that some clients
// send after a body.
func (c *Client) awaitRequest() error {
	if !c.own.Owe(connSize + cap(c.ahead)) {
		_ = c.SetReadDeadline(time.Now().Add(overdraft)) // a failure shows in the read
	}
	for c.ahead = bytes.TrimLeft(c.ahead, "\r\n"); len(c.ahead) == 0; c.ahead = bytes.TrimLeft(c.ahead, "\r\n") {
		if c.Evicted() {
			return ErrNoRoom
		}
		c.ahead = make([]byte, 1)
		if _, err := io.ReadFull(c.Socket, c.ahead); err != nil {
			return err
		}
	}
	return nil
}

// readAhead reads once. If ahead is full, it first doubles, to the given size at least.
func (c *Client) readAhead(least int, deadline time.Time) error {
	if size := len(c.ahead); size == cap(c.ahead) {
		size = max(2*size, least)
		if size >= pieceSize && !c.own.Set(connSize+size) {
			return ErrNoRoom
		}
		c.ahead = append(make([]byte, 0, size), c.ahead...)
	}
	n, err := c.readBy(c.ahead[len(c.ahead):cap(c.ahead)], deadline)
	c.ahead = c.ahead[:len(c.ahead)+n]
	return err
}

func (c *Client) take(p []byte) int {
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	if len(c.ahead) == 0 {
		c.ahead = nil
		c.own.Set(connSize)
	}
	return n
}

func (c *Client) putBack(p []byte) {
	if len(p) > 0 {
		c.ahead = slices.Concat(p, c.ahead)
		c.own.Owe(connSize + cap(c.ahead))
	}
}

// Write gives up on a client that takes nothing for too long. fasthttp's WriteTimeout would cut a healthy stream.
// While it waits, p is charged.
func (c *Client) Write(p []byte) (int, error) {
	sent := c.sendNow(p)
	if sent == len(p) {
		return sent, nil
	}
	defer c.unsent.Set(0)
	var last time.Time // when to give up even on a client that reads
	if c.Evicted() {
		last = time.Now().Add(farewell)
	} else if !c.unsent.Owe(cap(p) + readSize) {
		last = time.Now().Add(overdraft)
	}
	c.Account.Wait(false)
	defer c.Account.Resume()
	for sent < len(p) {
		_ = c.SetWriteDeadline(cmp.Or(last, time.Now().Add(c.patience))) // a failure shows in the write
		if c.Evicted() && last.IsZero() {
			return sent, ErrNoRoom
		}
		n, err := c.Socket.Write(p[sent:])
		sent += n
		if IsTimeout(err) && (c.Evicted() || !last.IsZero()) {
			return sent, ErrNoRoom
		}
		if err != nil && (n == 0 || !IsTimeout(err)) {
			return sent, err
		}
	}
	return sent, nil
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
	if !c.interrupted.Load() && !c.Evicted() {
		n, err = c.Socket.Read(p)
	}
	switch {
	case n == 0 && c.Evicted():
		return 0, ErrNoRoom
	case n == 0 && c.interrupted.Load():
		return 0, errInterrupted
	}
	return n, err
}

// Watch returns an error when the client closes its connection, of which fasthttp says nothing while no write fails,
// or must give way. It returns nil after an interrupt, or when the client has pipelined more than is worth keeping.
func (c *Client) Watch() error {
	for len(c.ahead) < 2*readSize {
		if err := c.readAhead(8, time.Time{}); errors.Is(err, errInterrupted) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Unread reports whether the client may still be sending its request, so that no other can follow it.
func (c *Client) Unread() bool { return c.unread.Load() }

// Refuse notes that a request is answered before its head has been read, and reports whether that is for lack of room.
func (c *Client) Refuse() (noRoom bool) {
	c.unread.Store(true)
	return errors.Is(c.headErr, ErrNoRoom)
}

const lingerTime = 2 * time.Second

// Close first reads off what the client is still sending. Closing on unread bytes resets the connection,
// and the client would lose the refusal.
func (c *Client) Close() error {
	c.Account.Wait(true)
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.unread.Load() && half.CloseWrite() == nil {
		deadline := time.Now().Add(lingerTime)
		_ = c.SetReadDeadline(deadline)
		if !c.Evicted() {
			_ = c.pump(func([]byte) bool { return time.Now().Before(deadline) })
		}
	}
	return c.Conn.Close()
}

// Release is fasthttp's ConnState. It closes a connection's account, which Close cannot: a shutdown calls that
// beside the connection's goroutine.
func Release(conn net.Conn, state fasthttp.ConnState) {
	if c, ok := conn.(*Client); ok && state == fasthttp.StateClosed {
		c.own.Set(0)
		c.Account.Close()
	}
}

// resetOnClose makes the close an error for the client: the only way to mark as cut a body that ends with the connection.
func (c *Client) resetOnClose() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok && tcp.SetLinger(0) == nil {
		c.unread.Store(false)
	}
}
