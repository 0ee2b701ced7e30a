package rewrite

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/toolmend/toolmend/rewrite/internal/chat"
	"github.com/toolmend/toolmend/rewrite/internal/event"
)

// An agent is what one client program needs that others must not get. The zero value stands for all others.
type agent struct {
	userAgent string // how its User-Agent begins
	// thinksIfAsked says that it wants no thinking unless it asks, as Anthropic's API gives none. Claude Code has
	// commands judged within a limit that thinking would use up.
	thinksIfAsked bool
	// retriesByNumber says that it asks again after an error in a stream only if the code is a number.
	retriesByNumber bool
	// needsChunks says that a comment does not keep it waiting, and that an empty delta does it no harm.
	needsChunks bool
	// leavesWebSocket says that it uses HTTP at once if its WebSocket gets status 426.
	leavesWebSocket bool
}

var agents = []agent{
	{userAgent: "claude-cli/", thinksIfAsked: true},
	{userAgent: "QwenCode/", retriesByNumber: true, needsChunks: true},
	{userAgent: "codex", leavesWebSocket: true},
}

func agentOf(userAgent string) agent {
	for _, a := range agents {
		if strings.HasPrefix(userAgent, a.userAgent) {
			return a
		}
	}
	return agent{}
}

// RefuseWebSocket returns the answer to a client that asks for Responses over a WebSocket, where nothing can be mended,
// or nil if it would not take that answer for advice.
func RefuseWebSocket(userAgent string) *Failure {
	if !agentOf(userAgent).leavesWebSocket {
		return nil
	}
	f := Failf(BadRequest, "Responses are served over HTTP, not over a WebSocket")
	f.err.Status = http.StatusUpgradeRequired
	return f
}

// streamError returns a failure as the client's stream is to end with it.
func (s *Session) streamError(f *Failure) *event.Error {
	if !s.agent.retriesByNumber || f.err.Object != nil {
		return f.err
	}
	e := *f.err
	e.Object = fmt.Appendf(nil, `{"message":%s,"type":%s,"param":null,"code":%d}`, quoted(e.Message), quoted(e.Type), e.Status)
	return &e
}

// KeepAlive writes what keeps a streaming client waiting.
func (s *Session) KeepAlive(dst []byte) []byte {
	if !s.agent.needsChunks || s.api != Chat {
		return s.writer.KeepAlive(dst)
	}
	if s.head == nil {
		dst = s.start(dst, new(chat.Frame))
	}
	return fmt.Appendf(dst, `data: {"id":%s,"object":"chat.completion.chunk","created":%d,"model":%s,"choices":[{"index":0,"delta":{},"finish_reason":null}]}`+"\n\n",
		quoted(s.head.ID), s.head.Created, quoted(s.head.Model))
}
