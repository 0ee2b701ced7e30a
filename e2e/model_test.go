//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/e2e/internal/scripted"
)

// TestRealModelToolLoop has a real model call a tool and then tell its result. Which city it asks about is its own choice.
func TestRealModelToolLoop(t *testing.T) {
	var log strings.Builder
	server, err := scripted.Start("servers/serve.sh", &log, "model")
	if err != nil {
		t.Fatalf("%v: %s", err, &log)
	}
	t.Cleanup(server.Stop)
	model := server.Models["qwen3"]

	for name, settings := range map[string][]string{
		"auto":    nil,
		"reparse": {"TOOLMEND_MODE=reparse", "TOOLMEND_RECIPE=off", "TOOLMEND_PARSER=qwen3"},
	} {
		t.Run(name, func(t *testing.T) {
			j := job{URL: probedInFrontOf(t, model, settings...), Model: model.Name, Turns: 2, Extra: json.RawMessage(`{"temperature":0}`)}
			eachClient(t, []sdk{pythonChat, {"python", "messages"}, {"python", "responses"}}, func(t *testing.T, c client) {
				got := c.run(t, j)
				if len(got.Turns) != 2 || len(got.Turns[0].Calls) != 1 {
					t.Fatalf("got %+v, want a call and then an answer", got)
				}
				arguments, answer := got.Turns[0].Calls[0].Arguments, strings.TrimSpace(got.Turns[1].Text)
				if !gjson.Valid(arguments) || gjson.Get(arguments, "city").Str == "" || !strings.Contains(answer, toolResult) {
					t.Errorf("got the arguments %s and the answer %q, want a city and the tool's result", arguments, answer)
				}
				c.want(t, got, turn{Calls: []call{{Name: "get_weather", Arguments: arguments}}}, turn{Text: answer})
			})
		})
	}
}
