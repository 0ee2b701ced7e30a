package main

import (
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/naive"
)

// A verdict is what a client ends up with, from best to worst.
type verdict int

const (
	right     verdict = iota
	textWrong         // the right calls, but other text, reasoning, finish reason or ids
	raised            // an error, or arguments that are not JSON
	lost              // no error, and a call is missing
	wrong             // no error, and a well-formed call that the model did not write
	verdicts
)

func (v verdict) String() string {
	return [...]string{"right", "text wrong", "error", "lost", "silently wrong"}[v]
}

// An answer is what the client was given.
type answer struct {
	naive.Turn
	err error // what it raised
}

func (c textCase) judge(got answer) verdict {
	if got.err != nil {
		return raised
	}
	calls := got.Calls
	// A live stream has already sent the start of a call that is cut.
	if n := len(calls); got.Finish == "length" && n > 0 && !wellFormed(calls[n-1]) {
		calls = calls[:n-1]
	}
	rest, broken := c.Want.Calls, false
	for _, call := range calls {
		i := slices.IndexFunc(rest, func(w wantedCall) bool { return w.is(call) })
		switch {
		case i >= 0:
			rest = rest[i+1:]
		case wellFormed(call):
			return wrong
		default:
			broken = true
		}
	}
	switch {
	case broken:
		return raised
	case c.isCut():
		return right
	case len(calls) < len(c.Want.Calls):
		return lost
	case got.Finish != c.Want.Finish || !c.freshIDs(calls):
		return textWrong
	case !sameWords(got.Text, c.Want.Content) || !sameWords(got.Reasoning, c.Want.Reasoning):
		return textWrong
	}
	return right
}

// passes reports whether toolmend did its job, given the verdict on the server alone. Of a cut
// it is only asked that no wrong call arrives, and that toolmend adds no error.
func (c textCase) passes(v, alone verdict) bool {
	return v == right || c.isCut() && v == raised && alone != right
}

func wellFormed(call naive.Call) bool { return gjson.Valid(call.Arguments) }

func (w wantedCall) is(call naive.Call) bool {
	return call.Name == w.Name && wellFormed(call) && sameJSON(gjson.Parse(call.Arguments), gjson.ParseBytes(w.Arguments))
}

// freshIDs reports whether each call has an id that nothing else in the conversation has.
func (c textCase) freshIDs(calls []naive.Call) bool {
	used := map[string]bool{"": true}
	for _, id := range gjson.GetBytes(c.Request, "messages.#.tool_calls.#.id|@flatten").Array() {
		used[id.Str] = true
	}
	for _, call := range calls {
		if used[call.ID] {
			return false
		}
		used[call.ID] = true
	}
	return true
}

// sameWords ignores blanks but as separators: servers and families differ in those around markup.
func sameWords(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }

// sameJSON compares values, and numbers to their last digit.
func sameJSON(a, b gjson.Result) bool {
	switch {
	case a.IsObject():
		return b.IsObject() && maps.EqualFunc(a.Map(), b.Map(), sameJSON)
	case a.IsArray():
		return b.IsArray() && slices.EqualFunc(a.Array(), b.Array(), sameJSON)
	case a.Type == gjson.Number && a.Raw != b.Raw:
		x, okX := new(big.Rat).SetString(strings.TrimSpace(a.Raw))
		y, okY := new(big.Rat).SetString(strings.TrimSpace(b.Raw))
		return okX && okY && x.Cmp(y) == 0
	}
	return a.Type == b.Type && a.Str == b.Str
}
