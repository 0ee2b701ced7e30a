package parsers

import (
	"strings"
	"testing"
)

func withTemplate(template string) (*Catalog, error) {
	return Compile(File{"trial.yaml", []byte("version: 1\nid: trial\nextends: qwen3\ntemplate:\n" + template)})
}

func TestAModelsTemplateLiesOverItsFamilys(t *testing.T) {
	c, err := withTemplate("  alternates: true\n  one_call: true\n  by_model: [Big_2: {one_call: false, efforts: [low]}, big: {needs_user: true}]\n")
	if err != nil {
		t.Fatal(err)
	}
	family := c.Lookup("trial")
	if got := family.Template("org/BIG-2"); !got.Alternates || got.OneCall || got.NeedsUser || len(got.Efforts) != 1 {
		t.Errorf("the first entry: %+v", got)
	}
	if got := family.Template("small"); !got.OneCall || got.Efforts != nil {
		t.Errorf("no entry: %+v", got)
	}
}

func TestMistakesInATemplate(t *testing.T) {
	for template, want := range map[string]string{
		"  efforts: [huge]\n":                       `trial.yaml:4: the effort "huge"`,
		"  by_model:\n    - a: {alternate: true}\n": `trial.yaml:6: unknown key "alternate"`,
		"  by_model:\n    - {a: {}, b: {}}\n":       "trial.yaml:6: each item",
	} {
		if _, err := withTemplate(template); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", template, err, want)
		}
	}
}
