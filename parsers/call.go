package parsers

import (
	"bytes"
	"hash/maphash"
	"strings"

	"github.com/toolmend/toolmend/internal/schema"
)

// A call is the state of the call being read. Its buffers are reused for the turn's next call.
type call struct {
	progress
	out     []byte       // argument bytes that have not gone out
	sum     maphash.Hash // of the argument bytes before out
	late    []byte       // reasoning that the server sent in the middle of the call
	encoded encoded      // of arguments inside a JSON string
	literal literal      // reads arguments in brackets, an envelope's members, and raw values that may be literals
	value   value        // the open raw value
	levels  []level      // the open objects and arrays of a tag format
	element *schema.Node // the schema of the element just opened, in a nested format

	marking marking // of the opener, which the calls of one list share
	list    bool    // the call is an element of a list
	fenced  bool    // a code fence is open around the JSON
	gap     byte    // the blank before pos, or 0
}

// progress is the part of a call that starts from zero each time.
type progress struct {
	Call
	tool             *schema.Tool // nil if the name is not declared
	phase            phase        // only ever rises
	envelope         envelope     // zero if the name is in a header
	cause            string       // why the call is broken
	mended, reported mendings     // what has been put right, and what of it the sink knows
	oneWord          bool         // the header is only a word after the wrapper, which prose can look like
}

type phase uint8

const (
	unnamed phase = iota
	named
	begun // its name and first argument byte are read
	sent  // the sink has had CallStart
	ended
)

// marking says how sure the markers make it that a call is meant.
type marking uint8

const (
	bare      marking = iota // no markers
	foreign                  // another dialect's markers
	unwrapped                // a header without its wrapper
	full
)

// inCall reports whether a call has begun for good and is not over.
func (p *Parser) inCall() bool {
	return p.call != nil && (p.call.phase == begun || p.call.phase == sent) && p.trial.kind == noTrial
}

// openCall begins to read the markup that t opens.
func (p *Parser) openCall(t token) bool {
	if p.trial.kind == noTrial && !p.trial.passed {
		p.beginTrial(p.doubt(t.role))
	}
	p.sawCall = true
	if p.call == nil {
		p.call = new(call)
	}
	c := p.call
	c.progress, c.out, c.list, c.fenced, c.marking = progress{}, c.out[:0], false, false, full
	p.takeToken(t)
	p.retry = p.pos
	switch {
	case t.role&(unmarked|unmarkedName) != 0:
		c.marking = bare
	case t.slip:
		c.marking = foreign
	case t.role == header && !p.wrapped && len(p.family.markers[section]) > 0:
		c.marking = unwrapped
	}
	if t.role == header {
		return p.takeHeader(t)
	}
	return p.next(readHeader)
}

// takeToken moves past a marker inside a call, and notes if it is a slip.
func (p *Parser) takeToken(t token) {
	if t.slip {
		p.call.mended.add(TagSlip)
	}
	p.take(t.size)
}

// take moves past a marker inside a call.
func (p *Parser) take(size int) {
	p.pos += size
	p.call.gap = 0
}

// callToken returns the marker at pos.
func (p *Parser) callToken(roles role) token {
	return p.family.inCall.match(p.rest(), roles, p.final())
}

// jsonFences stand before JSON in any family's call.
var jsonFences = newTable(spelling{bodyOpen: {"```json^ {", "```json^ [", "```^ {", "```^ [", "json^ {"}}, bodyOpen)

// takeFence moves past one of jsonFences.
func (p *Parser) takeFence(t token) bool {
	p.call.fenced = p.rest()[0] == '`'
	p.call.mended.add(AlmostJSON)
	p.take(t.size)
	return true
}

// readHeader reads what follows a wrapper: a header, a JSON envelope, or a list of either.
func readHeader(p *Parser) bool {
	c, rest := p.call, p.skipBlanks()
	if len(rest) == 0 {
		return p.starve("it has no name")
	}
	t := jsonFences.match(rest, bodyOpen, p.final())
	isEnvelope := c.marking == bare && rest[0] == '{'
	if !isEnvelope && (t.role == 0 || p.opts.Tools.Find("json") != nil) {
		t = p.callToken(section | header | innerHeader)
	}
	switch {
	case t.role == partial:
		return p.starve("it has no name")
	case t.role == bodyOpen:
		return p.takeFence(t)
	case t.role == section:
		p.takeToken(t) // a wrapper inside a wrapper, or one that is doubled
		return true
	case t.role == 0 && rest[0] == '{':
		p.take(1)
		c.envelope.open = true
		return p.next(readMember)
	case t.role == 0 && rest[0] == '[' && !c.list:
		p.take(1)
		c.list = true
		return true
	case t.role == 0:
		return p.reject()
	}
	return p.takeInnerHeader(t)
}

// takeInnerHeader takes the header that follows a wrapper.
func (p *Parser) takeInnerHeader(t token) bool {
	c := p.call
	c.oneWord = t.role == innerHeader && !c.list
	if c.marking == full && (t.slip || c.oneWord && c.gap == ' ') {
		c.marking = unwrapped // as in "between <tool_call> and </tool_call>"
	}
	if n := p.nameBeforeKey(t); n > 0 {
		switch p.family.inCall.match(p.rest()[n:], argument, p.final()).role {
		case partial:
			return p.starve("it has no arguments")
		case argument:
			t.name, t.size, t.slip = t.name[:n], n, true
		}
	}
	p.takeToken(t)
	return p.takeHeader(t)
}

// nameBeforeKey measures the tool's name in a header of one word that runs on into one of that tool's keys, if
// exactly one tool fits. Otherwise it returns 0.
func (p *Parser) nameBeforeKey(t token) (size int) {
	if t.size != len(t.name) || !p.family.tagged || p.opts.Tools.Find(string(t.name)) != nil {
		return 0
	}
	for _, tool := range p.opts.Tools.All() {
		if key, ok := bytes.CutPrefix(t.name, []byte(tool.Name)); ok && tool.Parameters.Declares(key) {
			if size > 0 {
				return 0
			}
			size = len(tool.Name)
		}
	}
	return size
}

func (p *Parser) takeHeader(t token) bool {
	p.call.ID = string(t.detail)
	if !p.name(p.family.unescaped(t.name)) {
		return p.reject()
	}
	return p.next(readBody)
}

// name gives the call its name, and reports whether markup with that name is a call.
func (p *Parser) name(written []byte) bool {
	c := p.call
	c.Name = string(bytes.TrimSpace(written))
	c.tool = p.opts.Tools.Find(c.Name)
	if p.family.rename != nil && !c.envelope.open {
		p.family.rename(c, p.opts.Tools)
	}
	if c.tool != nil {
		if c.Name != c.tool.Name {
			c.mended.add(MendedName)
		}
		c.Name = c.tool.Name
	} else if c.marking != full || !p.takesAnyName() || !mayBeName(c.Name) {
		return false
	}
	c.phase = named
	return true
}

func (p *Parser) takesAnyName() bool {
	return p.opts.Scope >= AllCalls || p.opts.Scope == LeakedCalls && p.opts.AnyName
}

// mayBeName reports whether a word can name a tool that is not declared. "function" is the type that stands before a name.
func mayBeName(name string) bool { return name != "function" && strings.ContainsFunc(name, isNameRune) }

func isNameRune(r rune) bool { return r < 0x80 && isAlphanumeric(byte(r)) || r >= 0xC0 && r != '…' }

func (c *call) parameters() *schema.Node {
	if c.tool == nil {
		return nil
	}
	return c.tool.Parameters
}

// readBody picks the reader of the arguments by what follows the header.
func readBody(p *Parser) bool {
	c, rest := p.call, p.skipBlanks()
	if len(rest) == 0 {
		return p.endWithoutBody()
	}
	if opens := p.family.brackets; strings.IndexByte(opens, rest[0]) >= 0 {
		c.literal.reset(notation{dialect: p.family.dialect, rawQuote: p.family.quote, eager: true, keywords: true})
		return p.next(readLiteral)
	}
	// As in "wrap it in <tool_call>name</tool_call>": only the format's own markers of arguments make that a call.
	mention := c.oneWord && c.tool == nil && p.quotes.spaced
	if (rest[0] == '{' || rest[0] == '"') && !mention {
		return p.next(readJSONStart)
	}
	roles := header | stray | noArguments | bodyOpen | bodyClose | argument | keyless | closers
	if c.takesNothing() {
		roles |= followsValue
	}
	t := p.callToken(roles)
	if t.role == 0 && !mention {
		t = jsonFences.match(rest, bodyOpen, p.final())
		if t.role == bodyOpen {
			return p.takeFence(t)
		}
	}
	switch {
	case t.role == partial:
		return p.starve("it has no arguments")
	case t.role == header && !c.takesNothing() && string(t.name) == c.Name:
		c.mended.add(TagSlip) // it is doubled
		p.take(t.size)
		return true
	case t.role == noArguments:
		p.takeToken(t)
		return p.endEmpty()
	case t.role&(stray|bodyOpen|bodyClose) != 0:
		p.takeToken(t)
		c.oneWord = false
		return true
	case t.role&(argument|keyless) != 0:
		c.levels = append(c.levels[:0], level{node: c.parameters(), closer: '}'})
		c.out = append(c.out, '{')
		return p.next(p.family.arguments)
	case t.role&closers != 0 && !mention && !p.family.needsParentheses():
		return p.endEmpty()
	case t.role != 0 && c.takesNothing():
		return p.endEmpty()
	}
	return p.reject()
}

// takesNothing reports whether the header alone is the whole call.
func (c *call) takesNothing() bool {
	return c.marking == full && c.tool != nil && !c.tool.Parameters.HasProperties()
}

func (p *Parser) endWithoutBody() bool {
	if p.final() && p.call.takesNothing() {
		return p.endEmpty()
	}
	return p.starve("it has no arguments")
}

func (p *Parser) endEmpty() bool {
	p.call.out = append(p.call.out, "{}"...)
	return p.endCall()
}

// begin says that the markup is a call, so that the input up to pos need not be kept.
func (p *Parser) begin() {
	if c := p.call; c.phase < begun {
		c.phase, c.InReasoning = begun, p.reasoning
		c.sum.SetSeed(keySeed)
		p.wrapped = p.wrapped || c.marking == full && len(p.family.markers[sectionClose]) > 0
	}
	p.release(p.pos)
}

// release gives up the input before end, once the call is certain.
func (p *Parser) release(end int) {
	if p.inCall() {
		p.from = end
	}
}

func (p *Parser) sendArguments() {
	c := p.call
	if len(c.out) == 0 || c.phase < begun {
		return
	}
	if p.trial.kind == noTrial {
		if c.phase == begun {
			c.phase = sent
			p.sink.CallStart(c.Call)
		}
		p.sink.Arguments(c.out)
	}
	_, _ = c.sum.Write(c.out)
	c.out = emptied(c.out)
}

// emptied returns b for reuse, unless it is large.
func emptied(b []byte) []byte {
	if cap(b) > maxIdle {
		return nil
	}
	return b[:0]
}

// endCall sends a call whose arguments are whole.
func (p *Parser) endCall() bool {
	c := p.call
	p.begin()
	p.sendArguments()
	c.phase = ended
	p.drop()
	if p.trial.kind == noTrial {
		p.report()
		p.sink.CallEnd()
		p.called, p.opening, p.quotes, p.declined = true, p.opening && c.marking == bare, quotes{}, false
		p.sendLate()
	} else {
		p.trial.found = true
		if p.trial.kind == fenced {
			p.quotes.word('>')
		}
	}
	if c.envelope.open {
		return p.next(readMember)
	}
	return p.next(readAfterCall)
}

func (p *Parser) sendLate() {
	if late := p.call.late; len(late) > 0 {
		p.call.late = nil
		p.sink.Reasoning(late)
	}
}
