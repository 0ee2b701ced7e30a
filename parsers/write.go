package parsers

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A writing is the one way in which a family's chat template writes a turn. It shares nothing with the markers, so
// that each can test the other.
type writing struct {
	Calls     string // around all the {calls}
	Between   string // between two calls
	Call      string // around {arguments}, with {name}, and {index} from 0 or {number} from 1
	Argument  string // around a {value}, with {key}, {type} and {is_string}; without it the arguments are one object
	Comma     string // between two arguments
	Values    string // a key of valueForms
	Reasoning string // around its {text}
	Text      string // around its {text}
	End       string // of the turn
}

// valueForms are the choices of "values": whether they are Python's.
var valueForms = map[string]bool{"json": false, "python": true}

func (w *writing) check() *mistake {
	for _, t := range []struct {
		key, text, slot string
		needed          bool
	}{
		{"call", w.Call, "{arguments}", true}, {"calls", w.Calls, "{calls}", false}, {"argument", w.Argument, "{value}", false},
		{"reasoning", w.Reasoning, "{text}", false}, {"text", w.Text, "{text}", false},
	} {
		if (t.needed || t.text != "") && strings.Count(t.text, t.slot) != 1 {
			return mistakeAt("write", t.key).is("write.%s needs %s once", t.key, t.slot)
		}
	}
	return checkChoice(valueForms, w.Values, "write", "values")
}

// A Layout is the markup around a call's arguments. A turn's calls are Open, then Before, the arguments and After
// for each call, with Between between two calls, and then Close.
type Layout struct{ Open, Before, After, Between, Close string }

// Layout returns the markup of a call to the named tool. index counts the calls from 0.
func (f *Family) Layout(name string, index int) Layout {
	w := &f.spec.Write
	fill := strings.NewReplacer("{name}", f.escaped(name), "{index}", strconv.Itoa(index), "{number}", strconv.Itoa(index+1))
	before, after, _ := strings.Cut(w.Call, "{arguments}")
	l := Layout{Before: fill.Replace(before), After: fill.Replace(after), Between: w.Between}
	l.Open, l.Close, _ = strings.Cut(w.Calls, "{calls}")
	return l
}

// WriteArguments returns a JSON object as the family writes it between a Layout's Before and After.
func (f *Family) WriteArguments(object string) string {
	if f.spec.Write.Argument == "" {
		return f.writeLiteral(gjson.Parse(object))
	}
	return f.writeMembers(gjson.Parse(object))
}

func joined(v gjson.Result, separator string, item func(key string, value gjson.Result) string) string {
	var items []string
	for key, value := range v.ForEach {
		items = append(items, item(key.Str, value))
	}
	return strings.Join(items, separator)
}

func (f *Family) writeMembers(parent gjson.Result) string {
	return joined(parent, f.spec.Write.Comma, func(key string, v gjson.Result) string {
		if parent.IsArray() {
			key = itemTag
		}
		var text string
		switch {
		case f.nested && v.Type == gjson.JSON:
			text = f.writeMembers(v)
		case f.tagged && v.Type == gjson.String:
			text = v.Str
		default:
			text = f.writeLiteral(v)
		}
		return strings.NewReplacer("{key}", f.escaped(key), "{value}", text, "{type}", typeName(v),
			"{is_string}", strconv.FormatBool(v.Type == gjson.String)).Replace(f.spec.Write.Argument)
	})
}

var typeNames = map[byte]string{'{': "object", '[': "array", '"': "string", 't': "boolean", 'f': "boolean", 'n': "null"}

// typeName returns a value's type in JSON Schema.
func typeName(v gjson.Result) string { return cmp.Or(typeNames[v.Raw[0]], "number") }

var (
	pythonQuoting = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`)
	pythonWords   = strings.NewReplacer("true", "True", "false", "False", "null", "None")
)

func (f *Family) writeLiteral(v gjson.Result) string {
	comma, quote := ", ", func(text string) string { return "'" + pythonQuoting.Replace(text) + "'" }
	member := func(key string, v gjson.Result) string { return quote(key) + ": " + f.writeLiteral(v) }
	switch {
	case f.dialect == gemma:
		comma, quote = ",", func(text string) string { return f.quote + text + f.quote }
		member = func(key string, v gjson.Result) string { return key + ":" + f.writeLiteral(v) }
	case !valueForms[f.spec.Write.Values]:
		return v.Raw
	}
	switch {
	case v.IsObject():
		return "{" + joined(v, comma, member) + "}"
	case v.IsArray():
		return "[" + joined(v, comma, func(_ string, v gjson.Result) string { return f.writeLiteral(v) }) + "]"
	case v.Type == gjson.String:
		return quote(v.Str)
	case f.dialect == gemma:
		return v.Raw
	}
	return pythonWords.Replace(v.Raw)
}
