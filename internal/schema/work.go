package schema

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The validator cannot be cancelled, and takes exponential time under a recursive union. So a meter first walks
// every path that it could take, and gives up at a limit. A unit of work is about a comparison of two strings.
const (
	baseWork, workPerByte = 1 << 20, 32

	schemaWork = 16 // applying one subschema to one value
	numberWork = 32 // reading a number as a fraction
	maxChain   = 32 // subschemas inside one another that apply to the same value
)

// A meter is the work that is left.
type meter int

func (m *meter) spend(work int) bool {
	*m -= meter(work)
	return *m >= 0
}

// covers reports whether enough is left to validate the value against s, which is inside chain others.
func (m *meter) covers(s *jsonschema.Schema, value any, chain int) bool {
	if s == nil {
		return true
	}
	// Where these two lead depends on the path that was taken.
	if chain > maxChain || s.DynamicRef != nil || s.RecursiveRef != nil || !m.spend(schemaWork+comparisons(s, value)) {
		return false
	}
	for _, inner := range inPlace(s) {
		if !m.covers(inner, value, chain+1) {
			return false
		}
	}
	switch value := value.(type) {
	case map[string]any:
		return m.coversObject(s, value)
	case []any:
		return m.coversArray(s, value)
	case string:
		return m.spend(len(value)/8) && (s.Pattern == nil || m.coversPattern(s.Pattern, value))
	case json.Number:
		return m.spend(numberWork)
	}
	return true
}

func (m *meter) coversPattern(re jsonschema.Regexp, text string) bool {
	p := re.(*pattern)
	return p.Regexp != nil && m.spend(schemaWork+p.size*(1+len(text)))
}

func (m *meter) coversObject(s *jsonschema.Schema, object map[string]any) bool {
	work := len(s.Required) + 2*len(object)
	for _, names := range s.DependentRequired {
		work += 1 + len(names)
	}
	for _, dependency := range s.Dependencies {
		names, _ := dependency.([]string)
		work += 1 + len(names)
	}
	if !m.spend(work) {
		return false
	}
	for key, member := range object {
		own, declared := s.Properties[key]
		if !declared {
			own = asSchema(s.AdditionalProperties)
		}
		covered := m.spend(len(key)/8) && m.covers(own, member, 0) && m.covers(s.UnevaluatedProperties, member, 0)
		covered = covered && (s.PropertyNames == nil || m.covers(s.PropertyNames, key, 0))
		for re, inner := range s.PatternProperties {
			covered = covered && m.coversPattern(re, key) && m.covers(inner, member, 0)
		}
		if !covered {
			return false
		}
	}
	return true
}

func (m *meter) coversArray(s *jsonschema.Schema, array []any) bool {
	if !m.spend(len(array)) || s.UniqueItems && !m.spend(numberWork*(weight(array)+pairs(array)/8)) {
		return false
	}
	prefix, rest := items(s)
	for i, element := range array {
		own := rest
		if i < len(prefix) {
			own = prefix[i]
		}
		if !m.covers(own, element, 0) || !m.covers(s.Contains, element, 0) || !m.covers(s.UnevaluatedItems, element, 0) {
			return false
		}
	}
	return true
}

// comparisons is the work of const and enum.
func comparisons(s *jsonschema.Schema, value any) (n int) {
	if s.Const != nil {
		n++
	}
	if s.Enum != nil {
		n += len(s.Enum.Values)
	}
	if _, isString := value.(string); isString || n == 0 {
		return n
	}
	return n * numberWork * weight(value)
}

// weight is the work of comparing or hashing a value, in units of numberWork.
func weight(value any) int {
	n := 1
	switch value := value.(type) {
	case string:
		n += len(value) / 1024
	case map[string]any:
		for key, member := range value {
			n += len(key)/1024 + weight(member)
		}
	case []any:
		for _, element := range value {
			n += weight(element)
		}
	}
	return n
}

// pairs bounds the comparisons that show an array's elements to differ. The validator's hash tells scalars apart,
// but not all objects and arrays.
func pairs(array []any) int {
	containers, total := 0, 0
	for _, element := range array {
		if w := weight(element); w > 1 {
			containers, total = containers+1, total+w
		}
	}
	return containers * total
}

func asSchema(keyword any) *jsonschema.Schema {
	s, _ := keyword.(*jsonschema.Schema)
	return s
}

// items returns the schemas of an array's first elements and of the rest, in any draft.
func items(s *jsonschema.Schema) (prefix []*jsonschema.Schema, rest *jsonschema.Schema) {
	if tuple, ok := s.Items.([]*jsonschema.Schema); ok {
		return tuple, asSchema(s.AdditionalItems)
	}
	if s.Items != nil {
		return nil, asSchema(s.Items)
	}
	return s.PrefixItems, s.Items2020
}

// inPlace lists the subschemas that apply to the same value as s.
func inPlace(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	for _, inner := range [...]*jsonschema.Schema{s.Ref, s.Not, s.If, s.Then, s.Else} {
		if inner != nil {
			all = append(all, inner)
		}
	}
	for _, inner := range s.DependentSchemas {
		all = append(all, inner)
	}
	for _, dependency := range s.Dependencies {
		all = append(all, asSchema(dependency))
	}
	return all
}

// subschemas lists all that s applies to a value or its parts. Some are nil.
func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	prefix, rest := items(s)
	all := append(inPlace(s), rest, s.Contains, s.UnevaluatedItems, asSchema(s.AdditionalProperties), s.UnevaluatedProperties, s.PropertyNames)
	return slices.Concat(all, prefix, slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.PatternProperties)))
}
