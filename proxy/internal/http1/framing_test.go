package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type unframed struct {
	body, rest   string
	done, failed bool
}

// unframe feeds a chunked body in pieces of a size.
func unframe(wire []byte, size int) (u unframed) {
	f := newFraming(Chunked)
	for piece := range slices.Chunk(wire, size) {
		for len(piece) > 0 && !f.done() {
			data, rest, err := f.next(piece)
			if err != nil {
				return unframed{body: u.body, failed: true}
			}
			u.body, piece = u.body+string(data), rest
		}
		u.rest += string(piece)
	}
	u.done = f.done()
	return u
}

var chunkedBodies = map[string]unframed{
	"0\r\n\r\n": {done: true},
	"3\r\nabc\r\nA\r\n0123\r\n6789\r\n0\r\n\r\nGET":        {body: "abc0123\r\n6789", rest: "GET", done: true},
	"003 \t;a=\"b\"\r\nabc\r\n0;z\r\nA: b\r\nC: d\r\n\r\n": {body: "abc", done: true},
	"3\r\nabc":              {body: "abc"},
	"3\r\nabc\r\n0\r\n":     {body: "abc"},
	"3\r\nabcd\r\n":         {body: "abc", failed: true},
	"3\r\nabc\n0\r\n\r\n":   {body: "abc", failed: true},
	"3\r\nabc\r\r\n":        {body: "abc", failed: true},
	"3\nabc":                {failed: true},
	"3;a\nb\r\nabc":         {failed: true},
	"3 4\r\nabc":            {failed: true},
	"0x3\r\nabc":            {failed: true},
	"-3\r\nabc":             {failed: true},
	"\r\n":                  {failed: true},
	";a\r\n":                {failed: true},
	"0\r\n\n":               {failed: true},
	"10000000000000003\r\n": {failed: true},
}

func TestChunkedBodiesAtEveryPieceSize(t *testing.T) {
	for wire, want := range chunkedBodies {
		for size := 1; size <= len(wire); size++ {
			equal(t, fmt.Sprintf("%q by %d", wire, size), unframe([]byte(wire), size), want)
		}
	}
	equal(t, "an endless extension fails", unframe([]byte("1;"+strings.Repeat("a", 2*maxOverhead)), 999).failed, true)
}

// laxSize matches where net/http is the stricter: it takes neither blanks before an extension nor many zeros.
var laxSize = regexp.MustCompile(`[ \t];|[0-9a-fA-F]{17}`)

func FuzzFraming(f *testing.F) {
	for wire := range chunkedBodies {
		f.Add([]byte(wire), uint8(2))
	}
	f.Fuzz(func(t *testing.T, wire []byte, size uint8) {
		wire = wire[:min(len(wire), 2000)] // within net/http's limits on lines and overhead
		got := unframe(wire, int(size)+1)
		equal(t, "in pieces", got, unframe(wire, len(wire)+1))

		reader := bufio.NewReader(bytes.NewReader(wire))
		body, err := io.ReadAll(httputil.NewChunkedReader(reader))
		trailer, _ := io.ReadAll(reader)
		if err == nil && bytes.HasPrefix(trailer, []byte("\r\n")) {
			equal(t, "a body that net/http takes", got, unframed{body: string(body), rest: string(trailer[2:]), done: true})
		}
		if got.done && !laxSize.Match(wire) && (err != nil || string(body) != got.body) {
			t.Errorf("took %q, and net/http %q with error %v", got.body, body, err)
		}

		if len(wire) > 0 {
			_, framed := frameChunk(append(make([]byte, chunkRoom), wire...))
			back, err := io.ReadAll(httputil.NewChunkedReader(strings.NewReader(string(framed) + "0\r\n")))
			must(t, err)
			equal(t, "a framed chunk", string(back), string(wire))
		}
	})
}

var blankLine = regexp.MustCompile(`\n\r*\n`)

func FuzzHeadEnd(f *testing.F) {
	for _, wire := range []string{"GET / HTTP/1.1\r\nHost: t\r\n\r\nbody\r\n\r\n", "GET / HTTP/1.0\n\nbody", "GET / HTTP/1.1\r\nA: b\r\n \r\n\n", "a\r\r\n\r"} {
		f.Add([]byte(wire), uint8(0))
	}
	f.Fuzz(func(t *testing.T, wire []byte, size uint8) {
		var h headEnd
		got, want, at := -1, -1, 0
		for piece := range slices.Chunk(wire, int(size)+1) {
			if end := h.find(piece); end >= 0 {
				got = at + end
				break
			}
			at += len(piece)
		}
		if match := blankLine.FindIndex(wire); match != nil {
			want = match[1]
		}
		equal(t, "end", got, want)

		source := bytes.NewReader(wire)
		reader := bufio.NewReader(source)
		if _, err := http.ReadRequest(reader); err == nil && (got < 0 || got > len(wire)-source.Len()-reader.Buffered()) {
			t.Errorf("the head ends at %d, which is past where net/http ends it", got)
		}
	})
}

func FuzzSays(f *testing.F) {
	for _, body := range []string{": ping\n\n", "data: {}\n\n: a\r\n", " \n\t", "data:\n:\n", "{\"a\":1}", ":a\rb"} {
		f.Add(body, uint8(0))
	}
	f.Fuzz(func(t *testing.T, body string, size uint8) {
		var trip Trip
		at := 0
		for piece := range slices.Chunk([]byte(body), int(size)+1) {
			want := false
			for i, c := range piece {
				line := body[:at+i+1]
				line = strings.TrimLeft(line[strings.LastIndexAny(line, "\r\n")+1:], " \t")
				want = want || c != '\r' && line != "" && line[0] != ':'
			}
			equal(t, fmt.Sprintf("%q at %d", body, at), trip.Says(piece), want)
			at += len(piece)
		}
	})
}
