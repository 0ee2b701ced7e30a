package rewrite

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
)

// A Plan is a route's settings with everything automatic resolved.
type Plan struct {
	Config *config.Config // for its limits
	Route  *config.Route
	Mode   config.Mode     // never auto or off
	Server config.Server   // never auto
	Family *parsers.Family // nil reads no markup
	Root   string          // the name that gave the family away, if not the request's own
	Window int             // the model's context, in tokens, or 0 if the upstream does not list it
	Budget *RetryBudget    // the upstream's
	Ban    bool            // ban the call opener, if the request is of the kind for it
	Memory Memory          // nil grants all
	Stores bool            // the caller stores the session's Response
	Quirks Quirks          // of this model on this upstream, from earlier sessions

	// Findings let reparse use a recipe. It makes requests of its own to Upstream, and a request that no recipe
	// carries is served in the Fallback mode, if there is one.
	Findings *Findings
	Upstream Upstream
	Fallback config.Mode
}

// State is where a Session stands.
type State uint8

// The states.
const (
	Open   State = iota // it takes the upstream's answer
	Done                // the client's answer is complete
	Again               // it asks for the request to be sent again: call Repeat, or else Fail with its Failure
	Failed              // a stream has its error event; for a status, see Failure and Untouched
)

// A Session is one request's way through toolmend, over one generation or several. It does no I/O but through the
// plan's Upstream, and is not safe for concurrent use. Methods with a dst append the client's next bytes to it and return it.
type Session struct {
	api     API      // the client's
	request *Request // the chat request
	agent   agent
	lossy   bool // see Lossy
	writer  writer
	head    *event.Head // nil until the answer begins
	counts  mend.Counts

	// These change together, in adopt.
	offered  Plan // as it was given
	plan     Plan // with the mode that the request gets
	raw      rawText
	profile  *servers.Profile
	template parsers.Template
	thinking thinking
	grammar  servers.Grammar // see chooseGrammar
	remedies []*remedy       // those that suit the request

	attempt     attempt
	generation  generation
	afterResult bool  // the last message that goes up is a tool's
	toldToThink *bool // what the messages themselves say of thinking, or nil
	gate        gate
	state       State
	failure     *Failure // why the state is Again or Failed
	remedy      *remedy  // the one that the failure has triggered, if any

	retries       int // generations that were given up
	earlierTokens int // their output

	hasToken bool    // see HasToken
	summary  Summary // of the turns that have finished, without the model

	dropped []config.Recipe  // those that cannot carry the request, or have failed it
	doubts  bool             // one of them failed in a way that the request may not be to blame for
	tap     *strings.Builder // in a probe, collects the text that the recipe brings
}

// NewSession begins to serve a request. It returns the body to give to Shape: the client's own, or one
// that is translated or merged with the route's fields, and does not alias it.
func NewSession(r *Request, body []byte, p Plan) (*Session, []byte, *Failure) {
	s := &Session{api: r.api, request: r, agent: agentOf(r.UserAgent), plan: p, profile: servers.Of(p.Server)}
	var f *Failure
	switch {
	case r.api != Chat:
		body, f = s.translate(body)
	case r.stream:
		s.writer = &chat.StreamWriter{Field: p.Route.ReasoningField}
	default:
		s.writer = &chat.BodyWriter{Field: p.Route.ReasoningField}
	}
	if f == nil && s.request.api == Chat && p.Mode != config.ModeObserve {
		body, f = s.applySettings(body)
	}
	if f == nil {
		f = s.adopt(p)
	}
	if f != nil {
		return nil, nil, f
	}
	p.Budget.earn()
	s.afterResult = s.request.history.AfterResult
	if p.Mode == config.ModeObserve {
		s.apply(promptRules, body) // for their counts
	}
	return s, body, nil
}

// adopt makes p the plan of the next generation, unless it cannot serve the request.
func (s *Session) adopt(p Plan) *Failure {
	s.offered, s.plan, s.profile = p, p, servers.Of(p.Server)
	s.chooseRecipe()
	r := s.request
	if buffered := s.plan.Mode == config.ModeBuffer && r.callable() && !r.prefill || s.attempt.asksWhy; buffered || s.retries == 0 {
		s.attempt.streamed = r.stream && !buffered
	}
	s.template = s.findTemplate()
	s.thinking = s.findThinking()
	s.gate.assured = s.tradesGrammar() && p.Budget.allows()
	s.grammar = s.chooseGrammar()
	s.remedies = slices.DeleteFunc(slices.Clone(remedies), func(r *remedy) bool { return !r.suits(s) })
	if f := s.admitConversation(); f != nil {
		return f
	}
	if s.plan.Mode != config.ModeReparse && s.grammar == "" || !r.callable() {
		return nil
	}
	if p.Family == nil && p.Route.Parser != config.ParserNone {
		return Failf(NoParser, "the server parses no tool calls, and the model's name matches no known family: set TOOLMEND_PARSER (`toolmend parsers` lists the choices)")
	}
	if (r.choice.required || r.choice.allowed != nil) && len(s.allowedTools().All()) == 0 {
		f := Failf(BadRequest, "tool_choice names no function that is among the tools")
		f.err.Param = "tool_choice"
		return f
	}
	return nil
}

// reparses reports whether toolmend's parsers make the calls.
func (s *Session) reparses() bool { return s.plan.Mode == config.ModeReparse && s.plan.Family != nil }

func (s *Session) allowedTools() *schema.Tools {
	if allowed := s.request.choice.allowed; allowed != nil {
		return s.request.tools.Only(allowed)
	}
	return s.request.tools
}

// scope says which markup in the text makes a call.
func (s *Session) scope() parsers.Scope {
	switch {
	case !s.request.callable() || s.plan.Family == nil:
		return parsers.NoCalls
	case s.grammar == servers.CallSchema:
		return parsers.ForcedCalls
	case s.plan.Mode != config.ModeReparse, s.serverForces() && s.profile.AlwaysParses:
		return parsers.LeakedCalls
	case s.request.choice.required:
		return parsers.ForcedCalls
	}
	return parsers.AllCalls
}

// turnConfig describes the generation that begins.
func (s *Session) turnConfig(streamed bool) mend.Config {
	r, p, scope := s.request, &s.plan, s.scope()
	c := mend.Config{
		Options: parsers.Options{
			Tools:       s.allowedTools(),
			Scope:       scope,
			InReasoning: s.raw.InReasoning || s.recipe() == nil && s.opensReasoning(),
			Structured:  r.jsonOutput || scope == parsers.ForcedCalls,
			Prose:       r.tools.Size() == 0 && !r.jsonOutput && !p.Route.SplitReasoning,
			AnyName:     r.choice.allowed == nil, // agents name tools in their prompts that they do not declare
			MaxHeld:     int(p.Config.MaxCallBytes),
		},
		Family:        p.Family,
		Counts:        &s.counts,
		IDs:           slices.Clip(r.history.CallIDs),
		WholeAnswer:   !streamed,
		WholeCalls:    !streamed || !r.stream || p.Route.Arguments == config.ArgumentsWhole,
		OneCall:       r.oneCall,
		ParserOff:     scope >= parsers.AllCalls && s.reparses(),
		LosesLastCall: streamed && s.profile.Has(servers.LosesLastCall),
		GuardJSON:     s.risksMarker() && !r.continues,
		Muted:         s.attempt.muted,
		Raw:           s.byRecipe(),
		SecondView:    s.recipe() != nil && s.recipe().asIs,
	}
	if s.raw.HidesReasoning {
		c.Muted |= mend.Reasoning
	}
	s.configureGate(&c)
	return c
}

// opensReasoning goes by the family's rule, where the prompt cannot be seen.
func (s *Session) opensReasoning() bool {
	p := &s.plan
	return p.Route.SplitReasoning && !s.request.continues && p.Family != nil && p.Family.OpensReasoning(s.prompt())
}

func (s *Session) prompt() parsers.Prompt {
	r, t := s.request, s.thinking
	if s.plan.Mode == config.ModeObserve {
		t = thinking{effort: r.reasoningEffort, kwargs: r.templateKwargs}
	}
	prompt := parsers.Prompt{
		Model: s.modelName(), Server: string(s.plan.Server),
		TemplateKwargs: t.kwargs, ReasoningEffort: t.effort, AfterToolResult: s.afterResult,
	}
	if thinking := s.plan.Route.Thinking; thinking != config.ThinkingAuto {
		prompt.Thinking = new(thinking == config.ThinkingOn)
	}
	prompt.Thinking = cmp.Or(s.toldToThink, prompt.Thinking)
	return prompt
}

// State says where the session stands.
func (s *Session) State() State { return s.state }

// Streamed reports whether the client asked for a stream.
func (s *Session) Streamed() bool { return s.request.stream }

// AsksStream reports whether the shaped request asks for a stream.
func (s *Session) AsksStream() bool {
	r := s.recipe()
	return s.attempt.streamed || r != nil && r.path != ""
}

// Failure is why the session has failed, or asks to go again.
func (s *Session) Failure() *Failure { return s.failure }

// ID is the answer's id, or "" if it has not begun.
func (s *Session) ID() string {
	if s.head == nil {
		return ""
	}
	return s.head.ID
}

// Fail ends the session with a failure, unless it has ended. A stream gets the plain text that was held, and then
// its protocol's error event. Where an earlier generation's turn can go out instead, it does, and the session is Done.
func (s *Session) Fail(dst []byte, f *Failure) []byte {
	if s.state == Done || s.state == Failed {
		return dst
	}
	// A translated stream ends with the finish, before the upstream's [DONE], and Codex leaves right then.
	if t, ok := s.writer.(*translated); ok && t.streamed && t.finished && f.Reason == ClientLeft {
		s.state = Done
		return dst
	}
	dst, replaced := s.fallBack(dst, f)
	if replaced {
		return dst
	}
	s.state, s.failure = Failed, f
	if !s.request.stream {
		return dst
	}
	return s.writer.Fail(s.abort(dst), s.streamError(f))
}

// Held is about the number of bytes that the session holds.
func (s *Session) Held() int {
	g := &s.generation
	n := len(g.body) + g.events.Held() + s.writer.Held() + s.request.size + turnSize*len(g.turns)
	for _, t := range g.turns {
		if t != nil {
			n += t.Held()
		}
	}
	if kept := s.gate.reserve; kept != nil {
		n += kept.turn.Held()
	}
	return n
}

// Repairs yields the kinds of repair made so far, each with its count.
func (s *Session) Repairs() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for kind, n := range s.counts {
			if n > 0 && !yield(mend.Kind(kind).String(), int(n)) {
				return
			}
		}
	}
}

// Routine reports whether the session has done no more than it does on every turn of a conversation: fit the
// request to the template, and in reparse make calls out of text.
func (s *Session) Routine() bool {
	others := s.counts
	clear(others[mend.ResultOrder : mend.TokenLimit+1])
	if s.plan.Mode == config.ModeReparse {
		others[mend.MarkupInContent], others[mend.ForcedCall] = 0, 0
	}
	return others == mend.Counts{}
}

// RepairKinds lists all kinds of repair.
func RepairKinds() (names []string) {
	for kind := range mend.Kinds {
		names = append(names, kind.String())
	}
	return names
}
