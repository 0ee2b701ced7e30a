package parsers

import (
	"bytes"
	"encoding/json"
	"testing"
)

var literals = map[string]string{
	` {"a": [1.50, "\u00e9\/"] , "b":{ }}` + "\n": ` {"a": [1.50, "\u00e9\/"] , "b":{ }}` + "\n",
	`{'a': "it\'s", 'b': (True, None), 'c': '"'}`: `{"a": "it's", "b": [true, null], "c": "\""}`,
	`{a: 1, $b_2: [2, ], }`:                       `{"a": 1, "$b_2": [2]}`,
	`{{"a": {{"b": "{{"}}}}`:                      `{"a": {"b": "{{"}}`,
	"{path: \"C:\\admin\\x41\n\"}":                `{"path": "C:\\admin\\x41\n"}`,
	`False`:                                       `false`,
	`{"a": 1`:                                     "", `{"a": "b}`: "", `{...}`: "", `{"a": b}`: "", `{} {}`: "", `[1,,2]`: "", `(1)`: "", ``: "", `007`: "",
}

func TestReadLiteral(t *testing.T) {
	for text, want := range literals {
		if got, ok := ReadLiteral([]byte(text)); string(got) != want || ok != (want != "") {
			t.Errorf("%s: got %s, %v", text, got, ok)
		}
	}
}

func FuzzReadLiteral(f *testing.F) {
	for text := range literals {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, ok := ReadLiteral(text)
		if ok && !json.Valid(got) || len(text) < 256 && json.Valid(text) && !bytes.Equal(got, text) {
			t.Errorf("%q: got %q, %v", text, got, ok)
		}
	})
}
