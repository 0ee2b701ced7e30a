// Package raw holds the parts of the recipes that get a model's text past a server's running parsers: decoders that
// turn what a recipe brings into plain chat deltas (ids.go, decoders.go, responses.go), the server's vocabulary
// (vocabulary.go), and its rendering of a prompt (render.go), which also gives the family away (family.go).
package raw

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// An Upstream takes the requests that a recipe needs beside the generation.
type Upstream interface {
	// Post sends the pieces as one JSON body, and returns the whole answer.
	Post(path string, body [][]byte) (status int, answer []byte, err error)
}

// A Decoder makes the model's text the content of a generation's frames. Its errors never quote the model.
type Decoder interface {
	// Decode returns a frame that is valid until the next call. It leaves f as it is.
	Decode(f *chat.Frame) (*chat.Frame, error)
}

// ErrRefused says that the upstream answered a request beside the generation with an error status.
var ErrRefused = errors.New("refused")

// post returns the answer to a request that must succeed.
func post(u Upstream, path string, body ...[]byte) (gjson.Result, error) {
	status, answer, err := u.Post(path, body)
	switch {
	case err != nil:
		return gjson.Result{}, fmt.Errorf("%s: %w", path, err)
	case status != http.StatusOK:
		return gjson.Result{}, fmt.Errorf("%s %w the request with status %d", path, ErrRefused, status)
	case !jsonx.Valid(answer):
		return gjson.Result{}, fmt.Errorf("%s did not answer with JSON", path)
	}
	return gjson.ParseBytes(answer), nil
}

// copyFrame gives a decoder a frame to change, since the reader fills in its own again for a chunk that repeats.
func copyFrame(dst, src *chat.Frame, extra []event.Member) {
	dst.Choices = append(dst.Choices[:0], src.Choices...)
	choices := dst.Choices
	*dst = *src
	dst.Choices, dst.Extra = choices, extra
}
