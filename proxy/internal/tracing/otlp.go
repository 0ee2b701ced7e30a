package tracing

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/toolmend/toolmend/proxy/internal/http1"
)

// A collector is where spans go, and how.
type collector struct {
	url     *url.URL
	headers http.Header
	timeout time.Duration // of one batch with its retries, or 0 for any
	gzip    bool
	tls     tls.Config
}

// An exporter speaks OTLP over HTTP.
type exporter struct {
	*collector
	client   http.Client
	resource resource.Resource
	scope    common.InstrumentationScope
}

func newExporter(to *collector, attributes map[string]string, version string) *exporter {
	to.headers.Set("Content-Type", "application/x-protobuf")
	if to.headers.Get("User-Agent") == "" {
		to.headers.Set("User-Agent", "toolmend/"+version)
	}
	if to.gzip {
		to.headers.Set("Content-Encoding", "gzip")
	}
	e := &exporter{collector: to, scope: common.InstrumentationScope{Name: "toolmend", Version: version}, client: http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &to.tls, IdleConnTimeout: time.Minute},
		// A redirect would take the headers' credentials to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		e.resource.Attributes = append(e.resource.Attributes, &common.KeyValue{Key: key, Value: stringValue(attributes[key])})
	}
	return e
}

const firstBackoff, lastBackoff = 250 * time.Millisecond, 4 * time.Second

// export sends a batch. Its error has neither the URL nor the headers, which may hold keys.
func (e *exporter) export(ctx context.Context, batch []*otlp.Span) error {
	body, err := e.encode(batch)
	if err != nil {
		return err
	}
	if e.timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, e.timeout)
		defer stop()
	}
	for backoff := firstBackoff; ; backoff *= 2 {
		again, pause, err := e.post(ctx, body)
		if !again || backoff > lastBackoff {
			return err
		}
		select {
		case <-time.After(max(pause, backoff/2+rand.N(backoff))):
		case <-ctx.Done():
			return err
		}
	}
}

// encode makes an ExportTraceServiceRequest. TracesData has the same fields, in a package without gRPC.
func (e *exporter) encode(batch []*otlp.Span) ([]byte, error) {
	body, err := proto.Marshal(&otlp.TracesData{ResourceSpans: []*otlp.ResourceSpans{
		{Resource: &e.resource, ScopeSpans: []*otlp.ScopeSpans{{Scope: &e.scope, Spans: batch}}},
	}})
	if err != nil || !e.gzip {
		return body, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(body) // a failure shows in Close
	err = w.Close()
	return packed.Bytes(), err
}

// passing are the statuses after which OTLP has a batch sent again.
var passing = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// post sends a batch once. With an error, it reports whether to try again, and the pause that the collector asks for.
func (e *exporter) post(ctx context.Context, body []byte) (again bool, pause time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return false, 0, http1.Innermost(err)
	}
	request.Header = e.headers
	response, err := e.client.Do(request)
	if err != nil {
		return true, 0, http1.Innermost(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can serve again
	status := response.StatusCode
	if status/100 == 2 {
		return false, 0, nil
	}
	asked, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 8) // at most 255 s, and 0 for a date
	return slices.Contains(passing, status), time.Duration(asked) * time.Second, fmt.Errorf("the collector answers with status %d", status)
}
