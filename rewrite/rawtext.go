package rewrite

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/raw"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
	"github.com/toolmend/toolmend/rewrite/internal/sse"
)

// rawText is how a generation comes by a recipe: all that reading it takes, besides the plan. A capture stores it.
type rawText struct {
	Recipe config.Recipe `json:"name"` // "" if it comes by none
	// Choice is the tool_choice, as JSON, under which a server without a tool parser takes tools, or "".
	Choice string `json:"tool_choice,omitempty"`

	// Shaping fills in the rest.
	InReasoning    bool       `json:"in_reasoning,omitempty"`  // the prompt has opened reasoning
	PromptTokens   int        `json:"prompt_tokens,omitempty"` // about what the usage must say, or 0
	Stops          []string   `json:"stops,omitempty"`         // the stop strings that the text still holds
	KeepsIDs       bool       `json:"keeps_ids,omitempty"`
	HidesReasoning bool       `json:"hides_reasoning,omitempty"`
	Prefix         string     `json:"prefix,omitempty"` // the text that the prompt ends with
	PrefixTokens   int        `json:"prefix_tokens,omitempty"`
	Notes          *raw.Notes `json:"vocabulary,omitempty"` // only for a capture
}

// recipe returns the one by which the generation comes, or nil.
func (s *Session) recipe() *recipe { return recipes[s.raw.Recipe] }

// chooseRecipe takes the first of the plan's recipes that is left for the request, or else its fallback mode.
func (s *Session) chooseRecipe() {
	f := s.plan.Findings
	s.raw = rawText{}
	if f.Recipe() == "" || s.plan.Mode != config.ModeReparse || s.api == CountTokens {
		return
	}
	if f.recorded != nil {
		s.raw = *f.recorded
		return
	}
	if s.continuesFromPrefix() {
		s.raw = rawText{Recipe: byPrefix}
		return
	}
	for _, name := range f.recipes {
		if s.request.takesRecipe(recipes[name]) && !slices.Contains(s.dropped, name) {
			s.raw = rawText{Recipe: name, Choice: f.choice}
			return
		}
	}
	s.plan.Mode = cmp.Or(s.plan.Fallback, s.plan.Mode)
}

// takesRecipe leaves out an answer that continues a message, since it may begin anywhere in the family's format.
func (r *Request) takesRecipe(by *recipe) bool {
	wanted := r.tools != nil || r.jsonOutput && by.asIs
	return wanted && !r.disaggregated && !r.continues
}

// dropRecipe has the next plan that is adopted go on to the next recipe, or to its fallback mode.
func (s *Session) dropRecipe() { s.dropped = append(s.dropped, s.raw.Recipe) }

func (s *Session) byRecipe() bool { return s.recipe() != nil }

// withoutRecipe is the next attempt after a recipe has failed.
func (s *Session) withoutRecipe(a *attempt) {
	s.dropRecipe()
	s.doubts = true
	a.muted |= s.sent() & mend.Reasoning
}

// applyRecipe is the last step of shaping.
func (s *Session) applyRecipe(e *splice.Editor) (path API, err error) {
	r := s.recipe()
	switch {
	case r == nil:
		return Chat, nil
	case s.plan.Findings.recorded != nil:
		return cmp.Or(r.path, Chat), nil
	case s.serverForces() && !r.asIs, s.request.choice.required && s.grammar == "" && !s.serverForces():
		return "", errors.New("only the server's parser brings the grammar that the request needs")
	case !r.asIs && s.leavesStrictToServer():
		return "", errors.New("only the server's parser brings the grammar of a strict tool")
	case !r.asIs && turnsOff(e, "add_generation_prompt"):
		return "", errors.New("the server's routes differ on add_generation_prompt")
	}
	if err := r.shape(s, e); err != nil {
		return "", err
	}
	for _, field := range s.profile.Recipe(s.raw.Recipe, s.plan.Family).Sets {
		if field.Value != "" || s.request.callable() { // a grammar that forbids calls stays where the client asked for it
			e.Set(field.Key, field.Value)
		}
	}
	return cmp.Or(r.path, Chat), nil
}

// leavesStrictToServer reports whether a strict tool gets no grammar from toolmend, and would from the server's parser.
func (s *Session) leavesStrictToServer() bool {
	r := s.request
	unconstrained := s.grammar == "" && s.attempt.refusedGrammars == nil && !r.otherFormat
	return unconstrained && r.callable() && r.tools.AnyStrict() && s.profile.EnforcesStrict(s.plan.Family)
}

// beginRecipe sets up the reading of a generation.
func (s *Session) beginRecipe() {
	r, g := s.recipe(), &s.generation
	if r == nil {
		return
	}
	if r.decoder != nil {
		g.decoder = r.decoder(s)
	}
	if r.path == Responses {
		g.transcoder = &transcoder{Responses: raw.Responses{Model: s.request.Model}}
	}
}

// decode returns a frame as the model wrote it. The client sees none of the recipe's own bytes.
func (s *Session) decode(f *chat.Frame) (*chat.Frame, error) {
	const slack = 8 // SGLang's usage leaves out a few tokens of some prompts
	if f.Usage != nil && s.generation.usage.Prompt < s.raw.PromptTokens-slack {
		return nil, errors.New("the server did not take the prompt that it was given")
	}
	if decoder := s.generation.decoder; decoder != nil {
		var err error
		f, err = decoder.Decode(f)
		if err != nil {
			return nil, err
		}
		f.Irregular = true
	}
	for i := range f.Choices {
		c := &f.Choices[i]
		if s.generation.config.SecondView {
			c.NameReasoning(config.ReasoningField(s.profile.ReasoningKey))
		}
		if s.tap != nil {
			s.tap.WriteString(jsonx.Unquote(c.Reasoning) + jsonx.Unquote(c.Content))
		}
	}
	return f, nil
}

func (s *Session) recipeFailed(dst []byte, err error) []byte {
	s.generation.settled = true // what the turns hold cannot be trusted
	return s.cure(dst, Failf(RecipeFailed, "the recipe %s has stopped giving the model's text: %v", s.raw.Recipe, err))
}

// A transcoder stands between the events of another API and the reading of a chat stream.
type transcoder struct {
	raw.Responses
	chunks []byte
	events sse.Reader
}

func (s *Session) transcode(dst []byte, e *sse.Event) []byte {
	t := s.generation.transcoder
	p, err := t.Transcode(t.chunks[:0], e)
	if err != nil {
		return s.recipeFailed(dst, err)
	}
	if !e.HasData {
		return s.chatEvent(dst, e)
	}
	t.chunks = p
	var chunk sse.Event
	for len(p) > 0 && s.state == Open {
		p, _ = t.events.Next(p, &chunk)
		dst = s.chatEvent(dst, &chunk)
	}
	return dst
}

// refusedByRecipe reports whether the upstream may have refused the request for its recipe's sake. If not, it
// refuses it again, and in the words that the client would have got straight.
func refusedByRecipe(f *Failure) bool {
	return f.Reason == UpstreamError && slices.Contains([]int{
		http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnprocessableEntity, http.StatusNotImplemented,
	}, f.Status())
}

// Plan returns the plan of the current generation, whose mode is the fallback if no recipe carries the request.
func (s *Session) Plan() Plan { return s.plan }

// Recipe names the one by which the current generation comes, or is "".
func (s *Session) Recipe() config.Recipe { return s.raw.Recipe }

// RecipeNotes returns what Recorded needs to have the generation read again, or nil if it came by no recipe.
func (s *Session) RecipeNotes() json.RawMessage {
	if s.recipe() == nil {
		return nil
	}
	notes, _ := json.Marshal(s.raw) // it has only strings, numbers and booleans
	return notes
}

// Recorded returns the findings under which a Session reads a generation as the one that gave the notes did.
func Recorded(notes json.RawMessage) (*Findings, error) {
	recorded := new(rawText)
	if err := json.Unmarshal(notes, recorded); err != nil {
		return nil, err
	}
	r := recipes[recorded.Recipe]
	if r == nil || r.asIs && recorded.Notes == nil {
		return nil, fmt.Errorf("the recipe %q is unknown, or lacks its vocabulary", recorded.Recipe)
	}
	return &Findings{recipes: []config.Recipe{recorded.Recipe}, recorded: recorded}, nil
}
