package rewrite

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// limitKeys are the two spellings of the token limit.
var limitKeys = []string{"max_tokens", "max_completion_tokens"}

// applySettings returns the chat request merged over the route's defaults, with its overrides merged over that.
func (s *Session) applySettings(body []byte) ([]byte, *Failure) {
	r, route := s.request, s.plan.Route
	if route.Defaults == "" && route.Overrides == "" {
		return body, nil
	}
	e := splice.Editor{Doc: body, Object: &r.object}
	s.defaults().ForEach(func(key, value gjson.Result) bool {
		if own := gjson.ParseBytes(e.Value(key.Str)); !own.Exists() {
			e.Set(key.Str, patched("", value))
		} else if own.Type == gjson.Null || own.IsObject() && value.IsObject() {
			e.Set(key.Str, underlaid(own, value))
		}
		return true
	})
	overrides := gjson.Parse(string(route.Overrides))
	if slices.ContainsFunc(limitKeys, func(key string) bool { return overrides.Get(key).Exists() }) {
		for _, key := range limitKeys {
			e.Remove(key)
		}
	}
	overrides.ForEach(func(key, value gjson.Result) bool {
		e.Set(key.Str, patched(string(e.Value(key.Str)), value))
		return true
	})
	if !r.stream && !r.has("stream_options") {
		e.Remove("stream_options") // servers refuse it
	}
	body = bytes.Join(e.Pieces(), nil)
	merged, f := ReadRequest(Chat, body)
	if f == nil {
		merged.wish.passive = r.wish.passive && merged.reasoningEffort == r.reasoningEffort
		s.request = merged
	}
	return body, f
}

// defaults returns the route's, without the thinking switch and the token limit if the request has them in other words.
func (s *Session) defaults() gjson.Result {
	r, defaults := s.request, string(s.plan.Route.Defaults)
	var said []string
	if r.wish.on != nil || levelOf(r.reasoningEffort) == noEffort {
		said = slices.Clone(commonSwitches)
		if s.plan.Family != nil {
			key, _ := s.plan.Family.ThinkingSwitch(true)
			said = append(said, key)
		}
		for _, key := range said {
			said = append(said, "chat_template_kwargs."+key)
		}
	}
	if r.maxTokens > 0 {
		said = append(said, limitKeys...)
	}
	for _, path := range said {
		defaults = without(defaults, path)
	}
	return gjson.Parse(defaults)
}

// patched returns a value with a merge patch (RFC 7386) applied, or "" for none. Libraries would sort the keys, and
// the order of a schema's properties is the order in which the model writes them.
func patched(value string, patch gjson.Result) string {
	if patch.Type == gjson.Null {
		return ""
	}
	if !patch.IsObject() {
		return patch.Raw
	}
	if !gjson.Parse(value).IsObject() {
		value = "{}"
	}
	patch.ForEach(func(key, member gjson.Result) bool {
		value = withMember(value, key.Str, patched(gjson.Get(value, gjson.Escape(key.Str)).Raw, member))
		return true
	})
	return value
}

// underlaid is patched with the client's value as the patch, in time that depends on the members of base alone.
// A null that base has no member for stays: in a schema it is a value.
func underlaid(own, base gjson.Result) string {
	if own.Type == gjson.Null {
		return ""
	}
	value := own.Raw
	if !own.IsObject() || !base.IsObject() {
		return value
	}
	base.ForEach(func(key, member gjson.Result) bool {
		if mine := own.Get(gjson.Escape(key.Str)); mine.Exists() {
			value = withMember(value, key.Str, underlaid(mine, member))
		} else {
			value = withMember(value, key.Str, patched("", member))
		}
		return true
	})
	return value
}

// withMember returns an object with a member set, or removed if raw is "".
func withMember(object, key, raw string) string {
	path := ":" + gjson.Escape(key) // the colon keeps a number from being an index
	if raw == "" {
		return without(object, path)
	}
	return with([]byte(object), path, raw)
}

func without(object, path string) string {
	if rest, err := sjson.Delete(object, path); err == nil {
		return rest
	}
	return object
}

// Renamed returns the body of a request that passes through, with the model's name replaced. The pieces alias it.
func (r *Request) Renamed(body []byte, model string) [][]byte {
	e := splice.Editor{Doc: body, Object: &r.object}
	rename(&e, model)
	return e.Pieces()
}

func rename(e *splice.Editor, model string) {
	if model != "" {
		e.Set("model", quoted(model))
	}
}

func (s *Session) renameModel(e *splice.Editor) { rename(e, s.plan.Route.UpstreamModel) }

func (s *Session) fitTokenLimit(e *splice.Editor) {
	if !s.attempt.unlimited {
		return
	}
	for _, key := range limitKeys {
		e.Remove(key)
	}
	s.counts.Once(mend.TokenLimit)
}

// dropSpareFields removes the top-level fields that the server has refused.
func (s *Session) dropSpareFields(e *splice.Editor) {
	for i, f := range spareFields {
		if s.shows(refusedField(i)) && f.goesUp(s) && e.Value(f.name) != nil {
			e.Remove(f.name)
			s.counts.Once(mend.RefusedField)
		}
	}
}

// hasEmptyTools reports whether the request speaks of tools, has none, and demands no call.
func (s *Session) hasEmptyTools() bool {
	r := s.request
	return r.tools == nil && !r.choice.required && (r.declared.empty || r.choice.auto)
}

func (s *Session) dropEmptyTools(e *splice.Editor) {
	if s.hasEmptyTools() && (s.profile.Refuses(servers.NoTools) || s.shows(noEmptyTools)) {
		e.Remove("tools")
		e.Remove("tool_choice")
		s.counts.Once(mend.RefusedField)
	}
}
