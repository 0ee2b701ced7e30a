//go:build soak

package soak

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/naive"
)

type outcome int

const (
	right     outcome = iota
	failed            // the client was given an error, and something had gone wrong
	abandoned         // by the client
	wrong
	outcomes
)

// An api is one of the protocols that toolmend serves.
type api struct {
	path string
	body string // a template: model, prompt, tool name, schema
	read func(io.Reader) (naive.Turn, error)
}

var apis = []api{
	{"/v1/chat/completions", `{"model":%q,"stream":true,"messages":[{"role":"user","content":%q}],` +
		`"tools":[{"type":"function","function":{"name":%q,"parameters":%s}}]}`, readChat},
	{"/v1/messages", `{"model":%q,"stream":true,"max_tokens":4096,"messages":[{"role":"user","content":%q}],` +
		`"tools":[{"name":%q,"input_schema":%s}]}`, readMessages},
	{"/v1/responses", `{"model":%q,"stream":true,"store":false,"input":%q,` +
		`"tools":[{"type":"function","name":%q,"parameters":%s}]}`, readResponses},
}

func (j job) body() string {
	return fmt.Sprintf(j.api.body, j.backend.Name, j.prompt(), toolName, toolSchema)
}

// A client makes one request at a time.
type client struct {
	http    *http.Client
	address string
}

func newClient(address string) client {
	// It gives up an idle connection before toolmend may, so that a closing one is never taken for a fault.
	return client{&http.Client{Transport: &http.Transport{IdleConnTimeout: time.Second}}, address}
}

// run returns an error with the outcome wrong.
func (c client) run(ctx context.Context, j job) (outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch j.behaviour {
	case clientStopsSending:
		return c.stopSending(j)
	case clientStopsReading:
		return c.stopReading(ctx, j)
	case clientLeaves:
		defer time.AfterFunc(time.Duration(j.at)*150*time.Millisecond, cancel).Stop()
	}
	epoch := j.backend.epoch.Load()
	got, err := c.ask(ctx, j)
	restarted := epoch%2 == 1 || epoch != j.backend.epoch.Load()

	same := got.Same(j.turn().Assembled())
	switch {
	case err == nil && same && got.Finish != "":
		return right, nil
	case err == nil, len(got.Calls) > 0 && !same:
		return wrong, fmt.Errorf("got text %q, calls %q, finish %q, error %w", got.Text, got.Calls, got.Finish, err)
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return wrong, errors.New("the request hangs")
	case ctx.Err() != nil:
		return abandoned, nil
	case restarted || strings.HasPrefix(string(j.behaviour), "upstream"):
		return failed, nil
	}
	return wrong, fmt.Errorf("an error without a cause: %w", err)
}

// ask returns, with an error too, the calls that the client was told are complete.
func (c client) ask(ctx context.Context, j job) (naive.Turn, error) {
	resp, err := c.post(ctx, j)
	if err != nil {
		return naive.Turn{}, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(resp.Body)
		return naive.Turn{}, fmt.Errorf("status %d: %s", resp.StatusCode, body)
	}
	return j.api.read(resp.Body)
}

func (c client) post(ctx context.Context, j job) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.address+j.api.path, strings.NewReader(j.body()))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	return c.http.Do(req)
}

// stopReading leaves its connection open until toolmend has given up the upstream's request.
func (c client) stopReading(ctx context.Context, j job) (outcome, error) {
	hungUp := make(chan struct{})
	j.backend.floods.Store(j.id, hungUp)
	epoch := j.backend.epoch.Load()
	resp, err := c.post(ctx, j)
	if err != nil {
		return wrong, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && (epoch%2 == 1 || epoch != j.backend.epoch.Load()) {
		return failed, nil
	}
	select {
	case <-hungUp:
		return abandoned, nil
	case <-ctx.Done():
		return wrong, fmt.Errorf("status %d, and the upstream's request was never given up", resp.StatusCode)
	}
}

// stopSending sends half a request, and waits for toolmend to close the connection.
func (c client) stopSending(j job) (outcome, error) {
	conn, err := net.Dial("tcp", c.address)
	if err != nil {
		return wrong, err
	}
	defer conn.Close()
	body := j.body()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: soak\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", j.api.path, len(body), body[:len(body)/2])
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return wrong, err
	}
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		return wrong, errors.New("the connection was never closed")
	}
	return abandoned, nil
}

func readChat(body io.Reader) (naive.Turn, error) {
	turn, err := naive.ReadStream(body)
	if turn.Finish == "" && err != nil {
		turn.Calls = nil // in chat, only the finish says that a call is complete
	}
	return turn, err
}

func readMessages(body io.Reader) (turn naive.Turn, err error) {
	var open naive.Call
	err = readEvents(body, func(e gjson.Result) {
		switch e.Get("type").Str {
		case "content_block_start":
			open = naive.Call{Name: e.Get("content_block.name").Str}
		case "content_block_delta":
			open.Arguments += e.Get("delta.partial_json").Str
			turn.Text += e.Get("delta.text").Str
		case "content_block_stop":
			if open.Name != "" {
				turn.Calls = append(turn.Calls, open)
			}
		case "message_delta":
			turn.Finish = e.Get("delta.stop_reason").Str
		}
	})
	return turn, err
}

func readResponses(body io.Reader) (turn naive.Turn, err error) {
	err = readEvents(body, func(e gjson.Result) {
		switch item := e.Get("item"); e.Get("type").Str {
		case "response.output_text.delta":
			turn.Text += e.Get("delta").Str
		case "response.output_item.done":
			if item.Get("type").Str == "function_call" {
				turn.Calls = append(turn.Calls, naive.Call{Name: item.Get("name").Str, Arguments: item.Get("arguments").Str})
			}
		case "response.completed":
			turn.Finish = "completed"
		}
	})
	return turn, err
}

// readEvents ends at an error event, as the SDKs do.
func readEvents(body io.Reader, each func(gjson.Result)) error {
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		data, ok := strings.CutPrefix(lines.Text(), "data: ")
		if !ok {
			continue
		}
		if !gjson.Valid(data) || gjson.Get(data, "type").Str == "error" {
			return errors.New(data)
		}
		each(gjson.Parse(data))
	}
	return lines.Err()
}
