package config

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type change struct {
	config *Config
	err    error
}

// watched follows a file that is laid out as a mounted ConfigMap, on the clock of a synctest bubble.
type watched struct {
	t       *testing.T
	dir     string
	start   *Config
	changes chan change
}

func startWatching(t *testing.T, content string) *watched {
	w := &watched{t: t, dir: t.TempDir(), changes: make(chan change, 10)}
	w.swap(content)
	w.must(os.Symlink("..data/a.env", w.path()))
	w.start = mustLoad(t, "ENV_FILE="+w.path(), "RETRIES=5")
	go Watch(t.Context(), environ("ENV_FILE="+w.path(), "RETRIES=5"), w.start, func(c *Config, err error) { w.changes <- change{c, err} })
	return w
}

func (w *watched) path() string { return filepath.Join(w.dir, "a.env") }

func (w *watched) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *watched) swap(content string) {
	version := w.t.TempDir()
	write(w.t, filepath.Join(version, "a.env"), content)
	w.must(os.Symlink(version, filepath.Join(w.dir, "..next")))
	w.must(os.Rename(filepath.Join(w.dir, "..next"), filepath.Join(w.dir, "..data")))
}

// expect waits several polls, and returns the last of the n changes that they must report.
func (w *watched) expect(n int) (last change) {
	w.t.Helper()
	time.Sleep(5*time.Second + time.Millisecond)
	if len(w.changes) != n {
		w.t.Fatalf("%d changes, want %d", len(w.changes), n)
	}
	for range n {
		last = <-w.changes
	}
	return last
}

func TestWatchReportsEachChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWatching(t, "TOOLMEND_MODE=off")
		w.swap("TOOLMEND_MODE=off")
		w.expect(0)

		w.swap("TOOLMEND_MODE=fix")
		wantError(t, w.expect(1).err, `a.env:1: TOOLMEND_MODE="fix"`)
		w.must(os.Remove(filepath.Join(w.dir, "..data")))
		wantError(t, w.expect(1).err, "no such file")

		w.swap("TOOLMEND_MODE=observe")
		if r := w.expect(1).config.Routes[0]; r.Mode != ModeObserve || r.Retries != 5 || w.start.Routes[0].Mode != ModeOff {
			t.Errorf("got %+v, from %+v", r, w.start.Routes[0])
		}
		w.swap("")
		if mode := w.expect(1).config.Routes[0].Mode; mode != ModeAuto {
			t.Errorf("a removed line leaves mode %s", mode)
		}
	})
}

func TestWatchSkipsAHalfWrittenFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWatching(t, "TOOLMEND_MODE=off")
		write(t, w.path(), "")
		time.Sleep(time.Second + time.Millisecond)
		write(t, w.path(), "TOOLMEND_MODE=observe")
		if mode := w.expect(1).config.Routes[0].Mode; mode != ModeObserve {
			t.Errorf("mode %s", mode)
		}
	})
}

func TestOnlyRoutesAndLogLevelReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startWatching(t, "")
		w.swap("TOOLMEND_LISTEN=:1\nTOOLMEND_MAX_REQUESTS=2\nTOOLMEND_LOG_LEVEL=debug\nTOOLMEND_MODE=off")
		c := w.expect(1).config
		if c.Listen != ":8080" || c.MaxRequests != 10000 || c.LogLevel != "debug" || c.Routes[0].Mode != ModeOff {
			t.Errorf("got %+v", c)
		}
		if got := c.NeedsRestart(w.start); !slices.Equal(got, []string{"TOOLMEND_LISTEN", "TOOLMEND_MAX_REQUESTS"}) {
			t.Errorf("needs a restart for %v", got)
		}
		w.swap("TOOLMEND_LISTEN=:1")
		if got := w.expect(1).config.NeedsRestart(c); !slices.Equal(got, []string{"TOOLMEND_LISTEN"}) {
			t.Errorf("after a second change, needs a restart for %v", got)
		}
	})
}

func TestWatchReturnsWithoutAFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if Watch(ctx, nil, mustLoad(t), nil); ctx.Err() != nil {
			t.Error("Watch waited")
		}
	})
}
