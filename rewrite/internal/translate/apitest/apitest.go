// Package apitest holds what the tests of the Messages and Responses packages share.
package apitest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/rewrite/internal/event"
	"github.com/toolmend/toolmend/rewrite/internal/translate"
)

// An API is a package's Translate.
type API func(body []byte, t translate.Target) (translate.Result, *event.Error)

// Translate translates a request that must be accepted, and then overwrites the body, as the proxy may.
func (api API) Translate(t testing.TB, request string, target translate.Target) translate.Result {
	t.Helper()
	body := []byte(request)
	result, err := api(body, target)
	if err != nil {
		t.Fatalf("refused: %v", err)
	}
	clear(body)
	return result
}

// WantChat compares a translation with want, to the byte but for the white space in want.
func (api API) WantChat(t *testing.T, request string, target translate.Target, want string) {
	t.Helper()
	if got, want := string(api.Translate(t, request, target).Chat), Compact(t, want); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// WantRefusal wants a 400 that names the field and holds the words.
func (api API) WantRefusal(t *testing.T, request, field, words string) {
	t.Helper()
	_, err := api([]byte(request), translate.Target{})
	refused := err != nil && err.Status == http.StatusBadRequest && err.Param == field
	if !refused || !strings.HasPrefix(err.Message, field) || !strings.Contains(err.Message, words) {
		t.Errorf("%s:\ngot %#v, want a 400 for %s with %q", request, err, field, words)
	}
}

// Encode returns the answer to a request, given its events.
func (api API) Encode(t *testing.T, request string, events ...event.Event) string {
	t.Helper()
	return Encode(api.Translate(t, request, translate.Target{}).NewEncoder(), events...)
}

// KeepAlive stands for a call of the encoder's method among events.
var KeepAlive = event.Event{Kind: event.Failure + 1}

// Encode runs events through an encoder. It overwrites their data afterwards, as the proxy may.
func Encode(encoder event.Encoder, events ...event.Event) string {
	var out []byte
	for _, e := range events {
		if e.Kind == KeepAlive.Kind {
			out = encoder.KeepAlive(out)
			continue
		}
		e.Data = bytes.Clone(e.Data)
		out = encoder.Event(out, &e)
		clear(e.Data)
	}
	return string(out)
}

// Compact removes the white space from JSON.
func Compact(t *testing.T, text string) string {
	t.Helper()
	var b bytes.Buffer
	if err := json.Compact(&b, []byte(text)); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return b.String()
}

// Frames returns each frame's data, having checked that it is JSON whose type is the frame's name.
func Frames(t *testing.T, stream string) (frames []string) {
	t.Helper()
	for stream != "" {
		frame, rest, closed := strings.Cut(stream, "\n\n")
		name, data, _ := strings.Cut(frame, "\ndata: ")
		var head struct{ Type string }
		if err := json.Unmarshal([]byte(data), &head); err != nil || !closed || name != "event: "+head.Type || strings.ContainsAny(data, "\r\n") {
			t.Fatalf("malformed frame (%v): %q", err, frame)
		}
		frames, stream = append(frames, data), rest
	}
	return frames
}

// WantFrames compares a stream with the data of its frames, one a line.
func WantFrames(t *testing.T, stream, want string) {
	t.Helper()
	if got, want := strings.Join(Frames(t, stream), "\n"), strings.TrimSpace(want); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// Events without variable parts.
var (
	Start   = event.Event{Kind: event.Start, Head: &event.Head{ID: "chatcmpl-7", Model: "m", Created: 1700000000}}
	CallEnd = event.Event{Kind: event.CallEnd}
	CallCut = event.Event{Kind: event.CallCut}
	Died    = event.Event{Kind: event.Failure, Error: &event.Error{Status: http.StatusBadGateway, Code: "upstream_cut", Message: "it died"}}
)

// Data makes a Reasoning, Text or Arguments event.
func Data(kind event.Kind, data string) event.Event {
	return event.Event{Kind: kind, Data: []byte(data)}
}

// CallStart makes that event.
func CallStart(id, name string) event.Event {
	return event.Event{Kind: event.CallStart, Call: &event.Call{ID: id, Name: name}}
}

// Finish makes that event, with a usage in which all counts differ.
func Finish(reason string) event.Event {
	return event.Event{Kind: event.Finish, End: &event.End{Reason: reason, Usage: event.Usage{Prompt: 30, Cached: 20, Completion: 7, Reasoning: 2}}}
}

// Turn is an answer with every kind of content.
func Turn() []event.Event {
	return []event.Event{
		Start, Data(event.Reasoning, "Tides"), Data(event.Reasoning, " first."), Data(event.Text, "Say \"é\"\n"),
		CallStart("functions.tide:0", "tide"), Data(event.Arguments, `{"n":`), Data(event.Arguments, ` 1.10}`), CallEnd,
		Finish(event.ToolCalls),
	}
}
