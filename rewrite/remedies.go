package rewrite

import (
	"net/http"
	"strings"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A Lesson is what a failed generation says about its upstream.
type Lesson uint8

// The lessons.
const (
	NoLesson    Lesson = iota
	LacksParser        // it refuses tools because it runs no tool parser
	NeedsBan           // structured output fails unless the call opener is banned
	RefusesBan         // it refuses bad_words
)

// recovery is what a session carries from one generation to the next.
type recovery struct {
	lesson        Lesson
	retries       int
	earlierTokens int  // the output of generations that were given up
	wantsCalls    bool // this generation is for the calls that the last one lost

	muteReasoning, muteText bool
}

func (r *recovery) addEarlierUsage(f *chat.Frame) {
	if r.earlierTokens > 0 {
		f.Usage, f.Irregular = chat.AddCompletion(f.Usage, r.earlierTokens), true
	}
}

// guarded reports whether the request is one that vLLM's grammar can fail on (vllm#61574): JSON output, and no
// tool that the grammar could call.
func (s *Session) guarded() bool {
	r := s.request
	if s.plan.Mode == config.ModeReparse && s.plan.Family != nil {
		return s.plan.Server == config.ServerVLLM && (r.jsonOutput || r.callable() && r.choice.required)
	}
	return s.plan.Server == config.ServerVLLM && r.jsonOutput && !r.callable()
}

func (s *Session) bans() bool {
	return s.plan.Ban && s.plan.Mode != config.ModeObserve && s.guarded() && s.plan.Family != nil && len(s.plan.Family.ReasoningEnders()) > 0
}

// sent reports what the client has got of this generation.
func (s *Session) sent() (reasoning, text, calls bool) {
	for _, t := range s.generation.turns {
		if t != nil && s.request.stream {
			r, x, c := t.Sent()
			reasoning, text, calls = reasoning || r, text || x, calls || c
		}
	}
	return reasoning, text, calls
}

// mayRetry reports whether a failure for the reason would get another generation now.
func (s *Session) mayRetry(reason Reason) bool {
	_, text, calls := s.sent()
	if calls || s.recovery.retries >= s.plan.Route.Retries || !s.repeatable() {
		return false
	}
	return reason == LostArguments && s.request.callable() || reason == StructuredOutput && s.guarded() && !text
}

func (s *Session) repeatable() bool {
	return s.plan.Mode != config.ModeObserve && !s.request.disaggregated
}

// mayBeRefused reports whether the upstream may yet refuse the request in a way that reshaping cures.
func (s *Session) mayBeRefused() bool {
	reasoning, text, calls := s.sent()
	return s.repeatable() && !reasoning && !text && !calls && (s.bans() || s.mayLackParser() && len(s.generation.turns) == 0)
}

func (s *Session) mayLackParser() bool {
	return s.plan.Route.Mode == config.ModeAuto && s.plan.Mode != config.ModeReparse && s.request.callable() && s.plan.Route.Parser != config.ParserNone
}

// NeedsBody reports whether the session may yet ask for the request to be sent again.
func (s *Session) NeedsBody() bool {
	return s.state == Again || s.state == Open && (s.mayRetry(LostArguments) || s.mayRetry(StructuredOutput) || s.mayBeRefused())
}

// Lesson returns what the last generation's failure says about the upstream.
func (s *Session) Lesson() Lesson { return s.recovery.lesson }

// refused takes an error of the upstream's own, sent as a status or inside the stream.
func (s *Session) refused(dst []byte, e *event.Error) []byte {
	if _, overflow := translate.AsOverflow(e); overflow && s.api != Chat {
		e.Status = http.StatusBadRequest // some servers say 500, which SDKs would retry
	}
	f := upstreamFailure(e)
	rejected := e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity
	switch {
	case rejected && s.mayLackParser() && RefusesTools([]byte(e.Message)):
		s.recovery.lesson = LacksParser
	case rejected && s.bans() && strings.Contains(strings.ReplaceAll(strings.ToLower(e.Message), " ", "_"), "bad_word"):
		s.recovery.lesson = RefusesBan
	case e.Status == http.StatusInternalServerError && s.guarded() && !s.generation.settled:
		f.Reason = StructuredOutput
		return s.setback(s.abort(dst), f)
	}
	if s.recovery.lesson != NoLesson && s.mayBeRefused() {
		s.state, s.failure = Again, f
		return dst
	}
	return s.Fail(dst, f)
}

// setback asks for another generation where one can cure the failure, and fails the session elsewhere.
func (s *Session) setback(dst []byte, f *Failure) []byte {
	switch f.Reason {
	case StructuredOutput:
		s.recovery.lesson = NeedsBan
	case LostArguments:
	default:
		return s.Fail(dst, f)
	}
	if s.plan.Mode == config.ModeObserve {
		s.countRecovery(f.Reason)
	}
	if !s.mayRetry(f.Reason) {
		return s.Fail(dst, f)
	}
	s.state, s.failure = Again, f
	return dst
}

func (s *Session) countRecovery(reason Reason) {
	if reason == LostArguments {
		s.counts.Once(mend.LostArguments)
	} else {
		s.counts.Once(mend.StructuredOutput)
	}
}

// recoveryFailure fails a generation that has ended without an answer, or without the calls that it was for.
func (s *Session) recoveryFailure() *Failure {
	g := &s.generation
	switch {
	case len(g.turns) == 0 && (s.recovery.retries > 0 || s.api != Chat || !s.request.stream || s.counts[mend.UnreadableFrame] == 0):
		return Failf(UpstreamError, "the upstream's answer has no choices")
	case s.recovery.wantsCalls && s.anyTurn(lacksCalls):
		return Failf(LostArguments, "%v, and made no call when asked again", mend.ErrLostArguments)
	}
	return nil
}

func lacksCalls(t *mend.Turn) bool {
	_, _, calls := t.Sent()
	return !calls
}

// Repeat prepares a session in the state Again for its next generation, under a plan that has taken in its Lesson.
// It returns the reason of the retry, or "" if the request was only refused, which is no retry.
func (s *Session) Repeat(dst []byte, p Plan) ([]byte, Reason) {
	r, reason := &s.recovery, s.failure.Reason
	if reason == UpstreamError {
		reason = ""
	} else {
		reasoning, _, _ := s.sent()
		s.countRecovery(reason)
		s.asksStream = reason == StructuredOutput
		r.retries++
		r.earlierTokens += s.generation.usage.Completion
		r.wantsCalls = reason == LostArguments && s.request.stream
		r.muteText, r.muteReasoning = r.wantsCalls, r.wantsCalls || r.muteReasoning || reasoning
	}
	r.lesson = NoLesson
	s.writer.Again()
	s.plan, s.state, s.failure, s.generation = p, Open, nil, generation{}
	if f := s.check(); f != nil {
		dst = s.Fail(dst, f)
	}
	return dst, reason
}

// abort writes the plain text that the turns hold.
func (s *Session) abort(dst []byte) []byte {
	g := &s.generation
	for i, t := range g.turns {
		if t != nil && !g.settled {
			dst = s.writer.Events(dst, i, t.Abort())
		}
	}
	g.settled = true
	return dst
}

// Fail ends the session with a failure, unless it has ended. A stream gets the plain text that was held, and then
// its protocol's error event.
func (s *Session) Fail(dst []byte, f *Failure) []byte {
	if s.state == Done || s.state == Failed {
		return dst
	}
	s.state, s.failure = Failed, f
	if !s.request.stream {
		return dst
	}
	return s.writer.Fail(s.abort(dst), f.err)
}
