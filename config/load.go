package config

import (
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
func Load(environ []string) (*Config, error) {
	vs := varsOf(environ)
	return vs.load(readEnvFile(vs.top["ENV_FILE"].value))
}

func (vs *vars) load(file envFile) (*Config, error) {
	fromFile, errs := file.variables()
	vs.errs = append(vs.errs, errs...)
	for _, v := range fromFile {
		vs.addFromFile(v)
	}

	c := &Config{fileContent: file.content}
	top := &Route{Name: "default"}
	vs.errs = append(vs.errs, decode(c, processSettings, withDefaults(vs.top, processSettings))...)
	vs.errs = append(vs.errs, decode(top, inheritedSettings, withDefaults(vs.top, inheritedSettings))...)
	for _, n := range slices.Sorted(maps.Keys(vs.routes)) {
		c.Routes = append(c.Routes, vs.route(n, *top))
	}
	c.Routes = append(c.Routes, top)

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

// route lays route n's variables over a copy of the top-level settings.
func (vs *vars) route(n int, r Route) *Route {
	g := vs.routes[n]
	if n > 0 && vs.routes[n-1] == nil {
		vs.refuse(g.first(), fmt.Sprintf("follows a gap: there is no route %d, and routes count 0, 1, 2", n-1))
	}
	if g["PATH"].value == "" && g["MODEL"].value == "" {
		vs.refuse(g.first(), fmt.Sprintf("is in a route that selects nothing: set %sROUTE_%d_PATH or %[1]sROUTE_%[2]d_MODEL", prefix, n))
	}
	r.Name = strconv.Itoa(n)
	vs.errs = append(vs.errs, decode(&r, routeSettings, g)...)
	return &r
}

func withDefaults(g group, settings []setting) group {
	all := group{}
	for _, s := range settings {
		if s.fallback != "" {
			all[s.name] = variable{name: prefix + s.name, value: s.fallback}
		}
	}
	maps.Copy(all, g)
	return all
}

// decode sets the fields that g has variables for, and leaves the others as they are.
func decode[T Config | Route](target *T, settings []setting, g group) []error {
	var errs []error
	for _, s := range settings {
		if v, ok := g[s.name]; ok {
			if err := decodeOne(target, s, v.value); err != nil {
				errs = append(errs, v.invalid(err))
			}
		}
	}
	return errs
}

func decodeOne[T Config | Route](target *T, s setting, value string) error {
	value, err := s.normalize(value)
	if err != nil {
		return err
	}
	err = env.ParseWithOptions(target, env.Options{
		Environment: map[string]string{s.name: value},
		FuncMap:     typeParsers,
		// env must not apply defaults itself: they would overwrite what a route has inherited.
		DefaultValueTagName: "-",
	})
	if parseErr, ok := errors.AsType[env.ParseError](err); ok {
		return parseErr.Err
	}
	if err == nil && s.form == "positive" && fieldOf(target, s).IsZero() {
		return fmt.Errorf("want more than 0, such as the default, %s", s.fallback)
	}
	return err
}

// samePort reports whether two listeners would collide. Port 0 is any free port.
func samePort(a, b string) bool {
	hostA, portA, _ := net.SplitHostPort(a) // a bad address has no port
	hostB, portB, _ := net.SplitHostPort(b)
	sameHost := hostA == hostB || hostA == "" || hostB == ""
	return sameHost && portA == portB && portA != "" && portA != "0"
}
