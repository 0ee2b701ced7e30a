// Sweep plays model text through a real server with its parsers on, alone and behind toolmend, and judges what a
// client gets. e2e/sweep.sh builds and runs it. It exits 1 if a case fails, and 2 if it could not measure.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

func main() {
	ok, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "sweep:", err)
		os.Exit(2)
	}
	if !ok {
		os.Exit(1)
	}
}

func run(args []string) (ok bool, err error) {
	o, err := parseOptions(args)
	if err != nil {
		return false, err
	}
	models, err := install(o, "servers/models.sh")
	if err != nil {
		return false, err
	}
	if o.binary == "" {
		o.binary = filepath.Join(os.TempDir(), "toolmend")
		if out, err := exec.Command("go", "build", "-C", o.root, "-o", o.binary, ".").CombinedOutput(); err != nil {
			return false, fmt.Errorf("building toolmend: %w\n%s", err, out)
		}
	}
	if o.server == firstToken {
		return true, timeRecipes(os.Stdout, o, models)
	}
	plan, skipped, err := planCases(o, models)
	if err != nil {
		return false, err
	}
	s, err := servers[o.server].start(o, plan)
	if err != nil {
		return false, err
	}
	defer s.stop()
	fmt.Println(servers[o.server].title, s.version)

	results, err := playAll(o, s, plan, skipped)
	if err != nil {
		return false, err
	}
	printSkipped(os.Stdout, skipped)
	if len(results) == 0 {
		return false, errors.New("no case could be played")
	}
	if o.docs {
		err = writeDocs(o, s.version, results)
	}
	if o.update {
		err = cmp.Or(err, writeKnown(o.known, results))
	}
	if err != nil {
		return false, err
	}
	return report(os.Stdout, o, results)
}

// A batch is what one family's model is to play.
type batch struct {
	*family
	cases []textCase
}

// planCases returns the chosen cases and cuts, and by reason the ids of those that no server can play.
func planCases(o *options, models string) (plan []batch, skipped map[string][]string, err error) {
	files := o.files
	if len(files) == 0 {
		for _, pattern := range []string{"formats/*.jsonl", "*.jsonl"} {
			found, _ := filepath.Glob(filepath.Join(o.root, "parsers", "testdata", pattern)) // no match is an error below
			files = append(files, found...)
		}
	}
	cases, err := loadCases(files)
	if err != nil {
		return nil, nil, err
	}
	skipped = map[string][]string{}
	for id, cases := range grouped(cases, func(c textCase) string { return c.Family }) {
		f, err := loadFamily(models, id)
		if err != nil {
			return nil, nil, err
		}
		var playable []textCase
		for _, c := range cases {
			if reason := c.unplayable(f); reason == "" {
				playable = append(playable, c)
			} else if o.selects(c) {
				skipped[reason] = append(skipped[reason], c.ID)
			}
		}
		chosen := slices.DeleteFunc(append(playable, cutsOf(playable, o.cuts)...), func(c textCase) bool { return !o.selects(c) })
		if len(chosen) > 0 {
			plan = append(plan, batch{f, chosen})
		}
	}
	if len(plan) == 0 {
		printSkipped(os.Stdout, skipped)
		return nil, nil, errors.New("no case to play")
	}
	return plan, skipped, nil
}

// playAll plays several families at once, and adds the cases that the server lacks or refuses to skipped.
func playAll(o *options, s *server, plan []batch, skipped map[string][]string) ([]result, error) {
	results, errs := make([][]result, len(plan)), make([]error, len(plan))
	var running sync.WaitGroup
	slots := make(chan struct{}, o.jobs)
	for i, b := range plan {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			m, err := s.open(b)
			if err == nil {
				defer m.stop()
				results[i], err = playFamily(o, m, b.cases)
			}
			errs[i] = err
		})
	}
	running.Wait()
	for i, err := range errs {
		var reason notServed
		if errors.As(err, &reason) {
			for _, c := range plan[i].cases {
				if !c.isCut() {
					skipped[string(reason)] = append(skipped[string(reason)], c.ID)
				}
			}
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", plan[i].ID, err)
		}
	}
	return slices.DeleteFunc(slices.Concat(results...), func(r result) bool {
		refusal := r.refusal()
		if refusal != nil {
			reason := fmt.Sprintf("the server refuses the request before the model writes anything: %.160s", refusal)
			skipped[reason] = append(skipped[reason], r.ID)
		}
		return refusal != nil
	}), nil
}

// report prints the results, and says whether the sweep has succeeded.
func report(w io.Writer, o *options, results []result) (ok bool, err error) {
	var failed []string
	for _, r := range results {
		if !r.passed() {
			failed = append(failed, r.summary(defaultMode))
		}
		if o.verbose && (o.only != nil || !r.passed()) {
			r.printInFull(w, o.paths())
		}
	}
	for _, path := range o.paths() {
		if path != alone || !o.quick {
			printPath(w, path, results)
		}
	}
	if o.peers != nil {
		printPeers(w, o.peers, results)
	}
	if o.known == "" {
		printList(w, "Failed in mode "+defaultMode, failed)
		ok = len(failed) == 0
	} else {
		known, err := readKnown(o.known)
		if err != nil {
			return false, err
		}
		ok = matchesKnown(w, known, results, o.partial())
	}
	fmt.Fprintf(w, "\n%d passed, %d failed\n", len(results)-len(failed), len(failed))
	return ok, nil
}
