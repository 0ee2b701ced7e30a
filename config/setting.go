package config

import (
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hbollon/go-edlib"

	"github.com/toolmend/toolmend/parsers"
)

const prefix = "TOOLMEND_"

// A setting is a field of Config or Route, as its tags describe it.
type setting struct {
	field    string
	name     string   // env: the variable, without its prefix
	fallback string   // envDefault
	help     string   // help
	choices  []string // choices: the valid values, if there is a list
	form     string   // form: a rule beyond the field's type; see normalize. "positive" refuses zero
	reloads  bool     // reload: a process setting that can change at run time
	selects  bool     // selects: picks a route's requests, so has no top-level variable
}

var (
	processSettings = settingsOf[Config]()
	routeSettings   = settingsOf[Route]()
	// inheritedSettings are set at the top level, and overridden in routes.
	inheritedSettings = slices.DeleteFunc(slices.Clone(routeSettings), func(s setting) bool { return s.selects })
	topLevelSettings  = slices.Concat(processSettings, inheritedSettings)
)

func settingsOf[T Config | Route]() []setting {
	var all []setting
	for f := range reflect.TypeFor[T]().Fields() {
		if name := f.Tag.Get("env"); name != "" {
			all = append(all, setting{
				field:    f.Name,
				name:     name,
				fallback: f.Tag.Get("envDefault"),
				help:     f.Tag.Get("help"),
				choices:  strings.Fields(f.Tag.Get("choices")),
				form:     f.Tag.Get("form"),
				reloads:  f.Tag.Get("reload") != "",
				selects:  f.Tag.Get("selects") != "",
			})
		}
	}
	return all
}

func names(settings []setting) []string {
	all := make([]string, len(settings))
	for i, s := range settings {
		all[i] = s.name
	}
	return all
}

// fieldOf returns the setting's field in a struct.
func fieldOf[T Config | Route](holder *T, s setting) reflect.Value {
	return reflect.ValueOf(holder).Elem().FieldByName(s.field)
}

// normalize checks a value against the setting's choices or form, and returns it as the field's type reads it.
func (vs *vars) normalize(s setting, value string) (string, error) {
	switch {
	case len(s.choices) > 0:
		return choose(value, s.choices)
	case s.form == "address":
		return listenAddress(value)
	case s.form == "parser" && !vs.badFormats:
		return familyID(vs.catalog, value)
	case s.form == "path" && (!strings.HasPrefix(value, "/") || strings.ContainsAny(value, " \t\r\n")):
		return "", errors.New("want a path such as /health")
	case s.form == "pathGlob" && strings.IndexAny(value, "/*?") != 0:
		return "", errors.New("want a glob that begins with / or *, such as /v1/*")
	case s.form == "switchable" && strings.EqualFold(value, "off"):
		return "0", nil
	}
	return value, nil
}

var separators = strings.NewReplacer("-", "", "_", "", ".", "", " ", "")

// synonyms are other usual words for choices. YAML 1.1 turns an unquoted on or off into true or false.
var synonyms = map[string]string{
	"true": "on", "false": "off", "warning": "warn", "text": "console", "tensorrtllm": "trtllm",
}

// choose finds a value among choices, whatever its case and separators.
func choose(value string, choices []string) (string, error) {
	word := separators.Replace(strings.ToLower(value))
	for _, choice := range choices {
		if word == separators.Replace(choice) || synonyms[word] == choice {
			return choice, nil
		}
	}
	return "", notAChoice(value, choices)
}

func notAChoice(value string, choices []string) error {
	return fmt.Errorf("want one of %s%s", strings.Join(choices, ", "), suggest("", strings.ToLower(value), choices))
}

// suggest returns " (did you mean X?)" for the candidate that word is most likely a typo of, or "" if none is near.
func suggest(lead, word string, candidates []string) string {
	hint, least := "", min(len(word)/3, 3)+1
	word = word[:min(len(word), 64)] // longer than any candidate
	for _, c := range candidates {
		if d := edlib.OSADamerauLevenshteinDistance(word, c); d < least {
			hint, least = " (did you mean "+lead+c+"?)", d
		}
	}
	return hint
}

func familyID(catalog *parsers.Catalog, value string) (string, error) {
	choices := []string{ParserAuto, ParserNone}
	if word := strings.ToLower(value); slices.Contains(choices, word) {
		return word, nil
	}
	if family := catalog.Lookup(value); family != nil {
		return family.ID(), nil
	}
	for _, family := range catalog.Families() {
		choices = append(choices, family.ID())
	}
	return "", notAChoice(value, choices)
}

// listenAddress takes host:port, :port or a bare port.
func listenAddress(value string) (string, error) {
	if !strings.Contains(value, ":") {
		value = ":" + value
	}
	host, port, err := net.SplitHostPort(value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || !validHost(host) {
		return "", errors.New("want host:port or :port, such as :8080")
	}
	return value, nil
}
