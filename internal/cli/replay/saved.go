package replay

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"unicode/utf8"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite"
)

var (
	lineEnd = regexp.MustCompile(`\r+\n|\r`)
	// curl -i writes a head for each response, interim ones included.
	httpHeads = regexp.MustCompile(`(?s)\A(\s*HTTP/[\d.]+ \d{3}.*?\n[ \t]*\n)*\s*`)
	// Text copied from a terminal or a log may be indented, and have lost the blank lines between its chunks.
	indented    = regexp.MustCompile(`(?m)^[ \t]+(data:|$)`)
	unseparated = regexp.MustCompile(`(\}|\[DONE\])[ \t]*\ndata:`)
	// A program that prints chunks leaves out their "data:".
	bareChunk = regexp.MustCompile(`(?m)^[ \t]*(\{.*\}|\[DONE\])[ \t]*$`)
	dataLine  = regexp.MustCompile(`(?m)^data:`)

	deltaField  = regexp.MustCompile(`"delta"\s*:`)
	parsedCalls = regexp.MustCompile(`"tool_calls"\s*:\s*\[\s*\{`)
	modelField  = regexp.MustCompile(`"model"\s*:\s*"([^"\\]*)"`)
)

// savedBody returns the body in a file as people save it, and whether it is a stream.
func savedBody(data []byte) (body []byte, streamed bool) {
	data = httpHeads.ReplaceAll(lineEnd.ReplaceAll(data, []byte("\n")), nil)
	data = indented.ReplaceAll(data, []byte("$1"))
	if !dataLine.Match(data) && deltaField.Match(data) {
		data = bareChunk.ReplaceAll(data, []byte("data: $1"))
	}
	return unseparated.ReplaceAll(data, []byte("$1\n\ndata:")), dataLine.Match(data)
}

// fromSaved makes a record of an answer saved from a chat endpoint, as with curl.
func fromSaved(data []byte, route *config.Route) (*capture.Record, error) {
	body, streamed := savedBody(data)
	switch {
	case !bytes.Contains(body, []byte(`"choices"`)) || !streamed && !jsonx.Valid(body):
		return nil, errors.New("it is neither a capture nor a saved answer of /v1/chat/completions")
	case !utf8.Valid(body[:bytes.LastIndexByte(body, '}')+1]): // a stream may be cut inside a character
		return nil, errors.New("it is neither UTF-8 nor UTF-16: save it again in one of those")
	}
	s := capture.Settings{
		Mode: config.ModeRepair, RouteMode: config.ModeRepair, Server: route.Server, SplitReasoning: route.SplitReasoning,
		Thinking: route.Thinking, ReasoningField: route.ReasoningField, Arguments: route.Arguments,
	}
	if s.Server == config.ServerAuto {
		s.Server = config.ServerGeneric
	}
	if match := modelField.FindSubmatch(body); match != nil {
		s.Root = string(match[1])
	}
	if family := cmp.Or(parsers.Lookup(route.Parser), parsers.Detect(s.Root)); family != nil && route.Parser != config.ParserNone {
		s.Family = family.ID()
	}
	// Without the request no tool is known, and only reparse makes calls to unknown tools.
	if !parsedCalls.Match(body) {
		s.Mode = config.ModeReparse
	}
	return &capture.Record{API: rewrite.Chat, Request: unknownRequest(streamed), Generations: []capture.Generation{
		{Settings: s, Status: http.StatusOK, Streamed: streamed, Body: body},
	}}, nil
}
