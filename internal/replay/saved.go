package replay

import (
	"bytes"
	"regexp"
)

var (
	httpHead = regexp.MustCompile(`(?s)\AHTTP/[\d.]+ \d{3}.*?\r?\n\r?\n`)
	// A chunk that follows another with no blank line between: text copied from a terminal or a log has lost those.
	unseparated = regexp.MustCompile(`(?m)(\}|\[DONE\])[ \t]*\r?\n[ \t]*data:`)
	indented    = regexp.MustCompile(`(?m)^[ \t]+(data:|\r?$)`)
	modelField  = regexp.MustCompile(`"model"\s*:\s*"([^"\\]*)"`)
)

// savedBody returns the body in a file as people save it: with curl's -i head, indented, or without blank lines.
func savedBody(data []byte) []byte {
	data = bytes.TrimLeft(httpHead.ReplaceAll(bytes.TrimLeft(data, " \t\r\n"), nil), " \t\r\n")
	return unseparated.ReplaceAll(indented.ReplaceAll(data, []byte("$1")), []byte("$1\n\ndata:"))
}

func savedModel(data []byte) string {
	if match := modelField.FindSubmatch(data); match != nil {
		return string(match[1])
	}
	return ""
}
