package upstream

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/tracing"
	"github.com/toolmend/toolmend/rewrite"
)

const (
	// probeWait is how long requests wait for a model's first probes, before they are served without.
	probeWait = 3 * time.Second
	// probeTimeout bounds one request of a probe, which queues behind the server's other work.
	probeTimeout = time.Minute
	// recipeTimeout bounds one of a recipe, for which a client waits without keep-alives.
	recipeTimeout = 10 * time.Second
	// Probes that found no recipe are repeated after firstRetry, and then at twice the interval, up to lastRetry.
	firstRetry, lastRetry = time.Minute, time.Hour
	// doubtInterval is the least time between probes that a failed recipe or a sign of a restart asks for. One
	// client can cause either.
	doubtInterval = 10 * time.Second
	// No model is loaded within a shorter pause between two requests than this.
	longPause = 10 * time.Second
	maxProbed = 256
)

// probes is what has been probed on an upstream, or is being probed.
type probes struct {
	mu      sync.Mutex // guards the entries' fields
	entries *lru.Cache[hash, *probed]
}

type probed struct {
	findings *rewrite.Findings // nil until the first probes have ended, and once they are outdated
	epoch    uint64            // the upstream's, when the latest probes began
	began    time.Time         // when they did
	due      time.Time         // when to probe again, or zero for never
	interval time.Duration     // from the last failure to due
	used     time.Time         // by the latest request

	// These are of the latest probes or look at the template, whichever came last.
	started time.Time
	running chan struct{} // closed at its end; nil from then on
	awaited bool          // the model may be another than the findings say, or there are none
}

// A Subject is a model as one route would have it probed.
type Subject struct {
	Plan   rewrite.Plan
	Prefix string
	Model  servers.Model // another entry in the listing is another subject
}

func (s *Subject) key() hash {
	p := &s.Plan
	return sha256.Sum256(fmt.Appendf(nil, "%q %#v %q %q %q %q %p", s.Prefix, s.Model, p.Server, p.Route.Parser, p.Route.Recipe, p.Route.Thinking, p.Route.Catalog))
}

// Findings returns what probes have shown so far, which may be nil, and whether some are under way.
func (u *Upstream) Findings(s *Subject) (findings *rewrite.Findings, probing bool) {
	u.probes.mu.Lock()
	defer u.probes.mu.Unlock()
	if e, ok := u.probes.entries.Get(s.key()); ok {
		return e.findings, e.running != nil
	}
	return nil, false
}

// Probe is Findings for a request that would use them. It starts the probes that are due, with the client's
// credentials, and waits a short while for those that come first or after a restart. A model can also be replaced
// without any sign, so its template is looked at after each long pause, and otherwise as often as the listing.
func (u *Upstream) Probe(s *Subject, client *fasthttp.RequestHeader, span *tracing.Span) *rewrite.Findings {
	key, now, epoch := s.key(), time.Now(), u.epoch.Load()
	u.probes.mu.Lock()
	e, ok := u.probes.entries.Get(key)
	if !ok {
		e = &probed{due: now}
		u.probes.entries.Add(key, e)
	}
	start := func(work func(*probed, Subject, *Side), awaited bool) {
		e.started, e.running, e.awaited = now, make(chan struct{}), awaited
		// A probe's connection is not reused, since llama.cpp closes one after a stream without saying so.
		headers := append(ProbeHeaders(client), [2]string{fasthttp.HeaderConnection, "close"})
		go work(e, *s, &Side{Upstream: u, Prefix: s.Prefix, Span: span, headers: headers})
	}
	due := !e.due.IsZero() && !now.Before(e.due)
	restarted, paused := e.epoch != epoch && now.Sub(e.began) >= doubtInterval, now.Sub(e.used) >= longPause
	if idle := e.running == nil; idle && (due || restarted) {
		e.began, e.epoch = now, epoch
		start(u.probe, restarted || e.findings == nil)
	} else if idle && e.findings.Recipe() != "" && (paused || now.Sub(e.started) >= listingAge) {
		start(u.look, paused)
	}
	e.used = now
	findings, running, awaited, deadline := e.findings, e.running, e.awaited, e.started.Add(probeWait)
	u.probes.mu.Unlock()
	if running == nil || !awaited {
		return findings
	}
	select {
	case <-running:
	case <-time.After(time.Until(deadline)):
	}
	findings, _ = u.Findings(s)
	return findings
}

// look drops the findings and probes anew, if the template shows another model.
func (u *Upstream) look(e *probed, s Subject, side *Side) {
	outdated := u.outdated(e.findings, s, side) // only the work that is running changes them
	u.probes.mu.Lock()
	if outdated {
		u.Forget() // what else was learned is of the old model too
		e.findings, e.began, e.epoch, e.awaited = nil, time.Now(), u.epoch.Load(), true
	} else {
		close(e.running)
		e.running = nil
	}
	u.probes.mu.Unlock()
	if outdated {
		u.probe(e, s, side)
	}
}

func (u *Upstream) outdated(f *rewrite.Findings, s Subject, side *Side) bool {
	defer http1.LogPanic(u.log)
	s.Plan.Upstream = side
	return f.Outdated(s.Plan, s.Model.ID)
}

func (u *Upstream) probe(e *probed, s Subject, side *Side) {
	var found *rewrite.Findings
	side.Span = side.Span.Probe(s.Model.ID)
	defer func() {
		side.Span.EndProbe(found, side.denied)
		u.conclude(e, found, side.denied)
	}()
	defer http1.LogPanic(u.log)
	s.Plan.Upstream = side
	found = rewrite.Probe(s.Plan, s.Model.ID)
	if side.denied {
		return
	}
	u.log.Info("model probed", zap.Stringer("upstream", u.Address), zap.String("model", s.Model.ID[:min(len(s.Model.ID), 128)]),
		zap.String("recipe", string(found.Recipe())), zap.String("reason", found.Reason))
}

// conclude stores a result. Probes that were turned away say nothing of the model, but only of one client's
// credentials or quota, so the next request tries with its own.
func (u *Upstream) conclude(e *probed, found *rewrite.Findings, denied bool) {
	u.probes.mu.Lock()
	defer u.probes.mu.Unlock()
	close(e.running)
	e.running = nil
	switch {
	case denied:
		e.due = e.began
		return
	case found.Recipe() != "":
		e.due, e.interval = time.Time{}, 0
	default:
		e.interval = min(max(2*e.interval, firstRetry), lastRetry)
		e.due = time.Now().Add(e.interval)
	}
	e.findings = found
}

// Doubt has the model probed again soon. Until then its findings stay, so one request's failure changes
// nothing for another.
func (u *Upstream) Doubt(s *Subject) {
	u.probes.mu.Lock()
	defer u.probes.mu.Unlock()
	if e, ok := u.probes.entries.Get(s.key()); ok && e.due.IsZero() {
		e.due = e.began.Add(doubtInterval)
	}
}

// A Side makes the requests that one probe, or one client's recipe, needs beside its generations.
type Side struct {
	Upstream *Upstream
	Prefix   string                  // of the client's path
	Client   *fasthttp.RequestHeader // for its credentials, which are copied when first needed
	Span     *tracing.Span           // the parent of its requests, or nil

	headers Headers
	denied  bool // a request was turned away for its credentials or their quota
}

// Post implements rewrite.Upstream.
func (s *Side) Post(path string, body [][]byte) (status int, answer []byte, err error) {
	if s.headers == nil {
		s.headers = ProbeHeaders(s.Client)
	}
	timeout := probeTimeout
	if s.Client != nil {
		timeout = recipeTimeout
	}
	status, answer, err = s.Upstream.askWithin(s.Span, fasthttp.MethodPost, s.Prefix+path, bytes.Join(body, nil), s.headers, time.Now().Add(timeout))
	// A gateway may forbid the side routes alone, which is a fact about the model.
	turnedAway := status == fasthttp.StatusUnauthorized || status == fasthttp.StatusForbidden || status == fasthttp.StatusTooManyRequests
	s.denied = s.denied || turnedAway && (path == string(rewrite.Chat) || status == fasthttp.StatusTooManyRequests)
	return status, answer, http1.Innermost(err)
}
