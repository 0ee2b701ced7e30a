package rewrite

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/conversation"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/splice"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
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
	t.NeedsReasoning = t.NeedsReasoning || s.shows(needsReasoning)
	// A chat client that puts an image there may know the model better than toolmend does.
	t.ResultImages = t.ResultImages || s.plan.Family == nil && s.api == Chat
	return t
}

func (s *Session) limits() *conversation.Limits {
	l := &conversation.Limits{Template: s.template, IDs: s.plan.Family, ReasoningKey: s.profile.ReasoningKey, MaxImages: s.attempt.maxImages}
	if s.shows(shortIDs) {
		l.IDs = s.plan.Route.Catalog.Lookup(shortIDsFamily)
	}
	if s.shows(noImages) || l.TextOnly {
		l.Unreadable |= conversation.Image
	}
	if s.shows(noClips) {
		l.Unreadable |= conversation.Clip
	}
	if s.shows(noFiles) || s.profile.Known() || s.api != Chat {
		l.Unreadable |= conversation.File
	}
	for key, keeps := range l.KeepReasoning {
		if value := gjson.Get(s.thinking.kwargs, gjson.Escape(key)); value.IsBool() && value.Bool() == keeps {
			l.ErasesReasoning = false
		}
	}
	return l
}

// admitConversation fails if the server would drop the user's image, or if the conversation needs mending and the
// memory for its records is not granted.
func (s *Session) admitConversation() *Failure {
	const entrySize = 768 // over all passes
	h, memory := &s.request.history, s.plan.Memory
	if s.template.TextOnly && h.Latest&conversation.Image != 0 && s.plan.Mode != config.ModeObserve {
		return Failf(BadRequest, "%s", translate.NoImages)
	}
	if memory == nil || h.Meets(s.limits()) || memory.Reserve(h.Entries*entrySize) {
		return nil
	}
	return Failf(Overloaded, "no memory is left to mend the conversation (TOOLMEND_MEMORY_BUDGET)")
}

func (s *Session) mendConversation(e *splice.Editor) {
	h, limits := &s.request.history, s.limits()
	s.afterResult, s.toldToThink = h.AfterResult, s.plan.Family.ThinkingIn(e.Value("messages"))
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
