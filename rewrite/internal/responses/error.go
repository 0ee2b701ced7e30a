package responses

import (
	"cmp"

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
	const invalid = "invalid_request_error"
	told, kind := *e, "server_error"
	if e.Status/100 == 4 {
		kind = invalid
	}
	told.Type, told.Code = cmp.Or(e.Type, kind), cmp.Or(e.Code, kind)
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
