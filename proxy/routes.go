package proxy

import (
	"slices"

	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/rewrite"
)

// A routeTable is one version of the routes. It does not change.
type routeTable struct {
	cfg       *config.Config
	routes    map[*config.Route]*route
	upstreams map[config.Upstream]*upstream
}

type route struct {
	*config.Route
	upstream *upstream
	metrics  *routeMetrics
	family   *parsers.Family // if PARSER names one
}

// setRoutes replaces the table. An upstream that stays keeps its connections and what is known about it.
func (p *Proxy) setRoutes(cfg *config.Config) {
	table := &routeTable{cfg: cfg, routes: map[*config.Route]*route{}, upstreams: map[config.Upstream]*upstream{}}
	old := p.routes.Load()
	for _, r := range cfg.Routes {
		u := table.upstreams[r.Upstream]
		if u == nil && old != nil {
			u = old.upstreams[r.Upstream]
		}
		if u == nil {
			u = newUpstream(r.Upstream, p.cfg, p.log)
		}
		table.upstreams[r.Upstream] = u
		table.routes[r] = &route{Route: r, upstream: u, metrics: p.metrics.forRoute(r.Name), family: parsers.Lookup(r.Parser)}
	}
	p.routes.Store(table)
}

func (t *routeTable) match(path, model string) *route { return t.routes[t.cfg.Match(path, model)] }

// fallback is the route of the top-level settings.
func (t *routeTable) fallback() *route { return t.routes[t.cfg.Routes[len(t.cfg.Routes)-1]] }

// mayServe reports whether a session could serve the API on this route, whatever auto comes to mean.
func (r *route) mayServe(api rewrite.API) bool {
	if r.Mode == config.ModeAuto {
		return api.Served(config.ModeReparse, r.Translate)
	}
	return api.Served(r.Mode, r.Translate)
}

// needsModel reports whether a request's model could lead it elsewhere than to the route that its path gives.
func (t *routeTable) needsModel(api rewrite.API, byPath *route) bool {
	return slices.ContainsFunc(t.cfg.Routes, func(r *config.Route) bool {
		return r.Model != "" && (api != "" || r.Upstream != byPath.Upstream)
	})
}

// needsListing reports whether the route leaves anything to be found out from /v1/models.
func (r *route) needsListing() bool {
	return r.Server == config.ServerAuto || r.Parser == config.ParserAuto || r.SplitReasoning
}

// buffered are the families for which TensorRT-LLM's streaming parser makes wrong calls that look healthy:
// the second call under the first one's index (TensorRT-LLM#21506), or every call twice.
var buffered = []string{"deepseek_v3", "deepseek_v31", "minimax_m2"}

// plan resolves the route's automatic settings for a model, and gives the reason for an automatic mode.
func (r *route) plan(cfg *config.Config, k knowledge, model string) (p rewrite.Plan, why string) {
	p = rewrite.Plan{Config: cfg, Route: r.Route, Mode: r.Mode, Server: r.Server, Family: r.family}
	if p.Server == config.ServerAuto {
		p.Server = k.listing.Server(model).Kind
	}
	detected, root := k.listing.Family(model)
	p.Root = root
	if r.Parser == config.ParserAuto {
		p.Family = detected
	}
	p.Ban = !k.refusesBan && (r.MarkerBan == config.BanAlways || r.MarkerBan == config.BanAuto && k.needsBan)
	switch {
	case r.Mode != config.ModeAuto:
	case k.lacksParser && r.Parser != config.ParserNone:
		p.Mode, p.Server, why = config.ModeReparse, config.ServerVLLM, "vLLM refused tools because it runs no tool parser"
	case p.Server == config.ServerTRTLLM && slices.Contains(buffered, familyID(p.Family)):
		p.Mode, why = config.ModeBuffer, "TensorRT-LLM streams this family's calls wrongly in ways that look healthy"
	default:
		p.Mode, why = config.ModeRepair, "the server's stream can be mended as it passes"
	}
	return p, why
}

func familyID(f *parsers.Family) string {
	if f == nil {
		return config.ParserNone
	}
	return f.ID()
}

type choice struct {
	route  string
	server config.Server
	family *parsers.Family
	mode   config.Mode
}

// logChoice says once what auto has come to mean.
func (p *Proxy) logChoice(plan *rewrite.Plan, why string) {
	key := choice{plan.Route.Name, plan.Server, plan.Family, plan.Mode}
	if _, logged := p.choices.LoadOrStore(key, true); !logged {
		p.log.Info("mode chosen", zap.String("route", key.route), zap.String("mode", string(key.mode)), zap.String("reason", why),
			zap.String("server", string(key.server)), zap.String("family", familyID(key.family)))
	}
}
