package rewrite

import (
	"cmp"
	"slices"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
)

// A Lesson is what a failed generation says about its upstream.
type Lesson uint8

// The lessons.
const (
	NoLesson      Lesson = iota
	LacksParser          // it refuses tools because it runs no tool parser
	NeedsBan             // structured output fails unless the call opener is banned
	RefusesBan           // it refuses bad_words
	LacksMessages        // it has no such API
	LacksResponses
	DoubtsRecipe // a recipe, or the family, may no longer be what the probes have shown
)

// An attempt is what differs between the generations of one request, besides the plan.
type attempt struct {
	streamed bool        // the upstream is asked for a stream
	muted    mend.Output // what the client has got of an earlier generation, and is not to get again
	forCalls bool        // it is for the calls that the last generation lost, and fails without any

	resumes         bool   // an unstreamed answer too keeps the reasoning and text of earlier generations
	reasked         bool   // it is for a valid turn
	forced          bool   // it must make a call
	formatted       bool   // it is for the answer in the response_format that the last one went without
	prefix          string // the part of the last turn that it may go on from
	refusedGrammars []servers.Grammar

	quirks    Quirks // those that this session has found
	asksWhy   bool   // it goes up unstreamed, for the reason of a cut
	maxImages int    // the most that the server takes, or 0 for any number
	unlimited bool   // the token limit does not fit the window, and is left out
	window    int    // if unlimited and the server has named it, else 0
}

// A remedy cures one way in which a generation fails, by asking again.
type remedy struct {
	suits   func(*Session) bool // the request and the plan are of the kind that can fail so
	trigger func(*Failure) bool
	says    func(words string) bool       // in place of trigger, for a refusal that is known by its words
	shown   func(*Session, *Failure) bool // in place of trigger, where it depends on what went up
	barred  mend.Output                   // what must not have gone out
	lesson  Lesson

	// reason labels the retry, and repair counts it. Sending a refused request again has neither, and is no retry.
	reason   Reason
	repair   mend.Kind
	budgeted bool                     // the retry is paid from the RetryBudget
	next     func(*Session, *attempt) // changes the next attempt
}

// remedies are tried in order.
var remedies = []*remedy{
	{suits: (*Session).mayLackParser, says: lacksParser, barred: mend.Anything, lesson: LacksParser},
	{suits: (*Session).bans, says: namesBan, barred: mend.Reasoning | mend.Text | mend.Calls, lesson: RefusesBan},
	dropTokenLimit, dropOldImages, mendQuirk, askWhyCut, countByChat,
	{
		suits: func(s *Session) bool { return s.request.callable() }, trigger: failed(LostArguments), barred: mend.Calls,
		reason: LostArguments, repair: mend.LostArguments,
		next: func(s *Session, a *attempt) {
			a.streamed, a.forCalls = false, s.request.stream
			if a.forCalls {
				a.muted = mend.Reasoning | mend.Text
			}
		},
	},
	{
		suits: (*Session).risksMarker, trigger: failed(StructuredOutput), barred: mend.Text | mend.Calls, lesson: NeedsBan,
		reason: StructuredOutput, repair: mend.StructuredOutput,
		next: func(s *Session, a *attempt) {
			a.streamed, a.forCalls, a.muted = true, false, (a.muted|s.sent())&mend.Reasoning
		},
	},
	reask(InvalidCall, mend.InvalidCall, true),
	reask(BrokenCall, mend.BrokenCall, true),
	reask(ForcedCall, mend.MissingCall, true),
	reask(EmptyTurn, mend.EmptyTurn, false),
	reask(Loop, mend.Loop, false),
	{
		suits: (*Session).defersFormat, trigger: failed(FormatWithTools), barred: mend.Calls,
		reason: FormatWithTools, repair: mend.FormatWithTools,
		next: func(_ *Session, a *attempt) { a.resumes, a.formatted = true, true },
	},
	{ // after the refusals that are known, since it takes any
		suits: func(s *Session) bool { return s.grammar != "" }, trigger: mayRefuseGrammar, barred: mend.Reasoning | mend.Text | mend.Calls,
		next: func(s *Session, a *attempt) { a.refusedGrammars = append(a.refusedGrammars, s.grammar) },
	},
	{
		suits: (*Session).byRecipe, trigger: failed(RecipeFailed), barred: mend.Text | mend.Calls, lesson: DoubtsRecipe,
		reason: RecipeFailed, repair: mend.RecipeFailed, next: (*Session).withoutRecipe,
	},
	// This one stays last, so that a refusal which can be mended costs no recipe.
	{suits: (*Session).byRecipe, trigger: refusedByRecipe, barred: mend.Anything, next: (*Session).withoutRecipe},
}

// RetryReasons lists the reasons for which a Session asks for another generation.
func RetryReasons() (reasons []Reason) {
	for _, r := range remedies {
		if r.reason != "" && !slices.Contains(reasons, r.reason) {
			reasons = append(reasons, r.reason)
		}
	}
	return reasons
}

func failed(reason Reason) func(*Failure) bool {
	return func(f *Failure) bool { return f.Reason == reason }
}

func (r *remedy) triggeredBy(s *Session, f *Failure) bool {
	if r.shown != nil {
		return r.shown(s, f)
	}
	if r.says != nil {
		return r.says(f.ownWords())
	}
	return r.trigger(f)
}

func (s *Session) mayLackParser() bool {
	route := s.plan.Route
	return route.Mode == config.ModeAuto && s.plan.Mode != config.ModeReparse && s.request.callable() && route.Parser != config.ParserNone
}

// risksMarker reports whether a sampled call opener can fail the request (vllm#61574): its output is JSON, and
// the server's grammar has no tool to call.
func (s *Session) risksMarker() bool {
	r := s.request
	json := r.jsonOutput && !r.callable()
	if s.reparses() {
		json = r.jsonOutput && s.grammar == "" && !s.defersFormat()
	}
	json = json || s.grammar == servers.CallSchema
	return json && s.profile.Has(servers.MarkerBreaksJSON)
}

func (s *Session) bans() bool {
	p := &s.plan
	wanted := p.Ban && p.Mode != config.ModeObserve && s.risksMarker()
	return wanted && p.Family != nil && len(p.Family.ReasoningEnders()) > 0
}

// sent is what the client has got of this generation.
func (s *Session) sent() (sent mend.Output) {
	for _, t := range s.generation.turns {
		sent |= mend.Begun
		if t != nil && (s.request.stream || s.attempt.resumes) {
			sent |= t.Sent()
		}
	}
	return sent
}

// mayUse reports whether a remedy that suits the request would get another generation now.
func (s *Session) mayUse(r *remedy) bool {
	return s.repeatable() && s.sent()&r.barred == 0 && (r.reason == "" || s.retries < s.plan.Route.Retries)
}

func (s *Session) repeatable() bool {
	return s.plan.Mode != config.ModeObserve && !s.request.disaggregated
}

// NeedsBody reports whether the session may yet ask for the request to be sent again.
func (s *Session) NeedsBody() bool {
	return s.state == Again || s.state == Open && slices.ContainsFunc(s.remedies, s.mayUse)
}

// Lesson returns what the last generation's failure says about the upstream.
func (s *Session) Lesson() Lesson {
	switch {
	case s.remedy != nil:
		return s.remedy.lesson
	case s.state == Done && (s.doubts || s.byRecipe() && s.counts[mend.ServerParserOn] > 0):
		return DoubtsRecipe
	}
	return NoLesson
}

// cure asks for another generation where a remedy allows it, and fails the session elsewhere.
func (s *Session) cure(dst []byte, f *Failure) []byte {
	if s.tryRemedy(f) {
		return dst
	}
	return s.Fail(dst, f)
}

// tryRemedy asks for another generation where a remedy allows it, and reports whether it has.
func (s *Session) tryRemedy(f *Failure) bool {
	i := slices.IndexFunc(s.remedies, func(r *remedy) bool { return r.triggeredBy(s, f) })
	if i < 0 {
		return false
	}
	s.remedy = s.remedies[i]
	if s.plan.Mode == config.ModeObserve && s.remedy.reason != "" && s.plan.Route.Retries > 0 {
		s.counts.Once(s.remedy.repair)
	}
	if !s.mayUse(s.remedy) {
		return false
	}
	if s.remedy.budgeted && !s.plan.Budget.spend(s.gate.assured) {
		s.gate.denied = true
		return false
	}
	s.state, s.failure = Again, f
	return true
}

// Repeat prepares a session in the state Again for its next generation, under a plan that has taken in its Lesson.
// It returns the reason of the retry, or "" if the request was only refused, which is no retry.
func (s *Session) Repeat(dst []byte, p Plan) ([]byte, Reason) {
	r := s.remedy
	if r.next != nil {
		r.next(s, &s.attempt)
	}
	if r.reason != "" {
		s.counts.Once(r.repair)
		s.retries++
		s.earlierTokens += s.generation.usage.Completion
		s.gate.wasted += cmp.Or(s.generation.usage.Completion, s.gate.chunks)
	}
	if s.attempt.resumes {
		s.resume()
	} else {
		s.writer.Again()
	}
	s.state, s.failure, s.remedy, s.generation = Open, nil, nil, generation{}
	if f := s.adopt(p); f != nil {
		dst = s.Fail(dst, f)
	}
	return dst, r.reason
}
