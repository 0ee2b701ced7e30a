package main

import (
	"io"
	"os"
	"slices"
	"strings"
)

const knownHeader = "# The cases that toolmend still fails on this server. The list may only shrink: e2e/measure.sh rewrites it.\n"

func writeKnown(path string, results []result) error {
	var ids []string
	for _, r := range results {
		if !r.passed() {
			ids = append(ids, r.ID+"\n")
		}
	}
	slices.Sort(ids)
	return os.WriteFile(path, []byte(knownHeader+strings.Join(ids, "")), 0o644)
}

func readKnown(path string) (ids []string, err error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if id := strings.TrimSpace(line); id != "" && id[0] != '#' {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// matchesKnown reports whether exactly the listed cases failed, and prints the differences.
// After a partial sweep, listed cases that were not played make none.
func matchesKnown(w io.Writer, known []string, results []result, partial bool) bool {
	var differences []string
	for _, r := range results {
		switch listed := slices.Contains(known, r.ID); {
		case listed && r.passed():
			differences = append(differences, r.ID+" passes: take it off the list")
		case !listed && !r.passed():
			differences = append(differences, r.ID+" fails, and is not listed")
		}
	}
	for _, id := range known {
		if !partial && !slices.ContainsFunc(results, func(r result) bool { return r.ID == id }) {
			differences = append(differences, id+" is listed, but was not played")
		}
	}
	printList(w, "Differences from the known failures", differences)
	return len(differences) == 0
}
