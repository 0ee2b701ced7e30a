package replay

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/tidwall/sjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/rewrite"
)

// The proxy wrote this file in version 1 of the format. It must replay for good, so it is never rewritten.
const firstCapture = "testdata/capture-v1.json"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(name string) string { return string(must(os.ReadFile(name))) }

func write(t testing.TB, content string) string {
	name := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// replay returns the output, and then the error if there is one.
func replay(environ []string, args ...string) string {
	var out strings.Builder
	c := Command(func() (*config.Config, error) { return config.Load(environ) })
	c.SetOut(&out)
	c.SetErr(io.Discard)
	c.SetArgs(append([]string{}, args...))
	if err := c.Execute(); err != nil {
		return out.String() + "Error: " + err.Error()
	}
	return out.String()
}

func inOrder(t *testing.T, output string, parts ...string) {
	t.Helper()
	rest, found := output, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Errorf("%q is missing, or out of order, in:\n%s", part, output)
			return
		}
	}
}

// edited returns a file with the first capture, given pairs of a path and its new JSON.
func edited(t *testing.T, pairs ...string) string {
	content := read(firstCapture)
	for i := 0; i < len(pairs); i += 2 {
		content = must(sjson.SetRaw(content, pairs[i], pairs[i+1]))
	}
	return write(t, content)
}

func TestVersion1CaptureReplays(t *testing.T) {
	inOrder(t, replay(nil, firstCapture), "Mode repair, family qwen3", "answer 1", "call       tide()", "answer 2",
		"After", `call       tide({"port": "Oban"})`, "finish     tool_calls", "Repairs: lost_arguments (1)\n")
	inOrder(t, replay(nil, "--raw", firstCapture), "data: {", "After", "data: {", "data: [DONE]")
}

func TestCapturesOfOtherKinds(t *testing.T) {
	first := must(sjson.Delete(read(firstCapture), "generations.1"))
	inOrder(t, replay(nil, write(t, first)), "After", "error", "Failure: lost_arguments", "send the request again")
	inOrder(t, replay(nil, edited(t, "generations.0.settings.mode", `"observe"`)), "Mode repair", "After", "Oban")
	inOrder(t, replay(nil, edited(t, "generations.0.body", `"data: {"`, "generations.0.cut", `"upstream_idle"`)), "Failure: upstream_idle")
	inOrder(t, replay(nil, edited(t, "generations.0.status", "500", "generations.0.streamed", "false", "generations.0.body", `"down"`)),
		"status 500", "After:\ndown", "Failure: upstream_error")
	inOrder(t, replay(nil, edited(t, "truncated", "true", "request", `"{\"messages\":[{"`)), "size limit", "Before", "After", "Repairs")
	inOrder(t, replay(nil, edited(t, "api", `"/v1/messages"`, "request",
		`"{\"model\":\"m\",\"max_tokens\":9,\"stream\":true,\"messages\":[{\"role\":\"user\",\"content\":\"Hi\"}],\"tools\":[{\"name\":\"tide\",\"input_schema\":{\"properties\":{\"port\":{}}}}]}"`)),
		"After", "event: message_start", "Oban", `"stop_reason":"tool_use"`)
}

func TestACaptureKeepsTheSettingsThatDecideOnACall(t *testing.T) {
	const tools = `TOOLMEND_DEFAULTS={"tools":[{"type":"function","function":{"name":"tide","parameters":{"required":["port"]}}}]}`
	captured := func(setting string, answers ...string) string {
		cfg := must(config.Load([]string{tools, setting}))
		record := capture.Record{Version: capture.Version, API: rewrite.Chat, Request: []byte(`{"stream":true}`)}
		for i, arguments := range answers {
			record.BeginGeneration(rewrite.Plan{Route: cfg.Routes[0], Mode: config.ModeRepair, Server: config.ServerGeneric}, 200, true)
			record.Generations[i].Body = fmt.Appendf(nil, `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":`+
				`{"name":"tide","arguments":%q}}]},"finish_reason":"tool_calls"}]}`+"\n\ndata: [DONE]\n\n", arguments)
		}
		return write(t, string(must(json.Marshal(record))))
	}
	const bad, good = `{"x":1}`, `{"port":"Oban"}`
	inOrder(t, replay(nil, captured("TOOLMEND_HOLD=5s", bad, good)), "answer 2", "After", "tide("+good, "invalid_call (1)")
	inOrder(t, replay(nil, captured("TOOLMEND_INVALID_CALLS=error", bad, bad)), "After", "Failure: invalid_call")
}

func toUTF16(text string) string {
	return string(must(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+text)))))
}

var spellings = map[string]func(string) string{
	"CRLF":       strings.NewReplacer("\n", "\r\n").Replace,
	"CR":         strings.NewReplacer("\n", "\r").Replace,
	"BOM":        func(s string) string { return "\uFEFF" + s },
	"PowerShell": func(s string) string { return toUTF16(strings.ReplaceAll(s, "\n", "\r\n")) },
	"trimmed":    strings.TrimSpace,
	"indented":   func(s string) string { return "\n    " + strings.ReplaceAll(s, "\n", "\n    ") },
	"fenced":     func(s string) string { return "```json\n" + s + "```\n" },
}

func TestCapturesAsPeopleSaveThem(t *testing.T) {
	want := replay(nil, firstCapture)
	for name, respell := range spellings {
		if got := replay(nil, write(t, respell(read(firstCapture)))); got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestStreamsAsPeopleSaveThem(t *testing.T) {
	stream, want := read("testdata/leaked.sse"), replay(nil, "testdata/leaked.sse")
	inOrder(t, want, "Mode reparse, family qwen3", "<tool_call>", "After", `"Voilà. "`, `tide({"port": "Tromsø", "days": "2"})`, "markup_in_content (1)")
	files := map[string]string{
		"curl -i":        "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\ncontent-type: text/event-stream\r\n\r\n" + stream,
		"no blank lines": strings.ReplaceAll(stream, "\n\n", "\n"),
		"no space":       strings.ReplaceAll(stream, "data: ", "data:"),
		"JSON lines":     strings.NewReplacer("data: ", "", "\n\n", "\n").Replace(stream),
		"with a prompt":  "$ curl -N localhost:8000/v1/chat/completions -d @request.json\n" + stream + "$ ",
	}
	for name, respell := range spellings {
		files[name] = respell(stream)
	}
	for name, content := range files {
		if got := replay(nil, write(t, content)); got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestSavedWholeAnswer(t *testing.T) {
	const answer = "{\n  \"model\": \"qwen3\",\n  \"choices\": [\n    {\"message\": {\"tool_calls\": [], \"content\": \"<tool_call>{\\\"name\\\": \\\"tide\\\", \\\"arguments\\\": {\\\"days\\\": \\\"2\\\"}}</tool_call>\"}, \"finish_reason\": \"stop\"}\n  ]\n}\n"
	inOrder(t, replay(nil, write(t, answer), "--request", "testdata/request.json"), "After:\n", `tide({"days": 2})`, "typed_values")
	inOrder(t, replay(nil, write(t, answer), "--request", "testdata/request.json", "--raw"), "After:\n{", `"name":"tide"`, `\"days\": 2`)
}

func TestFlagsAndSettingsShapeASavedStream(t *testing.T) {
	inOrder(t, replay(nil, "testdata/leaked.sse", "--request", "testdata/request.json", "--mode", " Repair"), "Mode repair", "After", `"days": 2}`)
	inOrder(t, replay([]string{"TOOLMEND_PARSER=none"}, "testdata/leaked.sse"), "family none", "After", "<tool_call>", "Repairs: none")
	renamed := write(t, strings.ReplaceAll(read("testdata/leaked.sse"), "Qwen/Qwen3-32B", "house"))
	inOrder(t, replay(nil, renamed), "family none", "Repairs: none")
	inOrder(t, replay(nil, "--parser", "qwen3", renamed), "After", "call       tide(")
}

func TestParsedCallsMeanRepair(t *testing.T) {
	const calls = `{"tool_calls":[{"index":0,"id":"a","function":{"name":"tide","arguments":"{}"}}]},"finish_reason":"tool_calls"}]}`
	inOrder(t, replay(nil, write(t, `data: {"choices":[{"delta":`+calls)), "Mode repair", "After", "tide({})")
	inOrder(t, replay(nil, write(t, `{"choices":[{"message":`+calls)), "Mode repair", "After", "tide({})")
}

func TestCutStreamIsAFailure(t *testing.T) {
	cut, _, _ := strings.Cut(read("testdata/leaked.sse"), "\xb8")
	inOrder(t, replay(nil, write(t, cut)), "After", "error", "Failure: upstream_cut")
}

func TestMistakesAreNamed(t *testing.T) {
	for want, args := range map[string][]string{
		"takes one file":           nil,
		"replay takes one file":    {"a", "b"},
		"unknown flag: --fast":     {"a", "--fast"},
		`"qwen33" is no family`:    {"a", "--parser", "qwen33"},
		"neither repair nor":       {"a", "--mode", "off"},
		"testdata/missing":         {"testdata/missing"},
		"testdata/lost":            {"testdata/leaked.sse", "--request", "testdata/lost"},
		"leaked.sse: the request":  {firstCapture, "--request", "testdata/leaked.sse"},
		"neither a capture":        {write(t, "")},
		"nor a saved answer":       {"testdata/request.json"},
		"neither UTF-8 nor UTF-16": {write(t, strings.ReplaceAll(read("testdata/leaked.sse"), "à", "\xe0"))},
		"damaged":                  {write(t, read(firstCapture)[:400])},
		"failed with shutdown":     {edited(t, "generations", "null", "failure", `"shutdown"`)},
	} {
		inOrder(t, replay(nil, args...), "Error: ", want)
	}
}

func FuzzAnyFileGivesAResultOrAnError(f *testing.F) {
	f.Add(read(firstCapture))
	f.Add(read("testdata/leaked.sse"))
	f.Fuzz(func(t *testing.T, content string) {
		if output := replay(nil, write(t, content)); !strings.Contains(output, "\nRepairs: ") && !strings.Contains(output, "Error: ") {
			t.Errorf("got %q", output)
		}
	})
}
