package parsers

import (
	"bytes"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// readText reads the text or reasoning between markup.
func readText(p *Parser) bool {
	if p.fresh {
		return readFresh(p)
	}
	for {
		rest := p.rest()
		n := p.family.inText.skip(rest)
		p.pos += n
		if n == len(rest) {
			p.emit()
			return false
		}
		if p.family.inText.match(rest[n:], ^role(0), false).role != 0 {
			p.emit()
			return p.readMarker()
		}
		p.pos++
	}
}

// readFresh reads up to the first text after markup. The blanks there are content only if text follows.
func readFresh(p *Parser) bool {
	rest := p.skipBlanks()
	healthy := p.served && p.opts.Scope <= LeakedCalls
	if !p.marked && (healthy || len(rest) == 0 && p.end != notEnded) {
		p.send()
	}
	if len(rest) > 0 {
		return p.readMarker()
	}
	if p.end != notEnded {
		p.from = p.pos
	}
	return false
}

// listening returns the roles that a marker can have at pos.
func (p *Parser) listening() role {
	if p.answer {
		return endOfTurn | toText
	}
	roles, prose := framing, p.opts.Prose && !p.marked
	if !prose {
		roles |= endOfTurn
	}
	if p.fresh && (p.opening || p.reasoning || p.opts.Scope >= AllCalls) {
		roles |= thinkOpen
	}
	stray := p.fresh && !prose || p.secondCloser()
	if stray || p.reasoning && !p.split {
		roles |= thinkClose
	}
	if p.opts.Scope != NoCalls && p.pos >= p.quiet && !p.ignoresOpeners() {
		roles |= openers
	}
	switch {
	case p.called && p.fresh:
		roles |= closers | valueClose
	case p.called && p.wrapped && !p.quotes.open():
		roles |= sectionClose
		if p.family.brackets == "" {
			roles |= callClose
		}
	}
	return roles
}

// ignoresOpeners reports whether an opener at pos need not even be noticed, so that no part of it waits.
func (p *Parser) ignoresOpeners() bool {
	return p.opts.Scope == LeakedCalls && len(p.family.markers[toText]) == 0 && p.declines(section)
}

// secondCloser reports whether a reasoning closer here could be one that GLM repeats before its first call.
func (p *Parser) secondCloser() bool {
	afterReasoning := !p.reasoning && (p.marked || p.served)
	return afterReasoning && !p.called && p.opts.Scope != NoCalls && !p.quotes.open()
}

// readMarker acts on the marker at pos, or moves past one byte if there is none.
func (p *Parser) readMarker() bool {
	rest := p.rest()
	if rest[0] != '`' && rest[0] != '~' {
		p.quotes.settle(rest[0])
	}
	roles := p.listening()
	if p.end == cutOff && p.isCutMarker(roles) {
		p.pos += len(rest)
		p.drop()
		return true
	}
	t := p.textToken(roles)
	if t.role == 0 && p.fresh && p.opening && !p.split {
		t = p.openingToken()
	}
	switch t.role {
	case partial:
		return false
	case 0:
		p.pos++
		p.fresh, p.opening = false, p.opening && p.reasoning
		return true
	}
	return p.takeMarker(t, roles)
}

func (p *Parser) textToken(roles role) token {
	return p.classify(p.family.inText.match(p.rest(), roles, p.end != notEnded))
}

// isCutMarker reports whether the rest of a cut turn is the beginning of a marker that cannot be prose.
func (p *Parser) isCutMarker(roles role) bool {
	rest, markers := p.rest(), p.family.inText
	if markers.match(rest, roles, false).role != partial {
		return false
	}
	switch {
	case bytes.Contains(rest, []byte(deepSeekBar)):
		return true
	case p.called && p.fresh && markers.match(rest, closers|toText, false).role == partial:
		return true // a call's last closers
	case p.marked && p.fresh && len(rest) > 1 && markers.match(rest, message, false).role == partial:
		return true // the next message's header
	}
	// Whole framing that a name or a separator would have followed.
	return !p.answer && !p.quotes.open() && markers.match(rest, toText, true).role != 0
}

// openingToken reads what has a meaning only at the start of the answer.
func (p *Parser) openingToken() token {
	rest, scope := p.rest(), p.opts.Scope
	isJSON := rest[0] == '{' || rest[0] == '['
	if p.opts.Structured && isJSON && (!p.reasoning || !p.marked) {
		p.reasoning, p.answer = false, true
	}
	switch {
	case scope == ForcedCalls && !p.reasoning && isJSON:
		return token{role: unmarked}
	case p.answer:
		return token{}
	}
	// Framing with a fixed beginning is rare in prose, so it may wait in any scope.
	if scope < AllCalls && !p.reasoning && p.family.atOpening.begins(rest[0]) {
		if t := p.family.atOpening.match(rest, toReasoning|toText, p.end != notEnded); t.role != 0 {
			return t
		}
	}
	var roles role
	if !p.marked && !p.served && (p.reasoning || scope >= AllCalls) {
		roles = thinkOpen
	}
	if !p.reasoning && scope >= AllCalls {
		roles |= unmarked | section | framing
		if p.beginsToolName(rest) {
			roles |= unmarkedName
		}
	}
	if !p.reasoning && scope == LeakedCalls {
		roles |= section | message
	}
	t := p.family.atOpening.match(rest, roles, p.end != notEnded)
	if scope == LeakedCalls && t.role != 0 && !p.mayLeak(rest) {
		return token{}
	}
	return p.classify(t)
}

// mayLeak reports whether content that a server has parsed begins like the header of a call to a declared tool.
func (p *Parser) mayLeak(rest []byte) bool {
	if p.family.atOpening.match(rest, section, false).role == 0 {
		return literalSize(rest, harmonyRecipient) != mismatch
	}
	return p.beginsToolName(rest)
}

// beginsToolName reports whether the first word of text, as far as it has come, begins a declared tool's name.
func (p *Parser) beginsToolName(text []byte) bool {
	n := 0
	for n < min(len(text), maxCapture) && !endsWord[text[n]] {
		n++
	}
	return n > 0 && p.opts.Tools.HasPrefix(string(text[:n]))
}

func (p *Parser) takeMarker(t token, roles role) bool {
	switch {
	case t.role == endOfTurn || t.role == toText && p.answer:
		p.pos += t.size
		return p.next(readLastTokens)
	case t.role&openers&roles != 0 && p.declines(t.role):
		p.sawCall, p.declined = true, true
		return p.takeAsText(t)
	case t.role&(unmarked|unmarkedName) != 0, t.role&openers&roles != 0:
		return p.openCall(t)
	case t.role&(closers|valueClose) != 0:
		p.wrapped = p.wrapped && t.role != sectionClose
		p.pos += t.size
		p.drop()
		return true
	case t.role == header:
		return p.takeAsText(t)
	}
	return p.takeFraming(t)
}

func (p *Parser) takeAsText(t token) bool {
	p.pos += t.size
	p.emit()
	return true
}

// enter begins a stretch of reasoning or of text.
func (p *Parser) enter(reasoning bool) {
	p.reasoning, p.fresh, p.quotes, p.declined = reasoning, true, quotes{}, false
}

// drop takes everything up to pos as markup. During a trial that is not certain yet, and the bytes stay.
func (p *Parser) drop() {
	p.retry = p.pos
	if p.trial.kind == noTrial {
		p.from, p.marked, p.fresh = p.pos, true, true
	}
}

// emit takes everything up to pos as text.
func (p *Parser) emit() {
	if p.pos > p.from {
		p.fresh, p.opening = false, p.opening && p.reasoning
		p.send()
	}
}

func (p *Parser) send() {
	text := p.between(p.from, p.pos)
	p.from = p.pos
	p.quotes.read(text)
	switch {
	case len(text) == 0:
		return
	case p.reasoning:
		p.sink.Reasoning(text)
	default:
		p.sink.Text(text)
	}
}

func isBlank(text []byte) bool {
	for _, c := range text {
		if !jsonx.IsBlank(c) {
			return false
		}
	}
	return true
}
