package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolmend/toolmend/internal/generated"
)

func TestHelpListsEverySetting(t *testing.T) {
	var help strings.Builder
	WriteHelp(&help)
	for _, s := range slices.Concat(processSettings, routeSettings) {
		if want := "_" + s.name + "=" + s.fallback + "\n      " + s.help; s.help == "" || !strings.Contains(help.String(), want) {
			t.Errorf("the help lacks %q", want)
		}
	}
}

//go:generate go test -run TestManualListsEverySetting -update

func TestManualListsEverySetting(t *testing.T) {
	for name, settings := range map[string][]setting{"requests": inheritedSettings, "process": processSettings} {
		table := "| Name | Default | Meaning |\n|---|---|---|\n"
		for _, s := range settings {
			fallback, meaning := "unset", strings.ToUpper(s.help[:1])+s.help[1:]
			if s.fallback != "" {
				fallback = "`" + s.fallback + "`"
			}
			if len(s.choices) > 0 {
				meaning += " (`" + strings.Join(s.choices, "`, `") + "`)"
			}
			table += fmt.Sprintf("| `%s` | %s | %s |\n", s.name, fallback, meaning)
		}
		generated.Table(t, "../docs/configuration.md", "go generate ./config: "+name, table)
	}
}

func TestWriteRoutes(t *testing.T) {
	var got strings.Builder
	mustLoad(t, "RETRIES=0", "ROUTE_0_MODEL=qwen*", "ROUTE_0_UPSTREAM=unix:/a", "ROUTE_0_TRANSLATE=both", "ROUTE_0_KEEPALIVE=5s").WriteRoutes(&got)
	want := `ROUTE    PATH  MODEL  UPSTREAM               MODE  PARSER  SERVER  OTHER
0        -     qwen*  unix:///a              auto  auto    auto    RETRIES=0 TRANSLATE=messages,responses KEEPALIVE=5s
default  -     -      http://127.0.0.1:8000  auto  auto    auto    RETRIES=0
`
	if got.String() != want {
		t.Errorf("got\n%s", got.String())
	}
}
