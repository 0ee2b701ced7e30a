package rewrite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/parsers"
)

const testTools = `[
{"type":"function","function":{"name":"moor","parameters":{"type":"object","required":["quay"],"properties":{
	"quay":{"type":"string"},"nights":{"type":"integer"},"draught":{"type":"number"},"power":{"type":"boolean"},
	"crew":{"type":"array","items":{"$ref":"#/$defs/hand"}},"note":{"type":["string","null"]},"next":{"$ref":"#"}},
	"$defs":{"hand":{"type":"object","properties":{"name":{"type":"string"},"age":{"type":"integer"}}}}}}},
{"type":"function","function":{"name":"look","parameters":{"type":"object","properties":{"at":{"type":"string"}}}}},
{"type":"function","function":{"name":"ring"}}]`

// request returns a chat request with the test tools. A member in more replaces one that is there.
func request(streamed bool, more ...string) string {
	members := fmt.Sprintf(`"model":"m","messages":[{"role":"user","content":"Go."}],"stream":%t,"tools":%s`, streamed, testTools)
	if streamed {
		members += `,"stream_options":{"include_usage":true}`
	}
	return "{" + strings.Join(append([]string{members}, more...), ",") + "}"
}

// newPlan takes settings without their prefix. Automatic ones mean repair, a generic server and no family.
// Arguments are live unless a setting says otherwise.
func newPlan(t testing.TB, settings ...string) Plan {
	t.Helper()
	environ := []string{"TOOLMEND_ARGUMENTS=live"}
	for _, s := range settings {
		environ = append(environ, "TOOLMEND_"+s)
	}
	cfg, err := config.Load(environ)
	if err != nil {
		t.Fatal(err)
	}
	r := cfg.Routes[0]
	p := Plan{Config: cfg, Route: r, Mode: r.Mode, Server: r.Server, Family: parsers.Lookup(r.Parser), Ban: r.MarkerBan == config.BanAlways}
	if p.Mode == config.ModeAuto {
		p.Mode = config.ModeRepair
	}
	if p.Server == config.ServerAuto {
		p.Server = config.ServerGeneric
	}
	return p
}

// A rig is a session with what it has written.
type rig struct {
	*Session
	body, out []byte
	hurried   func() bool // says after each piece whether the time for held calls is up; may be nil
}

func newRig(t testing.TB, p Plan, api API, body string) *rig {
	t.Helper()
	r, f := ReadRequest(api, []byte(body))
	if f != nil {
		t.Fatal(f.Detail)
	}
	s, chatBody, f := NewSession(r, []byte(body), p)
	if f != nil {
		t.Fatal(f.err.Message)
	}
	return &rig{Session: s, body: chatBody}
}

func (r *rig) shaped() string {
	_, pieces := r.Shape(r.body)
	return string(bytes.Join(pieces, nil))
}

// write passes a piece in a buffer that is then spoilt, as the proxy's is.
func (r *rig) write(piece string) string {
	start, buffer := len(r.out), []byte(piece)
	r.out = r.Write(r.out, buffer)
	clear(buffer)
	if r.hurried != nil && r.hurried() {
		r.out = r.Tick(r.out, r.Due())
	}
	return string(r.out[start:])
}

// stream has the upstream send the pieces and end its body.
func (r *rig) stream(pieces ...string) *rig {
	r.Begin(200, true)
	for _, piece := range pieces {
		r.write(piece)
	}
	r.out = r.End(r.out, nil)
	return r
}

func (r *rig) answer(status int, body string) *rig {
	r.Begin(status, false)
	r.write(body)
	r.out = r.End(r.out, nil)
	return r
}

func (r *rig) repairs() string {
	return strings.Join(slices.Sorted(maps.Keys(maps.Collect(r.Repairs()))), " ")
}

const envelope = `"id":"chatcmpl-1","object":"chat.completion.chunk","created":7,"model":"m"`

func frame(members string) string { return "data: {" + envelope + "," + members + "}\n\n" }

func choice(members string) string { return frame(`"choices":[{"index":0,` + members + `}]`) }

func delta(members string) string { return choice(`"delta":{` + members + `},"finish_reason":null`) }

func quote(text string) string { return string(jsonx.AppendString(nil, text)) }

func text(s string) string { return delta(`"content":` + quote(s)) }

func thought(s string) string { return delta(`"reasoning_content":` + quote(s)) }

func finish(reason string) string { return choice(`"delta":{},"finish_reason":"` + reason + `"`) }

func usage(tokens int) string {
	return frame(fmt.Sprintf(`"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":%d,"total_tokens":%d}`, tokens, tokens+5))
}

const done = "data: [DONE]\n\n"

var role = delta(`"role":"assistant","content":""`)

// first is a call's first entry, and more a later one.
func first(index int, id, name, arguments string) string {
	return fmt.Sprintf(`{"index":%d,"id":%q,"type":"function","function":{"name":%s,"arguments":%s}}`, index, id, quote(name), quote(arguments))
}

func more(index int, arguments string) string {
	return fmt.Sprintf(`{"index":%d,"function":{"arguments":%s}}`, index, quote(arguments))
}

func entries(list ...string) string { return delta(`"tool_calls":[` + strings.Join(list, ",") + `]`) }

func completion(message, reason string) string {
	return `{"id":"chatcmpl-2","object":"chat.completion","created":7,"model":"m","choices":[{"index":0,"message":{"role":"assistant",` +
		message + `},"finish_reason":"` + reason + `"}],"usage":{"prompt_tokens":5,"completion_tokens":9,"total_tokens":14}}`
}

// A turn is what a client has of one choice.
type turn struct {
	reasoning, text, finish, failure string
	calls                            []toolCall
	tokens                           int
}

type toolCall struct{ id, name, arguments string }

// String gives the turn in one line, such as `think("hm") "Sure." moor{"quay":"A"} tool_calls`.
func (t turn) String() string {
	var parts []string
	if t.reasoning != "" {
		parts = append(parts, fmt.Sprintf("think(%q)", t.reasoning))
	}
	if t.text != "" {
		parts = append(parts, fmt.Sprintf("%q", t.text))
	}
	for _, c := range t.calls {
		parts = append(parts, c.name+c.arguments)
	}
	if t.failure != "" {
		return strings.Join(append(parts, "error:"+t.failure), " ")
	}
	return strings.Join(append(parts, t.finish), " ")
}

// result reads choice 0 of what the client got, and fails the test if that breaks a rule of the chat stream.
func (r *rig) result(t testing.TB) turn {
	t.Helper()
	if !r.Streamed() {
		if f := r.Failure(); f != nil {
			return turn{failure: cmp.Or(f.err.Code, f.err.Message)}
		}
		return readCompletion(t, r.out)
	}
	got, err := readStream(string(r.out), 0)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, r.out)
	}
	return got
}

func readCompletion(t testing.TB, body []byte) turn {
	t.Helper()
	if !json.Valid(body) {
		t.Fatalf("the body is not JSON: %s", body)
	}
	c := gjson.GetBytes(body, "choices.0")
	got := turn{
		reasoning: cmp.Or(c.Get("message.reasoning_content").Str, c.Get("message.reasoning").Str), text: c.Get("message.content").Str,
		finish: c.Get("finish_reason").Str, tokens: int(gjson.GetBytes(body, "usage.completion_tokens").Int()),
	}
	for _, e := range c.Get("message.tool_calls").Array() {
		got.calls = append(got.calls, toolCall{e.Get("id").Str, e.Get("function.name").Str, e.Get("function.arguments").Str})
	}
	return got
}

// A strictClient assembles one choice, and refuses what any real client would get wrong.
type strictClient struct {
	turn
	id           string
	begun, pause bool
}

func readStream(wire string, index int64) (turn, error) {
	var c strictClient
	events := strings.Split(strings.ReplaceAll(wire, "\r\n", "\n"), "\n\n")
	events = slices.DeleteFunc(events[:len(events)-1], func(e string) bool { return !strings.Contains(e, "data:") })
	for i, e := range events {
		_, data, _ := strings.Cut(e, "data:")
		data = strings.TrimSpace(strings.ReplaceAll(data, "\ndata:", "\n"))
		chunk, last := gjson.Parse(data), i == len(events)-1
		switch {
		case data == "[DONE]" && last && c.finish != "":
			return c.turn, nil
		case !json.Valid([]byte(data)):
			return c.turn, fmt.Errorf("no chunk: %s", data)
		case chunk.Get("error").Exists() && last:
			c.failure = cmp.Or(chunk.Get("error.code").String(), chunk.Get("error.message").Str)
			return c.turn, nil
		}
		if err := c.chunk(chunk, index); err != nil {
			return c.turn, fmt.Errorf("%w: %s", err, data)
		}
	}
	return c.turn, errors.New("neither [DONE] nor an error ends the stream")
}

func (c *strictClient) chunk(chunk gjson.Result, index int64) error {
	if c.id = cmp.Or(c.id, chunk.Get("id").Str); c.id == "" || chunk.Get("id").Str != c.id || chunk.Get("model").Str == "" || !chunk.Get("choices").IsArray() {
		return errors.New("bad envelope")
	}
	c.tokens = max(c.tokens, int(chunk.Get("usage.completion_tokens").Int()))
	for _, choice := range chunk.Get("choices").Array() {
		if choice.Get("index").Int() != index {
			continue
		}
		d, reason := choice.Get("delta"), choice.Get("finish_reason").Str
		reasoning, list := cmp.Or(d.Get("reasoning_content").Str, d.Get("reasoning").Str), d.Get("tool_calls")
		said := reasoning + d.Get("content").Str
		switch {
		case c.finish != "" || !d.IsObject() || (d.Get("role").Str != "") == c.begun:
			return errors.New("bad role, delta or place")
		case list.IsArray() && (len(list.Array()) != 1 || said != ""), reason != "" && (said != "" || list.IsArray()):
			return errors.New("more than one thing in a chunk")
		case list.IsArray():
			if err := c.entry(list.Array()[0]); err != nil {
				return err
			}
		}
		c.begun, c.finish, c.pause = true, reason, !list.IsArray()
		c.reasoning, c.text = c.reasoning+reasoning, c.text+d.Get("content").Str
	}
	return nil
}

func (c *strictClient) entry(e gjson.Result) error {
	call := toolCall{e.Get("id").Str, e.Get("function.name").Str, e.Get("function.arguments").Str}
	switch index := int(e.Get("index").Int()); {
	case !e.Get("index").Exists() || e.Get("function.arguments").Type != gjson.String:
		return errors.New("an entry lacks index or arguments")
	case index == len(c.calls):
		if call.id == "" || call.name == "" || call.arguments == "" || e.Get("type").Str != "function" ||
			slices.ContainsFunc(c.calls, func(other toolCall) bool { return other.id == call.id }) {
			return errors.New("bad first entry")
		}
		c.calls = append(c.calls, call)
	case index != len(c.calls)-1 || c.pause || call.id+call.name+e.Get("type").Str != "":
		return errors.New("bad later entry")
	default:
		c.calls[index].arguments += call.arguments
	}
	return nil
}

func expect(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// cutEvery cuts s into pieces of size characters.
func cutEvery(s string, size int) (pieces []string) {
	for piece := range slices.Chunk([]rune(s), size) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

func each(pieces []string, wrap func(string) string) (frames []string) {
	for _, piece := range pieces {
		frames = append(frames, wrap(piece))
	}
	return frames
}
