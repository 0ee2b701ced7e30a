package config

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// WriteHelp lists every setting with its default and meaning.
func WriteHelp(w io.Writer) {
	var b strings.Builder
	b.WriteString("Settings of the process, with their defaults:\n")
	for _, s := range processSettings {
		s.describe(&b, prefix)
	}
	b.WriteString("\nSettings of requests, which " + prefix + "ROUTE_<n>_<name> overrides for one route:\n")
	for _, s := range inheritedSettings {
		s.describe(&b, prefix)
	}
	b.WriteString("\nA route needs at least one of these. n counts from 0, the first match wins, and * also matches /:\n")
	for _, s := range routeSettings {
		if s.selects {
			s.describe(&b, prefix+"ROUTE_<n>_")
		}
	}
	_, _ = io.WriteString(w, b.String())
}

func (s setting) describe(b *strings.Builder, lead string) {
	fmt.Fprintf(b, "  %s%s=%s\n      %s", lead, s.name, s.fallback, s.help)
	if len(s.choices) > 0 {
		fmt.Fprintf(b, " (%s)", strings.Join(s.choices, ", "))
	}
	b.WriteByte('\n')
}

// WriteRoutes prints the routes in the order in which they are tried. The last column has the other
// settings that differ from their defaults.
func (c *Config) WriteRoutes(w io.Writer) {
	var defaults Route
	decode(new(vars), &defaults, routeSettings, nil)

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "ROUTE\tPATH\tMODEL\tUPSTREAM\tMODE\tPARSER\tSERVER\tOTHER")
	for _, r := range c.Routes {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			r.Name, cmp.Or(r.Path, "-"), cmp.Or(r.Model, "-"), r.Upstream, r.Mode, r.Parser, r.Server,
			cmp.Or(r.otherSettings(&defaults), "-"))
	}
	_ = table.Flush()
}

func (r *Route) otherSettings(defaults *Route) string {
	var others []string
	for _, s := range inheritedSettings {
		hasColumn := slices.Contains([]string{"UPSTREAM", "MODE", "PARSER", "SERVER"}, s.name)
		if value := fieldOf(r, s); !hasColumn && !value.Equal(fieldOf(defaults, s)) {
			others = append(others, fmt.Sprintf("%s=%v", s.name, value))
		}
	}
	return strings.Join(others, " ")
}
