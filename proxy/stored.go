package proxy

import (
	"net/http"
	"strings"

	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/store"
	"github.com/toolmend/toolmend/rewrite"
)

// An id in toolmend's own form is never sent on: the upstream cannot know it, and may ignore it.

// storing is what a Responses request has to do with the store.
type storing struct {
	stored   store.Request // of the exchange's body; zero without a store
	recalled bool          // that body holds stored items, and is no longer the client's
	input    *store.Input  // while an answer that is to be stored is under way
}

// recall puts stored items in place of toolmend's ids, before the first attempt.
func (p *planner) recall() *rewrite.Failure {
	x := p.x
	if x.proxy.store == nil || x.api != rewrite.Responses || !x.route.mayServe(x.api) {
		return nil
	}
	p.stored = store.Scan(x.body.Bytes)
	if !p.stored.Cites() {
		return nil
	}
	body, f := x.proxy.store.Recall(store.OwnerOf(&x.ctx.Request.Header), &p.stored, x.body.Bytes, &x.held)
	if f != nil {
		return f
	}
	x.held.Set(0)
	x.body.Replace(body)
	request, f := rewrite.ReadRequest(x.api, body)
	if f != nil {
		return f
	}
	request.UserAgent = p.request.UserAgent
	p.request, p.stored, p.recalled = request, store.Scan(body), true
	return nil
}

// holdInput copies the input of a request whose answer is to be stored, or reports that there is no room.
func (p *planner) holdInput() bool {
	if p.stored.Keeps {
		if !p.x.held.Reserve(p.stored.InputSize()) {
			return false
		}
		p.input = p.stored.Input(p.x.body.Bytes)
	}
	return true
}

// keep stores a finished answer. It is called before the client can see the end, and so go on from it.
func (p *planner) keep(s *rewrite.Session) {
	if p.input == nil || s.State() != rewrite.Done {
		return
	}
	if response := s.Response(); response != nil {
		p.x.proxy.store.Keep(store.OwnerOf(&p.x.ctx.Request.Header), p.input, response)
	}
	p.input = nil
}

// storedID returns the id in a path below the Responses API, and what follows it, if toolmend has made the id.
func storedID(path string) (id, rest string) {
	id, below := strings.CutPrefix(path, string(rewrite.Responses)+"/")
	if !below {
		return "", ""
	}
	id = strings.TrimSuffix(id, "/")
	if last := strings.LastIndexByte(id, '/'); last >= 0 && rewrite.ResponseToken(id) == "" {
		id, rest = id[:last], id[last:]
	}
	if rewrite.ResponseToken(id) == "" {
		return "", ""
	}
	return id, rest
}

// serveStored answers a request about a stored response, and reports whether it is one.
func serveStored(x *exchange, path string, table *routeTable) bool {
	id, rest := storedID(path)
	if id == "" || x.proxy.store == nil || !table.mayServe(rewrite.Responses) {
		return false
	}
	x.api = rewrite.Responses
	var body []byte
	var f *rewrite.Failure
	switch owner := store.OwnerOf(&x.ctx.Request.Header); {
	case rest == "" && x.ctx.IsGet() && !x.ctx.QueryArgs().GetBool("stream"):
		body, f = x.proxy.store.Get(owner, id, &x.held)
	case rest == "" && x.ctx.IsDelete():
		f = x.proxy.store.Delete(owner, id, &x.held)
		body = append(jsonx.AppendString([]byte(`{"id":`), id), `,"object":"response","deleted":true}`...)
	default:
		f = rewrite.Failf(rewrite.BadRequest, "a response of toolmend's can only be read whole with GET, or removed with DELETE")
	}
	if f == nil {
		x.ctx.SetStatusCode(http.StatusOK)
		x.ctx.SetContentType(http1.JSONType)
		x.reply.Append(body)
	}
	x.finish(f)
	return true
}
