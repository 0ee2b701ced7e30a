package tracing

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// An environment holds the OTEL_ variables. One that is empty counts as unset.
type environment map[string]string

func readEnvironment(environ []string) environment {
	e := environment{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			e[name] = strings.TrimSpace(value)
		}
	}
	return e
}

type variable struct{ name, value string }

func (e environment) get(name string) variable { return variable{name, e[name]} }

// ofExporter returns the variable for traces if that is set, and otherwise the one for all signals.
func (e environment) ofExporter(suffix string) variable {
	if v := e.get("OTEL_EXPORTER_OTLP_TRACES_" + suffix); v.value != "" {
		return v
	}
	return e.get("OTEL_EXPORTER_OTLP_" + suffix)
}

// unsupported quotes the value, and so is not for one that may hold a credential.
func (v variable) unsupported(want string) error {
	return fmt.Errorf("%s=%s is not supported: want %s", v.name, v.value, want)
}

func (v variable) word() string { return strings.ToLower(v.value) }

func (v variable) words() []string {
	return strings.FieldsFunc(v.word(), func(r rune) bool { return r == ',' || r == ' ' })
}

// number returns the value, or unset if there is none.
func (v variable) number(least, unset int) (int, error) {
	const most = 10_000_000 // a queue is allocated at once
	if v.value == "" {
		return unset, nil
	}
	n, err := strconv.Atoi(v.value)
	if err != nil || n < least || n > most {
		return 0, v.unsupported(fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return n, nil
}

func (v variable) milliseconds(least, unset int) (time.Duration, error) {
	n, err := v.number(least, unset)
	return time.Duration(n) * time.Millisecond, err
}

// pairs gives take the items of a list such as a=1,b=x%20y. Its error quotes none.
func (v variable) pairs(take func(name, value string)) error {
	for i, item := range strings.FieldsFunc(v.value, func(r rune) bool { return r == ',' }) {
		name, escaped, paired := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		readable := utf8.ValidString(name+value) && !strings.ContainsFunc(name+value, unicode.IsControl)
		if !paired || err != nil || name == "" || strings.ContainsAny(name, " :") || !readable {
			return fmt.Errorf("%s: item %d is not name=value with a percent-encoded value", v.name, i+1)
		}
		take(name, value)
	}
	return nil
}
