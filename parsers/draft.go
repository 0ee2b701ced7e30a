package parsers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// A Sample is a call, and how a chat template has written it.
type Sample struct {
	Name      string // the tool's
	Arguments string // a JSON object of two strings; each key and value is a word that the markup lacks
	Text      string // the assistant's turn, from where the model would begin to write
	End       string // the token that ends a turn, or ""
}

// A draft is a family's file in the making. Its maps go by the file's keys.
type draft struct {
	settings       string
	markers, write map[string]string
}

var emptyThought = regexp.MustCompile(`^\s*(<think>)?\s*</think>`)

// Draft returns the file of a family that reads the sample, or false if no engine fits it.
func Draft(id string, s Sample) (file string, ok bool) {
	text := strings.TrimSpace(emptyThought.ReplaceAllString(s.Text, ""))
	text = strings.TrimSpace(strings.TrimSuffix(text, s.End))
	head, rest, found := strings.Cut(text, s.Name)
	if !found || s.Name == "" || len(text) > maxExample {
		return "", false
	}
	for _, fit := range []func(*draft, string, string, Sample) bool{(*draft).fitJSON, (*draft).fitPython, (*draft).fitTags} {
		d := draft{
			markers: map[string]string{"think_open": "<think>", "think_close": "</think>", "end_of_turn": asPattern(s.End)},
			write:   map[string]string{"end": s.End},
		}
		if !fit(&d, head, rest, s) {
			continue
		}
		file = d.file(id, text, s)
		if c, err := Compile(File{id, []byte(file)}); err == nil {
			if _, err := c.Lookup(id).Check(); err == nil {
				return file, true
			}
		}
	}
	return "", false
}

func (d *draft) file(id, text string, s Sample) string {
	quoted := func(text string) []byte { return jsonx.AppendString(nil, text) }
	file := fmt.Sprintf("# A draft from one call. Check it against two calls in a turn, and against reasoning.\nversion: %d\nid: %s\n%s",
		fileVersion, quoted(id), d.settings)
	for i, m := range []map[string]string{d.markers, d.write} {
		var lines []string
		for key, value := range m {
			if value != "" {
				lines = append(lines, fmt.Sprintf("  %s: %s\n", key, quoted(value)))
			}
		}
		slices.Sort(lines)
		file += []string{"markers:\n", "write:\n"}[i] + strings.Join(lines, "")
	}
	return file + fmt.Sprintf("examples:\n  - text: %s\n    calls: [{name: %s, arguments: %s}]\n", quoted(text), quoted(s.Name), s.Arguments)
}

var (
	literalOps = strings.NewReplacer("%", "%%", "*", "**", "&", "&&", "#", "##", "?", "??", "^", "^^", "$", "$$")
	slots      = strings.NewReplacer(`"{name}"`, " * ", "{name}", " % ", `"{key}"`, " * ", "{key}", " * ", `"{type}"`, " & ", `"{is_string}"`, " & ")
	statesType = strings.NewReplacer(`"true"`, `"{is_string}"`, `"string"`, `"{type}"`)
)

// asPattern returns the pattern that reads what a text of "write" gives.
func asPattern(text string) string {
	return strings.Join(strings.Fields(slots.Replace(literalOps.Replace(text))), " ")
}

// wrap takes the text around the calls. Brackets there belong to a list, which the engines read themselves.
func (d *draft) wrap(open, end string) {
	d.markers["section"] = asPattern(strings.TrimSuffix(strings.TrimSpace(open), "["))
	d.markers["section_close"] = asPattern(strings.TrimPrefix(strings.TrimSpace(end), "]"))
	d.write["calls"] = open + "{calls}" + end
	if strings.HasSuffix(strings.TrimSpace(open), "[") {
		d.write["between"] = ", "
	}
}

var (
	firstTag   = regexp.MustCompile(`^(<[^<>]+>|\[[^][]+\])\s*`)
	firstIndex = regexp.MustCompile(`(\D)[01]\b`) // the first call's number
)

// frame takes the text before a call's name, between that and its arguments, and after those.
func (d *draft) frame(head, middle, tail string) {
	role := "header"
	if open := firstTag.FindString(head); open != "" && (open == head || strings.Contains(head[len(open):], "<")) {
		last := max(strings.LastIndexByte(tail, '<'), 0)
		d.wrap(open, tail[last:])
		head, tail = head[len(open):], tail[:last]
	}
	if head == "" {
		role = "inner_header"
	}
	d.markers[role], d.markers["call_close"] = firstIndex.ReplaceAllString(asPattern(head+"{name}"+middle), "$1?"), asPattern(tail)
	d.write["call"] = head + "{name}" + middle + "{arguments}" + tail
}

func (d *draft) fitJSON(head, rest string, s Sample) bool {
	at := strings.IndexByte(rest, '{')
	if at < 0 {
		return false
	}
	l := literal{notation: notation{eager: true}}
	_, n, result := l.read(nil, []byte(rest[at:]), true)
	middle, tail := rest[:at], rest[at+n:]
	brace := strings.LastIndexByte(head, '{')
	inside, end, closed := strings.Cut(tail, "}")
	if brace < 0 || !closed {
		d.frame(head, middle, tail)
		return result == finished
	}
	d.wrap(strings.ReplaceAll(head[:brace], s.Name, ""), end)
	d.write["call"] = head[brace:] + "{name}" + middle + "{arguments}" + inside + "}"
	if d.markers["section"] == "" {
		d.settings = "opening: {unmarked: ['^{', '^[ {']}\n"
	}
	return result == finished
}

func (d *draft) fitPython(head, rest string, _ Sample) bool {
	d.wrap(head, rest[strings.LastIndexByte(rest, ')')+1:])
	d.settings, d.markers["inner_header"] = "arguments: python\n", "%^ ("
	d.write["call"], d.write["argument"], d.write["comma"] = "{name}({arguments})", "{key}={value}", ", "
	if d.markers["section"] == "" {
		d.settings += "opening: {unmarked: '^[', unmarked_name: '^%('}\n"
	}
	return strings.HasPrefix(rest, "(")
}

func (d *draft) fitTags(head, rest string, s Sample) bool {
	var gaps []string // before the first key, after it, after its value, after the second key
	for key, value := range gjson.Parse(s.Arguments).ForEach {
		for _, word := range []string{key.Str, value.Str} {
			gap, after, _ := strings.Cut(rest, word)
			gaps, rest = append(gaps, gap), after
		}
	}
	if len(gaps) != 4 {
		return false
	}
	split := max(strings.LastIndexByte(gaps[2], '<'), 0)
	closer, opener := gaps[2][:split], gaps[2][split:]+"{key}"+statesType.Replace(gaps[1])
	d.frame(head, strings.TrimSuffix(gaps[0], gaps[2][split:]), strings.TrimPrefix(rest, strings.TrimRight(closer, " \n")))
	d.markers["argument"], d.markers["value_close"], d.write["argument"] = asPattern(opener), asPattern(closer), opener+"{value}"+closer
	d.settings = fmt.Sprintf("arguments: tags\npadded: %v\n", strings.HasSuffix(opener, "\n") && strings.HasPrefix(closer, "\n"))
	return strings.HasPrefix(rest, strings.TrimRight(closer, " \n"))
}
