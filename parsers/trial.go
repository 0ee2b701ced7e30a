package parsers

import "bytes"

// A trial reads calls without sending them, because what follows decides whether they are calls. If they are,
// they are read again.
type trial struct {
	kind    trialKind
	depth   uint8 // of the fence in which it began
	found   bool  // it holds a whole call, or framing
	passed  bool  // the rest of the input has been tried, and its markup counts
	closed  bool  // the reasoning has ended, at reasoningEnd; the content resumes at contentStart
	wrapped bool  // Parser.wrapped as it was before

	reasoningEnd, contentStart int
}

type trialKind uint8

const (
	noTrial    trialKind = iota
	rehearsal            // in open reasoning: calls if nothing else follows
	leak                 // in text that the server has parsed: calls if nothing else follows
	alone                // after a backtick that its line has not closed, or Python without brackets: calls if nothing else follows
	fenced               // in a code fence: calls if the fence never closes
	inSentence           // after a sentence's first words: calls unless it goes on after them
)

// declines reports whether an opener at pos is text, whatever follows it.
func (p *Parser) declines(r role) bool {
	k, leaked := &p.quotes, p.opts.Scope == LeakedCalls
	switch {
	case p.trial.passed:
		return false
	case k.block, k.span > 0 && (p.reasoning || k.quotesTag()), leaked && !k.setsOffCall():
		return true
	}
	// The wrapper has gone out as text, and the calls in it are no different.
	afterTag := k.last() == '>' && (p.declined || leaked)
	return r == header && afterTag && len(p.family.markers[section]) > 0
}

// doubt returns the trial that a call with this opener needs at pos.
func (p *Parser) doubt(opener role) trialKind {
	switch {
	case p.reasoning:
		return rehearsal
	case p.opts.Scope == LeakedCalls:
		return leak
	case p.quotes.fence > 0:
		return fenced
	case p.quotes.span > 0, opener == unmarkedName && p.family.needsParentheses():
		return alone
	case p.quotes.insideSentence():
		return inSentence
	}
	return noTrial
}

func (p *Parser) beginTrial(kind trialKind) {
	p.trial = trial{kind: kind, depth: p.quotes.depth(), wrapped: p.wrapped}
}

// rehearsing reports whether the trial is of calls in reasoning that no fence quotes.
func (p *Parser) rehearsing() bool { return p.trial.kind == rehearsal && p.quotes.fence == 0 }

// survivesCut reports whether the trial's calls count even if the turn is cut.
func (p *Parser) survivesCut() bool {
	return p.trial.kind == inSentence || p.trial.found && (p.rehearsing() || p.trial.kind == leak)
}

func (p *Parser) endTrial() {
	p.wrapped = p.trial.wrapped
	p.trial = trial{}
}

// pass reads the held markup again, as calls.
func (p *Parser) pass() bool {
	kind, reached := p.trial.kind, p.pos
	p.endTrial()
	p.trial.passed, p.pos, p.quotes = kind != fenced && kind != inSentence, p.from, quotes{}
	if kind == fenced {
		p.charge(reached) // further fences in it may be open too
	}
	return p.next(readText)
}

// readAfterTrial reads what follows a call that is on trial, outside a fence.
func readAfterTrial(p *Parser) bool {
	rest := p.skipBlanks()
	if len(rest) == 0 {
		return p.endOfTrial()
	}
	roles := openers | closers | valueClose | thinkClose | toText | message | endOfTurn
	if p.end == cutOff && p.family.inText.match(rest, roles, false).role == partial {
		return p.endOfTrial()
	}
	switch t := p.textToken(roles); {
	case t.role == partial:
		return false
	case t.role&openers != 0:
		return p.openCall(t)
	case t.role&(thinkClose|toText) != 0 && p.rehearsing():
		p.closeRehearsal(t.size)
	case t.role&(thinkClose|framing) != 0 && p.trial.kind == inSentence && p.framesTurn(t):
		return p.pass()
	case t.role&(closers|valueClose|endOfTurn) != 0, t.role&(thinkClose|toText) != 0 && !p.reasoning:
		p.wrapped = p.wrapped && t.role != sectionClose
		p.pos += t.size
		p.retry = p.pos
	case p.trial.kind == inSentence && bytes.IndexByte(p.between(p.retry, p.pos), '\n') >= 0:
		return p.pass()
	default:
		p.retry = p.pos
		return p.reject()
	}
	return true
}

// framesTurn reports whether a marker after a call begins another message, and is not only the call's closer.
func (p *Parser) framesTurn(t token) bool {
	return t.role != toText || p.family.inCall.match(p.rest()[:t.size], bodyClose, true).role == 0
}

// closeRehearsal notes that the reasoning ends with a marker of the given size.
func (p *Parser) closeRehearsal(size int) {
	if !p.trial.closed {
		p.trial.closed, p.trial.reasoningEnd, p.trial.contentStart = true, p.pos, p.pos+size
	}
	p.pos += size
}

func (p *Parser) endOfTrial() bool {
	switch {
	case p.end == notEnded:
		return false
	case p.end == stopped, p.end == cutOff && p.survivesCut(), p.trial.kind == inSentence, p.end == callFollows && p.trial.kind == leak:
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
		if rest[0] != p.quotes.last() {
			p.quotes.settle(rest[0])
		}
		if p.quotes.depth() < p.trial.depth {
			return p.quoteFenced()
		}
		if p.family.inText.begins(rest[0]) {
			switch t := p.textToken(p.listening() & (openers | message)); {
			case t.role == partial:
				return false
			case t.role&openers&p.listening() != 0:
				return p.openCall(t)
			}
		}
		p.quotes.step(rest[0])
		p.pos++
	}
	if p.end == notEnded {
		return false
	}
	p.quotes.settle('\n')
	if p.end == stopped && p.quotes.depth() >= p.trial.depth {
		return p.pass()
	}
	return p.quoteFenced()
}

// quoteFenced sends the held markup as text. The quotes have read it already.
func (p *Parser) quoteFenced() bool {
	read := p.quotes
	p.endTrial()
	p.emit()
	p.quotes = read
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
		p.declined = p.declined || p.trial.kind != noTrial && !p.trial.found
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
