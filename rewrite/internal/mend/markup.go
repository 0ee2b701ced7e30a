package mend

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/parsers"
)

// markup is how a family writes one argument. A server's parser that stumbles leaves pieces of it in a string.
type markup struct {
	family *parsers.Family
	tools  *schema.Tools

	before, after  string   // the value, with someKey for the key
	padding        string   // the blanks with which after begins
	lineEnd        string   // what stands between a value that lacks its closer and the next argument
	opener, closer string   // how the two begin, as far as tells them from other tags; opener is "" for a quote token
	signs          [][]byte // what makes a string doubtful
	argument       func() *regexp.Regexp
}

const (
	someKey, someValue = "KEY", "VALUE"
	// stemSize is how much of a marker shows that it is the family's, beyond what its opener and closer share.
	stemSize = 7
	// maxSplitMembers bounds the members of a call that are searched for swallowed ones.
	maxSplitMembers = 256
)

// newMarkup returns nil for a family that writes no markup between a call's braces.
func newMarkup(f *parsers.Family, tools *schema.Tools) *markup {
	before, after, _ := strings.Cut(f.WriteArguments(`{"`+someKey+`":"`+someValue+`"}`), someValue)
	if !strings.Contains(after, "<") {
		return nil
	}
	m := &markup{family: f, tools: tools, before: before, after: after}
	m.opener, _, _ = strings.Cut(before, someKey)
	m.closer, _, _ = strings.Cut(strings.TrimSpace(after), someKey)
	m.padding, _, _ = strings.Cut(after, m.closer)
	m.lineEnd = cmp.Or(m.padding, after[len(strings.TrimRight(after, "\n")):])
	shared := 0
	for shared < min(len(m.opener), len(m.closer)) && m.opener[shared] == m.closer[shared] {
		shared++
	}
	for _, stem := range []*string{&m.opener, &m.closer} {
		if m.opener != "" { // a tag may come broken, but a quote token is whole
			*stem = strings.TrimSuffix(strings.ToValidUTF8((*stem)[:min(len(*stem), shared+stemSize)], ""), ">")
		}
		if *stem != "" {
			m.signs = append(m.signs, []byte(*stem), []byte(m.lineEnd+*stem))
		}
	}
	m.argument = sync.OnceValue(func() *regexp.Regexp {
		loose := strings.NewReplacer(someKey, `([^<>"\n]+)`, `"true"`, `"\w+"`, `"string"`, `"\w+"`, "\n", `\n?`)
		return regexp.MustCompile(loose.Replace(regexp.QuoteMeta(before)))
	})
	return m
}

// find returns where the first sign of markup begins in a piece of a JSON string, and whether it is whole. Without
// one it returns the piece's length.
func (m *markup) find(p []byte) (at int, whole bool) {
	const longestEscape = 6
	var buffer [256]byte
	for ; at < len(p); at++ {
		c := p[at]
		if c != '\\' && c != m.closer[0] {
			continue
		}
		var d jsonx.Decoder
		text := d.Append(buffer[:0], p[at:min(len(p), at+longestEscape*4)])
		for _, sign := range m.signs {
			if len(text) > 0 && text[0] != sign[0] {
				continue
			}
			d = jsonx.Decoder{}
			text = d.Append(buffer[:0], p[at:min(len(p), at+longestEscape*len(sign))])
			if bytes.HasPrefix(text, sign) || bytes.HasPrefix(sign, text) {
				return at, len(text) >= len(sign)
			}
		}
		if c == '\\' {
			at++
		}
	}
	return len(p), false
}

// withoutMarkup returns a string value without the markup that a parser left in it, and the members that it had
// swallowed, each after a comma. What lies before the doubt keeps its bytes.
func (a *arguments) withoutMarkup(d doubt, quoted []byte) (value, swallowed []byte) {
	m, text := a.markup, jsonx.Unquote(quoted)
	if list := a.elements(d, text); list != nil {
		a.tally.note(MarkupInArguments)
		return list, nil
	}
	parts := []part{{text: text}}
	if d.depth == 1 && a.tool != nil && m.opener != "" && a.levels[0].index < maxSplitMembers {
		parts = m.split(text, func(key string) bool { return a.root.Declares([]byte(key)) && !a.has(key) })
	}
	for _, p := range parts[1:] {
		swallowed = append(jsonx.AppendString(append(swallowed, ','), p.key), ':')
		swallowed = append(swallowed, a.inner(a.root.Property([]byte(p.key)), nil).whole(jsonx.AppendString(nil, m.trim(p.text)))...)
	}
	gone := quoted[:max(d.from-d.value, 1)]
	rest, extends := strings.CutPrefix(m.trim(parts[0].text), jsonx.Unquote(append(bytes.Clone(gone), '"')))
	if !extends || swallowed == nil && m.trim(text) == text {
		return quoted, nil
	}
	a.tally.note(MarkupInArguments)
	return append(jsonx.AppendEscaped(bytes.Clone(gone), []byte(rest)), '"'), swallowed
}

// has reports whether the call's object has had the key so far.
func (a *arguments) has(key string) bool {
	s := jsonx.Scan(a.text)
	for k := range s.Members() {
		if string(k) == key {
			return true
		}
	}
	return false
}

type part struct{ key, text string }

// split takes apart a value that runs on into further arguments. That shows in the last one's missing closer, which
// the parser took for the value's own. Each must have a key that is free, and no sentence may lead up to it.
func (m *markup) split(text string, free func(key string) bool) []part {
	whole := []part{{text: text}}
	var parts []part
	key, start := "", 0
	for _, at := range m.argument().FindAllStringSubmatchIndex(text, -1) {
		parts = append(parts, part{key, text[start:at[0]]})
		key, start = text[at[2]:at[3]], at[1]
		repeated := slices.ContainsFunc(parts, func(p part) bool { return p.key == key })
		if repeated || !free(key) || inSentence(text[:at[0]]) {
			return whole
		}
	}
	if parts == nil || strings.Contains(text[start:], m.closer) {
		return whole
	}
	for i := range parts {
		parts[i].text = strings.TrimSuffix(parts[i].text, m.lineEnd)
	}
	return append(parts, part{key, text[start:]})
}

func inSentence(before string) bool {
	return before != "" && strings.IndexByte(" `", before[len(before)-1]) >= 0
}

// onlyTags matches tags and nothing else. The last may be unfinished.
var onlyTags = regexp.MustCompile(`^(\s*[\]\[]*<[^<>\n]{0,40}(>\[?|$))*\s*$`)

// trim removes the quote tokens around a value, or a closer at its end that closes nothing inside it.
func (m *markup) trim(text string) string {
	if m.opener == "" {
		inside := strings.TrimSuffix(strings.TrimPrefix(text, m.closer), m.closer)
		if strings.Contains(inside, m.closer) || inSentence(inside) && !strings.HasPrefix(text, m.closer) {
			return text
		}
		return inside
	}
	at := strings.Index(text, m.closer)
	if at < 0 || inSentence(text[:at]) {
		return text
	}
	head, tail := text[:at], text[at:]
	if strings.Contains(head, m.opener) || strings.Contains(head, strings.Replace(m.closer, "/", "", 1)) {
		return text
	}
	closer := strings.TrimSpace(m.after)
	if !strings.HasPrefix(closer, tail) && !onlyTags.MatchString(strings.TrimPrefix(tail, closer)) {
		return text
	}
	return strings.TrimSuffix(head, m.padding)
}

// elements returns the list or object whose markup a string holds, as the family's parser reads it, or nil. Only
// families that write containers as elements have such markup.
func (a *arguments) elements(d doubt, text string) []byte {
	m := a.markup
	inArguments := d.kind == misfit && d.depth == 1 && a.tool != nil
	if !inArguments || m.opener == "" || !strings.HasPrefix(strings.TrimSpace(text), m.opener) {
		return nil
	}
	key, l := jsonx.Unquote(a.text[a.key:bytes.LastIndexByte(a.text[:d.value], '"')+1]), m.family.Layout(a.tool.Name, 0)
	var got collector
	p := m.family.NewParser(parsers.Options{Tools: m.tools, Scope: parsers.AllCalls}, &got)
	_ = p.Feed([]byte(l.Open + l.Before + strings.ReplaceAll(m.before, someKey, key) + text + // End repeats the error
		strings.ReplaceAll(m.after, someKey, key) + l.After + l.Close))
	if p.End(parsers.Normal) != nil {
		return nil
	}
	if _, value, members := firstMember(got); members == 1 && fits(value, d.node) && jsonx.Valid(got) {
		return value
	}
	return nil
}

// A collector is a parser's sink that joins all it gets, so that anything beside one call's arguments spoils them.
type collector []byte

func (c *collector) Reasoning(text []byte)  { *c = append(*c, text...) }
func (c *collector) Text(text []byte)       { *c = append(*c, text...) }
func (c *collector) Arguments(json []byte)  { *c = append(*c, json...) }
func (c *collector) CallStart(parsers.Call) {}
func (c *collector) CallEnd()               {}

// keyMarkup matches what stands around a key in the families' markup: whole and broken tags, and attributes.
var keyMarkup = regexp.MustCompile(`^(\s*<[^<>]*>)*\s*(<[^<>="]*=\s*"?)?|("(\s+\w+\s*=\s*"?\w*"?)*)?\s*>?(\s*<[^<>]*(>|$))*\s*$`)

// bareKey returns the declared key that an undeclared one is without its markup, or nil.
func bareKey(key []byte, node *schema.Node) []byte {
	if !bytes.ContainsAny(key, `<>"`) || node.Declares(key) {
		return nil
	}
	if bare := keyMarkup.ReplaceAll(key, nil); node.Declares(bare) {
		return bare
	}
	return nil
}
