package proxy

import (
	"cmp"
	"crypto/rand"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/rewrite"
)

const (
	requestIDHeader          = "X-Request-Id"
	anthropicRequestIDHeader = "Request-Id"
)

// identify settles the request's id, before the response's head goes out. The client gets it, unless the upstream has
// given one of its own or the answer is to pass byte for byte.
func (x *exchange) identify() {
	o, h := &x.outcome, &x.ctx.Response.Header
	o.UpstreamID = string(h.Peek(requestIDHeader))
	o.RequestID = cmp.Or(string(x.ctx.Request.Header.Peek(requestIDHeader)), o.UpstreamID)
	if o.RequestID == "" {
		o.RequestID = strconv.FormatInt(o.Began.Unix(), 36) + "-" + rand.Text()[:10]
	}
	o.RequestID = report.Clip(o.RequestID)
	ownError := o.Failure != nil && !x.reply.Committed
	if passes := x.api == "" || x.route.Mode == config.ModeOff; passes && !ownError {
		return
	}
	if o.UpstreamID == "" {
		h.Set(requestIDHeader, o.RequestID)
	}
	if (x.api == rewrite.Messages || x.api == rewrite.CountTokens) && len(h.Peek(anthropicRequestIDHeader)) == 0 {
		h.Set(anthropicRequestIDHeader, o.RequestID)
	}
}

// access describes the request for the access log.
func (x *exchange) access() *report.Access {
	return &report.Access{Method: string(x.ctx.Method()), Path: shownPath(x.ctx.Path()), Client: x.client.RemoteAddr().String(), UserAgent: string(x.ctx.UserAgent())}
}

// shownPath leaves out the query, which may hold a key, and the id of a stored response, which opens it where there
// are no keys.
func shownPath(target []byte) string {
	path, _, _ := strings.Cut(string(target), "?")
	if id, _ := storedID(path); id != "" {
		path = strings.Replace(path, id, "{id}", 1)
	}
	return path
}
