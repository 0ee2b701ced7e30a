//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolmend/toolmend/internal/standin"
)

const (
	model      = "Qwen/Qwen3-Coder-30B-A3B-Instruct"
	toolName   = "write_file"
	turnHeader = "X-Bench-Turn"

	rawOpener = "<tool_call>\n<function=" + toolName + ">\n<parameter=content>\n"
	rawCloser = "\n</parameter>\n</function>\n</tool_call>"
)

// A turn is an answer of the model: prose, and then a call with one string argument.
type turn struct {
	prose, argument string
	frames          [][]byte // one write each
	byIDs           bool     // a request for it must ask for token ids

	// before, if set, runs ahead of each frame. It gives the turn its pace.
	before func(ctx context.Context, frame int)
}

// tokens are what the model says. Some need escapes, and some look like the start of markup.
var tokens = []string{" value", ` "name"`, "\n\t", " i < n", " naïve"}

// words gives n chunks of text, each of size tokens.
func words(n, size int) []string {
	chunks := make([]string, n)
	for i := range chunks {
		chunks[i] = strings.Repeat(tokens[i%len(tokens)], size)
	}
	return chunks
}

// rawTurn is the text of a server without a tool parser. Half of the words are prose.
func rawTurn(words []string) *turn {
	return newTurn(words, content(rawOpener), content, content(rawCloser), "stop")
}

// parsedTurn is the same answer from a server whose own parser works.
func parsedTurn(words []string) *turn {
	arguments := func(s string) string {
		return `{"tool_calls":[{"index":0,"function":{"arguments":` + standin.Quote(s) + `}}]}`
	}
	opener := `{"tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"` + toolName + `","arguments":"{\"content\": \""}}]}`
	inside := func(word string) string {
		quoted := standin.Quote(word)
		return arguments(quoted[1 : len(quoted)-1])
	}
	return newTurn(words, opener, inside, arguments(`"}`), "tool_calls")
}

func newTurn(words []string, opener string, inside func(word string) string, closer, finish string) *turn {
	half := len(words) / 2
	t := &turn{prose: strings.Join(words[:half], ""), argument: strings.Join(words[half:], "")}
	add := func(delta, finish string) {
		t.frames = append(t.frames, fmt.Appendf(nil, `data: {"id":"chatcmpl-5f0c2a9e41d7","object":"chat.completion.chunk","created":1767225600,`+
			`"model":%q,"choices":[{"index":0,"delta":%s,"logprobs":null,"finish_reason":%s}]}`+"\n\n", model, delta, finish))
	}
	add(`{"role":"assistant","content":""}`, "null")
	for _, word := range words[:half] {
		add(content(word), "null")
	}
	add(opener, "null")
	for _, word := range words[half:] {
		add(inside(word), "null")
	}
	add(closer, standin.Quote(finish))
	t.frames = append(t.frames, []byte("data: [DONE]\n\n"))
	return t
}

// frameWith is the index of the first frame that holds the word, which must need no escapes.
func (t *turn) frameWith(word string) int {
	return slices.IndexFunc(t.frames, func(frame []byte) bool { return bytes.Contains(frame, []byte(word)) })
}

func content(text string) string { return `{"content":` + standin.Quote(text) + `}` }

// An upstream stands in for vLLM. It plays the turn that a request's header names.
type upstream struct {
	server *httptest.Server
	prober http.Handler
	mu     sync.Mutex
	turns  []*turn
}

func startUpstream(recipe bool) *upstream {
	u, mux := &upstream{prober: http.NotFoundHandler()}, http.NewServeMux()
	if recipe {
		u.prober = prober()
	}
	mux.HandleFunc("POST /", u.play)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q,"object":"model","owned_by":"vllm","root":%[1]q}]}`, model)
	})
	u.server = httptest.NewServer(mux)
	return u
}

func (u *upstream) stop() { u.server.Close() }

// offer returns the value of turnHeader that asks for t.
func (u *upstream) offer(t *turn) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.turns = append(u.turns, t)
	return strconv.Itoa(len(u.turns) - 1)
}

func (u *upstream) find(id string) *turn {
	u.mu.Lock()
	defer u.mu.Unlock()
	if i, err := strconv.Atoi(id); err == nil && i >= 0 && i < len(u.turns) {
		return u.turns[i]
	}
	return nil
}

func (u *upstream) play(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Toolmend-Probe") != "" {
		u.prober.ServeHTTP(w, r)
		return
	}
	t := u.find(r.Header.Get(turnHeader))
	body, err := io.ReadAll(r.Body)
	if err != nil || t == nil {
		http.Error(w, "the request lost its "+turnHeader+" header or part of its body", http.StatusBadRequest)
		return
	}
	if t.byIDs && !bytes.Contains(body, []byte(`"return_token_ids":true`)) {
		http.Error(w, "the request does not ask for token ids", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	out := http.NewResponseController(w)
	for i, frame := range t.frames {
		if t.before != nil {
			t.before(r.Context(), i)
		}
		if _, err := w.Write(frame); err != nil || out.Flush() != nil {
			return
		}
	}
}

// sleep ends early with ctx.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
