package doctor

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
)

// An agent is a coding agent's configuration.
type agent struct {
	Name   string `json:"name"`
	File   string `json:"file,omitempty"` // none for lines of shell
	Config string `json:"config"`
}

// agents are the configurations of docs/agents.md, which the real agents are tested with.
var agents = []agent{
	{"Claude Code", "", `export ANTHROPIC_BASE_URL={url} ANTHROPIC_AUTH_TOKEN=unused
export ANTHROPIC_DEFAULT_OPUS_MODEL={word} ANTHROPIC_DEFAULT_SONNET_MODEL={word} ANTHROPIC_DEFAULT_HAIKU_MODEL={word}
export CLAUDE_CODE_DISABLE_1M_CONTEXT=1 CLAUDE_CODE_MAX_CONTEXT_TOKENS={window} CLAUDE_CODE_MAX_OUTPUT_TOKENS={output}
`},
	{"Codex", "~/.codex/config.toml", `model = "{model}"
model_context_window = {window}
model_provider = "toolmend"

[model_providers.toolmend]
name = "toolmend"
base_url = "{url}/v1"
wire_api = "responses"
# env_key = "MY_SERVER_KEY"   # the variable that holds the server's key, if it has one
`},
	{"opencode", "~/.config/opencode/opencode.json", `{
  "model": "toolmend/{model}",
  "provider": {"toolmend": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": "{url}/v1", "apiKey": "unused"},
    "models": {"{model}": {
      "limit": {"context": {window}, "output": {output}}
    }}
  }}
}
`},
	{"Qwen Code", "~/.qwen/settings.json", `{
  "env": {"OPENAI_BASE_URL": "{url}/v1", "OPENAI_API_KEY": "unused"},
  "security": {"auth": {"selectedType": "openai"}},
  "model": {
    "generationConfig": {"contextWindowSize": {window}, "samplingParams": {"max_tokens": {output}}},
    "name": "{model}"
  }
}
`},
}

const (
	assumedWindow = 32768 // if the server states none
	maxOutput     = 32000 // what the agents ask for by themselves
)

// configure fills in every agent's configuration. An agent keeps its output limit free in the window, so that is
// an eighth of it.
func configure(url, model string, window int) []agent {
	quoted := jsonx.AppendString(nil, model) // TOML has the same escapes
	values := strings.NewReplacer("{url}", url, "{model}", string(quoted[1:len(quoted)-1]), "{word}", shellWord(model),
		"{window}", strconv.Itoa(window), "{output}", strconv.Itoa(min(window/8, maxOutput)))
	configured := make([]agent, len(agents))
	for i, a := range agents {
		configured[i] = agent{a.Name, a.File, values.Replace(a.Config)}
	}
	return configured
}

func shellWord(s string) string {
	if regexp.MustCompile(`^[\w./:@+-]+$`).MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
