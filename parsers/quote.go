package parsers

// code follows Markdown code spans and fences, in which markup is quoted. It reads text after the fact and
// never makes it wait.
type code struct {
	span, fence uint8 // the length of the run that opened one, or 0
	run         uint8 // the length of the run of backticks or tildes that ends the text
	last        byte  // the last byte that was not a blank
	fenceByte   byte
	midLine     bool // the line has had text before the run
	firstLine   bool // the fence opened on this line
	inSentence  bool // the fence's run came after a word: if words follow too, it ends with its line like a span
	spaced      bool // the text ends with a space
	spilled     bool // the last line ended with a tag inside a span, so the next tag belongs to the quote
}

const minFence = 3

var (
	mattersToCode = setOf("`~\n \t\r")
	followsFence  = setOf("\r\n<")
	followsWord   = setOf(" .,;:)")
)

// open reports whether the text ends inside a span or a fence.
func (k *code) open() bool { return k.span > 0 || k.fence > 0 }

// quotesTag reports whether a tag here is surely quoted: it follows a span's backtick, or another tag in the span.
func (k *code) quotesTag() bool { return k.span > 0 && (k.last == '`' || k.last == '>') }

func (k *code) read(text []byte) {
	for _, c := range text {
		if k.run > 0 || mattersToCode[c] {
			k.step(c)
		} else {
			k.last, k.midLine, k.spilled = c, true, false
		}
	}
	if len(text) > 0 {
		k.spaced = text[len(text)-1] == ' '
	}
}

func (k *code) step(c byte) {
	if c != k.last {
		k.settle(c)
	}
	switch {
	case c == '\n':
		if k.inSentence && k.last != '`' {
			k.fence = 0
		}
		k.spilled = k.span > 0 && k.last == '>'
		k.span, k.midLine, k.firstLine, k.inSentence = 0, false, false, false
	case c == ' ' || c == '\t' || c == '\r':
		return
	case c == '`' || c == '~' && !k.midLine:
		k.run, k.last = min(k.run, 254)+1, c
	default:
		k.last, k.midLine, k.spilled = c, true, false
	}
}

// settle ends the run, if there is one, before the byte next.
func (k *code) settle(next byte) {
	if k.run == 0 {
		return
	}
	switch {
	case k.fence > 0:
		if k.last == k.fenceByte && k.run >= k.fence && k.closesFence(next) {
			k.fence = 0
		}
	case k.span > 0:
		if k.run == k.span {
			k.span = 0
		}
	case k.run >= minFence:
		k.fence, k.fenceByte, k.firstLine = k.run, k.last, true
		k.inSentence = k.midLine && followsWord[next]
	case k.last == '`':
		k.span = k.run
	}
	k.run, k.midLine = 0, true
}

// closesFence is more lenient than Markdown: models end a fence on its last line of code, and write a marker
// straight after it. A language name after the run makes it an inner fence's start.
func (k *code) closesFence(next byte) bool {
	return k.firstLine || followsFence[next] || !k.midLine && !isAlphanumeric(next)
}

func isAlphanumeric(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }
