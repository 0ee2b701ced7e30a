package rewrite

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// A gate is what a session knows for holding calls back and asking for them again.
type gate struct {
	checks  []schema.Result // of each call of each generation
	due     time.Time       // when this generation's calls go out at the latest; zero unless some are held
	chunks  int             // of this generation
	wasted  int             // output tokens of the generations given up, or their chunks where usage is unknown
	kept    int             // how many of them a later generation has gone on from
	denied  bool            // the retry budget has kept the request from being asked again
	assured bool            // the budget had room when the attempt was planned, and it relies on that: see tradesGrammar
	owed    *Failure        // why a generation that made calls was given up
	reserve *reserve
}

// A reserve is a flawed turn that could have gone out. It does, if asking again brings nothing better.
type reserve struct {
	turn  *mend.Turn
	usage event.Usage
}

// checksTurn reports whether the request is of the kind that is asked again for a valid call.
func (s *Session) checksTurn() bool { return s.request.callable() && s.request.n == 1 }

func (s *Session) anotherCanFollow() bool {
	return s.checksTurn() && s.repeatable() && s.retries < s.plan.Route.Retries
}

// reask returns the remedy for one kind of bad turn. With forces, the next generation must make a call.
func reask(reason Reason, repair mend.Kind, forces bool) *remedy {
	return &remedy{
		suits: (*Session).checksTurn, barred: mend.Calls, reason: reason, repair: repair, budgeted: true,
		trigger: func(f *Failure) bool {
			return f.Reason == reason && f.cause != nil && !errors.Is(f.cause, mend.ErrInterrupted)
		},
		next: func(s *Session, a *attempt) {
			a.resumes, a.reasked = true, true
			a.forced = forces && !s.anyTurn((*mend.Turn).CallsUnknownTool)
			a.prefix = ""
			if reason == InvalidCall || reason == BrokenCall {
				s.notePrefix(a)
				s.gate.owed = s.failure
			}
		},
	}
}

// varySeed keeps a seeded request from getting the same bad turn again.
func (s *Session) varySeed(e *splice.Editor) {
	if seed, err := strconv.ParseInt(string(e.Value("seed")), 10, 64); err == nil && seed >= 0 && s.attempt.reasked {
		e.Set("seed", strconv.FormatInt(seed^int64(s.retries), 10))
	}
}

// configureGate completes the description of the generation that begins.
func (s *Session) configureGate(c *mend.Config) {
	r, route := s.request, s.plan.Route
	s.gate.due, s.gate.chunks = time.Time{}, 0
	c.Checks, c.Required, c.EndsLoops = &s.gate.checks, r.callable() && r.choice.required, s.checksTurn()
	c.RefuseInvalid = route.InvalidCalls == config.InvalidError
	c.ClosesCutCall = s.profile.Has(servers.ClosesCutCall)
	c.LosesToEmpty = !c.WholeAnswer && c.Family != nil && slices.Contains(s.profile.LosesToEmpty, c.Family.ID())
	c.Records, c.Continues = s.byRecipe() && s.plan.Findings.continues && s.anotherCanFollow(), s.raw.Prefix
	if s.defersFormat() {
		c.Muted |= mend.Text
	}
	mayAskAgain := s.anotherCanFollow() && (s.gate.assured || s.plan.Budget.allows())
	switch {
	case !mayAskAgain && s.gate.reserve == nil:
		c.Hold = mend.HoldNone
	case c.WholeAnswer, !r.stream, route.Arguments == config.ArgumentsAuto && route.Hold > 0:
		c.Hold = mend.HoldAll
	case route.Arguments == config.ArgumentsWhole && route.Hold > 0:
		c.Hold = mend.HoldInvalid
	}
}

// afterFrame takes the result of a frame that has been written.
func (s *Session) afterFrame(dst []byte, err error) []byte {
	g := &s.generation
	s.gate.chunks++
	switch {
	case errors.Is(err, mend.ErrLoop):
		return s.done(dst, nil)
	case err != nil:
		return s.cure(dst, turnFailure(err))
	}
	timed := g.config.Hold != mend.HoldNone && g.streamed && s.request.stream
	if timed && s.gate.due.IsZero() && s.anyTurn((*mend.Turn).Holding) {
		s.gate.due = time.Now().Add(s.plan.Route.Hold)
	}
	return dst
}

// Due returns when Tick has held calls to send, or the zero time. Write may change it.
func (s *Session) Due() time.Time {
	if s.state != Open || s.generation.settled {
		return time.Time{}
	}
	return s.gate.due
}

// Tick sends the calls that have been held until Due. From then on the turn's calls stream.
func (s *Session) Tick(dst []byte, now time.Time) []byte {
	if due := s.Due(); due.IsZero() || now.Before(due) {
		return dst
	}
	s.gate.due, s.generation.config.Hold = time.Time{}, mend.HoldNone
	for i, t := range s.generation.turns {
		if t == nil {
			continue
		}
		events, err := t.Release()
		dst = s.writer.Events(dst, i, events)
		if err != nil {
			return s.afterFrame(dst, err)
		}
	}
	return dst
}

// review decides on a generation whose turns have ended well. It returns the failure that a turn without calls is,
// or asks again for a flawed one, or else leaves the session open.
func (s *Session) review() *Failure {
	g := &s.generation
	if !s.checksTurn() || len(g.turns) != 1 {
		return nil
	}
	t, passedOn := g.turns[0], s.counts[mend.UnreadableFrame] > 0
	switch uncalled := t.Calls() == 0; {
	case uncalled && s.defersFormat():
		return Failf(FormatWithTools, "the model made no call, and could not be asked for the answer in its format")
	case uncalled && s.gate.owed != nil && t.Sent()&mend.Text == 0:
		return s.gate.owed
	case t.Flaw() == nil, uncalled && (passedOn || s.request.continues):
		return nil
	}
	s.gate.denied = s.gate.denied || t.Sent()&mend.Calls != 0 && s.anotherCanFollow() && !s.plan.Budget.allows()
	if s.tryRemedy(turnFailure(t.Flaw())) && (t.Calls() > 0 || s.gate.owed == nil) {
		t.Config = new(g.config) // the session's is about to be the next generation's
		s.gate.reserve = &reserve{turn: t, usage: g.usage}
	}
	return nil
}

// resume prepares for a generation that goes on from what the client has got, or will get, of this one.
func (s *Session) resume() {
	for _, t := range s.generation.turns {
		if t != nil && t.Sent()&mend.Text != 0 {
			s.attempt.muted |= mend.Reasoning | mend.Text
		} else if t != nil {
			s.attempt.muted |= t.Sent() & mend.Reasoning
		}
	}
	s.writer.Resume()
}

// fallBack ends the session with the reserve in place of a failure, and reports whether it could. It cannot once a
// later generation has given calls, or text that the failure cuts off.
func (s *Session) fallBack(dst []byte, f *Failure) ([]byte, bool) {
	g, kept := &s.generation, s.gate.reserve
	if kept == nil || f.Reason == ClientLeft || f.Reason == ClientStalled {
		return dst, false
	}
	barred := mend.Calls
	if f.cause == nil {
		barred |= mend.Text
	}
	if s.anyTurn(func(t *mend.Turn) bool { return t != kept.turn && t.Sent()&barred != 0 }) {
		return dst, false
	}
	s.writer.Resume()
	usage := kept.usage
	usage.Completion = g.usage.Completion + s.earlierTokens
	dst = s.writer.Events(dst, 0, s.finished(kept.turn.Finish(usage)))
	if usage.Prompt > 0 && (s.request.wantsUsage || !s.request.stream) {
		dst = s.writer.Frame(dst, &chat.Frame{Usage: fmt.Appendf(nil, `{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`,
			usage.Prompt, usage.Completion, usage.Prompt+usage.Completion)})
	}
	s.state, s.failure, g.untouched = Done, nil, false
	return s.writer.Done(dst, nil), true
}

// Checks yields the result of the check for each call of each generation.
func (s *Session) Checks() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, result := range s.gate.checks {
			if !yield(string(result)) {
				return
			}
		}
	}
}

// CheckResults lists the results that Checks can yield.
func CheckResults() (names []string) {
	for _, result := range schema.Results() {
		names = append(names, string(result))
	}
	return names
}

// RetryCost returns the output tokens of the generations that were given up, counting chunks where the upstream gave
// no usage, and whether the RetryBudget has refused one.
func (s *Session) RetryCost() (tokens int, denied bool) {
	return max(s.gate.wasted-s.gate.kept, 0), s.gate.denied
}
