package rewrite

import (
	"cmp"
	"iter"
	"slices"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/messages"
	"github.com/toolmend/toolmend/rewrite/internal/responses"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// A Plan is a route's settings with everything automatic resolved.
type Plan struct {
	Config *config.Config // for its limits
	Route  *config.Route
	Mode   config.Mode     // never auto or off
	Server config.Server   // never auto
	Family *parsers.Family // nil reads no markup
	Root   string          // the name that gave the family away, if not the request's own
	Budget *RetryBudget    // the upstream's
	Ban    bool            // ban the call opener, if the request is of the kind for it
	Memory Memory          // nil grants all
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

// A Session is one request's way through toolmend, over one generation or several. It does no I/O, and is not
// safe for concurrent use. Methods with a dst append the client's next bytes to it and return it.
type Session struct {
	api     API      // the client's
	request *Request // the chat request
	writer  writer
	head    *event.Head // nil until the answer begins
	counts  mend.Counts

	// These four change together, in adopt.
	plan     Plan
	profile  *servers.Profile
	grammar  servers.Grammar // see chooseGrammar
	remedies []*remedy       // those that suit the request

	attempt    attempt
	generation generation
	gate       gate
	state      State
	failure    *Failure // why the state is Again or Failed
	remedy     *remedy  // the one that the failure has triggered, if any

	retries       int // generations that were given up
	earlierTokens int // their output
}

// NewSession begins to serve a request. It returns the body to give to Shape: the client's own, or its
// translation, which does not alias it.
func NewSession(r *Request, body []byte, p Plan) (*Session, []byte, *Failure) {
	s := &Session{api: r.api, request: r, plan: p, profile: servers.Of(p.Server)}
	var f *Failure
	switch {
	case r.api != Chat:
		body, f = s.translate(body)
	case r.stream:
		s.writer = &chat.StreamWriter{Field: p.Route.ReasoningField}
	default:
		s.writer = &chat.BodyWriter{Field: p.Route.ReasoningField}
	}
	if f == nil {
		f = s.adopt(p)
	}
	if f != nil {
		return nil, nil, f
	}
	p.Budget.earn()
	s.attempt.streamed = s.request.stream && (p.Mode != config.ModeBuffer || !s.request.callable())
	s.counts[mend.BadHistory] = uint16(min(len(s.request.healing), 1<<15))
	return s, body, nil
}

// adopt makes p the plan of the next generation, unless it cannot serve the request.
func (s *Session) adopt(p Plan) *Failure {
	s.plan, s.profile = p, servers.Of(p.Server)
	s.grammar = s.chooseGrammar()
	s.remedies = slices.DeleteFunc(slices.Clone(remedies), func(r *remedy) bool { return !r.suits(s) })
	r := s.request
	if p.Mode != config.ModeReparse && s.grammar == "" || !r.callable() {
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

func (s *Session) translate(body []byte) ([]byte, *Failure) {
	target := translate.Target{Memory: s.plan.Memory, Server: s.plan.Server, Family: s.plan.Family, Model: cmp.Or(s.plan.Root, s.request.Model)}
	var result translate.Result
	var refusal *event.Error
	switch doc := body[s.request.object.Open:]; {
	case s.api == Messages:
		result, refusal = messages.Translate(doc, target)
	case s.api == Responses:
		result, refusal = responses.Translate(doc, target)
	case s.profile.CountPath != "":
		body, refusal = messages.TranslateCount(doc, target)
	}
	if refusal != nil {
		return nil, untranslatable(refusal)
	}
	if s.api == CountTokens {
		s.writer = new(chat.BodyWriter)
		return body, nil
	}
	request, f := ReadRequest(Chat, result.Chat)
	if f != nil {
		return nil, f
	}
	s.request = request
	s.writer = &translated{Encoder: result.NewEncoder(), newEncoder: result.NewEncoder, streamed: s.request.stream}
	return result.Chat, nil
}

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
			InReasoning: p.Route.SplitReasoning && !r.continues && p.Family != nil && p.Family.OpensReasoning(s.prompt()),
			Structured:  r.jsonOutput || scope == parsers.ForcedCalls,
			Prose:       r.tools.Size() == 0 && !r.jsonOutput && !p.Route.SplitReasoning,
			MaxHeld:     int(p.Config.MaxCallBytes),
		},
		Family:        p.Family,
		Counts:        &s.counts,
		IDs:           r.callIDs[:len(r.callIDs):len(r.callIDs)],
		WholeAnswer:   !streamed,
		WholeCalls:    !streamed || !r.stream || p.Route.Arguments == config.ArgumentsWhole,
		OneCall:       r.oneCall,
		ParserOff:     scope >= parsers.AllCalls && s.reparses(),
		LosesLastCall: streamed && s.profile.Has(servers.LosesLastCall),
		GuardJSON:     s.risksMarker() && !r.continues,
		Muted:         s.attempt.muted,
	}
	s.configureGate(&c)
	return c
}

func (s *Session) prompt() parsers.Prompt {
	r := s.request
	prompt := parsers.Prompt{
		Model: cmp.Or(s.plan.Root, r.Model), Server: string(s.plan.Server),
		TemplateKwargs: r.templateKwargs, ReasoningEffort: r.reasoningEffort, AfterToolResult: r.afterToolResult,
	}
	if thinking := s.plan.Route.Thinking; thinking != config.ThinkingAuto {
		prompt.Thinking = new(thinking == config.ThinkingOn)
	}
	return prompt
}

// State says where the session stands.
func (s *Session) State() State { return s.state }

// Streamed reports whether the client asked for a stream.
func (s *Session) Streamed() bool { return s.request.stream }

// AsksStream reports whether the shaped request asks for a stream.
func (s *Session) AsksStream() bool { return s.attempt.streamed }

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
	dst, replaced := s.fallBack(dst, f)
	if replaced {
		return dst
	}
	s.state, s.failure = Failed, f
	if !s.request.stream {
		return dst
	}
	return s.writer.Fail(s.abort(dst), f.err)
}

// KeepAlive writes what keeps a streaming client waiting.
func (s *Session) KeepAlive(dst []byte) []byte { return s.writer.KeepAlive(dst) }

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

// Routine reports whether the session has done no more than reparse does for every call: make it out of text.
func (s *Session) Routine() bool {
	others := s.counts
	others[mend.MarkupInContent], others[mend.ForcedCall] = 0, 0
	return s.plan.Mode == config.ModeReparse && others == mend.Counts{}
}

// RepairKinds lists all kinds of repair.
func RepairKinds() (names []string) {
	for kind := range mend.Kinds {
		names = append(names, kind.String())
	}
	return names
}
