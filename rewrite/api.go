// Package rewrite is toolmend without the network. ReadRequest scans a client's request; a Session shapes it for
// the upstream, takes the answer's bytes and gives the bytes for the client, or asks for the request to be sent again.
//
// An answer goes through internal/sse and internal/chat (reading), internal/mend (parsing and mending into
// events), and one of the writers in internal/chat, internal/messages and internal/responses.
package rewrite

import (
	"strings"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/messages"
	"github.com/toolmend/toolmend/rewrite/internal/responses"
)

// An API is a client protocol, named by its path. The empty one stands for all other paths.
type API string

// The APIs.
const (
	Chat        API = "/v1/chat/completions"
	Messages    API = "/v1/messages"
	CountTokens API = "/v1/messages/count_tokens"
	Responses   API = "/v1/responses"
)

// APIOf returns the API that a POST to the path belongs to. Chat may stand under any prefix: gateways add one, and
// llama.cpp serves it without /v1.
func APIOf(path string) API {
	switch api := API(path); api {
	case Chat, Messages, CountTokens, Responses:
		return api
	}
	if strings.HasSuffix(path, "/chat/completions") {
		return Chat
	}
	return ""
}

// AppendFailure writes the body of an error status in the API's shape.
func (a API) AppendFailure(dst []byte, f *Failure) []byte {
	switch a {
	case Messages, CountTokens:
		return messages.AppendError(dst, f.err)
	case Responses:
		return responses.AppendError(dst, f.err)
	}
	return chat.AppendError(dst, f.err)
}

// Served reports whether a Session serves the API in a mode other than auto. The rest passes through.
func (a API) Served(mode config.Mode, translate config.Translate) bool {
	switch {
	case a == "" || mode == config.ModeOff:
		return false
	case a == Chat:
		return true
	case mode == config.ModeObserve:
		return false
	case a == Responses:
		return translate.Responses || translate.Auto && mode == config.ModeReparse
	}
	return translate.Messages || translate.Auto && (mode == config.ModeReparse || mode == config.ModeBuffer)
}
