package messages

import (
	"fmt"
	"net/http"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// AppendError appends an error body in Anthropic's shape.
func AppendError(dst []byte, e *event.Error) []byte {
	kind, message := errorType(e.Status), e.Message
	if overflow, ok := translate.AsOverflow(e); ok {
		kind, message = errorType(http.StatusBadRequest), tooLong(overflow, e.Message)
	}
	dst = jsonx.AppendString(append(dst, `{"type":"error","error":{"type":`...), kind)
	return append(jsonx.AppendString(translate.Key(dst, "message"), message), `},"request_id":null}`...)
}

func errorType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return "timeout_error"
	case http.StatusServiceUnavailable, 529:
		return "overloaded_error"
	}
	if status/100 == 4 {
		return "invalid_request_error"
	}
	return "api_error"
}

// tooLong words an overflow as Anthropic does, which is what makes Claude Code compact its history.
// The server's words stay wherever the two numbers do not tell all.
func tooLong(o translate.Overflow, serverWords string) string {
	const wording = "prompt is too long: %d tokens > %d maximum"
	switch {
	case o.Limit > 0 && o.Prompt >= o.Limit:
		return fmt.Sprintf(wording, o.Prompt, o.Limit)
	case o.Limit > 0 && o.Prompt > 0 && o.Prompt+o.Output >= o.Limit:
		return fmt.Sprintf(wording+" (%s)", o.Prompt+o.Output, o.Limit, serverWords)
	}
	return "prompt is too long: " + serverWords
}
