package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
)

// A call is one request to the upstream and the reading of its answer.
type call struct {
	conn     loan
	head     []byte // of the response, while it is incomplete
	HeadEnd  http1.HeadEnd
	answered bool
	body     http1.Framing
	reusable bool
	uploaded chan bool // if the body goes up on another goroutine: whether all of it went
	err      error     // the answer is not HTTP
}

// write sends a head and a body that is at hand.
func (c *call) write(head []byte, body [][]byte) error {
	all := append(net.Buffers{head}, body...)
	_, err := all.WriteTo(c.conn.Conn)
	return err
}

var (
	errLargeHead = errors.New("its headers are larger than TOOLMEND_MAX_HEADER_BYTES")
	errNotHTTP   = errors.New("it is not HTTP")
	errSwitch    = errors.New("it switches protocols unasked")
)

// readHead takes bytes until the response's head is complete. It then fills in h, and returns the bytes after it.
// Interim responses are skipped.
func (c *call) readHead(p []byte, h *fasthttp.ResponseHeader, limit int, toHEAD, upgrading bool) (rest []byte) {
	for !c.answered && c.err == nil {
		end := c.HeadEnd.Find(p)
		if end < 0 {
			c.head = append(c.head, p...)
			c.err = checkHead(c.head, limit)
			return nil
		}
		head := append(c.head, p[:end]...) //nolint:gocritic // c.head is given up here
		c.head, c.HeadEnd, p = nil, http1.HeadEnd{}, p[end:]
		h.SetNoDefaultContentType(true)
		if c.err = checkHead(head, limit); c.err == nil && h.Read(bufio.NewReaderSize(bytes.NewReader(head), len(head))) != nil {
			c.err = errNotHTTP // fasthttp's error would quote it
		}
		if c.err == nil && h.StatusCode() == fasthttp.StatusSwitchingProtocols && !upgrading {
			c.err = errSwitch
		}
		c.answered = c.err == nil && (h.StatusCode() >= fasthttp.StatusOK || h.StatusCode() == fasthttp.StatusSwitchingProtocols)
	}
	length := h.ContentLength()
	if status := h.StatusCode(); toHEAD || status < fasthttp.StatusOK || status == fasthttp.StatusNoContent || status == fasthttp.StatusNotModified {
		length = 0
	}
	c.body = http1.NewFraming(length)
	c.reusable = c.reusable && !h.ConnectionClose() && length != http1.UntilClose
	return p
}

// checkHead refuses a head, or the beginning of one, as soon as it can: another protocol may never send a blank line.
func checkHead(head []byte, limit int) error {
	if n := min(len(head), len("HTTP/")); string(head[:n]) != "HTTP/"[:n] {
		return errNotHTTP
	}
	if len(head) > limit {
		return errLargeHead
	}
	return nil
}

// setDeadline limits reads and writes. A failure shows in the next one.
func (c *call) setDeadline(t time.Time) { _ = c.conn.SetDeadline(t) }
