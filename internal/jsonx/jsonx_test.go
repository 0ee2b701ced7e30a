package jsonx

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var documents = []string{
	`{"a":[1,-0.5e+3,true,false,null,"x\n\u00e9\ud83d\ude00"],"b":{}}`, ` [ ] `, `"\\"`, `0`, `-`, `01`, `1.`, `1e`, `tru`, `truee`,
	`{"a":1,}`, `[1 2]`, `{"a" 1}`, `{1:2}`, `[}`, `"a` + "\n" + `"`, `"\q"`, `"\u12g4"`, `{} {}`, ``, "\x00",
}

// Both validators agree with encoding/json, Stream under any cutting.
func FuzzValidation(f *testing.F) {
	for _, doc := range documents {
		f.Add([]byte(doc), uint8(0))
	}
	f.Fuzz(func(t *testing.T, doc []byte, size uint8) {
		if bytes.Count(doc, []byte("["))+bytes.Count(doc, []byte("{")) > MaxDepth {
			return
		}
		want := json.Valid(doc)
		var stream Stream
		accepted := true
		for piece := range slices.Chunk(append(bytes.Clone(doc), ' '), int(size)+1) {
			accepted = accepted && stream.Accept(piece)
		}
		if Valid(doc) != want || (accepted && stream.Done()) != want {
			t.Fatalf("Stream disagrees on %q, which is valid: %t", doc, want)
		}
		if accepted && stream.AfterValue() && !json.Valid(stream.AppendClosers(bytes.Clone(doc))) {
			t.Fatalf("the closers do not close %q", doc)
		}
		s := Scan(doc)
		s.Value()
		if python := bytes.Contains(doc, []byte("NaN")) || bytes.Contains(doc, []byte("Infinity")); !python && (s.End() == nil) != want {
			t.Fatalf("Scanner disagrees on %q, which is valid: %t", doc, want)
		}
	})
}

// Strings decode as in encoding/json however they are cut, always between characters, and encode back.
func FuzzStrings(f *testing.F) {
	for _, inside := range []string{`a\"\\\/\b\f\n\r\t\u0000é🌊 and more than eight`, `\ud83d\ude00`, `\ud83d`, `\ud83dx\ude00\ud83d\ud83d\ude00\ud83d\n`, `\q\u12`} {
		f.Add(inside, uint8(0))
	}
	f.Fuzz(func(t *testing.T, inside string, size uint8) {
		var d Decoder
		var text []byte
		for piece := range slices.Chunk([]byte(inside), int(size)+1) {
			if text = d.Append(text, piece); utf8.ValidString(inside) && !utf8.Valid(text) {
				t.Fatalf("%q is cut inside a character", text)
			}
		}
		text = d.Flush(text)
		quoted := []byte(`"` + inside + `"`)
		var want, back string
		if ValidString(quoted) != json.Valid(quoted) {
			t.Fatalf("ValidString is wrong about %s", quoted)
		}
		if !utf8.ValidString(inside) || json.Unmarshal(quoted, &want) != nil {
			return
		}
		if string(text) != want || !Holds(quoted, want) || json.Unmarshal(AppendString(nil, text), &back) != nil || back != want {
			t.Fatalf("%s decodes to %q and comes back as %q, want %q", quoted, text, back, want)
		}
	})
}

func TestDepthLimit(t *testing.T) {
	for depth, want := range map[int]bool{MaxDepth: true, MaxDepth + 1: false} {
		doc := []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))
		s := Scan(doc)
		if s.Value(); Valid(doc) != want || errors.Is(s.End(), ErrTooDeep) == want {
			t.Errorf("depth %d: Valid is %t, and Scanner says %v", depth, Valid(doc), s.End())
		}
	}
}

func TestScannerPicksAndSkips(t *testing.T) {
	s := Scan([]byte(`{"skip":{"a":[1]}, "l\u0069st" : [ -Infinity, {"x":1}, "s" ], "scalar":3}`))
	var seen []string
	for key := range s.Members() {
		if string(key) == "skip" {
			continue
		}
		for i := range s.Elements() {
			if i != 1 {
				seen = append(seen, fmt.Sprintf("%s[%d]=%s", key, i, s.Value()))
			}
		}
	}
	if got := fmt.Sprint(seen, s.End()); got != `[list[0]=-Infinity list[2]="s"] <nil>` {
		t.Error(got)
	}
}

func TestStreamNamesWhatCanBeMended(t *testing.T) {
	var s Stream
	var tokens []Token
	for p := []byte("\"a\n\\q\""); len(p) > 0; {
		n, token := s.Next(p)
		tokens, p = append(tokens, token), p[n:]
	}
	if want := []Token{StringStart, Chars, Control, Chars, BadEscape, Chars, StringEnd}; !slices.Equal(tokens, want) {
		t.Errorf("got %v, want %v", tokens, want)
	}
}
