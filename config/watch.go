package config

import (
	"cmp"
	"context"
	"time"
)

// The file is polled, since a ConfigMap is updated by swapping a symlink that is not the file's own.
const pollPeriod = time.Second

// Watch follows the env file of current, which Load made from environ, until ctx ends. It calls changed
// once for each change of the file's content: with the new Config, or with why the file is bad or cannot be
// read. Only the routes and LogLevel are new; the other fields keep the values that the process runs with.
// Without an env file it returns at once.
func Watch(ctx context.Context, environ []string, current *Config, changed func(*Config, error)) {
	if current.EnvFile == "" {
		return
	}
	last := envFile{path: current.EnvFile, content: current.fileContent}
	for sleep(ctx, pollPeriod) {
		file := readEnvFile(current.EnvFile)
		// A file that is being rewritten in place is empty for a moment, and an empty file is valid.
		if file == last || !sleep(ctx, pollPeriod/10) || file != readEnvFile(current.EnvFile) {
			continue
		}
		last = file
		if asked, err := varsOf(environ).load(file); err != nil {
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
	next.Routes, next.fileContent, next.asked = asked.Routes, asked.fileContent, asked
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
