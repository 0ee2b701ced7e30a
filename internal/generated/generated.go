// Package generated is for the tests that keep a part of a file, such as a table in the manual, equal to what the code
// says. With -update they rewrite it.
package generated

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated parts of files")

// Table checks the lines of a page between "<!-- name -->" and the next "<!-- end -->".
func Table(t *testing.T, path, name, want string) {
	t.Helper()
	Part(t, path, `(?s)<!-- `+regexp.QuoteMeta(name)+` -->\n(.*?)<!-- end -->`, want)
}

// Part checks the text that the first group of a regular expression matches in a file.
func Part(t *testing.T, path, pattern, want string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	at := regexp.MustCompile(pattern).FindStringSubmatchIndex(text)
	switch {
	case at == nil:
		t.Errorf("%s has no place for its generated part: nothing matches %q", path, pattern)
	case *update:
		if err := os.WriteFile(path, []byte(text[:at[2]]+want+text[at[3]:]), 0o644); err != nil {
			t.Error(err)
		}
	case text[at[2]:at[3]] != want:
		t.Errorf("%s is out of date; this test with -update writes:\n%s", path, want)
	}
}
