package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

const acme = "version: 1\nid: acme\nextends: qwen3\naliases: [acme-chat]\nmodels: [acme-7b]\n"

func TestOwnFamiliesServeEveryRoute(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "Acme.YML"), acme)
	for _, other := range []string{"README.md", ".#acme.yaml", "acme.yaml~"} {
		write(t, filepath.Join(dir, other), "{")
	}
	c := mustLoad(t, "FORMATS="+dir, "ROUTE_0_MODEL=a*", "ROUTE_0_PARSER=Acme_Chat")
	if c.Routes[0].Parser != "acme" || c.Routes[1].Catalog.Detect("org/Acme-7B") != c.Routes[0].Catalog.Lookup("acme") || c.Routes[1].Catalog.Lookup("acme") == nil {
		t.Errorf("got %+v and %+v", c.Routes[0], c.Routes[1])
	}
	_, err := Load(environ("FORMATS="+dir, "PARSER=acne"))
	wantError(t, err, "did you mean acme?")
}

func TestBadFormatsAreNamedAlone(t *testing.T) {
	bad := write(t, filepath.Join(t.TempDir(), "acme.yaml"), acme+"colour: red\n")
	large := write(t, filepath.Join(t.TempDir(), "large.yaml"), strings.Repeat("#", maxFileBytes+1))
	for dir, want := range map[string]string{
		filepath.Dir(bad): bad + ":6: ", filepath.Dir(large): "large.yaml is larger than 1 MiB", bad: "not a directory", bad + "s": "TOOLMEND_FORMATS",
	} {
		_, err := Load(environ("FORMATS="+dir, "PARSER=acme"))
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "TOOLMEND_PARSER") {
			t.Errorf("PARSER is blamed: %v", err)
		}
	}
}

func TestFormatsAreReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &watched{t: t, dir: t.TempDir(), changes: make(chan change, 10)}
		go Watch(t.Context(), environ("FORMATS="+w.dir), mustLoad(t, "FORMATS="+w.dir), func(c *Config, err error) { w.changes <- change{c, err} })
		w.expect(0)
		file := write(t, filepath.Join(w.dir, "acme.yaml"), acme)
		if got := w.expect(1); got.err != nil || got.config.Routes[0].Catalog.Lookup("acme") == nil {
			t.Errorf("a new file: %+v", got)
		}
		write(t, file, acme+"colour: red\n")
		wantError(t, w.expect(1).err, "acme.yaml:6: ")
		w.must(os.Remove(file))
		if got := w.expect(1); got.err != nil || got.config.Routes[0].Catalog.Lookup("acme") != nil {
			t.Errorf("a removed file: %+v", got)
		}
	})
}

func TestEnvFileTurnsFormatsOnWithoutARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, dir := startWatching(t, ""), t.TempDir()
		write(t, filepath.Join(dir, "acme.yaml"), acme)
		w.swap("TOOLMEND_PARSER=acme\nTOOLMEND_FORMATS=" + dir)
		if got := w.expect(1); got.err != nil || got.config.Routes[0].Parser != "acme" || got.config.NeedsRestart(w.start) != nil {
			t.Errorf("got %+v", got)
		}
	})
}
