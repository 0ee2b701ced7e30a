package rewrite

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/conversation"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
)

// modelName is the most telling name of the model that serves the request.
func (s *Session) modelName() string {
	return cmp.Or(s.plan.Root, s.plan.Route.UpstreamModel, s.request.Model)
}

// findTemplate returns what the model's template cannot take on this server: by the family's file, and by what the
// server has refused.
func (s *Session) findTemplate() parsers.Template {
	t := s.plan.Family.Template(s.modelName())
	t.OneCall = t.OneCall && !s.profile.Bypasses(s.plan.Family) || s.shows(oneCall)
	t.ReasoningInContent = t.ReasoningInContent && s.profile.RawReasoning
	t.LeadingSystemOnly = t.LeadingSystemOnly || s.shows(leadingSystemOnly|alternates)
	t.Alternates = t.Alternates || s.shows(alternates)
	t.NeedsUser = t.NeedsUser || s.shows(needsUser)
	// A chat client that puts an image there may know the model better than toolmend does.
	t.ResultImages = t.ResultImages || s.plan.Family == nil && s.api == Chat
	return t
}

func (s *Session) limits() *conversation.Limits {
	l := &conversation.Limits{Template: s.template, IDs: s.plan.Family, ReasoningKey: s.profile.ReasoningKey, MaxImages: s.attempt.maxImages}
	if s.shows(shortIDs) {
		l.IDs = s.plan.Route.Catalog.Lookup(shortIDsFamily)
	}
	for media, unreadable := range map[conversation.Media]bool{
		conversation.Image: s.shows(noImages),
		conversation.Clip:  s.shows(noClips),
		conversation.File:  s.shows(noFiles) || s.profile.Known() || s.api != Chat,
	} {
		if unreadable {
			l.Unreadable |= media
		}
	}
	for key, keeps := range l.KeepReasoning {
		if value := gjson.Get(s.thinking.kwargs, gjson.Escape(key)); value.IsBool() && value.Bool() == keeps {
			l.ErasesReasoning = false
		}
	}
	return l
}

func (s *Session) mendConversation(e *splice.Editor) {
	h, limits := &s.request.history, s.limits()
	s.afterResult = h.AfterResult
	if h.Meets(limits) {
		return
	}
	pieces, afterResult := h.Mend(e.Value("messages"), limits, &s.counts)
	if pieces == nil {
		return
	}
	e.SetPieces("messages", pieces)
	s.counts[mend.BadHistory] = max(s.counts[mend.BadHistory], uint16(min(h.BadArguments, 1<<15)))
	if s.plan.Mode != config.ModeObserve {
		s.afterResult = afterResult
	}
}
