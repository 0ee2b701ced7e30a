package mend

import (
	"hash/maphash"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A Hold says from when a turn keeps its calls back, so that it can be asked again.
type Hold uint8

// The holds.
const (
	HoldNone    Hold = iota
	HoldInvalid      // from an invalid call on, if it is the first
	HoldAll
)

// What makes a loop.
const (
	loopCalls  = 16
	loopBlanks = 8 << 10
)

func mismatches(tool *schema.Tool, arguments []byte) bool {
	return tool.Check(arguments) == schema.Mismatch
}

func (t *Turn) result(c *call) schema.Result {
	if t.Tools == nil || c.Custom || c.args.forgot && c.tool != nil {
		return schema.Unchecked
	}
	if c.tool == nil {
		return schema.UnknownTool
	}
	return c.tool.Check(c.args.text)
}

func (t *Turn) count(result schema.Result) { *t.Checks = append(*t.Checks, result) }

// check judges a complete call before its end goes out.
func (t *Turn) check(c *call) {
	result := t.result(c)
	t.count(result)
	flaw := ErrMismatch
	if result == schema.UnknownTool {
		flaw = ErrUnknownTool
	} else if result != schema.Mismatch {
		return
	}
	if t.RefuseInvalid {
		t.fail(flaw)
	}
	if t.flaw == nil {
		t.flaw = flaw
	}
	if t.Hold == HoldInvalid && t.sent == 0 {
		t.holding = true
	}
}

// Flaw returns why an ended turn is worth asking again although it could go out, or nil.
func (t *Turn) Flaw() error { return t.flaw }

// Calls is the number of calls that have gone out or are held.
func (t *Turn) Calls() int { return t.sent }

// CallsUnknownTool reports whether the model has tried a tool that it may not call.
func (t *Turn) CallsUnknownTool() bool {
	return slices.ContainsFunc(t.calls, func(c *call) bool { return c.tool == nil && c.Name != "" })
}

// Holding reports whether a call is being kept back.
func (t *Turn) Holding() bool { return t.holding && len(t.calls) > 0 }

// Release stops keeping calls back, and returns what has come of them so far.
func (t *Turn) Release() ([]event.Event, error) {
	t.out.reset()
	if t.err == nil {
		t.release()
		t.advance()
	}
	return t.out.events, t.err
}

func (t *Turn) release() {
	if len(t.gated.events) > 0 {
		t.given |= Calls
	}
	t.holding = false
	t.out.takeFrom(&t.gated)
}

// A run counts the equal calls at the end of a turn.
type run struct {
	sum   uint64 // of their name and arguments
	calls int
}

var runSeed = maphash.MakeSeed()

// watchCalls ends the turn if a complete call makes a loop.
func (t *Turn) watchCalls(c *call) {
	sum := maphash.String(runSeed, c.Name) + 3*maphash.Bytes(runSeed, c.args.text)
	if sum != t.run.sum || c.args.forgot {
		t.run = run{sum: sum}
	}
	t.run.calls++
	if t.run.calls == loopCalls && t.EndsLoops {
		t.fail(ErrLoop)
	}
}

// blanks counts the blanks at the end of a text that comes in pieces.
type blanks int

// read counts on through p. If a run reaches loopBlanks it stops there, and returns how much of p it has read.
func (b *blanks) read(p []byte) (n int, reached bool) {
	for i, c := range p {
		*b++
		if !jsonx.IsBlank(c) {
			*b = 0
		} else if *b == loopBlanks {
			return i + 1, true
		}
	}
	return len(p), false
}
