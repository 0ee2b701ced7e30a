package proxy

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	brrr "github.com/molecule-man/go-brrr"
	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// An encoding is a Content-Encoding in which a request can be read.
type encoding struct {
	names  []string
	memory int // the most that a reader takes
	open   func(io.Reader) (io.ReadCloser, error)
}

var encodings = []*encoding{
	{[]string{"gzip", "x-gzip"}, 96 << 10, func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{[]string{"deflate"}, 96 << 10, zlib.NewReader},
	{[]string{"br"}, 17 << 20, func(r io.Reader) (io.ReadCloser, error) { return brrr.NewReader(r), nil }},
	{[]string{"zstd"}, 10 << 20, func(r io.Reader) (io.ReadCloser, error) {
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20)) // the limit of RFC 9659
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}},
}

// encodingOf returns nil for a body that is plain, or cannot be unpacked.
func encodingOf(h *fasthttp.RequestHeader) *encoding {
	name := strings.ToLower(string(h.ContentEncoding()))
	if i := slices.IndexFunc(encodings, func(e *encoding) bool { return slices.Contains(e.names, name) }); i >= 0 {
		return encodings[i]
	}
	return nil
}

// unpack fills the exchange's body, within the same limit and budget as a plain one.
func (e *encoding) unpack(x *exchange, packed []byte) *rewrite.Failure {
	if !x.held.Set(e.memory) {
		return noRoom()
	}
	reader, err := e.open(bytes.NewReader(packed))
	if err == nil {
		defer reader.Close()
		err = fill(&x.body, reader, http1.Chunked, int(x.proxy.cfg.MaxRequestBytes))
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errTooLarge), errors.Is(err, http1.ErrNoRoom):
		return uploadFailure(x, err)
	}
	return rewrite.Failf(rewrite.BadRequest, "the request's body cannot be unpacked as %s: %v", e.names[0], err)
}
