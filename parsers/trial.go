package parsers

// A trial reads calls without sending them, because what follows decides whether they are calls. If they are,
// which only the end of the turn can show, they are read again.
type trial struct {
	kind    trialKind
	found   bool // it holds a whole call, or framing
	passed  bool // the rest of the turn has been tried, and its markup counts
	closed  bool // the reasoning has ended, at reasoningEnd; the content resumes at contentStart
	wrapped bool // Parser.wrapped as it was before

	reasoningEnd, contentStart int
}

type trialKind uint8

const (
	noTrial   trialKind = iota
	rehearsal           // in open reasoning: calls if nothing else follows
	fenced              // in a code fence: calls if the fence never closes
	strayTick           // after a backtick that its line has not closed: calls if nothing else follows
)

// doubt returns the trial that a call at pos needs.
func (p *Parser) doubt() trialKind {
	switch {
	case p.reasoning:
		return rehearsal
	case p.code.fence > 0:
		return fenced
	case p.code.span > 0:
		return strayTick
	}
	return noTrial
}

func (p *Parser) beginTrial(kind trialKind) {
	p.trial = trial{kind: kind, wrapped: p.wrapped}
}

// rehearsing reports whether the trial is of calls in reasoning that no fence quotes. Those count even in a cut turn.
func (p *Parser) rehearsing() bool { return p.trial.kind == rehearsal && p.code.fence == 0 }

func (p *Parser) endTrial() {
	p.wrapped = p.trial.wrapped
	p.trial = trial{}
}

// pass reads the held markup again, as calls.
func (p *Parser) pass() bool {
	p.endTrial()
	p.trial.passed, p.pos, p.code = true, p.from, code{}
	return p.next(readText)
}

// readAfterRehearsal reads what follows a call in reasoning, or a call after a stray backtick.
func readAfterRehearsal(p *Parser) bool {
	if len(p.skipBlanks()) == 0 {
		return p.endOfRehearsal()
	}
	roles := openers | closers | valueClose | thinkClose | toText | message | endOfTurn
	if p.end == cutOff && p.family.inText.match(p.rest(), roles, false).role == partial {
		return p.endOfRehearsal()
	}
	switch t := p.textToken(roles); {
	case t.role == partial:
		return false
	case t.role&openers != 0:
		return p.openCall(t)
	case t.role&(thinkClose|toText) != 0 && p.rehearsing():
		p.closeRehearsal(t.size)
	case t.role&(closers|valueClose|endOfTurn) != 0:
		p.wrapped = p.wrapped && t.role != sectionClose
		p.pos += t.size
	default:
		p.retry = p.pos
		return p.reject()
	}
	return true
}

// closeRehearsal notes that the reasoning ends with a marker of the given size.
func (p *Parser) closeRehearsal(size int) {
	if !p.trial.closed {
		p.trial.closed, p.trial.reasoningEnd, p.trial.contentStart = true, p.pos, p.pos+size
	}
	p.pos += size
}

func (p *Parser) endOfRehearsal() bool {
	switch {
	case p.end == notEnded:
		return false
	case p.end == stopped, p.end == cutOff && p.rehearsing():
		return p.pass()
	case p.end == reasoningEnd && p.rehearsing():
		p.closeRehearsal(0)
		return false
	}
	p.retry = p.pos
	return p.reject()
}

// readFenced looks for the end of a fence that holds markup. It reads calls as calls, since a fence inside
// their arguments is data.
func readFenced(p *Parser) bool {
	for rest := p.rest(); len(rest) > 0; rest = rest[1:] {
		if rest[0] != p.code.last {
			p.code.settle(rest[0])
		}
		if p.code.fence == 0 {
			return p.quoteFenced()
		}
		if p.family.inText.byFirst[rest[0]] != nil {
			switch t := p.textToken(p.listening() & (openers | message)); {
			case t.role == partial:
				return false
			case t.role&openers&p.listening() != 0:
				return p.openCall(t)
			}
		}
		p.code.step(rest[0])
		p.pos++
	}
	if p.end == notEnded {
		return false
	}
	p.code.settle('\n')
	if p.end == stopped && p.code.fence > 0 {
		return p.pass()
	}
	return p.quoteFenced()
}

// quoteFenced sends the held markup as text. The code tracker has read it already.
func (p *Parser) quoteFenced() bool {
	read := p.code
	p.endTrial()
	p.emit()
	p.code = read
	return p.next(readText)
}

// reject takes the markup that is being read as text, and reads on from retry.
func (p *Parser) reject() bool {
	reached := p.pos
	p.pos = p.retry
	switch {
	case p.trial.kind == fenced && p.trial.found:
		p.charge(reached)
		return p.next(readFenced)
	case p.trial.closed:
		start := p.trial.contentStart
		p.pos = p.trial.reasoningEnd
		p.emit()
		p.marked = p.marked || start > p.pos
		p.pos, p.from = start, start
		p.enter(false)
	case isBlank(p.between(p.from, p.pos)):
		p.opening = false
	default:
		p.emit()
	}
	if p.trial.kind != noTrial {
		p.endTrial()
	}
	p.charge(reached)
	return p.next(readText)
}

// charge counts the bytes up to reached, which will be read again. Openers nested in one another could make
// that quadratic, so past an allowance those among them are text.
func (p *Parser) charge(reached int) {
	const allowance = 16 << 10
	p.reread += reached - p.pos
	if p.reread > 2*reached+allowance {
		p.quiet = max(p.quiet, reached)
	}
}
