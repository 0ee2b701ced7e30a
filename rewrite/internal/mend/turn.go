// Package mend is where raw text and server-parsed entries meet. A Turn takes one choice's deltas and gives
// events in which ids, indices, order, arguments and the finish reason are right.
//
// Read turn.go for the flow, text.go and entries.go for the two sources of calls, fragments.go and arguments.go
// for a call's JSON, and finish.go for the end of the turn.
package mend

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// The ways in which a turn fails. Their text never quotes the model.
var (
	ErrBrokenCall    = parsers.ErrBrokenCall
	ErrLimit         = parsers.ErrLimit
	ErrLostArguments = errors.New("the upstream sent a tool call's name and lost its arguments")
	ErrCutAnswer     = errors.New("the upstream cut the structured answer short")
	ErrNotForced     = errors.New("the model's answer is not a call to a tool that tool_choice allows")

	errInvalid = fmt.Errorf("%w: its arguments are not valid JSON", ErrBrokenCall)
)

// maxCalls bounds the calls of a turn, and with them the search for an entry's call.
const maxCalls = 4096

// Config is what the turns of one generation share.
type Config struct {
	parsers.Options // MaxHeld also limits one call

	Family *parsers.Family // nil reads no markup
	Counts *Counts
	IDs    []string // the conversation's call ids; turns add theirs

	WholeAnswer   bool   // one delta holds all, so the server's calls can wait until the turn is known to be sound
	WholeCalls    bool   // a call goes out only once it is complete
	OneCall       bool   // only the first call goes out
	ParserOff     bool   // the server should not parse calls
	LosesLastCall bool   // the server's stream may end a call before its arguments
	GuardJSON     bool   // the answer must be one whole JSON value
	Muted         Output // the client has had an earlier generation's
	Opaque        bool   // tool entries that could not be read have gone out as they came
}

// An Output is a set of the kinds of thing that a turn gives.
type Output uint8

// The kinds of output.
const (
	Begun Output = 1 << iota // a choice has appeared, whether or not the client has got any of it
	Reasoning
	Text // other than blanks
	Calls
	Anything = Begun | Reasoning | Text | Calls
)

// A Turn mends one choice.
type Turn struct {
	*Config
	parser *parsers.Parser // nil if there is no family
	err    error           // the first failure; no call goes out after it

	content, reasoning jsonx.Decoder // unescape the deltas, between which an escape may be cut
	text, thought      []byte        // the current delta's, unescaped
	fragment           []byte        // the current entry's arguments, unescaped
	flow               flow
	answer             answer

	calls       []*call // in the order in which they began
	next        int     // the first call that has not ended
	sent        int     // calls that have gone out
	serverCalls int     // calls that the server has parsed
	reading     *call   // the call that the parser is in

	out   queue  // the events of the current delta
	late  queue  // text that came inside a call that is going out
	given Output // what has been in out

	hasRole    bool   // a delta has come
	finish     string // the upstream's reason, once it has given one
	resumed    bool   // the choice went on after its last finish reason
	stopString string // the one that the upstream says it matched
}

// NewTurn begins a choice.
func NewTurn(c *Config) *Turn {
	t := &Turn{Config: c}
	if c.Family != nil {
		t.parser = c.Family.NewParser(c.Options, (*sink)(t))
	}
	return t
}

// Delta takes the choice's next delta and fills in what it gives. That is valid until the turn's next call.
func (t *Turn) Delta(c *chat.Choice) error {
	t.out.reset()
	t.noteShape(c)
	t.feed(c)
	if len(c.Entries) > 0 {
		t.entries(c.Entries)
	}
	if t.InCall() && !t.WholeAnswer {
		t.advance()
	}
	if c.Finish != nil {
		t.noteFinish(c)
	} else if t.finish != "" && !c.Empty() {
		t.resumed = true
	}
	c.Events = t.out.events
	return t.err
}

func (t *Turn) noteShape(c *chat.Choice) {
	switch {
	case !t.hasRole && !c.HasRole:
		t.Counts.Once(MissingFields)
	case t.hasRole && c.HasRole, c.Irregular:
		t.Counts.Once(ChunkShape)
	}
	t.hasRole = true
}

func (t *Turn) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *Turn) checkSize(held int) {
	if t.MaxHeld > 0 && held > t.MaxHeld {
		t.fail(fmt.Errorf("%w: it is larger than %d bytes (TOOLMEND_MAX_CALL_BYTES)", ErrLimit, t.MaxHeld))
	}
}

func (t *Turn) newCall() *call {
	if len(t.calls) == maxCalls {
		t.fail(fmt.Errorf("%w: the turn has more than %d calls", ErrLimit, maxCalls))
	}
	c := &call{tally: tally{counts: t.Counts}, dropped: t.OneCall && len(t.calls) > 0}
	c.args.tally = &c.tally
	if c.dropped {
		c.tally.note(ExtraCall)
	}
	t.calls = append(t.calls, c)
	return c
}

// advance sends what can go out of the calls: one at a time, in the order in which they began.
func (t *Turn) advance() {
	for ; t.next < len(t.calls); t.next++ {
		c := t.calls[t.next]
		if errors.Is(c.args.err, ErrLimit) {
			t.fail(c.args.err)
		}
		if c.server != nil && !c.closed {
			t.giveWay(c)
		}
		if t.err == nil && t.ready(c) {
			t.send(c)
		}
		if t.err != nil || !c.closed && !c.cut {
			return
		}
		t.end(c)
	}
}

// ready reports whether the first call in line has bytes to send now.
func (t *Turn) ready(c *call) bool {
	switch {
	case c.dropped || c.args.err != nil || len(c.args.out) == 0:
		return false
	case c.started:
		return true
	case !c.closed:
		return !t.WholeCalls && !c.cut && !slices.ContainsFunc(t.calls[:t.next], c.mayBeTwin)
	}
	for _, earlier := range t.calls[:t.next] {
		if c.mayBeTwin(earlier) && earlier.started && sameValue(earlier.mended(), c.args.out) {
			earlier.paired, c.paired = true, true
			return false
		}
	}
	return true
}

// giveWay ends a call that only might go on, once a later call has arguments.
func (t *Turn) giveWay(c *call) {
	p := c.server
	mayBeWhole := p.name != "" && len(p.waiting) == 0 && (p.early || p.absent())
	if !mayBeWhole || !slices.ContainsFunc(t.calls[t.next+1:], (*call).speaks) {
		return
	}
	if !p.named {
		c.name(t.Tools)
	}
	switch {
	case p.absent() && !c.takesArguments():
		c.fillEmpty()
	case p.early && len(p.after) == 0 && (!p.emptyObject() || !c.needsArguments(t)):
		p.settle(false)
		c.pass()
	}
}

func (t *Turn) send(c *call) {
	if !c.started {
		c.started, c.Index = true, t.sent
		t.sent++
		t.given |= Calls
		t.assignID(c)
		t.out.add(event.Event{Kind: event.CallStart, Call: &c.Call})
	}
	t.out.addData(event.Arguments, c.args.out)
	c.args.out = jsonx.Reuse(c.args.out)
}

func (t *Turn) end(c *call) {
	switch {
	case c.started && c.closed:
		t.out.add(event.Event{Kind: event.CallEnd})
	case c.started:
		t.out.add(event.Event{Kind: event.CallCut})
	}
	c.args.out = nil
	t.out.takeFrom(&t.late)
}

// open returns the call that is going out, or nil.
func (t *Turn) open() *call {
	if t.InCall() && t.calls[t.next].started {
		return t.calls[t.next]
	}
	return nil
}

// assignID keeps the upstream's id if the conversation does not have it yet.
func (t *Turn) assignID(c *call) {
	if c.ID != "" && slices.Contains(t.IDs, c.ID) {
		c.tally.note(ReusedID)
	}
	for n := len(t.IDs); c.ID == "" || slices.Contains(t.IDs, c.ID); n++ {
		c.ID = ""
		if t.Family != nil {
			c.ID = t.Family.CallID(c.Name, n)
		}
		if c.ID == "" {
			c.ID = "call_" + rand.Text()[:24]
		}
	}
	t.IDs = append(t.IDs, c.ID)
}

// InCall reports whether a call is under way.
func (t *Turn) InCall() bool { return t.next < len(t.calls) }

// Sent is what the turn has given.
func (t *Turn) Sent() Output { return t.given }

// Held is the number of bytes that the turn holds.
func (t *Turn) Held() int {
	n := len(t.late.data)
	if t.parser != nil {
		n += t.parser.Held()
	}
	for _, c := range t.calls {
		_, held := c.size()
		n += held
	}
	return n
}
