package proxy

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/rewrite"
)

// relay is the handler that gives the client the upstream's answer as it is.
type relay struct{ x *exchange }

// passThrough sends the request on as it comes. Its body goes up beside the reading of the answer, since an
// upstream may refuse it early, or answer while it reads.
func passThrough(x *exchange, source *http1.Body) {
	hasBody := source.Length > 0 || source.Length == http1.Chunked
	x.send(http1.Request{Target: http1.Target(x.ctx), Length: source.Length, Upgrade: !hasBody && http1.WantsWebSocket(&x.ctx.Request.Header)}, nil)
	if x.done {
		return
	}
	if !hasBody {
		x.watch(nil)
		return
	}
	upload := x.trip.Uploader(x.body.Bytes, source, x.route.IdleTimeout)
	x.watch(func() bool {
		defer x.body.Free()
		whole, err := upload()
		if err != nil {
			x.cancel(uploadFailure(x, err))
		}
		return whole
	})
}

func (r relay) head(h *fasthttp.ResponseHeader) { r.commit(h, http1.IsStream(h.ContentType(), false)) }

func (r relay) commit(h *fasthttp.ResponseHeader, stream bool) {
	r.x.commit(h.ContentLength(), stream)
	if stream && r.x.api != "" {
		r.x.idle = r.x.route.IdleTimeout
	}
}

func (r relay) body(p []byte, _ time.Time)     { r.x.reply.Append(p) }
func (r relay) more(time.Time) bool            { return true }
func (r relay) due(latest time.Time) time.Time { return latest }
func (r relay) tick(time.Time)                 {}
func (r relay) end(cut *rewrite.Failure)       { r.fail(cut) }
func (r relay) describe(*report.Outcome)       {}

// fail cuts the answer off: there is no place for an error in a body that is not toolmend's.
func (r relay) fail(f *rewrite.Failure) {
	r.x.reply.Aborted = r.x.reply.Aborted || f != nil
	r.x.finish(f)
}
