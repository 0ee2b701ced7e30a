package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// rules shape a request, in this order. Each edits the body by the request, the plan and the attempt alone, and
// sees the top-level members as the rules before it left them.
var rules = append(slices.Clip(promptRules),
	(*Session).fitTokenLimit,
	(*Session).dropRefusedFields,
	(*Session).askForStream,
	(*Session).askForUsage,
	(*Session).keepMarkers,
	(*Session).varySeed,
	(*Session).constrain,
	(*Session).unwrapSchema,
	(*Session).bypassParser,
	(*Session).banMarker,
	(*Session).dropSpareFields,
)

// promptRules are the first rules: those that decide what the model is shown.
var promptRules = []rule{
	(*Session).renameModel,
	(*Session).mendConversation,
	(*Session).dropEmptyTools,
	(*Session).mendTools,
	(*Session).mendThinking,
}

type rule = func(*Session, *splice.Editor)

func (s *Session) apply(rules []rule, body []byte) *splice.Editor {
	e := &splice.Editor{Doc: body, Object: &s.request.object}
	for _, rule := range rules {
		rule(s, e)
	}
	return e
}

// Shape returns the path and the body to send upstream. The body is the one that NewSession returned, and the
// pieces alias it. Under a recipe it may first have the upstream render the prompt.
func (s *Session) Shape(body []byte) (path string, pieces [][]byte) {
	switch {
	case s.api == CountTokens:
		return s.shapeCount(body)
	case s.plan.Mode == config.ModeObserve:
		return string(Chat), [][]byte{body}
	}
	for {
		path, pieces, err := s.shape(body)
		if err == nil {
			return string(path), pieces
		}
		s.dropRecipe()
		_ = s.adopt(s.offered) // it has passed, and a fallback refuses no more
	}
}

// shape fails only for a request that the current recipe cannot carry.
func (s *Session) shape(body []byte) (API, [][]byte, error) {
	e := s.apply(rules, body)
	path, err := s.applyRecipe(e)
	return path, e.Pieces(), err
}

func (s *Session) dropRefusedFields(e *splice.Editor) {
	if s.request.tools != nil && s.profile.Refuses(servers.ParallelToolCalls) {
		e.Remove(string(servers.ParallelToolCalls))
	}
}

func (s *Session) askForStream(e *splice.Editor) {
	switch {
	case s.AsksStream() && !s.request.stream:
		e.Set("stream", "true")
		e.Set("stream_options", `{"include_usage":true}`)
	case !s.AsksStream() && s.request.stream:
		e.Set("stream", "false")
		e.Remove("stream_options")
	}
}

// hidesUsage reports whether toolmend asks for a usage that the client did not. Only the usage shows that a
// server's "tool_calls" stands for the token limit (vllm#46303), and that a recipe has brought all the text.
func (s *Session) hidesUsage() bool {
	r := s.request
	needed := r.maxTokens > 0 && r.callable() && s.plan.Mode != config.ModeObserve && !r.prefill
	hidden := r.stream && !r.wantsUsage && s.AsksStream()
	return hidden && (needed || s.byRecipe())
}

func (s *Session) askForUsage(e *splice.Editor) {
	if s.hidesUsage() {
		e.Set("stream_options", with(e.Value("stream_options"), "include_usage", "true"))
	}
}

// unparsed says what reparse must do to a request. A recipe keeps the markers and skips the parser by itself. Where
// the parser runs on, a named choice still takes a grammar: the server's own would leave bare arguments as the text.
func (s *Session) unparsed() servers.Unparsed {
	r := s.recipe()
	switch {
	case r == nil:
		return s.profile.Unparsed
	case s.raw.Choice != "":
		return servers.Unparsed{Choice: s.raw.Choice, ConstrainedChoice: s.profile.Unparsed.ConstrainedChoice}
	}
	return servers.Unparsed{Forces: servers.Forces{Required: r.asIs}}
}

// keepMarkers keeps special tokens in the text that reparse reads.
func (s *Session) keepMarkers(e *splice.Editor) {
	needed := s.plan.Route.SplitReasoning
	if s.request.callable() {
		needed = !s.unparsed().ToolsKeepMarkers
	}
	if needed && s.reparses() {
		for _, key := range s.unparsed().Markers {
			e.Set(key, "false")
		}
	}
}

// bypassParser makes a server without a tool parser render the tools, and takes over the tool_choice that it
// would refuse or ignore.
func (s *Session) bypassParser(e *splice.Editor) {
	r, unparsed := s.request, s.unparsed()
	if !s.reparses() || !r.callable() || s.serverForces() {
		return
	}
	if r.choice.allowed != nil && !r.choice.required {
		e.Set("tools", onlyTools(e.Value("tools"), r.choice.allowed)) // no grammar keeps the model from the others
	}
	switch {
	case (r.constrained || s.shows(noNullChoice)) && unparsed.ConstrainedChoice != "":
		e.Set("tool_choice", unparsed.ConstrainedChoice)
	case unparsed.Choice != "":
		e.Set("tool_choice", unparsed.Choice)
	case r.choice.required || r.choice.allowed != nil:
		e.Set("tool_choice", `"auto"`)
	}
}

// serverForces reports whether the generation is under the grammar that the server makes of tool_choice, even in reparse.
func (s *Session) serverForces() bool {
	return s.grammar == servers.ParserGrammar || s.grammar == "" && s.enforcesChoice()
}

// onlyTools returns the list without the tools that have none of the names.
func onlyTools(list []byte, names []string) string {
	var kept []string
	sorted := slices.Sorted(slices.Values(names))
	gjson.ParseBytes(list).ForEach(func(_, tool gjson.Result) bool {
		if _, found := slices.BinarySearch(sorted, tool.Get("function.name").Str); found {
			kept = append(kept, tool.Raw)
		}
		return true
	})
	return "[" + strings.Join(kept, ",") + "]"
}

// banMarker appends the family's reasoning enders to the client's bad_words.
func (s *Session) banMarker(e *splice.Editor) {
	if !s.bans() {
		return
	}
	words := gjson.ParseBytes(e.Value("bad_words"))
	list := cmp.Or(words.Raw, "null")
	if !words.IsArray() {
		list = "[" + strings.TrimPrefix(list, "null") + "]"
	}
	for _, word := range s.plan.Family.ReasoningEnders() {
		listed := false
		words.ForEach(func(_, own gjson.Result) bool {
			listed = own.Str == word
			return !listed
		})
		if !listed {
			list = appended(list, quoted(word))
		}
	}
	e.Set("bad_words", list)
}

// appended returns a JSON array with one more element. sjson would make a record of every element.
func appended(list, element string) string {
	open := strings.TrimSpace(list[:len(list)-1])
	if open != "[" {
		open += ","
	}
	return open + element + "]"
}

func quoted(text string) string { return string(jsonx.AppendString(nil, text)) }

// with returns a small JSON value with raw set at an sjson path. A value that cannot hold it is replaced.
func with(value []byte, path, raw string) string {
	set, err := sjson.SetRaw(string(value), path, raw)
	if err != nil {
		set, _ = sjson.SetRaw("", path, raw) // only a value's own shape makes sjson fail
	}
	return set
}
