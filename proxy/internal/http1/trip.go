package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/proxy/internal/budget"
)

// A Trip is one request to the upstream and the reading of its answer.
type Trip struct {
	Answered bool  // the answer's head has been read
	Switched bool  // and it accepts an upgrade
	Err      error // the answer is not HTTP

	conn     *Socket
	giveBack func(reusable bool)
	reusable bool // nothing so far forbids another request on the connection
	toHEAD   bool
	upgrade  bool
	head     []byte // of the answer, while it is incomplete
	headEnd  headEnd
	body     framing
	line     lineKind  // of the body's unfinished line
	uploaded chan bool // if the body goes up on another goroutine: whether all of it went
}

// NewTrip begins a trip on a connection, which End gives back.
func NewTrip(conn *Socket, giveBack func(reusable bool)) *Trip {
	return &Trip{conn: conn, giveBack: giveBack}
}

// Send writes a head, and the body if it is at hand. After a failed write the answer may still be there: an
// upstream that refuses a request early closes on the rest.
func (t *Trip) Send(r *Request, to *config.Upstream, body [][]byte) {
	all := append(net.Buffers{r.appendHead(make([]byte, 0, 512), to)}, body...)
	_, err := all.WriteTo(t.conn.Conn)
	t.reusable, t.toHEAD, t.upgrade = err == nil, r.Header.IsHead(), r.Upgrade
}

// SetDeadline limits reads and writes. A failure shows in the next one.
func (t *Trip) SetDeadline(at time.Time) { _ = t.conn.SetDeadline(at) }

// SetReadDeadline limits Pump. A failure shows there.
func (t *Trip) SetReadDeadline(at time.Time) { _ = t.conn.SetReadDeadline(at) }

// Interrupt ends the read or write under way. Any goroutine may call it.
func (t *Trip) Interrupt() { t.SetDeadline(longAgo) }

// Pump gives consume all that arrives, until it returns false or a read fails. Nil stands for the end of a body
// that lasts until the connection closes, too.
func (t *Trip) Pump(consume func([]byte) bool) error {
	err := t.conn.pump(consume)
	if t.body.toClose && errors.Is(err, io.EOF) {
		t.body.state = complete
		return nil
	}
	return err
}

var (
	errLargeHead = errors.New("its headers are larger than TOOLMEND_MAX_HEADER_BYTES")
	errNotHTTP   = errors.New("it is not HTTP")
	errSwitch    = errors.New("it switches protocols unasked")
)

// ReadHead takes bytes until the answer's head is complete. It then fills in h, and returns the bytes after it.
// Interim answers are skipped.
func (t *Trip) ReadHead(p []byte, h *fasthttp.ResponseHeader, limit int) (rest []byte) {
	for !t.Answered && t.Err == nil {
		end := t.headEnd.find(p)
		if end < 0 {
			t.head = append(t.head, p...)
			t.Err = checkHead(t.head, limit)
			return nil
		}
		t.Err = t.parseHead(append(t.head, p[:end]...), h, limit)
		t.head, t.headEnd, p = nil, headEnd{}, p[end:]
	}
	length := h.ContentLength()
	if status := h.StatusCode(); t.toHEAD || t.Switched || status == fasthttp.StatusNoContent || status == fasthttp.StatusNotModified {
		length = 0
	}
	t.body = newFraming(length)
	t.reusable = t.reusable && !closes(h) && length != untilClose && !t.Switched
	return p
}

// silentClosers are the Server headers of servers that close the connection after every stream, though they promise
// to keep it. A request sent before the close arrives would be lost.
var silentClosers = []string{"llama.cpp"}

// closes reports whether the connection ends with this answer.
func closes(h *fasthttp.ResponseHeader) bool {
	return h.ConnectionClose() || slices.Contains(silentClosers, string(h.Server())) && IsStream(h.ContentType(), false)
}

func (t *Trip) parseHead(head []byte, h *fasthttp.ResponseHeader, limit int) error {
	if err := checkHead(head, limit); err != nil {
		return err
	}
	h.SetNoDefaultContentType(true)
	if h.Read(bufio.NewReaderSize(bytes.NewReader(head), len(head))) != nil {
		return errNotHTTP // fasthttp's error would quote it
	}
	switched := h.StatusCode() == fasthttp.StatusSwitchingProtocols
	if switched && !t.upgrade {
		return errSwitch
	}
	t.Answered, t.Switched = switched || h.StatusCode() >= fasthttp.StatusOK, switched
	return nil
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

// Unframe returns all the bytes of the answer's body that p holds, perhaps none. It moves them together inside p.
func (t *Trip) Unframe(p []byte) (body []byte) {
	for len(p) > 0 && !t.body.done() {
		var data []byte
		data, p, t.Err = t.body.next(p)
		if len(body) == 0 {
			body = data
		} else {
			body = append(body, data...)
		}
	}
	t.reusable = t.reusable && len(p) == 0 // nobody asked for the rest
	return body
}

type lineKind uint8

const (
	blank lineKind = iota
	comment
	substance
)

// Says reports whether the body's next bytes hold more than blanks and an event stream's comments, which a gateway
// sends whether or not the server behind it lives.
func (t *Trip) Says(p []byte) bool {
	for i, c := range p {
		switch {
		case c == '\n' || c == '\r':
			t.line = blank
		case t.line == blank && c == ':':
			t.line = comment
		case t.line == substance, t.line == blank && c != ' ' && c != '\t':
			t.line = substance
			if p[len(p)-1] == '\n' {
				t.line = blank
			} else if end := bytes.LastIndexAny(p[i:], "\r\n"); end >= 0 {
				t.Says(p[i+end:]) // for the kind of the last line
			}
			return true
		}
	}
	return false
}

// Complete reports whether the answer has been read to its end.
func (t *Trip) Complete() bool { return t.Answered && t.body.done() }

// End stops the client's upload, if there is one, and gives the connection back.
func (t *Trip) End(c *Client) {
	if t.uploaded != nil {
		c.Interrupt()
		t.Interrupt()
		t.reusable = <-t.uploaded && t.reusable
	}
	t.giveBack(t.reusable && t.Complete())
}

// ErrNotTaken is the error of an upload that the upstream has stopped taking.
var ErrNotTaken = errors.New("the upstream takes no more")

// Uploader returns a function that copies a body to the upstream, first the part that has been read, and reports
// whether all of it went. It must be run, on another goroutine. Failures that the answer may explain are no error.
func (t *Trip) Uploader(read []byte, rest *Body, idle time.Duration) func() (whole bool, err error) {
	t.uploaded = make(chan bool, 1)
	return func() (whole bool, err error) {
		defer func() { t.uploaded <- whole }()
		charge := budget.Charge{Account: rest.conn.Account}
		charge.Owe(readSize)
		defer charge.Set(0)
		buffer := readBuffers.Get().(*[readSize]byte)
		defer readBuffers.Put(buffer)
		for body := io.MultiReader(bytes.NewReader(read), rest); ; {
			n, err := body.Read(buffer[chunkRoom : readSize-2])
			piece, last := buffer[chunkRoom:chunkRoom+n], err == io.EOF
			switch chunked := rest.Length == Chunked; {
			case last && chunked:
				piece = []byte("0\r\n\r\n")
			case last, errors.Is(err, errInterrupted):
				return last, nil
			case err != nil:
				return false, err
			case chunked:
				_, piece = frameChunk(buffer[:chunkRoom+n])
			}
			if went, err := t.upload(piece, rest.conn, idle); !went || last {
				return went, err
			}
		}
	}
}

func (t *Trip) upload(piece []byte, from *Client, idle time.Duration) (went bool, err error) {
	if idle > 0 {
		_ = t.conn.SetWriteDeadline(time.Now().Add(idle)) // a failure shows in the write
	}
	if from.interrupted.Load() {
		return false, nil
	}
	_, err = t.conn.Write(piece)
	if IsTimeout(err) && !from.interrupted.Load() {
		return false, ErrNotTaken
	}
	return err == nil, nil
}

// Tunnel copies both ways between a client and an upstream that have switched protocols, until either ends or is
// interrupted. It asks cancelled about the interrupts that came before.
func (t *Trip) Tunnel(c *Client, cancelled func() bool) {
	buffers := budget.Charge{Account: c.Account}
	buffers.Owe(2 * readSize)
	defer buffers.Set(0)
	_ = c.SetReadDeadline(time.Time{}) // a failure shows in the copy
	t.SetDeadline(time.Time{})
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(t.conn.Conn, io.MultiReader(bytes.NewReader(c.ahead), c.Conn))
		t.Interrupt()
	})
	if !cancelled() {
		_, _ = io.Copy(struct{ io.Writer }{c}, t.conn.Conn)
	}
	c.Interrupt()
	t.Interrupt()
	copying.Wait()
}
