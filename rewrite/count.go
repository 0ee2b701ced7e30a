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

// endCount answers count_tokens from the upstream's whole answer.
func (s *Session) endCount(dst []byte) []byte {
	g := &s.generation
	switch {
	case g.status == http.StatusNotFound && !gjson.GetBytes(g.body, "error.param").Exists(), g.status == http.StatusMethodNotAllowed:
		f := Failf(BadRequest, "the upstream cannot count tokens: it has no %s", s.countPath())
		f.err.Status = http.StatusNotFound
		return s.Fail(dst, f)
	case g.status != http.StatusOK:
		return s.Fail(dst, upstreamFailure(chat.ReadError(g.status, g.body)))
	}
	for _, key := range []string{"input_tokens", "count"} {
		if count := gjson.GetBytes(g.body, key); count.Type == gjson.Number && jsonx.Valid(g.body) {
			s.state = Done
			return fmt.Appendf(dst, `{"input_tokens":%d}`, count.Int())
		}
	}
	return s.Fail(dst, Failf(UpstreamError, "the upstream's answer to %s has no token count", s.countPath()))
}
