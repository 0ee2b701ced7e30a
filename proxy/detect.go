package proxy

import (
	"cmp"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/rewrite"
)

const (
	probeTimeout = 2 * time.Second
	// listingAge is when a listing is asked for again, off the request's path. Behind a Service, or between two
	// requests, a server can be replaced without any connection failing.
	listingAge = time.Minute
	maxBans    = 1024
)

// knowledge is what has been found out about an upstream, as it concerns one model.
type knowledge struct {
	listing     *servers.Listing
	lacksParser bool
	refusesBan  bool
	needsBan    bool
}

func (u *upstream) knowledge(model string) knowledge {
	u.mu.Lock()
	defer u.mu.Unlock()
	k := u.known
	k.needsBan = u.bans[model]
	return k
}

func (k *knowledge) learn(lesson rewrite.Lesson) {
	k.lacksParser = k.lacksParser || lesson == rewrite.LacksParser
	k.refusesBan = k.refusesBan || lesson == rewrite.RefusesBan
	k.needsBan = k.needsBan || lesson == rewrite.NeedsBan
}

func (u *upstream) learn(lesson rewrite.Lesson, model string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if lesson != rewrite.NeedsBan {
		u.known.learn(lesson)
	} else if len(u.bans) < maxBans && len(model) < 1<<10 {
		u.bans[model] = true
	}
}

// forget is called on any sign that the upstream has restarted, perhaps with other flags or another model.
// The bans stay: a restart seldom brings another version, and learning one again costs a failed generation.
func (u *upstream) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.known = knowledge{}
}

// detect returns the upstream's models, and asks for them if need be, with the client's headers for credentials.
// One probe runs at a time. Those who waited for it share its result, unless it failed for its credentials.
// After a failure the last listing serves for this request: a cut answer is not always a restart, and a restart
// seldom brings another server.
func (u *upstream) detect(client *fasthttp.RequestHeader) *servers.Listing {
	u.checkPool()
	arrived := time.Now()
	u.mu.Lock()
	listed, old := u.known.listing, arrived.Sub(u.probed) > listingAge
	if listed != nil && old {
		u.probed = arrived
	}
	u.mu.Unlock()
	if listed == nil {
		u.probe(u.modelsRequest(client), arrived)
		u.mu.Lock()
		defer u.mu.Unlock()
		return u.lastListing
	}
	if old {
		go func(request *fasthttp.Request) {
			defer logPanic(u.log)
			u.probe(request, arrived)
		}(u.modelsRequest(client))
	}
	return listed
}

func (u *upstream) modelsRequest(client *fasthttp.RequestHeader) *fasthttp.Request {
	request := u.newGet("/v1/models")
	for key, value := range requestHeaders(client, rewritten|translated) {
		if !strings.HasPrefix(string(key), "Content-") && string(key) != fasthttp.HeaderAccept {
			request.Header.AddBytesKV(key, value)
		}
	}
	return request
}

func (u *upstream) probe(request *fasthttp.Request, arrived time.Time) {
	defer fasthttp.ReleaseRequest(request)
	deadline := arrived.Add(probeTimeout)
	select {
	case u.probing <- struct{}{}:
		defer func() { <-u.probing }()
	case <-time.After(time.Until(deadline)):
		return
	}
	u.mu.Lock()
	answered := u.probed.After(arrived)
	u.mu.Unlock()
	if answered {
		return
	}
	response := fasthttp.AcquireResponse()
	defer fasthttp.ReleaseResponse(response)
	var found *servers.Listing
	err := u.pool.DoDeadline(request, response, deadline)
	switch status := response.StatusCode(); {
	case err == nil && status == fasthttp.StatusOK:
		found = servers.Read(response.Body())
	case status == fasthttp.StatusUnauthorized || status == fasthttp.StatusForbidden:
		return
	}
	u.note(found)
}

// note takes the result of a probe, which is nil if it failed.
func (u *upstream) note(found *servers.Listing) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.probed, u.lastListing = time.Now(), cmp.Or(found, u.lastListing)
	switch old := u.known.listing; {
	case found == nil:
	case old != nil && old.Equal(found):
	case old != nil:
		u.known = knowledge{}
		fallthrough
	default:
		u.known.listing = found
		u.log.Info("server detected", zap.Stringer("upstream", u.address), zap.String("server", string(found.Server("").Kind)), zap.Int("models", len(found.Models)))
	}
}
