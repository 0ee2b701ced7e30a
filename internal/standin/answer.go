package standin

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
)

// parsing is what a server's tool parser does with one request's content.
type parsing int

const (
	parseNothing parsing = iota
	parseCalls
	hideCalls   // the parser runs, and its calls are thrown away
	asArguments // TensorRT-LLM 1.2 under a named choice: the content, unparsed, is that call's arguments
	cutAtOpener // vLLM's engine: all from an opener on is thrown away (vLLM issue 55080)
)

// An answer is one generation on its way out.
type answer struct {
	*Server
	request *Request
	reader  reader
	parsing parsing
	id      string
	tokens  []token
	finish  string
}

var engineFailure = &failure{status: http.StatusInternalServerError, message: "Internal server error"}

func (s *Server) newAnswer(r *Request) *answer {
	a := &answer{Server: s, request: r, reader: reader{request: r}, parsing: s.parsingFor(r), id: s.newID("chatcmpl-")}
	if s.Kind == TRTLLM {
		a.reader.tidy = s.Format.tidy
	}
	a.tokens, a.finish = s.generate(r)
	return a
}

func (s *Server) parsingFor(r *Request) parsing {
	switch {
	case s.Version == TRTLLM12 && r.choice == choiceNamed:
		return asArguments
	case !s.ToolParser:
		return parseNothing
	case len(r.Tools) > 0 && (r.choice != choiceNone || s.Version == TRTLLM12):
		return parseCalls
	case s.Kind == TRTLLM && len(r.Tools) > 0:
		return hideCalls
	case s.Kind == VLLM && s.Format.vllmEngine:
		return cutAtOpener
	}
	return parseNothing
}

func (a *answer) finishReason(called bool) string {
	stopsAsAsked := a.parsing == asArguments || a.Kind == VLLM && a.request.choice == choiceNamed
	if called && a.finish == "stop" && !stopsAsAsked {
		return "tool_calls"
	}
	return a.finish
}

func (a *answer) whole(w http.ResponseWriter) {
	if anyFatal(a.tokens) {
		a.fail(w, engineFailure)
		return
	}
	reasoning, content := join(a.tokens)
	var calls []Call
	switch a.parsing {
	case parseCalls:
		content, calls = a.reader.parse(content)
	case asArguments:
		reasoning, content, calls = "", "", []Call{{a.request.chosen(), content}}
	case hideCalls:
		content, _ = a.reader.parse(content)
	case cutAtOpener:
		content, _, _ = strings.Cut(content, a.Format.opener)
	}
	writeJSON(w, http.StatusOK, a.completion(reasoning, content, calls))
}

func (a *answer) stream(ctx context.Context, w http.ResponseWriter) {
	out := a.newEventStream(w)
	parser, tokens := a.streamParser()
	called := false
	for size := a.FirstStep; len(tokens) > 0; size = a.TokensPerStep {
		step := tokens[:min(size, len(tokens))]
		tokens = tokens[len(step):]
		if !a.pause(ctx) {
			return
		}
		if anyFatal(step) {
			out.fail(engineFailure)
			return
		}
		var d delta
		d.reasoning, d.content = join(step)
		if parser != nil {
			d.content, d.items = parser.step(d.content)
		}
		switch a.parsing {
		case hideCalls:
			d.items = nil
		case asArguments:
			d = delta{items: []item{{name: a.request.chosen(), arguments: d.content}}}
		}
		called = called || len(d.items) > 0
		if len(tokens) == 0 {
			if f, ok := parser.(flusher); ok {
				d.content += f.flush()
			}
			d.finish = a.finishReason(called)
		}
		out.step(d, step)
	}
	out.end()
}

// streamParser returns the parser, if one runs, and the tokens that reach it.
func (a *answer) streamParser() (streamParser, []token) {
	switch {
	case a.parsing == parseNothing || a.parsing == asArguments:
		return nil, a.tokens
	case a.parsing == cutAtOpener:
		return nil, a.withoutMarkup()
	case a.Kind == TRTLLM:
		return a.Format.trtllm(a.reader), a.tokens
	}
	return newSoundParser(a.reader), a.tokens
}

// withoutMarkup blanks the tokens from the opener on. A stream knows the opener by its token, so one that the
// model spelled out is not seen.
func (a *answer) withoutMarkup() []token {
	tokens := slices.Clone(a.tokens)
	cut := false
	for i, t := range tokens {
		opens := t.text != "" && (t.text == a.Format.opener || t.text == a.Format.special)
		cut = cut || opens && !t.reasoning
		if cut {
			tokens[i].text = ""
		}
	}
	return tokens
}

// pause waits for a step, and reports whether the client is still there.
func (a *answer) pause(ctx context.Context) bool {
	if a.StepDelay > 0 {
		select {
		case <-time.After(a.StepDelay):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
