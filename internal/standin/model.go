package standin

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/naive"
)

// A Model gives the raw text that follows a request's prompt, without the end-of-turn token. It may be called
// from several goroutines.
type Model func(*Request) string

// A Turn is what a model means to say.
type Turn struct {
	Reasoning string
	Text      string
	Calls     []Call
}

// A Call is a tool's name and a JSON object.
type Call struct {
	Name, Arguments string
}

// Assembled is the turn as a client should end up with it.
func (t Turn) Assembled() naive.Turn {
	turn := naive.Turn{Reasoning: t.Reasoning, Text: t.Text}
	for _, c := range t.Calls {
		turn.Calls = append(turn.Calls, naive.Call{Name: c.Name, Arguments: c.Arguments})
	}
	return turn
}

// Raw is a model that always writes this text.
func Raw(text string) Model { return func(*Request) string { return text } }

// Say is a model that always writes this turn.
func Say(t Turn) Model { return func(r *Request) string { return r.Write(t) } }

// Write spells a turn in the server's format. Like a real model, it reasons only where thinking is on, and
// calls only where the prompt shows tools.
func (r *Request) Write(t Turn) string {
	f := r.format
	var b strings.Builder
	if r.thinking {
		if !f.promptOpensReasoning {
			b.WriteString(thinkOpen)
		}
		b.WriteString(t.Reasoning + thinkClose)
	}
	b.WriteString(t.Text)
	if len(r.Tools) > 0 {
		b.WriteString(f.writeCalls(t.Calls))
	}
	return b.String()
}

func (f *Format) writeCalls(calls []Call) string {
	if len(calls) == 0 {
		return ""
	}
	written := make([]string, len(calls))
	for i, c := range calls {
		written[i] = fmt.Sprintf(f.call, c.Name, f.writeArguments(c.Arguments))
	}
	return fmt.Sprintf(f.section, strings.Join(written, f.separator))
}

func (f *Format) writeArguments(object string) string {
	if f.parameter == "" {
		return object
	}
	var b strings.Builder
	for key, value := range gjson.Parse(object).ForEach {
		isString, text := value.Type == gjson.String, value.Raw
		if isString {
			text = value.Str
		}
		fmt.Fprintf(&b, f.parameter, key.Str, isString, text)
	}
	return b.String()
}

// constrain stands in for a JSON grammar: it leaves the model no way to write its calls but as JSON.
func (s *Server) constrain(r *Request, raw string) string {
	ownGrammar := s.Kind == SGLang && !s.ToolParser && r.forced()
	if !r.Structured && !ownGrammar {
		return raw
	}
	_, calls := reader{request: r}.parse(raw)
	if len(calls) == 0 {
		return raw
	}
	schema := r.body.Get("response_format.json_schema.schema")
	switch {
	case s.Kind == TRTLLM && r.body.Get("response_format.type").Str == "json":
		schema = r.body.Get("response_format.schema")
	case s.Version == TRTLLM12: // it takes OpenAI's wrapper for the schema, which lets any JSON pass
		schema = gjson.Result{}
	}
	key := "parameters"
	if strings.Contains(schema.Raw, `"arguments"`) {
		key = "arguments"
	}
	objects := make([]string, len(calls))
	for i, c := range calls {
		objects[i] = fmt.Sprintf(`{"name": %s, %q: %s}`, Quote(c.Name), key, c.Arguments)
	}
	reasoning := ""
	if before, _, ok := strings.Cut(raw, thinkClose); ok {
		reasoning = before + thinkClose
	}
	if ownGrammar || schema.Get("type").Str == "array" {
		return reasoning + "[" + strings.Join(objects, ", ") + "]"
	}
	return reasoning + objects[0]
}
