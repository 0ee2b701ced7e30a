package raw

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
)

// The words of every probe, which are toolmend's own.
const (
	ProbeTools = `[{"type":"function","function":{"name":"tide_table","description":"Gives the tides of a harbour.",` +
		`"parameters":{"type":"object","properties":{"harbour":{"type":"string"},"days":{"type":"integer"}},"required":["harbour"]}}}]`
	ProbeQuestion = "Call the tool for the tides of Wick"

	probeTool, probeArguments, probeResult = "tide_table", `{"harbour": "Wick", "days": 2}`, "High water at noon"

	conversation = `{"model":%s,"tools":` + ProbeTools + `,"messages":[{"role":"user","content":"` + ProbeQuestion + `"},%s]}`
	pastCall     = `{"role":"assistant","content":"",%[3]s"tool_calls":[{"id":%[1]q,"type":"function","function":{"name":"` + probeTool + `","arguments":%[2]q}}]},` +
		`{"role":"tool","tool_call_id":%[1]q,"content":"` + probeResult + `"}`
	pastAnswer = `{"role":"assistant","content":"Wick"},{"role":"user","content":"` + probeResult + `"}`
)

// pastForms are tried until a template takes one. Kimi's print the id in place of the name, Mistral's refuse all but
// nine letters and digits, and K2 Horizon's a message without reasoning, under the key that its server reads.
var pastForms = []struct{ id, members string }{
	{id: "functions." + probeTool + ":0"}, {id: "a1b2c3d4e"}, {"a1b2c3d4e", `"reasoning":"","reasoning_content":"",`},
}

// maxPastCall bounds what is searched for a call. No template comes near it.
const maxPastCall = 2 << 10

// PastCall returns what the server's template writes between a question and the result of a known call.
// That is "" if it prints no past call.
func PastCall(u Upstream, server *servers.Profile, model string) (string, error) {
	return renderCall(u, server, model, probeArguments)
}

func renderCall(u Upstream, server *servers.Profile, model, arguments string) (text string, err error) {
	err = ErrRefused
	for i := 0; i < len(pastForms) && errors.Is(err, ErrRefused); i++ {
		text, err = renderTurn(u, server, model, fmt.Sprintf(pastCall, pastForms[i].id, arguments, pastForms[i].members))
	}
	return text, err
}

// PlainPrompt returns the prompt of a conversation with a tool, and an answer that makes no call.
// That is "" if the server does not show it.
func PlainPrompt(u Upstream, server *servers.Profile, model string) string {
	text, _ := renderAll(u, server, model, pastAnswer)
	return text
}

func renderAll(u Upstream, server *servers.Profile, model, messages string) (string, error) {
	prompt, err := Render(u, server, fmt.Appendf(nil, conversation, jsonx.AppendString(nil, model), messages))
	if err != nil {
		return "", err
	}
	return prompt.whole(u, server, model)
}

// renderTurn returns the prompt between the question and the result, if that names the harbour.
func renderTurn(u Upstream, server *servers.Profile, model, messages string) (string, error) {
	text, err := renderAll(u, server, model, messages)
	_, text, _ = strings.Cut(text, ProbeQuestion)
	text, _, _ = strings.Cut(text, probeResult)
	if !strings.Contains(text, "Wick") {
		return "", err
	}
	return text[:min(len(text), maxPastCall)], err
}

var leadingTag = regexp.MustCompile(`^(<[^<>]+>|\[[^][]+\])`)

// Sample returns a call as the model itself would write it. A turn of plain text shows what the template puts
// around that. Where it does not, the sample has only a Text, which is the past call that is given.
func Sample(u Upstream, server *servers.Profile, model, past string) *parsers.Sample {
	const arguments = `{"harbour": "Wick", "month": "August"}`
	// A failure gives no text, in which nothing is found.
	call, _ := renderCall(u, server, model, arguments)
	plain, _ := renderTurn(u, server, model, pastAnswer)
	header, after, _ := strings.Cut(plain, "Wick")
	end := leadingTag.FindString(strings.TrimSpace(after))
	call, begun := strings.CutPrefix(call, header)
	call, _, ended := strings.Cut(call, end)
	if !begun || !ended || !strings.Contains(call, "August") {
		return &parsers.Sample{Text: past}
	}
	return &parsers.Sample{Name: probeTool, Arguments: arguments, Text: call, End: end}
}

// ShowsOpener reports whether the text has the first marker of the family's calls as it is written.
// The parser cannot tell, since it also reads markup that has lost its special tokens.
func ShowsOpener(text string, f *parsers.Family) bool {
	layout := f.Layout(probeTool, 0)
	head, _, _ := strings.Cut(squeeze(layout.Open+layout.Before), probeTool)
	return head != "" && strings.Contains(squeeze(text), cmp.Or(leadingTag.FindString(head), head))
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), "") }

// Reader returns the family that reads a past call back, or nil. Families overlap, so of several it takes the one
// that leaves least before the call unread; then the named one; then one that would write it so, with its
// wrapper or without, and end the turn so; then one with the very same blanks; then the one that knows most tokens of
// a PlainPrompt, which may be ""; and then the first.
func Reader(text, plain string, families []*parsers.Family, named *parsers.Family) *parsers.Family {
	var best *parsers.Family
	var bestRank [7]int
	for _, f := range families {
		unread, ok := leastUnread(text, f)
		if !ok {
			continue
		}
		ends := slices.ContainsFunc(f.EndsOfTurn(), func(end string) bool { return strings.Contains(text, end) })
		layout := f.Layout(probeTool, 0)
		call := layout.Before + f.WriteArguments(probeArguments)
		has := func(written string) int { return unless(strings.Contains(squeeze(text), squeeze(written))) }
		known := slices.DeleteFunc(f.Tokens(), func(token string) bool { return !strings.Contains(plain, token) })
		rank := [7]int{unread, unless(f == named), has(layout.Open + call), has(call), unless(ends), unless(strings.Contains(text, layout.Open+call)), -len(known)}
		if best == nil || slices.Compare(rank[:], bestRank[:]) < 0 {
			best, bestRank = f, rank
		}
	}
	return best
}

func unless(holds bool) int {
	if holds {
		return 0
	}
	return 1
}

// leastUnread reads from each place where the model's own output may begin, since a role's header comes first.
func leastUnread(text string, f *parsers.Family) (least int, ok bool) {
	tools := schema.NewTools(ProbeTools)
	for start := range strings.Index(text, "Wick") {
		if start > 0 && !strings.ContainsAny(text[start-1:start+1], "<>[]\n ") {
			continue
		}
		r := readBack{unread: start}
		p := f.NewParser(parsers.Options{Tools: tools, Scope: parsers.AllCalls}, &r)
		_ = cmp.Or(p.Feed([]byte(text[start:])), p.End(parsers.Normal)) // what follows the call may break it
		if r.right() && (!ok || r.unread < least) {
			least, ok = r.unread, true
		}
	}
	return least, ok
}

// readBack collects a parser's first call.
type readBack struct {
	unread    int // bytes before it that were text
	name      string
	arguments []byte
	ended     bool
}

func (r *readBack) Reasoning(text []byte) { r.Text(text) }

func (r *readBack) Text(text []byte) {
	if r.name == "" {
		r.unread += len(text)
	}
}

func (r *readBack) CallStart(c parsers.Call) { r.name = cmp.Or(r.name, c.Name) }

func (r *readBack) Arguments(json []byte) {
	if !r.ended {
		r.arguments = append(r.arguments, json...)
	}
}

func (r *readBack) CallEnd() { r.ended = true }

func (r *readBack) right() bool {
	return r.ended && r.name == probeTool && gjson.GetBytes(r.arguments, "[harbour,days]").Raw == `["Wick",2]`
}
