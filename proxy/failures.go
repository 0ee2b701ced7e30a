package proxy

import (
	"errors"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

func noRoom() *rewrite.Failure {
	return rewrite.Failf(rewrite.Overloaded, "no memory or descriptor is left for the request (TOOLMEND_MEMORY_BUDGET)")
}

// clientFailure explains why a client cannot be given its answer.
func clientFailure(err error) *rewrite.Failure {
	switch {
	case errors.Is(err, http1.ErrNoRoom):
		return noRoom()
	case http1.IsTimeout(err):
		return rewrite.Failf(rewrite.ClientStalled, "the client stopped reading (TOOLMEND_CLIENT_TIMEOUT)")
	}
	return rewrite.Failf(rewrite.ClientLeft, "the client left")
}

// uploadFailure explains why a request's body has not arrived.
func uploadFailure(x *exchange, err error) *rewrite.Failure {
	switch {
	case errors.Is(err, errTooLarge):
		return rewrite.Failf(rewrite.TooLarge, "the request is larger than %d bytes (TOOLMEND_MAX_REQUEST_BYTES)", x.proxy.cfg.MaxRequestBytes)
	case errors.Is(err, http1.ErrNoRoom):
		return noRoom()
	case errors.Is(err, http1.ErrNotTaken):
		return rewrite.Failf(rewrite.UpstreamIdle, "the upstream has taken none of the request for %v (TOOLMEND_IDLE_TIMEOUT)", x.route.IdleTimeout)
	case http1.IsTimeout(err):
		return rewrite.Failf(rewrite.ClientStalled, "the request's body stopped coming (TOOLMEND_CLIENT_TIMEOUT)")
	case errors.Is(err, http1.ErrFraming):
		return rewrite.Failf(rewrite.BadRequest, "the request's body has %v", err)
	}
	return rewrite.Failf(rewrite.ClientLeft, "the client left while it sent its request")
}

func describeFailure(h *fasthttp.ResponseHeader, f *rewrite.Failure) {
	h.SetStatusCode(f.Status())
	http1.DescribeBody(h, http1.JSONType)
	if f.Reason == rewrite.Overloaded {
		h.Set(fasthttp.HeaderRetryAfter, "1")
	}
}
