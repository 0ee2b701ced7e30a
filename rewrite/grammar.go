package rewrite

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// maxGrammarTools bounds the JSON of the tools for which a grammar is made, which is several times as large.
const maxGrammarTools = 1 << 20

// chooseGrammar returns the form in which this attempt has the server constrain the calls, or "" if toolmend adds none.
func (s *Session) chooseGrammar() servers.Grammar {
	if !s.wantsGrammar() || s.request.tools.Size() > maxGrammarTools {
		return ""
	}
	for _, g := range s.profile.Grammars {
		if s.canUse(g) && !slices.Contains(s.attempt.refusedGrammars, g) {
			return g
		}
	}
	return ""
}

func (s *Session) wantsGrammar() bool {
	r, setting := s.request, s.plan.Route.Grammar
	switch {
	case !r.callable() || setting == config.GrammarNever || s.plan.Mode == config.ModeObserve:
		return false
	case r.choice.required && s.reparses() && !s.enforcesChoice():
		return true // nothing else stands in for the choice
	case r.constrained || r.otherFormat:
		return false // the client has a grammar of its own
	case s.attempt.reasked || setting == config.GrammarAlways:
		return true
	case r.choice.required && s.enforcesChoice():
		return false
	case s.tradesGrammar() && !s.gate.assured:
		return true
	}
	return r.choice.required || s.formatBlocksCalls() || r.tools.AnyStrict()
}

// tradesGrammar reports whether raw text costs the server's own grammar. That is worth it only if a second generation
// can make up for it, so such an attempt is assured of one, even if others use up the budget meanwhile.
func (s *Session) tradesGrammar() bool {
	return s.profile.AlwaysParses && s.plan.Route.Mode == config.ModeAuto && s.plan.Route.Grammar != config.GrammarNever
}

// enforcesChoice reports whether the server by itself makes the model obey the request's tool_choice.
func (s *Session) enforcesChoice() bool {
	c, forces := s.request.choice, s.profile.Forces
	if s.byRecipe() || s.plan.Mode == config.ModeReparse && !s.profile.AlwaysParses {
		forces = s.unparsed().Forces
	}
	if c.named {
		return forces.Named
	}
	return c.required && forces.Required && (c.allowed == nil || forces.Allowed)
}

func (s *Session) forcesCall() bool { return s.request.choice.required || s.attempt.forced }

func (s *Session) canUse(g servers.Grammar) bool {
	family, choice := s.plan.Family, s.request.choice
	switch g {
	case servers.StructuralTag:
		return family != nil && family.HasGrammar()
	case servers.CallSchema:
		return family != nil && s.forcesCall()
	}
	if s.profile.AlwaysParses {
		// Its grammar covers every tool of the prompt, which a schema can leave as it is.
		if s.forcesCall() {
			return choice.allowed == nil || family == nil
		}
		return !s.formatBlocksCalls()
	}
	return s.plan.Mode != config.ModeReparse && s.attempt.forced && !choice.required
}

// constrain has the server enforce the attempt's grammar. The rules after it may choose another tool_choice, to get
// past the server's parser.
func (s *Session) constrain(e *splice.Editor) {
	r := s.request
	if s.defersFormat() || s.formatBlocksCalls() && s.forcesCall() {
		e.Remove("response_format")
	}
	switch s.grammar {
	case servers.StructuralTag:
		e.Set("response_format", `{"type":"structural_tag","format":`+s.plan.Family.Grammar(s.grammarOptions(e))+"}")
	case servers.CallSchema:
		calls := schema.CallSchema(s.allowedTools(), r.choice.named, r.oneCall)
		e.Set("response_format", `{"type":"json_schema","json_schema":{"name":"tool_calls","schema":`+calls+"}}")
	case servers.ParserGrammar:
		if r.choice.allowed != nil {
			e.Set("tools", onlyTools(e.Value("tools"), r.choice.allowed))
		}
	}
	switch {
	case s.grammar == servers.ParserGrammar && s.forcesCall():
		e.Set("tool_choice", `"required"`)
	case s.grammar == servers.CallSchema && s.profile.AlwaysParses:
		e.Set("tool_choice", `"none"`)
	case s.grammar != "" && (r.choice.required || r.choice.allowed != nil):
		e.Set("tool_choice", `"auto"`)
	}
}

func (s *Session) grammarOptions(e *splice.Editor) parsers.GrammarOptions {
	r, route := s.request, s.plan.Route
	o := parsers.GrammarOptions{Tools: s.allowedTools(), Forced: r.choice.required, OneCall: r.oneCall || r.choice.named}
	o.OnlyStrict = !o.Forced && !s.attempt.reasked && route.Grammar != config.GrammarAlways
	if s.formatBlocksCalls() && !s.forcesCall() {
		o.Answer = cmp.Or(gjson.GetBytes(e.Value("response_format"), "json_schema.schema").Raw, `{"type":"object","additionalProperties":true}`)
	}
	o.Forced = o.Forced || s.formatBlocksCalls()
	if s.raw.Recipe == byPrefix {
		o.Forced = o.Forced || s.attempt.forced // the prefix ends where the model began a call
	} else if route.SplitReasoning || s.profile.Has(servers.TagCoversReasoning) {
		o.MayReason = true
		o.InReasoning = !r.continues && s.plan.Family.OpensReasoning(s.prompt())
	}
	return o
}

// unwrapSchema writes a JSON schema in the form of a server that takes OpenAI's wrapper for the schema itself.
func (s *Session) unwrapSchema(e *splice.Editor) {
	if !s.profile.Has(servers.TakesWrapperForSchema) {
		return
	}
	format := gjson.ParseBytes(e.Value("response_format"))
	if inside := format.Get("json_schema.schema"); format.Get("type").Str == "json_schema" && inside.IsObject() {
		e.Set("response_format", `{"type":"json","schema":`+inside.Raw+"}")
	}
}

// formatBlocksCalls reports whether the request's response_format would keep the model from calling its tools.
func (s *Session) formatBlocksCalls() bool {
	r := s.request
	return r.callable() && r.jsonFormat && !r.constrained && s.profile.Has(servers.FormatBlocksCalls)
}

// defersFormat reports whether this generation goes without the response_format, to see if the model calls a tool.
// If it does not, the next one gives the answer.
func (s *Session) defersFormat() bool {
	blocked := s.formatBlocksCalls() && s.grammar == "" && !s.forcesCall()
	return blocked && !s.attempt.formatted && s.anotherCanFollow()
}

var grammarWords = regexp.MustCompile(`(?i)grammar|structural|guided|guidance`)

// mayRefuseGrammar reports whether an error can be the server's refusal of the grammar. Most wordings name the
// schema's fault and not the grammar, so any rejection counts.
func mayRefuseGrammar(f *Failure) bool {
	rejected := f.Status() == http.StatusBadRequest || f.Status() == http.StatusUnprocessableEntity
	return f.Reason == UpstreamError && (rejected || grammarWords.MatchString(f.err.Message))
}
