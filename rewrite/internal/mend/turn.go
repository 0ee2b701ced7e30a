// Package mend is where raw text and server-parsed entries meet. A Turn takes one choice's deltas and gives
// events in which ids, indices, order, arguments and the finish reason are right.
//
// Read turn.go for the flow, text.go and entries.go for the two sources of calls, fragments.go and surplus.go for a
// server's JSON, arguments.go, reshape.go and markup.go for mending by schema, check.go for what keeps a call
// back, and finish.go for the end of the turn.
package mend

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// The ways in which a turn fails, or is flawed. Their text never quotes the model.
var (
	ErrBrokenCall    = parsers.ErrBrokenCall
	ErrLimit         = parsers.ErrLimit
	ErrLostArguments = errors.New("the upstream sent a tool call's name and lost its arguments")
	ErrCutAnswer     = errors.New("the upstream cut the structured answer short")
	ErrNotForced     = errors.New("the model's answer is not a call to a tool that tool_choice allows")
	ErrMismatch      = errors.New("the arguments of the model's tool call do not fit the tool's schema")
	ErrUnknownTool   = errors.New("the model called a tool that the request does not offer")
	ErrEmptyTurn     = errors.New("the model's turn has neither text nor a tool call")
	ErrLoop          = errors.New("the model repeats a tool call, or blanks inside one")

	// ErrInterrupted is the broken call that is not the model's doing.
	ErrInterrupted = fmt.Errorf("%w: it was interrupted", ErrBrokenCall)

	errNoObject = fmt.Errorf("%w: its arguments are not one JSON object", ErrBrokenCall)
	errInvalid  = fmt.Errorf("%w: its arguments are not valid JSON", ErrBrokenCall)
)

// maxCalls bounds the calls of a turn, and with them the search for an entry's call.
const maxCalls = 4096

// Config is what the turns of one generation share.
type Config struct {
	parsers.Options // MaxHeld also limits one call

	Family *parsers.Family // nil reads no markup
	Counts *Counts
	Checks *[]schema.Result // turns add one for each call
	IDs    []string         // the conversation's call ids; turns add theirs

	WholeAnswer   bool   // one delta holds all, so the server's calls can wait until the turn is known to be sound
	WholeCalls    bool   // a call goes out only once it is complete
	OneCall       bool   // only the first call goes out
	ParserOff     bool   // the server should not parse calls
	LosesLastCall bool   // the server's stream may end a call before its arguments
	Raw           bool   // the text has come past the server's parsers, so its reasoning and framing are no fault
	SecondView    bool   // the text is raw, and the entries are what the server's parser made of it
	GuardJSON     bool   // the answer must be one whole JSON value
	Muted         Output // the client has had an earlier generation's
	Opaque        bool   // tool entries that could not be read have gone out as they came

	Hold          Hold
	Required      bool // tool_choice demands a call
	RefuseInvalid bool // an invalid call fails the turn
	EndsLoops     bool
	ClosesCutCall bool // the server's parser makes a cut call look whole
	LosesToEmpty  bool // its streaming parser may give {} for arguments that it has lost

	Records   bool   // turns keep their text for Prefix
	Continues string // the Prefix of an earlier turn, after which the text comes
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
	halted bool            // the turn failed at a call in the text, so what the same delta has after that is not said
	flaw   error           // see Flaw
	markup *markup         // the family's, once the server has parsed a call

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

	run      run
	blanks   blanks // at the end of the content
	answered bool   // the model has written text other than blanks, or an answer that toolmend does not read

	transcript []byte // all the content so far
	unrecorded bool   // the turn cannot be continued

	holding bool // complete calls go to gated, and others wait
	gated   queue
	out     queue  // the events of the current delta
	late    queue  // text that came inside a call that is going out
	given   Output // what has been in out

	hasRole    bool   // a delta has come
	finish     string // the upstream's reason, once it has given one
	resumed    bool   // the choice went on after its last finish reason
	ended      bool   // it is known whether the turn was cut
	atLimit    bool   // it ended at the token limit
	stopString string // the one that the upstream says it matched
}

// NewTurn begins a choice.
func NewTurn(c *Config) *Turn {
	t := &Turn{Config: c, holding: c.Hold == HoldAll}
	if c.Family != nil {
		t.parser = c.Family.NewParser(c.Options, (*sink)(t))
	}
	return t
}

// Delta takes the choice's next delta and fills in what it gives. That is valid until the turn's next call.
func (t *Turn) Delta(c *chat.Choice) error {
	t.out.reset()
	if !t.hasRole && t.Continues != "" {
		t.prime()
	}
	t.noteShape(c)
	t.feed(c)
	if len(c.Entries) > 0 && t.heedsEntries() {
		t.entries(c.Entries)
	}
	if t.next < len(t.calls) && !t.WholeAnswer {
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

// heedsEntries takes a second view only of a call that the family's parser has seen no trace of.
func (t *Turn) heedsEntries() bool {
	return !t.SecondView || t.serverCalls > 0 || t.Scope != parsers.NoCalls && !t.parser.SawCall()
}

// Rewrites reports whether deltas like this one go out rewritten however they are cut, if at all. That is not so
// for the server's entries, whose faults show in how they are cut.
func (t *Turn) Rewrites(c *chat.Choice) bool {
	return (t.SecondView || t.ParserOff && t.reading != nil) && (len(c.Entries) == 0 || !t.heedsEntries())
}

func (t *Turn) noteShape(c *chat.Choice) {
	switch {
	case !t.hasRole && !c.HasRole:
		t.Counts.Once(MissingFields)
	case t.hasRole && c.HasRole, c.Irregular:
		t.Counts.Once(ChunkShape)
	}
	t.hasRole = true
	for _, m := range c.DeltaExtra {
		t.answered = t.answered || len(m.Value) > 2 && !jsonx.IsNull(m.Value) && isAnswer(m.Key)
	}
}

// isAnswer reports whether a delta's field is an answer in itself.
func isAnswer(key []byte) bool {
	return string(key) == "refusal" || string(key) == "audio" || string(key) == "function_call"
}

func (t *Turn) fail(err error) {
	if t.err != nil {
		return
	}
	t.err = err
	if errors.Is(err, ErrLostArguments) || errors.Is(err, ErrBrokenCall) && !errors.Is(err, ErrInterrupted) {
		t.count(schema.InvalidJSON)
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
		complete := c.closed && !t.mayBeClosedUp(c)
		if t.err == nil && complete {
			t.admit(c)
		}
		if t.err == nil && t.ready(c, complete) {
			t.send(c, complete)
		}
		if t.err != nil || !complete && !c.cut {
			return
		}
		if complete {
			t.watchCalls(c)
		}
		t.end(c)
	}
}

// mayBeClosedUp reports whether a call that looks whole may yet turn out to be the last of a cut turn.
func (t *Turn) mayBeClosedUp(c *call) bool {
	last := c == t.calls[len(t.calls)-1] && !c.followed
	return t.ClosesCutCall && c.server != nil && last && !t.ended
}

// admit drops a complete call if its twin has gone out, and otherwise checks it.
func (t *Turn) admit(c *call) {
	for _, earlier := range t.calls[:t.next] {
		free := !c.started && !c.paired
		if free && c.mayBeTwin(earlier) && earlier.started && sameValue(earlier.args.text, c.args.text) {
			earlier.paired, c.paired, c.dropped = true, true, true
		}
	}
	if !c.dropped {
		t.check(c)
	}
}

// ready reports whether the first call in line has bytes to send now.
func (t *Turn) ready(c *call, complete bool) bool {
	switch {
	case c.dropped || c.args.err != nil:
		return false
	case complete:
		return !c.started || c.args.taken < len(c.args.text)
	case c.sure() <= c.args.taken:
		return false
	case c.started:
		return true
	}
	waits := t.WholeCalls || t.holding || c.cut
	return !waits && !slices.ContainsFunc(t.calls[:t.next], c.mayBeTwin)
}

// giveWay ends a call that only might go on, once a later call has arguments.
func (t *Turn) giveWay(c *call) {
	p := c.server
	mayBeWhole := p.name != "" && len(p.waiting) == 0 && (p.early || p.absent())
	if !mayBeWhole || !slices.ContainsFunc(t.calls[t.next+1:], (*call).speaks) {
		return
	}
	if !p.named {
		t.name(c)
	}
	switch {
	case p.absent() && !c.takesArguments():
		c.fillEmpty()
	case p.early && len(p.after) == 0 && (!p.emptyObject() || !c.needsArguments(t)):
		p.settle(false)
		c.pass()
	}
}

// outlet returns where the events of calls go.
func (t *Turn) outlet() *queue {
	if t.holding {
		return &t.gated
	}
	t.given |= Calls
	return &t.out
}

func (t *Turn) send(c *call, complete bool) {
	out, end := t.outlet(), c.sure()
	if complete {
		end = len(c.args.text)
	}
	if !c.started {
		c.started, c.Index = true, t.sent
		t.sent++
		t.assignID(c)
		out.add(event.Event{Kind: event.CallStart, Call: &c.Call})
	}
	out.addData(event.Arguments, c.args.take(end))
	if !complete {
		c.args.forget()
	}
}

func (t *Turn) end(c *call) {
	switch {
	case c.started && c.closed:
		t.outlet().add(event.Event{Kind: event.CallEnd})
	case c.started:
		t.outlet().add(event.Event{Kind: event.CallCut})
	}
	if t.Scope != parsers.LeakedCalls && c.server == nil { // no twin can follow
		c.args = arguments{tally: &c.tally}
	}
	t.out.takeFrom(&t.late)
}

// open returns the call that is going out, or nil.
func (t *Turn) open() *call {
	if t.next < len(t.calls) && t.calls[t.next].started {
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
func (t *Turn) InCall() bool {
	return slices.ContainsFunc(t.calls[t.next:], func(c *call) bool { return !c.closed })
}

// Sent is what the turn has given.
func (t *Turn) Sent() Output { return t.given }

// Held is the number of bytes that the turn holds.
func (t *Turn) Held() int {
	const callSize = 256
	n := len(t.late.data) + len(t.gated.data) + cap(t.transcript) + callSize*len(t.calls)
	if t.parser != nil {
		n += t.parser.Held()
	}
	for _, c := range t.calls {
		_, held := c.size()
		n += held
	}
	return n
}
