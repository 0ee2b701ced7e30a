// Package translate holds what the Messages and Responses packages share: a reader that names the field at
// fault (value.go), the chat request that both fill in (conversation.go, chat.go, template.go), and the
// common parts of their answers (write.go, overflow.go).
//
// Strings and schemas travel as the client wrote them, never decoded, and nothing depends on time, chance or
// map order. So a conversation that grows translates to a request whose messages grow, and prefix caches hit.
package translate

import (
	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// A Target is what will read the chat request.
type Target struct {
	Server config.Server
	Family *parsers.Family // nil if unknown
	Model  string          // the model's root name
	Memory Memory          // nil grants all
}

// Memory grants the room for a request's index, and for what is made of it.
type Memory interface{ Reserve(n int) bool }

// A Result is a translated request. It does not alias the client's body.
type Result struct {
	Chat       []byte               // a chat-completions request
	NewEncoder func() event.Encoder // writes the answer in the client's API, streamed if the client asked so
}
