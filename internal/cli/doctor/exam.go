package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite"
)

const (
	answerTimeout = 3 * time.Minute
	maxTokens     = 1500 // room for short reasoning before a call

	weatherTool = "get_weather"
	tools       = `[{"type":"function","function":{"name":"get_weather","description":"Gives the weather in a city.",` +
		`"parameters":{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}}},` +
		`{"type":"function","function":{"name":"get_time","description":"Gives the time.",` +
		`"parameters":{"type":"object","properties":{}}}}]`
	tagFormat = `{"type":"json_schema","json_schema":{"name":"tag","schema":` +
		`{"type":"object","properties":{"tag":{"type":"string"}},"required":["tag"],"additionalProperties":false}}}`

	plainPrompt    = "What is 17 + 25? Answer with the number alone."
	oneCallPrompt  = "Call get_weather for Paris."
	twoCallsPrompt = "Call get_time, and get_weather for Paris, both at once."
	tagPrompt      = "Write the tag %s once in your reasoning. Then answer with JSON whose member tag is that tag."
)

// A state says whether one of the server's parsers runs.
type state string

const (
	unknown state = "unknown"
	on      state = "on"
	off     state = "off"
)

// A finding is a state and what showed it.
type finding struct {
	State    state  `json:"state"`
	Evidence string `json:"evidence"`
}

// An exam collects what one server's answers show.
type exam struct {
	target
	client *naive.Client

	listing         *servers.Listing
	server          *servers.Profile
	models          []model
	findings        *rewrite.Findings // nil before the probes
	markup          string            // an answer that has a known family's call as text, or ""
	byMarkup        bool              // that has decided the route's Parser
	tokensWithTools int               // in the prompt of oneCallPrompt, or 0 if it was not answered

	toolParser, reasoningParser finding
	faults                      []fault
	doubts                      []string // what could not be told, and why

	answered bool  // some question was
	lastErr  error // of the last question that was not
	fatal    error // ends the exam
}

func examine(ctx context.Context, client *naive.Client, t target) (*report, error) {
	e := &exam{
		target: t, client: client,
		toolParser: finding{unknown, "no call came back"}, reasoningParser: finding{unknown, "the model showed no reasoning"},
	}
	if err := e.identify(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context){e.askForCall, e.tryTemplate, e.probe, e.askForReasoning, e.askForStreams, e.askForJSON} {
		if step(ctx); e.fatal != nil {
			return nil, e.fatal
		}
	}
	if !e.answered {
		return nil, e.explain(e.lastErr)
	}
	return e.report(), nil
}

// ask puts one question. Every answer of full length is also evidence about the reasoning parser.
func (e *exam) ask(ctx context.Context, r naive.Request) (naive.Turn, error) {
	limited, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	r.Model, r.MaxTokens, r.Temperature = e.model, cmp.Or(r.MaxTokens, maxTokens), new(0.0)
	turn, err := e.client.Chat(limited, r)
	switch code := status(err); {
	case err == nil:
		e.answered = true
		if r.MaxTokens == maxTokens {
			e.judgeReasoning(turn)
		}
	case ctx.Err() != nil:
		e.fatal = ctx.Err()
	case errors.Is(err, context.DeadlineExceeded):
		e.fatal = fmt.Errorf("%s gave no answer in %s", e.upstream, answerTimeout)
	case code == http.StatusNotFound:
		e.fatal = fmt.Errorf("%s has no chat completions for the model %q: %w", e.upstream, e.model, err)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		e.fatal = e.explain(err)
	default:
		e.lastErr = err
	}
	return turn, err
}

func (e *exam) doubt(format string, args ...any) {
	if d := fmt.Sprintf(format, args...); !slices.Contains(e.doubts, d) {
		e.doubts = append(e.doubts, d)
	}
}

func (e *exam) askForReasoning(ctx context.Context) {
	r := naive.Request{Prompt: plainPrompt}
	if e.findings.Family == nil {
		r.TemplateKwargs = json.RawMessage(`{"thinking":true,"enable_thinking":true}`)
	} else if key, value := e.findings.Family.ThinkingSwitch(true); key != "" {
		r.TemplateKwargs = fmt.Appendf(nil, `{%q:%s}`, key, value)
	}
	// TensorRT-LLM refuses a switch that the chat template does not read.
	if _, err := e.ask(ctx, r); status(err) == http.StatusBadRequest && r.TemplateKwargs != nil {
		r.TemplateKwargs = nil
		_, _ = e.ask(ctx, r) // ask has noted all that matters
	}
}

func (e *exam) judgeReasoning(turn naive.Turn) {
	if turn.Reasoning != "" {
		e.reasoningParser = finding{on, "reasoning came in a field of its own"}
	} else if tag := e.route.Catalog.ReasoningMarker(turn.Text); tag != "" && e.reasoningParser.State == unknown {
		e.reasoningParser = finding{off, tag + " came in the content"}
	}
}

func (e *exam) askForCall(ctx context.Context) {
	turn, err := e.ask(ctx, naive.Request{Prompt: oneCallPrompt, Tools: json.RawMessage(tools)})
	e.tokensWithTools = turn.PromptTokens
	switch {
	case len(turn.Calls) > 0:
		e.toolParser = finding{on, "a call came back parsed"}
	case err != nil && rewrite.RefusesTools([]byte(err.Error())):
		e.toolParser = finding{off, "a request with tools was refused"}
		e.found(toolsRefused)
	case err != nil:
		e.doubt("How tools work: the question failed with %s.", printable(err.Error()))
	case e.server.AlwaysParses:
		e.toolParser = finding{on, e.server.Title + " always has one"}
		e.judgeMarkup(turn.Text)
	default:
		e.judgeMarkup(turn.Text)
	}
}

// judgeMarkup looks at the content of an answer that should have been a parsed call.
func (e *exam) judgeMarkup(text string) {
	if e.route.Catalog.Recognize(text) == nil {
		return
	}
	e.found(markupInContent)
	if e.toolParser.State == unknown {
		e.toolParser = finding{off, "a call came back as text; a parser for another format would look the same"}
	}
	e.markup = text
}

func (e *exam) askForStreams(ctx context.Context) {
	if e.toolParser.State != on {
		return
	}
	called := false
	for _, prompt := range []string{oneCallPrompt, twoCallsPrompt} {
		turn, err := e.ask(ctx, naive.Request{Prompt: prompt, Tools: json.RawMessage(tools), Stream: true})
		if e.fatal != nil {
			return
		}
		if err != nil && len(turn.Entries) == 0 {
			e.doubt("How calls stream: a question failed with %s.", printable(err.Error()))
			continue
		}
		called = called || len(turn.Entries) > 0
		e.found(e.streamFaults(turn, err == nil)...)
	}
	if !called {
		e.doubt("Whether streamed calls are sound: no stream held one.")
	}
}

// askForJSON invites the model to write a call opener under structured output, which vLLM cannot bear.
func (e *exam) askForJSON(ctx context.Context) {
	if !e.server.Has(servers.MarkerBreaksJSON) {
		return
	}
	marker := "<tool_call>"
	if e.findings.Family != nil && len(e.findings.Family.ReasoningEnders()) > 0 {
		marker = e.findings.Family.ReasoningEnders()[0]
	}
	turn, err := e.ask(ctx, naive.Request{Prompt: fmt.Sprintf(tagPrompt, marker), ResponseFormat: json.RawMessage(tagFormat)})
	switch {
	case status(err) == http.StatusInternalServerError:
		e.found(structuredFailure)
	case err != nil:
		e.doubt("How structured output works: the question failed with %s.", printable(err.Error()))
	case turn.Finish == "stop" && strings.HasPrefix(strings.TrimSpace(turn.Text), "{") && !gjson.Valid(turn.Text):
		e.found(structuredCut)
	default:
		e.doubt("Whether structured output is safe: it held, but the model may not have sampled %s.", marker)
	}
}
