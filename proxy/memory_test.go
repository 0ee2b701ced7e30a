package proxy

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/rewrite"
)

const kib, mib = 1 << 10, 1 << 20

func (r *rig) awaitBudget(least, most int64) {
	r.Helper()
	eventually(r, fmt.Sprintf("%d to %d bytes of the budget in use", least, most), func() bool {
		used := int64(r.metric("budget_used_bytes{}"))
		return least <= used && used <= most
	})
}

func TestBudgetGivesUpRetryCopiesBeforeItRefuses(t *testing.T) {
	g, request := newGate(), padded(chatStream, mib)
	s := server("tensorrt_llm", qwen, inTurn(emit(role), g.wait, lostCall), say(markup))
	r := start(t, s.handle, "MEMORY_BUDGET=4MiB")
	waiting := r.dial(rawPost(rewrite.Chat, request)).open()
	r.awaitBudget(mib, mib+100*kib)

	r.post(rewrite.Chat, padded(chatStream, 4*mib)).want(t, 503, "TOOLMEND_MEMORY_BUDGET")
	r.awaitBudget(mib, mib+100*kib)
	r.post(rewrite.Chat, request).wantCall(t)
	r.awaitBudget(0, 100*kib)
	r.do("POST", "/other", padded(chatStream, 8*mib)).want(t, 200)

	g.open()
	waiting.rest().want(t, 200, `"code":"lost_arguments"`)
	s.got(t, 3)
	r.failed(rewrite.Overloaded, rewrite.LostArguments)
}

func TestBodyIsKeptOnlyWhileARetryIsPossible(t *testing.T) {
	before, after := newGate(), newGate()
	r := start(t, server("vllm", qwen, inTurn(emit(role), before.wait, emit(text(markup)), after.wait, emit(finish("stop")))).handle,
		"MODE=reparse", "ARGUMENTS=live")
	withTools := r.dial(rawPost(rewrite.Chat, padded(chatStream, mib))).open()
	r.dial(rawPost(rewrite.Chat, padded(chatPlain, mib))).open()
	r.awaitBudget(mib, mib+100*kib)
	before.open()
	withTools.until("Oban")
	r.awaitBudget(0, 100*kib)
}

func TestUploadIsChargedAsItComes(t *testing.T) {
	r := start(t, server("vllm", qwen, say(markup)).handle)
	request := rawPost(rewrite.Chat, padded(chatStream, 8*mib))
	w := r.dial(request[:kib])
	r.awaitBudget(50*kib, 100*kib)
	w.send(request[kib : 3*mib])
	r.awaitBudget(3*mib, 5*mib)
	w.send(request[3*mib:])
	w.reply().wantCall(t)
}

// soon asks until the answer is no refusal: a client has to pause for a moment before it must give way.
func (r *rig) soon(request string) (got reply) {
	r.Helper()
	eventually(r, "room", func() bool { got = r.post(rewrite.Chat, request); return got.status == http.StatusOK })
	return got
}

func TestClientsThatPauseGiveWay(t *testing.T) {
	for name, c := range map[string]struct {
		begin   string
		clients int
	}{
		"in a short head": {"POST /", 400},
		"in a long head":  {"POST / HTTP/1.1\r\nX: " + strings.Repeat("a", 60*kib), 80},
		"in a short body": {strings.TrimSuffix(rawPost(rewrite.Chat, padded(chatStream, 100*kib)), " "), 50},
		"in a long body":  {strings.TrimSuffix(rawPost(rewrite.Chat, padded(chatStream, mib)), " "), 5},
		"before a head":   {"", 600},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, server("vllm", qwen, say(markup)).handle, "MEMORY_BUDGET=4MiB")
			for range c.clients {
				_, _ = io.WriteString(r.dial(), c.begin) // it may be refused
			}
			r.awaitBudget(2*mib, 4*mib)
			r.soon(padded(chatStream, 64*kib)).wantCall(t)
		})
	}
}

func TestUploadThatGivesWayIsToldWhy(t *testing.T) {
	r := start(t, server("vllm", qwen, say(markup)).handle, "MEMORY_BUDGET=8MiB")
	slow := r.dial(strings.TrimSuffix(rawPost(rewrite.Chat, padded(chatStream, 4*mib)), " "))
	r.awaitBudget(4*mib, 5*mib)
	r.soon(padded(chatStream, mib)).wantCall(t)
	equal(t, "Retry-After", slow.reply().want(t, 503, "TOOLMEND_MEMORY_BUDGET").header.Get("Retry-After"), "1")
}

func TestUnreadAnswerIsChargedAndGivesWay(t *testing.T) {
	s := server("vllm", qwen, say(strings.Repeat("a", 12*mib)), say(markup))
	r := start(t, s.handle, "MEMORY_BUDGET=64MiB")
	w := r.dial()
	must(t, w.SetReadBuffer(64*kib))
	w.send(rawPost(rewrite.Chat, chatWhole))
	unread := w.open()
	r.settle()
	r.awaitBudget(12*mib, 16*mib)
	for range 40 {
		other := budget.Charge{Account: r.proxy.budget.Open(func() {})}
		equal(t, "room beside it", other.Set(mib), true)
		defer other.Set(0)
	}
	r.soon(padded(chatStream, 2*mib)).wantCall(t)
	unread.rest().wantCut(t)
}

func TestAnswerWithoutRoomIsRefusedButNeverForObserveOrACapture(t *testing.T) {
	long := strings.Repeat("a", 2*mib)
	for request, answer := range map[string]http.HandlerFunc{
		chatWhole:  say(long),
		chatStream: emit(role, text(openCall), strings.Repeat(text(long[:kib]), 2*kib), text(markup[len(openCall):]), finish("stop")),
	} {
		s := server("vllm", qwen, answer)
		r := start(t, s.handle, "MEMORY_BUDGET=4MiB", "MODE=reparse", "ARGUMENTS=whole")
		contains(t, r.post(rewrite.Chat, request).body, `"code":"overloaded"`)
		r.failed(rewrite.Overloaded)

		r = start(t, s.handle, "MEMORY_BUDGET=4MiB", "MODE=observe")
		equal(t, "whole", len(r.post(rewrite.Chat, request).want(t, 200, `"stop"`).body) > len(long), true)
		r.failed()
	}
	r := start(t, server("vllm", qwen, emit(role, strings.Repeat(text(long[:kib]), 2*kib), finish("stop"))).handle, "MEMORY_BUDGET=4MiB", "CAPTURE_DIR="+t.TempDir())
	r.post(rewrite.Chat, chatStream).want(t, 200, "[DONE]")
	r.failed()
}

func TestTranslationIsChargedByTheValue(t *testing.T) {
	r := start(t, server("vllm", qwen, say("Hi")).handle, "MEMORY_BUDGET=8MiB", "TRANSLATE=messages,responses")
	turns := strings.Repeat(`{"role":"user","content":"a"},`, 20_000)
	for api, request := range map[rewrite.API]string{
		rewrite.Messages:  `{"model":"m","max_tokens":9,"messages":[%s{"role":"user","content":%q}]}`,
		rewrite.Responses: `{"model":"m","store":false,"input":[%s{"role":"user","content":%q}]}`,
	} {
		r.post(api, fmt.Sprintf(request, "", strings.Repeat("a", len(turns)))).want(t, 200)
		r.post(api, fmt.Sprintf(request, turns, "a")).want(t, 503, "TOOLMEND_MEMORY_BUDGET")
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// This is what fails when a feature holds memory that it does not report.
func TestWhatAWaitingRequestHoldsIsCharged(t *testing.T) {
	long := strings.Repeat("a", mib/2)
	many := func(frame string) string { return strings.Repeat(frame, len(long)/len(frame)) }
	piece, prefix := long[:kib], `{"index":0,"id":"c","type":"function","function":{"name":"tide","arguments":"{\"port\":\""}}`
	type load struct {
		api             rewrite.API
		request, answer string
	}
	loads := map[string]load{}
	for name, member := range map[string]string{
		"model": `"model":"` + long + `"`, "key": `"` + long + `":1`, "switches": `"chat_template_kwargs":{"a":"` + long + `"}`,
		"tools":    `"tools":[` + many(`{"type":"function","function":{"name":"a"}},`) + `{}]`,
		"past ids": `"messages":[{"role":"assistant","tool_calls":[` + many(`{"id":"a","function":{"arguments":""}},`) + `{}]}]`,
	} {
		loads[name] = load{rewrite.Chat, chatStream[:len(chatStream)-1] + "," + member + "}", text("Hi")}
	}
	loads["instructions"] = load{rewrite.Responses, `{"instructions":"` + long + `",` + responsesStream[1:], text("Hi")}
	for name, answer := range map[string]string{
		"text":      many(text(piece)),
		"blanks":    many(text(strings.Repeat(" ", kib))),
		"reasoning": many(chunk(`{"reasoning_content":"`+piece+`"}`, "null")),
		"markup":    text(openCall) + many(text(piece)),
		"entries":   chunk(`{"tool_calls":[`+prefix+`]}`, "null") + many(chunk(`{"tool_calls":[{"index":0,"function":{"arguments":"`+piece+`"}}]}`, "null")),
		"calls":     many(text(markup)),
		"extras":    many(chunk(`{"other":"`+piece+`"}`, "null")),
		"event":     `data: {"id":"` + long,
	} {
		for api, request := range streamRequests {
			loads[name+string(api)] = load{api, request, answer}
			loads[name+string(api)+" unstreamed"] = load{api, strings.Replace(request, `"stream":true,`, "", 1), answer}
		}
	}
	for name, l := range loads {
		t.Run(name, func(t *testing.T) {
			g := newGate()
			r := start(t, func(w http.ResponseWriter, q *http.Request) {
				_, _ = io.Copy(io.Discard, q.Body)
				inTurn(emit(role), emit(l.answer), g.wait)(w, q)
			}, "SERVER=vllm", "PARSER=qwen3", "MODE=reparse", "ARGUMENTS=whole", "RECIPE=off")
			before := liveHeap()
			w := r.dial(rawPost(l.api, l.request))
			go func() { _, _ = io.Copy(io.Discard, w) }()
			await(t, "the answer to be sent", g.reached)
			// Nothing announces that the proxy has read it all, but then the charge stands still.
			var heap, charged int64
			for last := int64(-1); charged != last; time.Sleep(10 * time.Millisecond) {
				last, heap, charged = charged, liveHeap()-before, r.proxy.budget.Used.Load()
			}
			// Bytes that are still on their way go again, and what is held does not.
			for end := time.Now().Add(5 * time.Second); heap > charged*3/2+192*kib; time.Sleep(50 * time.Millisecond) {
				if time.Now().After(end) {
					t.Fatalf("the heap has grown by %d KiB, and %d are charged", heap/kib, charged/kib)
				}
				heap, charged = liveHeap()-before, r.proxy.budget.Used.Load()
			}
		})
	}
}

func pack(encoding, body string) string {
	appenders := map[string]func(dst, src []byte) []byte{
		"gzip": fasthttp.AppendGzipBytes, "deflate": fasthttp.AppendDeflateBytes, "br": fasthttp.AppendBrotliBytes, "zstd": fasthttp.AppendZstdBytes,
	}
	return string(appenders[encoding](nil, []byte(body)))
}

func TestCompressedRequestsAreMendedWithinTheLimits(t *testing.T) {
	for _, encoding := range []string{"gzip", "deflate", "br", "zstd"} {
		header, packed, bomb := "Content-Encoding: "+strings.ToUpper(encoding), pack(encoding, chatStream), pack(encoding, padded(chatStream, 2*mib))
		s := server("vllm", qwen, say(markup))
		r := start(t, s.handle, "MAX_REQUEST_BYTES=1MiB")
		r.post(rewrite.Chat, packed, header).wantCall(t)
		r.post(rewrite.Chat, bomb, header).want(t, 413, "TOOLMEND_MAX_REQUEST_BYTES")
		r.post(rewrite.Chat, packed[:len(packed)/2], header).want(t, 400, "cannot be unpacked as "+encoding)
		equal(t, "the encoding upstream", s.got(t, 1)[0].header.Get("Content-Encoding"), "")

		// What is not mended keeps its bytes, whether it can be read or not.
		for mode, api := range map[string]rewrite.API{"observe": rewrite.Chat, "auto": rewrite.Messages} {
			s := server("vllm", qwen, respond(200, "{}"))
			r := start(t, s.handle, "MAX_REQUEST_BYTES=1MiB", "MODE="+mode)
			for i, body := range []string{packed, bomb, packed[:len(packed)/2]} {
				r.post(api, body, header).want(t, 200)
				got := s.got(t, i+1)[i]
				equal(t, mode, "Content-Encoding: "+got.header.Get("Content-Encoding")+got.body, header+body)
			}
		}
	}
	r := start(t, die, "MEMORY_BUDGET=4MiB")
	r.post(rewrite.Chat, pack("gzip", padded(chatStream, 8*mib)), "Content-Encoding: gzip").want(t, 503, "TOOLMEND_MEMORY_BUDGET")
}

// The charges are estimates, and must not be so high that a lone request is refused for them.
func TestARequestOrAnswerOfAnEighthOfTheBudgetIsServed(t *testing.T) {
	long := strings.Repeat("a", mib)
	pieces := func(frame func(string) string) string { return strings.Repeat(frame(long[:32*kib]), 32) }
	fragment := func(s string) string {
		return chunk(`{"tool_calls":[{"index":0,"function":{"arguments":`+quote(s)+`}}]}`, "null")
	}
	for name, c := range map[string]struct {
		mode, prompt string
		answer       http.HandlerFunc
	}{
		"prompt":       {"repair", long, say("Hi")},
		"whole text":   {"buffer", "", say(long)},
		"whole markup": {"reparse", "", respond(200, completion(`"content":`+quote(strings.Replace(markup, "Oban", long, 1)), "stop"))},
		"whole call":   {"buffer", "", respond(200, completion(`"content":null,"tool_calls":[`+entry(`{"port":"`+long+`"}`)+`]`, "tool_calls"))},
		"text":         {"repair", "", emit(role, pieces(text), finish("stop"))},
		"one event":    {"repair", "", emit(role, text(long), finish("stop"))},
		"markup":       {"reparse", "", emit(role, text(openCall), pieces(text), text(markup[len(openCall):]), finish("stop"))},
		"leak":         {"repair", "", emit(role, text(openCall), pieces(text), text(markup[len(openCall):]), finish("stop"))},
		"call":         {"repair", "", emit(role, chunk(`{"tool_calls":[`+entry(`{"port":"`)+`]}`, "null"), pieces(fragment), fragment(`"}`), finish("tool_calls"))},
	} {
		r := start(t, server("vllm", qwen, c.answer).handle, "MEMORY_BUDGET=8MiB", "TRANSLATE=messages,responses", "RECIPE=off", "MODE="+c.mode)
		for api, request := range streamRequests {
			request = strings.Replace(request, "high", c.prompt, 1)
			for _, request := range []string{request, strings.Replace(request, `"stream":true,`, "", 1)} {
				if got := r.post(api, request); got.status != http.StatusOK || len(got.body)+len(c.prompt) < mib || strings.Contains(got.body, "toolmend:") {
					t.Errorf("%s on %s: %d, and %d bytes that end in %q", name, api, got.status, len(got.body), got.body[max(len(got.body)-150, 0):])
				}
			}
		}
	}
}
