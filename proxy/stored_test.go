package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/rewrite"
)

const (
	keyA, keyB = "Authorization: Bearer a", "Authorization: Bearer b"
	tideTool   = `"tools":[{"type":"function","name":"tide","parameters":` + tideInput + `}]`
)

// responseOf returns the response object of an answer, streamed or not.
func responseOf(t *testing.T, r reply) gjson.Result {
	t.Helper()
	if _, last, streamed := strings.Cut(r.want(t, 200).body, "event: response.completed\ndata: "); streamed {
		return gjson.Get(last, "response")
	}
	return gjson.Parse(r.body)
}

func goOn(id string) string {
	return `{"model":"m","input":"And then?","previous_response_id":"` + id + `"}`
}
func cite(id string) string {
	return `{"model":"m","input":[{"type":"item_reference","id":"` + id + `"}]}`
}
func pathOf(id string) string { return string(rewrite.Responses) + "/" + id }

func TestAStoredConversationMakesTheSameRequestAsAWholeOne(t *testing.T) {
	for _, stream := range []bool{false, true} {
		s := server("someone", qwen, say("<think>\nHm.\n</think>Looking."+markup), sayYes)
		r := start(t, s.handle, "MODE=reparse")
		first := responseOf(t, r.post(rewrite.Responses, fmt.Sprintf(`{"model":"m","instructions":"Once.","input":"When?","stream":%v,%s}`, stream, tideTool)))
		equal(t, "items", first.Get("output.#.type").Raw, `["reasoning","message","function_call"]`)
		const question = `{"role":"user","content":"When?"},`
		result := `{"type":"function_call_output","call_id":` + first.Get("output.2.call_id").Raw + `,"output":"Noon"}`
		ids := first.Get("output.#.id").Array()
		var last gjson.Result
		for _, fields := range []string{
			`"store":false,"input":[` + question + strings.Trim(first.Get("output").Raw, "[]") + "," + result + `]`,
			fmt.Sprintf(`"input":[%s{"type":"item_reference","id":%s},{"id":%s},{"id":%s,"type":null},%s]`, question, ids[0].Raw, ids[1].Raw, ids[2].Raw, result),
			`"previous_response_id" : ` + first.Get("id").Raw + `, "input" : [ ` + result + ` ]`,
		} {
			last = responseOf(t, r.post(rewrite.Responses, "\uFEFF"+`{"model":"m",`+fields+","+tideTool+"}"))
		}
		equal(t, "echo", last.Get("[store,previous_response_id]").Raw, "[true,"+first.Get("id").Raw+"]")
		r.post(rewrite.Responses, goOn(last.Get("id").Str)).want(t, 200)
		got := s.got(t, 5)
		contains(t, got[1].body, "When?", "Hm.", "Looking.", "Oban", "Noon")
		equal(t, "by references", got[2].body, got[1].body)
		equal(t, "by the previous response", got[3].body, got[1].body)
		equal(t, "two turns on", gjson.Get(got[4].body, "messages.#.role").Raw, `["user","assistant","tool","assistant","user"]`)
		equal(t, "GET", r.do(http.MethodGet, pathOf(first.Get("id").Str), "").want(t, 200).body, first.Raw)
	}
}

func (r *rig) wantForgotten(response gjson.Result, key string) {
	r.Helper()
	id := response.Get("id").Str
	r.do(http.MethodGet, pathOf(id), "", key).want(r, 404, "not stored")
	r.do(http.MethodDelete, pathOf(id), "", key).want(r, 404, "not stored")
	r.post(rewrite.Responses, goOn(id), key).want(r, 400, `"code":"previous_response_not_found"`, `"param":"previous_response_id"`)
	r.post(rewrite.Responses, cite(response.Get("output.0.id").Str), key).want(r, 404, "not stored")
}

func TestAStoredResponseIsItsKeysUntilItIsDeleted(t *testing.T) {
	s := server("someone", qwen, sayYes)
	r := start(t, s.handle, "MODE=reparse")
	r.wantForgotten(responseOf(t, r.post(rewrite.Responses, plainResponses, keyA)), keyA)

	first := responseOf(t, r.post(rewrite.Responses, `{"model":"m","input":"When?","metadata":{"k":"v"}}`, keyA))
	id := first.Get("id").Str
	r.wantForgotten(first, keyB)
	r.wantForgotten(first, "Cookie: none")
	r.do(http.MethodGet, pathOf(id), "", "X-Api-Key: a", "Cookie: new").want(t, 200, `"metadata":{"k":"v"}`)
	r.do(http.MethodGet, pathOf(first.Get("output.0.id").Str), "", keyA).want(t, 404)
	r.post(rewrite.Responses, cite(id), keyA).want(t, 404)
	r.do(http.MethodPost, pathOf(id)+"/cancel", "{}", keyA).want(t, 400, "GET")

	second := responseOf(t, r.post(rewrite.Responses, goOn(id), keyA))
	r.do(http.MethodDelete, pathOf(id), "", keyA).want(t, 200, `"deleted":true`, id)
	r.wantForgotten(first, keyA)
	r.post(rewrite.Responses, `{"model":"m","previous_response_id":`+second.Get("id").Raw+`}`, keyA).want(t, 200)
	contains(t, s.got(t, 4)[3].body, "When?", "And then?")
}

func TestOnlyAnothersIDGoesToTheUpstream(t *testing.T) {
	const theirs = "resp_0123456789abcdef0123456789abcdef"
	s := server("someone", qwen, sayYes, native)
	r := start(t, s.handle, "MODE=reparse")
	own := responseOf(t, r.post(rewrite.Responses, `{"model":"m","input":"When?"}`)).Get("id").Str
	r.post(rewrite.Responses, goOn(theirs)).want(t, 200, "the server")
	r.post(rewrite.Responses, cite(theirs)).want(t, 200, "the server")
	r.do(http.MethodGet, pathOf(theirs), "").want(t, 200, "the server")
	r.post(rewrite.Responses, `{"model":"m","background":true,"previous_response_id":"`+own+`"}`).want(t, 400, "background")
	s.paths(t, rewrite.Chat, rewrite.Responses, rewrite.Responses, rewrite.API(pathOf(theirs)))

	r = start(t, server("someone", qwen, sayYes).handle, "TRANSLATE=responses", "STORE=none")
	own = gjson.Get(r.post(rewrite.Responses, `{"model":"m","input":"When?"}`).want(t, 200, `"store":false`).body, "id").Str
	r.post(rewrite.Responses, goOn(own)).want(t, 400, "TOOLMEND_STORE")
}

func TestReferencesCannotGrowARequestPastTheLimit(t *testing.T) {
	r := start(t, server("someone", qwen, say(strings.Repeat("a", 10<<10))).handle, "MODE=reparse", "MAX_REQUEST_BYTES=64KiB")
	reference := `{"id":` + responseOf(t, r.post(rewrite.Responses, `{"model":"m","input":"When?"}`)).Get("output.0.id").Raw + `},`
	r.post(rewrite.Responses, `{"model":"m","input":[`+strings.Repeat(reference, 7)+`{"role":"user","content":"Hi"}]}`).want(t, 413, "stored items")
}

func TestAStoreInTroubleFailsOnlyItsReaders(t *testing.T) {
	closed := listen(t)
	closed.Close()
	for settings, want := range map[string]string{
		"STORE=redis://:SECRET@" + closed.Addr().String(): "store_unavailable",
		"STORE_MAX_BYTES=100":                             "no room",
	} {
		r := start(t, server("someone", qwen, sayYes).handle, "MODE=reparse", settings)
		id := responseOf(t, r.post(rewrite.Responses, `{"model":"m","input":"When?"}`)).Get("id").Str
		eventually(t, "the write to fail", func() bool { return r.metric("store_write_failures_total{}") == 1 })
		refusal := r.post(rewrite.Responses, goOn(id)).body
		contains(t, refusal, want, "TOOLMEND_STORE")
		lacks(t, refusal+strings.Join(r.lines(""), ""), "SECRET")
	}
}
