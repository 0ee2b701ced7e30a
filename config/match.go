package config

import "unicode/utf8"

// Match returns the first route for a request. The model is "" where the request names none, and then no
// route with a Model matches. An empty glob matches all.
func (c *Config) Match(path, model string) *Route {
	last := len(c.Routes) - 1
	for _, r := range c.Routes[:last] {
		if r.Path != "" && !matchGlob(r.Path, path, false) {
			continue
		}
		if r.Model == "" || model != "" && matchGlob(r.Model, model, true) {
			return r
		}
	}
	return c.Routes[last]
}

// matchGlob reports whether s fits a glob in which * is any text and ? any one character. Only the latest
// star is ever retried, so a client's string costs at most len(glob) * len(s) steps. tidwall/match
// takes seconds for *a*a*a*b* on a name of 300 bytes.
func matchGlob(glob, s string, ignoreCase bool) bool {
	g, i := 0, 0
	afterStar, starEnd := -1, 0
	for i < len(s) {
		switch {
		case g < len(glob) && glob[g] == '*':
			g++
			if g == len(glob) {
				return true
			}
			afterStar, starEnd = g, i
		case g < len(glob) && glob[g] == '?':
			g, i = g+1, nextRune(s, i)
		case g < len(glob) && (glob[g] == s[i] || ignoreCase && lower(glob[g]) == lower(s[i])):
			g, i = g+1, i+1
		case afterStar >= 0:
			starEnd = nextRune(s, starEnd)
			g, i = afterStar, starEnd
		default:
			return false
		}
	}
	for g < len(glob) && glob[g] == '*' {
		g++
	}
	return g == len(glob)
}

func nextRune(s string, i int) int {
	_, size := utf8.DecodeRuneInString(s[i:])
	return i + size
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}
