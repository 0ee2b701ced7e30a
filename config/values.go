package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/tidwall/gjson"
)

// Bytes is a size.
type Bytes int

var (
	sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?(?:e\+?\d+)?)\s*(?:([kmgt])(i?))?b?$`)
	errSize    = errors.New("want a size such as 64MiB, 64Mi, 500MB or 65536")
)

// UnmarshalText reads a size in any case. As in Kubernetes, Ki, Mi, Gi and Ti are powers of 1024, and
// K, M, G and T powers of 1000. auto is 0. go-humanize would refuse Helm's 1e+06, and read 1,5M as 15 MB.
func (b *Bytes) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "auto") {
		*b = 0
		return nil
	}
	m := sizeSyntax.FindStringSubmatch(strings.ToLower(string(text)))
	if m == nil {
		return errSize
	}
	number, unit, binary := m[1], m[2], m[3] != ""
	size, err := strconv.ParseFloat(number, 64)
	if err != nil || unit == "" && size != math.Trunc(size) {
		return errSize
	}
	if unit != "" {
		base := 1000.0
		if binary {
			base = 1024
		}
		size *= math.Pow(base, float64(strings.Index("kmgt", unit)+1))
	}
	if size >= math.MaxInt/2 {
		return errors.New("too large")
	}
	*b = Bytes(math.Round(size))
	return nil
}

// Translate lists the APIs that are served through the upstream's chat endpoint.
type Translate struct {
	Auto                bool // what the mode needs; the other fields are then false
	Messages, Responses bool
}

// String returns the setting's value.
func (t Translate) String() string {
	switch {
	case t.Auto:
		return "auto"
	case t.Messages && t.Responses:
		return "messages,responses"
	case t.Messages:
		return "messages"
	case t.Responses:
		return "responses"
	}
	return "none"
}

// UnmarshalText reads auto, none or a list of APIs.
func (t *Translate) UnmarshalText(text []byte) error {
	words := strings.Fields(strings.ReplaceAll(strings.ToLower(string(text)), ",", " "))
	invalid := errors.New(`want auto, none, messages, responses or "messages,responses"`)
	if len(words) == 0 {
		return invalid
	}
	*t = Translate{}
	for _, word := range words {
		switch {
		case word == "messages":
			t.Messages = true
		case word == "responses":
			t.Responses = true
		case word == "both":
			t.Messages, t.Responses = true, true
		case len(words) == 1 && (word == "auto" || word == "none"):
			t.Auto = word == "auto"
		default:
			return invalid
		}
	}
	return nil
}

// Fields is a compact JSON object of chat fields, or "" for none.
type Fields string

// UnmarshalText reads a JSON object. Numbers keep their digits.
func (f *Fields) UnmarshalText(text []byte) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil || compact.Bytes()[0] != '{' {
		return errors.New(`want a JSON object, such as {"temperature": 0.6}`)
	}
	for _, name := range []string{"messages", "stream"} {
		if gjson.GetBytes(text, name).Exists() {
			return fmt.Errorf("%q is the client's alone to set", name)
		}
	}
	*f = Fields(compact.String())
	if *f == "{}" { // with which a route sheds what it would inherit
		*f = ""
	}
	return nil
}

// typeParsers stand in for env's own, to take more spellings and to say what is wanted.
var typeParsers = map[reflect.Type]env.ParserFunc{
	reflect.TypeFor[bool]():          func(s string) (any, error) { return parseBool(s) },
	reflect.TypeFor[int]():           func(s string) (any, error) { return parseCount(s) },
	reflect.TypeFor[time.Duration](): func(s string) (any, error) { return parseDuration(s) },
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("want true or false")
}

// parseCount also takes 1e+06, which is how Helm prints a large number.
func parseCount(s string) (int, error) {
	n, err := strconv.ParseFloat(s, 64)
	// 10.000 may be ten or ten thousand.
	grouped := strings.Contains(s, ".") && !strings.ContainsAny(s, "eE")
	whole := 0 <= n && n <= math.MaxInt32 && n == math.Trunc(n)
	if err != nil || grouped || !whole {
		return 0, errors.New("want a whole number from 0 to 2147483647, without separators")
	}
	return int(n), nil
}

var durationUnits = strings.NewReplacer(
	" ", "",
	"seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m",
	"hours", "h", "hour", "h",
)

// parseDuration refuses a bare number other than 0, which could be seconds or milliseconds.
func parseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(durationUnits.Replace(strings.ToLower(s)))
	if err != nil || d < 0 {
		return 0, errors.New("want a duration with its unit, such as 500ms, 15s or 10m")
	}
	return d, nil
}
