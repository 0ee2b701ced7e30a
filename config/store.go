package config

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Store says where translated Responses are kept. The zero value keeps none.
type Store struct {
	Memory bool
	// URL is that of a Valkey or Redis server, or "". It may hold a password, which String leaves out.
	URL string
}

var (
	errStore = errors.New("want memory, none, or a URL such as redis://user:password@host:6379/0, " +
		"with rediss for TLS, no query, and a password's / ? # and % percent-encoded")
	storeSchemes = map[string]string{"redis": "redis", "rediss": "rediss", "valkey": "redis", "valkeys": "rediss"}
	databasePath = regexp.MustCompile(`^(/\d{0,9})?$`)
)

// String returns the setting's value, without credentials.
func (s Store) String() string {
	if s.Memory {
		return "memory"
	}
	u, err := url.Parse(s.URL)
	if s.URL == "" || err != nil {
		return "none"
	}
	u.User = nil
	return u.String()
}

// UnmarshalText reads memory, none or a URL. Its errors never repeat the text.
func (s *Store) UnmarshalText(text []byte) error {
	if word := strings.ToLower(string(text)); word == "memory" || word == "none" || word == "off" {
		*s = Store{Memory: word == "memory"}
		return nil
	}
	u, err := url.Parse(string(text))
	if err != nil || strings.ContainsAny(string(text), "?#") {
		return errStore
	}
	_, badPort := strconv.ParseUint("0"+u.Port(), 10, 16)
	u.Scheme = storeSchemes[u.Scheme]
	if u.Scheme == "" || u.Hostname() == "" || badPort != nil || !databasePath.MatchString(u.Path) {
		return errStore
	}
	*s = Store{URL: u.String()}
	return nil
}
