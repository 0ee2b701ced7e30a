package rewrite

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite/internal/conversation"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// Quirks are a set of things that one model on one upstream has been found to refuse. Sets are joined with |.
type Quirks uint64

const (
	leadingSystemOnly Quirks = 1 << iota // these five as in parsers.Template
	alternates
	needsUser
	needsReasoning
	oneCall
	shortIDs // call ids other than those of shortIDsFamily
	noImages
	noClips
	noFiles
	noLoosePatterns // a schema's pattern without anchors
	noLongBounds
	noNullKeywords
	noPatterns // some pattern of this request's, so it is not remembered
	noEmptyTools
	noNullChoice
	noAddedKwargs
	noMakersSwitch // one of commonSwitches at the top level
	noCountRoute
	firstEffort // one follows for each of efforts, and then one for each of spareFields
)

const shortIDsFamily = "mistral"

func refusedEffort(level string) Quirks { return firstEffort << slices.Index(efforts, level) }

func refusedField(i int) Quirks { return firstEffort << (len(efforts) + i) }

// A spareField is one without which the model is still asked the same.
type spareField struct {
	name  string
	added func(*Session) bool // toolmend may have added it; nil if it is the client's
}

const strictField = 0 // its place in spareFields

var spareFields = []spareField{
	{string(servers.Strict), func(s *Session) bool { return s.request.declared.strict }}, // in a tool
	{name: string(servers.ParallelToolCalls)},
	{name: "store"}, {name: "metadata"}, {name: "user"}, {name: "safety_identifier"}, {name: "service_tier"},
	{name: "prompt_cache_key"}, {name: "prompt_cache_retention"}, {name: "verbosity"}, {name: "prediction"},
	{"stream_options", func(s *Session) bool {
		return s.request.stream && (s.api != Chat || s.request.callable() && !s.request.wantsUsage)
	}},
	{"skip_special_tokens", (*Session).reparses},
	{"spaces_between_special_tokens", (*Session).reparses},
}

// A refusal is the words by which a server shows a quirk.
type refusal struct {
	quirk   Quirks
	says    func(words string) bool
	applies func(*Session) bool // the request has what would be refused so
}

// refusals are tried in order. A server may repeat a piece of the request after its own words, so those count only
// at the beginning.
var refusals = slices.Concat([]refusal{
	{leadingSystemOnly, opening(`System message must be at|Only user.{1,24} roles are supported|Unexpected role 'system' after`), having(conversation.LateInstruction)},
	{alternates, opening(`(After the optional system message, )?conversation roles must alternate|Unexpected role 'user' after role 'tool'|Assistant message must have`), func(s *Session) bool {
		return s.request.history.Traits&(conversation.Unalternating|conversation.EmptyTurn|conversation.LateInstruction) != 0
	}},
	{needsUser, opening(`No user query found`), having(conversation.NoUser)},
	{needsReasoning, opening(`Assistant message is missing a thinking field`), having(conversation.NoReasoning)},
	{oneCall, opening(`This model only supports single tool-calls`), having(conversation.ManyCalls)},
	{shortIDs, opening(`Tool call IDs should be alphanumeric|Tool call id was .* must be a-z`), func(s *Session) bool { return s.request.history.CallIDs != nil }},
	{noImages, translate.RefusesImages, pastOnly(conversation.Image)},
	{noClips, opening(`\S+ is not a multimodal model|At most 0 (audio|video)|(audio|video) input is not supported`), pastOnly(conversation.Clip)},
	{noFiles, opening(`(Unknown|Unsupported) (chat )?(content ?)?(part |\[\]\.)?type|File content is not supported`), func(s *Session) bool {
		return !s.profile.Known() && pastOnly(conversation.File)(s)
	}},

	{noLoosePatterns, opening(`(JSON schema conversion failed:\s+)?Pattern must start with`), (*Session).hasTools},
	{noNullKeywords, opening(`Tool \d+ function has invalid 'parameters' schema: None is not`), (*Session).hasTools},
	{noLongBounds, opening(`(Failed to initialize samplers: )?failed to parse grammar`), (*Session).hasTools},
	{noPatterns, opening(`JSON schema conversion failed|(Failed to initialize samplers: )?failed to parse grammar`), (*Session).hasTools},
	{noEmptyTools, within("`tools` must not be an empty array|When using `tool_choice`, `tools` must be set"), (*Session).hasEmptyTools},
	// A router, or vLLM's Rust front end, has made "auto" of it.
	{noNullChoice, lacksParser, func(s *Session) bool {
		return s.reparses() && s.request.callable() && s.profile.Unparsed.Choice == "null"
	}},
	{noMakersSwitch, unknownField(`enable_thinking|thinking`), func(s *Session) bool {
		return !s.thinking.moved && slices.ContainsFunc(commonSwitches, s.request.has)
	}},
}, fieldRefusals(), effortRefusals(), []refusal{
	{noAddedKwargs, names(`chat_template_kwargs`), func(s *Session) bool { return s.thinking.added }},
})

func fieldRefusals() (rows []refusal) {
	for i, f := range spareFields {
		rows = append(rows, refusal{refusedField(i), unknownField(f.name), f.goesUp})
	}
	return rows
}

func (f spareField) goesUp(s *Session) bool {
	if f.added != nil {
		return f.added(s)
	}
	return s.request.has(f.name)
}

func effortRefusals() (rows []refusal) {
	says := names(`(reasoning|thinking)[_ ]effort`)
	for _, level := range efforts {
		rows = append(rows, refusal{refusedEffort(level), says, func(s *Session) bool { return s.thinking.level == level }})
	}
	return rows
}

func having(t conversation.Traits) func(*Session) bool {
	return func(s *Session) bool { return s.request.history.Traits&t != 0 }
}

// pastOnly is for media that notes can replace: none is in the user's latest message.
func pastOnly(m conversation.Media) func(*Session) bool {
	return func(s *Session) bool { return s.request.history.Past&^s.request.history.Latest&m != 0 }
}

// opening matches words that begin with the pattern. It is compiled when a server first refuses something.
func opening(pattern string) func(words string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?is)\A(?:` + pattern + `)`) })
	return func(words string) bool { return compiled().MatchString(words) }
}

// within is opening for a message that a validator may have wrapped.
func within(pattern string) func(string) bool {
	return opening(`(` + validator + `.{0,120}?)?(` + pattern + `)`)
}

// What pydantic writes before its first error, and in it up to a field's name.
const (
	validator = `(\d+ validation errors?:)?[\s\[]*\{`
	location  = `[^{}]*['"]loc['"]: ?[(\[][^)\]]*['"]`
)

// names matches any complaint about a field.
func names(field string) func(string) bool {
	return opening("[\\w .`-]{0,40}(" + field + `)|` + validator + location + `(` + field + `)['"]`)
}

// unknownField matches the refusal of a field whatever its value.
func unknownField(field string) func(string) bool {
	name := "['\"`]?\\b(" + field + ")\\b['\"`]?"
	return opening(validator + `['"]type['"]: ?['"]extra_forbidden['"]` + location + `(` + field + `)['"]|` + name + ` is not supported|` +
		`(Validation: )?(Unsupported|Unknown|Unrecognized) (parameter|field|request argument)[^:]{0,12}:? (\S+, )*` + name)
}

// refusalWords is ownWords, but also for what a template raises: llama.cpp says that with status 500, after a
// piece of the template's source.
func refusalWords(f *Failure) string {
	e := *f.err
	if e.Status == http.StatusInternalServerError {
		e.Status = http.StatusBadRequest
	}
	words := strings.TrimSpace((&Failure{Reason: f.Reason, err: &e}).ownWords())
	if _, raised, ok := strings.Cut(words, "Jinja Exception: "); ok && fromTemplate(words) {
		return raised
	}
	return words
}

var fromTemplate = opening(`-{4}|Unable to generate parser|(Error: )?Jinja Exception`)

// shows reports whether the upstream has shown any of the quirks.
func (s *Session) shows(q Quirks) bool { return (s.plan.Quirks|s.attempt.quirks)&q != 0 }

// Quirks returns what the upstream has refused in this session, for the plans of later requests to the same model.
// That is nothing until it has answered the mended request: a request that is bad in itself teaches nothing.
func (s *Session) Quirks() Quirks {
	if s.head == nil && s.state != Done {
		return 0
	}
	return s.attempt.quirks &^ noPatterns
}

func (s *Session) mayShow(r refusal) bool { return !s.shows(r.quirk) && r.applies(s) }

func (s *Session) mayShowQuirk() bool {
	return s.request.api == Chat && slices.ContainsFunc(refusals, s.mayShow)
}

// quirkOf returns the quirk that a failure shows, or none.
func (s *Session) quirkOf(f *Failure) Quirks {
	words := refusalWords(f)
	for _, r := range refusals {
		if words != "" && s.mayShow(r) && r.says(words) {
			return r.quirk
		}
	}
	return 0
}

// The remedies that send a refused request again, mended.
var (
	mendQuirk = &remedy{
		suits: (*Session).mayShowQuirk, barred: mend.Anything,
		shown: func(s *Session, f *Failure) bool { return s.quirkOf(f) != 0 },
		next: func(s *Session, a *attempt) {
			a.quirks |= s.quirkOf(s.failure)
			s.dropped, s.doubts = nil, false // the quirk may be why a recipe's prompt was refused
		},
	}
	// The room that is left is below the limit, so the limit still holds without being sent.
	dropTokenLimit = &remedy{
		suits: func(s *Session) bool { return s.request.maxTokens > 0 && !s.attempt.unlimited }, barred: mend.Anything,
		trigger: func(f *Failure) bool {
			o, ok := translate.AsOverflow(f.err)
			return ok && o.LeavesRoom()
		},
		next: func(s *Session, a *attempt) {
			o, _ := translate.AsOverflow(s.failure.err)
			a.unlimited, a.window = true, o.Limit
		},
	}
	dropOldImages = &remedy{
		suits: func(s *Session) bool {
			return s.request.history.Past&conversation.Image != 0 && s.attempt.maxImages == 0
		},
		says: func(words string) bool { return imageLimit(words) > 0 }, barred: mend.Anything,
		next: func(s *Session, a *attempt) { a.maxImages = imageLimit(s.failure.ownWords()) },
	}
	// Unstreamed, the server says why it refuses.
	askWhyCut = &remedy{
		suits:  func(s *Session) bool { return s.profile.Has(servers.CutsToRefuse) && s.request.stream },
		shown:  func(s *Session, f *Failure) bool { return f.Reason == UpstreamCut && s.attempt.streamed },
		barred: mend.Anything,
		next:   func(_ *Session, a *attempt) { a.asksWhy = true },
	}
)

var mostImages = regexp.MustCompile(`\AAt most (\d+) image`)

func imageLimit(words string) (n int) {
	if match := mostImages.FindStringSubmatch(words); match != nil {
		n, _ = strconv.Atoi(match[1])
	}
	return n
}
