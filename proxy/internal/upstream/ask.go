package upstream

import (
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/tracing"
)

const (
	// AskTimeout is how long a request waits for the listing.
	AskTimeout = 2 * time.Second
	maxAnswer  = 8 << 20
)

// Headers are names and values.
type Headers [][2]string

// ofOneRequest are headers that a probe does not share. By the last two, a gateway would give the client the probe's
// answer, and vLLM both generations one id.
var ofOneRequest = []string{fasthttp.HeaderAccept, "Idempotency-Key", "X-Request-Id"}

// ProbeHeaders returns the headers of a probe on a client's behalf: its own, for whatever credentials are among
// them, and the mark of a probe. They do not alias the client's.
func ProbeHeaders(client *fasthttp.RequestHeader) Headers {
	headers := Headers{{"X-Toolmend-Probe", "1"}}
	for key, value := range (&http1.Request{Header: client, Rewritten: true, Translated: true}).Headers() {
		if name := string(key); !strings.HasPrefix(name, "Content-") && !slices.Contains(ofOneRequest, name) {
			headers = append(headers, [2]string{name, string(value)})
		}
	}
	return headers
}

// askWithin is Ask as a child of a span, which may be nil.
func (u *Upstream) askWithin(parent *tracing.Span, method, path string, body []byte, headers Headers, deadline time.Time) (status int, answer []byte, err error) {
	span := parent.Ask(method, path, &u.Address)
	if own := span.Context(); own != nil {
		headers = slices.DeleteFunc(slices.Clone(headers), func(header [2]string) bool { return own.Replaces(header[0]) })
		headers = append(headers, own.Headers()...)
	}
	status, answer, err = u.Ask(method, path, body, headers, deadline)
	span.EndAsk(status, err)
	return status, answer, err
}

// Ask makes one request of toolmend's own, with a JSON body or none. An answer over 8 MiB is an error.
func (u *Upstream) Ask(method, path string, body []byte, headers Headers, deadline time.Time) (status int, answer []byte, err error) {
	u.checkPool()
	var request fasthttp.Request
	var response fasthttp.Response
	request.SetRequestURI(u.Address.Prefix + path) // TLS is the dialer's business, so the scheme is always http
	request.Header.SetHost(u.Address.Host)
	request.Header.SetMethod(method)
	for _, header := range headers {
		request.Header.Add(header[0], header[1])
	}
	if body != nil {
		request.Header.SetContentType(http1.JSONType)
		request.SetBodyRaw(body)
	}
	if err := u.pool.DoDeadline(&request, &response, deadline); err != nil {
		return 0, nil, err
	}
	return response.StatusCode(), response.Body(), nil
}
