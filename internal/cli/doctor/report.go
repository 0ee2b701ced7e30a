package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
)

// A report is the result of an exam, as --json gives it.
type report struct {
	Server config.Server `json:"server"`
	Model  string        `json:"model"`
	Models []model       `json:"models"`

	Family       string        `json:"family"`      // "" if it is not known
	FamilyFrom   string        `json:"family_from"` // a key of familySources
	Recipe       config.Recipe `json:"recipe"`      // "" if none serves the model
	RecipeReason string        `json:"recipe_reason"`
	UnreadCall   string        `json:"unread_call,omitempty"` // as the template writes it, if no family reads that
	Draft        string        `json:"draft,omitempty"`       // the file of a family that would

	ToolParser      finding   `json:"tool_parser"`
	ReasoningParser finding   `json:"reasoning_parser"`
	Faults          []string  `json:"faults"`
	Doubts          []string  `json:"doubts"`
	Settings        []setting `json:"settings"`
	Agents          []agent   `json:"agents"`
}

type model struct {
	ID     string `json:"id"`
	Window int    `json:"window,omitempty"` // in tokens, if the server states it
}

type setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Reason string `json:"reason,omitempty"`
}

var familySources = map[string]string{
	"":         "neither the model's name, its template nor its markup gave it away",
	"name":     "by the model's name",
	"template": "by the server's chat template",
	"markup":   "by the markup that the model wrote",
	"setting":  "by TOOLMEND_PARSER",
}

func (e *exam) report() *report {
	f := e.findings
	r := &report{
		Server: e.server.Kind, Model: e.model, Models: e.models, Recipe: f.Recipe(), RecipeReason: f.Reason,
		ToolParser: e.toolParser, ReasoningParser: e.reasoningParser,
		Faults: []string{}, Doubts: append(e.standingDoubts(), e.doubts...), Settings: e.settings(),
		Agents: configure("http://localhost"+e.listen(), e.model, cmp.Or(e.window(e.model), assumedWindow)),
	}
	if f.Family != nil {
		r.Family, r.FamilyFrom = f.Family.ID(), e.familySource()
	}
	if f.Unread != nil {
		r.UnreadCall = f.Unread.Text
		r.Draft, _ = parsers.Draft("my_family", *f.Unread)
	}
	for _, fault := range e.faults {
		r.Faults = append(r.Faults, fault.symptom)
	}
	return r
}

func (e *exam) familySource() string {
	switch {
	case e.byMarkup:
		return "markup"
	case e.route.Parser != config.ParserAuto:
		return "setting"
	case e.findings.ByTemplate:
		return "template"
	}
	return "name"
}

// standingDoubts are those that follow from the findings as a whole.
func (e *exam) standingDoubts() []string {
	doubts, cured := []string{}, e.findings.Recipe() != ""
	if e.findings.Family == nil && e.findings.Unread == nil {
		value := "one that `toolmend parsers` lists"
		if e.toolParser.State == on && e.server.ParserFlag != "" {
			value = "the value of the server's " + e.server.ParserFlag
		}
		doubts = append(doubts, "The family, without which toolmend reads no markup.\nSet TOOLMEND_PARSER to "+value+".")
	}
	if !e.server.Known() {
		doubts = append(doubts, "Which server runs the model. If this is a router, put a toolmend between it and each server.")
	}
	if e.toolParser.State == unknown && !cured {
		doubts = append(doubts, "Whether a tool parser runs. If none does, set TOOLMEND_MODE=reparse.")
	}
	if e.reasoningParser.State == unknown {
		doubts = append(doubts, "Whether a reasoning parser runs.\nIf the model reasons and none does, set TOOLMEND_SPLIT_REASONING=true.")
	}
	if e.toolParser.State == on && e.server.Has(servers.LosesLastCall) && !cured {
		doubts = append(doubts, "What other streams lose: it depends on where steps end, and a wrong one can look healthy.")
	}
	if e.window(e.model) == 0 {
		doubts = append(doubts, "The model's window, which the server does not state. Correct it in the agents' configurations.")
	}
	return doubts
}

const defaultListen = ":8080"

// listen is where toolmend can listen beside the server.
func (e *exam) listen() string {
	if strings.HasSuffix(e.upstream.Address, defaultListen) {
		return ":8090"
	}
	return defaultListen
}

// settings are all that toolmend needs to do what the report says.
func (e *exam) settings() []setting {
	list := []setting{{Name: "TOOLMEND_UPSTREAM", Value: e.upstream.String()}}
	add := func(needed bool, name, value, reason string) {
		if needed {
			list = append(list, setting{"TOOLMEND_" + name, value, reason})
		}
	}
	const kept = "The server was examined with this setting."
	parses, cured := e.toolParser.State != off, e.findings.Recipe() != ""
	garbles := slices.ContainsFunc(e.faults, func(f fault) bool { return f.garbles })
	breaksJSON := slices.Contains(e.faults, structuredFailure) || slices.Contains(e.faults, structuredCut) && !cured

	add(e.listen() != defaultListen, "LISTEN", e.listen(), "The server has toolmend's default port.")
	add(e.route.Server != config.ServerAuto, "SERVER", string(e.route.Server), kept)
	add(e.route.Recipe != config.RecipeAuto, "RECIPE", string(e.route.Recipe), kept)
	add(e.route.Parser != config.ParserAuto && !e.byMarkup, "PARSER", e.route.Parser, kept)
	add(e.byMarkup, "PARSER", e.route.Parser, "The model's name does not give its format.")
	add(!cured && !parses, "MODE", "reparse", "The server makes no calls, so toolmend makes them from the raw text.")
	add(!cured && parses && garbles, "MODE", "buffer", "The server garbles streamed calls, so toolmend asks for whole answers. Text is then not live.")
	add(!cured && parses, "TRANSLATE", "messages,responses", "Without a recipe, Claude Code's and Codex's answers are mended only so.")
	add(e.reasoningParser.State == off, "SPLIT_REASONING", "true", "The server leaves reasoning in the content.")
	add(breaksJSON, "MARKER_BAN", "always", "The server has the structured-output fault, so there is no need to wait for a first failure.")
	return list
}
