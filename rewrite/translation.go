package rewrite

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/mend"
	"github.com/toolmend/toolmend/rewrite/internal/messages"
	"github.com/toolmend/toolmend/rewrite/internal/responses"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// translate makes the chat request of a request in another API the session's, and returns its body.
func (s *Session) translate(body []byte) ([]byte, *Failure) {
	target := translate.Target{Server: s.plan.Server, Memory: s.plan.Memory, Stores: s.plan.Stores}
	var result translate.Result
	var refusal *event.Error
	switch doc := body[s.request.object.Open:]; {
	case s.api == Messages:
		result, refusal = messages.Translate(doc, target)
	case s.api == Responses:
		result, refusal = responses.Translate(doc, target)
	case s.profile.CountPath != "":
		result.Chat, refusal = messages.TranslateCount(doc, target)
	default:
		s.writer = new(chat.BodyWriter)
		return body, nil
	}
	if refusal != nil {
		return nil, untranslatable(refusal)
	}
	request, f := ReadRequest(Chat, result.Chat)
	if f != nil {
		return nil, f
	}
	s.request, s.writer = request, new(chat.BodyWriter)
	request.wish.passive = s.api != Responses && request.reasoningEffort != ""
	if result.NewEncoder != nil {
		s.writer = &translated{Encoder: result.NewEncoder(), newEncoder: result.NewEncoder, streamed: request.stream}
	}
	if result.HostedTools {
		s.counts.Once(mend.HostedTool)
	}
	s.lossy = result.Lossy || result.HostedTools && s.plan.Family.Template(s.modelName()).HostedTools
	return result.Chat, nil
}

// Lossy reports whether the translation has left out something that the upstream's own API may serve.
func (s *Session) Lossy() bool { return s.lossy }

// Untranslatable reports whether only the translation refuses the request, so that the upstream's own API may serve it.
func (f *Failure) Untranslatable() bool {
	return f.Detail == cannotTranslate && f.err.Code != translate.Unservable
}

// Lacked returns the lesson that an upstream lacks the API, which is not Chat.
func (a API) Lacked() Lesson {
	if a == Responses {
		return LacksResponses
	}
	return LacksMessages
}

// LacksRoute reports whether the body of a 404 or 405 is about the path, and not about a model or a stored response.
func LacksRoute(body []byte) bool {
	e := chat.ReadError(http.StatusNotFound, body)
	words := strings.ToLower(e.Message)
	about := e.Param != "" || strings.Contains(words, "model") || strings.Contains(words, " id ") || strings.Contains(words, "resp_")
	return !about || !gjson.ValidBytes(body)
}

// abandoned fails a translated turn that the upstream gave up, for which those APIs have no stop reason.
func (s *Session) abandoned() *Failure {
	if s.api != Chat && s.anyTurn((*mend.Turn).Abandoned) {
		return Failf(UpstreamError, "the upstream gave up the answer before its end")
	}
	return nil
}
