package rewrite

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/schema"
	"github.com/toolmend/toolmend/rewrite/internal/conversation"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// A Request is what toolmend needs to know of a request. It keeps no part of the body, only offsets into it.
type Request struct {
	Model string
	// UserAgent is for the caller to set, if it has the client's headers.
	UserAgent string
	api       API

	stream, wantsUsage bool
	n, maxTokens       int
	stops              []string

	tools    *schema.Tools // nil if there are none
	declared declared
	choice   toolChoice
	oneCall  bool

	// Of an API other than chat, whose fields are read once they are translated.
	declaresTools, declaresFormat bool

	jsonOutput              bool // the answer is constrained to JSON
	jsonFormat, otherFormat bool // by response_format, to JSON or to something else
	constrained             bool // by vLLM's own fields, to JSON or anything else

	templateKwargs, reasoningEffort string
	wish                            wish
	continues                       bool // the prompt ends inside the last message, not in a generation prompt

	disaggregated, prefill bool

	history conversation.Outline
	size    int           // what held gave when the request had been read
	object  splice.Object // where the top-level members stand
}

type toolChoice struct {
	none, auto, required bool
	named                bool
	allowed              []string // nil allows all tools
}

// Bounds on what is recorded of a request, where a record is many times the size of its shortest JSON.
const (
	maxMembers = 1024 // at the top level
	maxStops   = 1024
)

const usualMembers = 8

var bom = []byte("\uFEFF")

// ReadRequest validates and scans a body in one pass. Of an API other than chat it reads only the model.
func ReadRequest(api API, body []byte) (*Request, *Failure) {
	r := &Request{api: api, n: 1}
	doc := bytes.TrimPrefix(body, bom)
	s := jsonx.ScanFrom(body, len(body)-len(doc))
	if s.Peek() != '{' {
		return nil, Failf(BadRequest, "the request body is not a JSON object")
	}
	o := &r.object
	o.Open, o.Members = s.Pos(), make([]splice.Member, 0, usualMembers)
	start := o.Open + 1
	for key := range s.Members() {
		at := s.Pos()
		switch {
		case string(key) == "model":
			r.Model = jsonx.Unquote(s.Value())
		case api != Chat && string(key) == "tools":
			r.declaresTools = !isEmptyList(s.Value())
		case api != Chat:
			r.declaresFormat = asksForJSON(string(key), s.Value()) || r.declaresFormat
		case string(key) == "messages":
			r.history = conversation.Read(&s, body)
		case string(key) == "tools" && s.Peek() == '[':
			r.declared, r.tools = readDeclared(&s), nil
			if !r.declared.empty && s.Err() == nil {
				r.tools = schema.NewTools(body[at:s.Pos()])
			}
		default:
			if value := s.Value(); !jsonx.IsNull(value) {
				r.set(key, value)
			}
		}
		if f := r.checkBounds(); f != nil {
			return nil, f
		}
		o.Members, start = append(o.Members, splice.Member{Key: string(key), Start: start, Value: at, End: s.Pos()}), s.Pos()
	}
	o.Close = s.Pos() - 1
	if err := s.End(); err != nil {
		return nil, Failf(BadRequest, "the request body cannot be read: %v", err)
	}
	r.size = r.held()
	return r, nil
}

func (r *Request) checkBounds() *Failure {
	switch {
	case len(r.object.Members) == maxMembers:
		return Failf(TooLarge, "the request has more than %d top-level fields", maxMembers)
	case len(r.stops) > maxStops:
		return Failf(TooLarge, "the request has more than %d stop strings", maxStops)
	case r.history.Entries > conversation.MaxEntries:
		return Failf(TooLarge, "the request has more than %d messages, past calls or parts", conversation.MaxEntries)
	}
	return nil
}

// held is about the number of bytes that the request keeps.
func (r *Request) held() int {
	const stringHeader, entry = 16, 48
	n := r.tools.Size() + len(r.Model) + len(r.templateKwargs) + len(r.reasoningEffort)
	for _, m := range r.object.Members {
		n += entry + len(m.Key)
	}
	for _, list := range [][]string{r.stops, r.choice.allowed, r.history.CallIDs, r.history.CallNames} {
		for _, text := range list {
			n += stringHeader + len(text)
		}
	}
	return n
}

func (r *Request) set(key, value []byte) {
	switch string(key) {
	case "stream":
		r.stream = truth(value)
	case "stream_options":
		r.wantsUsage = gjson.GetBytes(value, "include_usage").Bool()
	case "n":
		r.n = max(integer(value), 1)
	case "max_completion_tokens":
		r.maxTokens = integer(value)
	case "max_tokens":
		if r.maxTokens == 0 {
			r.maxTokens = integer(value)
		}
	case "stop":
		r.stops = readStops(value)
	case "enable_thinking", "thinking":
		r.wish.read(value)
	case "tool_choice":
		r.choice = readToolChoice(gjson.ParseBytes(value))
	case "parallel_tool_calls":
		r.oneCall = !truth(value)
	case "continue_final_message":
		r.continues = truth(value)
	case "chat_template_kwargs":
		r.templateKwargs = string(value)
	case "reasoning_effort":
		r.reasoningEffort = gjson.ParseBytes(value).String()
	default:
		r.setOutput(key, value)
		r.setLeg(key, value)
	}
}

func (r *Request) setOutput(key, value []byte) {
	switch string(key) {
	case "response_format":
		kind := gjson.GetBytes(value, "type").Str
		r.jsonFormat = kind == "json_schema" || kind == "json_object"
		r.otherFormat = !r.jsonFormat && kind != "text" && kind != ""
		r.jsonOutput = r.jsonOutput || r.jsonFormat
	case "structured_outputs":
		r.constrained = true
		r.jsonOutput = r.jsonOutput || gjson.GetBytes(value, "json").Type != gjson.Null || gjson.GetBytes(value, "json_object").Bool()
	case "guided_json":
		r.constrained, r.jsonOutput = true, true
	case "guided_regex", "guided_choice", "guided_grammar":
		r.constrained = true
	case "json_schema": // llama.cpp
		r.jsonOutput = true
	}
}

// setLeg notes the fields by which an orchestrator joins a prefill server to a decode server.
func (r *Request) setLeg(key, value []byte) {
	switch string(key) {
	case "disaggregated_params":
		r.disaggregated = true
		r.prefill = r.prefill || gjson.GetBytes(value, "request_type").Str == "context_only"
	case "kv_transfer_params":
		r.disaggregated = true
		r.prefill = r.prefill || gjson.GetBytes(value, "do_remote_decode").Bool()
	case "bootstrap_room":
		r.disaggregated = true
	}
}

// WantsRawText reports whether a recipe could serve the request, so that its model is worth probing.
func (r *Request) WantsRawText() bool {
	wants := r.declaresTools || r.declaresFormat || r.tools != nil || r.jsonOutput
	return wants && !r.disaggregated
}

// formatPaths say where a member of a Messages or Responses request names the type of the answer.
var formatPaths = map[string]string{"output_format": "type", "output_config": "format.type", "text": "format.type"}

func asksForJSON(key string, value []byte) bool {
	path, ok := formatPaths[key]
	return ok && strings.HasPrefix(gjson.GetBytes(value, path).Str, "json")
}

func isEmptyList(value []byte) bool {
	return len(value) < 2 || value[0] != '[' || jsonx.TrimLeft(value[1:])[0] == ']'
}

// Prefill reports whether the request is the prefill leg of a disaggregated one, whose answer is not for a client.
func (r *Request) Prefill() bool { return r.prefill }

// readStops reads one string or a list of them, up to the first that is too many.
func readStops(value []byte) (stops []string) {
	gjson.ParseBytes(value).ForEach(func(_, stop gjson.Result) bool {
		stops = append(stops, strings.Clone(stop.Str))
		return len(stops) <= maxStops
	})
	return stops
}

func readToolChoice(value gjson.Result) (c toolChoice) {
	if name := value.Get("function.name"); name.Exists() {
		return toolChoice{required: true, named: true, allowed: []string{name.Str}}
	}
	mode := value.Str
	if allowed := value.Get("allowed_tools"); allowed.Exists() {
		mode, c.allowed = allowed.Get("mode").Str, []string{}
		allowed.Get("tools").ForEach(func(_, tool gjson.Result) bool {
			if name := tool.Get("function.name"); name.Exists() {
				c.allowed = append(c.allowed, strings.Clone(name.Str))
			}
			return true
		})
	}
	c.none, c.auto, c.required = mode == "none", mode == "auto", mode == "required" || mode == "any"
	return c
}

// has reports whether the request has a top-level member.
func (r *Request) has(key string) bool {
	return slices.ContainsFunc(r.object.Members, func(m splice.Member) bool { return m.Key == key })
}

// callable reports whether the model may call a tool.
func (r *Request) callable() bool { return r.tools != nil && !r.choice.none }

// truth reads a boolean as the servers' validators do, which also take 1 and "true".
func truth(value []byte) bool {
	b, _ := strconv.ParseBool(string(bytes.Trim(value, `"`)))
	return b
}

func integer(value []byte) int { return int(gjson.ParseBytes(value).Int()) }
