package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// writeDocs rewrites the server's section of docs/faults.md and its row in the README.
func writeDocs(o *options, version string, results []result) error {
	title := servers[o.server].title
	mark := "<!-- sweep " + o.server + " -->\n"
	section := fmt.Sprintf("%s\n## %s %s\n\n%s\n%s", mark, title, version, markdown(o.paths(), results), mark)
	if err := replace(filepath.Join(o.root, "docs", "faults.md"), `(?s)`+mark+`.*`+mark, section); err != nil {
		return err
	}
	before, after := count(results, alone), count(results, defaultMode)
	link := fmt.Sprintf("| [%s](docs/servers/%s.md)", title, o.server)
	row := fmt.Sprintf("%s %s | %d | %d → %d | %d → %d | %d | %d → %d |", link, version,
		total(before.cases), before.cases[right], after.cases[right], before.cases[wrong], after.cases[wrong],
		total(before.cuts), before.cuts[wrong], after.cuts[wrong])
	return replace(filepath.Join(o.root, "README.md"), regexp.QuoteMeta(link)+`.*`, row)
}

func replace(path, pattern, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	place := regexp.MustCompile(pattern)
	if !place.Match(page) {
		return fmt.Errorf("%s has no place for the figures: nothing matches %q", path, pattern)
	}
	return os.WriteFile(path, place.ReplaceAllLiteral(page, []byte(text)), 0o644)
}

// fewCases is the number of cases below which families share a row.
const fewCases = 10

// markdown returns a table with a column for each path: the right cases of each family, and then the totals.
func markdown(paths []string, results []result) string {
	var b strings.Builder
	fmt.Fprintf(&b, "| | Of | %s |\n|---|%s\n", strings.Join(paths, " | "), strings.Repeat("--:|", len(paths)+1))
	row := func(name string, of int, results []result, cell func(tally) int) {
		fmt.Fprintf(&b, "| %s | %d |", name, of)
		for _, path := range paths {
			fmt.Fprintf(&b, " %d |", cell(count(results, path)))
		}
		b.WriteString("\n")
	}
	rightCases := func(name string, results []result) {
		row(name, total(count(results, alone).cases), results, func(t tally) int { return t.cases[right] })
	}
	var small [][]result
	for family, results := range byFamily(results) {
		if total(count(results, alone).cases) < fewCases {
			small = append(small, results)
		} else {
			rightCases(family, results)
		}
	}
	if len(small) > 0 {
		rightCases(fmt.Sprintf("%d more families", len(small)), slices.Concat(small...))
	}
	all := count(results, alone)
	for _, v := range []verdict{right, wrong, lost, raised, textWrong} {
		row("**All: "+v.String()+"**", total(all.cases), results, func(t tally) int { return t.cases[v] })
	}
	for _, v := range []verdict{wrong, raised} {
		row("**Cuts: "+v.String()+"**", total(all.cuts), results, func(t tally) int { return t.cuts[v] })
	}
	row("**Made worse**", len(results), results, func(t tally) int { return t.worse })
	return b.String()
}
