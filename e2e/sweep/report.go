package main

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/toolmend/toolmend/e2e/peers"
)

// A tally counts the results of one path.
type tally struct {
	cases, cuts [verdicts]int  // each by its worst way
	rightIn     [len(ways)]int // cases
	worse       int            // cases and cuts
}

func count(results []result, path string) (t tally) {
	for _, r := range results {
		if r.worse(path) {
			t.worse++
		}
		if r.isCut() {
			t.cuts[r.worst(path)]++
			continue
		}
		t.cases[r.worst(path)]++
		for i, p := range r.plays[path] {
			if p.verdict == right {
				t.rightIn[i]++
			}
		}
	}
	return t
}

func total(counts [verdicts]int) (n int) {
	for _, c := range counts {
		n += c
	}
	return n
}

// grouped yields the items that share a key, in the order of the keys.
func grouped[T any](items []T, key func(T) string) iter.Seq2[string, []T] {
	groups := map[string][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return func(yield func(string, []T) bool) {
		for _, k := range slices.Sorted(maps.Keys(groups)) {
			if !yield(k, groups[k]) {
				return
			}
		}
	}
}

func byFamily(results []result) iter.Seq2[string, []result] {
	return grouped(results, func(r result) string { return r.Family })
}

// printPath prints a path's table, and what it made worse.
func printPath(w io.Writer, path string, results []result) {
	title := "Through toolmend, mode " + path
	if path == alone {
		title = "The server alone"
	} else if _, isPeer := peers.Named(path); isPeer {
		title = "Through " + path
	}
	fmt.Fprintf(w, "\n%s\n", title)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "family\tcases\tright\tsilently wrong\tlost\terror\ttext wrong\tcuts\tsilently wrong\terror\tmade worse\t")
	row := func(name string, t tally) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t\n", name,
			total(t.cases), t.cases[right], t.cases[wrong], t.cases[lost], t.cases[raised], t.cases[textWrong],
			total(t.cuts), t.cuts[wrong], t.cuts[raised], t.worse)
	}
	for family, results := range byFamily(results) {
		row(family, count(results, path))
	}
	all := count(results, path)
	row("all", all)
	table.Flush()

	var perWay, worse []string
	for i, way := range ways {
		perWay = append(perWay, fmt.Sprintf("%d %s", all.rightIn[i], way))
	}
	fmt.Fprintf(w, "Right in each way (by tokens a step): %s\n", strings.Join(perWay, ", "))
	for _, r := range results {
		if r.worse(path) {
			worse = append(worse, r.summary(path))
		}
	}
	printList(w, "Made worse by "+path, worse)
}

// summary is a line on the ways in which a path is not right.
func (r result) summary(path string) string {
	var notes []string
	for i, p := range r.plays[path] {
		if p.verdict != right {
			notes = append(notes, fmt.Sprintf("%s %s (alone %s)", ways[i], p.verdict, r.plays[alone][i].verdict))
		}
	}
	return r.ID + ": " + strings.Join(notes, ", ")
}

// printInFull shows a case, and every answer to it.
func (r result) printInFull(w io.Writer, paths []string) {
	fmt.Fprintf(w, "\n%s\n  request  %s\n  text     %q, then %s\n", r.ID, r.Request, *r.Text, r.Finish)
	fmt.Fprintf(w, "  wanted   reasoning %q, content %q, calls %s, finish %s\n", r.Want.Reasoning, r.Want.Content, r.Want.Calls, r.Want.Finish)
	for _, path := range paths {
		plays, played := r.plays[path]
		if !played {
			continue
		}
		for i, p := range plays {
			fmt.Fprintf(w, "  %s %s: %s\n", path, ways[i], p.verdict)
			if p.verdict == right && !r.isCut() {
				continue
			}
			fmt.Fprintf(w, "           reasoning %q, content %q, calls [", p.Reasoning, p.Text)
			for _, call := range p.Calls {
				fmt.Fprintf(w, "{%s %s id %q}", call.Name, call.Arguments, call.ID)
			}
			fmt.Fprintf(w, "], finish %s\n", p.Finish)
			if p.err != nil {
				fmt.Fprintf(w, "           %v\n", p.err)
			}
		}
	}
}

// printSkipped names the cases under each reason.
func printSkipped(w io.Writer, skipped map[string][]string) {
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		fmt.Fprintf(w, "\nSkipped %d: %s\n  %s\n", len(skipped[reason]), reason, strings.Join(skipped[reason], " "))
	}
}

func printList(w io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "\n%s:\n  %s\n", title, strings.Join(lines, "\n  "))
	}
}
