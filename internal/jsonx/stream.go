package jsonx

// A Token says what the bytes that Stream.Next consumed are.
type Token uint8

// The tokens. Invalid, TooDeep and BadEscape consume nothing.
const (
	Blank       Token = iota // white space between tokens
	OpenObject               // {
	OpenArray                // [
	Close                    // } or ]
	Comma                    // ,
	Colon                    // :
	KeyStart                 // a key's opening quote
	KeyEnd                   // a key's closing quote
	StringStart              // a string value's opening quote
	StringEnd                // a string value's closing quote
	Chars                    // a run inside a key or string, escapes as written; it may end inside an escape
	Scalar                   // a run of a number, true, false or null
	Control                  // one raw control character in a key or string: valid once the caller escapes it
	BadEscape                // the backslash before this byte escapes nothing: valid once the caller doubles it
	Invalid                  // this byte cannot come here, or the value has ended; the state is unchanged
	TooDeep                  // this bracket would pass MaxDepth; the state is unchanged
)

type state uint8

const (
	wantValue state = iota
	wantValueOrClose
	wantKey
	wantKeyOrClose
	wantColon
	afterValue
	inString
	inEscape
	inUnicode
	inWord
	afterMinus
	afterZero
	inInteger
	afterPoint
	inFraction
	afterE
	afterESign
	inExponent
)

// A Stream follows one JSON value that arrives in pieces. The zero value is ready, and a copy is an
// independent snapshot.
type Stream struct {
	objects [MaxDepth / 64]uint64 // a bit per open level: set for an object, clear for an array
	word    string                // what is left of true, false or null
	depth   int16
	hex     uint8 // digits left in a \u escape
	state   state
	inKey   bool
}

// Depth is the number of open objects and arrays.
func (s *Stream) Depth() int { return int(s.depth) }

// Done reports whether the value is complete. A number at the top level never is, since digits may follow.
func (s *Stream) Done() bool { return s.depth == 0 && s.state == afterValue }

// AfterValue reports whether the input ends with a finished value, so that it lacks closers at most.
func (s *Stream) AfterValue() bool { return s.state == afterValue }

// InObject reports whether the innermost open level is an object.
func (s *Stream) InObject() bool { return s.depth > 0 && s.isObject(s.depth-1) }

// InKey reports whether the input ends inside a key.
func (s *Stream) InKey() bool { return s.inKey }

// InString reports whether the input ends inside a key or a string.
func (s *Stream) InString() bool { return inString <= s.state && s.state <= inUnicode }

func (s *Stream) isObject(level int16) bool { return s.objects[level/64]>>(level%64)&1 == 1 }

// AppendClosers appends the brackets that close every open level.
func (s *Stream) AppendClosers(dst []byte) []byte {
	for level := s.depth - 1; level >= 0; level-- {
		if s.isObject(level) {
			dst = append(dst, '}')
		} else {
			dst = append(dst, ']')
		}
	}
	return dst
}

// Accept consumes all of p and reports whether it continues the value as strict JSON.
func (s *Stream) Accept(p []byte) bool {
	for len(p) > 0 {
		n, t := s.Next(p)
		if t >= Control {
			return false
		}
		p = p[n:]
	}
	return true
}

// Valid reports whether p is exactly one JSON value, nested no deeper than MaxDepth.
func Valid(p []byte) bool {
	var s Stream
	return s.Accept(p) && s.Accept([]byte{' '}) && s.Done()
}

// Next consumes one token, or as much of it as p holds. p must not be empty.
func (s *Stream) Next(p []byte) (n int, t Token) {
	switch {
	case s.state >= afterMinus:
		n = s.number(p)
		if n > 0 {
			return n, Scalar
		}
		return s.endNumber(p)
	case s.state == inWord:
		return s.continueWord(p)
	case s.state >= inString:
		return s.chars(p)
	}
	for n < len(p) && IsBlank(p[n]) {
		n++
	}
	if n > 0 {
		return n, Blank
	}
	return s.structure(p)
}

func (s *Stream) structure(p []byte) (int, Token) {
	c := p[0]
	switch {
	case c == '}' && s.mayClose(true), c == ']' && s.mayClose(false):
		s.depth--
		s.state = afterValue
		return 1, Close
	case c == ',' && s.state == afterValue && s.depth > 0:
		s.state = wantValue
		if s.InObject() {
			s.state = wantKey
		}
		return 1, Comma
	case c == ':' && s.state == wantColon:
		s.state = wantValue
		return 1, Colon
	case c == '"' && (s.state == wantKey || s.state == wantKeyOrClose):
		s.state, s.inKey = inString, true
		return 1, KeyStart
	case s.state == wantValue || s.state == wantValueOrClose:
		return s.value(p)
	}
	return 0, Invalid
}

// mayClose reports whether the innermost level can end here, and is an object or an array as asked.
func (s *Stream) mayClose(object bool) bool {
	atEnd := s.state == afterValue || s.state == wantKeyOrClose || s.state == wantValueOrClose
	return atEnd && s.depth > 0 && s.InObject() == object
}

var words = [256]string{'t': "true", 'f': "false", 'n': "null"}

func (s *Stream) value(p []byte) (int, Token) {
	switch c := p[0]; {
	case c == '"':
		s.state = inString
		return 1, StringStart
	case c == '{' || c == '[':
		if s.depth == MaxDepth {
			return 0, TooDeep
		}
		levels, bit := &s.objects[s.depth/64], uint64(1)<<(s.depth%64)
		s.depth++
		if c == '{' {
			*levels, s.state = *levels|bit, wantKeyOrClose
			return 1, OpenObject
		}
		*levels, s.state = *levels&^bit, wantValueOrClose
		return 1, OpenArray
	case words[c] != "":
		s.state, s.word = inWord, words[c]
		return s.continueWord(p)
	case c == '-':
		s.state = afterMinus
		return 1 + s.number(p[1:]), Scalar
	case '0' <= c && c <= '9':
		s.state = afterMinus
		return s.number(p), Scalar
	}
	return 0, Invalid
}

func (s *Stream) continueWord(p []byte) (n int, t Token) {
	for n < len(p) && n < len(s.word) && p[n] == s.word[n] {
		n++
	}
	if n == 0 {
		return 0, Invalid
	}
	s.word = s.word[n:]
	if s.word == "" {
		s.state = afterValue
	}
	return n, Scalar
}

// number consumes the bytes of p that continue the number.
func (s *Stream) number(p []byte) int {
	for i, c := range p {
		digit := '0' <= c && c <= '9'
		switch {
		case c == '0' && s.state == afterMinus:
			s.state = afterZero
		case digit && (s.state == afterMinus || s.state == inInteger):
			s.state = inInteger
		case digit && (s.state == afterPoint || s.state == inFraction):
			s.state = inFraction
		case digit && s.state >= afterE:
			s.state = inExponent
		case c == '.' && (s.state == afterZero || s.state == inInteger):
			s.state = afterPoint
		case c|0x20 == 'e' && (s.state == afterZero || s.state == inInteger || s.state == inFraction):
			s.state = afterE
		case (c == '+' || c == '-') && s.state == afterE:
			s.state = afterESign
		default:
			return i
		}
	}
	return len(p)
}

func (s *Stream) wholeNumber() bool {
	return s.state == afterZero || s.state == inInteger || s.state == inFraction || s.state == inExponent
}

func (s *Stream) endNumber(p []byte) (int, Token) {
	if !s.wholeNumber() {
		return 0, Invalid
	}
	number := s.state
	s.state = afterValue
	n, t := s.Next(p)
	if t == Invalid {
		s.state = number
	}
	return n, t
}

func (s *Stream) chars(p []byte) (int, Token) {
	n := s.run(p)
	switch {
	case n > 0:
		return n, Chars
	case s.state == inEscape:
		s.state = inString
		return 0, BadEscape
	case s.state == inUnicode:
		return 0, Invalid
	case p[0] != '"':
		return 1, Control
	case s.inKey:
		s.state, s.inKey = wantColon, false
		return 1, KeyEnd
	}
	s.state = afterValue
	return 1, StringEnd
}

// run consumes the bytes of p that are valid inside a string.
func (s *Stream) run(p []byte) int {
	for i := 0; i < len(p); i++ {
		switch {
		case s.state == inString:
			i += Plain(p[i:])
			if i == len(p) || p[i] != '\\' {
				return i
			}
			s.state = inEscape
		case s.state == inEscape && p[i] == 'u':
			s.state, s.hex = inUnicode, 4
		case s.state == inEscape && shortEscapes[p[i]] != 0:
			s.state = inString
		case s.state == inUnicode && hexValue(p[i]) >= 0:
			s.hex--
			if s.hex == 0 {
				s.state = inString
			}
		default:
			return i
		}
	}
	return len(p)
}
