package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// environ puts the prefix before each NAME=value.
func environ(settings ...string) []string {
	all := []string{"PATH=/bin", "MODE=of another program"}
	for _, s := range settings {
		all = append(all, prefix+s)
	}
	return all
}

func mustLoad(t testing.TB, settings ...string) *Config {
	t.Helper()
	c, err := Load(environ(settings...))
	if err != nil {
		t.Fatalf("Load(%q): %v", settings, err)
	}
	return c
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v lacks %q", err, part)
		}
	}
}

func TestDefaults(t *testing.T) {
	want := &Config{
		Listen: ":8080", AdminListen: ":8081", LogLevel: "info", LogFormat: "json",
		ConnectTimeout: 5 * time.Second, ClientTimeout: time.Minute,
		DrainDelay: 2 * time.Second, DrainTimeout: 25 * time.Second,
		MaxRequests: 10000, MaxRequestBytes: 64 << 20, MaxHeaderBytes: 64 << 10,
		MaxEventBytes: 16 << 20, MaxCallBytes: 16 << 20, CaptureMaxBytes: 100 << 20,
		Store: Store{Memory: true}, StoreTTL: 720 * time.Hour, StoreMaxBytes: 128 << 20,
		Routes: []*Route{{
			Name:     "default",
			Upstream: Upstream{Network: "tcp", Address: "127.0.0.1:8000", Host: "127.0.0.1:8000"},
			Mode:     ModeAuto, Parser: ParserAuto, Server: ServerAuto, Thinking: ThinkingAuto,
			ReasoningField: FieldKeep, Arguments: ArgumentsAuto, Retries: 1, MarkerBan: BanAuto,
			Recipe: RecipeAuto, Hold: 5 * time.Second, InvalidCalls: InvalidPass, Grammar: GrammarAuto,
			Translate: Translate{Auto: true}, KeepAlive: 15 * time.Second, IdleTimeout: 10 * time.Minute,
		}},
	}
	t.Setenv(prefix+"MODE", "off") // only the argument counts
	if got := mustLoad(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %+v", got, got.Routes[0])
	}
	if got := mustLoad(t, "MODE=", "LISTEN= ", "ROUTE_0_MODE=", "ENV_FILE="); !reflect.DeepEqual(got, want) {
		t.Errorf("with empty values, got %+v, %+v", got, got.Routes[0])
	}
}

func TestRoutesInheritAndOverride(t *testing.T) {
	c := mustLoad(t, "MODE=observe", "RETRIES=3", "SPLIT_REASONING=true", "TRANSLATE=messages",
		"ROUTE_0_MODEL=a*", "ROUTE_0_RETRIES=0", "ROUTE_0_SPLIT_REASONING=false", "ROUTE_0_TRANSLATE=responses",
		"ROUTE_1_PATH=/b", "ROUTE_1_MODE=auto", "ROUTE_1_KEEPALIVE=0")
	first, second := *c.Routes[2], *c.Routes[2]
	first.Name, first.Model, first.Retries, first.SplitReasoning, first.Translate = "0", "a*", 0, false, Translate{Responses: true}
	second.Name, second.Path, second.Mode, second.KeepAlive = "1", "/b", ModeAuto, 0
	if *c.Routes[0] != first || *c.Routes[1] != second || first.Mode != ModeObserve || second.Retries != 3 {
		t.Errorf("got %+v and %+v", c.Routes[0], c.Routes[1])
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for setting, parts := range map[string][]string{
		"MODE=fix":                    {`"fix"`, "auto, off, observe, repair, buffer, reparse"},
		"MODE=obsreve":                {"did you mean observe?"},
		"PARSER=qwen33":               {`"qwen33"`, "auto, none"},
		"PARSRE=qwen3":                {"did you mean TOOLMEND_PARSER?", "LISTEN, ADMIN_LISTEN"},
		"PARSRE=":                     {"not a setting"},
		"PORT=8080":                   {"not a setting"},
		"MODEL=qwen*":                 {"TOOLMEND_ROUTE_0_MODEL"},
		"UPSTREAM=ftp://127.0.0.1":    {"ftp://127.0.0.1", "unix:///path"},
		"KEEPALIVE=soon":              {`"soon"`, "15s"},
		"KEEPALIVE=15":                {"with its unit"},
		"DRAIN_DELAY=-1s":             {"duration"},
		"CONNECT_TIMEOUT=0":           {"more than 0"},
		"RECIPE=token_id":             {"did you mean token_ids?"},
		"DEFAULTS=[1]":                {"a JSON object"},
		"DEFAULTS={top_k: 1}":         {"a JSON object"},
		`OVERRIDES={"stream": false}`: {`"stream" is the client's`},
		"RETRIES=-1":                  {"whole number"},
		"RETRIES=NaN":                 {"whole number"},
		"MAX_REQUESTS=10.000":         {"without separators"},
		"MAX_REQUESTS=0":              {"more than 0"},
		"MAX_CALL_BYTES=lots":         {"64MiB"},
		"MAX_CALL_BYTES=1.5":          {"64MiB"},
		"MEMORY_BUDGET=1e30":          {"too large"},
		"PPROF=maybe":                 {"true or false"},
		"TRANSLATE=auto,messages":     {"none, messages, responses"},
		"TRANSLATE=,":                 {"none, messages, responses"},
		"LISTEN=http://x:80":          {"host:port"},
		"LISTEN=:70000":               {"host:port"},
		"UPSTREAM=localhost:8080":     {"own address", "TOOLMEND_LISTEN"},
		"LISTEN=127.0.0.1:8081":       {"TOOLMEND_ADMIN_LISTEN", "two ports"},
		"READY_PATH=health":           {"/health"},
		"ENV_FILE=testdata/absent":    {"no such file"},
		"ROUTE_1_MODE=off":            {"no route 0"},
		"ROUTE_0_MODE=off":            {"TOOLMEND_ROUTE_0_PATH or TOOLMEND_ROUTE_0_MODEL"},
		"ROUTE_0_PATH=v1/*":           {"begins with /"},
		"ROUTE_0_MODLE=a":             {"did you mean TOOLMEND_ROUTE_0_MODE"},
		"ROUTE_0_LISTEN=:1":           {"cannot differ by route"},
		"ROUTE_01_MODEL=a":            {"ROUTE_<n>_<name>"},
	} {
		name, _, _ := strings.Cut(setting, "=")
		_, err := Load(environ(setting))
		wantError(t, err, append(parts, prefix+name)...)
	}
}

func TestAllErrorsComeAtOnceAndOnce(t *testing.T) {
	_, err := Load(environ("MODE=fix", "COLOUR=red", "PPROF=2", "ROUTE_0_MODEL=a", "ROUTE_0_RETRIES=x"))
	wantError(t, err, "TOOLMEND_MODE", "TOOLMEND_COLOUR", "TOOLMEND_PPROF", "TOOLMEND_ROUTE_0_RETRIES")
	if lines := strings.Count(err.Error(), "\n") + 1; lines != 4 {
		t.Errorf("%d lines, want 4:\n%v", lines, err)
	}
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	for _, setting := range []string{
		"UPSTREAM=https://me:hunter2@host", "UPSTREAM=me:hunter2@host:80", "UPSTREAM=http://me:hun/ter2hunter2@host",
		"UPSTREAM=http://host?key=hunter2", "API_KEY=hunter2",
	} {
		if _, err := Load(environ(setting)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestServiceLinksAreIgnored(t *testing.T) {
	for _, service := range []string{"", "GATEWAY_", "ROUTE_0_", "PORT_"} {
		for _, link := range []string{
			"SERVICE_HOST=10.0.0.1", "SERVICE_PORT=80", "SERVICE_PORT_TOOLMEND_ADMIN=81", "PORT=tcp://10.0.0.1:80",
			"PORT=udp://[fd00::1]:53", "PORT_80_TCP=tcp://10.0.0.1:80", "PORT_80_TCP_PROTO=tcp",
			"PORT_53_UDP_PORT=53", "PORT_9_SCTP_ADDR=10.0.0.1",
		} {
			if got := mustLoad(t, service+link); !reflect.DeepEqual(got, mustLoad(t)) {
				t.Errorf("%s changed the settings", service+link)
			}
		}
	}
}
