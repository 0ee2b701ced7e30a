package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// Upstream is where a server listens. Equal addresses compare equal.
type Upstream struct {
	Network string // "tcp" or "unix"
	Address string // host:port, or the socket's path
	Host    string // for the Host header
	TLS     bool
	Prefix  string // goes before every request's path; "" or "/a/b"
}

var (
	errUpstream    = errors.New("want http://host:port, https://host, host:port or unix:///path")
	errCredentials = errors.New("credentials do not belong in the URL; clients' own Authorization headers are passed on")
	errQuery       = errors.New("the URL cannot have a query or a fragment")
)

// String returns the upstream as a URL.
func (u Upstream) String() string {
	switch {
	case u.Network == "unix":
		return "unix://" + u.Address
	case u.TLS:
		return "https://" + u.Host + u.Prefix
	}
	return "http://" + u.Host + u.Prefix
}

// UnmarshalText reads a URL or host:port. Its errors never repeat the text, which may hold a secret.
func (u *Upstream) UnmarshalText(text []byte) error {
	s := string(text)
	if scheme, socket, _ := strings.Cut(s, ":"); strings.EqualFold(scheme, "unix") && strings.HasPrefix(socket, "/") {
		return u.setSocket(socket)
	}
	switch {
	case strings.Contains(s, "@"):
		return errCredentials
	case strings.ContainsAny(s, "?#"):
		return errQuery
	case strings.Contains(s, "://"):
		return u.setURL(s)
	}
	hostPort, _, _ := strings.Cut(s, "/")
	if _, port, err := net.SplitHostPort(hostPort); err != nil || port == "" {
		return errUpstream
	}
	return u.setURL("http://" + s)
}

func (u *Upstream) setSocket(socket string) error {
	// In unix://run/llm.sock, "run" is a host: the path may have been meant as relative or as absolute.
	socket = path.Clean(strings.TrimPrefix(socket, "//"))
	if !path.IsAbs(socket) || socket == "/" {
		return errors.New("want the socket's absolute path, as in unix:///run/llm.sock")
	}
	*u = Upstream{Network: "unix", Address: socket, Host: "localhost"}
	return nil
}

func (u *Upstream) setURL(s string) error {
	parsed, err := url.Parse(s)
	if err != nil || parsed.Host == "" {
		return errUpstream
	}
	usualPort, known := map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
	name := cmp.Or(strings.ToLower(parsed.Hostname()), "127.0.0.1")
	if !known || !validHost(name) {
		return errUpstream
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), usualPort), 10, 16)
	if err != nil || port == 0 {
		return errors.New("want a port from 1 to 65535")
	}
	address := net.JoinHostPort(name, strconv.FormatUint(port, 10))
	*u = Upstream{
		Network: "tcp",
		Address: address,
		Host:    strings.TrimSuffix(address, ":"+usualPort),
		TLS:     parsed.Scheme == "https",
		Prefix:  pathPrefix(parsed.EscapedPath()),
	}
	return nil
}

// validHost reports whether name is an IP address or could be a DNS name.
func validHost(name string) bool {
	return net.ParseIP(name) != nil || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

// pathPrefix drops the /v1 that SDK base URLs end in, since every request brings its own.
func pathPrefix(p string) string {
	p = strings.TrimSuffix(path.Clean("/"+p), "/")
	for strings.HasSuffix(p, "/v1") {
		p = strings.TrimSuffix(p, "/v1")
	}
	return p
}

// leadsTo reports whether the upstream is a listener of this machine, as far as the two addresses show it.
func (u Upstream) leadsTo(listen string) bool {
	host, _, _ := net.SplitHostPort(u.Address)
	return u.Network == "tcp" && (host == "localhost" || net.ParseIP(host).IsLoopback()) && samePort(u.Address, listen)
}
