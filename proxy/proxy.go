// Package proxy is toolmend's HTTP side: fasthttp toward the client and the upstream, routes, cancellation,
// retries, limits and the admin port. It knows nothing of model formats.
//
// To follow a request, read intake.go (from the client to the upstream), exchange.go (the way back) and its three
// handlers: relay.go, observe.go and mend.go.
package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/proxy/internal/store"
	"github.com/toolmend/toolmend/proxy/internal/tracing"
	"github.com/toolmend/toolmend/rewrite"
)

// A Proxy serves clients and the admin port.
type Proxy struct {
	cfg      *config.Config // as at the start; only the routes change
	log      *zap.Logger
	reporter *report.Reporter
	budget   *budget.Budget
	captures *capture.Store  // nil if capture is off
	store    *store.Store    // nil if Responses are not stored
	tracer   *tracing.Tracer // nil if traces are off
	routes   atomic.Pointer[routeTable]
	server   *fasthttp.Server
	admin    *fasthttp.Server
	draining atomic.Bool
	choices  sync.Map // the automatic choices that have been logged

	mu   sync.Mutex
	open map[*exchange]struct{}
}

// idleClientTimeout outlasts the idle timeouts of load balancers, so that they are the ones to close.
const idleClientTimeout = 15 * time.Minute

// New returns a proxy that is ready to serve. It does not contact the upstream, which may still be loading.
func New(cfg *config.Config, log *zap.Logger, version string) (*Proxy, error) {
	p := &Proxy{cfg: cfg, log: log, budget: budget.New(cfg.MemoryBudget), open: map[*exchange]struct{}{}}
	if cfg.CaptureDir != "" {
		captures, err := capture.OpenStore(cfg.CaptureDir, int(cfg.CaptureMaxBytes))
		if err != nil {
			return nil, fmt.Errorf("TOOLMEND_CAPTURE_DIR: %w", err)
		}
		p.captures = captures
	}
	p.reporter = report.New(version, log, p.captures, p.budget)
	p.store = store.Open(cfg, p.budget, p.reporter.NotStored)
	p.setRoutes(cfg)
	p.server = &fasthttp.Server{
		Handler:        p.handle,
		HeaderReceived: http1.TakeOverBody,
		ConnState:      http1.Release,
		ErrorHandler:   p.badRequest,
		Logger:         silence{},

		ReadBufferSize:  int(cfg.MaxHeaderBytes),
		WriteBufferSize: 512, // bodies do not pass through it
		ReadTimeout:     cfg.ClientTimeout,
		IdleTimeout:     idleClientTimeout,

		ReduceMemoryUsage:            true,
		CloseOnShutdown:              true,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
	}
	p.admin = &fasthttp.Server{
		Handler: p.adminHandler(), Logger: silence{},
		ReadBufferSize: 16 << 10, ReadTimeout: time.Minute, MaxRequestBodySize: 64 << 10,
		NoDefaultServerHeader: true,
	}
	return p, nil
}

// BoundMemory keeps the resident memory of the whole process under MEMORY_BUDGET × 1.5 + 64 MiB: it lowers the
// runtime's memory limit, and refuses large requests while the heap is larger than the budget explains. It is
// for a program that does nothing but serve.
func (p *Proxy) BoundMemory() { p.budget.BoundProcess() }

// Trace sends OpenTelemetry traces, if the OTEL_ variables in environ ask for them. It must be called before Serve.
func (p *Proxy) Trace(environ []string, version string) {
	p.tracer = tracing.Start(environ, version, p.log)
}

// Serve serves clients until Shutdown.
func (p *Proxy) Serve(l net.Listener) error {
	return p.server.Serve(&http1.Listener{Listener: l, Log: p.log, Budget: p.budget, MaxHead: int(p.cfg.MaxHeaderBytes), Patience: p.cfg.ClientTimeout})
}

// ServeAdmin serves the probes, metrics and routes until Shutdown.
func (p *Proxy) ServeAdmin(l net.Listener) error {
	return p.admin.Serve(&http1.Listener{Listener: l, Log: p.log, Budget: p.budget, Plain: true})
}

// Reload gives new requests the routes of cfg, or only counts err if that is not nil. Open requests keep theirs.
func (p *Proxy) Reload(cfg *config.Config, err error) {
	defer p.reporter.Reloaded(err)
	if err != nil {
		p.log.Error("the settings file is bad, so the old values stay", zap.Error(err))
		return
	}
	p.setRoutes(cfg)
	p.log.Info("settings reloaded", zap.Int("routes", len(cfg.Routes)))
	if names := cfg.NeedsRestart(p.cfg); len(names) > 0 {
		p.log.Warn("some changed settings take effect only at the next start", zap.Strings("settings", names))
	}
}

// Shutdown fails readiness, accepts for DRAIN_DELAY more, and waits for open requests up to DRAIN_TIMEOUT.
// Those still open then, or when ctx ends, are failed, so that no cut answer looks complete.
func (p *Proxy) Shutdown(ctx context.Context) error {
	p.draining.Store(true)
	select {
	case <-time.After(p.cfg.DrainDelay):
	case <-ctx.Done():
	}
	drain, stop := context.WithTimeout(ctx, p.cfg.DrainTimeout)
	defer stop()
	// fasthttp does not wait for hijacked connections, so the open requests are what counts.
	err := p.server.ShutdownWithContext(drain)
	if !p.waitUntilIdle(drain) {
		p.log.Warn("requests are still open at the end of the drain", zap.Int("requests", p.cancelAll()))
	}
	last, stop := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer stop()
	p.waitUntilIdle(last)
	for p.server.GetOpenConnectionsCount() > 0 && last.Err() == nil {
		time.Sleep(10 * time.Millisecond) // their last bytes are on the way
	}
	_ = p.admin.ShutdownWithContext(last) // a scrape that is cut short is no loss
	for _, u := range p.routes.Load().upstreams {
		u.CloseIdle()
	}
	p.store.Close()
	p.tracer.Close()
	if err != nil && !errors.Is(err, drain.Err()) {
		return fmt.Errorf("closing the listener: %w", err)
	}
	return nil
}

func (p *Proxy) waitUntilIdle(ctx context.Context) bool {
	for {
		p.mu.Lock()
		idle := len(p.open) == 0
		p.mu.Unlock()
		if idle || ctx.Err() != nil {
			return idle
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (p *Proxy) cancelAll() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for x := range p.open {
		x.cancel(rewrite.Failf(rewrite.Shutdown, "the proxy is shutting down"))
	}
	return len(p.open)
}

// admit registers an exchange, unless too many are open.
func (p *Proxy) admit(x *exchange) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) >= p.cfg.MaxRequests {
		return false
	}
	p.open[x] = struct{}{}
	return true
}

func (p *Proxy) dismiss(x *exchange) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, x)
}

// badRequest answers a request whose head fasthttp could not read.
func (p *Proxy) badRequest(ctx *fasthttp.RequestCtx, err error) {
	f := rewrite.Failf(rewrite.BadRequest, "the request is not valid HTTP")
	status := f.Status()
	if _, small := errors.AsType[*fasthttp.ErrSmallBuffer](err); small {
		f = rewrite.Failf(rewrite.TooLarge, "the request's headers are larger than %d bytes (TOOLMEND_MAX_HEADER_BYTES)", p.cfg.MaxHeaderBytes)
		status = fasthttp.StatusRequestHeaderFieldsTooLarge
	} else if http1.IsTimeout(err) {
		f = rewrite.Failf(rewrite.ClientStalled, "the request did not arrive in time (TOOLMEND_CLIENT_TIMEOUT)")
		status = f.Status()
	}
	if c, ok := ctx.Conn().(*http1.Client); ok && c.Refuse() {
		f = noRoom()
		status = f.Status()
	}
	p.routes.Load().fallback().report.ReportUnread(status, f)
	describeFailure(&ctx.Response.Header, f)
	ctx.SetStatusCode(status)
	ctx.SetBody(rewrite.Chat.AppendFailure(nil, f))
}

// silence takes fasthttp's notes on broken connections. The requests' own lines cover those, and the notes can
// quote a request's headers even with SecureErrorLogMessage.
type silence struct{}

func (silence) Printf(string, ...any) {}
