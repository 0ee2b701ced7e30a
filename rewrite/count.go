package rewrite

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
)

// countPath is where the server counts a chat request's tokens. One that has no such route may know the
// Messages request itself.
func (s *Session) countPath() string { return cmp.Or(s.profile.CountPath, string(CountTokens)) }

// shapeCount mends the prompt as for a completion, so that the count is that prompt's.
func (s *Session) shapeCount(body []byte) (path string, pieces [][]byte) {
	if s.request.api != Chat {
		return s.countPath(), s.request.Renamed(body, s.plan.Route.UpstreamModel)
	}
	e := s.apply(promptRules, body)
	if !s.shows(noCountRoute) {
		return s.countPath(), e.Pieces()
	}
	s.bypassParser(e)
	e.Remove("max_completion_tokens")
	e.Set("max_tokens", "1")
	return string(Chat), e.Pieces()
}

// countByChat asks for one token and reads the usage, where the count's route takes no chat request (SGLang 0.5.9),
// or a router has none.
var countByChat = &remedy{
	suits: func(s *Session) bool { return s.api == CountTokens && s.request.api == Chat && !s.shows(noCountRoute) },
	trigger: func(f *Failure) bool {
		return f.ownWords() != "" || f.Status() == http.StatusNotFound || f.Status() == http.StatusMethodNotAllowed
	},
	next: func(_ *Session, a *attempt) { a.quirks |= noCountRoute },
}

// endCount answers count_tokens from the upstream's whole answer.
func (s *Session) endCount(dst []byte) []byte {
	g := &s.generation
	switch {
	case g.status == http.StatusNotFound && !gjson.GetBytes(g.body, "error.param").Exists(), g.status == http.StatusMethodNotAllowed:
		f := Failf(BadRequest, "the upstream cannot count tokens: it has no %s", s.countPath())
		f.err.Status = http.StatusNotFound
		return s.cure(dst, f)
	case g.status != http.StatusOK:
		return s.cure(dst, upstreamFailure(chat.ReadError(g.status, g.body)))
	}
	for _, key := range []string{"input_tokens", "count", "usage.prompt_tokens"} {
		if count := gjson.GetBytes(g.body, key); count.Type == gjson.Number && jsonx.Valid(g.body) {
			s.state = Done
			return fmt.Appendf(dst, `{"input_tokens":%d}`, count.Int())
		}
	}
	return s.Fail(dst, Failf(UpstreamError, "the upstream's answer to %s has no token count", s.countPath()))
}
