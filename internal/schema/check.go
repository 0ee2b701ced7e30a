package schema

import (
	"encoding/json"
	"strings"
	"sync"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// A Result is what checking a call found. Its value is a metric's label.
type Result string

// The results.
const (
	Valid       Result = "valid"
	InvalidJSON Result = "invalid_json" // the arguments are not one JSON object
	UnknownTool Result = "unknown_tool"
	Mismatch    Result = "schema_mismatch"
	Unchecked   Result = "unchecked" // the schema does not compile, or it or the call is past a limit
)

// Results lists every Result.
func Results() []Result { return []Result{Valid, InvalidJSON, UnknownTool, Mismatch, Unchecked} }

// The limits on a call that is checked. work.go has the one on its time.
const (
	MaxCheckedBytes = 2 << 20
	maxValues       = 1 << 18
	maxNumberBytes  = 100 // the validator's fractions take time by the square of the digits
	maxExponent     = 3   // digits
)

// Decoded JSON takes up to 40 times its size, so only one large call or schema is worked on at a time.
const largeBytes = 16 << 10

var large sync.Mutex

// Check judges a call's complete arguments. A nil *Tool is one that was not declared.
func (t *Tool) Check(arguments []byte) Result {
	switch {
	case !jsonx.Valid(arguments) || jsonx.TrimLeft(arguments)[0] != '{':
		return InvalidJSON
	case t == nil:
		return UnknownTool
	case t.Parameters == nil:
		return Valid
	case len(arguments) > MaxCheckedBytes:
		return Unchecked
	}
	opposite := schemas.compiled(t.Parameters.source)
	if opposite == nil {
		return Unchecked
	}
	if len(arguments) > largeBytes {
		large.Lock()
		defer large.Unlock()
	}
	d := decoder{Scanner: jsonx.Scan(arguments), left: maxValues}
	value := d.value()
	work := meter(baseWork + workPerByte*len(arguments))
	switch {
	case d.left < 0 || !work.covers(opposite, value, 0):
		return Unchecked
	case opposite.Validate(value) == nil:
		return Mismatch
	}
	return Valid
}

// A decoder makes the validator's form of valid JSON, in which numbers keep their digits.
type decoder struct {
	jsonx.Scanner
	left int // how many more values it may make; negative past a limit, and then the result is partial
}

func (d *decoder) value() any {
	d.left--
	first := d.Peek()
	switch {
	case d.left < 0:
		return nil
	case first == '{':
		object := map[string]any{}
		for key := range d.Members() {
			if d.left >= 0 {
				object[string(key)] = d.value()
			}
		}
		return object
	case first == '[':
		array := []any{}
		for range d.Elements() {
			if d.left >= 0 {
				array = append(array, d.value())
			}
		}
		return array
	}
	raw := d.Value()
	switch TypeOf(raw) {
	case String:
		return jsonx.Unquote(raw)
	case Boolean:
		return first == 't'
	case Null:
		return nil
	}
	number := string(raw)
	_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	if len(number) > maxNumberBytes || len(strings.TrimLeft(exponent, "+-0")) > maxExponent {
		d.left = -1
	}
	return json.Number(number)
}
