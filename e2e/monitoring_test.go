//go:build e2e

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// chartMonitoring is what the chart gives to Prometheus and Grafana.
type chartMonitoring struct {
	ruleGroups json.RawMessage
	queries    []string // of the alerts, the panels and the dashboard's variables
}

func renderMonitoring(t *testing.T) chartMonitoring {
	m := parseManifest(t, renderChart(t, chartDir, exampleValues("gateway")))
	c := chartMonitoring{ruleGroups: m.find(t, "PrometheusRule", "").Spec.Groups}
	var groups []struct{ Rules []struct{ Expr string } }
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	if err := json.Unmarshal(c.ruleGroups, &groups); err != nil || len(groups) != 1 {
		t.Fatalf("the alerts: %d groups, %v", len(groups), err)
	}
	if err := json.Unmarshal([]byte(m.find(t, "ConfigMap", "-dashboard").Data["toolmend.json"]), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard: %d panels, %v", len(dashboard.Panels), err)
	}
	for _, rule := range groups[0].Rules {
		c.queries = append(c.queries, rule.Expr)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			c.queries = append(c.queries, target.Expr)
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			c.queries = append(c.queries, labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)"))
		}
	}
	return c
}

func TestMonitoringNamesOnlyExposedMetrics(t *testing.T) {
	_, admin := startToolmend(t)
	exposed := fetchText(t, admin+"/metrics")
	for _, query := range renderMonitoring(t).queries {
		if missing := notExposed(query, exposed); len(missing) > 0 {
			t.Errorf("%s\nnames what toolmend does not expose: %q", query, missing)
		}
	}
	for _, query := range []string{
		`toolmend_repair_total`,
		`toolmend_failures_total{reason=~"panic|panik"}`,
		`sum by (kind) (toolmend_failures_total)`,
	} {
		if len(notExposed(query, exposed)) != 1 {
			t.Errorf("the mistake in %s goes unnoticed", query)
		}
	}
}

var (
	promSelector = regexp.MustCompile(`\b((?:toolmend|process|go)_\w+)(?:\{(.*?)\})?`)
	promMatcher  = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"(.*?)"`)
	promGrouping = regexp.MustCompile(`by \((.*?)\)`)
	// Prometheus adds these to what it scrapes.
	promTargetLabels = map[string]bool{"namespace": true, "job": true, "instance": true}
)

// notExposed lists the metrics, labels and label values of a query that are not in an exposition.
func notExposed(query, exposed string) (missing []string) {
	for _, selector := range promSelector.FindAllStringSubmatch(query, -1) {
		series := strings.Join(regexp.MustCompile(`(?m)^`+selector[1]+`[{ ].*`).FindAllString(exposed, -1), "\n")
		if series == "" {
			missing = append(missing, selector[1])
			continue
		}
		need := func(label, value string) {
			if !promTargetLabels[label] && !regexp.MustCompile(`[{,]`+label+`="`+value+`"`).MatchString(series) {
				missing = append(missing, selector[1]+" "+label+"="+value)
			}
		}
		for _, matcher := range promMatcher.FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(strings.ReplaceAll(matcher[2], "$route", "default"), "|") {
				need(matcher[1], value)
			}
		}
		for _, grouping := range promGrouping.FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(grouping[1], ", ") {
				need(label, ".*")
			}
		}
	}
	return missing
}

// fetchText returns the body of a GET that must answer 200.
func fetchText(t *testing.T, url string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	return answerTo(t, req)
}

// answerTo sends a request that must answer 200, and returns the body.
func answerTo(t *testing.T, req *http.Request) string {
	t.Helper()
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s, %v\n%s", req.Method, req.URL, res.Status, err, body)
	}
	return string(body)
}
