package upstream

import (
	"crypto/sha256"
	"iter"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

const (
	// listingAge is when a listing is asked for again, off the request's path. Behind a Service, or between two
	// requests, a server can be replaced without any connection failing.
	listingAge = time.Minute
	// Clients choose names and credentials, so the caches are bounded, and their keys are hashes.
	maxModels, maxListings = 1024, 256
)

type hash = [sha256.Size]byte

// memory is what has been found out about an upstream.
type memory struct {
	epoch    atomic.Uint64                   // counts the signs of a restart; what is older is in doubt
	listings *lru.Cache[hash, listed]        // by credentials
	latest   atomic.Pointer[servers.Listing] // shared by all credentials that get the same
	asking   singleflight.Group              // for a listing, by credentials
	learning sync.Mutex                      // held while an entry of models is read and replaced
	models   *lru.Cache[hash, learned]       // by name
}

type listed struct {
	listing *servers.Listing
	askedAt time.Time
	epoch   uint64
}

type learned struct {
	lessons Lessons
	epoch   uint64
}

func newMemory() memory {
	listings, _ := lru.New[hash, listed](maxListings) // fails only for a size below 1
	models, _ := lru.New[hash, learned](maxModels)
	return memory{listings: listings, models: models}
}

// Lessons is a set.
type Lessons uint32

// With returns the set with one more.
func (l Lessons) With(lesson rewrite.Lesson) Lessons { return l | 1<<lesson }

// Has reports whether the lesson is in the set.
func (l Lessons) Has(lesson rewrite.Lesson) bool { return l&(1<<lesson) != 0 }

// Facts are what is known of one model on one upstream.
type Facts struct {
	Server  *servers.Profile
	Family  *parsers.Family // nil if no name gives it away
	Root    string          // the name that does
	Lessons Lessons
}

// Facts returns those of a model, for a client that is shown the listing, which may be nil.
func (u *Upstream) Facts(listing *servers.Listing, model string) Facts {
	family, root := listing.Family(u.Catalog.Load(), model)
	return Facts{listing.Server(model), family, root, u.lessons(model)}
}

// After a restart the need of a ban stays: it seldom brings another version, and learning that costs a generation.
func (u *Upstream) lessons(model string) Lessons {
	known, _ := u.models.Get(sha256.Sum256([]byte(model)))
	if known.epoch != u.epoch.Load() {
		return known.lessons & Lessons(0).With(rewrite.NeedsBan)
	}
	return known.lessons
}

// Learn notes what a failed generation has said about a model.
func (u *Upstream) Learn(model string, lesson rewrite.Lesson) {
	u.learning.Lock()
	defer u.learning.Unlock()
	u.models.Add(sha256.Sum256([]byte(model)), learned{u.lessons(model).With(lesson), u.epoch.Load()})
}

// Forget is called on any sign that the upstream has restarted, perhaps with other flags or another model.
func (u *Upstream) Forget() { u.epoch.Add(1) }

// credentials hashes the headers by which servers and gateways tell their clients apart.
func credentials(client *fasthttp.RequestHeader) hash {
	all := make([]byte, 0, 512)
	for key, value := range client.AllInOrder() {
		if isCredential.Match(key) {
			all = append(append(append(append(all, key...), ':'), value...), '\n')
		}
	}
	return sha256.Sum256(all)
}

var isCredential = regexp.MustCompile(`(?i)(authorization|(api-?|subscription-)key|-token|^cookie|^openai-(organization|project))$`)

// Listing returns the models that a client is shown, or nil, and asks for them if need be. After a failure the last
// listing serves for this request: a cut answer is not always a restart, and a restart seldom brings another server.
func (u *Upstream) Listing(client *fasthttp.RequestHeader) *servers.Listing {
	u.checkPool()
	key := credentials(client)
	known, ok := u.listings.Get(key)
	if !ok || known.epoch != u.epoch.Load() {
		return u.list(key, ProbeHeaders(client), known.askedAt)
	}
	if time.Since(known.askedAt) > listingAge {
		go func(headers Headers) {
			defer http1.LogPanic(u.log)
			u.list(key, headers, known.askedAt)
		}(ProbeHeaders(client))
	}
	return known.listing
}

// list replaces the listing that was asked for at the given time. Callers with the same credentials share one request.
func (u *Upstream) list(key hash, headers Headers, outdated time.Time) *servers.Listing {
	result, _, _ := u.asking.Do(string(key[:]), func() (any, error) {
		known, ok := u.listings.Get(key)
		if known.askedAt.After(outdated) {
			return known.listing, nil
		}
		status, body, _ := u.Ask(fasthttp.MethodGet, "/v1/models", nil, headers, time.Now().Add(AskTimeout))
		if found := servers.Read(body); status == fasthttp.StatusOK && found != nil {
			if ok && !known.listing.Equal(found) {
				u.Forget()
			}
			known, ok = listed{listing: u.share(found), epoch: u.epoch.Load()}, true
		}
		if ok {
			known.askedAt = time.Now()
			u.listings.Add(key, known)
		}
		return known.listing, nil
	})
	return result.(*servers.Listing)
}

func (u *Upstream) share(found *servers.Listing) *servers.Listing {
	if latest := u.latest.Load(); latest != nil && latest.Equal(found) {
		return latest
	}
	u.latest.Store(found)
	u.log.Info("server detected", zap.Stringer("upstream", u.Address), zap.String("server", string(found.Server("").Kind)), zap.Int("models", len(found.Models)))
	return found
}

// Models yields each model that some client has been shown since the last restart, with its facts.
func (u *Upstream) Models() iter.Seq2[string, Facts] {
	return func(yield func(string, Facts) bool) {
		seen := map[string]bool{}
		for _, known := range u.listings.Values() {
			for _, m := range known.listing.Models {
				if known.epoch != u.epoch.Load() || seen[m.ID] {
					continue
				}
				seen[m.ID] = true
				if !yield(m.ID, u.Facts(known.listing, m.ID)) {
					return
				}
			}
		}
	}
}
