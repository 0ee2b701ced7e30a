package demo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/internal/naive"
)

const (
	columnWidth = 44
	labelWidth  = 11
)

// A result is what the client ended up with.
type result struct {
	turn  naive.Turn
	err   error
	right bool
}

// lines lays a result out as one column.
func (r result) lines(heading string) []string {
	verdict := "WRONG"
	if r.right {
		verdict = "right"
	}
	lines := []string{heading + ": " + verdict, strings.Repeat("-", columnWidth)}
	add := func(label, value string) {
		value = strings.ReplaceAll(strings.TrimSpace(value), "\n", `\n`)
		for part := range slices.Chunk([]rune(value), columnWidth-labelWidth) {
			lines = append(lines, fmt.Sprintf("%-*s%s", labelWidth, label, string(part)))
			label = ""
		}
	}
	add("reasoning", r.turn.Reasoning)
	add("text", r.turn.Text)
	for i, c := range r.turn.Calls {
		add(fmt.Sprint("call ", i+1), cmp.Or(c.Name, "(no name)"))
		add("", cmp.Or(c.Arguments, "(no arguments)"))
	}
	add("finish", r.turn.Finish)
	if r.err != nil {
		add("error", r.err.Error())
	}
	return lines
}

func sideBySide(left, right []string) string {
	rows := max(len(left), len(right))
	left = append(left, make([]string, rows-len(left))...)
	right = append(right, make([]string, rows-len(right))...)
	var b strings.Builder
	for i := range rows {
		b.WriteString(strings.TrimRight(fmt.Sprintf("   %-*s   %s", columnWidth, left[i], right[i]), " ") + "\n")
	}
	return b.String()
}
