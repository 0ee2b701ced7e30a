package parsers

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// A dialect is a way to write literals. Both include JSON.
type dialect uint8

const (
	python dialect = iota // {'to': "crew", 'urgent': True}
	gemma                 // {to:<|"|>crew<|"|>,urgent:true}: keys and stray words need no quotes
)

// A literal translates one expression to JSON as it comes.
type literal struct {
	dialect  dialect
	rawQuote string // around a raw string, in the gemma dialect
	isCall   bool   // the outermost brackets hold keyword arguments
	depth    int    // the levels that are open around the expression

	want    expectation // after the open string or word
	open    []byte      // the closing bracket of each open level
	word    []byte      // an unfinished number, keyword or bare key
	quote   string      // closes the open string
	comma   bool        // a comma has been read, and is written if something follows
	started bool        // a value has begun
}

type expectation uint8

const (
	wantValue expectation = iota
	wantKey
	wantColon
	wantComma
)

func (l *literal) reset(d dialect, depth int, isCall bool) {
	*l = literal{dialect: d, depth: depth, isCall: isCall, open: l.open[:0], word: emptied(l.word)}
}

// read appends to dst the JSON for what it can read of in, and returns how much that is. last says that no
// input follows. A call is finished with its bracket, any other expression with the input.
func (l *literal) read(dst, in []byte, last bool) ([]byte, int, outcome) {
	at := 0
	for at < len(in) {
		var n int
		result := unfinished
		switch {
		case l.quote != "":
			dst, n = l.readString(dst, in[at:], last)
		case len(l.word) > 0:
			dst, n, result = l.readWord(dst, in[at:])
		default:
			dst, n, result = l.readToken(dst, in[at:], last)
		}
		if n == needMore {
			return dst, at, unfinished
		}
		at += n
		if result != unfinished {
			return dst, at, result
		}
	}
	if last && !l.isCall && len(l.open) == 0 {
		if len(l.word) > 0 {
			dst, _ = l.endWord(dst)
		}
		if l.want == wantComma && l.quote == "" {
			return dst, at, finished
		}
	}
	return dst, at, unfinished
}

func (l *literal) inObject() bool {
	n := len(l.open)
	return n > 0 && (l.open[n-1] == '}' || n == 1 && l.isCall)
}

var closerOf = [256]byte{'{': '}', '[': ']', '(': ')'}

func (l *literal) readToken(dst, in []byte, last bool) ([]byte, int, outcome) {
	switch c := in[0]; {
	case jsonx.IsBlank(c):
		return dst, 1, unfinished
	case len(l.open) > 0 && c == l.open[len(l.open)-1] && (l.want == wantComma || l.want == l.firstWant()):
		dst = l.closeLevel(dst)
		if l.isCall && len(l.open) == 0 {
			return dst, 1, finished
		}
		return dst, 1, unfinished
	case l.want == wantComma && c == ',' && len(l.open) > 0:
		l.want, l.comma = l.firstWant(), true
		return dst, 1, unfinished
	case l.want == wantColon && (c == ':' || c == '='):
		l.want = wantValue
		return append(dst, ':'), 1, unfinished
	case l.want == wantComma || l.want == wantColon:
		return dst, 0, invalid
	case closerOf[c] != 0 && l.want == wantValue:
		return l.openLevel(dst, c)
	case c == '"' || c == '\'':
		return l.openString(dst, in, last)
	case c == '<' && l.dialect == gemma:
		return l.openRawString(dst, in, last)
	case l.endsWord(c):
		return dst, 0, invalid
	}
	l.word = append(l.word, in[0])
	return dst, 1, unfinished
}

func (l *literal) firstWant() expectation {
	if l.inObject() {
		return wantKey
	}
	return wantValue
}

// beginItem writes the comma before a key or an element.
func (l *literal) beginItem(dst []byte) []byte {
	if l.comma {
		dst, l.comma = append(dst, ','), false
	}
	return dst
}

// endItem moves past a key or a value.
func (l *literal) endItem() {
	if l.want == wantKey {
		l.want = wantColon
	} else {
		l.want, l.started = wantComma, true
	}
}

func (l *literal) openLevel(dst []byte, bracket byte) ([]byte, int, outcome) {
	switch {
	case l.depth+len(l.open) >= jsonx.MaxDepth:
		return dst, 0, tooDeep
	case bracket == '(' && len(l.open) == 0 && !l.isCall:
		return dst, 0, invalid // more likely a remark than a tuple
	}
	dst, l.started = l.beginItem(dst), l.started || len(l.open) > 0
	l.open = append(l.open, closerOf[bracket])
	l.want = l.firstWant()
	if l.want == wantKey {
		return append(dst, '{'), 1, unfinished
	}
	return append(dst, '['), 1, unfinished
}

func (l *literal) closeLevel(dst []byte) []byte {
	closer := byte(']')
	if l.inObject() {
		closer = '}'
	}
	l.open, l.want, l.comma = l.open[:len(l.open)-1], wantComma, false
	return append(dst, closer)
}

// closedBy reports whether a marker begins with the brackets of all open levels, or with none and after none.
func (l *literal) closedBy(marker []byte, before byte) bool {
	open := len(l.open)
	for _, c := range marker {
		if open > 0 && c == l.open[open-1] {
			open--
		} else if !jsonx.IsBlank(c) {
			none := open == len(l.open) && before != '}' && before != ']'
			return c == '<' && (open == 0 || none)
		}
	}
	return false
}

func (l *literal) openRawString(dst, in []byte, last bool) ([]byte, int, outcome) {
	n := literalSize(in, l.rawQuote)
	switch {
	case n == needMore && !last:
		return dst, needMore, unfinished
	case n < 0:
		return dst, 0, invalid
	}
	l.endItem()
	return l.beginItem(dst), n, rawString
}

func (l *literal) openString(dst, in []byte, last bool) ([]byte, int, outcome) {
	triple := `"""`
	if in[0] == '\'' {
		triple = `'''`
	}
	switch n := literalSize(in, triple); {
	case n == needMore && !last:
		return dst, needMore, unfinished
	case n > 0:
		l.quote = triple
	default:
		l.quote = triple[:1]
	}
	l.endItem()
	return append(l.beginItem(dst), '"'), len(l.quote), unfinished
}

func (l *literal) readString(dst, in []byte, last bool) ([]byte, int) {
	n := 0
	for n < len(in) && in[n] != '\\' && in[n] != l.quote[0] {
		n++
	}
	if n > 0 {
		return jsonx.AppendEscaped(dst, in[:n]), n
	}
	if in[0] == '\\' {
		dst, n = appendEscape(dst, in)
	} else {
		n = literalSize(in, l.quote)
		if n > 0 {
			dst, l.quote = append(dst, '"'), ""
		}
	}
	if n == mismatch || n == needMore && last {
		return jsonx.AppendEscaped(dst, in[:1]), 1
	}
	return dst, n
}

var pythonEscapes = [256]string{'\'': "'", 'a': `\u0007`, 'v': `\u000b`}

// appendEscape translates the escape that begins in. One that Python does not know is a mismatch.
func appendEscape(dst, in []byte) ([]byte, int) {
	n := escapeSize(in)
	switch {
	case n > 0:
		return append(dst, in[:n]...), n
	case n == needMore:
		return dst, n
	case pythonEscapes[in[1]] != "" || in[1] == '\n':
		return append(dst, pythonEscapes[in[1]]...), 2
	case in[1] == 'x':
		return appendCodePoint(dst, in, 2, hexEscapeSize(in, 2), 16)
	case in[1] == 'U':
		return appendCodePoint(dst, in, 2, hexEscapeSize(in, 8), 16)
	}
	for n = 1; n < 4 && (n == len(in) || '0' <= in[n] && in[n] <= '7'); n++ {
		if n == len(in) {
			return dst, needMore
		}
	}
	return appendCodePoint(dst, in, 1, n, 8)
}

// appendCodePoint appends the character whose digits are in[start:end].
func appendCodePoint(dst, in []byte, start, end, base int) ([]byte, int) {
	if end < 0 {
		return dst, end
	}
	r, err := strconv.ParseInt(string(in[start:end]), base, 32)
	if err != nil || !utf8.ValidRune(rune(r)) {
		return dst, mismatch
	}
	var char [utf8.UTFMax]byte
	return jsonx.AppendEscaped(dst, utf8.AppendRune(char[:0], rune(r))), end
}

var (
	endsPythonWord = setOf(" \t\r\n,:=<>{}[]()\"'")
	endsGemmaKey   = setOf("\n,:<{}")
	endsGemmaWord  = setOf("\n,<{}[]")
	beginsNumber   = setOf("0123456789+-.")
)

func (l *literal) endsWord(c byte) bool {
	inParentheses := len(l.open) > 0 && l.open[len(l.open)-1] == ')'
	switch {
	case l.dialect == python:
		return endsPythonWord[c]
	case l.want == wantKey:
		return endsGemmaKey[c] || inParentheses && (c == '=' || c == ')')
	}
	return endsGemmaWord[c] || inParentheses && c == ')'
}

func (l *literal) readWord(dst, in []byte) ([]byte, int, outcome) {
	limit := len(in)
	switch {
	case l.want == wantKey:
		limit = maxCapture - len(l.word)
	case l.dialect == python && !beginsNumber[l.word[0]]:
		limit = len("False") - len(l.word)
	}
	n := 0
	for ; n < len(in) && !l.endsWord(in[n]); n++ {
		if n == limit {
			return dst, n, invalid
		}
	}
	l.word = append(l.word, in[:n]...)
	if n == len(in) {
		return dst, n, unfinished
	}
	dst, result := l.endWord(dst)
	return dst, n, result
}

var keywords = map[string]string{
	"true": "true", "True": "true", "false": "false", "False": "false", "null": "null", "None": "null",
}

func (l *literal) endWord(dst []byte) ([]byte, outcome) {
	word := bytes.TrimRight(l.word, " \t\r")
	l.word = emptied(l.word)
	isKeyword := l.isCall && len(l.open) == 1
	switch number := l.number(word); {
	case l.want == wantKey && (l.dialect == gemma || isKeyword || number != nil):
		dst = jsonx.AppendString(l.beginItem(dst), word)
	case l.want == wantKey:
		return dst, invalid
	case number != nil:
		dst = append(l.beginItem(dst), number...)
	case keywords[string(word)] != "":
		dst = append(l.beginItem(dst), keywords[string(word)]...)
	case l.dialect == gemma:
		dst = jsonx.AppendString(l.beginItem(dst), word)
	default:
		return dst, invalid
	}
	l.endItem()
	return dst, unfinished
}

// number returns word as a JSON number with the same digits, or nil. Python's other spellings count only
// inside brackets: alone, "+4712345678" and "5." are more likely text.
func (l *literal) number(word []byte) []byte {
	switch {
	case !beginsNumber[word[0]]:
		return nil
	case jsonx.Valid(word):
		return word
	case len(l.open) == 0 || l.dialect == gemma || !bytes.ContainsAny(word, "0123456789"):
		return nil
	}
	var number []byte
	for i, c := range word {
		if c == '.' && (i == 0 || word[i-1] == '-' || word[i-1] == '+') {
			number = append(number, '0')
		}
		pointless := c == '.' && (i+1 == len(word) || word[i+1]|0x20 == 'e')
		if c != '_' && !pointless && (c != '+' || i > 0) {
			number = append(number, c)
		}
	}
	if !jsonx.Valid(number) {
		return nil
	}
	return number
}

// readLiteral reads arguments that are one expression in brackets.
func readLiteral(p *Parser) bool {
	const cause = "its arguments are not literals"
	c := p.call
	l := &c.literal
	out, n, result := l.read(c.out, p.rest(), p.final())
	c.out = out
	p.pos += n
	if l.started {
		p.begin()
	}
	switch {
	case result == finished:
		return p.endCall()
	case result == tooDeep:
		return p.failTooDeep()
	case result == rawString:
		p.openValue(stringValue, schema.String)
		return p.next(readValue)
	case result == unfinished && !p.final():
		return p.starve(cause)
	case keywords[string(l.word)] != "" && l.want == wantValue && result == unfinished:
		c.out, _ = l.endWord(c.out)
	case l.want != wantComma || l.quote != "":
		return p.fail(cause)
	}
	if verdict := p.endsHere(); verdict != confirmed {
		return p.refuse(verdict, cause)
	}
	c.mended.add(MissingCloser)
	for len(l.open) > 0 {
		c.out = l.closeLevel(c.out)
	}
	return p.endCall()
}
