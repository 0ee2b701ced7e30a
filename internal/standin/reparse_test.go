package standin_test

import (
	"encoding/json"
	"net/http/httptest"
	"testing"

	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/internal/standin"
)

// TestReparseOnEveryServer follows docs/servers: no tool parser, and toolmend in reparse.
func TestReparseOnEveryServer(t *testing.T) {
	turn := calls(week)
	for _, kind := range kinds {
		for _, format := range standin.Formats {
			upstream := httptest.NewServer(standin.New(standin.Options{
				Kind: kind, Format: format, Reply: standin.Say(turn), ReasoningParser: true, TokensPerStep: 3,
			}))
			client, stop := connect(t, upstream.URL, "reparse")
			for _, choice := range []string{`"auto"`, `"required"`, `{"type":"function","function":{"name":"tides"}}`} {
				for _, stream := range []bool{false, true} {
					r := naive.Request{Model: format.Model, Stream: stream, Tools: json.RawMessage(tools), ToolChoice: json.RawMessage(choice)}
					if got, err := client.Chat(t.Context(), r); err != nil || !got.Same(turn.Assembled()) || got.Finish != "tool_calls" {
						t.Errorf("%s, %s, %s, stream %t: got %+v, %v", kind, format.ID, choice, stream, got, err)
					}
				}
			}
			stop()
			upstream.Close()
		}
	}
}
