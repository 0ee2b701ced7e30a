package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolmend/toolmend/parsers"
)

// A variable is one NAME=value, with its name in capitals and its value trimmed.
type variable struct {
	name, value string
	place       string // "file:line: ", or "" in the environment
}

func newVariable(name, value, place string) variable {
	return variable{strings.ToUpper(strings.TrimSpace(name)), strings.TrimSpace(value), place}
}

// invalid names the variable and its value, unless that may be a URL with a secret.
func (v variable) invalid(why error) error {
	if strings.ContainsAny(v.value, "@?#") || v.name == prefix+"STORE" {
		return fmt.Errorf("%s%s: %w", v.place, v.name, why)
	}
	return fmt.Errorf("%s%s=%q: %w", v.place, v.name, v.value, why)
}

// A group is the variables of the top level or of one route, by their setting's name.
type group map[string]variable

// vars sorts variables into groups, and collects what is wrong with their names.
type vars struct {
	top    group
	routes map[int]group
	errs   []error

	formats    []parsers.File
	catalog    *parsers.Catalog // of formats, once load has begun
	badFormats bool             // errs says why; any PARSER may then be right
	digest     digest
}

var (
	routeVariable = regexp.MustCompile(`^ROUTE_(0|[1-9]\d{0,5})_(.+)$`)
	// Kubernetes gives every pod these for each Service in its namespace, and for NAME_PORT a URL.
	serviceLink    = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$`)
	serviceLinkURL = regexp.MustCompile(`_PORT=(tcp|udp|sctp)://`)
)

func varsOf(environ []string) *vars {
	vs := &vars{top: group{}, routes: map[int]group{}}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if v := newVariable(name, value, ""); strings.HasPrefix(v.name, prefix) {
			vs.add(v)
		}
	}
	return vs
}

// addFromFile is add for the env file. Other programs' variables may share the file, but one that looks
// like a setting with its prefix missing or mistyped would be lost in silence.
func (vs *vars) addFromFile(v variable) {
	first, rest, _ := strings.Cut(v.name, "_")
	switch {
	case v.name == prefix+"ENV_FILE" && v.value != "" && v.value != vs.top["ENV_FILE"].value:
		vs.refuse(v, "can be set only in the environment")
	case strings.HasPrefix(v.name, prefix):
		vs.add(v)
	case isSetting(v.name):
		vs.refuse(v, "lacks the prefix (did you mean "+prefix+v.name+"?)")
	case isSetting(rest) && suggest("", first+"_", []string{prefix}) != "":
		vs.refuse(v, "has a mistyped prefix (did you mean "+prefix+rest+"?)")
	}
}

// add files a variable over any earlier one of its name. An empty value is the same as none.
func (vs *vars) add(v variable) {
	name := strings.TrimPrefix(v.name, prefix)
	if !isSetting(name) {
		if !serviceLink.MatchString(v.name) && !serviceLinkURL.MatchString(v.name+"="+v.value) {
			vs.refuse(v, whyUnknown(name))
		}
		return
	}
	if v.value == "" {
		return
	}
	m := routeVariable.FindStringSubmatch(name)
	if m == nil {
		vs.top[name] = v
		return
	}
	n, _ := strconv.Atoi(m[1]) // at most six digits
	if vs.routes[n] == nil {
		vs.routes[n] = group{}
	}
	vs.routes[n][m[2]] = v
}

// refuse leaves the value out: under an unknown name it could be anything, such as a key.
func (vs *vars) refuse(v variable, why string) {
	vs.errs = append(vs.errs, fmt.Errorf("%s%s %s", v.place, v.name, why))
}

func isSetting(name string) bool {
	if m := routeVariable.FindStringSubmatch(name); m != nil {
		return slices.Contains(names(routeSettings), m[2])
	}
	return slices.Contains(names(topLevelSettings), name)
}

func whyUnknown(name string) string {
	m := routeVariable.FindStringSubmatch(name)
	switch {
	case m != nil && slices.Contains(names(processSettings), m[2]):
		return "cannot differ by route: set " + prefix + m[2]
	case m != nil:
		return unknownAmong(prefix+"ROUTE_"+m[1]+"_", m[2], routeSettings)
	case strings.HasPrefix(name, "ROUTE"):
		return "is not a setting: a route's are " + prefix + "ROUTE_<n>_<name>, with n = 0, 1, 2 and so on"
	case slices.Contains(names(routeSettings), name):
		return "selects a route's requests (did you mean " + prefix + "ROUTE_0_" + name + "?)"
	}
	return unknownAmong(prefix, name, topLevelSettings)
}

func unknownAmong(lead, name string, settings []setting) string {
	valid := names(settings)
	return fmt.Sprintf("is not a setting%s: after %s comes one of %s", suggest(lead, name, valid), lead, strings.Join(valid, ", "))
}

// first returns the group's first variable by name, to stand for it in a message.
func (g group) first() variable {
	return g[slices.Min(slices.Collect(maps.Keys(g)))]
}
