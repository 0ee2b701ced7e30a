package sse

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// read returns each event's data, and all their bytes.
func read(wire string, size int) (data []string, raw string) {
	var r Reader
	var e Event
	take := func() {
		if raw += string(e.Raw); e.Error {
			data = append(data, "error "+string(e.Data))
		} else if e.HasData {
			data = append(data, string(e.Data))
		}
	}
	for piece := range slices.Chunk([]byte(wire), size) {
		for ok := true; ok && len(piece) > 0; {
			if piece, ok = r.Next(piece, &e); ok {
				take()
			}
		}
	}
	if r.End(&e) {
		take()
	}
	return data, raw
}

var spellings = []struct{ wire, data, raw string }{
	{"data: a\n\ndata: b\n\n", `["a" "b"]`, ""},
	{"data: a\r\n\r\ndata: b\r\n\r\n", `["a" "b"]`, ""},
	{"data: a\r\rdata: b\r\r", `["a" "b"]`, "data: a\n\ndata: b\n\n"},
	{"\uFEFFdata: a\n\n", `["a"]`, "data: a\n\n"},
	{"data:a\ndata:  b\ndata\n\n", `["a\n b\n"]`, ""},
	{": ping\n\nid: 1\nevent: message\nretry: 5\ndata: a\n\n", `["a"]`, ""},
	{"event: error\ndata: a\n\nerror: b\n\ndata: c\n\n", `["error a" "error b" "c"]`, ""},
	{"\n\ndata: a\n\n\n", `["a"]`, "data: a\n\n"},
	{"data: a\n", `["a"]`, "data: a\n\n"},
	{"data: a", `["a"]`, "data: a\n\n"},
	{"data: " + strings.Repeat("x", 600) + "\r\n\r\n", `["` + strings.Repeat("x", 600) + `"]`, ""},
}

func TestSpellings(t *testing.T) {
	for _, c := range spellings {
		if c.raw == "" {
			c.raw = c.wire
		}
		for size := 1; size <= len(c.wire); size++ {
			if data, raw := read(c.wire, size); fmt.Sprintf("%q", data) != c.data || raw != c.raw {
				t.Fatalf("%q in pieces of %d: got %q from %q", c.wire, size, data, raw)
			}
		}
	}
}

func TestReadersTakeTurnsWithLargeBuffers(t *testing.T) {
	var readers [3]Reader
	var e Event
	for round := range 9 {
		data := func(i int) string { return strings.Repeat(fmt.Sprint(round, i), minLarge) }
		for i := range readers {
			readers[i].Next([]byte("data: "+data(i)), &e)
		}
		for i := range readers {
			r := &readers[i]
			if _, ok := r.Next([]byte("\n\n"), &e); !ok || string(e.Data) != data(i) {
				t.Fatalf("round %d: reader %d has %.20q", round, i, e.Data)
			}
			if r.Next([]byte("data: a\n\n"), &e); r.lent != nil || cap(r.raw) > minLarge {
				t.Fatalf("round %d: reader %d keeps %d bytes", round, i, cap(r.raw))
			}
		}
	}
}

// Cutting changes nothing, and the bytes that are passed on mean what the original ones did.
func FuzzReader(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.wire, uint8(2))
	}
	f.Fuzz(func(t *testing.T, wire string, size uint8) {
		want, wantRaw := read(wire, len(wire)+1)
		if got, raw := read(wire, int(size)+1); !slices.Equal(got, want) || raw != wantRaw {
			t.Fatalf("cut: %q from %q\nwhole: %q from %q", got, raw, want, wantRaw)
		}
		if again, _ := read(wantRaw, len(wantRaw)+1); !slices.Equal(again, want) && strings.Count(wire, "\uFEFF") < 2 {
			t.Fatalf("%q reads as %q, want %q", wantRaw, again, want)
		}
	})
}
