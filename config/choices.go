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
	ArgumentsAuto  Arguments = "auto"
	ArgumentsLive  Arguments = "live"
	ArgumentsWhole Arguments = "whole"
)

// Recipe is a way to get the model's raw text past the parsers of a running server.
type Recipe string

// The values of Recipe. All but the first two name one recipe.
const (
	RecipeAuto           Recipe = "auto"
	RecipeOff            Recipe = "off"
	RecipeTokenIDs       Recipe = "token_ids"
	RecipeInputIDs       Recipe = "input_ids"
	RecipeToolChoiceNone Recipe = "tool_choice_none"
	RecipeApplyTemplate  Recipe = "apply_template"
	RecipeNamedChoice    Recipe = "named_choice"
	RecipeResponses      Recipe = "responses"
)

// InvalidCalls says what becomes of a readable call that stays invalid.
type InvalidCalls string

// The values of InvalidCalls.
const (
	InvalidPass  InvalidCalls = "pass"
	InvalidError InvalidCalls = "error"
)

// Grammar says when the server is made to enforce a grammar for calls.
type Grammar string

// The values of Grammar.
const (
	GrammarAuto   Grammar = "auto"
	GrammarAlways Grammar = "always"
	GrammarNever  Grammar = "never"
)

// MarkerBan says when a structured-output request to vLLM bans the call opener.
type MarkerBan string

// The values of MarkerBan.
const (
	BanAuto   MarkerBan = "auto"
	BanAlways MarkerBan = "always"
	BanNever  MarkerBan = "never"
)
