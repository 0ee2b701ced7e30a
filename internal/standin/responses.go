package standin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// This file is TensorRT-LLM's /v1/responses, as far as its input is a string or chat messages. The newest version
// runs no tool parser under tool_choice "none"; 1.2 always does. Calls come last, from a parse of the whole text.

var trtllm12Responses = strings.Fields(`model input instructions stream store tools tool_choice parallel_tool_calls
	max_output_tokens temperature top_p top_logprobs reasoning text include metadata previous_response_id truncation user`)

func (s *Server) responses(w http.ResponseWriter, r *http.Request) {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has left
	}
	body := gjson.ParseBytes(text)
	if extra := extraKeys(body, "", trtllm12Responses); extra != nil && s.Version == TRTLLM12 {
		s.fail(w, s.invalid(extra))
		return
	}
	req, refusal := s.readRequest(asChat(body))
	if refusal != nil {
		s.fail(w, refusal)
		return
	}
	if s.overflows(w, req) {
		return
	}
	out := response{answer: s.newAnswer(req), w: w}
	out.id = s.newID("resp_")
	if out.parsing == hideCalls {
		out.parsing = parseNothing
	}
	out.write(r.Context())
}

// asChat keeps what the route applies. A tool loses strict and always has parameters, and a developer speaks as the
// system, so such a prompt is not chat's.
func asChat(body gjson.Result) string {
	var messages, tools []string
	if instructions := body.Get("instructions"); instructions.Str != "" {
		messages = append(messages, `{"role":"system","content":`+instructions.Raw+"}")
	}
	for _, m := range body.Get("input").Array() {
		switch {
		case m.Type == gjson.String:
			messages = append(messages, `{"role":"user","content":`+m.Raw+"}")
		case m.Get("role").Str == "developer":
			messages = append(messages, `{"role":"system","content":`+member(m, "content")+"}")
		default:
			messages = append(messages, m.Raw)
		}
	}
	for _, t := range body.Get("tools").Array() {
		tools = append(tools, fmt.Sprintf(`{"type":"function","function":{"name":%s,"description":%s,"parameters":%s}}`,
			member(t, "name"), member(t, "description"), cmp.Or(t.Get("parameters").Raw, `{"type":"object","properties":{}}`)))
	}
	choice, format := choiceAuto, "null"
	if body.Get("tool_choice").Str == "none" {
		choice = choiceNone
	}
	if schema := body.Get("text.format.schema"); schema.Exists() {
		format = `{"type":"json","schema":` + schema.Raw + "}"
	}
	return fmt.Sprintf(`{"messages":[%s],"tools":[%s],"tool_choice":%q,"response_format":%s,"stream":%s,"max_tokens":%s,"chat_template_kwargs":%s}`,
		strings.Join(messages, ","), strings.Join(tools, ","), choice, format,
		member(body, "stream"), member(body, "max_output_tokens"), member(body, "chat_template_kwargs"))
}

// A textKind is how one kind of text is spelled. The templates take an id, a status and parts; and a text.
type textKind struct {
	idPrefix, event, item, part string
}

var (
	reasoningText = &textKind{
		"rs_", "response.reasoning_text",
		`{"id":%q,"type":"reasoning","status":%q,"summary":[],"content":[%s]}`, `{"type":"reasoning_text","text":%s}`,
	}
	outputText = &textKind{
		"msg_", "response.output_text",
		`{"id":%q,"type":"message","role":"assistant","status":%q,"content":[%s]}`, `{"type":"output_text","text":%s,"annotations":[]}`,
	}
)

// A response is an answer on its way out through /v1/responses.
type response struct {
	*answer
	w      http.ResponseWriter
	events int      // how many have been sent
	output []string // the closed items

	open   *textKind // of the open item; nil if there is none
	itemID string    // its id
	text   string    // its text so far
}

func (r *response) write(ctx context.Context) {
	if r.request.Stream {
		r.w.Header().Set("Content-Type", "text/event-stream")
	}
	r.event("response.created", `"response":`+r.object("in_progress", ""))
	r.event("response.in_progress", `"response":`+r.object("in_progress", ""))
	var markup gate
	for size, tokens := r.FirstStep, r.tokens; len(tokens) > 0; size = r.TokensPerStep {
		step := tokens[:min(size, len(tokens))]
		tokens = tokens[len(step):]
		if r.request.Stream && !r.pause(ctx) {
			return
		}
		reasoning, content := join(step)
		if r.parsing == parseCalls {
			content = markup.pass(content, r.Format.opener)
		}
		r.add(reasoningText, reasoning)
		r.add(outputText, content)
	}
	rest, calls := r.reader.parse(markup.held)
	r.add(outputText, rest)
	r.closeText()
	for _, c := range calls {
		item := fmt.Sprintf(`{"id":%q,"type":"function_call","status":"completed","call_id":%q,"name":%s,"arguments":%s}`,
			r.newID("fc_"), r.newID("call_"), Quote(c.Name), Quote(c.Arguments))
		r.itemEvent("added", item)
		r.closeItem(item)
	}
	r.end()
}

func (r *response) end() {
	prompt := r.request.promptTokens()
	status, members := "completed", fmt.Sprintf(`,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":0},"output_tokens":%d,"total_tokens":%d}`,
		prompt, len(r.tokens), prompt+len(r.tokens))
	if r.finish == "length" {
		status, members = "incomplete", members+`,"incomplete_details":{"reason":"max_output_tokens"}`
	}
	if r.request.Stream {
		r.event("response."+status, `"response":`+r.object(status, members))
	} else {
		writeJSON(r.w, http.StatusOK, r.object(status, members))
	}
}

func (r *response) object(status, members string) string {
	return fmt.Sprintf(`{"id":%q,"object":"response","created_at":%d,"model":%s,"status":%q,"output":[%s]%s}`,
		r.id, created, Quote(r.Name), status, strings.Join(r.output, ","), members)
}

// add appends text to the open item of its kind, and opens one if need be.
func (r *response) add(kind *textKind, text string) {
	if text == "" {
		return
	}
	if r.open != kind {
		r.closeText()
		r.open, r.itemID = kind, r.newID(kind.idPrefix)
		r.itemEvent("added", fmt.Sprintf(kind.item, r.itemID, "in_progress", ""))
		r.partEvent("response.content_part.added", `"part":`+fmt.Sprintf(kind.part, `""`))
	}
	r.text += text
	r.partEvent(kind.event+".delta", `"delta":`+Quote(text))
}

func (r *response) closeText() {
	if r.open == nil {
		return
	}
	part := fmt.Sprintf(r.open.part, Quote(r.text))
	r.partEvent(r.open.event+".done", `"text":`+Quote(r.text))
	r.partEvent("response.content_part.done", `"part":`+part)
	r.closeItem(fmt.Sprintf(r.open.item, r.itemID, "completed", part))
	r.open, r.text = nil, ""
}

func (r *response) closeItem(item string) {
	r.itemEvent("done", item)
	r.output = append(r.output, item)
}

func (r *response) itemEvent(stage, item string) {
	r.event("response.output_item."+stage, fmt.Sprintf(`"output_index":%d,"item":%s`, len(r.output), item))
}

func (r *response) partEvent(name, members string) {
	r.event(name, fmt.Sprintf(`"item_id":%q,"output_index":%d,"content_index":0,%s`, r.itemID, len(r.output), members))
}

// event does nothing unless the request streams. It ignores errors: a client that has left is noticed before the next step.
func (r *response) event(name, members string) {
	if !r.request.Stream {
		return
	}
	_, _ = fmt.Fprintf(r.w, "event: %s\ndata: {\"type\":%[1]q,\"sequence_number\":%d,%s}\n\n", name, r.events, members)
	_ = http.NewResponseController(r.w).Flush()
	r.events++
}
