package http1

import (
	"errors"
	"math"
)

// The lengths of bodies that have none, as fasthttp gives them.
const (
	Chunked    = -1
	untilClose = -2
)

// ErrFraming is the error of a body whose chunks cannot be read.
var ErrFraming = errors.New("invalid chunked encoding")

// A framing takes the body out of the bytes that follow an HTTP/1 head, however they are cut. fasthttp's own
// reader needs a buffer for each waiting stream, and holds a chunk back until its CRLF has come.
type framing struct {
	left     int // of the body, or of the chunk
	overhead int // bytes since the last ones of the body
	state    framingState
	afterCR  bool
	chunked  bool
	toClose  bool
}

type framingState uint8

const (
	inData framingState = iota
	beforeSize
	inSize
	afterSize
	inExtension
	afterData
	beforeTrailer
	inTrailer
	complete
)

const maxOverhead = 64 << 10

func newFraming(length int) framing {
	switch length {
	case 0:
		return framing{state: complete}
	case Chunked:
		return framing{state: beforeSize, chunked: true}
	case untilClose:
		return framing{left: math.MaxInt, toClose: true}
	}
	return framing{left: length}
}

func (f *framing) done() bool { return f.state == complete }

// next returns the next bytes of the body that p holds, perhaps none, and what follows them in p.
func (f *framing) next(p []byte) (data, rest []byte, err error) {
	if !f.afterCR {
		p = f.skipUsual(p)
	}
	for ; len(p) > 0 && f.state != inData && f.state != complete; p = p[1:] {
		f.overhead++
		if f.overhead > maxOverhead || !f.step(p[0]) {
			return nil, nil, ErrFraming
		}
	}
	if f.state != inData {
		return nil, p, nil
	}
	n := min(f.left, len(p))
	f.left, f.overhead = f.left-n, 0
	if f.left == 0 && f.chunked {
		f.state = afterData
	} else if f.left == 0 {
		f.state = complete
	}
	return p[:n], p[n:], nil
}

// skipUsual does at once what step would, where p begins with the lines that nearly all chunks have between them.
func (f *framing) skipUsual(p []byte) []byte {
	const longestSize = 7
	if f.state == afterData && len(p) >= 2 && string(p[:2]) == "\r\n" {
		f.state, f.overhead, p = beforeSize, f.overhead+2, p[2:]
	}
	for n, size := 0, 0; f.state == beforeSize && n <= longestSize && n+2 <= len(p); n++ {
		digit, isDigit := hexDigit(p[n])
		if !isDigit {
			if size > 0 && string(p[n:n+2]) == "\r\n" {
				f.state, f.left, p = inData, size, p[n+2:]
			}
			break
		}
		size = size<<4 | digit
	}
	return p
}

// step takes one byte between two chunks' data, and reports whether it may stand there. A line must end in CRLF:
// a gateway in front that reads a bare LF otherwise would disagree about where the next request begins.
func (f *framing) step(c byte) bool {
	if f.afterCR != (c == '\n') {
		return false
	}
	f.afterCR = c == '\r'
	switch c {
	case '\r':
		return f.state != beforeSize
	case '\n':
		f.endLine()
		return true
	}
	digit, isDigit := hexDigit(c)
	switch {
	case f.state == beforeTrailer:
		f.state = inTrailer
	case f.state == inTrailer || f.state == inExtension:
		return true
	case isDigit && (f.state == beforeSize || f.state == inSize):
		f.left, f.state = f.left<<4|digit, inSize
		return f.left <= math.MaxInt>>4
	case f.state == beforeSize || f.state == afterData:
		return false
	case c == ';':
		f.state = inExtension
	default:
		f.state = afterSize
		return c == ' ' || c == '\t'
	}
	return true
}

func (f *framing) endLine() {
	switch {
	case f.state == afterData:
		f.state = beforeSize
	case f.state == beforeTrailer:
		f.state = complete
	case f.left == 0:
		f.state = beforeTrailer
	default:
		f.state = inData
	}
}

func hexDigit(c byte) (int, bool) {
	if '0' <= c && c <= '9' {
		return int(c - '0'), true
	}
	return int(c|0x20-'a') + 10, 'a' <= c|0x20 && c|0x20 <= 'f'
}

// A headEnd finds the blank line that ends an HTTP head, across reads.
type headEnd struct{ lineStart bool }

// find returns the offset after the next blank line, or -1.
func (h *headEnd) find(p []byte) int {
	for i, c := range p {
		switch {
		case c == '\n' && h.lineStart:
			return i + 1
		case c != '\r':
			h.lineStart = c == '\n'
		}
	}
	return -1
}

// chunkRoom is the space to leave before a chunk's data for frameChunk.
const chunkRoom = 18

// frameChunk makes a chunk of buffer[chunkRoom:], in place, so that it goes out in one write.
func frameChunk(buffer []byte) (grown, chunk []byte) {
	at := chunkRoom - 2
	buffer[at], buffer[at+1] = '\r', '\n'
	for size := len(buffer) - chunkRoom; size > 0; size >>= 4 {
		at--
		buffer[at] = "0123456789abcdef"[size&15]
	}
	buffer = append(buffer, '\r', '\n')
	return buffer, buffer[at:]
}
