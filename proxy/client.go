package proxy

import (
	"bytes"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
)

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
	head     headEnd
	unread   bool // the client may still be sending a request that has been answered
}

// bodyHeader carries a request's framing past fasthttp. It is always overwritten, and never forwarded.
const bodyHeader = "Toolmend-Body-Length"

// takeOverBody tells fasthttp that the request has no body.
func takeOverBody(h *fasthttp.RequestHeader) fasthttp.RequestConfig {
	length := h.ContentLength()
	h.Del(bodyHeader)
	h.Set(bodyHeader, strconv.Itoa(length))
	h.SetContentLength(0)
	return fasthttp.RequestConfig{}
}

// bodyLength is the length of a request's body, or chunked, or untilClose if it declares none and so has none.
func bodyLength(h *fasthttp.RequestHeader) int {
	length, _ := strconv.Atoi(string(h.Peek(bodyHeader))) // takeOverBody wrote it
	return length
}

// Read is fasthttp's. It never reads past the end of a head.
func (c *clientConn) Read(p []byte) (int, error) {
	if len(c.ahead) > 0 {
		n := min(len(p), len(c.ahead))
		if end := c.head.find(c.ahead[:n]); end >= 0 {
			n = end
		}
		return c.take(p[:n]), nil
	}
	n, err := c.socket.Read(p[:min(len(p), pieceSize)])
	if end := c.head.find(p[:n]); end >= 0 {
		c.ahead, n = bytes.Clone(p[end:n]), end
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

// Write gives up on a client that takes nothing for too long. fasthttp's WriteTimeout would cut a healthy stream.
func (c *clientConn) Write(p []byte) (int, error) {
	if err := c.send(p, c.patience); err != nil {
		return 0, err
	}
	return len(p), nil
}

// A bodyReader reads one request's body from its connection.
type bodyReader struct {
	conn    *clientConn
	framing framing
	err     error
}

func (c *clientConn) body(length int) *bodyReader {
	if length == untilClose {
		length = 0
	}
	c.unread = length != 0
	return &bodyReader{conn: c, framing: newFraming(length)}
}

func (r *bodyReader) Read(p []byte) (n int, err error) {
	c := r.conn
	for n == 0 && err == nil {
		if r.framing.done() {
			return 0, io.EOF
		}
		window := p
		if !r.framing.chunked {
			window = p[:min(len(p), r.framing.left)]
		}
		size := c.take(window)
		if size == 0 {
			_ = c.SetReadDeadline(time.Now().Add(c.patience)) // a failure shows in the read
			if size, err = c.socket.Read(window); err == io.EOF {
				err = io.ErrUnexpectedEOF
			}
		}
		for data, rest := []byte(nil), window[:size]; len(rest) > 0 && err == nil; n += len(data) {
			if r.framing.done() {
				c.ahead = append(bytes.Clone(rest), c.ahead...)
				break
			}
			if data, rest, err = r.framing.next(rest); r.framing.chunked {
				copy(p[n:], data)
			}
		}
	}
	c.unread, r.err = !r.framing.done(), err
	return n, err
}

// watch calls left if the client closes its connection, of which fasthttp says nothing while no write fails.
// The function that it returns ends the watch. So does the first byte of a pipelined request.
func (c *clientConn) watch(left func()) (stop func()) {
	if len(c.ahead) > 0 || c.unread {
		return func() {}
	}
	_ = c.SetReadDeadline(time.Time{}) // a failure shows in the read
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		first := make([]byte, 1)
		n, err := c.socket.Read(first)
		if c.ahead = first[:n]; n == 0 && !isTimeout(err) {
			left()
		}
	}()
	return func() {
		_ = c.SetReadDeadline(longAgo)
		<-ended
	}
}

var longAgo = time.Unix(1, 0)

const lingerTime = 2 * time.Second

// Close first reads off what the client is still sending. Closing on unread bytes resets the connection,
// and the client would lose the refusal.
func (c *clientConn) Close() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.unread && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}
