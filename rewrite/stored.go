package rewrite

import "github.com/toolmend/toolmend/rewrite/internal/responses"

// PreviousResponseKey takes the place of previous_response_id in a request whose input holds that response's
// conversation. The answer repeats its value.
const PreviousResponseKey = responses.PreviousKey

// ResponseToken returns the random part that the ids of a translated response and of its items share, or "" for an
// id that toolmend has not made.
func ResponseToken(id string) string { return responses.Token(id) }

// Response returns the response object of a Responses session that is Done, if Plan.Stores is set, and otherwise nil.
func (s *Session) Response() []byte {
	if t, ok := s.writer.(*translated); ok && s.state == Done {
		return responses.Final(t.Encoder)
	}
	return nil
}
