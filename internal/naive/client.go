// Package naive is a chat client that trusts its server. It assembles a stream as the stream helper of
// openai-python 2.29 does, repeated-index bug included, and so shows what an application would be given.
package naive

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// maxBody bounds what is read of any answer.
const maxBody = 16 << 20

// A Client talks to one server.
type Client struct {
	HTTP    *http.Client
	BaseURL string // without /v1
	APIKey  string
	Header  http.Header // added to every request
}

// A Request is a chat completion request that begins with one user message.
type Request struct {
	Model          string            `json:"model"`
	Prompt         string            `json:"-"`
	Later          []json.RawMessage `json:"-"` // the messages after that
	Stream         bool              `json:"stream"`
	MaxTokens      int               `json:"max_tokens,omitempty"`
	Tools          json.RawMessage   `json:"tools,omitempty"`
	ToolChoice     json.RawMessage   `json:"tool_choice,omitempty"`
	ResponseFormat json.RawMessage   `json:"response_format,omitempty"`
	TemplateKwargs json.RawMessage   `json:"chat_template_kwargs,omitempty"`
	Temperature    *float64          `json:"temperature,omitempty"`
}

// An Error is a failure that the server reported, as a status or in a stream.
type Error struct {
	Status  int // the HTTP status; for an error frame its numeric code, else 0
	Message string
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	return fmt.Sprintf("%d %s", e.Status, e.Message)
}

// Chat asks for one turn. With an error it also returns what had arrived.
func (c *Client) Chat(ctx context.Context, r Request) (Turn, error) {
	first, _ := json.Marshal(map[string]string{"role": "user", "content": r.Prompt}) // strings always encode
	body, err := json.Marshal(struct {
		Request
		Messages []json.RawMessage `json:"messages"`
	}{r, append([]json.RawMessage{first}, r.Later...)})
	if err != nil {
		return Turn{}, fmt.Errorf("encode the request: %w", err)
	}
	resp, err := c.do(ctx, http.MethodPost, "/v1/chat/completions", body)
	if err != nil {
		return Turn{}, err
	}
	defer resp.Body.Close()
	if r.Stream {
		return ReadStream(io.LimitReader(resp.Body, maxBody))
	}
	return ReadWhole(io.LimitReader(resp.Body, maxBody))
}

// Get returns the body of a path.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	resp, err := c.do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(io.LimitReader(resp.Body, maxBody))
}

// Post sends a JSON body, and returns the answer whatever its status.
func (c *Client) Post(ctx context.Context, path string, body []byte) (status int, answer []byte, err error) {
	resp, err := c.send(ctx, http.MethodPost, path, body)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(resp.Body, maxBody))
	return resp.StatusCode, answer, err
}

func (c *Client) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.BaseURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, c.Header)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+c.APIKey)
	}
	return c.HTTP.Do(req)
}

// do turns any status but 200 into an *Error.
func (c *Client) do(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	resp, err := c.send(ctx, method, path, body)
	if err != nil || resp.StatusCode == http.StatusOK {
		return resp, err
	}
	defer resp.Body.Close()
	// A body that cannot be read leaves the status, which says enough.
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxBody))
	return nil, &Error{Status: resp.StatusCode, Message: errorMessage(string(text), resp.StatusCode)}
}

// errorMessage finds the message in any of the servers' error bodies.
func errorMessage(body string, status int) string {
	if gjson.Valid(body) {
		for _, path := range []string{"error.message", "message", "error", "detail"} {
			if v := gjson.Get(body, path); v.Type == gjson.String {
				return strings.TrimSpace(v.Str)
			}
		}
	}
	return http.StatusText(status)
}
