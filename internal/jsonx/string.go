// Package jsonx holds the JSON primitives that gjson and sjson lack: a validating single pass with a depth
// limit (Scanner), a validator that resumes between pieces (Stream), and string coding that survives a cut
// character. None of them allocates in the steady state.
package jsonx

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxDepth is the deepest nesting of objects and arrays that toolmend reads anywhere.
const MaxDepth = 256

const hexDigits = "0123456789abcdef"

// IsBlank reports whether c is JSON white space.
func IsBlank(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// Plain returns the length of the leading bytes of p that stand in a JSON string as they are:
// all but the quote, the backslash and control characters.
func Plain(p []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; i+8 <= len(p); i += 8 {
		w := binary.LittleEndian.Uint64(p[i:])
		// A byte's high bit is set where subtracting borrowed: below a blank, or equal to the quote or backslash.
		if hit := ((w - ones*' ') | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)) &^ w & highs; hit != 0 {
			return i + bits.TrailingZeros64(hit)/8
		}
	}
	for i < len(p) && p[i] >= ' ' && p[i] != '"' && p[i] != '\\' {
		i++
	}
	return i
}

// AppendEscaped appends text as the inside of a JSON string. It works byte by byte, so text may be cut
// anywhere, and it leaves non-ASCII and HTML characters as they are.
func AppendEscaped(dst, text []byte) []byte {
	for {
		n := Plain(text)
		dst = append(dst, text[:n]...)
		if n == len(text) {
			return dst
		}
		switch c := text[n]; c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, '\\', 'n')
		case '\r':
			dst = append(dst, '\\', 'r')
		case '\t':
			dst = append(dst, '\\', 't')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
		text = text[n+1:]
	}
}

// AppendString appends text as a JSON string, quotes included.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	return append(AppendEscaped(append(dst, '"'), []byte(text)), '"')
}

// Unquote returns the text of a valid JSON string, and "" for any other value.
func Unquote(value []byte) string {
	if !IsString(value) {
		return ""
	}
	inside := value[1 : len(value)-1]
	if bytes.IndexByte(inside, '\\') < 0 && WholeRunes(inside) == len(inside) {
		return string(inside)
	}
	var d Decoder
	return string(d.Flush(d.Append(nil, inside)))
}

// Holds reports whether a valid JSON value, nil if absent, is a string with this text.
func Holds(value []byte, text string) bool {
	if !IsString(value) {
		return false
	}
	return string(value[1:len(value)-1]) == text || bytes.IndexByte(value, '\\') >= 0 && Unquote(value) == text
}

// IsString reports whether a valid JSON value is a string.
func IsString(value []byte) bool { return len(value) >= 2 && value[0] == '"' }

// IsNull reports whether a value is absent or null.
func IsNull(value []byte) bool { return len(value) == 0 || value[0] == 'n' }

// A Decoder unescapes the inside of a JSON string that comes in pieces. It holds back an unfinished escape,
// the first half of a surrogate pair and an unfinished UTF-8 sequence, so its output ends between characters.
// An escape that JSON does not know stands for itself, backslash included.
type Decoder struct {
	held [12]byte
	n    int
}

// Holding reports whether the last piece ended inside a character.
func (d *Decoder) Holding() bool { return d.n > 0 }

// Append appends the text of the next piece to dst.
func (d *Decoder) Append(dst, piece []byte) []byte {
	for d.n > 0 && len(piece) > 0 {
		d.held[d.n], piece = piece[0], piece[1:]
		var rest []byte
		dst, rest = unescape(dst, d.held[:d.n+1])
		d.n = copy(d.held[:], rest)
	}
	if len(piece) > 0 {
		dst, piece = unescape(dst, piece)
		d.n = copy(d.held[:], piece)
	}
	return dst
}

// Flush ends the string. A character left unfinished becomes U+FFFD.
func (d *Decoder) Flush(dst []byte) []byte {
	if d.n > 0 {
		dst, d.n = utf8.AppendRune(dst, utf8.RuneError), 0
	}
	return dst
}

// unescape appends the whole characters of p and returns the unfinished one that ends it.
func unescape(dst, p []byte) (text, rest []byte) {
	// No escape is shorter than its character, so there is room for all of p.
	dst = slices.Grow(dst, len(p))
	out, n := dst[:len(dst)+len(p)], len(dst)
	for i, end := 0, WholeRunes(p); ; n++ {
		switch {
		case i >= end:
			return out[:n], p[i:]
		case p[i] != '\\':
			out[n] = p[i]
			i++
		case i+1 < end && shortEscapes[p[i+1]] != 0:
			out[n] = shortEscapes[p[i+1]]
			i += 2
		default:
			r, size := escaped(p[i:])
			if size == 0 {
				return out[:n], p[i:]
			}
			n += utf8.EncodeRune(out[n:], r) - 1
			i += size
		}
	}
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escaped decodes the \u escape, or pair of them, that begins p. The size is 0 if more bytes are needed.
func escaped(p []byte) (r rune, size int) {
	r, size = codeUnit(p)
	if size != 6 || !utf16.IsSurrogate(r) {
		return r, size
	}
	if r >= 0xDC00 {
		return utf8.RuneError, 6
	}
	low, size := codeUnit(p[6:])
	if size == 0 {
		return 0, 0
	}
	r = utf16.DecodeRune(r, low)
	if r == utf8.RuneError {
		return r, 6
	}
	return r, 12
}

// codeUnit reads \uXXXX. It returns a backslash of size 1 if p begins otherwise, and size 0 if p is too short to tell.
func codeUnit(p []byte) (r rune, size int) {
	for i := range 6 {
		switch {
		case i == len(p):
			return 0, 0
		case i < 2 && p[i] != `\u`[i], i >= 2 && hexValue(p[i]) < 0:
			return '\\', 1
		case i >= 2:
			r = r<<4 | hexValue(p[i])
		}
	}
	return r, 6
}

func hexValue(c byte) rune {
	switch {
	case '0' <= c && c <= '9':
		return rune(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return rune(c|0x20-'a') + 10
	}
	return -1
}

// WholeRunes returns the length of p without an unfinished UTF-8 sequence at its end.
func WholeRunes(p []byte) int {
	for i := len(p) - 1; i >= 0 && i > len(p)-utf8.UTFMax && p[i] >= utf8.RuneSelf; i-- {
		if utf8.RuneStart(p[i]) {
			if !utf8.FullRune(p[i:]) {
				return i
			}
			break
		}
	}
	return len(p)
}
