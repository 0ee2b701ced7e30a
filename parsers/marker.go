package parsers

import (
	"bytes"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// Bounds on one marker. An unfinished marker is matched anew with every chunk, so these keep the cost linear.
const (
	maxGap     = 64
	maxAny     = 128
	maxCapture = 512
)

// A token is a marker found in the input. Its slices are valid until the parser's step ends.
type token struct {
	role         role // 0 if there is no marker
	slip         bool // see marker
	size         int
	name, detail []byte
}

// match fills t and returns the marker's role if in begins with the marker, partial if it may, and 0 if not.
// final says that no input follows.
func (m *marker) match(in []byte, final bool, t *token) role {
	var name, detail []byte
	at, size := 0, -1
	for i := range m.parts {
		part, rest, n := &m.parts[i], in[at:], 0
		switch part.op {
		case 0:
			n = literalSize(rest, part.text)
		case ' ':
			n = gap(rest)
		case '^':
			size = at
		case '$':
			n = endSize(rest, final)
		case '?':
			n = anySize(rest, part.text, final)
		case nearOp:
			n = nearSize(rest, part.text)
		case '&':
			detail, n = capture(rest, part, final)
		default:
			name, n = capture(rest, part, final)
		}
		if n == needMore && !final {
			return partial
		}
		if n < 0 {
			return 0
		}
		at += n
	}
	if size < 0 {
		size = at
	}
	t.size, t.name, t.detail, t.slip = size, name, detail, m.slip
	return m.role
}

// What a test of the input gives in place of a size. One that measures nothing gives confirmed.
const (
	confirmed = 0
	mismatch  = -1
	needMore  = -2
)

func literalSize(in []byte, literal string) int {
	n := min(len(in), len(literal))
	switch {
	case n > 0 && in[n-1] != literal[n-1], string(in[:n]) != literal[:n]:
		return mismatch
	case n < len(literal):
		return needMore
	}
	return n
}

// gap counts the blanks that begin in, up to maxGap.
func gap(in []byte) (n int) {
	for n < len(in) && n < maxGap && jsonx.IsBlank(in[n]) {
		n++
	}
	return n
}

func endSize(in []byte, final bool) int {
	switch {
	case len(in) > 0:
		return mismatch
	case final:
		return confirmed
	}
	return needMore
}

// A byteSet is a set of bytes.
type byteSet [256]bool

func setOf(members string) (s byteSet) {
	for _, c := range []byte(members) {
		s[c] = true
	}
	return s
}

var (
	endsWord = setOf(" \t\r\n<>{}()[]\"'`,;=\\")
	endsAny  = setOf(" \t\r\n<>")
	endsLine = setOf("\r\n<")
)

// anySize measures what a ? stands for, given the literal after it.
func anySize(in []byte, next string, final bool) int {
	for n, c := range in {
		switch {
		case endsAny[c] || next != "" && c == next[0]:
			return n
		case n == maxAny:
			return mismatch
		}
	}
	if final {
		return len(in)
	}
	return needMore
}

func capture(in []byte, p *part, final bool) (text []byte, size int) {
	in = in[:min(len(in), maxCapture)]
	switch {
	case p.op == '#':
		size = wordsSize(in, p.text)
	case p.op != '%' && len(in) > 0 && (in[0] == '"' || in[0] == '\''):
		if n := bytes.IndexByte(in[1:], in[0]); n >= 0 {
			return in[1 : 1+n], n + 2
		}
		size = needMore
	case p.op == '*' && endsWord[p.text[0]]:
		size = runSize(in, &endsLine, p.text[0], final)
	case strings.HasPrefix(p.text, ":"):
		size = runSize(in, &endsWord, ':', final)
	default:
		size = runSize(in, &endsWord, ' ', final)
	}
	if size > 0 {
		return bytes.TrimSpace(in[:size]), size
	}
	if size == needMore && len(in) < maxCapture {
		return nil, needMore
	}
	return nil, mismatch
}

// runSize measures a name up to stop or a byte in ends. A token such as <|channel|> inside it is debris that
// belongs to the name.
func runSize(in []byte, ends *byteSet, stop byte, final bool) int {
	for n := 0; n < len(in); n++ {
		if c := in[n]; !ends[c] && c != stop {
			continue
		}
		debris := debrisSize(in[n:])
		if debris == mismatch && in[n] == '<' && stop == '<' {
			debris = lessThanSize(in[n:])
		}
		if debris == needMore && !final {
			return needMore
		}
		if n == 0 || debris < 0 {
			return n
		}
		n += debris - 1
	}
	if final && len(in) < maxCapture {
		return len(in)
	}
	return needMore
}

// debrisSize measures a one-word token. Markers that follow names are <|sep|> or have several words.
func debrisSize(in []byte) int {
	n := literalSize(in, "<|")
	if n < 0 {
		return n
	}
	for n < len(in) && 'a' <= in[n] && in[n] <= 'z' {
		n++
	}
	end := literalSize(in[n:], "|>")
	switch {
	case end < 0:
		return end
	case string(in[2:n]) == "sep":
		return mismatch
	}
	return n + end
}

// lessThanSize measures a "<" that begins no tag, since the next one comes before any ">".
func lessThanSize(in []byte) int {
	switch n := bytes.IndexAny(in[1:], "<>\n"); {
	case n < 0:
		return needMore
	case in[1+n] == '<':
		return 1
	}
	return mismatch
}

// wordsSize measures the text before end, which is no header if it has many words, a backtick or a new start.
func wordsSize(in []byte, end string) int {
	const maxWords = 12
	words := 0
	for n, c := range in {
		switch size := literalSize(in[n:], end); {
		case size > 0:
			return n
		case size == needMore:
			return needMore
		}
		if c == '<' || n > 0 && jsonx.IsBlank(in[n-1]) && !jsonx.IsBlank(c) {
			words++
		}
		if c == '`' || words > maxWords || c == '<' && literalSize(in[n:], "<|start|>") > 0 {
			return mismatch
		}
	}
	return needMore
}
