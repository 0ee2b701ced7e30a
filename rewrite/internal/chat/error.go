package chat

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// AppendError writes {"error":{…}} on one line.
func AppendError(dst []byte, e *event.Error) []byte {
	dst = append(dst, `{"error":`...)
	if e.Object != nil {
		return append(append(dst, e.Object...), '}')
	}
	dst = jsonx.AppendString(append(dst, `{"message":`...), e.Message)
	dst = jsonx.AppendString(append(dst, `,"type":`...), e.Type)
	dst = appendOptional(append(dst, `,"param":`...), e.Param)
	return append(appendOptional(append(dst, `,"code":`...), e.Code), "}}"...)
}

func appendOptional(dst []byte, text string) []byte {
	if text == "" {
		return append(dst, "null"...)
	}
	return jsonx.AppendString(dst, text)
}

const maxErrorText = 2 << 10

// ReadError reads an upstream's error in any of the servers' shapes: nested, flat, a string, FastAPI's
// "detail", or no JSON at all. The status is 0 for an error inside a stream, whose code then stands for it.
func ReadError(status int, body []byte) *event.Error {
	e := &event.Error{Status: status, Type: "server_error"}
	body = bytes.TrimSpace(body)
	if !jsonx.Valid(body) {
		e.Message = strings.ToValidUTF8(string(body[:min(len(body), maxErrorText)]), "\uFFFD")
	} else {
		object := gjson.ParseBytes(body)
		if inner := object.Get("error"); inner.IsObject() || inner.Type == gjson.String {
			object = inner
		}
		if message := object.Get("message"); message.Type == gjson.String {
			e.Object = []byte(object.Get("@ugly").Raw)
			e.Message = message.Str
		} else {
			e.Message = cmp.Or(object.Get("detail").String(), object.String())
		}
		e.Type = cmp.Or(object.Get("type").Str, e.Type)
		e.Code, e.Param = object.Get("code").String(), object.Get("param").Str
		if code := int(object.Get("code").Int()); status == 0 && code >= 400 && code < 600 {
			e.Status = code
		}
	}
	if e.Status < http.StatusBadRequest {
		e.Status = http.StatusBadGateway
	}
	e.Message = cmp.Or(e.Message, "the upstream failed without a message: "+http.StatusText(cmp.Or(status, e.Status)))
	return e
}
