package parsers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// An example is a model's output, and what it means.
type example struct {
	Text        string
	InReasoning bool `yaml:"in_reasoning"` // the prompt has opened reasoning
	Reasoning   string
	Content     string
	Calls       []exampleCall
}

type exampleCall struct {
	Name      string
	Arguments jsonText
}

func (c exampleCall) object() string { return cmp.Or(string(c.Arguments), "{}") }

// maxExample bounds an example's text, which is read once for each of its bytes.
const maxExample = 8 << 10

func (d *description) checkExamples() *mistake {
	for i, x := range d.Examples {
		at := mistakeAt("examples", strconv.Itoa(i))
		if x.Text == "" || len(x.Text) > maxExample {
			return at.is("an example needs a text, of at most %d bytes", maxExample)
		}
		if slices.ContainsFunc(x.Calls, func(c exampleCall) bool { return c.Name == "" || c.object()[0] != '{' }) {
			return at.is("an example's call needs a name, and its arguments are an object")
		}
	}
	return nil
}

// Check reads each example of the family's file whole, byte by byte and cut in two at every place, and then its
// calls as the file's "write" spells them. It returns the number of examples. The error names the file and line.
func (f *Family) Check() (examples int, err error) {
	tools := f.spec.exampleTools()
	for i, x := range f.spec.Examples {
		if fault := f.try(x, tools); fault != "" {
			return 0, f.file.locate(mistakeAt("examples", strconv.Itoa(i)).is("the example %s", fault))
		}
		written := example{Text: f.writeCalls(x.Calls), Calls: x.Calls}
		if fault := f.try(written, tools); fault != "" {
			return 0, f.file.locate(mistakeAt("write").is("%q, written this way, %s", written.Text, fault))
		}
	}
	return len(f.spec.Examples), nil
}

func (f *Family) writeCalls(calls []exampleCall) string {
	var text strings.Builder
	var l Layout
	for i, c := range calls {
		l = f.Layout(c.Name, i)
		if i > 0 {
			l.Open = l.Between
		}
		text.WriteString(l.Open + l.Before + f.WriteArguments(c.object()) + l.After)
	}
	return text.String() + l.Close
}

// try returns how the parser's reading of an example is wrong, or "".
func (f *Family) try(x example, tools *Tools) string {
	text := []byte(x.Text)
	chunkings := [][][]byte{{text}, slices.Collect(slices.Chunk(text, 1))}
	for i := 1; i < len(text); i++ {
		chunkings = append(chunkings, [][]byte{text[:i], text[i:]})
	}
	want := x.meaning()
	for _, pieces := range chunkings {
		var got reading
		p := f.NewParser(Options{Tools: tools, Scope: AllCalls, InReasoning: x.InReasoning}, &got)
		for _, piece := range pieces {
			_ = p.Feed(piece) // End repeats the error
		}
		if err := p.End(Normal); err != nil {
			return "fails: " + err.Error()
		}
		if meaning := got.meaning(); meaning != want {
			return fmt.Sprintf("gives %s, not %s", meaning, want)
		}
	}
	return ""
}

// meaning prints what an example means, without blanks around texts and with the keys in order.
func (x *example) meaning() string {
	s := fmt.Sprintf("reasoning %q, content %q and calls [", strings.TrimSpace(x.Reasoning), strings.TrimSpace(x.Content))
	for _, c := range x.Calls {
		var value any
		_ = json.Unmarshal([]byte(c.object()), &value) // both sides are valid
		sorted, _ := json.Marshal(value)
		s += c.Name + string(sorted)
	}
	return s + "]"
}

// A reading is a Sink that keeps what it gets.
type reading struct{ example }

func (r *reading) Reasoning(text []byte) { r.example.Reasoning += string(text) }
func (r *reading) Text(text []byte)      { r.Content += string(text) }
func (r *reading) CallStart(c Call)      { r.Calls = append(r.Calls, exampleCall{Name: c.Name}) }
func (r *reading) Arguments(json []byte) { r.Calls[len(r.Calls)-1].Arguments += jsonText(json) }
func (r *reading) CallEnd()              {}

// exampleTools declares the tools that the examples call, with the types that their values have.
func (d *description) exampleTools() *Tools {
	var names []string
	members := map[string][]string{}
	for _, x := range d.Examples {
		for _, c := range x.Calls {
			if !slices.Contains(names, c.Name) {
				names = append(names, c.Name)
			}
			if c.object() != "{}" {
				members[c.Name] = append(members[c.Name], c.object()[1:len(c.object())-1])
			}
		}
	}
	for i, name := range names {
		all := gjson.Parse("{" + strings.Join(members[name], ",") + "}")
		names[i] = fmt.Sprintf(`{"function":{"name":%s,"parameters":%s}}`, jsonx.AppendString(nil, name), schemaOf(all))
	}
	return NewTools("[" + strings.Join(names, ",") + "]")
}

func schemaOf(v gjson.Result) string {
	switch {
	case v.IsObject():
		return `{"type":"object","properties":{` + joined(v, ",", func(key string, v gjson.Result) string {
			return string(jsonx.AppendString(nil, key)) + ":" + schemaOf(v)
		}) + "}}"
	case v.IsArray():
		return `{"type":"array","prefixItems":[` + joined(v, ",", func(_ string, v gjson.Result) string { return schemaOf(v) }) + "]}"
	}
	return `{"type":"` + typeName(v) + `"}`
}
