package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite"
)

// savedBody returns the body in a file as people save it, and its JSON documents: a stream's chunks, or the whole answer.
// The file may have curl's heads and a shell's prompts, be indented, and lack blank lines or even "data:".
func savedBody(text string) (body []byte, documents []gjson.Result, streamed bool) {
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	inHead := false
	var whole, stream []byte
	for raw := range strings.Lines(text) {
		line := strings.TrimSpace(raw)
		inHead = len(whole) == 0 && (inHead && line != "" || strings.HasPrefix(line, "HTTP/"))
		if inHead || line == "" {
			continue
		}
		whole = append(whole, raw...)
		data, isData := strings.CutPrefix(line, "data:")
		chunk := gjson.Parse(data)
		streamed = streamed || isData || line[0] == '{' && chunk.Get("choices.0.delta").Exists()
		if streamed && (isData || line[0] == '{' || line == "[DONE]") {
			stream = fmt.Appendf(stream, "data: %s\n\n", strings.TrimSpace(data))
			documents = append(documents, chunk)
		}
	}
	if streamed {
		return stream, documents, true
	}
	return whole, []gjson.Result{gjson.ParseBytes(whole)}, false
}

// fromSaved makes a record of an answer saved from a chat endpoint, as with curl.
func fromSaved(data []byte, route *config.Route) (*capture.Record, error) {
	body, documents, streamed := savedBody(string(data))
	switch {
	case !bytes.Contains(body, []byte(`"choices"`)) || !streamed && !jsonx.Valid(body):
		return nil, errors.New("it is neither a capture nor a saved answer of /v1/chat/completions")
	case !utf8.Valid(body[:bytes.LastIndexByte(body, '}')+1]): // a stream may be cut inside a character
		return nil, errors.New("it is neither UTF-8 nor UTF-16: save it again in one of those")
	}
	// Without the request no tool is known, and only reparse makes calls to unknown tools. Parsed calls mean repair.
	s := capture.Settings{
		Mode: config.ModeReparse, RouteMode: config.ModeRepair, Server: route.Server, SplitReasoning: route.SplitReasoning,
		Thinking: route.Thinking, ReasoningField: route.ReasoningField, Arguments: route.Arguments,
	}
	if s.Server == config.ServerAuto {
		s.Server = config.ServerGeneric
	}
	for _, d := range documents {
		s.Root = cmp.Or(s.Root, d.Get("model").Str)
		if len(d.Get("choices.#.[delta.tool_calls.0,message.tool_calls.0]|@flatten").Array()) > 0 {
			s.Mode = config.ModeRepair
		}
	}
	if family := cmp.Or(route.Catalog.Lookup(route.Parser), route.Catalog.Detect(s.Root)); family != nil && route.Parser != config.ParserNone {
		s.Family = family.ID()
	}
	return &capture.Record{API: rewrite.Chat, Request: unknownRequest(streamed), Generations: []capture.Generation{
		{Settings: s, Status: http.StatusOK, Streamed: streamed, Body: body},
	}}, nil
}
