package schema

import (
	"errors"
	"math"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// The limits on a schema that is compiled. The compiler's time grows with the square of the subschemas, and it
// keeps the whole path of each.
const (
	maxSchemaBytes  = 512 << 10
	maxSchemaValues = 1 << 15
	maxSchemaDepth  = 64
	maxSubschemas   = 2048
	maxPathBytes    = 512 << 10 // of all subschemas together
	maxPairs        = 1 << 21   // see pairs
	maxPatternBytes = 4 << 10
	maxPatternSize  = 1 << 15 // of all patterns together; see patternSize
)

// cacheBytes bounds the memory of all compiled schemas.
const cacheBytes = 8 << 20

// A cache has the schemas that were last used, by their content.
type cache struct {
	sync.Mutex
	entries *simplelru.LRU[string, entry]
	bytes   int
}

type entry struct {
	schema *jsonschema.Schema // nil if it checks nothing
	bytes  int                // an estimate, on the high side
}

var schemas = newCache()

func newCache() *cache {
	c := new(cache)
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e entry) { c.bytes -= e.bytes }) // the size is positive
	return c
}

// compiled returns the opposite of a schema, or nil. Under "not" the validator stops at the first fault, and builds
// no tree of errors.
func (c *cache) compiled(source []byte) *jsonschema.Schema {
	if len(source) > maxSchemaBytes {
		return nil
	}
	key := string(source)
	c.Lock()
	e, found := c.entries.Get(key)
	c.Unlock()
	if found {
		return e.schema
	}
	e = compile(source)
	c.Lock()
	defer c.Unlock()
	if !c.entries.Contains(key) {
		c.entries.Add(key, e)
		c.bytes += e.bytes
	}
	for c.bytes > cacheBytes {
		c.entries.RemoveOldest()
	}
	return e.schema
}

const schemaURL = "tool:///parameters"

func compile(source []byte) entry {
	if len(source) > largeBytes {
		large.Lock()
		defer large.Unlock()
	}
	refused := entry{bytes: 256 + len(source)}
	if !jsonx.Valid(source) { // Python writes Infinity
		return refused
	}
	d := decoder{Scanner: jsonx.Scan(source), left: maxSchemaValues}
	doc := d.value()
	var size extent
	size.add(doc, 0, 0)
	if d.left < 0 || !size.withinLimits() {
		return refused
	}
	patterns := patternSet{known: map[string]*pattern{}}
	// A schema that names no draft may have a tuple in "items", or a boolean in "exclusiveMinimum".
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4} {
		c := jsonschema.NewCompiler()
		c.DefaultDraft(draft)
		c.UseLoader(nil) // its own reads files
		c.UseRegexpEngine(patterns.compile)
		_ = c.AddResource(schemaURL, doc) // it fails on a bad or repeated URL
		root, err := c.Compile(schemaURL)
		if _, ofAnotherDraft := errors.AsType[*jsonschema.SchemaValidationError](err); ofAnotherDraft {
			continue
		}
		if err != nil {
			break
		}
		seen := map[*jsonschema.Schema]bool{}
		adapt(root, newDocument(source), seen)
		bytes := refused.bytes + len(source) + 1536*len(seen) + 512*size.subschemas + 4*size.pathBytes + 128*(maxSchemaValues-d.left+patterns.size)
		return entry{&jsonschema.Schema{Not: root}, bytes}
	}
	return refused
}

// An extent is what makes a schema costly to compile. Every object and boolean may be a subschema.
type extent struct{ depth, subschemas, pathBytes, pairs int }

func (e *extent) withinLimits() bool {
	return e.depth <= maxSchemaDepth && e.subschemas <= maxSubschemas && e.pathBytes <= maxPathBytes && e.pairs <= maxPairs
}

func (e *extent) add(value any, depth, pathBytes int) {
	e.depth = max(e.depth, depth)
	if !e.withinLimits() {
		return
	}
	switch value := value.(type) {
	case bool:
		e.subschemas++
		e.pathBytes += pathBytes
	case map[string]any:
		e.subschemas++
		e.pathBytes += pathBytes
		for key, member := range value {
			e.add(member, depth+1, pathBytes+1+len(key))
		}
	case []any:
		e.pairs += pairs(value)
		for _, element := range value {
			e.add(element, depth+1, pathBytes+4)
		}
	}
}

// adapt makes a compiled schema mean what it means to the authors of tools: a format is a hint in every draft,
// and OpenAPI's nullable allows null.
func adapt(s *jsonschema.Schema, doc *document, seen map[*jsonschema.Schema]bool) {
	if s == nil || seen[s] {
		return
	}
	seen[s], s.Format = true, nil
	for _, inner := range subschemas(s) {
		adapt(inner, doc, seen)
	}
	if at := doc.resolve(strings.TrimPrefix(s.Location, schemaURL)); at != anything && doc.fragment(at).nullable {
		var null jsonschema.Types
		null.Add("null")
		plain := *s
		*s = jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Types: &null}, &plain}}
	}
}

// A pattern is a regular expression and what it costs for each byte. Without a Regexp it is one that Go cannot run,
// and a call that meets it is not checked.
type pattern struct {
	*regexp.Regexp
	source string
	size   int
}

func (p *pattern) String() string { return p.source }

// A patternSet is the patterns of one schema.
type patternSet struct {
	known map[string]*pattern
	size  int
}

// beyondGo are the errors of patterns that are right in JavaScript: lookaround, references, \u, long repeats.
var beyondGo = map[syntax.ErrorCode]bool{
	syntax.ErrInvalidPerlOp: true, syntax.ErrInvalidNamedCapture: true, syntax.ErrInvalidEscape: true,
	syntax.ErrInvalidRepeatSize: true, syntax.ErrInvalidCharRange: true, syntax.ErrLarge: true,
}

func (ps *patternSet) compile(source string) (jsonschema.Regexp, error) {
	if p := ps.known[source]; p != nil {
		return p, nil
	}
	p := &pattern{source: source}
	if len(source) <= maxPatternBytes && ps.size <= maxPatternSize {
		tree, err := syntax.Parse(source, syntax.Perl)
		if bad, ok := errors.AsType[*syntax.Error](err); ok && !beyondGo[bad.Code] {
			return nil, err
		}
		if err == nil {
			p.size = patternSize(tree)
			ps.size = min(ps.size+16+p.size, maxPatternSize+1)
		}
		if err == nil && ps.size <= maxPatternSize {
			p.Regexp = regexp.MustCompile(source) // it has parsed
		}
	}
	ps.known[source] = p
	return p, nil
}

// patternSize is about the number of instructions that a pattern compiles to, with some for its tables.
func patternSize(tree *syntax.Regexp) int {
	size := 1 + len(tree.Rune)
	if tree.Op == syntax.OpCharClass {
		size = 1 + len(tree.Rune)/8
	}
	for _, sub := range tree.Sub {
		size += patternSize(sub)
	}
	return size * max(1, tree.Min, tree.Max)
}
