package upstream

import (
	"crypto/sha256"
	"errors"
	"regexp"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/tracing"
)

// How long the result of asking for a listing stands.
const (
	// listingAge is that of a listing, and of an answer that there is none. Behind a Service, or between two
	// requests, a server can be replaced without any connection failing.
	listingAge = time.Minute
	silenceAge = 10 * time.Second // of no answer in time, for which requests have waited
	errorAge   = time.Second      // of an error, as from a server that is loading
)

// listed is the result of asking.
type listed struct {
	listing *servers.Listing // the last one that came, or nil
	prefix  string
	expires time.Time
	epoch   uint64
}

var isCredential = regexp.MustCompile(`(?i)(authorization|(api-?|subscription-)key|-token|^cookie|^openai-(organization|project))$`)

// listingKey hashes the prefix, and the headers by which servers and gateways tell their clients apart.
func listingKey(client *fasthttp.RequestHeader, prefix string) hash {
	all := append(make([]byte, 0, 512), prefix...)
	for key, value := range client.AllInOrder() {
		if isCredential.Match(key) {
			all = append(append(append(append(all, '\n'), key...), ':'), value...)
		}
	}
	return sha256.Sum256(all)
}

// Listing returns the models that a client is shown, or nil, and asks for them if need be. One that is merely old is
// renewed off the request's path. After a failure the last one serves: a cut answer is not always a restart, and
// a restart seldom brings another server.
func (u *Upstream) Listing(client *fasthttp.RequestHeader, prefix string, span *tracing.Span) *servers.Listing {
	u.checkPool()
	key := listingKey(client, prefix)
	known, _ := u.listings.Get(key)
	switch {
	case u.stands(known):
		return known.listing
	case known.listing == nil || known.epoch != u.epoch.Load():
		return u.renew(key, prefix, ProbeHeaders(client), span)
	}
	go func(headers Headers) {
		defer http1.LogPanic(u.log)
		u.renew(key, prefix, headers, span)
	}(ProbeHeaders(client))
	return known.listing
}

func (u *Upstream) stands(known listed) bool {
	return known.epoch == u.epoch.Load() && time.Now().Before(known.expires)
}

// renew asks for a listing. Callers with the same key share one request.
func (u *Upstream) renew(key hash, prefix string, headers Headers, span *tracing.Span) *servers.Listing {
	result, _, _ := u.asking.Do(string(key[:]), func() (any, error) {
		known, _ := u.listings.Get(key)
		if u.stands(known) {
			return known.listing, nil
		}
		found, age := u.list(prefix, headers, span)
		if found != nil {
			if known.listing != nil && !known.listing.Equal(found) {
				u.Forget()
			}
			known.listing = u.share(found)
		}
		if age > 0 {
			u.listings.Add(key, listed{known.listing, prefix, time.Now().Add(age), u.epoch.Load()})
		}
		return known.listing, nil
	})
	return result.(*servers.Listing)
}

// list asks under the prefix, and then without. It also returns how long the result stands.
func (u *Upstream) list(prefix string, headers Headers, span *tracing.Span) (*servers.Listing, time.Duration) {
	deadline := time.Now().Add(AskTimeout)
	select {
	case u.slots <- struct{}{}:
		defer func() { <-u.slots }()
	case <-time.After(AskTimeout):
		return nil, 0
	}
	status, body, err := u.askWithin(span, fasthttp.MethodGet, prefix+"/v1/models", nil, headers, deadline)
	if status == fasthttp.StatusNotFound && prefix != "" {
		status, body, err = u.askWithin(span, fasthttp.MethodGet, "/v1/models", nil, headers, deadline)
	}
	switch {
	case errors.Is(err, fasthttp.ErrTimeout):
		return nil, silenceAge
	case errors.Is(err, fasthttp.ErrBodyTooLarge):
		return nil, listingAge
	case err != nil:
		return nil, 0 // asking a server that is down costs nothing
	case status == fasthttp.StatusOK:
		return servers.Read(body), listingAge
	case status == fasthttp.StatusTooManyRequests, status >= fasthttp.StatusInternalServerError && status != fasthttp.StatusNotImplemented:
		return nil, errorAge
	}
	return nil, listingAge
}

func (u *Upstream) share(found *servers.Listing) *servers.Listing {
	if latest := u.latest.Load(); latest != nil && latest.Equal(found) {
		return latest
	}
	u.latest.Store(found)
	u.log.Info("server detected", zap.Stringer("upstream", u.Address), zap.String("server", string(found.Server("").Kind)), zap.Int("models", len(found.Models)))
	return found
}
