// Package config turns TOOLMEND_ environment variables into validated values.
//
// The tags of [Config] and [Route] are the only list of settings: parsing, checking and the help text
// all read them (setting.go). [Load] gathers variables from the environment and the env file (vars.go,
// envfile.go), and family files from their folder (formats.go), and decodes them (load.go); [Watch] does so again
// whenever a file changes.
package config

import (
	"time"

	"github.com/toolmend/toolmend/parsers"
)

// Config is every setting. It is not changed once loaded.
type Config struct {
	Listen          string        `env:"LISTEN" envDefault:":8080" form:"address" help:"where clients connect: host:port, :port or a port"`
	AdminListen     string        `env:"ADMIN_LISTEN" envDefault:":8081" form:"address" help:"where /healthz, /readyz, /metrics and /routes are served"`
	EnvFile         string        `env:"ENV_FILE" help:"a file of these variables, which win over the environment; settings of requests, routes and LOG_LEVEL are reloaded when it changes"`
	Formats         string        `env:"FORMATS" reload:"true" help:"a folder of family files, which add to the built-in ones or replace them; reloaded when it changes"`
	LogLevel        string        `env:"LOG_LEVEL" envDefault:"info" choices:"debug info warn error" reload:"true" help:"the least severe level that is logged"`
	LogFormat       string        `env:"LOG_FORMAT" envDefault:"json" choices:"json console" help:"how log lines are written"`
	AccessLog       bool          `env:"ACCESS_LOG" envDefault:"false" help:"log a line at the level info for every request, healthy ones too"`
	Pprof           bool          `env:"PPROF" envDefault:"false" help:"serve /debug/pprof/ on the admin port"`
	ReadyPath       string        `env:"READY_PATH" form:"path" help:"if set, /readyz also asks the top-level upstream for this path"`
	ConnectTimeout  time.Duration `env:"CONNECT_TIMEOUT" envDefault:"5s" form:"positive" help:"longest wait for a connection to the upstream"`
	ClientTimeout   time.Duration `env:"CLIENT_TIMEOUT" envDefault:"1m" form:"positive" help:"longest that a client may stall while sending or receiving"`
	DrainDelay      time.Duration `env:"DRAIN_DELAY" envDefault:"2s" help:"how long new requests are still accepted after SIGTERM"`
	DrainTimeout    time.Duration `env:"DRAIN_TIMEOUT" envDefault:"25s" help:"how long open requests may then take to finish"`
	MaxRequests     int           `env:"MAX_REQUESTS" envDefault:"10000" form:"positive" help:"most requests open at once"`
	MaxRequestBytes Bytes         `env:"MAX_REQUEST_BYTES" envDefault:"64MiB" form:"positive" help:"largest request body that toolmend reads"`
	MaxHeaderBytes  Bytes         `env:"MAX_HEADER_BYTES" envDefault:"64KiB" form:"positive" help:"largest block of headers"`
	MaxEventBytes   Bytes         `env:"MAX_EVENT_BYTES" envDefault:"16MiB" form:"positive" help:"largest event in an upstream's stream"`
	MaxCallBytes    Bytes         `env:"MAX_CALL_BYTES" envDefault:"16MiB" form:"positive" help:"largest tool call that is held"`
	MemoryBudget    Bytes         `env:"MEMORY_BUDGET" envDefault:"auto" help:"bytes for all that clients make toolmend hold; auto (0) is half the container's memory limit"`
	CaptureDir      string        `env:"CAPTURE_DIR" help:"if set, repaired and failed requests are saved in this folder, prompts included"`
	CaptureMaxBytes Bytes         `env:"CAPTURE_MAX_BYTES" envDefault:"100MiB" form:"positive" help:"most bytes kept in CAPTURE_DIR"`
	Store           Store         `env:"STORE" envDefault:"memory" help:"where translated Responses are stored: memory, none, or a redis:// or rediss:// URL"`
	StoreTTL        time.Duration `env:"STORE_TTL" envDefault:"720h" form:"positive" help:"how long a response stays stored"`
	StoreMaxBytes   Bytes         `env:"STORE_MAX_BYTES" envDefault:"128MiB" form:"positive" help:"most memory for stored responses, within a quarter of MEMORY_BUDGET"`

	// Routes are tried in order. The last is the top-level settings, and matches everything.
	Routes []*Route

	digest digest  // of what EnvFile and Formats held
	asked  *Config // after a reload: the settings as written, of which only some took effect
}

// A Route is the settings for the requests that it matches.
type Route struct {
	Name string // its number, or "default"
	// Catalog has the families of Config.Formats and the built-in ones, for Parser and for detection. nil is a valid one.
	Catalog *parsers.Catalog

	Path  string `env:"PATH" form:"pathGlob" selects:"true" help:"a glob for the request's path"`
	Model string `env:"MODEL" selects:"true" help:"a glob for the request's model, in any case"`

	Upstream       Upstream       `env:"UPSTREAM" envDefault:"http://127.0.0.1:8000" help:"the server: http://host:port, https://host or unix:///path"`
	Mode           Mode           `env:"MODE" envDefault:"auto" choices:"auto off observe repair buffer reparse" help:"what is done to the traffic"`
	Parser         string         `env:"PARSER" envDefault:"auto" form:"parser" help:"the model's output format: auto, none, or a name from \"toolmend parsers\""`
	Server         Server         `env:"SERVER" envDefault:"auto" choices:"auto trtllm vllm sglang llamacpp generic" help:"the kind of upstream; auto asks its /v1/models"`
	SplitReasoning bool           `env:"SPLIT_REASONING" envDefault:"false" help:"true if the server runs no reasoning parser, so that output may begin inside reasoning"`
	Thinking       Thinking       `env:"THINKING" envDefault:"auto" choices:"auto on off" help:"whether the server thinks when a request has no switch; for SPLIT_REASONING, and not sent upstream"`
	ReasoningField ReasoningField `env:"REASONING_FIELD" envDefault:"keep" choices:"keep reasoning reasoning_content both" help:"the field in which chat clients get reasoning; keep is the server's, or else reasoning_content"`
	Arguments      Arguments      `env:"ARGUMENTS" envDefault:"auto" choices:"auto live whole" help:"when a call goes out: once it can no longer be asked again, as it comes, or once it is complete"`
	Retries        int            `env:"RETRIES" envDefault:"1" help:"further generations allowed for one request"`
	MarkerBan      MarkerBan      `env:"MARKER_BAN" envDefault:"auto" choices:"auto always never" help:"when structured output on vLLM bans the call opener; auto does from the first failure on"`
	Translate      Translate      `env:"TRANSLATE" envDefault:"auto" help:"APIs served through the upstream's chat endpoint: auto, none, messages, responses, or both with a comma"`
	KeepAlive      time.Duration  `env:"KEEPALIVE" envDefault:"15s" form:"switchable" help:"longest silence toward a streaming client; 0 is off"`
	IdleTimeout    time.Duration  `env:"IDLE_TIMEOUT" envDefault:"10m" form:"switchable" help:"longest silence from the upstream while a client's stream waits; 0 is off"`
	Recipe         Recipe         `env:"RECIPE" envDefault:"auto" choices:"auto off token_ids input_ids tool_choice_none apply_template named_choice responses" help:"how raw text is got past the server's parser"`
	Hold           time.Duration  `env:"HOLD" envDefault:"5s" form:"switchable" help:"longest that ARGUMENTS=auto holds calls, from the start of a turn's first"`
	InvalidCalls   InvalidCalls   `env:"INVALID_CALLS" envDefault:"pass" choices:"pass error" help:"what becomes of a readable call that stays invalid"`
	Grammar        Grammar        `env:"GRAMMAR" envDefault:"auto" choices:"auto always never" help:"when the server enforces a grammar; auto is for strict tools, forced choices and asking again"`
	Defaults       Fields         `env:"DEFAULTS" help:"a JSON object of chat fields, over which the request is merged"`
	Overrides      Fields         `env:"OVERRIDES" help:"a JSON object of chat fields, which is merged over the request; null removes a field"`
	UpstreamModel  string         `env:"UPSTREAM_MODEL" help:"if set, the model's name toward the upstream"`
}
