package http1

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/config"
)

// The content types of what toolmend writes.
const (
	JSONType   = "application/json"
	StreamType = "text/event-stream"
)

// A Request is a client's request as it goes to the upstream.
type Request struct {
	Header *fasthttp.RequestHeader // the client's
	Target []byte                  // the path and query
	Length int                     // of the body, or Chunked
	Trace  *TraceContext           // in place of the client's, unless nil

	Rewritten  bool // the body is toolmend's, which reads the answer, so neither is compressed
	Translated bool // it goes to another API's endpoint
	Upgrade    bool // it asks for a WebSocket
}

// The headers of a TraceContext.
const (
	Traceparent = "Traceparent"
	Tracestate  = "Tracestate"
)

// A TraceContext is W3C's: it names the span of which a request is a part.
type TraceContext struct{ Parent, State string }

// Replaces reports whether a client's header gives way to the context, which may be nil.
func (c *TraceContext) Replaces(name string) bool {
	return c != nil && (name == Traceparent || name == Tracestate)
}

// Headers returns the context's names and values, or none for nil.
func (c *TraceContext) Headers() [][2]string {
	switch {
	case c == nil:
		return nil
	case c.State == "":
		return [][2]string{{Traceparent, c.Parent}}
	}
	return [][2]string{{Traceparent, c.Parent}, {Tracestate, c.State}}
}

// digests are the headers that no longer hold once a body has changed.
var digests = []string{"Content-Md5", "Content-Digest", "Etag"}

// hopByHop reports whether a header ends at this connection. key is in canonical case.
func hopByHop(key []byte, connection [][]byte) bool {
	switch string(key) {
	case "Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Content-Length":
		return true
	}
	return bytes.HasPrefix(key, []byte("Proxy-")) || lists(connection, key)
}

// lists reports whether any of a header's values has the token in its list.
func lists(values [][]byte, token []byte) bool {
	for _, value := range values {
		for item := range bytes.SplitSeq(value, []byte(",")) {
			if bytes.EqualFold(bytes.TrimSpace(item), token) {
				return true
			}
		}
	}
	return false
}

// WantsWebSocket reports whether a request asks for one.
func WantsWebSocket(h *fasthttp.RequestHeader) bool {
	return lists(h.PeekAll(fasthttp.HeaderConnection), []byte("upgrade")) && bytes.EqualFold(h.Peek(fasthttp.HeaderUpgrade), []byte("websocket"))
}

func cloneAll(values [][]byte) (clones [][]byte) {
	for _, value := range values {
		clones = append(clones, bytes.Clone(value))
	}
	return clones
}

// Headers yields the client's headers as the upstream gets them, but for Host and the body's framing.
func (r *Request) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		h := r.Header
		connection := cloneAll(h.PeekAll(fasthttp.HeaderConnection))
		for key, value := range h.AllInOrder() { // All would parse the cookies and write them anew
			name := string(key)
			local := name == fasthttp.HeaderHost || name == fasthttp.HeaderExpect || hopByHop(key, connection) || r.Trace.Replaces(name)
			outdated := r.Rewritten && (name == fasthttp.HeaderAcceptEncoding || name == fasthttp.HeaderContentEncoding || slices.Contains(digests, name))
			if !local && !outdated && !yield(key, value) {
				return
			}
		}
		added := r.Trace.Headers()
		if r.Rewritten {
			added = append(added, [2]string{fasthttp.HeaderAcceptEncoding, "identity"})
		}
		if key := h.Peek("X-Api-Key"); r.Translated && len(key) > 0 && len(h.Peek(fasthttp.HeaderAuthorization)) == 0 {
			added = append(added, [2]string{fasthttp.HeaderAuthorization, "Bearer " + string(key)})
		}
		if r.Upgrade {
			added = append(added, [2]string{fasthttp.HeaderConnection, "Upgrade"}, [2]string{fasthttp.HeaderUpgrade, "websocket"})
		}
		for _, header := range added {
			if !yield([]byte(header[0]), []byte(header[1])) {
				return
			}
		}
	}
}

// Target is the path and query as the client wrote them, without the scheme and host of an absolute URL.
func Target(ctx *fasthttp.RequestCtx) []byte {
	target := ctx.RequestURI()
	_, rest, absolute := bytes.Cut(target, []byte("://"))
	if !absolute || target[0] == '/' {
		return target
	}
	end := bytes.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	return append([]byte("/"), bytes.TrimPrefix(rest[end:], []byte("/"))...)
}

func (r *Request) appendHead(dst []byte, to *config.Upstream) []byte {
	h := r.Header
	dst = append(append(dst, h.Method()...), ' ')
	if bytes.HasPrefix(r.Target, []byte("/")) {
		dst = append(dst, to.Prefix...)
	}
	dst = append(append(append(append(dst, r.Target...), " HTTP/1.1\r\nHost: "...), to.Host...), "\r\n"...)
	for key, value := range r.Headers() {
		dst = append(append(append(append(dst, key...), ": "...), value...), "\r\n"...)
	}
	switch {
	case r.Length == Chunked:
		dst = append(dst, "Transfer-Encoding: chunked\r\n"...)
	case r.Length >= 0 || h.IsPost() || h.IsPut() || h.IsPatch():
		dst = append(strconv.AppendInt(append(dst, "Content-Length: "...), int64(max(r.Length, 0)), 10), "\r\n"...)
	}
	return append(dst, "\r\n"...)
}

// CopyHead gives the client the upstream's status and end-to-end headers.
func CopyHead(dst, src *fasthttp.ResponseHeader, from *config.Upstream) {
	dst.Reset()
	dst.SetNoDefaultContentType(true)
	dst.SetStatusCode(src.StatusCode())
	connection := cloneAll(src.PeekAll(fasthttp.HeaderConnection))
	for key, value := range src.All() {
		if !hopByHop(key, connection) {
			dst.AddBytesKV(key, value)
		}
	}
	relocate(dst, from)
}

// relocate points a redirect to the upstream's own address, which a client cannot reach or should not, at toolmend.
func relocate(h *fasthttp.ResponseHeader, from *config.Upstream) {
	location := h.Peek(fasthttp.HeaderLocation)
	if len(location) == 0 {
		return
	}
	base := from.String()
	if from.Network == "unix" {
		base = "http://" + from.Host
	}
	if path, own := strings.CutPrefix(string(location), base+"/"); own && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, `\`) {
		h.Set(fasthttp.HeaderLocation, "/"+path)
	}
}

// DescribeBody sets the type of a body that is toolmend's own, and drops what described the upstream's.
func DescribeBody(h *fasthttp.ResponseHeader, contentType string) {
	if !bytes.HasPrefix(h.ContentType(), []byte(contentType)) {
		h.SetContentType(contentType)
	}
	h.Del(fasthttp.HeaderContentEncoding)
	for _, key := range digests {
		h.Del(key)
	}
}

// Compressed reports whether a Content-Encoding changes the bytes.
func Compressed(encoding []byte) bool {
	return len(encoding) > 0 && !bytes.EqualFold(encoding, []byte("identity"))
}

// IsStream tells an event stream from a whole body by its type, and without a telling one by what was asked for.
func IsStream(contentType []byte, asked bool) bool {
	contentType = bytes.ToLower(contentType)
	return bytes.Contains(contentType, []byte(StreamType)) || asked && !bytes.Contains(contentType, []byte("json"))
}
