package upstream

import (
	"crypto/sha256"
	"iter"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite"
)

const (
	// Clients choose names and credentials, so the caches are bounded, and their keys are hashes.
	maxModels, maxListings = 1024, 256
	// maxAsking bounds the requests for listings under way, whose answers are not charged to any client.
	maxAsking = 16
)

type hash = [sha256.Size]byte

// memory is what has been found out about an upstream.
type memory struct {
	epoch    atomic.Uint64                   // counts the signs of a restart; what is older is in doubt
	listings *lru.Cache[hash, listed]        // by prefix and credentials
	latest   atomic.Pointer[servers.Listing] // shared by all credentials that get the same
	asking   singleflight.Group              // for a listing, by the same key
	slots    chan struct{}                   // one for each such request
	learning sync.Mutex                      // held while an entry of models is read and replaced
	models   *lru.Cache[hash, learned]       // by Model
	probes   probes
}

type learned struct {
	lessons Lessons
	quirks  rewrite.Quirks
	epoch   uint64
}

func newMemory() memory {
	listings, _ := lru.New[hash, listed](maxListings) // fails only for a size below 1
	models, _ := lru.New[hash, learned](maxModels)
	probed, _ := lru.New[hash, *probed](maxProbed)
	return memory{listings: listings, slots: make(chan struct{}, maxAsking), models: models, probes: probes{entries: probed}}
}

// Lessons is a set.
type Lessons uint32

// With returns the set with one more.
func (l Lessons) With(lesson rewrite.Lesson) Lessons { return l | 1<<lesson }

// Has reports whether the lesson is in the set.
func (l Lessons) Has(lesson rewrite.Lesson) bool { return l&(1<<lesson) != 0 }

// A Model is one as a client names it. A gateway may have another server behind each prefix.
type Model struct {
	Prefix string // of the request's path, before "/v1"
	Name   string
}

func (m Model) key() hash { return sha256.Sum256([]byte(m.Prefix + " " + m.Name)) }

// Facts are what is known of one model on one upstream.
type Facts struct {
	Server  *servers.Profile
	Family  *parsers.Family // nil if no name gives it away
	Root    string          // the name that does
	Lessons Lessons
	Quirks  rewrite.Quirks
	Prefix  string
	Base    servers.Model // as which it is probed; it has no ID if it is not
	// Findings depend on the route too, so the planner fills them in.
	Findings *rewrite.Findings
}

// Facts returns those of a model, for a client that is shown the listing, which may be nil.
func (u *Upstream) Facts(listing *servers.Listing, m Model) Facts {
	family, root := listing.Family(u.Catalog.Load(), m.Name)
	known := u.learned(m)
	return Facts{Server: listing.Server(m.Name), Family: family, Root: root, Lessons: known.lessons, Quirks: known.quirks, Prefix: m.Prefix, Base: listing.Base(m.Name)}
}

// learned returns what has been learned of a model since the last restart.
func (u *Upstream) learned(m Model) learned {
	epoch := u.epoch.Load()
	if known, _ := u.models.Get(m.key()); known.epoch == epoch {
		return known
	}
	return learned{epoch: epoch}
}

// Learn notes what a failed generation has said about a model.
func (u *Upstream) Learn(m Model, lesson rewrite.Lesson) {
	u.learning.Lock()
	defer u.learning.Unlock()
	known := u.learned(m)
	known.lessons = known.lessons.With(lesson)
	u.models.Add(m.key(), known)
}

// LearnQuirks notes what a model has refused.
func (u *Upstream) LearnQuirks(m Model, quirks rewrite.Quirks) {
	u.learning.Lock()
	defer u.learning.Unlock()
	known := u.learned(m)
	known.quirks |= quirks
	u.models.Add(m.key(), known)
}

// Forget is called on any sign that the upstream has restarted, perhaps with other flags or another model.
func (u *Upstream) Forget() { u.epoch.Add(1) }

// Models yields each model that some client has been shown since the last restart, with its facts.
func (u *Upstream) Models() iter.Seq2[Model, Facts] {
	return func(yield func(Model, Facts) bool) {
		seen := map[Model]bool{}
		for _, known := range u.listings.Values() {
			if known.listing == nil || known.epoch != u.epoch.Load() {
				continue
			}
			for _, entry := range known.listing.Models {
				m := Model{known.prefix, entry.ID}
				if !seen[m] && !yield(m, u.Facts(known.listing, m)) {
					return
				}
				seen[m] = true
			}
		}
	}
}
