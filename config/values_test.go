package config

import (
	"reflect"
	"testing"
	"time"

	"github.com/toolmend/toolmend/parsers"
)

func TestSpellingsMeanTheSame(t *testing.T) {
	for clean, spellings := range map[string][]string{
		"MODE=off":                          {"MODE= OFF\n", "mode=Off", "MODE=false"},
		"SERVER=llamacpp":                   {"SERVER=llama.cpp", "SERVER=Llama-Cpp"},
		"SERVER=trtllm":                     {"SERVER=TensorRT-LLM", "SERVER=TRT_LLM"},
		"PARSER=none":                       {"PARSER=None"},
		"REASONING_FIELD=reasoning_content": {"REASONING_FIELD=reasoning-content"},
		"LOG_LEVEL=warn":                    {"LOG_LEVEL=WARNING"},
		"PPROF=true":                        {"PPROF=Yes", "PPROF=1", "PPROF=on"},
		"LISTEN=:9000":                      {"LISTEN=9000"},
		"MAX_REQUESTS=1000000":              {"MAX_REQUESTS=1e+06"},
		"MEMORY_BUDGET=0":                   {"MEMORY_BUDGET=Auto"},
		"KEEPALIVE=0":                       {"KEEPALIVE=0s", "KEEPALIVE=OFF"},
		"IDLE_TIMEOUT=90s":                  {"IDLE_TIMEOUT=1.5M", "IDLE_TIMEOUT=1 min 30 seconds"},
		"TRANSLATE=messages,responses":      {"TRANSLATE=Responses, Messages,", "TRANSLATE=both"},
	} {
		for _, spelling := range spellings {
			if !reflect.DeepEqual(mustLoad(t, spelling), mustLoad(t, clean)) {
				t.Errorf("%q differs from %q", spelling, clean)
			}
		}
	}
	if got := mustLoad(t, "IDLE_TIMEOUT=90s").Routes[0].IdleTimeout; got != 90*time.Second {
		t.Errorf("90s is %v", got)
	}
}

func TestEveryChoiceHasItsConstant(t *testing.T) {
	constants := map[string]any{
		"MODE":            []Mode{ModeAuto, ModeOff, ModeObserve, ModeRepair, ModeBuffer, ModeReparse},
		"SERVER":          []Server{ServerAuto, ServerTRTLLM, ServerVLLM, ServerSGLang, ServerLlamaCpp, ServerGeneric},
		"THINKING":        []Thinking{ThinkingAuto, ThinkingOn, ThinkingOff},
		"REASONING_FIELD": []ReasoningField{FieldKeep, FieldReasoning, FieldReasoningContent, FieldBoth},
		"ARGUMENTS":       []Arguments{ArgumentsAuto, ArgumentsLive, ArgumentsWhole},
		"RECIPE":          []Recipe{RecipeAuto, RecipeOff, RecipeTokenIDs, RecipeInputIDs, RecipeToolChoiceNone, RecipeApplyTemplate, RecipeNamedChoice, RecipeResponses},
		"INVALID_CALLS":   []InvalidCalls{InvalidPass, InvalidError},
		"GRAMMAR":         []Grammar{GrammarAuto, GrammarAlways, GrammarNever},
		"MARKER_BAN":      []MarkerBan{BanAuto, BanAlways, BanNever},
	}
	for _, s := range routeSettings {
		for i, choice := range s.choices {
			got := fieldOf(mustLoad(t, s.name+"="+choice).Routes[0], s)
			if want := reflect.ValueOf(constants[s.name]).Index(i); !got.Equal(want) {
				t.Errorf("%s=%s gives %v, want %v", s.name, choice, got, want)
			}
		}
	}
}

func TestParserIsStoredAsItsFamily(t *testing.T) {
	if len(parsers.Families()) == 0 {
		t.Fatal("no families")
	}
	for _, family := range parsers.Families() {
		for _, name := range append([]string{family.ID()}, family.Aliases()...) {
			if got, want := mustLoad(t, "PARSER="+name).Routes[0].Parser, parsers.Lookup(name).ID(); got != want {
				t.Errorf("PARSER=%s gives %q, want %q", name, got, want)
			}
		}
	}
	_, err := Load(environ("PARSER=qwen33"))
	wantError(t, err, "deepseek_v3, ", "did you mean qwen3?")
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]Bytes{
		"0": 0, "512": 512, "512B": 512, "64Ki": 64 << 10, "64k": 64e3, "64 MiB": 64 << 20, "64mi": 64 << 20,
		"64M": 64e6, "64mb": 64e6, "1.5Gi": 3 << 29, "2G": 2e9, "1Ti": 1 << 40, "129e6": 129e6, "1.048576e+06": 1 << 20,
	} {
		var got Bytes
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestUpstreams(t *testing.T) {
	socket := Upstream{Network: "unix", Address: "/run/a@b.sock", Host: "localhost"}
	for text, want := range map[string]Upstream{
		"http://vllm:8000/":        {"tcp", "vllm:8000", "vllm:8000", false, ""},
		"HTTP://VLLM:8000/v1/":     {"tcp", "vllm:8000", "vllm:8000", false, ""},
		"vllm:8000/v1":             {"tcp", "vllm:8000", "vllm:8000", false, ""},
		"unix:8000":                {"tcp", "unix:8000", "unix:8000", false, ""},
		":8000":                    {"tcp", "127.0.0.1:8000", "127.0.0.1:8000", false, ""},
		"[::1]:80":                 {"tcp", "[::1]:80", "[::1]", false, ""},
		"https://llm.example":      {"tcp", "llm.example:443", "llm.example", true, ""},
		"https://llm.example:80":   {"tcp", "llm.example:80", "llm.example:80", true, ""},
		"http://h/team/a%2Fb/v1":   {"tcp", "h:80", "h", false, "/team/a%2Fb"},
		"http://h/v1/models/dev1/": {"tcp", "h:80", "h", false, "/v1/models/dev1"},
		"unix:///run/a@b.sock":     socket,
		"unix:/run/a@b.sock":       socket,
	} {
		var got Upstream
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q is %#v, %v; want %#v", text, got, err, want)
		}
	}
	for _, text := range []string{"vllm", "8000", "http://", "http:/h:1", "h:0", "h:65536", "h:http", "a:1,b:2", "unix://run/a", "unix:///", "ws://h"} {
		if got := new(Upstream); got.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was taken as %#v", text, *got)
		}
	}
}

func FuzzUpstreamSurvivesPrinting(f *testing.F) {
	for _, seed := range []string{"http://a:1/b/v1", "[::1]:80", "unix:/a", "https://a/%2F", "a:1/v1/v1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Upstream
		if first.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := second.UnmarshalText([]byte(first.String())); err != nil || first != second {
			t.Errorf("%q is %#v, whose URL is %#v, %v", text, first, second, err)
		}
	})
}

func FuzzValuesAreUsableOrRefused(f *testing.F) {
	for _, seed := range []string{"1.5Gi", "1e9", "-1", "10 min", "messages,", "[::]:1", "0.0001k"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for _, s := range processSettings {
			c, err := varsOf(environ(s.name + "=" + value)).load()
			if err != nil {
				continue
			}
			if field := fieldOf(c, s); field.CanInt() && (field.Int() < 0 || field.Int() == 0 && s.form == "positive") {
				t.Errorf("%s=%q gives %v", s.name, value, field)
			}
		}
	})
}
