package standin

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const created = 1767225600

// A dialect is how one server spells chat completions.
type dialect struct {
	owner        string // owned_by in /v1/models
	reasoningKey string
	firstDelta   string
	emptyText    string // the value of a text member that has no text; "" leaves the member out
	unfinished   string // the choice's members before the finish
	finished     string // its members beside finish_reason
	laterEntry   string // the template of an entry that has no name: index, arguments
	finishApart  bool   // the finish reason has a chunk of its own
	errorBody    string // a template: message, type, status
}

const wrappedError = `{"error":{"message":%s,"type":%q,"param":null,"code":%d}}`

var dialects = map[Kind]dialect{
	TRTLLM: {
		owner: "tensorrt_llm", reasoningKey: "reasoning_content", firstDelta: `{"role":"assistant"}`, emptyText: `""`,
		finished:   `,"avg_decoded_tokens_per_iter":1.0`,
		laterEntry: `{"type":"function","index":%d,"function":{"arguments":%s}}`,
		errorBody:  `{"object":"error","message":%s,"type":%q,"param":null,"code":%d}`,
	},
	VLLM: {
		owner: "vllm", reasoningKey: "reasoning", firstDelta: `{"role":"assistant","content":""}`,
		unfinished: `,"logprobs":null,"finish_reason":null,"token_ids":null`,
		finished:   `,"logprobs":null,"stop_reason":null,"token_ids":null`,
		laterEntry: `{"index":%d,"function":{"arguments":%s}}`,
		errorBody:  wrappedError,
	},
	SGLang: {
		owner: "sglang", reasoningKey: "reasoning_content", emptyText: "null", finishApart: true,
		firstDelta: `{"role":"assistant","content":"","reasoning_content":null,"tool_calls":null}`,
		unfinished: `,"logprobs":null,"finish_reason":null,"matched_stop":null`,
		finished:   `,"logprobs":null,"matched_stop":null`,
		laterEntry: `{"id":null,"index":%d,"type":"function","function":{"name":null,"arguments":%s}}`,
		errorBody:  `{"object":"error","message":%s,"type":%q,"param":null,"code":%d}`,
	},
	LlamaCpp: {
		owner: "llamacpp", reasoningKey: "reasoning_content", firstDelta: `{"role":"assistant","content":null}`, finishApart: true,
		unfinished: `,"finish_reason":null`,
		laterEntry: `{"index":%d,"function":{"arguments":%s}}`,
		errorBody:  `{"error":{"message":%s,"type":%q,"code":%d}}`,
	},
}

// Quote writes a JSON string as the servers do, with <, > and & as they are.
func Quote(s string) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(s) // a string always encodes
	return strings.TrimSuffix(b.String(), "\n")
}

func writeJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body) // fails only if the client has left
}

func (f *failure) json(template string) string {
	kind := strings.ReplaceAll(http.StatusText(f.status), " ", "")
	return fmt.Sprintf(template, Quote(f.message), strings.TrimSuffix(kind, "Error")+"Error", f.status)
}

func (s *Server) fail(w http.ResponseWriter, f *failure) {
	body := f.json(dialects[s.Kind].errorBody)
	if f.bare {
		body = `{"error":` + Quote(f.message) + "}"
	}
	writeJSON(w, f.status, body)
}

func (a *answer) envelope(object, members string) string {
	return fmt.Sprintf(`{"id":%q,"object":%q,"created":%d,"model":%s,%s}`, a.id, object, created, Quote(a.Name), members)
}

func (a *answer) usage() string {
	prompt, completion := a.request.promptTokens(), len(a.tokens)
	if a.Kind == VLLM {
		prompt, completion = len(a.Format.encodeText(a.request.Rendered)), len(a.Format.idsOf(a.tokens))
	}
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, prompt, completion, prompt+completion)
}

func (a *answer) completion(reasoning, content string, calls []Call) string {
	d := dialects[a.Kind]
	message := `"role":"assistant","content":` + Quote(content)
	if reasoning != "" {
		message += fmt.Sprintf(`,%q:%s`, d.reasoningKey, Quote(reasoning))
	}
	entries := make([]string, len(calls))
	for i, c := range calls {
		entries[i] = fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%s,"arguments":%s}}`, a.newID("call_"), Quote(c.Name), Quote(c.Arguments))
	}
	if len(calls) > 0 || a.Kind == TRTLLM {
		message += `,"tool_calls":[` + strings.Join(entries, ",") + "]"
	}
	return a.envelope("chat.completion", fmt.Sprintf(`"choices":[{"index":0,"message":{%s},"finish_reason":%q%s}],%s`,
		message, a.finishReason(len(calls) > 0), a.withIDs(d.finished, a.tokens), a.usage()+a.promptIDs()))
}

// A delta is what one step gives.
type delta struct {
	reasoning, content string
	items              []item
	finish             string
}

// An eventStream writes a streamed answer.
type eventStream struct {
	*answer
	dialect
	w http.ResponseWriter
}

func (a *answer) newEventStream(w http.ResponseWriter) eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	s := eventStream{a, dialects[a.Kind], w}
	first := strings.TrimSuffix(s.chunk(s.firstDelta, "", nil), "}") + a.promptIDs() + "}"
	if a.Kind == TRTLLM {
		first += " "
	}
	s.frame(first)
	return s
}

// frame ignores errors: a client that has left is noticed before the next step.
func (s eventStream) frame(data string) {
	_, _ = io.WriteString(s.w, "data: "+data+"\n\n")
	_ = http.NewResponseController(s.w).Flush()
}

func (s eventStream) chunk(delta, finish string, tokens []token) string {
	rest := s.unfinished
	if finish != "" {
		rest = `,"finish_reason":` + Quote(finish) + s.finished
	}
	return s.envelope("chat.completion.chunk", `"choices":[{"index":0,"delta":`+delta+s.withIDs(rest, tokens)+"}]")
}

// step sends a step as one chunk, unless its parser is a sound one, which gives each item its own. With
// token ids, every step is exactly one chunk, even while the parser holds its text.
func (s eventStream) step(d delta, tokens []token) {
	parts := []delta{d}
	if !s.wantsIDs() && (s.Kind != TRTLLM || s.Format == GLM47 && s.parsing != asArguments) {
		parts = s.spread(d)
	}
	for _, p := range parts {
		if s.wantsIDs() || p.reasoning+p.content+p.finish != "" || len(p.items) > 0 {
			s.frame(s.chunk(s.deltaJSON(p), p.finish, tokens))
		}
	}
}

func (s eventStream) spread(d delta) []delta {
	parts := []delta{{reasoning: d.reasoning, content: d.content}}
	for i := range d.items {
		parts = append(parts, delta{items: d.items[i : i+1]})
	}
	if s.finishApart {
		parts = append(parts, delta{})
	}
	parts[len(parts)-1].finish = d.finish
	return parts
}

func (s eventStream) deltaJSON(d delta) string {
	if s.parsing == asArguments { // every entry has the name, and none an id
		return fmt.Sprintf(`{"tool_calls":[{"index":0,"function":{"name":%s,"arguments":%s}}]}`, Quote(d.items[0].name), Quote(d.items[0].arguments))
	}
	var members []string
	for _, m := range [][2]string{{"content", d.content}, {s.reasoningKey, d.reasoning}} {
		if m[1] != "" {
			members = append(members, Quote(m[0])+":"+Quote(m[1]))
		} else if s.emptyText != "" {
			members = append(members, Quote(m[0])+":"+s.emptyText)
		}
	}
	entries := make([]string, len(d.items))
	for i, it := range d.items {
		entries[i] = fmt.Sprintf(s.laterEntry, it.index, Quote(it.arguments))
		if it.name != "" {
			entries[i] = fmt.Sprintf(`{"id":%q,"type":"function","index":%d,"function":{"name":%s,"arguments":""}}`, s.newID("call_"), it.index, Quote(it.name))
		}
	}
	if len(entries) > 0 {
		members = append(members, `"tool_calls":[`+strings.Join(entries, ",")+"]")
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (s eventStream) end() {
	if s.request.body.Get("stream_options.include_usage").Bool() {
		s.frame(s.envelope("chat.completion.chunk", `"choices":[],`+s.usage()))
	}
	s.frame("[DONE]")
}

// fail is vLLM's way, as only its engine fails here.
func (s eventStream) fail(f *failure) {
	s.frame(f.json(wrappedError))
	s.frame("[DONE]")
}
