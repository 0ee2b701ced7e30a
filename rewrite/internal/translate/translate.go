// Package translate holds what the Messages and Responses packages share: a reader that names the field at
// fault (value.go), the chat request that both fill in (conversation.go, chat.go), and the
// common parts of their answers (write.go, overflow.go). Fitting the result to a model is the same as for a chat
// client, and is not done here.
//
// Strings and schemas travel as the client wrote them, never decoded, and nothing depends on time, chance or
// map order. So a conversation that grows translates to a request whose messages grow, and prefix caches hit.
package translate

import (
	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A Target is what will read the chat request.
type Target struct {
	Server config.Server
	Memory Memory // nil grants all
	Stores bool   // the answer will be stored
}

// Memory grants the room for a request's index, and for what is made of it.
type Memory interface{ Reserve(n int) bool }

// A Result is a translated request. It does not alias the client's body.
type Result struct {
	Chat       []byte               // a chat-completions request
	NewEncoder func() event.Encoder // writes the answer in the client's API, streamed if the client asked so
	Losses
}

// Losses say what a translation has left out.
type Losses struct {
	HostedTools bool
	Lossy       bool // something else that a server's own API may serve
}

// Unservable is the code of a refusal that the upstream's own API would do no better with.
const Unservable = "unsupported_tool"
