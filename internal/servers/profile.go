// Package servers is all that toolmend knows of each kind of upstream: a table of profiles (profile.go), and the
// reading of /v1/models that finds a model's row in it (listing.go). Other packages ask a Profile for a fact, and
// never compare a server's name.
package servers

import (
	"slices"
	"strings"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
)

// A Profile is one kind of server. It does not change.
type Profile struct {
	Kind   config.Server
	Title  string   // as its makers write it
	Owners []string // its owned_by values in /v1/models

	ParserFlag   string   // the flag that turns its tool parser on
	AlwaysParses bool     // it has a tool parser that no flag turns off
	NoParser     []string // how it refuses tools when its tool parser is off
	CountPath    string   // where it counts a chat request's tokens, if anywhere
	Continues    bool     // it takes continue_final_message; llama.cpp continues unasked

	// ReasoningKey is the one name under which it reads an assistant's past reasoning, or "" for either. It
	// sends reasoning under that name too.
	// RawReasoning says that the template gets it under that name, even one that reads another.
	ReasoningKey string
	RawReasoning bool
	HidesEffort  bool     // the template gets an effort only from chat_template_kwargs
	Renders      []string // the families whose prompts it makes without their chat template

	Refused      []Field // what gets a 400
	Faults       Fault
	Buffered     []string // the families whose calls it streams wrongly in ways that look healthy
	LosesToEmpty []string // the families whose streaming parser gives {} for arguments that came in one step

	Forces   Forces    // with its tool parser on
	Lax      []string  // the families for which Forces.Strict does not hold
	Grammars []Grammar // the forms in which it constrains calls, the best first

	Unparsed Unparsed

	CompletesIDs bool     // /v1/completions takes token ids and a structural tag
	Recipes      []Recipe // best first
	TemplatePath string   // where it renders a chat request as text, if anywhere
	Detokenize   Detokenize

	Window struct{ Path, Member string } // where it states its window, if not in /v1/models
}

// Forces are the tool choices that a server makes the model obey.
type Forces struct {
	Required, Named bool
	Allowed         bool // "required" among allowed_tools
	Strict          bool // and the schema of a strict tool, under any choice; stated only where a recipe would lose it
}

// A Grammar is a form in which a server is asked to constrain calls.
type Grammar string

// The forms.
const (
	StructuralTag Grammar = "structural_tag" // the family's own markup, for xgrammar
	ParserGrammar Grammar = "parser"         // the one that its tool parser makes, by tool_choice
	CallSchema    Grammar = "schema"         // a JSON schema whose JSON becomes the calls; only for a forced call
)

var everyGrammar = []Grammar{StructuralTag, ParserGrammar, CallSchema}

// A Field is a part of a chat request that some server refuses.
type Field string

// The fields.
const (
	ParallelToolCalls Field = "parallel_tool_calls"
	Strict            Field = "strict"
	NoTools           Field = "tools"                // an empty list, or a tool_choice without a list
	UnreadKwarg       Field = "chat_template_kwargs" // a member that the template does not read
)

// A Fault is a set of bugs that toolmend must reckon with before it sees them.
type Fault uint8

// The faults.
const (
	// LosesLastCall says that a stream may end a call before its arguments (TensorRT-LLM#21506).
	LosesLastCall Fault = 1 << iota
	// MarkerBreaksJSON says that a call opener sampled under a JSON grammar fails the request (vllm#61574).
	MarkerBreaksJSON
	// ClosesCutCall says that its tool parsers close up a call that was cut, so that it looks whole.
	ClosesCutCall
	// FormatBlocksCalls says that a response_format holds from the first token, so that no tool is called (vllm#39929).
	FormatBlocksCalls
	// TagCoversReasoning says that a structural tag holds during reasoning too, even with a reasoning parser.
	TagCoversReasoning
	// TakesWrapperForSchema says that some release enforces the object "json_schema" and not the schema in it, so
	// that any JSON passes (TensorRT-LLM#4855). All take {"type":"json","schema":…}.
	TakesWrapperForSchema
	// CutsToRefuse says that it may refuse a streamed request by cutting the connection after status 200.
	CutsToRefuse
)

// Unparsed says how a server without a tool parser is made to render the tools and hand over the model's text.
type Unparsed struct {
	Markers          []string // the switches that must be false for special tokens to stay in the text
	ToolsKeepMarkers bool     // with callable tools they stay unasked

	// Choice is the tool_choice to send as JSON, or "" for the client's "auto". ConstrainedChoice replaces it
	// in a request with the server's own constraint fields.
	Choice, ConstrainedChoice string

	Forces Forces
}

var bothMarkerSwitches = []string{"skip_special_tokens", "spaces_between_special_tokens"}

var profiles = []*Profile{
	{
		Kind: config.ServerTRTLLM, Title: "TensorRT-LLM", Owners: []string{"tensorrt_llm"},
		ParserFlag:  "--tool_parser",
		Refused:     []Field{ParallelToolCalls, Strict, UnreadKwarg}, // the first before TensorRT-LLM#19459
		Faults:      LosesLastCall | FormatBlocksCalls | TagCoversReasoning | TakesWrapperForSchema | CutsToRefuse,
		Grammars:    []Grammar{StructuralTag, CallSchema},
		HidesEffort: true, Renders: []string{"gpt_oss"},
		// The second call comes under the first one's index (TensorRT-LLM#21506), or every call comes twice.
		Buffered: []string{"deepseek_v3", "deepseek_v31", "minimax_m2"},
		Unparsed: Unparsed{Markers: bothMarkerSwitches},
		Recipes:  trtllmRecipes,
	},
	{
		Kind: config.ServerVLLM, Title: "vLLM", Owners: []string{"vllm", "vllm-frontend-rs"},
		ParserFlag: "--tool-call-parser",
		NoParser:   []string{"requires --enable-auto-tool-choice", "requires --tool-call-parser"},
		CountPath:  "/tokenize", Continues: true,
		Faults: MarkerBreaksJSON | ClosesCutCall | FormatBlocksCalls,
		Forces: Forces{Required: true, Named: true}, Grammars: everyGrammar,
		ReasoningKey: "reasoning", Renders: []string{"gpt_oss"}, // the key: vllm#38488
		Refused:      []Field{NoTools},
		CompletesIDs: true, LosesToEmpty: []string{"deepseek_v3", "deepseek_v31"},
		Recipes: vllmRecipes, Detokenize: Detokenize{Path: "/detokenize", Text: "prompt"},
		// "auto" is refused without a parser, and "none" may keep the tools out of the prompt.
		Unparsed: Unparsed{Markers: bothMarkerSwitches, Choice: "null", ConstrainedChoice: `"none"`},
	},
	{
		Kind: config.ServerSGLang, Title: "SGLang", Owners: []string{"sglang"},
		ParserFlag: "--tool-call-parser",
		CountPath:  "/v1/tokenize", Continues: true,
		Faults: ClosesCutCall | FormatBlocksCalls,
		Forces: Forces{Required: true, Named: true, Strict: true}, Grammars: everyGrammar,
		Lax:          []string{"gemma4", "glm45", "minimax_m2", "minimax_m3", "poolside_v1", "pythonic"},
		Unparsed:     Unparsed{Markers: []string{"skip_special_tokens"}, ToolsKeepMarkers: true, Forces: Forces{Required: true, Named: true}},
		ReasoningKey: "reasoning_content", RawReasoning: true,
		CompletesIDs: true, LosesToEmpty: []string{"deepseek_v3", "deepseek_v31"},
		Recipes: sglangRecipes, Detokenize: Detokenize{Path: "/v1/detokenize", Options: `"skip_special_tokens":false,`, Text: "text"},
	},
	{
		Kind: config.ServerLlamaCpp, Title: "llama.cpp", Owners: []string{"llamacpp"},
		AlwaysParses: true,
		Unparsed:     Unparsed{Choice: `"none"`},
		Faults:       FormatBlocksCalls,
		Forces:       Forces{Required: true}, Grammars: []Grammar{ParserGrammar, CallSchema},
		ReasoningKey: "reasoning_content", HidesEffort: true,
		Recipes: llamaCppRecipes, TemplatePath: "/apply-template",
		Window: struct{ Path, Member string }{"/props", "default_generation_settings.n_ctx"},
	},
}

var generic = &Profile{
	Kind: config.ServerGeneric, Title: "another OpenAI-compatible server",
	Forces: Forces{Required: true, Named: true, Allowed: true}, Grammars: []Grammar{ParserGrammar, CallSchema},
}

// Of returns the profile of a kind of server. An unknown kind is generic.
func Of(kind config.Server) *Profile {
	return find(func(p *Profile) bool { return p.Kind == kind })
}

// RefusingTools returns the server that refuses tools in these words for lack of a parser, or nil.
func RefusingTools(message string) *Profile {
	said := func(words string) bool { return strings.Contains(message, words) }
	if p := find(func(p *Profile) bool { return slices.ContainsFunc(p.NoParser, said) }); p != generic {
		return p
	}
	return nil
}

// WithoutParser is the server that a refusal of tools gives away, behind whatever name.
func WithoutParser() *Profile {
	return find(func(p *Profile) bool { return p.NoParser != nil })
}

func find(is func(*Profile) bool) *Profile {
	if i := slices.IndexFunc(profiles, is); i >= 0 {
		return profiles[i]
	}
	return generic
}

// Known reports whether the server is one of the table's. They all ignore or refuse what only the model makers' own
// APIs take, such as files and a top-level thinking switch; a generic one may be such an API.
func (p *Profile) Known() bool { return p != generic }

// Bypasses reports whether the server makes the family's prompts without its chat template.
func (p *Profile) Bypasses(f *parsers.Family) bool {
	return f != nil && slices.Contains(p.Renders, f.ID())
}

// EnforcesStrict reports whether the server's parser holds the family's calls to a strict tool's schema.
func (p *Profile) EnforcesStrict(f *parsers.Family) bool {
	return p.Forces.Strict && !slices.Contains(p.Lax, f.ID())
}

// Refuses reports whether the server answers the field with a 400.
func (p *Profile) Refuses(f Field) bool { return slices.Contains(p.Refused, f) }

// Has reports whether the server has the fault.
func (p *Profile) Has(f Fault) bool { return p.Faults&f != 0 }

// Buffers reports whether the family's calls are right only in the server's unstreamed answer.
func (p *Profile) Buffers(f *parsers.Family) bool {
	return f != nil && slices.Contains(p.Buffered, f.ID())
}
