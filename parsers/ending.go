package parsers

import (
	"bytes"
	"fmt"
)

// starve is what a state inside a call returns when it needs more input. At an ending none comes.
func (p *Parser) starve(cause string) bool {
	switch {
	case p.end == notEnded:
		return false
	case p.end == cutOff && p.survivesCut():
		p.call.out = p.call.out[:0]
		return p.pass()
	case p.end == cutOff && p.trial.kind == noTrial && p.meansCall():
		return p.next(readBroken)
	}
	p.pos += len(p.rest())
	return p.fail(cause)
}

// deepSeekBar is U+FF5C, which prose does not put after "<".
const deepSeekBar = "｜"

// meansCall reports whether the markup that is being read cannot be prose.
func (p *Parser) meansCall() bool {
	c := p.call
	return c.marking != bare && (c.phase == named && c.tool != nil || bytes.Contains(p.in[p.from-p.base:], []byte(deepSeekBar)))
}

// fail ends a malformed call: it is text if it has not begun.
func (p *Parser) fail(cause string) bool {
	if p.inCall() {
		p.call.cause = cause
		return p.next(readBroken)
	}
	p.call.phase, p.call.out = unnamed, p.call.out[:0]
	return p.reject()
}

// readBroken passes over the rest of the turn. Whether the call was broken or cut shows only at its end.
func readBroken(p *Parser) bool {
	p.pos += len(p.rest())
	p.from = p.pos
	if p.end != stopped && p.end != cutOff {
		return false
	}
	p.sendArguments()
	p.sendLate()
	if p.end == stopped {
		p.err = fmt.Errorf("%w: %s", ErrBrokenCall, p.call.cause)
	}
	return false
}

// followsValue lists the markers that show a finished value to be the call's last.
const followsValue = closers | openers | bodyClose | thinkClose | toText | endOfTurn

// endsHere returns confirmed if the call's markup ends at pos: a marker from outside the arguments follows, or nothing.
// Otherwise it returns needMore or mismatch.
func (p *Parser) endsHere() int {
	switch t := p.callToken(followsValue); {
	case t.role == partial:
		return needMore
	case t.role != 0:
		return confirmed
	case p.final() && p.family.inCall.match(p.rest(), closers, false).role == partial:
		p.pos += len(p.rest()) // half a closer
		return confirmed
	case p.final() && len(p.rest()) == 0:
		return confirmed
	}
	return mismatch
}

// refuse is what a state returns when endsHere has not confirmed the call's end.
func (p *Parser) refuse(verdict int, cause string) bool {
	if verdict == needMore {
		return p.starve(cause)
	}
	return p.fail(cause)
}
