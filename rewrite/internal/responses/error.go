package responses

import (
	"cmp"
	"net/http"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// AppendError appends an error body in OpenAI's shape.
func AppendError(dst []byte, e *event.Error) []byte {
	return append(appendErrorObject(append(dst, '{'), clientError(e)), '}')
}

// clientError gives an error the type and the code that clients go by. Codex needs the code to be a string.
func clientError(e *event.Error) *event.Error {
	const invalid, server = "invalid_request_error", "server_error"
	told := *e
	switch told.Type = cmp.Or(e.Type, server); {
	case told.Type != server: // which also stands for an error that came without a type
	case e.Status == http.StatusTooManyRequests:
		told.Type = "rate_limit_exceeded"
	case e.Status/100 == 4:
		told.Type = invalid
	}
	told.Code = cmp.Or(e.Code, told.Type)
	if _, ok := translate.AsOverflow(e); ok {
		told.Type, told.Code, told.Param = invalid, "context_length_exceeded", "input"
	}
	return &told
}

func appendErrorObject(dst []byte, e *event.Error) []byte {
	dst = jsonx.AppendString(append(translate.Key(dst, "error"), `{"type":`...), e.Type)
	return append(appendErrorMembers(dst, e), '}')
}

func appendErrorMembers(dst []byte, e *event.Error) []byte {
	dst = jsonx.AppendString(translate.Key(dst, "code"), e.Code)
	dst = jsonx.AppendString(translate.Key(dst, "message"), e.Message)
	return translate.AppendOptional(dst, "param", e.Param)
}
