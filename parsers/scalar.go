package parsers

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/toolmend/toolmend/internal/jsonx"
)

func (l *literal) openRawString(dst, in []byte, last bool) ([]byte, int, outcome) {
	n := literalSize(in, l.rawQuote)
	switch {
	case n == needMore && !last:
		return dst, needMore, unfinished
	case n < 0:
		return dst, 0, invalid
	case l.want == wantComma:
		return dst, n, unfinished // a stray one, after a value in other quotes or in none
	}
	l.endItem()
	return l.beginItem(dst), n, rawString
}

func (l *literal) openString(dst, in []byte, last bool) ([]byte, int, outcome) {
	triple := `"""`
	if in[0] == '\'' {
		triple, l.pythonic = `'''`, true
		l.loosen()
	}
	switch n := literalSize(in, triple); {
	case l.isJSON():
		l.quote = `"`
	case n == needMore && !last:
		return dst, needMore, unfinished
	case n > 0:
		l.quote = triple
	default:
		l.quote = triple[:1]
	}
	l.endItem()
	l.weight = convincing
	return append(l.beginItem(dst), '"'), len(l.quote), unfinished
}

// isJSON reports whether strings go by JSON's rules, in which a backslash that escapes nothing stands for itself.
func (l *literal) isJSON() bool { return l.dialect == almostJSON && !l.pythonic }

func (l *literal) readString(dst, in []byte, last bool) ([]byte, int) {
	n := 0
	for n < len(in) && in[n] >= ' ' && in[n] != '\\' && in[n] != l.quote[0] {
		n++
	}
	switch {
	case n > 0 && l.quote[0] == '"':
		return append(dst, in[:n]...), n
	case n > 0:
		return jsonx.AppendEscaped(dst, in[:n]), n
	case in[0] == '\\' && l.isJSON():
		n = escapeSize(in)
		dst = append(dst, in[:max(n, 0)]...)
	case in[0] == '\\':
		dst, n = appendEscape(dst, in)
	default:
		n = literalSize(in, l.quote)
		if n > 0 {
			dst, l.quote = append(dst, '"'), ""
		}
	}
	if n > 0 || n == needMore && !last {
		return dst, n
	}
	if l.isJSON() {
		l.mended.add(BadEscape)
	}
	return jsonx.AppendEscaped(dst, in[:1]), 1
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
	endsPythonWord = setOf(" \t\r\n,:=<>{}[]()\"'`")
	endsGemmaKey   = setOf("\n,:=<{}")
	endsGemmaWord  = setOf("\n,<{}[]")
	beginsNumber   = setOf("0123456789+-.")
)

func (l *literal) endsWord(c byte) bool {
	switch {
	case l.dialect != gemma:
		return endsPythonWord[c]
	case c == ')':
		return l.closer() == ')'
	case l.want == wantKey:
		return endsGemmaKey[c]
	}
	return endsGemmaWord[c]
}

func (l *literal) readWord(dst, in []byte) ([]byte, int, outcome) {
	limit := len(in)
	switch {
	case l.want == wantKey:
		limit = maxCapture - len(l.word)
	case l.dialect != gemma && !beginsNumber[l.word[0]]:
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
	switch number := l.number(word); {
	case l.want == wantKey && (number != nil || l.takesBareKey(word[0])):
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
	if !bytes.HasSuffix(dst, word) {
		l.loosen()
	}
	l.endItem()
	return dst, unfinished
}

// takesBareKey reports whether a key that begins with c needs no quotes.
func (l *literal) takesBareKey(c byte) bool {
	isName := isAlphanumeric(c) || c == '_' || c == '$' || c >= utf8.RuneSelf
	isKeyword := l.keywords && len(l.open) == 1
	return l.dialect == gemma || isKeyword || isName && !l.mayBeText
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
