package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"time"

	"github.com/valyala/fasthttp"
)

// A call is one request to the upstream and the reading of its answer.
type call struct {
	conn     loan
	head     []byte // of the response, while it is incomplete
	headEnd  headEnd
	answered bool
	body     framing
	reusable bool
	err      error // the answer is not HTTP
}

// write sends a head and a body that is at hand.
func (c *call) write(head []byte, body [][]byte) error {
	all := append(net.Buffers{head}, body...)
	_, err := all.WriteTo(c.conn.Conn)
	return err
}

// A clientError is a failure to read the client's body.
type clientError struct{ error }

func (e clientError) Unwrap() error { return e.error }

// upload sends a body as the client sends it. begun is what has been read of it already.
func (c *call) upload(begun []byte, rest io.Reader, length int) error {
	buffer := readBuffers.Get().(*[readSize]byte)
	defer readBuffers.Put(buffer)
	for source := io.MultiReader(bytes.NewReader(begun), rest); ; {
		n, err := source.Read(buffer[chunkRoom : readSize-2])
		piece := buffer[chunkRoom : chunkRoom+n]
		switch {
		case err == io.EOF && length == chunked:
			piece = []byte("0\r\n\r\n")
		case err != nil && err != io.EOF:
			return clientError{err}
		case length == chunked:
			_, piece = frameChunk(buffer[:chunkRoom+n])
		}
		if _, failed := c.conn.Write(piece); failed != nil || err == io.EOF {
			return failed
		}
	}
}

var errLargeHead = errors.New("its headers are larger than TOOLMEND_MAX_HEADER_BYTES")

// readHead takes bytes until the response's head is complete. It then fills in h, and returns the bytes after it.
// Interim responses are skipped.
func (c *call) readHead(p []byte, h *fasthttp.ResponseHeader, limit int, toHEAD bool) (rest []byte) {
	for !c.answered && c.err == nil {
		end := c.headEnd.find(p)
		if end < 0 {
			if c.head = append(c.head, p...); len(c.head) > limit {
				c.err = errLargeHead
			}
			return nil
		}
		head := append(c.head, p[:end]...) //nolint:gocritic // c.head is given up here
		c.head, p = nil, p[end:]
		h.SetNoDefaultContentType(true)
		if len(head) > limit {
			c.err = errLargeHead
		} else if h.Read(bufio.NewReaderSize(bytes.NewReader(head), len(head))) != nil {
			c.err = errors.New("its answer is not HTTP") // fasthttp's error would quote it
		}
		c.answered = c.err == nil && (h.StatusCode() >= fasthttp.StatusOK || h.StatusCode() == fasthttp.StatusSwitchingProtocols)
	}
	length := h.ContentLength()
	if status := h.StatusCode(); toHEAD || status < fasthttp.StatusOK || status == fasthttp.StatusNoContent || status == fasthttp.StatusNotModified {
		length = 0
	}
	c.body = newFraming(length)
	c.reusable = c.reusable && !h.ConnectionClose() && length != untilClose
	return p
}

// setDeadline is called on every turn of an exchange's loop. A failure shows in the next read or write.
func (c *call) setDeadline(t time.Time) { _ = c.conn.SetDeadline(t) }
