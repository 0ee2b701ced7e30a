package config

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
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

func TestManualListsEverySetting(t *testing.T) {
	manual, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string][]string{}
	for _, m := range regexp.MustCompile("(?m)^\\| `(?:ROUTE_<n>_)?([A-Z_]+)` \\|(.*?)\\|(.*)\\|$").FindAllStringSubmatch(string(manual), -1) {
		rows[m[1]] = m[2:]
	}
	for _, s := range slices.Concat(processSettings, routeSettings) {
		row, listed := rows[s.name]
		delete(rows, s.name)
		if !listed || strings.Trim(row[0], " `") != s.fallback {
			t.Errorf("%s, with default %q, has the row %q", s.name, s.fallback, row)
			continue
		}
		for _, choice := range s.choices {
			if !strings.Contains(row[0]+row[1], "`"+choice+"`") {
				t.Errorf("the row of %s lacks %s", s.name, choice)
			}
		}
	}
	for name := range rows {
		t.Errorf("the manual lists %s, which is no setting", name)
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
