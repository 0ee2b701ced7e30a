package parsers

import "hash/maphash"

var fenceEnd = newTable(spelling{callClose: {"```"}}, callClose)

// listsCalls reports whether Python calls may follow one another here without brackets around them.
func (p *Parser) listsCalls() bool {
	return p.family.needsParentheses() && p.call.oneWord && (p.wrapped || p.call.marking == bare)
}

// readAfterCall reads the punctuation after a call's arguments, and a further call that it leads to.
func readAfterCall(p *Parser) bool {
	c, rest := p.call, p.skipBlanks()
	if len(rest) == 0 {
		return p.end != notEnded && p.leaveCall()
	}
	series := c.list || c.envelope.closed
	t := p.callToken(bodyClose)
	if t.role == 0 && c.fenced {
		t = fenceEnd.match(rest, callClose, p.final())
	}
	if t.role == 0 && !series && p.listsCalls() {
		t, series = p.callToken(innerHeader), true
	}
	switch {
	case t.role == partial && p.end == notEnded:
		return false
	case t.role == innerHeader:
		return p.next(readAfterSeparator)
	case t.role == callClose:
		p.take(t.size)
		c.fenced = false
	case t.role == partial:
		p.take(len(rest))
	case t.role == bodyClose:
		p.take(t.size)
		p.drop()
		return p.leaveCall()
	case rest[0] == '}':
		p.take(1)
	case rest[0] == ']' && c.list:
		p.take(1)
		c.list, c.envelope.closed = false, false
	case series && (rest[0] == ',' || rest[0] == ';'):
		p.take(1)
		return p.next(readAfterSeparator)
	case series && rest[0] == '{':
		return p.next(readAfterSeparator)
	case rest[0] == '{' && p.pos == p.retry && c.marking == full && c.envelope == (envelope{}):
		c.phase, c.ID = named, ""
		c.literal.reset(notation{dialect: p.family.dialect, eager: true})
		return p.next(readFused)
	default:
		return p.leaveCall()
	}
	p.drop()
	return true
}

// readFused reads an object that touches a call's arguments. It is a further call to that tool, unless it repeats them.
func readFused(p *Parser) bool {
	c := p.call
	out, n, result := c.literal.read(c.out, p.rest(), p.final())
	c.out = out
	p.pos += n
	switch {
	case result == unfinished && p.end == notEnded:
		return false
	case result == finished && maphash.Bytes(keySeed, out) != c.sum.Sum64():
		return p.endCall()
	}
	c.phase, c.out = ended, emptied(out)
	if result != finished {
		return p.leaveCall()
	}
	p.drop()
	return p.next(readAfterCall)
}

func readAfterSeparator(p *Parser) bool {
	rest := p.skipBlanks()
	switch t := p.callToken(section | closers | endOfTurn); {
	case t.role == partial && p.end == notEnded:
		return false
	case t.role != 0 || len(rest) == 0 || rest[0] == ']' && p.call.list:
		p.drop()
		return p.next(readAfterCall)
	}
	p.call.progress = progress{}
	return p.next(readHeader)
}

// leaveCall goes back to what lies between calls.
func (p *Parser) leaveCall() bool {
	p.pos = p.retry
	switch p.trial.kind {
	case noTrial:
		return p.next(readText)
	case fenced:
		return p.next(readFenced)
	}
	return p.next(readAfterTrial)
}
