//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/tidwall/gjson"

	"github.com/toolmend/toolmend/internal/standin"
)

// Without a recipe, the stand-in gets the chat request that these tests read.
func TestSDKsRunAToolLoopWithTheirDefaults(t *testing.T) {
	upstream := startStandIn(t, standin.Qwen3, false)
	job := fmt.Sprintf(`{"model":%q,"prompt":%q,"tool":%s,"result":%q}`, standin.Qwen3.Model, prompt, weatherTool, toolResult)
	cmd := exec.Command(tool(t, "clients", "node"), "clients/defaults.js", job)
	// The Agents SDK would send its traces to OpenAI.
	cmd.Env = []string{"OPENAI_BASE_URL=" + inFrontOf(t, upstream.url, "MODE=reparse", "RECIPE=off") + "/v1", "OPENAI_API_KEY=" + apiKey, "OPENAI_AGENTS_DISABLE_TRACING=1"}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	var outcomes map[string]string
	if err = cmp.Or(err, json.Unmarshal(out, &outcomes)); err != nil || len(outcomes) != 6 {
		t.Fatalf("%v: %s%s", err, out, &stderr)
	}
	for loop, got := range outcomes {
		if want := "Rome,Tromsø: " + tells.Text; got != want {
			t.Errorf("%s: got %q, want %q", loop, got, want)
		}
	}
	if got := gjson.GetBytes(*upstream.lastChat.Load(), "messages.#.role").Raw; got != `["user","assistant","tool","tool","assistant","user"]` {
		t.Errorf("the last conversation went up as %s", got)
	}
}

const valkeyPassword = "e2e-p/ssword"

// A valkey is a real server, which can be started again at its address.
type valkey struct {
	addr string
	cmd  *exec.Cmd
	conn redis.Conn
}

func (v *valkey) start(t *testing.T) {
	t.Helper()
	host, port, _ := net.SplitHostPort(v.addr)
	cmd := exec.Command(tool(t, "store", "valkey-server"), "--bind", host, "--port", port, "--requirepass", valkeyPassword, "--save", "", "--dir", t.TempDir())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	v.cmd = cmd
	t.Cleanup(v.stop)
	waitUntil(t, "Valkey answers", func() bool {
		var err error
		v.conn, err = redis.Dial("tcp", v.addr, redis.DialPassword(valkeyPassword), redis.DialDatabase(3))
		return err == nil
	})
}

func (v *valkey) stop() { _, _ = v.cmd.Process.Kill(), v.cmd.Wait() } // it may have been stopped

func (v *valkey) do(t *testing.T, command string, args ...any) any {
	t.Helper()
	reply, err := v.conn.Do(command, args...)
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return reply
}

func waitUntil(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// A replica is a toolmend that translates Responses.
type replica struct{ url, admin string }

// ask wants a status, and words in the answer. Without fields it sends no body.
func (r replica) ask(t *testing.T, method, id, fields string, status int, words string) gjson.Result {
	t.Helper()
	var body io.Reader
	if fields != "" {
		body = strings.NewReader(fmt.Sprintf(`{"model":%q,"tools":[{"type":"function",%s],%s}`, standin.Qwen3.Model, weatherTool[1:], fields))
	}
	req, err := http.NewRequestWithContext(t.Context(), method, strings.TrimSuffix(r.url+"/v1/responses/"+id, "/"), body)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+apiKey)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if text := string(answer); err != nil || res.StatusCode != status || !strings.Contains(text, words) || strings.Contains(text, "ssword") {
		t.Fatalf("%s %.200s: want %d and %q, got %d, %s and %v", method, fields, status, words, res.StatusCode, answer, err)
	}
	return gjson.ParseBytes(answer)
}

func (r replica) begin(t *testing.T) gjson.Result {
	t.Helper()
	return r.ask(t, http.MethodPost, "", fmt.Sprintf(`"input":%q`, prompt), 200, "get_weather")
}

func (r replica) waitForFailedWrites(t *testing.T, n int) {
	t.Helper()
	waitUntil(t, "the write has failed", func() bool {
		return strings.Contains(fetchText(t, r.admin+"/metrics"), fmt.Sprintf("\ntoolmend_store_write_failures_total %d\n", n))
	})
}

// resultsFor answers the calls of a response.
func resultsFor(response gjson.Result) string {
	var results []string
	for _, id := range response.Get("output.#.call_id").Array() {
		results = append(results, fmt.Sprintf(`{"type":"function_call_output","call_id":%s,"output":%q}`, id.Raw, toolResult))
	}
	return fmt.Sprintf(`"previous_response_id":%s,"input":[%s]`, response.Get("id").Raw, strings.Join(results, ","))
}

func TestReplicasShareValkey(t *testing.T) {
	upstream, v := startStandIn(t, standin.Qwen3, false), &valkey{addr: freeAddr(t)}
	v.start(t)
	start := func(password string) (r replica) {
		r.url, r.admin = startToolmend(t, "TOOLMEND_UPSTREAM="+upstream.url, "TOOLMEND_MODE=reparse", "TOOLMEND_RECIPE=off", "TOOLMEND_STORE=redis://:"+password+"@"+v.addr+"/3")
		return r
	}
	a, b := start("e2e-p%2Fssword"), start("e2e-p%2Fssword")

	// The replicas take turns, past the end of a page of items.
	first := a.begin(t)
	last := b.ask(t, http.MethodPost, "", resultsFor(first), 200, tells.Text)
	for turn := range 30 {
		last = []replica{a, b}[turn%2].ask(t, http.MethodPost, "", fmt.Sprintf(`"previous_response_id":%s,"input":"Turn %d"`, last.Get("id").Raw, turn), 200, tells.Text)
	}
	if got := gjson.GetBytes(*upstream.lastChat.Load(), "[messages.#,messages.0.content,messages.63.content]").Raw; got != fmt.Sprintf(`[64,%q,"Turn 29"]`, prompt) {
		t.Errorf("the conversation went up as %s", got)
	}
	id := first.Get("id").Str
	b.ask(t, http.MethodGet, id, "", 200, first.Raw)
	b.ask(t, http.MethodDelete, id, "", 200, `"deleted":true`)
	a.ask(t, http.MethodGet, id, "", 404, "not stored")
	if info, _ := redis.String(v.do(t, "INFO", "keyspace"), nil); !strings.Contains(info, fmt.Sprintf("keys=%d,expires=%[1]d,", v.do(t, "DBSIZE"))) {
		t.Errorf("not every key expires: %s", info)
	}
	start("another-password").ask(t, http.MethodGet, id, "", 503, "WRONGPASS")

	// Full: what is there can still be read.
	v.do(t, "CONFIG", "SET", "maxmemory", "1")
	unstored := a.begin(t)
	a.waitForFailedWrites(t, 1)
	b.ask(t, http.MethodPost, "", resultsFor(unstored), 400, "no room")
	b.ask(t, http.MethodGet, last.Get("id").Str, "", 200, tells.Text)

	// Silent, and then down.
	if err := v.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	b.ask(t, http.MethodPost, "", resultsFor(a.begin(t)), 503, "store_unavailable")
	a.waitForFailedWrites(t, 2)
	v.stop()
	b.ask(t, http.MethodPost, "", resultsFor(a.begin(t)), 503, "store_unavailable")

	v.start(t)
	b.ask(t, http.MethodPost, "", resultsFor(a.begin(t)), 200, tells.Text)
}

func TestChartTakesTheStoreFromASecret(t *testing.T) {
	rendered := renderChart(t, chartDir, exampleValues("gateway"), "--set=storeSecret.name=valkey")
	if want := `{name: TOOLMEND_STORE, valueFrom: {secretKeyRef: {name: "valkey", key: "url"}}}`; !strings.Contains(rendered, want) {
		t.Errorf("%s is missing from:\n%s", want, rendered)
	}
}
