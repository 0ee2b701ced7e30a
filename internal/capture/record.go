// Package capture saves requests that were repaired or failed, and reads them back. A capture holds the
// request's body and both streams, and no header or query, so no credentials.
package capture

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite"
)

// Version is the version of the format that is written. Read takes every version up to it.
// Version 2 adds a generation's recipe.
const Version = 2

// A Record is one capture file. The methods that add to it accept a nil one, which stands for capture being off.
type Record struct {
	Version     int            `json:"toolmend_capture"`
	Time        time.Time      `json:"time"`
	RequestID   string         `json:"request_id"`
	API         rewrite.API    `json:"api"`
	Repairs     map[string]int `json:"repairs,omitempty"`
	Failure     rewrite.Reason `json:"failure,omitempty"`
	Truncated   bool           `json:"truncated,omitempty"` // some of the bytes below are missing at their end
	Request     Text           `json:"request"`
	Generations []Generation   `json:"generations"`
	Answer      Text           `json:"answer"`

	size, limit int
	open        bool // the last generation has not ended
}

// A Generation is one answer of the upstream.
type Generation struct {
	Settings Settings       `json:"settings"`
	Status   int            `json:"status"`
	Streamed bool           `json:"streamed"`
	Body     Text           `json:"body"`
	Cut      rewrite.Reason `json:"cut,omitempty"` // why the body is not complete
	// Recipe is how the body holds the raw text, with the part of the vocabulary that it uses.
	Recipe json.RawMessage `json:"recipe,omitempty"`
	// Findings are what Read makes of Recipe.
	Findings *rewrite.Findings `json:"-"`
}

// Settings are those under which a generation was read.
type Settings struct {
	Mode           config.Mode           `json:"mode"`
	RouteMode      config.Mode           `json:"route_mode"`
	Server         config.Server         `json:"server"`
	Family         string                `json:"family,omitempty"`
	Root           string                `json:"root,omitempty"`
	SplitReasoning bool                  `json:"split_reasoning"`
	Thinking       config.Thinking       `json:"thinking"`
	ReasoningField config.ReasoningField `json:"reasoning_field"`
	Arguments      config.Arguments      `json:"arguments"`
	Retries        int                   `json:"retries"`
	MarkerBan      bool                  `json:"marker_ban"`

	// Version 1 lacks these.
	Hold         time.Duration       `json:"hold_ns,omitempty"`
	InvalidCalls config.InvalidCalls `json:"invalid_calls,omitempty"`
	Grammar      config.Grammar      `json:"grammar,omitempty"`
	Defaults     config.Fields       `json:"defaults,omitempty"`
	Overrides    config.Fields       `json:"overrides,omitempty"`
}

// Text is bytes, stored as a string if they are UTF-8, and otherwise as {"base64": …}.
type Text []byte

type encodedText struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if utf8.Valid(t) {
		return jsonx.AppendString(nil, []byte(t)), nil
	}
	return json.Marshal(encodedText{t})
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if jsonx.IsString(data) {
		*t = Text(jsonx.Unquote(data))
		return nil
	}
	var encoded encodedText
	err := json.Unmarshal(data, &encoded)
	*t = encoded.Base64
	return err
}

// ErrNoCapture says that a file is of some other kind.
var ErrNoCapture = errors.New("not a toolmend capture")

// Read reads a capture file.
func Read(data []byte) (*Record, error) {
	var r Record
	if version := gjson.GetBytes(data, "toolmend_capture"); !version.Exists() {
		return nil, ErrNoCapture
	} else if version.Int() > Version {
		return nil, fmt.Errorf("the capture has format version %s, and this toolmend reads up to %d", version.Raw, Version)
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, fmt.Errorf("the capture is damaged: %w", err)
	}
	if rewrite.APIOf(string(r.API)) == "" {
		return nil, fmt.Errorf("the capture is damaged: its api is %q", r.API)
	}
	for i, g := range r.Generations {
		if g.Recipe != nil {
			findings, err := rewrite.Recorded(g.Recipe)
			if err != nil {
				return nil, fmt.Errorf("the capture is damaged: %w", err)
			}
			r.Generations[i].Findings = findings
		}
		if !slices.Contains([]config.Mode{config.ModeObserve, config.ModeRepair, config.ModeBuffer, config.ModeReparse}, g.Settings.Mode) {
			return nil, fmt.Errorf("the capture is damaged: it has the mode %q", g.Settings.Mode)
		}
	}
	return &r, nil
}

// Size is the number of bytes recorded.
func (r *Record) Size() int {
	if r == nil {
		return 0
	}
	return r.size
}

// add appends as much as the limit leaves room for.
func (r *Record) add(to *Text, p []byte) {
	if room := r.limit - r.size; len(p) > room {
		p, r.Truncated = p[:room], true
	}
	*to = append(*to, p...)
	r.size += len(p)
}

// BeginGeneration notes that the upstream has answered.
func (r *Record) BeginGeneration(p rewrite.Plan, status int, streamed bool) {
	if r == nil {
		return
	}
	s := Settings{
		Mode: p.Mode, RouteMode: p.Route.Mode, Server: p.Server, Root: p.Root, MarkerBan: p.Ban,
		SplitReasoning: p.Route.SplitReasoning, Thinking: p.Route.Thinking, ReasoningField: p.Route.ReasoningField,
		Arguments: p.Route.Arguments, Retries: p.Route.Retries, Hold: p.Route.Hold, InvalidCalls: p.Route.InvalidCalls,
		Grammar: p.Route.Grammar, Defaults: p.Route.Defaults, Overrides: p.Route.Overrides,
	}
	if p.Family != nil {
		s.Family = p.Family.ID()
	}
	r.Generations = append(r.Generations, Generation{Settings: s, Status: status, Streamed: streamed})
	r.open = true
}

// AddUpstream records bytes of the generation's body.
func (r *Record) AddUpstream(p []byte) {
	if r != nil && r.open {
		r.add(&r.Generations[len(r.Generations)-1].Body, p)
	}
}

// EndGeneration notes the end of the body, and the failure that cut it, if any.
func (r *Record) EndGeneration(cut *rewrite.Failure) {
	if r == nil || !r.open {
		return
	}
	r.open = false
	if cut != nil {
		r.Generations[len(r.Generations)-1].Cut = cut.Reason
	}
}

// NoteRecipe adds the recipe by which the session has read the last generation, if any.
func (r *Record) NoteRecipe(s *rewrite.Session) {
	if r != nil && len(r.Generations) > 0 {
		r.Generations[len(r.Generations)-1].Recipe = s.RecipeNotes()
	}
}

// AddAnswer records bytes that the client is sent.
func (r *Record) AddAnswer(p []byte) {
	if r != nil {
		r.add(&r.Answer, p)
	}
}
