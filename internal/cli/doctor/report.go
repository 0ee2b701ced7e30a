package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/servers"
)

// nextLine continues an entry of a section.
const nextLine = "\n    "

func (e *exam) report() string {
	var b strings.Builder
	for _, row := range [][2]string{
		{"Server", e.server.Title},
		{"Model", e.modelLine()},
		{"Family", e.familyLine()},
		{"Tool parser", e.toolParser.line("no call came back")},
		{"Reasoning parser", e.reasoningParser.line("the model showed no reasoning")},
	} {
		fmt.Fprintf(&b, "%-18s%s\n", row[0], row[1])
	}
	symptoms := []string{"None in these few answers, which does not prove that there are none."}
	if len(e.faults) > 0 {
		symptoms = nil
	}
	for _, f := range e.faults {
		symptoms = append(symptoms, f.symptom)
	}
	section(&b, "Faults seen", symptoms)
	section(&b, "Could not tell", append(e.standingDoubts(), e.doubts...))
	section(&b, "Settings to use", e.settings())
	return b.String()
}

func section(b *strings.Builder, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(b, "\n%s\n  %s\n", title, strings.Join(lines, "\n  "))
	}
}

func (f finding) line(whyUnknown string) string {
	return fmt.Sprintf("%s (%s)", cmp.Or(f.state, "unknown"), cmp.Or(f.evidence, whyUnknown))
}

func (e *exam) modelLine() string {
	if e.models > 1 {
		return fmt.Sprintf("%s (the server lists %d; --model chooses)", printable(e.model), e.models)
	}
	return printable(e.model)
}

func (e *exam) familyLine() string {
	switch {
	case e.family == nil:
		return "unknown (the model's name gives none, and no known markup was seen)"
	case e.byMarkup:
		return e.family.ID() + " (by the markup that the model wrote)"
	}
	return e.family.ID() + " (by the model's name)"
}

// standingDoubts are those that follow from the findings as a whole.
func (e *exam) standingDoubts() []string {
	var doubts []string
	if e.family == nil {
		value := "one that `toolmend parsers` lists"
		if e.toolParser.state == on && e.server.ParserFlag != "" {
			value = "the value of the server's " + e.server.ParserFlag
		}
		doubts = append(doubts, "The family, without which toolmend reads no markup."+nextLine+"Set TOOLMEND_PARSER to "+value+".")
	}
	if e.toolParser.state == unknown {
		doubts = append(doubts, "Whether a tool parser runs. If none does, set TOOLMEND_MODE=reparse.")
	}
	if e.reasoningParser.state == unknown {
		doubts = append(doubts, "Whether a reasoning parser runs."+nextLine+"If the model reasons and none does, set TOOLMEND_SPLIT_REASONING=true.")
	}
	if e.toolParser.state == on && e.server.Has(servers.LosesLastCall) {
		doubts = append(doubts, "What other streams lose: it depends on where steps end, and a wrong one can look healthy."+nextLine+
			"The full cure is to start without "+e.server.ParserFlag+" and set TOOLMEND_MODE=reparse.")
	}
	return doubts
}

// settings are lines of an env file.
func (e *exam) settings() []string {
	lines := []string{"TOOLMEND_UPSTREAM=" + e.upstream.String()}
	add := func(setting, why string) { lines = append(lines, "# "+why, "TOOLMEND_"+setting) }
	if strings.HasSuffix(e.upstream.Address, ":8080") {
		add("LISTEN=:8090", "The server has toolmend's default port.")
	}
	switch {
	case e.toolParser.state == off:
		add("MODE=reparse", "The server makes no calls, so toolmend makes them from the raw text.")
	case slices.ContainsFunc(e.faults, func(f fault) bool { return f.garbles }):
		add("MODE=buffer", "The server garbles streamed calls, so toolmend asks for whole answers. Text is then not live.")
	}
	if e.byMarkup {
		add("PARSER="+e.family.ID(), "The model's name does not give its format.")
	}
	if e.reasoningParser.state == off {
		add("SPLIT_REASONING=true", "The server leaves reasoning in the content.")
	}
	if slices.Contains(e.faults, structuredFailure) || slices.Contains(e.faults, structuredCut) {
		add("MARKER_BAN=always", "The server has the structured-output fault, so there is no need to wait for a first failure.")
	}
	return lines
}

// printable makes a server's words safe and short enough for a terminal.
func printable(s string) string {
	quoted := strconv.Quote(fmt.Sprintf("%.200s", s))
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}
