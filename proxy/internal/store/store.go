// Package store keeps translated Responses, in memory or in Valkey or Redis, so that a request can go on from one.
//
// A request is scanned for the ids that toolmend has made (request.go), and these are replaced by what they stand for
// before it is translated (recall.go). Its answer becomes an entry (entry.go) in a backend (memory.go, redis.go).
package store

import (
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/rewrite"
)

// A backend keeps values for a time, and may lose any of them. It is safe for concurrent use.
type backend interface {
	// get returns a value for each key, nil where there is none. The caller must not change them.
	get(keys []key) ([][]byte, error)
	// await is get for entries, which may still be on their way from another request.
	await(keys []key) ([][]byte, error)
	// put keeps the values in their order, and renews those that it has. It never waits for a server.
	put(values []value)
	remove(k key) error
	close()
}

// A Store is safe for concurrent use.
type Store struct {
	backend backend
	maxBody int
}

// Open returns the store that the settings ask for, or nil for none. It contacts no server. lost is told why a
// response has not been stored, on any goroutine.
func Open(cfg *config.Config, b *budget.Budget, lost func(error)) *Store {
	s := &Store{maxBody: int(cfg.MaxRequestBytes)}
	limit := min(int(cfg.StoreMaxBytes), int(b.Limit/4))
	switch {
	case cfg.Store.Memory:
		s.backend = newMemory(b, limit, cfg.StoreTTL, lost)
	case cfg.Store.URL != "":
		s.backend = newRedis(cfg.Store.URL, b, limit, cfg.StoreTTL, lost)
	default:
		return nil
	}
	return s
}

// Close lets go of all memory and connections, once the writes under way have ended.
func (s *Store) Close() {
	if s != nil {
		s.backend.close()
	}
}

// An Owner stands for a credential. All requests without one have the same.
type Owner [sha256.Size]byte

// Cookies and short-lived tokens are left out, since a balancer may change them inside a conversation.
var isCredential = regexp.MustCompile(`(?i)^authorization$|(api-?|subscription-)key$`)

// OwnerOf hashes a request's keys, whichever headers carry them.
func OwnerOf(h *fasthttp.RequestHeader) Owner {
	var keys []string
	for name, value := range h.AllInOrder() {
		if isCredential.Match(name) {
			key := string(value)
			if scheme, token, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "Bearer") {
				key = strings.TrimSpace(token)
			}
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return sha256.Sum256([]byte(strings.Join(slices.Compact(keys), "\n")))
}

// Get returns a stored response object.
func (s *Store) Get(owner Owner, id string, room rewrite.Memory) ([]byte, *rewrite.Failure) {
	e, f := s.response(owner, id, room, notFound("response"))
	if f != nil {
		return nil, f
	}
	tools, err := s.backend.get([]key{e.Tools})
	switch {
	case err != nil:
		return nil, unavailable(err)
	case tools[0] == nil:
		return nil, notFound("response")
	case !room.Reserve(2 * (len(e.response) + len(tools[0]))):
		return nil, noRoom()
	}
	return slices.Concat(e.response[:e.ToolsAt], tools[0], e.response[e.ToolsAt:]), nil
}

// Delete removes a response and its output items. Responses that have gone on from it keep their conversations.
func (s *Store) Delete(owner Owner, id string, room rewrite.Memory) *rewrite.Failure {
	if _, f := s.response(owner, id, room, notFound("response")); f != nil {
		return f
	}
	if err := s.backend.remove(owner.entryKey(id)); err != nil {
		return unavailable(err)
	}
	return nil
}

// response reads the entry of a response's id, or else fails with missing.
func (s *Store) response(owner Owner, id string, room rewrite.Memory, missing *rewrite.Failure) (entry, *rewrite.Failure) {
	entries, f := s.entries([]key{owner.entryKey(id)}, room, missing)
	if f != nil {
		return entry{}, f
	}
	if entries[0].id() != id {
		return entry{}, missing
	}
	return entries[0], nil
}

func (s *Store) entries(keys []key, room rewrite.Memory, missing *rewrite.Failure) (entries []entry, _ *rewrite.Failure) {
	values, err := s.backend.await(keys)
	if err != nil {
		return nil, unavailable(err)
	}
	for _, data := range values {
		e, ok := readEntry(data)
		switch {
		case data == nil:
			return nil, missing
		case !ok:
			return nil, rewrite.Failf(missing.Reason, "the stored response is not in this toolmend's format, version %d", version)
		case !room.Reserve(2 * len(data)):
			return nil, noRoom()
		}
		entries = append(entries, e)
	}
	return entries, nil
}

const whyMissing = "it was made with `store: false` or another key, has been deleted, has expired, " +
	"or the store had no room for it, was down or is another replica's (TOOLMEND_STORE)"

func notFound(what string) *rewrite.Failure {
	return rewrite.Failf(rewrite.NotFound, "the %s is not stored: %s", what, whyMissing)
}

func noRoom() *rewrite.Failure {
	return rewrite.Failf(rewrite.Overloaded, "no memory is left for the stored conversation (TOOLMEND_MEMORY_BUDGET)")
}

func unavailable(err error) *rewrite.Failure {
	return rewrite.Failf(rewrite.StoreUnavailable, "the store of responses does not serve (TOOLMEND_STORE): %v", err)
}
