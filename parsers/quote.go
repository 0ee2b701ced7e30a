package parsers

import (
	"encoding/binary"
	"strings"
)

// quotes follows the Markdown in which markup is quoted (code spans, fences and blockquotes), and where in its
// sentence the text stands. It reads text after the fact and never makes it wait.
type quotes struct {
	tail        uint64 // the last bytes that were not blanks, the latest lowest
	span, fence uint8  // the length of the run that opened one, or 0
	inner       uint8  // how many fences are open inside the fence
	run         uint8  // the length of the run of backticks or tildes that ends the text
	fenceByte   byte   // what the fence is made of
	block       bool   // the line is a blockquote's
	midLine     bool   // the line has had text before the run
	worded      bool   // that text is more than a list's markers
	firstLine   bool   // the fence opened on this line
	inSentence  bool   // the fence's run came after a word: if words follow too, it ends with its line like a span
	spaced      bool   // a blank stands last on the line, or before the run
	detached    bool   // a blank or the line's start stands before the last character
}

const minFence = 3

var (
	mattersToQuotes = setOf("`~>\n \t\r")
	inListMarker    = setOf("-*+.)0123456789")
	endsListMarker  = setOf("-*+.)")
	followsFence    = setOf("\r\n<")
	followsWord     = setOf(" .,;:)")
)

func (k *quotes) last() byte { return byte(k.tail) }

// open reports whether the text ends inside a quote.
func (k *quotes) open() bool { return k.span > 0 || k.fence > 0 || k.block }

// depth counts the open fences.
func (k *quotes) depth() uint8 { return min(k.fence, 1) + k.inner }

// quotesTag reports whether a tag here is surely quoted: it follows a span's backtick, or another tag in the span.
func (k *quotes) quotesTag() bool { return k.span > 0 && (k.last() == '`' || k.last() == '>') }

func (k *quotes) read(text []byte) {
	for _, c := range text {
		if k.run > 0 || mattersToQuotes[c] {
			k.step(c)
		} else {
			k.word(c)
		}
	}
}

// word reads a byte of ordinary text.
func (k *quotes) word(c byte) {
	if c&0xC0 != 0x80 {
		k.detached = k.spaced || !k.midLine
	}
	k.tail, k.midLine, k.spaced, k.worded = k.tail<<8|uint64(c), true, false, k.worded || !inListMarker[c]
}

func (k *quotes) step(c byte) {
	if c != k.last() {
		k.settle(c)
	}
	beginsBlock := !k.midLine || !k.worded && k.spaced && endsListMarker[k.last()]
	mayFence := beginsBlock || k.run > 0
	switch {
	case c == '\n':
		if k.inSentence && k.last() != '`' {
			k.fence = 0
		}
		*k = quotes{tail: k.tail, fence: k.fence, inner: k.inner, fenceByte: k.fenceByte}
	case c == ' ' || c == '\t' || c == '\r':
		k.spaced = true
	case !k.block && (c == '`' || c == '~' && mayFence):
		k.run, k.tail = min(k.run, 254)+1, k.tail<<8|uint64(c)
	default:
		k.block = k.block || c == '>' && beginsBlock && k.fence == 0
		k.word(c)
	}
}

// settle ends the run, if there is one, before the byte next.
func (k *quotes) settle(next byte) {
	if k.run == 0 {
		return
	}
	switch {
	case k.fence > 0:
		if k.last() == k.fenceByte && k.run >= k.fence {
			k.settleInFence(next)
		}
	case k.span > 0:
		if k.run == k.span {
			k.span = 0
		}
	case k.run >= minFence:
		k.fence, k.fenceByte, k.firstLine = k.run, k.last(), true
		k.inSentence = k.worded && followsWord[next]
	case k.last() == '`':
		k.span = k.run
	}
	k.run, k.midLine, k.worded, k.spaced, k.detached = 0, true, true, false, false
}

// settleInFence is more lenient than Markdown: models end a fence right after its last word of code, write a marker
// straight after it, and put a fence with a language name inside one of the same length.
func (k *quotes) settleInFence(next byte) {
	ownLine, touches := !k.worded, !k.spaced && followsFence[next]
	switch {
	case ownLine && isAlphanumeric(next):
		k.inner = min(k.inner, 250) + 1
	case !k.firstLine && !ownLine && !touches:
		return
	case k.inner > 0:
		k.inner--
	default:
		k.fence = 0
	}
}

func isAlphanumeric(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

// ending returns the text's last characters, without blanks.
func (k *quotes) ending() string { return string(binary.BigEndian.AppendUint64(nil, k.tail)) }

func endsWithAny(text, chars string) bool { return strings.TrimRight(text, chars) != text }

// opensQuotation reports whether the text ends with a quotation mark, or a bracket or emphasis that opens.
func (k *quotes) opensQuotation() bool {
	return !k.spaced && (endsWithAny(k.ending(), "“‘„«「『") || k.detached && endsWithAny(k.ending(), `"'(*_`))
}

// betweenSentences reports whether the text ends at the start of a line, or with the end of a sentence.
func (k *quotes) betweenSentences() bool {
	end := strings.TrimRight(k.ending(), `"')*_”’»」』`)
	if strings.HasSuffix(end, "e.g.") || strings.HasSuffix(end, "i.e.") || k.opensQuotation() {
		return !k.midLine
	}
	return !k.midLine || k.worded && endsWithAny(end, ".!?…。！？।؟")
}

// insideSentence reports whether markup here may be a part of the sentence before it.
func (k *quotes) insideSentence() bool {
	return !k.betweenSentences() && (k.spaced || k.opensQuotation() || endsWithAny(k.ending(), `"'*`))
}

// setsOffCall reports whether markup here stands where models put their calls.
func (k *quotes) setsOffCall() bool {
	return !k.open() && (k.betweenSentences() || !k.spaced && endsWithAny(k.ending(), ":："))
}
