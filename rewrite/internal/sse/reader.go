// Package sse cuts a stream of server-sent events into events, in every spelling that the standard allows.
package sse

import (
	"bytes"
	"sync"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// An Event is one block of lines. Its slices are valid until the next call of the Reader.
type Event struct {
	// Raw is the block as it came, with its blank line. A byte order mark is left out, and a lone CR
	// becomes LF, since many clients know neither.
	Raw     []byte
	Data    []byte // the data lines, joined
	HasData bool
	Error   bool // named "error", or sent in an "error" field as older llama.cpp does
}

// A Reader takes a stream in pieces cut anywhere. The zero value is ready.
type Reader struct {
	raw       []byte
	lent      *[]byte // the pool's handle of raw, if that is a large buffer
	line      int     // where the unfinished line begins in raw
	first     [2]int  // where the value of the first data line is in raw
	joined    []byte  // the values of all data lines, if there are several
	dataLines int
	isError   bool
	delivered bool // raw and joined belong to the event that was last returned
	afterCR   bool
	crlf      bool // the stream ends its lines with CRLF
}

// largeBuffers are lent for the length of one event. With token ids, every answer of vLLM begins with an event that is
// longer than its prompt, and that much garbage would double the memory of a stream.
var largeBuffers = sync.Pool{New: func() any { return new([]byte) }}

const minLarge, maxLarge = 4 << 10, 2 << 20

var bom = []byte("\uFEFF")

// Held is the size of the unfinished event.
func (r *Reader) Held() int {
	if r.delivered {
		return 0
	}
	return len(r.raw)
}

// Next consumes p up to the end of the next event, and returns the rest of p. It reports false if p ran out first.
func (r *Reader) Next(p []byte, e *Event) (rest []byte, ok bool) {
	if r.delivered {
		r.reset()
	}
	if data, size := r.Peek(p); size > 0 {
		*e = Event{Raw: p[:size], Data: data, HasData: true}
		return p[size:], true
	}
	for len(p) > 0 {
		if r.afterCR {
			p = r.skipLF(p)
			continue
		}
		n := lineEnd(p)
		r.add(p[:n])
		if n == len(p) {
			break
		}
		r.afterCR, p = p[n] == '\r', p[n+1:]
		if r.endLine() {
			r.deliver(e)
			return p, true
		}
	}
	return nil, false
}

// Peek returns the data and size of the next event if that is one data line and all in p, as nearly every event is.
// Such an event leaves the Reader as it is, so the caller may skip it. For any other the size is 0.
func (r *Reader) Peek(p []byte) (data []byte, size int) {
	const field = "data: "
	if r.Held() > 0 || r.afterCR || len(p) <= len(field) || string(p[:len(field)]) != field {
		return nil, 0
	}
	n := bytes.IndexByte(p, '\n')
	if n < 0 || n+1 == len(p) || p[n+1] != '\n' || bytes.IndexByte(p[:n], '\r') >= 0 {
		return nil, 0
	}
	return p[len(field):n], n + 2
}

func (r *Reader) add(p []byte) {
	if r.lent == nil && len(r.raw)+len(p) > minLarge {
		r.lent = largeBuffers.Get().(*[]byte)
		r.raw = append((*r.lent)[:0], r.raw...)
	}
	r.raw = append(r.raw, p...)
}

func (r *Reader) reset() {
	if r.lent != nil {
		if cap(r.raw) <= maxLarge {
			*r.lent = r.raw
			largeBuffers.Put(r.lent)
		}
		r.raw = nil
	}
	*r = Reader{raw: jsonx.Reuse(r.raw), joined: jsonx.Reuse(r.joined), afterCR: r.afterCR, crlf: r.crlf}
}

// End returns the event that the stream left without its blank line, if there is one.
func (r *Reader) End(e *Event) bool {
	if r.Held() == 0 {
		return false
	}
	for ended := false; !ended && len(r.raw) > 0; {
		ended = r.endLine()
	}
	r.deliver(e)
	return len(e.Raw) > 0
}

func (r *Reader) deliver(e *Event) {
	*e = Event{Raw: r.raw, Data: r.data(), HasData: r.dataLines > 0, Error: r.isError}
	r.delivered = true
}

func (r *Reader) data() []byte {
	if r.dataLines > 1 {
		return r.joined
	}
	return r.raw[r.first[0]:r.first[1]]
}

// addData takes the value with which raw ends.
func (r *Reader) addData(value []byte) {
	switch r.dataLines {
	case 0:
		r.first = [2]int{len(r.raw) - len(value), len(r.raw)}
	case 1:
		r.joined = append(r.joined, r.data()...)
		fallthrough
	default:
		r.joined = append(append(r.joined, '\n'), value...)
	}
	r.dataLines++
}

// lineEnd returns the offset of the first CR or LF, or len(p). It looks at a window at a time, so that
// a stream that uses only one of the two is not searched to its end for the other, line after line.
func lineEnd(p []byte) int {
	for start := 0; start < len(p); start += 512 {
		window := p[start:min(start+512, len(p))]
		lf := bytes.IndexByte(window, '\n')
		if lf >= 0 {
			window = window[:lf]
		}
		if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
			return start + cr
		}
		if lf >= 0 {
			return start + lf
		}
	}
	return len(p)
}

// skipLF consumes the second half of a CRLF. A line ends at its CR, because no LF may ever come.
func (r *Reader) skipLF(p []byte) []byte {
	r.afterCR = false
	if p[0] != '\n' {
		return p
	}
	if !r.crlf && len(r.raw) > 0 {
		r.raw = append(r.raw[:len(r.raw)-1], "\r\n"...)
		r.line = len(r.raw)
	}
	r.crlf = true
	return p[1:]
}

// endLine reads the line at the end of raw and reports whether it ends an event.
func (r *Reader) endLine() bool {
	if r.line == 0 && bytes.HasPrefix(r.raw, bom) {
		r.raw = append(r.raw[:0], r.raw[len(bom):]...)
	}
	if len(r.raw) == 0 {
		return false
	}
	line := r.raw[r.line:]
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(field) {
	case "event":
		r.isError = string(bytes.TrimSpace(value)) == "error"
	case "error":
		r.isError = true
		fallthrough
	case "data":
		r.addData(value)
	}
	if r.crlf && r.afterCR {
		r.raw = append(r.raw, '\r')
	}
	r.raw = append(r.raw, '\n')
	r.line = len(r.raw)
	return len(line) == 0
}
