package proxy

import (
	"bytes"
	"slices"

	"go.uber.org/zap"

	"github.com/valyala/fasthttp"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/proxy/internal/report"
	"github.com/toolmend/toolmend/proxy/internal/upstream"
	"github.com/toolmend/toolmend/rewrite"
)

// A routeTable is one version of the routes. It does not change.
type routeTable struct {
	cfg       *config.Config
	routes    map[*config.Route]*route
	upstreams map[config.Upstream]*upstream.Upstream
}

type route struct {
	*config.Route
	upstream *upstream.Upstream
	report   *report.Route
	family   *parsers.Family // if PARSER names one
}

// setRoutes replaces the table. An upstream that stays keeps its connections and what is known about it.
func (p *Proxy) setRoutes(cfg *config.Config) {
	table := &routeTable{cfg: cfg, routes: map[*config.Route]*route{}, upstreams: map[config.Upstream]*upstream.Upstream{}}
	old := p.routes.Load()
	for _, r := range cfg.Routes {
		u := table.upstreams[r.Upstream]
		if u == nil && old != nil {
			u = old.upstreams[r.Upstream]
		}
		if u == nil {
			u = upstream.New(r.Upstream, p.cfg, p.budget, p.log)
		}
		u.Catalog.Store(r.Catalog)
		table.upstreams[r.Upstream] = u
		table.routes[r] = &route{Route: r, upstream: u, report: p.reporter.Route(r.Name), family: r.Catalog.Lookup(r.Parser)}
	}
	p.routes.Store(table)
}

func (t *routeTable) match(path, model string) *route { return t.routes[t.cfg.Match(path, model)] }

// fallback is the route of the top-level settings.
func (t *routeTable) fallback() *route { return t.routes[t.cfg.Routes[len(t.cfg.Routes)-1]] }

// mayServe reports whether a session could serve the API on this route, whatever auto comes to mean.
func (r *route) mayServe(api rewrite.API) bool {
	if r.Mode == config.ModeAuto || r.chooses(api) {
		return api.Served(config.ModeReparse, r.Translate)
	}
	return api.Served(r.Mode, r.Translate)
}

// mayServe reports whether any route may.
func (t *routeTable) mayServe(api rewrite.API) bool {
	return slices.ContainsFunc(t.cfg.Routes, func(r *config.Route) bool { return t.routes[r].mayServe(api) })
}

// reads reports whether a request is to be read before it is sent on: to be served, or because its model could
// lead it elsewhere than to the route that its path gives.
func (t *routeTable) reads(h *fasthttp.RequestHeader, api rewrite.API, byPath *route) bool {
	if !h.IsPost() || http1.Compressed(h.ContentEncoding()) && encodingOf(h) == nil {
		return false
	}
	isJSON := api != "" || bytes.Contains(h.ContentType(), []byte("json"))
	return byPath.mayServe(api) || byPath.renames(api) || isJSON && slices.ContainsFunc(t.cfg.Routes, func(r *config.Route) bool {
		return r.Model != "" && (api != "" || r.Upstream != byPath.Upstream)
	})
}

// interferes reports whether the route may change a request for some model, and so refuses one that it cannot read.
func (r *route) interferes(cfg *config.Config, api rewrite.API) bool {
	if r.Mode != config.ModeAuto {
		return api.Served(r.Mode, r.Translate) && r.Mode != config.ModeObserve
	}
	for _, facts := range r.upstream.Models() {
		if plan, _ := r.plan(cfg, facts); api.Served(plan.Mode, r.Translate) {
			return true
		}
	}
	return api.Served(config.ModeRepair, r.Translate)
}

// needsListing reports whether the route leaves anything to be found out from /v1/models.
func (r *route) needsListing() bool {
	probed := r.probes() && servers.Of(r.Server).Recipes != nil // as the listing's entry, whatever name a client gives it
	return r.Server == config.ServerAuto || r.Parser == config.ParserAuto || r.SplitReasoning || probed
}

// probes reports whether the route has its models probed.
func (r *route) probes() bool {
	reparses := r.Mode == config.ModeAuto || r.Mode == config.ModeReparse
	off := r.Recipe == config.RecipeOff || r.Recipe == "" || r.Parser == config.ParserNone
	return reparses && !off
}

// plan resolves the route's automatic settings for a model, and gives the reason for an automatic mode.
func (r *route) plan(cfg *config.Config, facts upstream.Facts) (p rewrite.Plan, why string) {
	p = rewrite.Plan{Config: cfg, Route: r.Route, Mode: r.Mode, Server: r.Server, Family: r.family, Root: facts.Root, Window: facts.Base.Window, Budget: &r.upstream.Retries}
	if r.Server == config.ServerAuto {
		p.Server = facts.Server.Kind
	}
	if r.Parser == config.ParserAuto {
		p.Family = facts.Family
	}
	p.Quirks = facts.Quirks
	if facts.Findings != nil {
		p.Family, p.Findings = facts.Findings.Family, facts.Findings
	}
	wantsBan := r.MarkerBan == config.BanAlways || r.MarkerBan == config.BanAuto && facts.Lessons.Has(rewrite.NeedsBan)
	p.Ban = wantsBan && !facts.Lessons.Has(rewrite.RefusesBan)
	switch server := servers.Of(p.Server); {
	case r.Mode != config.ModeAuto:
		return p, ""
	case facts.Lessons.Has(rewrite.LacksParser) && r.Parser != config.ParserNone:
		server = servers.WithoutParser()
		p.Mode, p.Server, why = config.ModeReparse, server.Kind, server.Title+" refused tools because it runs no tool parser"
	case server.Buffers(p.Family):
		p.Mode, why = config.ModeBuffer, server.Title+" streams this family's calls wrongly in ways that look healthy"
	default:
		p.Mode, why = config.ModeRepair, "the server's stream can be mended as it passes"
	}
	if p.Findings.Recipe() != "" {
		p.Mode, p.Fallback, why = config.ModeReparse, p.Mode, "a recipe gets the raw text past the server's parsers"
	}
	return p, why
}

// subject returns the model as the route would have it probed, or nil if the route does not.
func (r *route) subject(cfg *config.Config, facts upstream.Facts) *upstream.Subject {
	if !r.probes() || facts.Base.ID == "" {
		return nil
	}
	plan, _ := r.plan(cfg, facts)
	return &upstream.Subject{Plan: plan, Prefix: facts.Prefix, Model: facts.Base}
}

type choice struct {
	route  string
	server config.Server
	family *parsers.Family
	mode   config.Mode
	recipe config.Recipe
}

// logChoice says once what auto has come to mean.
func (p *Proxy) logChoice(plan *rewrite.Plan, why string) {
	key := choice{plan.Route.Name, plan.Server, plan.Family, plan.Mode, plan.Findings.Recipe()}
	if _, logged := p.choices.LoadOrStore(key, true); !logged {
		p.log.Info("mode chosen", zap.String("route", key.route), zap.String("mode", string(key.mode)), zap.String("reason", why),
			zap.String("server", string(key.server)), zap.String("family", report.FamilyID(key.family)), zap.String("recipe", string(key.recipe)))
		if plan.Route.Server == config.ServerAuto && !servers.Of(key.server).Known() {
			p.log.Warn("the kind of server is unknown, so its own faults go unmended: behind a router, set TOOLMEND_SERVER", zap.String("route", key.route))
		}
	}
}
