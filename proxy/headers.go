package proxy

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream"
)

// treatment is what happens to a request's body, as far as its headers have to follow.
type treatment uint8

const (
	rewritten  treatment = 1 << iota // toolmend reads the answer, so it must not be compressed
	translated                       // it goes to another endpoint
	upgraded                         // it asks for a WebSocket
)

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

func wantsWebSocket(h *fasthttp.RequestHeader) bool {
	return lists(h.PeekAll(fasthttp.HeaderConnection), []byte("upgrade")) && bytes.EqualFold(h.Peek(fasthttp.HeaderUpgrade), []byte("websocket"))
}

func cloneAll(values [][]byte) (clones [][]byte) {
	for _, value := range values {
		clones = append(clones, bytes.Clone(value))
	}
	return clones
}

// requestHeaders yields the client's headers as the upstream gets them, but for Host and the body's framing.
func requestHeaders(h *fasthttp.RequestHeader, t treatment) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		connection := cloneAll(h.PeekAll(fasthttp.HeaderConnection))
		for key, value := range h.AllInOrder() { // All would parse the cookies and write them anew
			switch name := string(key); {
			case name == fasthttp.HeaderHost, name == fasthttp.HeaderExpect, hopByHop(key, connection):
			case t&rewritten != 0 && (name == fasthttp.HeaderAcceptEncoding || slices.Contains(digests, name)):
			case !yield(key, value):
				return
			}
		}
		var added [][2]string
		if t&rewritten != 0 {
			added = append(added, [2]string{fasthttp.HeaderAcceptEncoding, "identity"})
		}
		if key := h.Peek("X-Api-Key"); t&translated != 0 && len(key) > 0 && len(h.Peek(fasthttp.HeaderAuthorization)) == 0 {
			added = append(added, [2]string{fasthttp.HeaderAuthorization, "Bearer " + string(key)})
		}
		if t&upgraded != 0 {
			added = append(added, [2]string{fasthttp.HeaderConnection, "Upgrade"}, [2]string{fasthttp.HeaderUpgrade, "websocket"})
		}
		for _, header := range added {
			if !yield([]byte(header[0]), []byte(header[1])) {
				return
			}
		}
	}
}

// requestTarget is the path and query as the client wrote them, without the scheme and host of an absolute URL.
func requestTarget(ctx *fasthttp.RequestCtx) []byte {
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

// appendRequestHead writes the head of a request to the upstream. target is the path and query, as written.
func (u *upstream) appendRequestHead(dst []byte, h *fasthttp.RequestHeader, target []byte, length int, t treatment) []byte {
	if dst = append(append(dst, h.Method()...), ' '); bytes.HasPrefix(target, []byte("/")) {
		dst = append(dst, u.address.Prefix...)
	}
	dst = append(append(append(append(dst, target...), " HTTP/1.1\r\nHost: "...), u.address.Host...), "\r\n"...)
	for key, value := range requestHeaders(h, t) {
		dst = append(append(append(append(dst, key...), ": "...), value...), "\r\n"...)
	}
	switch {
	case length == http1.Chunked:
		dst = append(dst, "Transfer-Encoding: chunked\r\n"...)
	case length >= 0 || h.IsPost() || h.IsPut() || h.IsPatch():
		dst = append(strconv.AppendInt(append(dst, "Content-Length: "...), int64(max(length, 0)), 10), "\r\n"...)
	}
	return append(dst, "\r\n"...)
}

// copyResponseHead gives the client the upstream's status and end-to-end headers.
func copyResponseHead(dst, src *fasthttp.ResponseHeader) {
	dst.Reset()
	dst.SetNoDefaultContentType(true)
	dst.SetStatusCode(src.StatusCode())
	connection := cloneAll(src.PeekAll(fasthttp.HeaderConnection))
	for key, value := range src.All() {
		if !hopByHop(key, connection) {
			dst.AddBytesKV(key, value)
		}
	}
}

// relocate points a redirect to the upstream's own address, which a client cannot reach or should not, at toolmend.
func (u *upstream) relocate(h *fasthttp.ResponseHeader) {
	location := h.Peek(fasthttp.HeaderLocation)
	if len(location) == 0 {
		return
	}
	base := u.address.String()
	if u.address.Network == "unix" {
		base = "http://" + u.address.Host
	}
	if path, own := strings.CutPrefix(string(location), base+"/"); own && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, `\`) {
		h.Set(fasthttp.HeaderLocation, "/"+path)
	}
}

// describeBody sets the type of a body that is toolmend's own, and drops what described the upstream's.
func describeBody(h *fasthttp.ResponseHeader, contentType string) {
	if !bytes.HasPrefix(h.ContentType(), []byte(contentType)) {
		h.SetContentType(contentType)
	}
	h.Del(fasthttp.HeaderContentEncoding)
	for _, key := range digests {
		h.Del(key)
	}
}

func compressed(encoding []byte) bool {
	return len(encoding) > 0 && !bytes.EqualFold(encoding, []byte("identity"))
}

// isStream tells an event stream from a whole body by its type, and without a telling one by what was asked for.
func isStream(contentType []byte, asked bool) bool {
	contentType = bytes.ToLower(contentType)
	return bytes.Contains(contentType, []byte(streamType)) || asked && !bytes.Contains(contentType, []byte("json"))
}
