package translate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
)

// A Chat is a chat request being filled in. It aliases the client's body until it is written.
// A field that is nil or "" is left out.
type Chat struct {
	conversation
	Losses

	Model          string
	Stream         bool
	MaxTokens      []byte
	Stop           []Text
	Tools          []Tool
	ToolChoice     string // "auto", "none" or "required"
	ForcedTool     string // the one tool that must be called; it overrides ToolChoice
	ParallelCalls  *bool
	Format         Format
	Thinking       *bool
	KeepsReasoning bool // past reasoning is to stay in the prompt
	Effort         string
	Prefill        bool // an assistant's text at the end is the beginning of the answer

	target  Target
	size    int
	request Value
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

// carried are the fields that go up as they are: those that all APIs spell alike, and the servers' own.
var carried = []string{
	"temperature", "top_p", "top_k", "min_p", "typical_p", "seed", "logit_bias",
	"presence_penalty", "frequency_penalty", "repetition_penalty", "repeat_penalty",
	"min_tokens", "ignore_eos", "stop", "stop_token_ids", "include_stop_str_in_output", "bad_words", "skip_special_tokens",
	"structured_outputs", "grammar", "thinking_token_budget", "cache_salt", "extra_key", "priority", "lora_path",
	"mm_processor_kwargs", "media_io_kwargs", "vllm_xargs",
}

// legs join a prefill server to a decode server, and need their like in the answer, which a translation lacks.
var legs = []string{"kv_transfer_params", "disaggregated_params", "bootstrap_room"}

// NewChat begins a chat request with the fields that every API spells alike.
func NewChat(request Value, t Target) *Chat {
	request.Get("chat_template_kwargs").Object()
	request.Get("temperature").Number()
	request.Get("top_p").Number()
	c := &Chat{Model: request.Get("model").Decoded(), Stream: request.Get("stream").IsTrue(), target: t, size: len(request.Raw()), request: request}
	c.Lossy = slices.ContainsFunc(legs, func(key string) bool { return request.Get(key).Exists() })
	return c
}

// SetEffort reads a reasoning effort.
func (c *Chat) SetEffort(effort Value) {
	c.Effort = effort.Word()
	if c.Effort != "" && !slices.Contains(parsers.Efforts(), c.Effort) {
		effort.RefuseChoice("one of " + strings.Join(parsers.Efforts(), ", "))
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
	for _, key := range carried {
		if key != "stop" || c.Stop == nil {
			dst = appendMember(dst, key, c.request.Get(key).Raw())
		}
	}
	if c.Stop != nil {
		dst = append(Key(dst, "stop"), '[')
		for _, stop := range c.Stop {
			dst = AppendText(Comma(dst), stop)
		}
		dst = append(dst, ']')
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
	w := messageWriter{reasoningKey: cmp.Or(servers.Of(c.target.Server).ReasoningKey, "reasoning_content")}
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
	return c.appendThinking(c.appendPrefill(dst)), w.imageBytes
}

// appendThinking writes the switch as the model makers' own APIs take it, which is then mended like a chat client's.
func (c *Chat) appendThinking(dst []byte) []byte {
	dst = appendMember(dst, "chat_template_kwargs", c.request.Get("chat_template_kwargs").Raw())
	if c.Effort != "" {
		dst = jsonx.AppendString(Key(dst, "reasoning_effort"), c.Effort)
	}
	if c.Thinking == nil && !c.KeepsReasoning {
		return dst
	}
	dst = append(Key(dst, "thinking"), '{')
	if c.Thinking != nil {
		dst = jsonx.AppendString(Key(dst, "type"), map[bool]string{true: "enabled", false: "disabled"}[*c.Thinking])
	}
	if c.KeepsReasoning {
		dst = append(Key(dst, "keep"), `"all"`...)
	}
	return append(dst, '}')
}

// appendPrefill asks the server to continue the last message.
func (c *Chat) appendPrefill(dst []byte) []byte {
	if last := c.lastTurn(); !c.Prefill || last == nil || last.calls != nil {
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
