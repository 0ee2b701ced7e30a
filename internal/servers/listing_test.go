package servers

import (
	"testing"

	"github.com/toolmend/toolmend/config"
)

func TestEachModelHasItsOwnServer(t *testing.T) {
	mixed := Read([]byte(`{"data":[{"id":"a","owned_by":"vllm"},{"id":"b","owned_by":"TensorRT_LLM"},
		{"id":"c","owned_by":"vllm-frontend-rs"},{"id":"d","owned_by":"someone"}]}`))
	single := Read([]byte(`{"data":[{"id":"a","owned_by":"sglang"},{"id":"adapter","owned_by":"sglang"}]}`))
	for _, c := range []struct {
		listing *Listing
		model   string
		want    config.Server
	}{
		{mixed, "a", config.ServerVLLM},
		{mixed, "b", config.ServerTRTLLM},
		{mixed, "c", config.ServerVLLM},
		{mixed, "d", config.ServerGeneric},
		{mixed, "unlisted", config.ServerGeneric},
		{single, "unlisted", config.ServerSGLang},
		{Read([]byte(`{"data":[]}`)), "a", config.ServerGeneric},
		{nil, "a", config.ServerGeneric},
	} {
		if got := c.listing.Server(c.model).Kind; got != c.want {
			t.Errorf("%s: got %s, want %s", c.model, got, c.want)
		}
	}
}

func TestAnAdapterIsAskedAboutAsItsBase(t *testing.T) {
	l := Read([]byte(`{"data":[{"id":"base"},{"id":"sql","parent":"base"},{"id":"base:8b"}]}`))
	for model, want := range map[string]string{"sql": "base", "base:sql": "base", "base:8b": "base:8b", "other": ""} {
		if got := l.Base(model).ID; got != want {
			t.Errorf("%s: got %q, want %q", model, got, want)
		}
	}
}
