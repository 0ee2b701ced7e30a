package parsers

import (
	"bytes"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// An envelope is a JSON object that holds a call's name and its arguments:
//
//	{"name": "tide_table", "arguments": {"harbour": "Oban"}}
type envelope struct {
	open, closed bool
	member       member // whose value is being read
	start        int    // of that value
	arguments    int    // where arguments that came before the name begin, or 0
}

type member uint8

const (
	otherMember member = iota
	nameMember
	idMember
	typeMember
	argumentsMember
)

var members = map[string]member{
	"name": nameMember, "tool_name": nameMember, "id": idMember, "type": typeMember,
	"arguments": argumentsMember, "parameters": argumentsMember, "args": argumentsMember,
}

var memberKeys = newTable(spelling{
	argument: {`"%" :`, `, "%" :`, `'%' :`, `, '%' :`, `% :`, `, % :`, `{ "%" :`}, callClose: {"}", ", }"},
	bodyOpen: {`"function" : {`, `, "function" : {`},
}, bodyOpen, argument, callClose)

// readMember reads the envelope's next key, or its end.
func readMember(p *Parser) bool {
	c := p.call
	p.skipBlanks()
	t := memberKeys.match(p.rest(), bodyOpen|argument|callClose, p.final())
	switch t.role {
	case partial:
		return p.starveEnvelope()
	case 0:
		return p.breakEnvelope()
	case bodyOpen: // the envelope is inside another, as in OpenAI's API
		if p.mayBeAnswer() || c.phase != unnamed {
			return p.breakEnvelope()
		}
		p.take(t.size)
		return true
	case callClose:
		p.take(t.size)
		c.envelope.open, c.envelope.closed = false, true
		return p.endEnvelope()
	}
	if bytes.IndexByte(p.rest()[:t.size], '"') < 0 {
		c.mended.add(AlmostJSON)
	}
	p.take(t.size)
	c.envelope.member = members[string(t.name)]
	switch {
	case c.phase == ended:
		c.envelope.member = otherMember
	case c.envelope.member == otherMember && p.mayBeAnswer():
		return p.reject()
	case c.envelope.member == argumentsMember && c.phase == named:
		return p.next(readJSONStart)
	}
	c.literal.reset(notation{eager: true})
	c.envelope.start = p.pos
	return p.next(readMemberValue)
}

// mayBeAnswer reports whether the envelope could as well be ordinary JSON, so that it has to fit exactly.
func (p *Parser) mayBeAnswer() bool {
	return p.call.marking == foreign || p.call.marking == bare && p.opts.Scope != ForcedCalls
}

// readMemberValue reads a value that does not go out as it comes.
func readMemberValue(p *Parser) bool {
	c := p.call
	out, n, result := c.literal.read(c.out, p.rest(), p.final())
	p.pos += n
	c.out = out[:0]
	if c.envelope.member == nameMember || c.envelope.member == idMember {
		c.out = out
	}
	switch {
	case result == unfinished:
		return p.starveEnvelope()
	case result == tooDeep && !p.mayBeAnswer():
		return p.failTooDeep()
	case result != finished:
		return p.breakEnvelope()
	}
	value := c.out[gap(c.out):]
	c.out = c.out[:0]
	return p.takeMember(jsonx.Unquote(value))
}

func (p *Parser) takeMember(text string) bool {
	c := p.call
	switch c.envelope.member {
	case idMember:
		c.ID = text
	case argumentsMember:
		c.envelope.arguments = c.envelope.start
	case nameMember:
		if !p.name([]byte(text)) {
			return p.reject()
		}
		if c.envelope.arguments > 0 {
			p.pos = c.envelope.arguments
			return p.next(readJSONStart)
		}
	}
	if c.phase == ended {
		p.drop()
	}
	return p.next(readMember)
}

func (p *Parser) endEnvelope() bool {
	switch c := p.call; {
	case c.phase == ended:
		p.drop()
		return p.next(readAfterCall)
	case c.phase == named && !p.mayBeAnswer():
		return p.endEmpty()
	}
	return p.reject()
}

// breakEnvelope ends an envelope that does not go on as JSON. After its arguments that does no harm.
func (p *Parser) breakEnvelope() bool {
	c := p.call
	c.out = c.out[:0]
	if c.phase == ended {
		if p.end != cutOff {
			c.mended.add(MissingCloser)
			p.report()
		}
		c.envelope.open = false
		p.pos = p.retry
		return p.next(readAfterCall)
	}
	if c.phase == named && c.takesNothing() {
		switch p.endsHere() {
		case needMore:
			return p.starve("it has no arguments")
		case confirmed:
			c.envelope.open = false
			c.mended.add(MissingCloser)
			return p.endEmpty()
		}
	}
	return p.reject()
}

func (p *Parser) starveEnvelope() bool {
	if p.call.phase != ended || p.end == notEnded {
		return p.starve("it has no arguments")
	}
	if p.end == cutOff {
		p.pos += len(p.rest())
		p.drop()
	}
	return p.breakEnvelope()
}
