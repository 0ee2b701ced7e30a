package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/proxy/internal/upstream"
	"github.com/toolmend/toolmend/rewrite"
)

// intake routes a request, reads it if need be, and sends it upstream under the handler that fits.
func intake(x *exchange) {
	h, path, table := &x.ctx.Request.Header, string(x.ctx.Path()), x.proxy.routes.Load()
	source := x.client.BeginRequest(h)
	if h.IsPost() {
		x.api = rewrite.APIOf(path)
	}
	x.route = table.match(path, "")
	x.route.report.Open.Inc()
	if !x.proxy.admit(x) {
		x.fail(rewrite.Failf(rewrite.Overloaded, "%d requests are open (TOOLMEND_MAX_REQUESTS)", x.proxy.cfg.MaxRequests))
		return
	}
	if !x.own.Begin(exchangeSize + headCopies*source.HeadSize) {
		x.fail(noRoom())
		return
	}
	if http1.WantsWebSocket(h) && path == string(rewrite.Responses) && x.route.mayServe(rewrite.Responses) {
		if f := rewrite.RefuseWebSocket(string(h.UserAgent())); f != nil {
			x.fail(f)
			return
		}
	}
	if serveStored(x, path, table) {
		return
	}
	if !table.reads(h, x.api, x.route) {
		passThrough(x, source)
		return
	}
	p := &planner{x: x, packed: budget.Body{Account: x.client.Account}}
	defer p.packed.Free()
	switch failure := p.read(source); {
	case failure == nil:
		x.route.report.Open.Dec()
		x.route = table.match(path, p.request.Model)
		x.route.report.Open.Inc()
		if x.route.renames(x.api) {
			p.model.Name = x.route.UpstreamModel
		}
		x.outcome.Model = report.Clip(p.model.Name)
		if f := p.recall(); f != nil {
			x.fail(f)
			return
		}
		x.watch(nil)
		p.dispatch()
	case source.Err != nil || x.route.interferes(x.proxy.cfg, x.api):
		x.fail(failure)
	default:
		if p.packed.Bytes != nil {
			x.body, p.packed = p.packed, x.body
		}
		x.held.Set(0)
		passThrough(x, source)
	}
}

const (
	// exchangeSize is about what an open stream takes beside its connection and what it holds.
	exchangeSize = 20 << 10
	headCopies   = 3 // fasthttp keeps a head as it came and parsed, and one more goes upstream
	// workCopies is how many times its size a body may take while it is read or translated.
	workCopies = 2
)

// read reads and scans the request. On failure, what has been read of the client's bytes is in packed, or else in
// the exchange's body.
func (p *planner) read(source *http1.Body) *rewrite.Failure {
	x := p.x
	limit := int(x.proxy.cfg.MaxRequestBytes)
	if source.Length <= limit && !x.proxy.budget.Fits(source.Length) {
		return noRoom()
	}
	if err := fill(&x.body, source, source.Length, limit); err != nil {
		return cmp.Or(x.cancelled.Load(), uploadFailure(x, err))
	}
	if e := encodingOf(&x.ctx.Request.Header); e != nil && len(x.body.Bytes) > 0 {
		x.body, p.packed = p.packed, x.body
		if f := e.unpack(x, p.packed.Bytes); f != nil {
			return f
		}
	}
	if !x.held.Set(workCopies * len(x.body.Bytes)) {
		return noRoom()
	}
	request, failure := rewrite.ReadRequest(x.api, x.body.Bytes)
	if failure == nil {
		p.request, p.model = request, upstream.Model{Prefix: prefixOf(x), Name: request.Model}
		request.UserAgent = string(x.ctx.Request.Header.UserAgent())
		x.held.Owe(request.Held())
	}
	return failure
}

var errTooLarge = errors.New("too large")

// fill reads a body whose length is given, or else negative. Memory is taken as the bytes come, and not for a length
// that is only declared.
func fill(b *budget.Body, source io.Reader, length, limit int) error {
	for err := error(nil); max(length, len(b.Bytes)) <= limit; {
		size := len(b.Bytes)
		switch {
		case size == length || errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case size == cap(b.Bytes) && !b.Grow(nextSize(size, length, limit)):
			return http1.ErrNoRoom
		}
		var n int
		n, err = source.Read(b.Bytes[size:cap(b.Bytes)])
		b.Bytes = b.Bytes[:size+n]
	}
	return errTooLarge
}

// nextSize grows quickly at first, so that an ordinary request is hardly copied.
func nextSize(size, length, limit int) int {
	next := max(32<<10, min(16*size, 512<<10), 2*size)
	if length >= 0 {
		return min(next, length)
	}
	return min(next, limit+1)
}

// maxPrefix bounds the prefixes that are told apart, since listings keep theirs.
const maxPrefix = 1 << 10

// prefixOf returns what stands before the API in the path of a chat request, as the client wrote it.
func prefixOf(x *exchange) string {
	path, _, _ := bytes.Cut(http1.Target(x.ctx), []byte("?"))
	prefix, isChat := bytes.CutSuffix(path, []byte("/chat/completions"))
	if !isChat || len(prefix) > maxPrefix {
		return ""
	}
	return string(bytes.TrimSuffix(prefix, []byte("/v1")))
}
