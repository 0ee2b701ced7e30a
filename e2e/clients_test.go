//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

// What every client asks, offers and answers.
const (
	apiKey      = "e2e-key"
	prompt      = "What is the weather?"
	toolResult  = "Sunny, 21 °C"
	weatherTool = `{"name":"get_weather","description":"A forecast","parameters":{"type":"object",` +
		`"properties":{"city":{"type":"string","enum":["Tromsø","Rome"]},"days":{"type":"integer"}},"required":["city"]}}`
)

// An sdk is a real client library, driven by one of the scripts in clients/.
type sdk struct {
	language string // python or node
	api      string // chat, messages, responses, or ai for chat through the AI SDK
}

var (
	pythonChat     = sdk{"python", "chat"}
	chatSDKs       = []sdk{pythonChat, {"node", "chat"}, {"node", "ai"}}
	translatedSDKs = []sdk{{"python", "messages"}, {"node", "messages"}, {"python", "responses"}, {"node", "responses"}}
)

// finish is the API's word for a turn that ended well.
func (s sdk) finish(withCalls bool) string {
	switch {
	case s.api == "responses":
		return "completed"
	case s.api == "messages" && withCalls:
		return "tool_use"
	case s.api == "messages":
		return "end_turn"
	case withCalls:
		return "tool_calls"
	}
	return "stop"
}

// A job is a conversation for a client to hold. After each turn it answers the calls with toolResult.
type job struct {
	URL   string          `json:"url"`
	Model string          `json:"model"` // "" is a name that suggests no family
	Turns int             `json:"turns"` // 0 is 1
	Extra json.RawMessage `json:"extra"` // further members of the request
	Cue   string          `json:"-"`     // selects a scripted server's answers; it follows the prompt
}

// An outcome is what the library gave the application.
type outcome struct {
	Turns []turn
	Error string // the class and the message of what it raised
}

type turn struct {
	Reasoning, Text, Finish string
	Calls                   []call
}

type call struct{ ID, Name, Arguments string }

// A client is a library in one mode.
type client struct {
	sdk
	stream bool
	script *script
}

// eachClient runs a subtest for each library, streamed and not.
func eachClient(t *testing.T, sdks []sdk, test func(*testing.T, client)) {
	t.Helper()
	for _, s := range sdks {
		for _, stream := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s/%s/stream=%v", s.language, s.api, stream), func(t *testing.T) { test(t, newClient(t, s, stream)) })
		}
	}
}

// A script is a running clients/client.py or client.js.
type script struct {
	jobs     *json.Encoder
	outcomes *json.Decoder
}

// scripts are shared by all tests, since the SDKs take seconds to load. They end with their stdin, when the tests do.
var scripts = map[string]*script{}

func newClient(t *testing.T, s sdk, stream bool) client {
	t.Helper()
	if scripts[s.language] == nil {
		cmd := exec.Command(tool(t, "clients", s.language), map[string]string{"python": "clients/client.py", "node": "clients/client.js"}[s.language])
		cmd.Env = []string{"PYTHONUTF8=1", "PYTHONWARNINGS=ignore"} // none of the user's keys or proxies
		// Given the file itself, Node would make it non-blocking, and the tests would lose output.
		cmd.Stderr = io.MultiWriter(os.Stderr)
		stdin, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		stdout, err := cmd.StdoutPipe()
		if err = cmp.Or(err, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		scripts[s.language] = &script{json.NewEncoder(stdin), json.NewDecoder(stdout)}
	}
	return client{s, stream, scripts[s.language]}
}

func (c client) run(t *testing.T, j job) (got outcome) {
	t.Helper()
	j.Model, j.Turns = cmp.Or(j.Model, "tiny"), max(j.Turns, 1)
	err := c.script.jobs.Encode(struct {
		job
		API    string          `json:"api"`
		Stream bool            `json:"stream"`
		Key    string          `json:"key"`
		Prompt string          `json:"prompt"`
		Tool   json.RawMessage `json:"tool"`
		Result string          `json:"result"`
	}{j, c.api, c.stream, apiKey, prompt + j.Cue, json.RawMessage(weatherTool), toolResult})
	if err == nil {
		err = c.script.outcomes.Decode(&got)
	}
	if err != nil {
		t.Fatalf("the %s client has ended: %v", c.language, err)
	}
	return got
}

// want checks that the client got these turns, each ended well, and an id of its own for every call.
// The families differ in the blanks around text, so those do not count.
func (c client) want(t *testing.T, got outcome, want ...turn) {
	t.Helper()
	if got.Error != "" || len(got.Turns) != len(want) {
		t.Fatalf("got %+v, want %d turns", got, len(want))
	}
	ids := map[string]bool{"": true}
	for i, g := range got.Turns {
		for _, made := range g.Calls {
			if ids[made.ID] {
				t.Errorf("the call id %q is empty or repeated", made.ID)
			}
			ids[made.ID] = true
		}
		w := want[i]
		w.Finish = c.finish(len(w.Calls) > 0)
		g.Reasoning, g.Text = strings.TrimSpace(g.Reasoning), strings.TrimSpace(g.Text)
		if g, w := g.normal(), w.normal(); !reflect.DeepEqual(g, w) {
			t.Errorf("turn %d:\n got %+v\nwant %+v", i+1, g, w)
		}
	}
}

// normal leaves out what differs between two right answers: the ids, and the spelling of the arguments' JSON.
func (tn turn) normal() turn {
	var calls []call
	for _, c := range tn.Calls {
		calls = append(calls, call{Name: c.Name, Arguments: normalJSON(c.Arguments)})
	}
	tn.Calls = calls
	return tn
}

// normalJSON sorts keys and drops blanks and needless escapes. It returns invalid JSON as it is.
func normalJSON(text string) string {
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	normal, _ := json.Marshal(value) // what has been read can be written
	return string(normal)
}

// The conversation that the models in these tests hold.
var (
	tromso = call{Name: "get_weather", Arguments: `{"city": "Tromsø", "days": 3}`}
	rome   = call{Name: "get_weather", Arguments: `{"city": "Rome"}`}
	asks   = turn{Reasoning: "Two cities.", Text: "Checking.", Calls: []call{tromso, rome}}
	tells  = turn{Reasoning: "Both fine.", Text: "It is sunny."}
)
