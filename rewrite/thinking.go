package rewrite

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

const (
	effortKey = "reasoning_effort"
	noEffort  = "none"
	// commonSwitch is the switch of a family that toolmend does not know.
	commonSwitch = "enable_thinking"
)

var (
	efforts = parsers.Efforts()
	// commonSwitches are top-level fields in the model makers' own APIs. In chat_template_kwargs, servers take them
	// for each other.
	commonSwitches = []string{commonSwitch, "thinking"}
)

// A wish is what a request says of thinking outside chat_template_kwargs, besides the effort.
type wish struct {
	on      *bool
	keeps   bool // past reasoning is to stay in the prompt
	passive bool // the effort does not turn thinking on, as in Messages
}

// read takes one of commonSwitches: a boolean, or an object with a type.
func (w *wish) read(value []byte) {
	if value[0] != '{' {
		w.on = new(truth(value))
		return
	}
	object := gjson.ParseBytes(value)
	if kind := object.Get("type").Str; kind != "" {
		w.on = new(!strings.EqualFold(strings.TrimSpace(kind), "disabled"))
	}
	w.keeps = object.Get("keep").Str == "all" || object.Get("clear_thinking").Type == gjson.False // Kimi's, and GLM's
}

// thinking is the fields that steer thinking, as they go up.
type thinking struct {
	effort, kwargs string // reasoning_effort and chat_template_kwargs, or ""
	level          string // the one of efforts that goes up in either, or ""
	moved          bool   // the request's wish is in them, and its own fields go
	added          bool   // kwargs has members of toolmend's
}

// findThinking says what the request asks in the terms that this server and template read.
func (s *Session) findThinking() thinking {
	r := s.request
	t := thinking{effort: r.reasoningEffort, kwargs: r.templateKwargs}
	if t.kwargs != "" && t.kwargs[0] != '{' {
		return t // for the server to refuse
	}
	t.moved = s.profile.Known() || s.api != Chat || s.shows(noMakersSwitch)
	var w wish
	if t.moved {
		w = r.wish
	}
	if w.on == nil && s.agent.thinksIfAsked && s.api == Messages {
		w.on = new(false)
	}
	on, level := s.settleThinking(w, levelOf(t.effort))
	if level != "" || levelOf(t.effort) != "" {
		t.effort, t.level = level, level
	}
	if key, value := s.thinkingSwitch(on); key != "" {
		s.addKwarg(&t, key, value)
	}
	for key, keeps := range s.template.KeepReasoning {
		if w.keeps {
			s.addKwarg(&t, key, strconv.FormatBool(keeps))
		}
	}
	s.placeEffort(&t)
	return t
}

func levelOf(effort string) string {
	if level := strings.ToLower(strings.TrimSpace(effort)); slices.Contains(efforts, level) {
		return level
	}
	return ""
}

// settleThinking returns the switch to write, if any, and the effort to send. Only some servers switch by the
// effort, so the switch is written wherever the effort means something other than the template's default.
func (s *Session) settleThinking(w wish, level string) (*bool, string) {
	own := s.template.Efforts
	key, _ := s.thinkingSwitch(new(false))
	switchedByEffort := slices.Contains(own, noEffort) || key == effortKey
	hasSwitch := key != "" && (s.plan.Family != nil || s.api != Chat || w.on != nil)
	off := level == noEffort && w.on == nil || w.on != nil && !*w.on
	switch {
	case off && hasSwitch:
		return new(false), ""
	case off && own == nil && (s.api != Chat || level != noEffort):
		return nil, ""
	case off:
		return nil, s.nearestEffort(noEffort)
	case w.on != nil && level == "" && switchedByEffort:
		return nil, s.nearestEffort("high")
	case w.on != nil || level == "":
		return w.on, s.nearestEffort(level)
	case w.passive && (own == nil || switchedByEffort || s.thinksOnlyIfAsked()):
		return nil, ""
	case s.thinksOnlyIfAsked():
		return new(true), s.nearestEffort(level)
	}
	return nil, s.nearestEffort(level)
}

// thinksOnlyIfAsked reports whether the family's switch is off by default, on some server and after some turn.
func (s *Session) thinksOnlyIfAsked() bool {
	if s.plan.Family == nil {
		return false
	}
	return slices.ContainsFunc([]bool{false, true}, func(afterResult bool) bool {
		p := parsers.Prompt{Model: s.modelName(), AfterToolResult: afterResult}
		byDefault := s.plan.Family.OpensReasoning(p)
		p.Thinking = new(true)
		return !byDefault && s.plan.Family.OpensReasoning(p)
	})
}

// thinkingSwitch returns the member of chat_template_kwargs that turns thinking on or off. The key is "" if on is
// nil, if the template has no switch, or if that is a level of effort, which servers take in their own field.
func (s *Session) thinkingSwitch(on *bool) (key, value string) {
	switch f := s.plan.Family; {
	case on == nil, s.template.Switchless:
		return "", ""
	case f != nil:
		key, value = f.ThinkingSwitch(*on)
	case s.api == Chat || !s.profile.Refuses(servers.UnreadKwarg):
		key, value = commonSwitch, strconv.FormatBool(*on)
	}
	if key == effortKey && levelOf(gjson.Parse(value).Str) != "" {
		return "", ""
	}
	return key, value
}

// addKwarg sets a member of chat_template_kwargs, unless the request has said its own.
func (s *Session) addKwarg(t *thinking, key, value string) {
	own := func(key string) bool { return gjson.Get(s.request.templateKwargs, gjson.Escape(key)).Exists() }
	switchKey, _ := s.thinkingSwitch(new(true))
	if own(key) || key == switchKey && slices.ContainsFunc(commonSwitches, own) || s.shows(noAddedKwargs) {
		return
	}
	t.kwargs, t.added = with([]byte(t.kwargs), gjson.Escape(key), value), true
}

// nearestEffort returns the nearest level that the model has and the server has not refused, or "". Of two it takes the
// higher, and it never turns thinking off unasked.
func (s *Session) nearestEffort(level string) string {
	if level == "" {
		return ""
	}
	wanted, own := slices.Index(efforts, level), s.template.Efforts
	if own == nil && s.shows(refusedEffort(level)) {
		own = fallbackEfforts[level]
	} else if own == nil {
		return level
	}
	nearest, distance := "", len(efforts)
	for i, candidate := range efforts {
		usable := slices.Contains(own, candidate) && !s.shows(refusedEffort(candidate)) && (i > 0 || wanted == 0)
		if d := max(i-wanted, wanted-i); usable && d <= distance {
			nearest, distance = candidate, d
		}
	}
	return nearest
}

// fallbackEfforts stand in for the levels that older servers refuse for every model.
var fallbackEfforts = map[string][]string{"minimal": {"low"}, "xhigh": {"high"}, "max": {"high"}}

// placeEffort puts the effort where the template reads it, and mends one that the request has put there itself.
func (s *Session) placeEffort(t *thinking) {
	if s.template.Efforts == nil {
		return
	}
	key := gjson.Escape(s.template.EffortKey)
	if own := gjson.Get(t.kwargs, key).Str; levelOf(own) != "" && levelOf(own) != noEffort {
		nearest := s.nearestEffort(levelOf(own))
		t.level = cmp.Or(t.level, nearest)
		if nearest != own && nearest != "" {
			t.kwargs = with([]byte(t.kwargs), key, quoted(nearest))
		}
	}
	level := levelOf(t.effort)
	switch flag := s.template.EffortFlags[level]; {
	case flag != "":
		s.addKwarg(t, flag, "true")
	case level != "" && s.template.EffortFlags == nil && s.hidesEffort():
		s.addKwarg(t, s.template.EffortKey, quoted(level))
		t.effort = ""
	}
}

func (s *Session) hidesEffort() bool {
	return s.profile.HidesEffort && !s.profile.Bypasses(s.plan.Family) && !s.shows(noAddedKwargs)
}

func (s *Session) mendThinking(e *splice.Editor) {
	r, t := s.request, &s.thinking
	changed := t.kwargs != r.templateKwargs
	if changed {
		e.Set("chat_template_kwargs", t.kwargs)
	}
	if t.effort == "" && r.reasoningEffort != "" {
		e.Remove(effortKey)
	} else if t.effort != r.reasoningEffort {
		e.Set(effortKey, quoted(t.effort))
	}
	for _, key := range commonSwitches {
		if t.moved && r.has(key) {
			e.Remove(key)
			changed = true
		}
	}
	// For a translated request, the switch is part of the translation.
	if changed && s.api == Chat || t.effort != r.reasoningEffort && r.reasoningEffort != "" {
		s.counts.Once(mend.Thinking)
	}
}
