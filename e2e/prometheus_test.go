//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestPrometheusRunsTheAlertsAndDashboard has a real Prometheus scrape toolmend while its upstream is down.
func TestPrometheusRunsTheAlertsAndDashboard(t *testing.T) {
	monitoring, dir := renderMonitoring(t), t.TempDir()
	envFile := putFile(t, dir+"/toolmend.env", "")
	proxy, admin := startToolmend(t, "TOOLMEND_ENV_FILE="+envFile, "TOOLMEND_UPSTREAM="+freeAddr(t))

	// The Prometheus Operator names a PodMonitor's job namespace/name.
	settings := putFile(t, dir+"/prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs: [{job_name: models/llm-toolmend, static_configs: [{targets: [%q]}]}]`,
		putFile(t, dir+"/rules.yml", `{"groups": `+string(monitoring.ruleGroups)+`}`), strings.TrimPrefix(admin, "http://")))
	address := freeAddr(t)
	startServer(t, exec.Command(tool(t, "monitoring", "prometheus"),
		"--config.file="+settings, "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+address), "http://"+address+"/-/ready")
	p := prometheus("http://" + address)

	p.await(t, "count_over_time(up[1m]) >= 3", func() {})
	if alerts := p.query(t, "ALERTS"); len(alerts) > 0 {
		t.Errorf("an idle toolmend raises %q", alerts)
	}
	putFile(t, envFile, "TOOLMEND_MODE=fix")
	alerts := p.await(t, "ALERTS and on () count(ALERTS) >= 2", func() { answersOK(proxy + "/v1/models") })
	if want := []string{"ToolmendSettingsRejected", "ToolmendUpstreamFailing"}; !slices.Equal(alerts, want) {
		t.Errorf("the alerts are %q, want %q", alerts, want)
	}

	// A panel hides series that are 0, and an alert those below its threshold.
	grafana := strings.NewReplacer("$job", ".+", "$route", ".+", "$__rate_interval", "1m", " > ", " > bool ", " == ", " == bool ")
	for _, query := range monitoring.queries {
		if len(p.query(t, grafana.Replace(query))) == 0 {
			t.Errorf("no series come of %s", query)
		}
	}
}

// prometheus is the server's URL.
type prometheus string

// query returns, for each series of the result, its alertname or "".
func (p prometheus) query(t *testing.T, query string) (alertNames []string) {
	t.Helper()
	var answer struct {
		Data struct {
			Result []struct{ Metric struct{ AlertName string } }
		}
	}
	if err := json.Unmarshal([]byte(fetchText(t, string(p)+"/api/v1/query?query="+url.QueryEscape(query))), &answer); err != nil {
		t.Fatal(err)
	}
	for _, series := range answer.Data.Result {
		alertNames = append(alertNames, series.Metric.AlertName)
	}
	slices.Sort(alertNames)
	return alertNames
}

// await repeats meanwhile until the query has a result.
func (p prometheus) await(t *testing.T, query string, meanwhile func()) (alertNames []string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); len(alertNames) == 0; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("no series come of %s", query)
		}
		meanwhile()
		alertNames = p.query(t, query)
	}
	return alertNames
}
