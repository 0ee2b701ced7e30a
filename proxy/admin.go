package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
	"github.com/valyala/fasthttp/pprofhandler"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/proxy/internal/upstream"
	"github.com/toolmend/toolmend/rewrite"
)

func (p *Proxy) adminHandler() fasthttp.RequestHandler {
	// Compression would cost more memory than all the rest of an idle process.
	metrics := fasthttpadaptor.NewFastHTTPHandler(promhttp.HandlerFor(p.reporter.Registry, promhttp.HandlerOpts{DisableCompression: true}))
	return func(ctx *fasthttp.RequestCtx) {
		defer http1.LogPanic(p.log)
		switch path := string(ctx.Path()); {
		case path == "/healthz":
			ctx.SetBodyString("ok\n")
		case path == "/readyz":
			if err := p.ready(); err != nil {
				ctx.Error(err.Error()+"\n", fasthttp.StatusServiceUnavailable)
			} else {
				ctx.SetBodyString("ok\n")
			}
		case path == "/metrics":
			metrics(ctx)
		case path == "/routes":
			ctx.SetContentType(http1.JSONType)
			encoder := json.NewEncoder(ctx)
			encoder.SetIndent("", "  ")
			_ = encoder.Encode(p.describeRoutes()) // plain data into memory
		case p.cfg.Pprof && strings.HasPrefix(path, "/debug/pprof/"):
			pprofhandler.PprofHandler(ctx)
		default:
			ctx.Error("not found: this port has /healthz, /readyz, /metrics, /routes and, with TOOLMEND_PPROF, /debug/pprof/\n", fasthttp.StatusNotFound)
		}
	}
}

// readyTimeout outlasts a health check that generates a token, which takes up to 20 s. The prober has its own limit.
const readyTimeout = 25 * time.Second

var errDraining = errors.New("draining")

func (p *Proxy) ready() error {
	if p.draining.Load() {
		return errDraining
	}
	if p.cfg.ReadyPath == "" {
		return nil
	}
	status, _, err := p.routes.Load().fallback().upstream.Ask(fasthttp.MethodGet, p.cfg.ReadyPath, nil, nil, time.Now().Add(readyTimeout))
	if err != nil {
		return fmt.Errorf("asking the upstream: %w", err)
	}
	if status >= fasthttp.StatusBadRequest {
		return fmt.Errorf("the upstream answers %s with %d", p.cfg.ReadyPath, status)
	}
	return nil
}

// A routeView is a route as /routes shows it.
type routeView struct {
	Name     string      `json:"name"`
	Path     string      `json:"path,omitempty"`
	Model    string      `json:"model,omitempty"`
	Upstream string      `json:"upstream"`
	Mode     config.Mode `json:"mode"`
	Parser   string      `json:"parser"`
	// Server stays "auto" until a request has made toolmend ask.
	Server config.Server `json:"server"`
	Models []modelView   `json:"models"`
}

// A modelView is what a route would do for one of the models that its upstream lists.
type modelView struct {
	ID        string        `json:"id"`
	Family    string        `json:"family"`
	Mode      config.Mode   `json:"mode"`
	Reason    string        `json:"reason,omitempty"`
	MarkerBan bool          `json:"marker_ban"`
	Recipe    config.Recipe `json:"recipe,omitempty"`
	// Probes says what they have shown, or "probing". It is absent until a request has needed them.
	Probes string `json:"probes,omitempty"`
}

func (p *Proxy) describeRoutes() (views []routeView) {
	table := p.routes.Load()
	for _, settings := range table.cfg.Routes {
		r := table.routes[settings]
		view := routeView{r.Name, r.Path, r.Model, r.Upstream.String(), r.Mode, r.Parser, r.Server, []modelView{}}
		for m, facts := range r.upstream.Models() {
			var probes string
			facts.Findings, probes = r.probed(p.cfg, facts)
			plan, why := r.plan(p.cfg, facts)
			view.Server = plan.Server
			view.Models = append(view.Models, modelView{m.Name, report.FamilyID(plan.Family), plan.Mode, why, plan.Ban, plan.Findings.Recipe(), probes})
		}
		views = append(views, view)
	}
	return views
}

// probed returns what probes have shown of a model so far, and says it in words.
func (r *route) probed(cfg *config.Config, facts upstream.Facts) (*rewrite.Findings, string) {
	subject := r.subject(cfg, facts)
	if subject == nil {
		return nil, ""
	}
	switch findings, probing := r.upstream.Findings(subject); {
	case probing:
		return findings, "probing"
	case findings != nil:
		return findings, findings.Reason
	}
	return nil, ""
}
