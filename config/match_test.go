package config

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

var someRoutes = []string{
	"ROUTE_0_PATH=/v1/messages*", "ROUTE_0_MODEL=*deepseek-v3.?",
	"ROUTE_1_MODEL=opus[1m]",
	"ROUTE_2_PATH=*/embeddings",
	"ROUTE_3_MODEL=*",
}

func TestFirstMatchWins(t *testing.T) {
	c := mustLoad(t, someRoutes...)
	for _, tc := range []struct{ path, model, want string }{
		{"/v1/messages/count_tokens", "deepseek-ai/DeepSeek-V3.1", "0"},
		{"/v1/chat/completions", "deepseek-ai/DeepSeek-V3.1", "3"},
		{"/V1/messages", "deepseek-v3.1", "3"},
		{"/v1/messages", "deepseek-v3.", "3"},
		{"/v1/embeddings", "opus[1m]", "1"},
		{"/v1/embeddings", "opus1", "2"},
		{"/a/b/embeddings", "", "2"},
		{"/v1/messages", "", "default"},
	} {
		if got := c.Match(tc.path, tc.model).Name; got != tc.want {
			t.Errorf("%s with %q takes route %s, want %s", tc.path, tc.model, got, tc.want)
		}
	}
}

func TestMatchDoesNotAllocate(t *testing.T) {
	c := mustLoad(t, someRoutes...)
	if n := testing.AllocsPerRun(10, func() { c.Match("/v1/messages", "Qwen/Qwen3-32B") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// A matcher that backtracks over every star never finishes this.
func TestManyStars(t *testing.T) {
	glob, text := strings.Repeat("*a", 40)+"b", strings.Repeat("a", 2000)
	if matchGlob(glob, text, true) || !matchGlob(glob, text+"b", true) {
		t.Error("wrong match")
	}
}

func FuzzGlobAgreesWithRegexp(f *testing.F) {
	f.Add("*a?c*", "xaécx")
	f.Add("*??", "é")
	wildcards := strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".")
	f.Fuzz(func(t *testing.T, glob, s string) {
		if !utf8.ValidString(glob) || !utf8.ValidString(s) {
			matchGlob(glob, s, true) // regexp reads broken text differently, so only a panic counts
			return
		}
		want := regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(glob)) + "$").MatchString(s)
		if got := matchGlob(glob, s, false); got != want {
			t.Errorf("%q on %q is %v", glob, s, got)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	c := mustLoad(b, someRoutes...)
	for b.Loop() {
		c.Match("/v1/chat/completions", "deepseek-ai/DeepSeek-V3.1")
	}
}
