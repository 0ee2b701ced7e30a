package parsers

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// EndsInReasoning reports whether a prompt ends with an opener of reasoning, and blanks at most.
func (f *Family) EndsInReasoning(prompt []byte) bool {
	f.tables.Do(f.buildTables)
	prompt = bytes.TrimRight(prompt, " \t\r\n")
	for tail := prompt[max(0, len(prompt)-maxCapture):]; len(tail) > 0; tail = tail[1:] {
		if f.inText.match(tail, thinkOpen|toReasoning, true).size == len(tail) {
			return true
		}
	}
	return false
}

// EndsOfTurn lists the tokens with which the model ends its turn, as far as they are known.
func (f *Family) EndsOfTurn() (ends []string) {
	f.tables.Do(f.buildTables)
	for _, m := range f.inText.all {
		if m.role == endOfTurn && len(m.parts) == 1 {
			ends = append(ends, m.head)
		}
	}
	written := f.spec.Write.End
	if written != "" && !slices.ContainsFunc(ends, func(end string) bool { return strings.Contains(written, end) }) {
		ends = append(ends, written)
	}
	return ends
}

var (
	tokenShape = regexp.MustCompile(`</?[^][\s<>=%*{]+>|\[/?[A-Z_]+\]`)
	tagPrefix  = regexp.MustCompile(`\]<\]\w+\[>\[|｜[A-Z]+｜`) // MiniMax-M3's and DSML's
)

// Tokens lists the pieces of the family's markup that may be special tokens, which a server would drop from the text.
func (f *Family) Tokens() []string {
	f.tables.Do(f.buildTables)
	w := f.spec.Write
	texts := slices.Concat(slices.Collect(maps.Values(f.markers))...)
	texts = append(texts, w.Calls, w.Between, w.Call, w.Argument, w.Reasoning, w.Text)
	all := strings.Join(texts, "\n")
	tokens := slices.Concat(tokenShape.FindAllString(all, -1), tagPrefix.FindAllString(all, -1), f.EndsOfTurn())
	slices.Sort(tokens)
	return slices.Compact(tokens)
}
