package rewrite

import (
	"slices"

	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A Summary is what an operator is told of an answer.
type Summary struct {
	Model string // as the answer names it, or "" if none has begun
	// The tokens of all generations, with the prompt counted once. They are 0 where the upstream gave no usage.
	InputTokens, CachedTokens, OutputTokens int
	Finishes                                []string // one of FinishReasons for each choice that has finished
}

const otherFinish = "other"

// FinishReasons lists chat's finish reasons, with one for all that a server may add.
func FinishReasons() []string {
	return []string{event.Stop, event.ToolCalls, event.Length, "content_filter", otherFinish}
}

// HasToken reports whether the upstream has sent any text, reasoning or call.
func (s *Session) HasToken() bool { return s.hasToken }

// Summary describes the answer so far.
func (s *Session) Summary() Summary {
	sum, usage := s.summary, s.generation.usage
	if sum.Finishes == nil {
		sum.InputTokens, sum.CachedTokens, sum.OutputTokens = usage.Prompt, usage.Cached, usage.Completion+s.earlierTokens
	}
	if s.head != nil {
		sum.Model = s.head.Model
	}
	return sum
}

// finished notes the events with which a turn has ended, and returns them.
func (s *Session) finished(events []event.Event) []event.Event {
	end, sum := events[len(events)-1].End, &s.summary
	sum.InputTokens, sum.CachedTokens, sum.OutputTokens = end.Usage.Prompt, end.Usage.Cached, end.Usage.Completion
	if slices.Contains(FinishReasons(), end.Reason) {
		sum.Finishes = append(sum.Finishes, end.Reason)
	} else {
		sum.Finishes = append(sum.Finishes, otherFinish)
	}
	return events
}
