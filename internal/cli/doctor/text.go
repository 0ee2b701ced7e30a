package doctor

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/toolmend/toolmend/internal/servers"
)

// text is the report for a terminal.
func (r *report) text() string {
	var b strings.Builder
	reasons := strings.Split(r.RecipeReason, "; ")
	for i := range reasons {
		reasons[i] = printable(reasons[i])
	}
	for _, row := range [][2]string{
		{"Server", servers.Of(r.Server).Title},
		{"Model", printable(r.Model)},
		{"Family", fmt.Sprintf("%s (%s)", cmp.Or(r.Family, "unknown"), familySources[r.FamilyFrom])},
		{"Recipe", cmp.Or(string(r.Recipe), "none") + "\n" + strings.Join(reasons, "\n")},
		{"Tool parser", r.ToolParser.line()},
		{"Reasoning parser", r.ReasoningParser.line()},
	} {
		fmt.Fprintf(&b, "%-18s%s\n", row[0], indent(row[1], 20))
	}
	var models, settings []string
	for _, m := range r.Models {
		window := "not stated"
		if m.Window > 0 {
			window = strconv.Itoa(m.Window)
		}
		models = append(models, fmt.Sprintf("%10s  %s", window, printable(m.ID)))
	}
	for _, s := range r.Settings {
		if s.Reason != "" {
			settings = append(settings, "# "+s.Reason)
		}
		settings = append(settings, s.Name+"="+s.Value)
	}
	faults := r.Faults
	if len(faults) == 0 {
		faults = []string{"None in these few answers, which does not prove that there are none."}
	}
	section(&b, "Windows in tokens (--model chooses another model)", models)
	section(&b, "Faults seen without toolmend", faults)
	section(&b, "Could not tell", r.Doubts)
	block(&b, "No family reads this call, as the server's template writes it", r.UnreadCall)
	block(&b, "A draft that does. Save it as my_family.yaml in TOOLMEND_FORMATS, and run doctor again", r.Draft)
	section(&b, "Settings to use", settings)
	for _, a := range r.Agents {
		block(&b, a.Name+", in "+cmp.Or(a.File, "its shell"), a.Config)
	}
	// Blocks keep their line ends, but nothing else that a terminal would act on.
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' {
			return unicode.ReplacementChar
		}
		return c
	}, b.String())
}

func (f finding) line() string { return fmt.Sprintf("%s (%s)", f.State, f.Evidence) }

// indent moves all lines but the first.
func indent(text string, width int) string {
	return strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", width))
}

func section(b *strings.Builder, title string, entries []string) {
	if len(entries) > 0 {
		fmt.Fprintf(b, "\n%s\n", title)
	}
	for _, entry := range entries {
		fmt.Fprintf(b, "  %s\n", indent(entry, 4))
	}
}

func block(b *strings.Builder, title, text string) {
	if text != "" {
		fmt.Fprintf(b, "\n%s\n  %s\n", title, indent(strings.Trim(text, "\n"), 2))
	}
}

// printable makes a server's words one short line.
func printable(s string) string {
	quoted := strconv.Quote(fmt.Sprintf("%.200s", s))
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}
