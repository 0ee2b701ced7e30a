package parsers

import (
	"bytes"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// An outcome says why a reader of JSON or of a literal has stopped.
type outcome uint8

const (
	unfinished outcome = iota // it needs more input
	finished
	invalid // the next byte cannot come here
	tooDeep
	rawString // a string between markers begins, which the parser reads itself
)

// A jsonBody copies one JSON value, and makes its strings valid: models write raw line breaks and stray
// backslashes in them.
type jsonBody struct {
	stream   jsonx.Stream
	inString bool
	repaired bool // a string was not valid as written

	// For arguments that come inside a JSON string.
	decoder jsonx.Decoder
	decoded []byte // not copied yet
	escaped bool   // the input ends with the backslash of an escape
}

// copy appends to dst what it can read of in, and returns how much that is.
func (j *jsonBody) copy(dst, in []byte) ([]byte, int, outcome) {
	for at := 0; at < len(in); {
		if j.inString {
			var n int
			dst, n = j.copyChars(dst, in[at:])
			at += n
			if at == len(in) || in[at] != '"' {
				return dst, at, unfinished
			}
		}
		n, t := j.stream.Next(in[at:])
		switch t {
		case jsonx.Invalid:
			return dst, at, invalid
		case jsonx.TooDeep:
			return dst, at, tooDeep
		}
		j.inString = t == jsonx.KeyStart || t == jsonx.StringStart
		dst = append(dst, in[at:at+n]...)
		at += n
		if j.stream.Done() {
			return dst, at, finished
		}
	}
	return dst, len(in), unfinished
}

// copyChars copies the inside of a string, up to its closing quote or an unfinished escape.
func (j *jsonBody) copyChars(dst, in []byte) ([]byte, int) {
	for at := 0; ; {
		n := jsonx.Plain(in[at:])
		dst = append(dst, in[at:at+n]...)
		at += n
		if at == len(in) || in[at] == '"' {
			return dst, at
		}
		switch n = escapeSize(in[at:]); n {
		case needMore:
			return dst, at
		case mismatch:
			dst, j.repaired = jsonx.AppendEscaped(dst, in[at:at+1]), true
			at++
		default:
			dst = append(dst, in[at:at+n]...)
			at += n
		}
	}
}

var (
	jsonEscapes = setOf(`"\/bfnrt`)
	hexDigits   = setOf("0123456789abcdefABCDEF")
)

// escapeSize measures the JSON escape that begins in.
func escapeSize(in []byte) int {
	switch {
	case in[0] != '\\':
		return mismatch
	case len(in) < 2:
		return needMore
	case jsonEscapes[in[1]]:
		return 2
	case in[1] == 'u':
		return hexEscapeSize(in, 4)
	}
	return mismatch
}

// hexEscapeSize measures an escape of a backslash, a letter and so many digits.
func hexEscapeSize(in []byte, digits int) int {
	for i := 2; i < 2+digits; i++ {
		if i == len(in) {
			return needMore
		}
		if !hexDigits[in[i]] {
			return mismatch
		}
	}
	return 2 + digits
}

// finishedValue reports whether the value lacks only closers, given that something which is not JSON follows.
func (j *jsonBody) finishedValue() bool {
	ahead := j.stream
	return !j.inString && ahead.Accept([]byte{' '}) && ahead.AfterValue()
}

// readJSONStart reads the start of JSON arguments: an object, a string that holds one, or nothing much.
func readJSONStart(p *Parser) bool {
	c := p.call
	c.json = jsonBody{}
	if rest := p.skipBlanks(); len(rest) > 0 && rest[0] == '{' {
		p.begin()
		return p.next(readJSON)
	}
	switch t := jsonStarts.match(p.rest(), bodyOpen|bodyClose, p.final()); t.role {
	case bodyOpen:
		p.take(1)
		p.begin()
		c.mended.add(DoubleEncoded)
		return p.next(readEncodedJSON)
	case bodyClose:
		if c.marking == bare && p.opts.Scope != ForcedCalls && p.rest()[0] != 'n' {
			return p.reject()
		}
		p.take(t.size)
		return p.endEmpty()
	case partial:
		return p.starve("it has no arguments")
	}
	return p.reject()
}

var jsonStarts = newTable(spelling{bodyOpen: {`"^ {`, `"^\n {`}, bodyClose: {"null", `""`, "[]"}}, bodyOpen, bodyClose)

func readJSON(p *Parser) bool {
	c := p.call
	out, n, result := c.json.copy(c.out, p.rest())
	c.out = out
	p.copied(n)
	switch result {
	case finished:
		return p.endCall()
	case tooDeep:
		return p.failTooDeep()
	case invalid:
		return p.closeJSON(c.json.finishedValue())
	}
	if p.final() && c.json.stream.AfterValue() {
		return p.closeJSON(true)
	}
	return p.starve("its JSON is unfinished")
}

// copied moves past JSON arguments that have been read.
func (p *Parser) copied(n int) {
	p.pos += n
	p.release(p.pos)
	if p.call.json.repaired {
		p.call.mended.add(BadEscape)
	}
}

func (p *Parser) failTooDeep() bool {
	p.err = errTooDeep
	return false
}

// closeJSON supplies the closers of arguments that end early, after a finished value.
func (p *Parser) closeJSON(afterValue bool) bool {
	const cause = "its arguments are not JSON"
	if !afterValue {
		return p.fail(cause)
	}
	if verdict := p.endsHere(); verdict != confirmed {
		return p.refuse(verdict, cause)
	}
	p.call.out = p.call.json.stream.AppendClosers(p.call.out)
	p.call.mended.add(MissingCloser)
	return p.endCall()
}

// readEncodedJSON reads arguments that were encoded twice.
func readEncodedJSON(p *Parser) bool {
	c, rest := p.call, p.rest()
	n, closed := c.json.encodedSize(rest)
	j := &c.json
	j.decoded = j.decoder.Append(j.decoded, rest[:n])
	if j.stream.Depth() == 0 {
		j.decoded = bytes.TrimLeft(j.decoded, " \t\r\n")
	}
	out, used, result := j.copy(c.out, j.decoded)
	c.out, j.decoded = out, append(emptied(j.decoded), j.decoded[used:]...)
	p.copied(n)
	switch {
	case result == finished:
		p.endCall()
		return p.next(readEncodedEnd)
	case result == tooDeep:
		return p.failTooDeep()
	case result == invalid, closed && !j.finishedValue():
		return p.fail("its arguments are a string that does not hold JSON")
	case closed:
		c.out = j.stream.AppendClosers(c.out)
		c.mended.add(MissingCloser)
		p.take(1)
		return p.endCall()
	}
	return n < len(rest) || p.starve("its JSON is unfinished")
}

// encodedSize measures the string's text up to its closing quote, or through the next brace, since the
// arguments may end there.
func (j *jsonBody) encodedSize(in []byte) (n int, closed bool) {
	for n, c := range in {
		switch {
		case j.escaped:
			j.escaped = false
		case c == '\\':
			j.escaped = true
		case c == '"':
			return n, true
		case c == '}':
			return n + 1, false
		}
	}
	return len(in), false
}

var encodedEnds = newTable(spelling{bodyClose: {` "`, `\n"`}}, bodyClose)

// readEncodedEnd reads the quote after arguments that were encoded twice.
func readEncodedEnd(p *Parser) bool {
	t := encodedEnds.match(p.rest(), bodyClose, p.end != notEnded)
	if t.role == partial {
		return false
	}
	p.take(t.size)
	p.drop()
	if p.call.envelope.open {
		return p.next(readMember)
	}
	return p.next(readAfterCall)
}
