package proxy

import (
	"testing"

	"github.com/toolmend/toolmend/rewrite"
)

func TestAHeldCallGoesOutWhileTheUpstreamIsSilent(t *testing.T) {
	g := newGate()
	opening := emit(role, chunk(`{"tool_calls":[`+entry(`{"port": "Ob`)+`]}`, "null"))
	rest := emit(chunk(`{"tool_calls":[{"index":0,"function":{"arguments":"an\"}"}}]}`, "null"), finish("tool_calls"))
	r := start(t, server("other", qwen, inTurn(opening, g.wait, rest)).handle, "HOLD=20ms")
	live := r.dial(rawPost(rewrite.Chat, chatStream)).open().until("Ob")
	g.open()
	live.rest().want(t, 200, "[DONE]")
	r.failed()
}

func TestAnInvalidCallIsAskedAgain(t *testing.T) {
	calling := func(arguments string) string { return completion(`"tool_calls":[`+entry(arguments)+`]`, "tool_calls") }
	invalid := respond(200, calling(`{"harbour": "Wick"}`))
	r := start(t, server("other", qwen, invalid, respond(200, calling(arguments)), invalid, respond(500, `{"error":"down"}`)).handle)
	r.post(rewrite.Chat, chatWhole).want(t, 200, "Oban", `"completion_tokens":6`)
	contains(t, r.line("request"), "request retried", `"retry_tokens":3`, `"schema_mismatch":1`)
	r.post(rewrite.Chat, chatWhole).want(t, 200, "Wick")
	for series, want := range map[string]float64{
		`checked_calls_total{result="valid",route="default"}`:           1,
		`checked_calls_total{result="schema_mismatch",route="default"}`: 2,
		`retries_total{reason="invalid_call",route="default"}`:          2,
		`retry_tokens_total{route="default"}`:                           6,
	} {
		equal(t, series, r.metric(series), want)
	}
	r.failed()
}
