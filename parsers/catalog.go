package parsers

import (
	"bytes"
	"cmp"
	"embed"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:generate go test -run TestGeneratedTables -update

//go:embed formats/*.yaml
var embedded embed.FS

// A Catalog is a set of families. It is immutable. A nil *Catalog has the built-in families.
type Catalog struct {
	families []*Family          // in the order in which Detect tries them
	byName   map[string]*Family // by the plainName of each id and alias
}

// builtin reads only the namings, and compiles a family when it is first handed out. A process uses few, and reading
// them all would leave a MiB of its memory resident. The tests compile every file.
var builtin = sync.OnceValue(func() *Catalog {
	c := &Catalog{byName: map[string]*Family{}}
	var namings bytes.Buffer
	paths, _ := fs.Glob(embedded, "formats/*")
	for _, path := range paths {
		data, _ := embedded.ReadFile(path)
		c.families = append(c.families, &Family{file: File{path, data}})
		namings.WriteString("---\n")
		namings.Write(data[:endOfNaming.FindIndex(data)[1]])
	}
	decoder := yaml.NewDecoder(&namings)
	for _, f := range c.families {
		var n naming
		must(decoder.Decode(&n))
		f.setNaming(n)
		for _, name := range append(f.Aliases(), f.ID()) {
			c.byName[plainName(name)] = f
		}
		f.load = sync.OnceFunc(func() { must(f.compile(c.byName[plainName(f.naming.Extends)].loaded())) })
	}
	slices.SortFunc(c.families, byPriority)
	return c
})

var endOfNaming = regexp.MustCompile(`\npriority:.*\n`)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// loaded returns the family, which may be nil, ready for use.
func (f *Family) loaded() *Family {
	if f != nil && f.load != nil {
		f.load()
	}
	return f
}

func byPriority(a, b *Family) int {
	return cmp.Or(cmp.Compare(a.naming.Priority, b.naming.Priority), cmp.Compare(a.ID(), b.ID()))
}

func (c *Catalog) orBuiltin() *Catalog {
	if c == nil {
		return builtin()
	}
	return c
}

// Compile returns a catalog of the files' families and the built-in ones. A file replaces the built-in family with its
// id, and takes over the aliases that it lists. The error names the file and line of the first mistake.
func Compile(files ...File) (*Catalog, error) { return builtin().with(files) }

// with returns a catalog with more families. Each is compiled after the one that it extends.
func (c *Catalog) with(files []File) (*Catalog, error) {
	var waiting []*Family
	own := map[string]*Family{}
	for _, file := range files {
		d, err := file.decode(format{})
		if err != nil {
			return nil, err
		}
		f := &Family{file: file}
		f.setNaming(d.naming)
		if m := c.claimNames(f, own); m != nil {
			return nil, file.locate(m)
		}
		waiting = append(waiting, f)
	}
	next := &Catalog{families: slices.Clone(waiting), byName: maps.Clone(c.byName)}
	baseOf := func(f *Family) *Family {
		if base := own[plainName(f.naming.Extends)]; base != nil && base != f {
			return base
		}
		return c.byName[plainName(f.naming.Extends)].loaded()
	}
	for len(waiting) > 0 {
		i := slices.IndexFunc(waiting, func(f *Family) bool { return !slices.Contains(waiting, baseOf(f)) })
		if i < 0 {
			return nil, waiting[0].file.locate(mistakeAt("extends").is("families extend one another in a circle"))
		}
		if err := waiting[i].compile(baseOf(waiting[i])); err != nil {
			return nil, err
		}
		waiting = slices.Delete(waiting, i, i+1)
	}
	replaced := func(f *Family) bool { return own[plainName(f.ID())] != nil }
	next.families = append(next.families, slices.DeleteFunc(slices.Clone(c.families), replaced)...)
	maps.DeleteFunc(next.byName, func(_ string, f *Family) bool { return replaced(f) })
	maps.Copy(next.byName, own)
	slices.SortFunc(next.families, byPriority)
	return next, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)

// claimNames enters a family's id and aliases in own, which holds those of the files before it.
func (c *Catalog) claimNames(f *Family, own map[string]*Family) *mistake {
	if f.naming.Version != fileVersion {
		return mistakeAt("version").is(`the file needs "version: %d"`, fileVersion)
	}
	at := mistakeAt("id")
	for i, name := range append([]string{f.ID()}, f.naming.Aliases...) {
		plain := plainName(name)
		if i > 0 {
			at = mistakeAt("aliases", name)
		}
		switch other := c.byName[plain]; {
		case !validName.MatchString(name) || plain == "auto" || plain == "none":
			return at.is(`%q is no id or alias: use up to 64 letters, digits, "_", "-" and ".", but not "auto" or "none"`, name)
		case own[plain] != nil:
			return at.is("the name %q is also in %s", name, own[plain].file.Name)
		case i > 0 && other != nil && plainName(other.ID()) == plain:
			return at.is("%q is a built-in family; to replace it, make that the id", name)
		}
		own[plain] = f
	}
	return nil
}

// Families lists the built-in families.
func Families() []*Family { return builtin().Families() }

// Lookup is Catalog.Lookup among the built-in families.
func Lookup(name string) *Family { return builtin().Lookup(name) }

// Detect is Catalog.Detect among the built-in families.
func Detect(model string) *Family { return builtin().Detect(model) }

// Families lists the families by priority.
func (c *Catalog) Families() []*Family {
	all := slices.Clone(c.orBuiltin().families)
	for _, f := range all {
		f.loaded()
	}
	return all
}

// Lookup returns the family with this id or server alias, ignoring case, "-" and "_"; or nil.
func (c *Catalog) Lookup(name string) *Family { return c.orBuiltin().byName[plainName(name)].loaded() }

var (
	withoutSeparators = strings.NewReplacer("-", "", "_", "")
	withHyphens       = strings.NewReplacer("_", "-", " ", "-")
)

func plainName(name string) string {
	return withoutSeparators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// modelName returns a model's name, or a pattern, in the form in which the two are compared.
func modelName(model string) string { return withHyphens.Replace(strings.ToLower(model)) }

func (f *Family) setNaming(n naming) {
	f.naming = n
	for _, pattern := range n.Models {
		f.patterns = append(f.patterns, modelName(pattern))
	}
	for _, pattern := range n.AmbiguousModels {
		f.ambiguous = append(f.ambiguous, modelName(pattern))
	}
}

// Detect returns the family that a model's name suggests, or nil.
func (c *Catalog) Detect(model string) *Family {
	name := modelName(model)
	inName := func(pattern string) bool { return strings.Contains(name, pattern) }
	for _, f := range c.orBuiltin().families {
		switch {
		case slices.ContainsFunc(f.ambiguous, inName):
			return nil
		case slices.ContainsFunc(f.patterns, inName):
			return f.loaded()
		}
	}
	return nil
}

// Recognize returns the family whose signature comes first in the text, the longest of several; or nil. Parsing cannot
// do this job, as a family forgives enough to read its neighbours' markup.
func (c *Catalog) Recognize(text string) (found *Family) {
	var best []int
	for _, f := range c.Families() {
		if f.spec.Signature == "" {
			continue
		}
		span := regexp.MustCompile(f.spec.Signature).FindStringIndex(text)
		if span != nil && (best == nil || cmp.Or(best[0]-span[0], span[1]-best[1]) > 0) {
			found, best = f, span
		}
	}
	return found
}

// ReasoningMarker returns some family's marker of reasoning that the text holds, or "".
func (c *Catalog) ReasoningMarker(text string) string {
	for _, f := range c.Families() {
		opener, closer, _ := strings.Cut(f.spec.Write.Reasoning, "{text}")
		if f.spec.Reasoning.Start == neverOpen {
			closer = "" // alone it shows nothing, and it may end other messages too
		}
		for _, marker := range []string{strings.TrimSpace(closer), strings.TrimSpace(opener)} {
			if marker != "" && strings.Contains(text, marker) {
				return marker
			}
		}
	}
	return ""
}
