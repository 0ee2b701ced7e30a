package upstream

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/rewrite"
)

// A server lists one model, whose root can be changed.
type server struct {
	*Upstream
	root     atomic.Value
	conns    atomic.Int32
	listings atomic.Int32
	status   atomic.Int32 // of listings, if not 200
	hold     sync.RWMutex // locked to make listings wait
}

var m = Model{Name: "m"}

func start(t *testing.T) *server {
	s := new(server)
	s.root.Store("Qwen/Qwen3-8B")
	backend := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		if q.URL.Path != "/v1/models" {
			body, _ := io.ReadAll(q.Body)
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprintln(w, q.Method, q.URL.Path, q.Header.Get("X-Toolmend-Probe"), q.Header.Get("Authorization"), q.Header.Get("Content-Type"), string(body))
			return
		}
		s.listings.Add(1)
		s.hold.RLock()
		defer s.hold.RUnlock()
		w.WriteHeader(cmp.Or(int(s.status.Load()), http.StatusOK))
		fmt.Fprintf(w, `{"data":[{"id":"m","root":%q}]}`, s.root.Load())
	}))
	backend.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	backend.Start()
	t.Cleanup(backend.Close)
	cfg, err := config.Load([]string{"TOOLMEND_UPSTREAM=" + backend.URL})
	if err != nil {
		t.Fatal(err)
	}
	s.Upstream = New(cfg.Routes[0].Upstream, cfg, budget.New(0), zap.NewNop())
	return s
}

func client(headers ...string) *fasthttp.RequestHeader {
	h := new(fasthttp.RequestHeader)
	if err := h.Read(bufio.NewReader(strings.NewReader("GET / HTTP/1.1\r\n" + strings.Join(append(headers, "Host: t"), "\r\n") + "\r\n\r\n"))); err != nil {
		panic(err)
	}
	return h
}

// age makes the listing of a client without credentials due for renewal.
func (s *server) age() {
	key := listingKey(client(), "")
	known, _ := s.Upstream.listings.Get(key)
	known.expires = time.Now().Add(-time.Second)
	s.Upstream.listings.Add(key, known)
}

// renew waits until that listing has been asked for again.
func (s *server) renew(t *testing.T) {
	s.age()
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		s.Listing(client(), "", nil)
		if known, _ := s.Upstream.listings.Get(listingKey(client(), "")); known.expires.After(began) {
			return
		} else if time.Since(began) > 20*time.Second {
			t.Fatal("the listing is not renewed")
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestProbeHasTheClientsCredentialsAndItsOwnBody(t *testing.T) {
	headers := ProbeHeaders(client("X-Api-Key: k", "Content-Type: text/plain", "Content-Encoding: gzip"))
	status, answer, err := start(t).Ask("POST", "/tokenize", []byte("{}"), headers, time.Now().Add(time.Minute))
	equal(t, "answer", fmt.Sprintf("%d %v %s", status, err, answer), "202 <nil> POST /tokenize 1 Bearer k application/json {}\n")
}

func TestOldConnectionsAreNotReused(t *testing.T) {
	for maxAge, want := range map[time.Duration]int32{0: 3, time.Minute: 1} {
		s := start(t)
		s.maxAge = maxAge
		for range 3 {
			_, _, giveBack, err := s.borrow()
			if err != nil {
				t.Fatal(err)
			}
			giveBack(true)
		}
		for deadline := time.Now().Add(20 * time.Second); s.conns.Load() < want && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		equal(t, "connections", s.conns.Load(), want)
	}
}

func TestOldListingIsRenewedOffTheRequestsPath(t *testing.T) {
	s := start(t)
	first := s.Listing(client(), "", nil)
	s.root.Store("zai-org/GLM-4.5")
	s.age()
	s.hold.Lock()
	equal(t, "the listing meanwhile", s.Listing(client(), "", nil), first)
	s.hold.Unlock()
	s.renew(t)
	equal(t, "root", s.Facts(s.Listing(client(), "", nil), m).Root, "zai-org/GLM-4.5")
}

func TestLessonsGoWithAChangedListing(t *testing.T) {
	s := start(t)
	s.Listing(client(), "", nil)
	s.Learn(m, rewrite.LacksParser)
	s.renew(t)
	equal(t, "after the same listing", s.learned(m).lessons.Has(rewrite.LacksParser), true)
	s.root.Store("zai-org/GLM-4.5")
	s.Listing(client("Authorization: other"), "", nil)
	equal(t, "after another key's listing", s.learned(m).lessons.Has(rewrite.LacksParser), true)
	s.renew(t)
	equal(t, "after a changed listing", s.learned(m).lessons.Has(rewrite.LacksParser), false)
}

func TestFactsAreBoundedAndLearningGoesOn(t *testing.T) {
	s := start(t)
	for i := range 2 * maxModels {
		s.Learn(Model{Name: fmt.Sprint(i)}, rewrite.NeedsBan)
	}
	s.Learn(m, rewrite.NeedsBan)
	equal(t, "models", s.models.Len(), maxModels)
	equal(t, "the last lesson", s.learned(m).lessons.Has(rewrite.NeedsBan), true)

	first := s.Listing(client(), "", nil)
	for i := range maxListings + 9 {
		equal(t, "the one copy of equal listings", s.Listing(client(fmt.Sprint("Authorization: ", i)), "", nil), first)
	}
	equal(t, "listings", s.Upstream.listings.Len(), maxListings)
}

func TestHeadersThatAreNoCredentialsShareAListing(t *testing.T) {
	s := start(t)
	for i := range 3 {
		s.Listing(client("Authorization: k", fmt.Sprint("Idempotency-Key: ", i), fmt.Sprint("X-Request-Id: ", i)), "", nil)
	}
	equal(t, "listings asked for", s.listings.Load(), 1)
}

func TestMissingListingIsRememberedAndAnErrorOnlyBriefly(t *testing.T) {
	for status, age := range map[int32]time.Duration{401: listingAge, 404: listingAge, 405: listingAge, 501: listingAge, 429: errorAge, 503: errorAge} {
		s := start(t)
		s.status.Store(status)
		_, got := s.list("", nil, nil)
		equal(t, fmt.Sprint("age after ", status), got, age)
		for range 9 {
			equal(t, "listing", s.Listing(client(), "", nil), nil)
		}
		if age == listingAge {
			equal(t, "listings asked for", s.listings.Load(), 2)
		}
		s.status.Store(0)
		s.age()
		equal(t, "a listing that has come is waited for", s.Listing(client(), "", nil) != nil, true)
	}
}

func TestRestartDropsEveryFact(t *testing.T) {
	s := start(t)
	s.status.Store(404)
	s.Listing(client(), "", nil)
	s.Learn(m, rewrite.NeedsBan)
	s.Learn(m, rewrite.RefusesBan)
	equal(t, "lessons", s.learned(m).lessons, Lessons(0).With(rewrite.NeedsBan).With(rewrite.RefusesBan))
	equal(t, "lessons under another prefix", s.learned(Model{"/other", "m"}).lessons, 0)
	s.status.Store(0)
	s.Forget()
	equal(t, "lessons afterwards", s.learned(m).lessons, 0)
	equal(t, "the listing is asked for anew", s.Listing(client(), "", nil) != nil, true)
}
