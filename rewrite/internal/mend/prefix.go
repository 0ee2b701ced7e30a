package mend

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/toolmend/toolmend/internal/schema"
)

const (
	maxTranscript = 1 << 20
	maxCuts       = 16 // the places that are tried for the end of a prefix
)

// record keeps the model's text for Prefix, while the turn could be continued.
func (t *Turn) record(thought, text []byte) {
	t.unrecorded = t.unrecorded || len(thought) > 0 || t.given&Calls != 0 || len(t.transcript)+len(text) > maxTranscript
	if t.unrecorded {
		t.transcript = nil
	} else {
		t.transcript = append(t.transcript, text...)
	}
}

// Prefix returns what the model wrote before its first bad call, from which a server can generate the rest anew. It
// ends before an opener, where a grammar can begin, so good calls in the bad one's wrapper are not in it. It is ""
// if there is no such place outside reasoning.
func (t *Turn) Prefix() string {
	if len(t.transcript) == 0 {
		return ""
	}
	l := t.Family.Layout("\x00", 0)
	opener, _, _ := strings.Cut(cmp.Or(l.Open, l.Before), "\x00")
	text := t.transcript
	for range maxCuts {
		at := bytes.LastIndex(text, []byte(strings.TrimSpace(opener)))
		if at <= 0 || at == len(text) {
			break
		}
		text = text[:at]
		if t.sound(text) {
			return string(text)
		}
	}
	return ""
}

// sound reports whether all calls in a text are good, and it ends outside them and outside reasoning.
func (t *Turn) sound(text []byte) bool {
	c := Config{Options: t.Options, Family: t.Family, Counts: new(Counts), Checks: new([]schema.Result), Hold: HoldAll}
	trial := NewTurn(&c)
	trial.parse(nil, text)
	before := trial.flow.contentOut
	trial.parse(nil, []byte("\nEnd")) // comes out as text only outside reasoning
	_, err := trial.End(Ending{})
	return err == nil && !errors.Is(trial.flaw, ErrMismatch) && !errors.Is(trial.flaw, ErrUnknownTool) && trial.flow.contentOut > before
}

// prime reads the prefix that the generation continues. Its calls are made again, and nothing in it is said or
// counted again.
func (t *Turn) prime() {
	muted, counts, checks := t.Muted, t.Counts, t.Checks
	t.Muted, t.Counts, t.Checks = Reasoning|Text, new(Counts), new([]schema.Result)
	t.parse(nil, []byte(t.Continues))
	t.Muted, t.Counts, t.Checks = muted, counts, checks
}
