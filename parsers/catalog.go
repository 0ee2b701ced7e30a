package parsers

import (
	"cmp"
	"embed"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

//go:generate go test -run TestGeneratedTables -update

//go:embed formats/*.yaml
var embedded embed.FS

// A Catalog is a set of families. It is immutable. A nil *Catalog has the built-in families.
type Catalog struct {
	families []*Family          // in the order in which Detect tries them
	byName   map[string]*Family // by the plainName of each id and alias
}

var builtin = sync.OnceValue(func() *Catalog {
	var files []File
	names, _ := fs.Glob(embedded, "formats/*")
	for _, name := range names {
		data, _ := embedded.ReadFile(name)
		files = append(files, File{name, data})
	}
	c, err := (&Catalog{byName: map[string]*Family{}}).with(files)
	if err != nil {
		panic(err)
	}
	return c
})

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
		f := &Family{file: file, spec: d}
		if m := c.claimNames(f, own); m != nil {
			return nil, file.locate(m)
		}
		waiting = append(waiting, f)
	}
	next := &Catalog{families: slices.Clone(waiting), byName: maps.Clone(c.byName)}
	baseOf := func(f *Family) *Family {
		if base := own[plainName(f.spec.Extends)]; base != nil && base != f {
			return base
		}
		return c.byName[plainName(f.spec.Extends)]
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
	slices.SortFunc(next.families, func(a, b *Family) int {
		return cmp.Or(cmp.Compare(a.spec.Priority, b.spec.Priority), cmp.Compare(a.ID(), b.ID()))
	})
	return next, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)

// claimNames enters a family's id and aliases in own, which holds those of the files before it.
func (c *Catalog) claimNames(f *Family, own map[string]*Family) *mistake {
	if f.spec.Version != fileVersion {
		return mistakeAt("version").is(`the file needs "version: %d"`, fileVersion)
	}
	at := mistakeAt("id")
	for i, name := range append([]string{f.ID()}, f.spec.Aliases...) {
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
func (c *Catalog) Families() []*Family { return slices.Clone(c.orBuiltin().families) }

// Lookup returns the family with this id or server alias, ignoring case, "-" and "_"; or nil.
func (c *Catalog) Lookup(name string) *Family { return c.orBuiltin().byName[plainName(name)] }

var (
	withoutSeparators = strings.NewReplacer("-", "", "_", "")
	withHyphens       = strings.NewReplacer("_", "-", " ", "-")
)

func plainName(name string) string {
	return withoutSeparators.Replace(strings.ToLower(strings.TrimSpace(name)))
}

// modelName returns a model's name, or a pattern, in the form in which the two are compared.
func modelName(model string) string { return withHyphens.Replace(strings.ToLower(model)) }

// Detect returns the family that a model's name suggests, or nil.
func (c *Catalog) Detect(model string) *Family {
	name := modelName(model)
	inName := func(pattern string) bool { return strings.Contains(name, pattern) }
	for _, f := range c.orBuiltin().families {
		switch {
		case slices.ContainsFunc(f.spec.AmbiguousModels, inName):
			return nil
		case slices.ContainsFunc(f.spec.Models, inName):
			return f
		}
	}
	return nil
}

// Recognize returns the family whose signature comes first in the text, the longest of several; or nil. Parsing cannot
// do this job, as a family forgives enough to read its neighbours' markup.
func (c *Catalog) Recognize(text string) (found *Family) {
	var best []int
	for _, f := range c.orBuiltin().families {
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
	for _, f := range c.orBuiltin().families {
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
