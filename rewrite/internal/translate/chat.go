package translate

import (
	"slices"
	"strconv"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/servers"
)

// A Chat is a chat request being filled in. It aliases the client's body until it is written.
// A field that is nil or "" is left out.
type Chat struct {
	conversation

	Model         string
	Stream        bool
	MaxTokens     []byte
	TopK          []byte
	Stop          []Text
	Tools         []Tool
	ToolChoice    string // "auto", "none" or "required"
	ForcedTool    string // the one tool that must be called; it overrides ToolChoice
	ParallelCalls *bool
	Format        Format
	Thinking      *bool
	Effort        string
	Prefill       bool // an assistant's text at the end is the beginning of the answer

	target            Target
	size              int
	temperature, topP []byte
	templateKwargs    Value
}

// A Tool is a function that the model may call.
type Tool struct {
	Name        string
	Description Text
	Parameters  []byte // a JSON schema; nil takes no arguments
	Strict      *bool
}

// A Format constrains the answer. The zero value does not.
type Format struct {
	Type        string // "json_object" or "json_schema"
	Name        string // "" gets a name made up
	Description Text
	Schema      []byte
	Strict      *bool
}

// NewChat begins a chat request with the fields that every API spells alike.
func NewChat(request Value, t Target) *Chat {
	kwargs := request.Get("chat_template_kwargs")
	kwargs.Object()
	return &Chat{
		conversation:   conversation{template: t.Family.Template(), caller: map[string]int{}},
		Model:          request.Get("model").Decoded(),
		Stream:         request.Get("stream").IsTrue(),
		target:         t,
		size:           len(request.Raw()),
		temperature:    request.Get("temperature").Number(),
		topP:           request.Get("top_p").Number(),
		templateKwargs: kwargs,
	}
}

// SetEffort reads a reasoning effort into the three levels that every server accepts. "none" turns thinking off.
func (c *Chat) SetEffort(effort Value) {
	switch level := effort.Word(); level {
	case "":
	case "none":
		c.Thinking = new(false)
	case "minimal":
		c.Effort = "low"
	case "low", "medium", "high":
		c.Effort = level
	case "xhigh", "max":
		c.Effort = "high"
	default:
		effort.RefuseChoice("none, minimal, low, medium, high, xhigh or max")
	}
}

// RequireCall makes the model call a tool, as the given field asks.
func (c *Chat) RequireCall(field Value) {
	c.ToolChoice = "required"
	if len(c.Tools) == 0 {
		field.Refuse("requires a call, but the request has no tool that the client runs itself")
	}
}

// ForceTool makes the model call the named tool, as the given field asks.
func (c *Chat) ForceTool(field Value, name string) {
	c.ForcedTool = name
	if !slices.ContainsFunc(c.Tools, func(t Tool) bool { return t.Name == name }) {
		field.Refuse("%.128q is not among the tools that the client runs itself", name)
	}
}

// Request writes the request for a completion, and estimates its prompt's tokens from the size of its text.
func (c *Chat) Request() (body []byte, promptTokens int) {
	const bytesPerToken = 4
	dst, imageBytes := c.prompt()
	promptTokens = (len(dst) - imageBytes) / bytesPerToken
	dst = c.appendToolChoice(dst)
	dst = c.Format.append(dst)
	dst = appendMember(dst, "max_tokens", c.MaxTokens)
	dst = appendMember(dst, "temperature", c.temperature)
	dst = appendMember(dst, "top_p", c.topP)
	dst = appendMember(dst, "top_k", c.TopK)
	if c.Stop != nil {
		dst = append(Key(dst, "stop"), '[')
		for _, stop := range c.Stop {
			dst = AppendText(Comma(dst), stop)
		}
		dst = append(dst, ']')
	}
	// Some servers turn thinking on for any effort.
	if c.Effort != "" && (c.Thinking == nil || *c.Thinking) {
		dst = jsonx.AppendString(Key(dst, "reasoning_effort"), c.Effort)
	}
	dst = strconv.AppendBool(Key(dst, "stream"), c.Stream)
	if c.Stream {
		dst = append(dst, `,"stream_options":{"include_usage":true}`...)
	}
	return append(dst, '}'), promptTokens
}

// CountRequest writes only the fields that make the prompt, for a tokenize route.
func (c *Chat) CountRequest() []byte {
	dst, _ := c.prompt()
	return append(dst, '}')
}

// prompt opens the request and writes what the chat template reads.
func (c *Chat) prompt() (dst []byte, imageBytes int) {
	dst = append(make([]byte, 0, c.size+c.size/16+256), '{')
	if c.Model != "" {
		dst = jsonx.AppendString(Key(dst, "model"), c.Model)
	}
	var w messageWriter
	c.flushImages()
	dst = append(w.appendAll(append(Key(dst, "messages"), '['), c.messages), ']')
	if len(c.Tools) > 0 {
		dst = append(Key(dst, "tools"), '[')
		for _, t := range c.Tools {
			if servers.Of(c.target.Server).Refuses(servers.Strict) && t.Strict != nil && !*t.Strict {
				t.Strict = nil // it refuses keys that it does not know, and Codex sends this one with every tool
			}
			dst = t.append(Comma(dst))
		}
		dst = append(dst, ']')
	}
	return c.appendTemplateKwargs(c.appendPrefill(dst)), w.imageBytes
}

// appendPrefill asks the server to continue the last message.
func (c *Chat) appendPrefill(dst []byte) []byte {
	if last := c.last(assistant); !c.Prefill || last == nil || last.calls != nil {
		return dst
	}
	if servers.Of(c.target.Server).Continues {
		dst = append(dst, `,"continue_final_message":true,"add_generation_prompt":false`...)
	}
	return dst
}

func (c *Chat) appendToolChoice(dst []byte) []byte {
	switch {
	case len(c.Tools) == 0: // servers refuse a choice without tools
		return dst
	case c.ForcedTool != "":
		dst = append(Key(dst, "tool_choice"), `{"type":"function","function":{"name":`...)
		dst = append(jsonx.AppendString(dst, c.ForcedTool), "}}"...)
	case c.ToolChoice != "":
		dst = jsonx.AppendString(Key(dst, "tool_choice"), c.ToolChoice)
	}
	return appendBool(dst, "parallel_tool_calls", c.ParallelCalls)
}

func (t Tool) append(dst []byte) []byte {
	if t.Parameters == nil {
		t.Parameters = []byte(`{"type":"object","properties":{}}`)
	}
	dst = append(dst, `{"type":"function","function":`...)
	return append(t.appendDefinition(dst, "parameters"), '}')
}

func (f Format) append(dst []byte) []byte {
	if f.Type == "" {
		return dst
	}
	dst = jsonx.AppendString(append(Key(dst, "response_format"), `{"type":`...), f.Type)
	if f.Type == "json_schema" {
		if f.Name == "" {
			f.Name = "output"
		}
		dst = Tool{f.Name, f.Description, f.Schema, f.Strict}.appendDefinition(Key(dst, "json_schema"), "schema")
	}
	return append(dst, '}')
}

// appendDefinition writes a named schema, which has one shape for functions and for response formats.
func (t Tool) appendDefinition(dst []byte, schemaKey string) []byte {
	dst = jsonx.AppendString(append(dst, `{"name":`...), t.Name)
	if t.Description != nil {
		dst = AppendText(Key(dst, "description"), t.Description)
	}
	dst = appendMember(dst, schemaKey, t.Parameters)
	return append(appendBool(dst, "strict", t.Strict), '}')
}

func appendBool(dst []byte, key string, value *bool) []byte {
	if value == nil {
		return dst
	}
	return strconv.AppendBool(Key(dst, key), *value)
}

func appendMember(dst []byte, key string, value []byte) []byte {
	if value == nil {
		return dst
	}
	return append(Key(dst, key), value...)
}
