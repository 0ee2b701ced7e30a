package parsers

import "github.com/toolmend/toolmend/internal/jsonx"

// A dialect is a way to write literals. Each includes JSON.
type dialect uint8

const (
	almostJSON dialect = iota // {"to": 'crew', urgent: True,}: what is JSON in it keeps its bytes
	python                    // {'to': "crew", 'urgent': True}
	gemma                     // {to:<|"|>crew<|"|>,urgent:true}: stray words need no quotes
)

// An outcome says why a literal has stopped reading.
type outcome uint8

const (
	unfinished outcome = iota // it needs more input
	finished
	invalid // the next byte cannot come here
	tooDeep
	rawString // a string between markers begins, which the parser reads itself
)

// notation says what a literal reads.
type notation struct {
	dialect   dialect
	rawQuote  string // around a raw string, in the gemma dialect
	depth     int    // the levels that are open around the expression
	eager     bool   // it is finished with its value, and not only with the input
	keywords  bool   // the outermost brackets hold keyword arguments
	mayBeText bool   // it could as well be prose, so keys need quotes
}

// A literal translates one expression to JSON as it comes. scalar.go reads its strings and words.
type literal struct {
	notation

	want     expectation // after the open string or word
	open     []byte      // the closing bracket of each open level, or doubled
	word     []byte      // an unfinished number, keyword or bare key
	blanks   []byte      // those after comma
	quote    string      // closes the open string
	comma    bool        // a comma has been read, and is written if something follows
	empty    bool        // the innermost level has had nothing yet
	started  bool        // a value has begun
	pythonic bool        // a string has had single quotes
	weight   int         // how many items it has had; a quoted string is convincing by itself
	mended   mendings    // only in the almostJSON dialect
}

const (
	doubled    = 1  // stands for a second brace around an object, which is not written
	convincing = 32 // the weight from which text that may be a literal is one
)

type expectation uint8

const (
	wantValue expectation = iota
	wantKey
	wantColon
	wantComma
)

func (l *literal) reset(s notation) {
	*l = literal{notation: s, open: l.open[:0], word: emptied(l.word), blanks: l.blanks[:0]}
}

// loosen notes that the text is not JSON.
func (l *literal) loosen() {
	if l.dialect == almostJSON {
		l.mended.add(AlmostJSON)
	}
}

// read appends to dst the JSON for what it can read of in, and returns how much that is. last says that no
// input follows.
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
		if len(l.open) == 0 && l.eager && l.afterValue() {
			return dst, at, finished
		}
	}
	if last && !l.eager && len(l.open) == 0 && l.endsAfterValue(&dst) {
		return dst, at, finished
	}
	return dst, at, unfinished
}

// afterValue reports whether the expression lacks closers at most.
func (l *literal) afterValue() bool { return l.want == wantComma && l.quote == "" }

// endsAfterValue is afterValue where the input is known to be whole, so that its last word is.
func (l *literal) endsAfterValue(dst *[]byte) bool {
	if len(l.word) > 0 {
		*dst, _ = l.endWord(*dst)
	}
	return l.afterValue()
}

// closer returns the bracket that closes the innermost level, or 0.
func (l *literal) closer() byte {
	switch n := len(l.open); {
	case n == 0:
		return 0
	case l.open[n-1] == doubled:
		return '}'
	default:
		return l.open[n-1]
	}
}

func (l *literal) inObject() bool { return l.closer() == '}' || len(l.open) == 1 && l.keywords }

var closerOf = [256]byte{'{': '}', '[': ']', '(': ')'}

func (l *literal) readToken(dst, in []byte, last bool) ([]byte, int, outcome) {
	switch c := in[0]; {
	case jsonx.IsBlank(c):
		return l.readBlank(dst, c), 1, unfinished
	case len(l.open) > 0 && c == l.closer() && (l.want == wantComma || l.want == l.firstWant()):
		return l.closeLevel(dst), 1, unfinished
	case l.want == wantComma && c == ',' && len(l.open) > 0:
		l.want, l.comma = l.firstWant(), true
		return dst, 1, unfinished
	case l.want == wantColon && (c == ':' || c == '='):
		l.want = wantValue
		return append(dst, ':'), 1, unfinished
	case c == '<' && l.dialect == gemma && l.want != wantColon:
		return l.openRawString(dst, in, last)
	case l.want == wantComma || l.want == wantColon:
		return dst, 0, invalid
	case closerOf[c] != 0 && l.want == wantValue, c == '{' && l.empty && !l.mayBeText && l.dialect != gemma:
		return l.openLevel(dst, c)
	case c == '"' || c == '\'':
		return l.openString(dst, in, last)
	case l.endsWord(c):
		return dst, 0, invalid
	}
	l.word = append(l.word, in[0])
	return dst, 1, unfinished
}

func (l *literal) readBlank(dst []byte, c byte) []byte {
	switch {
	case l.dialect != almostJSON:
		return dst
	case l.comma && len(l.blanks) < maxCapture:
		l.blanks = append(l.blanks, c)
		return dst
	}
	return append(dst, c)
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
		dst = append(append(dst, ','), l.blanks...)
	}
	l.comma, l.blanks, l.empty = false, l.blanks[:0], false
	return dst
}

// endItem moves past a key or a value.
func (l *literal) endItem() {
	l.weight++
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
	case bracket == '(' && len(l.open) == 0 && !l.keywords:
		return dst, 0, invalid // more likely a remark than a tuple
	case l.want == wantKey:
		l.open = append(l.open, doubled)
		l.loosen()
		return dst, 1, unfinished
	case bracket == '(':
		l.loosen()
	}
	dst, l.started = l.beginItem(dst), l.started || len(l.open) > 0
	l.open, l.empty = append(l.open, closerOf[bracket]), true
	l.want = l.firstWant()
	if l.want == wantKey {
		return append(dst, '{'), 1, unfinished
	}
	return append(dst, '['), 1, unfinished
}

func (l *literal) closeLevel(dst []byte) []byte {
	n := len(l.open) - 1
	switch {
	case !l.inObject():
		dst = append(dst, ']')
	case l.open[n] != doubled:
		dst = append(dst, '}')
	}
	if l.comma {
		l.loosen()
	}
	l.open, l.want, l.comma, l.blanks, l.empty = l.open[:n], wantComma, false, l.blanks[:0], false
	return dst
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
