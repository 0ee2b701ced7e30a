package rewrite

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/raw"
)

// An Upstream takes the requests that probes and recipes make beside a generation.
type Upstream interface {
	// Post sends the pieces as one JSON body, and returns the whole answer.
	Post(path string, body [][]byte) (status int, answer []byte, err error)
}

// Findings are what probes have shown of one model on one upstream. They do not change.
type Findings struct {
	// Family is the one that reads the server's template, or else the plan's.
	Family *parsers.Family
	// ByTemplate says that the template has shown the family. If it writes calls that none reads, Unread is one.
	ByTemplate bool
	Unread     *parsers.Sample
	// Reason says how the family was found, and why a recipe is trusted or none is. It quotes no upstream.
	Reason string

	recipes    []config.Recipe // those that are trusted, best first
	continues  bool            // byPrefix is trusted
	choice     string          // see rawText
	vocabulary *raw.Vocabulary
	pastCall   *string  // as the template wrote it, or nil if it could not be seen
	recorded   *rawText // in a replay
}

// Recipe is the best of the trusted recipes, or "".
func (f *Findings) Recipe() config.Recipe {
	if f == nil || len(f.recipes) == 0 {
		return ""
	}
	return f.recipes[0]
}

// Outdated reports whether the server now writes the known past call otherwise, and so serves another model.
// That takes no generation. A server that does not answer shows nothing.
func (f *Findings) Outdated(p Plan, model string) bool {
	if f.pastCall == nil {
		return false
	}
	call, err := raw.PastCall(p.Upstream, servers.Of(p.Server), model)
	return err == nil && call != *f.pastCall
}

// Probe finds a model's family and the recipes that work for it, through the plan's Upstream. It sends no words but
// its own, and costs at most five generations of 16 tokens.
func Probe(p Plan, model string) *Findings {
	pr := &probe{plan: p, model: model, server: servers.Of(p.Server), found: &Findings{Family: p.Family}}
	// Only the settings that say what the model is apply to a probe.
	pr.plan.Budget, pr.plan.Memory = nil, nil
	pr.plan.Route = &config.Route{Mode: config.ModeReparse, Parser: p.Route.Parser, Catalog: p.Route.Catalog, Thinking: p.Route.Thinking, Arguments: config.ArgumentsLive, Grammar: config.GrammarNever}
	rows := slices.DeleteFunc(slices.Clone(pr.server.Recipes), func(row servers.Recipe) bool {
		return p.Route.Recipe != config.RecipeAuto && p.Route.Recipe != row.Name
	})
	if err := pr.run(rows); err != nil {
		pr.reasons = append(pr.reasons, err.Error())
	}
	pr.found.Reason = strings.Join(pr.reasons, "; ")
	return pr.found
}

// A probe is the state of one Probe.
type probe struct {
	plan    Plan
	model   string
	server  *servers.Profile
	found   *Findings
	reasons []string
}

func (pr *probe) run(rows []servers.Recipe) error {
	if len(rows) == 0 {
		return fmt.Errorf("no recipe that TOOLMEND_RECIPE allows is known for %s", pr.server.Title)
	}
	if pr.server.ShowsPrompt() {
		pr.readTemplate()
	}
	pr.plan.Family = pr.found.Family
	if pr.plan.Family == nil {
		return errors.New("the model's family is not known: set TOOLMEND_PARSER")
	}
	normal, err := pr.generateNormally()
	// A parser that fails on the model's text leaves no count of the prompt. Its own rendering then stands for that.
	broke := err != nil && normal != nil && normal.generation.status == http.StatusInternalServerError
	if broke && pr.server.TemplatePath != "" {
		rows = slices.DeleteFunc(rows, func(row servers.Recipe) bool { return recipes[row.Name].path != completions })
	} else if err != nil {
		return fmt.Errorf("a plain request failed: %w", err)
	}
	rows = slices.DeleteFunc(rows, func(row servers.Recipe) bool { return !row.Serves(pr.plan.Family) })
	if len(rows) == 0 {
		return errors.New("no recipe that TOOLMEND_RECIPE allows serves the family on this server")
	}
	for _, row := range rows {
		if err := pr.try(row, normal); err != nil {
			pr.reasons = append(pr.reasons, fmt.Sprintf("%s is not trusted: %v", row.Name, err))
		} else {
			pr.reasons = append(pr.reasons, fmt.Sprintf("%s gave raw text for the normal prompt", row.Name))
			pr.found.recipes = append(pr.found.recipes, row.Name)
		}
	}
	pr.tryPrefix(normal)
	return nil
}

// generateNormally serves the probe's request without a recipe. Of a server that refuses tools for lack of a parser,
// it finds the tool_choice under which they still get into the prompt.
func (pr *probe) generateNormally() (*Session, error) {
	s, err := pr.generate(nil)
	for _, choice := range []string{pr.server.Unparsed.Choice, pr.server.Unparsed.ConstrainedChoice} {
		if s != nil && s.failure != nil && lacksParser(s.failure.ownWords()) {
			pr.found.choice = choice
			s, err = pr.generate(nil)
		}
	}
	if err != nil || pr.found.choice == "" {
		return s, err
	}
	prompt, err := raw.Render(pr.plan.Upstream, pr.server, pr.request(`"max_tokens":16`))
	if err == nil && prompt.Tokens() != s.generation.usage.Prompt {
		err = errors.New("the server runs no tool parser, and keeps the tools out of the prompt")
	}
	return s, err
}

func (pr *probe) request(more string) []byte {
	return fmt.Appendf(nil, `{"model":%s,"messages":[{"role":"user","content":"%s."}],"tools":%s,%s}`, quoted(pr.model), raw.ProbeQuestion, raw.ProbeTools, more)
}

// readTemplate has a known call rendered, and takes the family that reads it unless PARSER names one.
func (pr *probe) readTemplate() {
	call, err := raw.PastCall(pr.plan.Upstream, pr.server, pr.model)
	if err == nil {
		pr.found.pastCall = &call
	}
	if pr.plan.Route.Parser != config.ParserAuto {
		return
	}
	var plain string // it stands in for a name that suggests no family
	if err == nil && pr.plan.Family == nil {
		plain = raw.PlainPrompt(pr.plan.Upstream, pr.server, pr.model)
	}
	catalog, reason := pr.plan.Route.Catalog, "no family reads the calls that the template writes"
	switch reader := raw.Reader(call, plain, catalog.Families(), pr.plan.Family); {
	case err != nil:
		reason = fmt.Sprintf("the template cannot be seen: %v", err)
	case call == "":
		reason = "the template prints no past call"
		if taught := catalog.Recognize(plain); taught != nil {
			pr.found.Family, pr.found.ByTemplate, reason = taught, true, "the template asks for calls as "+taught.ID()
		}
	case reader != nil:
		pr.found.Family, pr.found.ByTemplate, reason = reader, true, "the template writes calls as "+reader.ID()
	default:
		pr.found.Unread = raw.Sample(pr.plan.Upstream, pr.server, pr.model, call)
	}
	pr.reasons = append(pr.reasons, reason)
}

// try serves the probe's request by one recipe, and compares that with the normal path.
func (pr *probe) try(row servers.Recipe, normal *Session) error {
	r := recipes[row.Name]
	if r.dropsReasoning && normal.gave(mend.Reasoning) {
		return errors.New("it would drop the model's reasoning")
	}
	if err := pr.fetchVocabulary(r); err != nil {
		return err
	}
	candidate := *pr.found
	candidate.recipes = []config.Recipe{row.Name}
	s, err := pr.generate(&candidate)
	switch {
	case err != nil:
		return err
	case normal.generation.status == http.StatusOK && s.generation.usage.Prompt != normal.generation.usage.Prompt:
		return fmt.Errorf("its prompt has %d tokens, and the normal one %d", s.generation.usage.Prompt, normal.generation.usage.Prompt)
	case s.tap.Len() == 0:
		return errors.New("no text came")
	case row.MayDropMarkers && !raw.ShowsOpener(s.tap.String(), pr.plan.Family):
		return errors.New("no call's opener came, which would have shown that markers are kept")
	case s.counts[mend.ServerParserOn] > 0 && !r.asIs:
		return errors.New("the server's tool parser ran")
	}
	if ids, ok := s.generation.decoder.(*raw.IDs); ok {
		pr.found.vocabulary.AddEnds(ids.StopTokens)
	}
	return nil
}

func (pr *probe) fetchVocabulary(r *recipe) (err error) {
	if pr.found.vocabulary == nil && pr.server.Detokenize.Path != "" {
		pr.found.vocabulary, err = raw.NewVocabulary(pr.plan.Upstream, pr.server, pr.model, pr.plan.Family.EndsOfTurn())
	}
	if err == nil && r.asIs {
		err = pr.found.vocabulary.Fetch(pr.plan.Upstream)
	}
	return err
}

// generate serves the probe's request as any other: by a recipe, or without findings on the normal path. What the
// model makes of it does not matter.
func (pr *probe) generate(by *Findings) (*Session, error) {
	p := pr.plan
	p.Mode, p.Findings = config.ModeReparse, by
	more := `"max_tokens":16,"stream":true`
	if by == nil {
		p.Mode, more = config.ModeRepair, `"max_tokens":`+pr.normalTokens()
	}
	if by == nil && pr.found.choice != "" {
		more += `,"tool_choice":` + pr.found.choice
	}
	body := pr.request(more)
	request, failure := ReadRequest(Chat, body)
	var s *Session
	if failure == nil {
		s, body, failure = NewSession(request, body, p)
	}
	if failure != nil {
		return nil, errors.New(failure.Detail)
	}
	s.tap = new(strings.Builder)
	path, pieces, err := s.shape(body)
	if err != nil {
		return nil, err
	}
	status, answer, err := p.Upstream.Post(string(path), pieces)
	if err != nil {
		return nil, err
	}
	s.Begin(status, s.AsksStream() && !bytes.HasPrefix(answer, []byte("{")))
	s.End(s.Write(nil, answer), nil)
	f := cmp.Or(s.failure, new(Failure))
	if slices.Contains([]Reason{UpstreamError, UpstreamCut, RecipeFailed}, f.Reason) {
		return s, errors.New(f.Detail)
	}
	if s.generation.usage.Prompt == 0 {
		return s, errors.New("the answer has no usage")
	}
	return s, nil
}

// normalTokens is how far the normal path generates. One token counts the prompt, and keeps the server's parser and
// grammar from failing on a call; more are needed only to see whether the model reasons.
func (pr *probe) normalTokens() string {
	if slices.ContainsFunc(pr.server.Recipes, func(row servers.Recipe) bool { return recipes[row.Name].dropsReasoning }) {
		return "16"
	}
	return "1"
}

// gave reports whether a turn of the generation has given such output.
func (s *Session) gave(output mend.Output) bool {
	return s.anyTurn(func(t *mend.Turn) bool { return t.Sent()&output != 0 })
}
