package messages

import (
	"fmt"
	"net/http"
	"strings"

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
	// Claude Code takes the part out of its conversation on these words, and otherwise sends it on every turn.
	if translate.RefusesImages(message) || strings.HasSuffix(message, translate.NoImages) {
		message = "Could not process image: " + message
	} else if strings.HasSuffix(message, translate.NoFiles) {
		message += ". The PDF specified was not valid."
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

// tooLong words an overflow as Anthropic does, which is what makes Claude Code compact its history or lower its limit.
// The server's words stay wherever the two numbers do not tell all.
func tooLong(o translate.Overflow, serverWords string) string {
	switch {
	case o.LeavesRoom() && o.Prompt > 0 && o.Limit > 0:
		return fmt.Sprintf("input length and `max_tokens` exceed context limit: %d + %d > %d (%s)", o.Prompt, o.Output, o.Limit, serverWords)
	case o.LeavesRoom():
		return serverWords
	case o.Limit > 0 && o.Prompt >= o.Limit:
		return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", o.Prompt, o.Limit)
	}
	return "prompt is too long: " + serverWords
}
