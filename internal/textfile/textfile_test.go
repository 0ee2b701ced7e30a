package textfile

import "testing"

func TestToUTF8(t *testing.T) {
	for content, want := range map[string]string{
		"":                                  "",
		"a":                                 "a",
		"a=é\xff":                           "a=é\xff",
		"\xff\xfea\x00\xe9\x00":             "\uFEFFaé",
		"\xfe\xff\x00a\x00\xe9":             "\uFEFFaé",
		"a\x00\x3c\xd8\x0a\xdf":             "a🌊",
		"\x00a\xd8\x3c\xdf\x0a":             "a🌊",
		"\xff\xfea\x00\n":                   "\uFEFFa",
		"\xef\xbb\xbfUTF-8 keeps its mark.": "\uFEFFUTF-8 keeps its mark.",
	} {
		if got := ToUTF8(content); got != want {
			t.Errorf("ToUTF8(%q) = %q, want %q", content, got, want)
		}
	}
}
