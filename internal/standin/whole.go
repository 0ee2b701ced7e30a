package standin

import (
	"html"
	"strings"

	"github.com/tidwall/gjson"
)

// A reader parses complete markup. It finds every call however the text came, which the streaming parsers do not.
type reader struct {
	request *Request
	tidy    func(string) string // changes each raw value; may be nil
}

// parse returns the closed calls and the text around them. Markup without a closed call stays text.
func (r reader) parse(text string) (content string, calls []Call) {
	f := r.request.format
	for _, m := range f.callPattern.FindAllStringSubmatch(text, -1) {
		calls = append(calls, Call{m[1], r.arguments(m[1], m[2])})
	}
	if calls == nil {
		return text, nil
	}
	sectionOpen, sectionClose, _ := strings.Cut(strings.TrimSpace(f.section), "%s")
	for _, between := range f.callPattern.Split(text, -1) {
		between = strings.TrimSuffix(strings.TrimPrefix(between, sectionClose), sectionOpen)
		if strings.TrimSpace(between) != "" {
			content += between
		}
	}
	return content, calls
}

// arguments turns a call's body into a JSON object.
func (r reader) arguments(tool, body string) string {
	if r.request.format.parameter == "" {
		return body
	}
	return "{" + strings.Join(r.members(tool, body), ", ") + "}"
}

// members returns each closed parameter in the text as `"key": value`.
func (r reader) members(tool, text string) []string {
	pattern := r.request.format.parameterPattern
	var members []string
	for _, m := range pattern.FindAllStringSubmatch(text, -1) {
		key, value := m[pattern.SubexpIndex("key")], m[pattern.SubexpIndex("value")]
		isString := r.request.parameterType(tool, key) == "string"
		if i := pattern.SubexpIndex("string"); i >= 0 {
			isString = m[i] == "true"
		}
		if r.tidy != nil {
			value = r.tidy(value)
		}
		if isString || !gjson.Valid(value) {
			value = Quote(value)
		}
		members = append(members, Quote(key)+": "+value)
	}
	return members
}

func trimAndUnescape(value string) string { return html.UnescapeString(strings.TrimSpace(value)) }
