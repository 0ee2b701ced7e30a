package parsers

import "bytes"

// takeFraming acts on a marker that opens or closes reasoning.
func (p *Parser) takeFraming(t token) bool {
	after := p.rest()[t.size:]
	verdict := confirmed
	switch {
	case p.quotes.span > 0:
		verdict = p.unquoted(after)
	case p.quotes.fence > 0 && !p.reasoning && (p.opts.Scope == LeakedCalls || p.pos < p.quiet):
		verdict = mismatch
	case p.quotes.fence > 0 && !p.reasoning && !p.trial.passed:
		p.beginTrial(fenced)
		p.trial.found = true
		return p.next(readFenced)
	case p.declined && (p.quotes.last() == '}' || p.quotes.last() == '>') && !p.framesTurn(t):
		verdict = mismatch // the closer of a quoted call
	case t.role == thinkOpen && p.opts.Prose && !p.reasoning:
		verdict = endsLineHere(after)
	case t.role == thinkClose && !p.reasoning && !p.fresh:
		verdict = p.opensCall(after)
	case t.role == toText && !p.fresh && p.quotes.spaced:
		verdict = outsideSentence(after)
	}
	switch {
	case verdict == needMore && p.end == notEnded:
		return false
	case verdict == mismatch, verdict == needMore && t.role == thinkOpen && p.opts.Prose:
		return p.takeAsText(t)
	}
	p.pos += t.size
	p.drop()
	p.enter(t.role&(thinkOpen|toReasoning) != 0 || t.role == thinkClose && p.split)
	return true
}

// unquoted returns mismatch if the open span closes around a marker, given what follows the marker. A stray
// backtick must not hide the end of the reasoning, so there the span has to hold the marker alone.
func (p *Parser) unquoted(after []byte) int {
	reach := maxCapture
	if p.reasoning {
		if p.quotes.last() != '`' {
			return confirmed
		}
		reach = 1
	}
	i := bytes.IndexAny(after[:min(len(after), reach)], "`\n")
	switch {
	case i < 0 && len(after) < reach:
		return needMore
	case i >= 0 && after[i] == '`':
		return mismatch
	}
	return confirmed
}

// outsideSentence returns mismatch if a sentence goes on after a marker, as in "the <|end|> token". Servers that
// pad special tokens also put a space there, but then the next token follows.
func outsideSentence(after []byte) int {
	n := gap(after)
	switch {
	case n == len(after):
		return needMore
	case followsWord[after[0]] && after[n] != '<':
		return mismatch
	}
	return confirmed
}

// endsLineHere returns mismatch unless a line end follows.
func endsLineHere(after []byte) int {
	return min(confirmed, literalSize(bytes.TrimPrefix(after, []byte("\r")), "\n"))
}

// opensCall returns mismatch unless a call's opener follows.
func (p *Parser) opensCall(after []byte) int {
	switch p.family.inText.match(after[gap(after):], openers, p.end != notEnded).role {
	case partial:
		return needMore
	case 0:
		return mismatch
	}
	return confirmed
}

// readLastTokens follows an end-of-turn token, which is text if the turn goes on.
func readLastTokens(p *Parser) bool {
	rest := p.skipBlanks()
	t := p.family.inText.match(rest, endOfTurn|toText, p.end != notEnded)
	switch {
	case t.role == partial:
		return false
	case t.role != 0:
		p.pos += t.size
		return true
	case len(rest) == 0 && (p.end == stopped || p.end == cutOff):
		p.drop()
	default:
		p.emit()
	}
	return p.next(readText)
}
