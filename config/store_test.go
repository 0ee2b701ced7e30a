package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestStoreNeverShowsItsPassword(t *testing.T) {
	for text, want := range map[string]string{
		"Memory": "memory", "NONE": "none", "redis://cache": "redis://cache",
		"REDIS://:SECRET@cache:6380/2": "redis://cache:6380/2", "valkeys://me:SECRET%2F@[::1]/": "rediss://[::1]/", "redis://SECRET@cache": "redis://cache",
		"SECRET": "", "redis://:SECRET": "", "redis://me:SECRET/x@cache": "", "redis://cache/SECRET": "", "http://SECRET": "",
		"redis://cache?password=SECRET": "", "redis://:SECRET@cache:70000": "", "redis:SECRET": "",
	} {
		c, err := Load([]string{"TOOLMEND_STORE=" + text})
		if shown := fmt.Sprintf("%+v %v", c, err); strings.Contains(shown, "SECRET") {
			t.Errorf("%s shows as %s", text, shown)
		}
		switch {
		case err == nil && c.Store.String() != want:
			t.Errorf("%s is read as %s, want %q", text, c.Store, want)
		case err != nil && (want != "" || !strings.Contains(err.Error(), "TOOLMEND_STORE: want memory")):
			t.Errorf("%s: %v", text, err)
		}
	}
}
