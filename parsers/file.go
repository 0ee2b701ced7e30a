package parsers

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/toolmend/toolmend/internal/textfile"
)

// A File is a family's YAML text. docs/adding-a-family.md describes its keys.
type File struct {
	Name string // for error messages
	Data []byte
}

// fileVersion is the only version of the file that there has been.
const fileVersion = 1

// A description is a family's file, decoded.
type description struct {
	naming    `yaml:",inline"`
	Signature string
	IDs       string
	Reasoning thinking
	Template  templates
	Examples  []example
	format    `yaml:",inline"`
}

// A naming is the part of a description by which its family is found. In a built-in file it comes first, and ends with
// the priority.
type naming struct {
	Version         int
	ID              string
	Extends         string
	Aliases         words
	Models          words
	AmbiguousModels words `yaml:"ambiguous_models"`
	Priority        int
}

// A format is the part of a description that says how text is written, which is what "extends" takes over.
type format struct {
	Arguments string // a key of engines
	Names     string // a key of renames
	Padded    bool   // a line end on each side of a raw value is layout
	NullWord  string `yaml:"null_word"` // another spelling of null in a raw value
	Entities  bool   // names and keys are escaped as in XML
	Variants  map[string]words
	Markers   map[string]words // by the name of their role
	Slips     map[string]words // markers as models get them wrong
	Opening   map[string]words // markers that count only at the start of the answer
	Write     writing
	Grammar   bool // servers can be made to enforce what Write says
}

// words are a list of strings, or one string alone.
type words []string

func (w *words) UnmarshalYAML(node *yaml.Node) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	*w = nil
	for _, item := range items {
		cut := item.Style == 0 && item.LineComment != "" && strings.ContainsAny(item.Value, "<[")
		if item.Kind != yaml.ScalarNode || cut {
			return fmt.Errorf("line %d: put the text in quotes, or YAML reads a part of it as its own syntax", item.Line)
		}
		*w = append(*w, item.Value)
	}
	return nil
}

// jsonText is a YAML value, as JSON.
type jsonText string

func (j *jsonText) UnmarshalYAML(node *yaml.Node) error {
	var value any
	if err := node.Decode(&value); err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("line %d: the value has no form in JSON: %w", node.Line, err)
	}
	*j = jsonText(data)
	return nil
}

// text returns the file in UTF-8.
func (f File) text() []byte { return []byte(textfile.ToUTF8(string(f.Data))) }

var (
	yamlError  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownKey = regexp.MustCompile(`^field (.*) not found in type .*`)
	wrongType  = regexp.MustCompile(`^cannot unmarshal !!(\w+)(.*) into .*`)
)

// decode reads the file. Its format goes over base, key by key.
func (f File) decode(base format) (*description, error) {
	for _, m := range []*map[string]words{&base.Variants, &base.Markers, &base.Slips, &base.Opening} {
		*m = maps.Clone(*m)
	}
	d := &description{format: base}
	decoder := yaml.NewDecoder(bytes.NewReader(f.text()))
	decoder.KnownFields(true)
	err := decoder.Decode(d)
	if d.Version > fileVersion {
		return nil, f.locate(mistakeAt("version").is("version %d needs a newer toolmend; this one reads version %d", d.Version, fileVersion))
	}
	if err == nil || errors.Is(err, io.EOF) {
		var next yaml.Node
		if decoder.Decode(&next) == nil && next.Content[0].Tag != "!!null" {
			return nil, fmt.Errorf("%s:%d: a file holds one family", f.Name, next.Line)
		}
		return d, nil
	}
	line, message := explain(err)
	return nil, fmt.Errorf("%s:%d: %s", f.Name, max(line, 1), message)
}

// explain puts an error of the YAML decoder in a file's own terms. The line is 0 if it names none.
func explain(err error) (line int, message string) {
	message = err.Error()
	if list, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = list.Errors[0]
	}
	parts := yamlError.FindStringSubmatch(message)
	line, _ = strconv.Atoi(parts[1])
	message = unknownKey.ReplaceAllString(parts[2], `unknown key "$1"`)
	return line, wrongType.ReplaceAllString(message, "this key does not take the $1$2")
}

// A mistake is something wrong in a description.
type mistake struct {
	path []string // to where it is: keys, and the values or indices of a list's items
	text string
}

func mistakeAt(path ...string) *mistake { return &mistake{path: path} }

func (m *mistake) is(format string, args ...any) *mistake {
	m.text = fmt.Sprintf(format, args...)
	return m
}

// checkChoice returns a mistake unless value is absent or one of the keys of choices.
func checkChoice[K ~string, V any](choices map[K]V, value K, path ...string) *mistake {
	if _, ok := choices[value]; ok || value == "" {
		return nil
	}
	return mistakeAt(path...).is("%q is not one of %q", value, slices.Sorted(maps.Keys(choices)))
}

// locate makes an error with the line of as much of the mistake's path as the file has.
func (f File) locate(m *mistake) error {
	var document yaml.Node
	line := 1
	if yaml.Unmarshal(f.text(), &document) == nil && len(document.Content) > 0 {
		node := document.Content[0]
		for _, step := range m.path {
			isMap := node.Kind == yaml.MappingNode
			for i, child := range node.Content {
				if isMap && i%2 == 0 && child.Value == step {
					line, node = child.Line, node.Content[i+1]
					break
				}
				if !isMap && (child.Value == step || strconv.Itoa(i) == step) {
					line, node = child.Line, child
					break
				}
			}
		}
	}
	return fmt.Errorf("%s:%d: %s", f.Name, line, m.text)
}
