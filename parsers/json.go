package parsers

import (
	"bytes"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// ReadLiteral returns as JSON one value that is JSON or nearly so: it may have Python's quotes, words and tuples, bare
// keys, trailing commas, doubled braces, and raw line ends or stray backslashes in strings. Valid JSON keeps its bytes.
// Nothing that is cut is closed.
func ReadLiteral(text []byte) (json []byte, ok bool) {
	var l literal
	json, _, result := l.read(make([]byte, 0, len(text)), text, true)
	if result != finished {
		return nil, false
	}
	return json, true
}

// readJSONStart reads the start of JSON arguments: an object, a string that holds one, or nothing much.
func readJSONStart(p *Parser) bool {
	c := p.call
	c.literal.reset(notation{eager: true})
	if rest := p.skipBlanks(); len(rest) > 0 && rest[0] == '{' {
		p.begin()
		return p.next(readLiteral)
	}
	switch t := jsonStarts.match(p.rest(), bodyOpen|bodyClose, p.final()); t.role {
	case bodyOpen:
		p.take(1)
		p.begin()
		c.encoded = encoded{}
		c.mended.add(DoubleEncoded)
		return p.next(readEncodedJSON)
	case bodyClose:
		if p.mayBeAnswer() && p.rest()[0]|0x20 != 'n' {
			return p.reject()
		}
		p.take(t.size)
		return p.endEmpty()
	case partial:
		return p.starve("it has no arguments")
	}
	return p.reject()
}

var jsonStarts = newTable(spelling{bodyOpen: {`"^ {`, `"^\n {`}, bodyClose: {"null", "None", `""`, "[]"}}, bodyOpen, bodyClose)

const notLiterals = "its arguments are not JSON or literals"

// readLiteral reads arguments that are one expression in brackets.
func readLiteral(p *Parser) bool {
	c := p.call
	l := &c.literal
	out, n, result := l.read(c.out, p.rest(), p.final())
	p.copied(out, n)
	switch {
	case result == finished:
		return p.endCall()
	case result == tooDeep:
		return p.failTooDeep()
	case result == rawString:
		p.openValue(stringValue, 0)
		return p.next(readValue)
	case result == unfinished && !p.final():
		return p.starve(notLiterals)
	case result == unfinished && keywords[string(l.word)] != "":
		c.out, _ = l.endWord(c.out) // unlike a number, it cannot have been cut
	}
	if !l.afterValue() {
		return p.fail(notLiterals)
	}
	if c.list && bytes.HasPrefix(p.rest(), []byte("]")) {
		p.take(1)
		c.list = false
	}
	return p.next(readEarlyEnd)
}

// readEarlyEnd follows arguments that stop after a finished value. They are whole if the call's markup ends there.
func readEarlyEnd(p *Parser) bool {
	p.skipBlanks()
	if verdict := p.endsHere(); verdict != confirmed {
		return p.refuse(verdict, notLiterals)
	}
	p.supplyClosers()
	return p.endCall()
}

// copied takes what the literal has made of the next n bytes.
func (p *Parser) copied(out []byte, n int) {
	c := p.call
	c.out, c.mended = out, c.mended|c.literal.mended
	p.pos += n
	if c.literal.started || c.phase >= begun {
		p.begin()
	}
}

// supplyClosers closes a literal that ends early, after a finished value.
func (p *Parser) supplyClosers() {
	c := p.call
	c.mended.add(MissingCloser)
	for len(c.literal.open) > 0 {
		c.out = c.literal.closeLevel(c.out)
	}
}

func (p *Parser) failTooDeep() bool {
	p.err = errTooDeep
	return false
}

// encoded is the state of arguments that come inside a JSON string.
type encoded struct {
	decoder jsonx.Decoder
	decoded []byte // not read by the literal yet
	escaped bool   // the input ends with the backslash of an escape
}

// readEncodedJSON reads arguments that were encoded twice.
func readEncodedJSON(p *Parser) bool {
	c, rest := p.call, p.rest()
	e, l := &c.encoded, &c.literal
	n, closed := e.size(rest)
	e.decoded = e.decoder.Append(e.decoded, rest[:n])
	if len(l.open) == 0 {
		e.decoded = bytes.TrimLeft(e.decoded, " \t\r\n")
	}
	out, used, result := l.read(c.out, e.decoded, closed)
	e.decoded = append(emptied(e.decoded), e.decoded[used:]...)
	p.copied(out, n)
	switch {
	case result == finished:
		p.endCall()
		return p.next(readEncodedEnd)
	case result == tooDeep:
		return p.failTooDeep()
	case result == invalid, closed && !l.endsAfterValue(&c.out):
		return p.fail("its arguments are a string that does not hold JSON")
	case closed:
		p.supplyClosers()
		p.take(1)
		return p.endCall()
	}
	return n < len(rest) || p.starve("its JSON is unfinished")
}

// size measures the string's text up to its closing quote, or through the next brace, since the
// arguments may end there.
func (e *encoded) size(in []byte) (n int, closed bool) {
	for n, c := range in {
		switch {
		case e.escaped:
			e.escaped = false
		case c == '\\':
			e.escaped = true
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
