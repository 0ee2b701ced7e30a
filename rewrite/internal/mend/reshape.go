package mend

import (
	"bytes"
	"slices"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/parsers"
)

// maxRounds bounds the repairs inside one another, each of which reads its value anew.
const maxRounds = 8

// resolve mends the item in doubt, which has ended. last says that its container closes next.
func (a *arguments) resolve(last bool) {
	d := a.doubt
	a.doubt = doubt{}
	value := bytes.Clone(bytes.TrimRight(a.text[d.value:], " \t\r\n"))
	switch d.kind {
	case wrapper:
		if inside := a.unwrapped(value, last); inside != nil {
			a.tally.note(WrappedArguments)
			a.text = append(a.text[:d.item], inside[1:len(inside)-1]...)
		}
	case forked:
		inner := a.inner(d.node.Branch(value), nil)
		inner.chosen = true
		if mended := inner.whole(value); bytes.HasPrefix(mended, value[:d.from-d.value]) {
			a.text = append(a.text[:d.value], mended...)
		}
	default:
		a.resolveValue(d, value)
	}
}

func (a *arguments) resolveValue(d doubt, value []byte) {
	var swallowed []byte
	if a.markup != nil && value[0] == '"' {
		value, swallowed = a.withoutMarkup(d, value)
	}
	misfits := d.kind == misfit && !allows(d.node, schema.TypeOf(value))
	optional := d.depth > 0 && a.levels[d.depth-1].optional
	if misfits && optional && !allows(d.node, schema.Null) && meansNull(value) {
		a.tally.note(NullForOptional)
		a.levels[d.depth-1].emptied = a.text[d.item] != ',' && swallowed == nil
		if a.text[d.item] != ',' {
			swallowed = bytes.TrimPrefix(swallowed, []byte(","))
		}
		a.text = append(a.text[:d.item], swallowed...)
		return
	}
	if misfits {
		value = a.reshaped(value, d.node)
	}
	a.text = append(append(a.text[:d.value], value...), swallowed...)
}

// meansNull reports whether a value is null, or a string that holds a word for it.
func meansNull(value []byte) bool {
	return value[0] == 'n' || value[0] == '"' && len(value) < 16 && string(decoded(value)) == "null"
}

// inner returns the mender of a whole value. With a tool, the value is all of its arguments.
func (a *arguments) inner(node *schema.Node, tool *schema.Tool) *arguments {
	return &arguments{tally: a.tally, tool: tool, root: node, markup: a.markup, rounds: a.rounds + 1}
}

// whole mends a value that is complete.
func (a *arguments) whole(value []byte) []byte {
	a.write(value)
	a.write([]byte(" ")) // ends a scalar
	if a.err != nil {
		return value
	}
	return bytes.TrimSpace(a.text)
}

// reshaped returns the one value of a type that the node allows which a misfit can stand for, or else the misfit.
func (a *arguments) reshaped(value []byte, node *schema.Node) []byte {
	kind := TypedValues
	var other []byte
	switch types := node.Types(); schema.TypeOf(value) {
	case schema.String:
		other = held(value, node)
	case schema.Null:
		return value
	case schema.Number:
		if types&schema.String != 0 && asList(value, node) == nil {
			other = jsonx.AppendString(nil, value)
		} else if types&schema.String == 0 {
			other, kind = asList(value, node), ValueShape
		}
	default:
		other, kind = asList(value, node), ValueShape
	}
	if other == nil {
		return value
	}
	a.tally.note(kind)
	return a.inner(node, nil).whole(other)
}

// held returns the JSON value that a string holds, if the node allows its type or a list of it.
func held(quoted []byte, node *schema.Node) []byte {
	value := decoded(quoted)
	switch {
	case value == nil:
		return nil
	case fits(value, node):
		return value
	case schema.TypeOf(value) == schema.String || allows(node.Item(0), schema.String) && value[0] != '{':
		return nil // the string itself could be the item
	}
	return asList(value, node)
}

// decoded returns the value that a string holds as JSON, as a Python literal or as JSON escaped once more, or nil.
func decoded(quoted []byte) []byte {
	text := bytes.TrimSpace([]byte(jsonx.Unquote(quoted)))
	if jsonx.Valid(text) {
		return text
	}
	if value := literal(text); value != nil {
		return value
	}
	again := slices.Concat([]byte(`"`), text, []byte(`"`))
	if !jsonx.ValidString(again) {
		return nil
	}
	text = []byte(jsonx.Unquote(again))
	if jsonx.Valid(text) && (text[0] == '{' || text[0] == '[') {
		return text
	}
	return nil
}

// literal returns the JSON of a whole literal, or nil.
func literal(text []byte) []byte {
	if value, ok := parsers.ReadLiteral(text); ok {
		return bytes.TrimSpace(value)
	}
	return nil
}

// asList returns the list that a value stands for where the node allows one: that under its lone key "item", as
// parsers of XML write it, or a list of the value alone. It returns nil for none.
func asList(value []byte, node *schema.Node) []byte {
	item := node.Item(0)
	if node.Types()&schema.Array == 0 || value[0] == '[' || value[0] == 'n' {
		return nil
	}
	if key, inside, members := firstMember(value); members == 1 && string(key) == "item" && !item.Declares(key) {
		if inside[0] == '[' {
			return inside
		}
		value = inside
	} else if value[0] == '{' && members == 0 {
		return nil // it may as well be the empty list
	}
	if !allows(item, schema.TypeOf(value)) {
		return nil
	}
	return slices.Concat([]byte("["), value, []byte("]"))
}

// firstMember returns an object's first member, and how many it has.
func firstMember(object []byte) (key, value []byte, members int) {
	s := jsonx.Scan(object)
	for k := range s.Members() {
		if members == 0 {
			key, value = k, s.Value()
		}
		members++
	}
	return key, value, members
}

func allows(node *schema.Node, t schema.Types) bool { return node.Types() == 0 || node.Types()&t != 0 }

func fits(value []byte, node *schema.Node) bool {
	if node.Types()&schema.TypeOf(value) == 0 {
		return false
	}
	if schema.TypeOf(value) != schema.Number || node.AllowsFractions() {
		return true
	}
	_, fraction, _ := bytes.Cut(value, []byte("."))
	return len(bytes.Trim(fraction, "0")) == 0 && !bytes.ContainsAny(value, "eE")
}

// wrapperKeys are the keys under which the APIs and the families' envelopes put a call's arguments.
var wrapperKeys = []string{"arguments", "args", "input", "parameters", "params"}

// unwrapped returns the arguments that the object's first member holds, if it is the only one and they fit the
// tool; or else nil. The member is at the end of the text. One that the schema allows must also have a wrapper's key.
func (a *arguments) unwrapped(value []byte, alone bool) []byte {
	if alone && value[0] == '"' {
		value = decoded(value)
	}
	if !alone || value == nil || value[0] != '{' {
		return nil
	}
	outside := append(bytes.Clone(a.text), '}')
	if key, _, _ := firstMember(outside); !slices.Contains(wrapperKeys, string(key)) && !mismatches(a.tool, outside) {
		return nil
	}
	trial := a.inner(a.root, a.tool)
	trial.tally = newTrial()
	inside := trial.whole(value)
	s := jsonx.Scan(inside)
	for key := range s.Members() {
		if a.root.Property(key) == nil && !a.root.Requires(key) {
			return nil
		}
	}
	if mismatches(a.tool, inside) {
		return nil
	}
	a.tally.add(trial.tally)
	return inside
}
