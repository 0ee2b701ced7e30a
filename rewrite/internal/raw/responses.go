package raw

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/sse"
)

// FlatTools writes chat tools as /v1/responses takes them. It refuses one that the route would render otherwise.
func FlatTools(tools []byte) (string, error) {
	var flat []string
	for _, tool := range gjson.ParseBytes(tools).Array() {
		function := tool.Get("function")
		if !function.Get("parameters").IsObject() || function.Get("strict").Type != gjson.Null {
			return "", errors.New("a tool is strict, or has no parameters")
		}
		flat = append(flat, `{"type":"function",`+function.Raw[1:])
	}
	return "[" + strings.Join(flat, ",") + "]", nil
}

// Responses turns the events of /v1/responses into chat chunks.
type Responses struct {
	Model    string // for a stream that names none
	envelope []byte // how every chunk begins; nil before the first
}

var (
	errDamaged = errors.New("an event cannot be read")
	errChat    = errors.New("the route answers with chat chunks")
)

// Transcode appends the events of a chat stream that stand for one event. It fails for a damaged one, whose text
// would be missing.
func (r *Responses) Transcode(dst []byte, from *sse.Event) ([]byte, error) {
	if !jsonx.Valid(from.Data) {
		if bytes.HasPrefix(jsonx.TrimLeft(from.Data), []byte("{")) || bytes.Contains(from.Raw, []byte("response.")) {
			return dst, errDamaged
		}
		return dst, nil
	}
	e := gjson.ParseBytes(from.Data)
	switch kind := e.Get("type").Str; {
	case kind == "response.output_text.delta":
		return r.chunk(dst, e, `"content":`+cmp.Or(e.Get("delta").Raw, `""`), "null"), nil
	case kind == "response.reasoning_text.delta":
		return r.chunk(dst, e, `"reasoning_content":`+cmp.Or(e.Get("delta").Raw, `""`), "null"), nil
	case kind == "response.created":
		return r.begin(dst, e), nil
	case kind == "response.completed", kind == "response.incomplete":
		return r.end(dst, e), nil
	case kind == "error", kind == "response.failed", e.Get("error").IsObject():
		failure := cmp.Or(e.Get("response.error|@ugly").Raw, e.Get("error|@ugly").Raw, e.Get("@ugly").Raw)
		return fmt.Appendf(dst, "data: {\"error\":%s}\n\n", failure), nil
	case e.Get("item.type").Str == "function_call":
		return dst, errParsed
	case e.Get("choices.0.delta").Exists():
		return dst, errChat
	}
	return dst, nil
}

func (r *Responses) begin(dst []byte, e gjson.Result) []byte {
	if r.envelope != nil {
		return dst
	}
	model := jsonx.AppendString(nil, cmp.Or(e.Get("response.model").Str, r.Model, "unknown"))
	r.envelope = fmt.Appendf(nil, `data: {"id":"chatcmpl-%s","object":"chat.completion.chunk","created":%d,"model":%s`, rand.Text(), time.Now().Unix(), model)
	return r.chunk(dst, e, `"role":"assistant","content":""`, "null")
}

func (r *Responses) chunk(dst []byte, e gjson.Result, delta, finish string) []byte {
	dst = r.begin(dst, e)
	return fmt.Appendf(dst, `%s,"choices":[{"index":0,"delta":{%s},"finish_reason":%s}]}`+"\n\n", r.envelope, delta, finish)
}

func (r *Responses) end(dst []byte, e gjson.Result) []byte {
	reason := event.Stop
	if e.Get("type").Str == "response.incomplete" || e.Get("response.status").Str == "incomplete" {
		reason = event.Length
	}
	dst = r.chunk(dst, e, "", `"`+reason+`"`)
	if usage := e.Get("response.usage"); usage.IsObject() {
		prompt, output := usage.Get("input_tokens").Int(), usage.Get("output_tokens").Int()
		dst = fmt.Appendf(dst, `%s,"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`+"\n\n",
			r.envelope, prompt, output, prompt+output, usage.Get("input_tokens_details.cached_tokens").Int())
	}
	return append(dst, "data: [DONE]\n\n"...)
}
