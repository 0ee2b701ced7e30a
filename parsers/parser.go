// Package parsers turns a model's raw text into reasoning, text and tool calls.
//
// A family is data: a file in formats/ (file.go, family.go, catalog.go) that lists its markers by role (pattern.go,
// marker.go, table.go) and names the engine that reads its arguments. One Parser serves them all.
// It moves through states, each a function that reads on or says that it needs more input, and
// its results never depend on where the input was cut. Markup stays in the input until it is certain, so that
// markup which turns out to be text is simply read again.
//
// Read text.go for what lies between calls and framing.go for the markers around reasoning and the turn; call.go for a
// call's header, series.go for what follows its arguments, and ending.go for calls that end early; quote.go and trial.go for calls that may be quoted or rehearsed.
// Arguments are read by json.go and envelope.go (over literal.go), and by tags.go and nested.go (over value.go, inner.go and typing.go).
package parsers

import (
	"errors"
	"fmt"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
)

// A Sink receives what a Parser has decided, in the order of the text. Byte slices are valid only during the
// call, are never empty, and end between characters if the input did.
type Sink interface {
	Reasoning(text []byte)
	Text(text []byte)
	// CallStart begins a call. Arguments follows at once, and no text comes before CallEnd.
	CallStart(call Call)
	// Arguments gives the next bytes of the call's JSON object.
	Arguments(json []byte)
	// CallEnd says that the arguments are one valid JSON object. A call that is cut or broken never gets it,
	// and its arguments so far are never valid JSON.
	CallEnd()
}

// A Call is what is known of a call when it begins.
type Call struct {
	Name        string // the declared name if the written one means one, else as written, without blanks around it
	ID          string // the model's own id, if it wrote one before the arguments
	InReasoning bool   // written before the reasoning was closed
}

// Scope says which markup makes a call.
type Scope uint8

// The scopes.
const (
	NoCalls     Scope = iota // no tools, or tool_choice "none": call markup is text
	LeakedCalls              // the server has a parser: only marked calls to declared tools, which end the turn
	AllCalls                 // raw text: also unmarked calls, and fully marked calls to unknown tools
	ForcedCalls              // AllCalls, and in every family the answer may be a JSON call object or a list of them
)

// Tools are the functions that a request lets the model call. They are not safe for concurrent use.
type Tools = schema.Tools

// NewTools reads the "tools" array of a chat request. Text that is not JSON declares none.
func NewTools[T string | []byte](json T) *Tools {
	if !jsonx.Valid([]byte(json)) {
		return nil
	}
	return schema.NewTools(json)
}

// Options describe one turn.
type Options struct {
	Tools       *Tools
	Scope       Scope
	InReasoning bool // the prompt has opened reasoning, so Feed begins inside it
	Structured  bool // the request asks for JSON output
	Prose       bool // nothing in the request calls for markup, so only a line of its own opens reasoning, and until then a last token is text
	AnyName     bool // under LeakedCalls too, a fully marked call to an unknown tool is a call
	MaxHeld     int  // most bytes to hold undecided; 0 is no limit
}

// Stop says how the model's turn ended.
type Stop uint8

// The stops.
const (
	Normal Stop = iota // the model ended it
	Cut                // the token limit, a stop string or a failure ended it
)

// The errors of a Parser. After one, it ignores further input. Their text never quotes the model.
var (
	ErrBrokenCall = errors.New("the model's tool call is malformed")
	ErrLimit      = errors.New("the model's tool call is past a limit")
)

// A Parser reads one turn. Its results do not depend on how the text is cut.
type Parser struct {
	family *Family
	sink   Sink
	opts   Options
	state  state // reads on at pos
	err    error // once set, input is ignored

	// Positions count from the start of the turn, and base <= from <= pos.
	in    []byte // the input from base on: buf, or during a Feed the caller's own slice
	buf   []byte // the undecided input, between Feeds
	base  int    // the position of in[0]
	from  int    // everything before it has gone out or was markup
	pos   int    // the next byte to read
	retry int    // where to read on if the markup after it turns out to be text
	end   ending // notEnded but while the parser is drained

	reread int // how many bytes have been read again
	quiet  int // openers before it are text, because too much has been read again

	quotes    quotes // those that are open at from
	reasoning bool   // text goes out as reasoning
	split     bool   // the input is the server's reasoning field
	served    bool   // the server has shown that it parses: it split off reasoning or a call
	fresh     bool   // only blanks have come since the last markup, or since the start
	opening   bool   // the answer has had no text and no marked call
	marked    bool   // some markup has been dropped
	answer    bool   // the text is a JSON answer
	called    bool   // a call has been made
	declined  bool   // an opener has gone out as text, in this stretch of text or reasoning
	sawCall   bool   // a call's opener has been met
	wrapped   bool   // a wrapper is open

	trial trial // of the markup from `from` on
	call  *call // allocated at the first opener
}

// A state reads from pos. It returns false if it needs more input, which at the end of the turn only a state that holds nothing may do.
type state func(*Parser) bool

// An ending says why no input follows for now.
type ending uint8

const (
	notEnded     ending = iota
	stopped             // the model ended the turn
	cutOff              // something else ended the turn
	reasoningEnd        // the server's reasoning gives way to its content
	interrupted         // the server's reasoning comes next
	callFollows         // a call that the server parsed comes next
)

// maxIdle is the largest buffer that a parser keeps for reuse.
const maxIdle = 4 << 10

// NewParser returns a parser of the family's format.
func (f *Family) NewParser(o Options, sink Sink) *Parser {
	f.tables.Do(f.buildTables)
	return &Parser{family: f, sink: sink, opts: o, state: readText, reasoning: o.InReasoning, fresh: true, opening: true}
}

// Feed reads the next piece of the server's content. It does not keep text.
func (p *Parser) Feed(text []byte) error {
	if p.split && len(text) > 0 {
		if !p.inCall() {
			p.drain(reasoningEnd)
		}
		p.split = false
		if p.trial.kind == noTrial {
			p.enter(false)
		}
	}
	return p.read(text)
}

// FeedReasoning reads a piece of text that the server has already split off as reasoning. Content that
// follows it is outside reasoning, whatever the options say.
func (p *Parser) FeedReasoning(text []byte) error {
	if !p.split && len(text) > 0 && p.err == nil {
		if p.inCall() {
			p.call.late = append(p.call.late, text...)
			p.checkHeld(p.Held())
			return p.err
		}
		p.drain(interrupted)
		p.split, p.served = true, true
		p.enter(true)
	}
	return p.read(text)
}

// ServerCall says that a call which the server parsed comes here in the text. What is held and is no whole
// call in the content goes out as text or reasoning, and closers that follow are left over from that call.
func (p *Parser) ServerCall() {
	p.drain(callFollows)
	p.trial.passed = false
	p.split, p.served, p.called, p.opening = false, true, true, false
	p.enter(false)
}

// End flushes what is held.
func (p *Parser) End(stop Stop) error {
	if stop == Cut {
		p.drain(cutOff)
	} else {
		p.drain(stopped)
	}
	p.call, p.state = nil, readText
	return p.err
}

// SawCall reports whether a call's opener has been met in this turn, whatever has become of it.
func (p *Parser) SawCall() bool { return p.sawCall }

// Held is the number of bytes that the parser holds.
func (p *Parser) Held() int {
	if c := p.call; c != nil {
		return len(p.buf) + len(c.out) + len(c.late) + len(c.literal.word) + len(c.value.typed)
	}
	return len(p.buf)
}

func (p *Parser) drain(e ending) {
	if p.err == nil {
		p.in, p.end = p.buf, e
		p.run()
		p.end = notEnded
	}
}

func (p *Parser) read(text []byte) error {
	if p.err != nil || len(text) == 0 {
		return p.err
	}
	p.in = text
	if len(p.buf) > 0 {
		p.buf = append(p.buf, text...)
		p.in = p.buf
	}
	p.run()
	return p.err
}

// run reads as far as it can, and keeps the input that is still undecided.
func (p *Parser) run() {
	for p.err == nil && p.state(p) {
		p.checkHeld(p.pos - p.from)
	}
	if p.call != nil {
		p.sendArguments()
	}
	p.keep(p.in[p.from-p.base:])
	p.in, p.base = nil, p.from
	p.checkHeld(p.Held())
}

// keep makes the undecided input the buffer.
func (p *Parser) keep(rest []byte) {
	switch {
	case p.err != nil:
		p.buf, p.call = nil, nil
	case len(rest) == len(p.buf) && p.from == p.base:
		return
	case cap(p.buf) > maxIdle && len(rest) < cap(p.buf)/4:
		p.buf = append([]byte(nil), rest...)
	case len(rest) == 0:
		p.buf = p.buf[:0]
	default:
		p.buf = append(p.buf[:0], rest...)
	}
}

func (p *Parser) checkHeld(n int) {
	if n > p.opts.MaxHeld && p.opts.MaxHeld > 0 && p.err == nil {
		p.err = errTooLong(p.opts.MaxHeld)
	}
}

func errTooLong(limit int) error {
	return fmt.Errorf("%w: more than %d bytes are undecided", ErrLimit, limit)
}

var errTooDeep = fmt.Errorf("%w: the arguments nest deeper than %d levels", ErrLimit, jsonx.MaxDepth)

// rest is the unread input.
func (p *Parser) rest() []byte { return p.in[p.pos-p.base:] }

func (p *Parser) between(start, end int) []byte { return p.in[start-p.base : end-p.base] }

// skipBlanks moves past blanks and returns the unread input.
func (p *Parser) skipBlanks() []byte {
	rest, n := p.rest(), 0
	for n < len(rest) && jsonx.IsBlank(rest[n]) {
		n++
	}
	p.pos += n
	if n > 0 && p.call != nil {
		p.call.gap = rest[n-1]
	}
	return rest[n:]
}

// final reports whether the model wrote nothing after the input. After a cut it would have.
func (p *Parser) final() bool { return p.end != notEnded && p.end != cutOff }

// next makes s the state, and is what a state returns after it has read something.
func (p *Parser) next(s state) bool {
	p.state = s
	return true
}
