package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/rewrite"
)

// padded lengthens a request to a size.
func padded(request string, size int) string { return request + strings.Repeat(" ", size-len(request)) }

func rawChunked(api rewrite.API, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", api, len(body), body)
}

func TestRequestLimit(t *testing.T) {
	s := server("vllm", qwen, say(markup))
	r := start(t, s.handle, "MAX_REQUEST_BYTES=4KiB", "TRANSLATE=messages")
	for _, frame := range []func(rewrite.API, string) string{rawPost, rawChunked} {
		r.dial(frame(rewrite.Chat, padded(chatStream, 4096))).reply().wantCall(t)
		r.dial(frame(rewrite.Chat, padded(chatStream, 4097))).reply().want(t, 413, "TOOLMEND_MAX_REQUEST_BYTES")
	}
	r.dial("POST /v1/messages HTTP/1.1\r\nHost: t\r\nContent-Length: 99999999999\r\n\r\n").reply().want(t, 413, `"type":"error"`)
	r.post(rewrite.Chat, padded(chatStream, 4<<20)).want(t, 413)
	s.got(t, 2)
	r.failed(rewrite.TooLarge, rewrite.TooLarge, rewrite.TooLarge, rewrite.TooLarge)
}

func TestUnreadableRequestsAre400(t *testing.T) {
	r := start(t, echo)
	for _, body := range []string{"", "[]", `{"model":`, `{"a":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}"} {
		r.post(rewrite.Chat, body).want(t, 400, "bad_request")
	}
	equal(t, "connections to the upstream", r.upstream.conns.Load(), 0)
}

func TestWhatWouldPassUntouchedIsNeverRefused(t *testing.T) {
	for mode, api := range map[string]rewrite.API{"observe": rewrite.Chat, "off": rewrite.Chat, "auto": rewrite.Messages} {
		r := start(t, echo, "MODE="+mode, "MAX_REQUEST_BYTES=4KiB")
		for _, body := range []string{`{"model":`, padded(chatStream, 100<<10)} {
			for _, frame := range []func(rewrite.API, string) string{rawPost, rawChunked} {
				equal(t, mode, r.dial(frame(api, body)).reply().want(t, 200).body, "POST "+string(api)+" "+body)
			}
		}
		r.failed()
	}
}

func TestHeaderLimit(t *testing.T) {
	r := start(t, echo, "MAX_HEADER_BYTES=8KiB")
	r.do("GET", "/", "", "X-Large: "+strings.Repeat("a", 7<<10)).want(t, 200)
	r.do("GET", "/", "", "X-Large: "+strings.Repeat("a", 9<<10)).want(t, 431, "TOOLMEND_MAX_HEADER_BYTES")
	r.failed(rewrite.TooLarge)
}

func TestLimitsOfAnAnswerEndItsGeneration(t *testing.T) {
	long := strings.Repeat("a", 2<<10)
	for setting, c := range map[string]struct {
		request, begin, more string
		status               int
	}{
		"MAX_EVENT_BYTES":   {chatStream, role + `data: {"id":"`, long, 200},
		"MAX_CALL_BYTES":    {chatStream, role + text(openCall), text(long), 200},
		"MAX_REQUEST_BYTES": {chatWhole, `{"id":"`, long, 502},
	} {
		t.Run(setting, func(t *testing.T) {
			g := newGate()
			r := start(t, server("vllm", qwen, func(w http.ResponseWriter, q *http.Request) {
				if c.request == chatWhole {
					respond(200, "")(w, q)
				}
				inTurn(emit(c.begin, strings.Repeat(c.more, 20)), g.wait)(w, q)
			}).handle, setting+"=16KiB", "MODE=reparse", "ARGUMENTS=whole")
			r.post(rewrite.Chat, c.request).want(t, c.status, `"code":"limit"`, setting)
			await(t, "the cancellation", g.abandoned)
			r.failed(rewrite.Limit)
		})
	}
}

func TestOpenRequestLimit(t *testing.T) {
	g := newGate()
	r := start(t, server("vllm", qwen, inTurn(g.wait, say(markup))).handle, "MAX_REQUESTS=2")
	first, second := r.dial(rawPost(rewrite.Chat, chatStream)), r.dial(rawGet("/other"))
	await(t, "one request", g.reached)
	await(t, "the other", g.reached)
	equal(t, "Retry-After", r.post(rewrite.Chat, chatStream).want(t, 503, "TOOLMEND_MAX_REQUESTS").header.Get("Retry-After"), "1")
	r.askAdmin("/readyz").want(t, 200)
	g.open()
	first.reply().wantCall(t)
	second.reply().want(t, 200)
	r.failed(rewrite.Overloaded)
	r.post(rewrite.Chat, chatStream).wantCall(t)
}
