package rewrite

import (
	"net/http"
	"slices"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
)

// A refusal teaches something only in the server's own words. Two things keep a client from putting them in its
// mouth: ownWords cuts off where a validator repeats its input, and Quotes finds the words in the request.

// echoes are what pydantic writes before the input that it refuses.
var echoes = []string{"'input':", `"input":`, "input_value="}

// ownWords is what the upstream said in rejecting the request, or "" for any other failure.
func (f *Failure) ownWords() string {
	rejected := f.Status() == http.StatusBadRequest || f.Status() == http.StatusUnprocessableEntity
	if !rejected || f.Reason != UpstreamError {
		return ""
	}
	words := f.err.Message
	for _, echo := range echoes {
		words, _, _ = strings.Cut(words, echo)
	}
	return words
}

// Quotes reports whether a request holds the words of a refusal from which the lesson is drawn. The server may then
// have echoed them, so the lesson holds for that request alone.
func Quotes(request []byte, lesson Lesson) bool {
	const window, overlap = 64 << 10, 1 << 10
	var d jsonx.Decoder
	var text []byte
	for piece := range slices.Chunk(request, window) {
		text = d.Append(append(text[:0], text[max(len(text)-overlap, 0):]...), piece)
		if slices.ContainsFunc(remedies, func(r *remedy) bool { return r.lesson == lesson && r.says != nil && r.says(string(text)) }) {
			return true
		}
	}
	return false
}

// RefusesTools reports whether an error is vLLM's refusal of tools for lack of a tool parser.
func RefusesTools(body []byte) bool {
	return lacksParser(upstreamFailure(chat.ReadError(http.StatusBadRequest, body)).ownWords())
}

func lacksParser(words string) bool { return servers.RefusingTools(words) != nil }

func namesBan(words string) bool {
	return strings.Contains(strings.ReplaceAll(strings.ToLower(words), " ", "_"), "bad_word")
}
