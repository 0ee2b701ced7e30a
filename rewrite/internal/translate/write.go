package translate

import (
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// Comma separates the next item of an array or object from the one before it, if dst ends in one.
func Comma(dst []byte) []byte {
	if n := len(dst); n == 0 || dst[n-1] == '[' || dst[n-1] == '{' {
		return dst
	}
	return append(dst, ',')
}

// Key begins a member of the object that is open in dst. The key must need no escaping.
func Key(dst []byte, key string) []byte {
	return append(append(append(Comma(dst), '"'), key...), '"', ':')
}

// AppendText appends text between quotes.
func AppendText(dst []byte, text Text) []byte {
	return append(append(append(dst, '"'), text...), '"')
}

// AppendInt appends a member whose value is a number.
func AppendInt(dst []byte, key string, n int) []byte {
	return strconv.AppendInt(Key(dst, key), int64(n), 10)
}

// AppendOptional appends a member whose value is a string, or null for "".
func AppendOptional(dst []byte, key, value string) []byte {
	if value == "" {
		return append(Key(dst, key), "null"...)
	}
	return jsonx.AppendString(Key(dst, key), value)
}

// OpenFrame begins a server-sent event whose name is also its data's type. CloseFrame ends it.
func OpenFrame(dst []byte, name string) []byte {
	dst = append(append(dst, "event: "...), name...)
	return append(append(append(dst, "\ndata: {\"type\":\""...), name...), '"')
}

// CloseFrame ends what OpenFrame began.
func CloseFrame(dst []byte) []byte { return append(dst, "}\n\n"...) }

// AnswerID is the upstream's id of an answer under an API's prefix, so that logs on both sides can be matched.
func AnswerID(prefix string, head *event.Head) string {
	return prefix + strings.TrimPrefix(head.ID, "chatcmpl-")
}

// Interrupted reports whether a chat finish reason says that the model was stopped before it had finished.
func Interrupted(reason string) bool {
	return reason == event.Length || reason == "repetition"
}
