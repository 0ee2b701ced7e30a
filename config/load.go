package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/caarlos0/env/v11"
)

// Load reads the settings from an environment in the form of os.Environ, and from the file that its
// TOOLMEND_ENV_FILE names, whose values win. The error has a line for everything that is wrong.
func Load(environ []string) (*Config, error) { return gather(environ).load() }

// A digest tells whether two readings of the files found the same, or failed in the same way.
type digest [sha256.Size]byte

// gather reads the environment, and the files that it names.
func gather(environ []string) *vars {
	vs := varsOf(environ)
	vs.read(readEnvFile(vs.top["ENV_FILE"].value))
	return vs
}

// read adds the env file's variables, and then reads the folder of formats, which one of them may name.
func (vs *vars) read(file envFile) {
	fromFile, errs := file.variables()
	vs.errs = append(vs.errs, errs...)
	for _, v := range fromFile {
		vs.addFromFile(v)
	}
	formats, err := readFormats(vs.top["FORMATS"].value)
	if err != nil {
		vs.errs, vs.badFormats = append(vs.errs, vs.top["FORMATS"].invalid(err)), true
	}
	vs.formats = formats
	if file.path != "" || vs.top["FORMATS"].value != "" {
		vs.digest = sha256.Sum256(fmt.Appendf(nil, "%q %q %v", file, formats, err))
	}
}

func (vs *vars) load() (*Config, error) {
	c := &Config{digest: vs.digest}
	vs.catalog = vs.compileFormats()
	decode(vs, c, processSettings, vs.top)
	top := &Route{Name: "default"}
	decode(vs, top, routeSettings, vs.top)
	for _, n := range slices.Sorted(maps.Keys(vs.routes)) {
		c.Routes = append(c.Routes, vs.route(n))
	}
	c.Routes = append(c.Routes, top)
	for _, r := range c.Routes {
		r.Catalog = vs.catalog
	}

	if samePort(c.Listen, c.AdminListen) {
		vs.errs = append(vs.errs, fmt.Errorf("%sLISTEN=%q and %[1]sADMIN_LISTEN=%[3]q: want two ports", prefix, c.Listen, c.AdminListen))
	}
	if i := slices.IndexFunc(c.Routes, func(r *Route) bool { return r.Upstream.leadsTo(c.Listen) }); i >= 0 {
		vs.errs = append(vs.errs, fmt.Errorf("%sUPSTREAM %s is toolmend's own address: set %[1]sLISTEN to another port", prefix, c.Routes[i].Upstream))
	}
	if err := errors.Join(vs.errs...); err != nil {
		return nil, err
	}
	return c, nil
}

// route lays route n's variables over the top level's. env's own slices inherit nothing, and stop at a gap in silence.
func (vs *vars) route(n int) *Route {
	g := vs.routes[n]
	if n > 0 && vs.routes[n-1] == nil {
		vs.refuse(g.first(), fmt.Sprintf("follows a gap: there is no route %d, and routes count 0, 1, 2", n-1))
	}
	if g["PATH"].value == "" && g["MODEL"].value == "" {
		vs.refuse(g.first(), fmt.Sprintf("is in a route that selects nothing: set %sROUTE_%d_PATH or %[1]sROUTE_%[2]d_MODEL", prefix, n))
	}
	r, merged := &Route{Name: strconv.Itoa(n)}, maps.Clone(vs.top)
	maps.Copy(merged, g)
	decode(vs, r, routeSettings, merged)
	return r
}

// decode fills target from g and the defaults, and notes every value that is wrong.
func decode[T Config | Route](vs *vars, target *T, settings []setting, g group) {
	values, problems := map[string]string{}, map[string]error{} // by variable, and by field
	for _, s := range settings {
		if v, ok := g[s.name]; ok {
			values[s.name], problems[s.field] = vs.normalize(s, v.value)
		}
	}
	all, _ := errors.AsType[env.AggregateError](env.ParseWithOptions(target, env.Options{Environment: values, FuncMap: typeParsers}))
	for _, err := range all.Errors {
		bad, _ := errors.AsType[env.ParseError](err) // the tags allow no other kind
		problems[bad.Name] = bad.Err
	}
	for _, s := range settings {
		if problems[s.field] == nil && s.form == "positive" && fieldOf(target, s).IsZero() {
			problems[s.field] = fmt.Errorf("want more than 0, such as the default, %s", s.fallback)
		}
		if err := problems[s.field]; err != nil {
			vs.errs = append(vs.errs, g[s.name].invalid(err))
			delete(vs.top, g[s.name].name[len(prefix):]) // or each route would inherit the error
		}
	}
}

// samePort reports whether two listeners would collide. Port 0 is any free port.
func samePort(a, b string) bool {
	hostA, portA, _ := net.SplitHostPort(a) // a bad address has no port
	hostB, portB, _ := net.SplitHostPort(b)
	sameHost := hostA == hostB || hostA == "" || hostB == ""
	return sameHost && portA == portB && portA != "" && portA != "0"
}
