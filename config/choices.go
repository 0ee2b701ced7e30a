package config

// Mode is what toolmend does to a route's traffic.
type Mode string

// The modes.
const (
	ModeAuto    Mode = "auto"
	ModeOff     Mode = "off"
	ModeObserve Mode = "observe"
	ModeRepair  Mode = "repair"
	ModeBuffer  Mode = "buffer"
	ModeReparse Mode = "reparse"
)

// Server is a kind of upstream.
type Server string

// The servers.
const (
	ServerAuto     Server = "auto"
	ServerTRTLLM   Server = "trtllm"
	ServerVLLM     Server = "vllm"
	ServerSGLang   Server = "sglang"
	ServerLlamaCpp Server = "llamacpp"
	ServerGeneric  Server = "generic"
)

// The values of Route.Parser that name no family.
const (
	ParserAuto = "auto"
	ParserNone = "none"
)

// Thinking is what the server is taken to do for a request that has no thinking switch.
type Thinking string

// The values of Thinking.
const (
	ThinkingAuto Thinking = "auto"
	ThinkingOn   Thinking = "on"
	ThinkingOff  Thinking = "off"
)

// ReasoningField is the name under which a chat client gets reasoning.
type ReasoningField string

// The values of ReasoningField.
const (
	FieldKeep             ReasoningField = "keep"
	FieldReasoning        ReasoningField = "reasoning"
	FieldReasoningContent ReasoningField = "reasoning_content"
	FieldBoth             ReasoningField = "both"
)

// Arguments says when a call goes out.
type Arguments string

// The values of Arguments.
const (
	ArgumentsLive  Arguments = "live"
	ArgumentsWhole Arguments = "whole"
)

// MarkerBan says when a structured-output request to vLLM bans the call opener.
type MarkerBan string

// The values of MarkerBan.
const (
	BanAuto   MarkerBan = "auto"
	BanAlways MarkerBan = "always"
	BanNever  MarkerBan = "never"
)
