//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/parsers"
)

// Every tool parser that a pinned server registers is a family or an alias, or the manual says why not.
// Each such family has a row in families.toml that sets it up for that server, or says why it cannot.
func TestEveryParserNameIsKnown(t *testing.T) {
	manual, err := os.ReadFile("../docs/models.md")
	if err != nil {
		t.Fatal(err)
	}
	_, refused, _ := strings.Cut(string(manual), "## Not read\n")
	refused, _, _ = strings.Cut(refused, "\n## ")
	rows := familyRows(t)
	for server, registry := range map[string]struct{ file, entry string }{
		"vllm":   {"vllm/tool_parsers/__init__.py", `(?m)^    "([^"]+)": \(`},
		"sglang": {"sglang/srt/function_call/function_call_parser.py", `(?m)^        "([^"]+)": [A-Z]`},
	} {
		cmd := exec.Command("bash", "-c", `source servers/lib.sh && python_env "$0"`, server)
		cmd.Stderr = os.Stderr
		env, err := cmd.Output()
		paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(env)), "lib/python*/site-packages", registry.file))
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s has no %s: %v", server, registry.file, err)
		}
		source, err := os.ReadFile(paths[0])
		entries := regexp.MustCompile(registry.entry).FindAllSubmatch(source, -1)
		if len(entries) < 40 {
			t.Fatalf("only %d parsers were found in %s: %v", len(entries), paths[0], err)
		}
		t.Logf("%s has %d parsers", server, len(entries))
		for _, entry := range entries {
			name := string(entry[1])
			if known, listed := parsers.Lookup(name) != nil, strings.Contains(refused, "`"+name+"`"); known == listed {
				t.Errorf("%s's parser %s: accepted is %t, and listed as not read is %t", server, name, known, listed)
			}
			if f := parsers.Lookup(name); f != nil && !rows[f.ID()].setsUp(server) {
				t.Errorf("%s has the parser %s, but servers/families.toml has no %[1]s in [%[3]s]", server, name, f.ID())
			}
		}
	}
}
