package config

import (
	"cmp"
	"context"
	"time"
)

// Files are polled, since a ConfigMap is updated by swapping a symlink that is not the file's own.
const pollPeriod = time.Second

// Watch follows the env file and the formats of current, which Load made from environ, until ctx ends. It calls
// changed once for each change of their content: with the new Config, or with why a file is bad or cannot be read.
// Only the routes, Formats and LogLevel are new; the other fields keep the values that the process runs with.
// With nothing to follow it returns at once.
func Watch(ctx context.Context, environ []string, current *Config, changed func(*Config, error)) {
	if current.EnvFile == "" && current.Formats == "" {
		return
	}
	for last := current.digest; sleep(ctx, pollPeriod); {
		vs := gather(environ)
		// A file that is being rewritten in place is empty for a moment, and an empty env file is valid.
		if vs.digest == last || !sleep(ctx, pollPeriod/10) || vs.digest != gather(environ).digest {
			continue
		}
		last = vs.digest
		if asked, err := vs.load(); err != nil {
			changed(nil, err)
		} else {
			changed(current.reloaded(asked), nil)
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// reloaded returns c with those of asked's settings that can change at run time.
func (c *Config) reloaded(asked *Config) *Config {
	next := *c
	next.Routes, next.digest, next.asked = asked.Routes, asked.digest, asked
	for _, s := range processSettings {
		if s.reloads {
			fieldOf(&next, s).Set(fieldOf(asked, s))
		}
	}
	return &next
}

// NeedsRestart names the variables that were changed for c, but take effect only at the start.
// old is the Config that the process began with, or any that Watch has delivered since.
func (c *Config) NeedsRestart(old *Config) []string {
	var stale []string
	for _, s := range processSettings {
		if !s.reloads && !fieldOf(cmp.Or(c.asked, c), s).Equal(fieldOf(old, s)) {
			stale = append(stale, prefix+s.name)
		}
	}
	return stale
}
