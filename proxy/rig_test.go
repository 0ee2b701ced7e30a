//go:debug x509usefallbackroots=1

package proxy

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// patience bounds every wait. Only a failing test meets it.
const patience = 20 * time.Second

// TestMain makes httptest's certificate the only trusted one.
func TestMain(m *testing.M) {
	server, roots := httptest.NewTLSServer(nil), x509.NewCertPool()
	roots.AddCert(server.Certificate())
	server.Close()
	x509.SetFallbackRoots(roots)
	os.Exit(m.Run())
}

// A rig is a proxy on loopback. When its test ends, it must have let go of every request and every byte.
type rig struct {
	*testing.T
	proxy       *Proxy
	addr, admin string
	client      *http.Client
	logs        *observer.ObservedLogs
	upstream    *upstreamServer
}

// start puts a proxy in front of a handler. Settings are written without their prefix.
func start(t *testing.T, handler http.HandlerFunc, settings ...string) *rig {
	t.Helper()
	upstream := serve(t, handler, (*httptest.Server).Start)
	r := startAt(t, upstream.URL, settings...)
	r.upstream = upstream
	return r
}

func startAt(t *testing.T, upstream string, settings ...string) *rig {
	t.Helper()
	return startWith(t, load(t, upstream, settings...), listen(t))
}

func startWith(t *testing.T, cfg *config.Config, clients net.Listener, options ...zap.Option) *rig {
	t.Helper()
	return startIn(t, nil, cfg, clients, options...)
}

// startIn also takes the variables of traces.
func startIn(t *testing.T, environ []string, cfg *config.Config, clients net.Listener, options ...zap.Option) *rig {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	p, err := New(cfg, zap.New(core, options...), "v-test")
	must(t, err)
	p.Trace(environ, "v-test")
	admin, transport := listen(t), &http.Transport{DisableCompression: true}
	r := &rig{T: t, proxy: p, addr: clients.Addr().String(), admin: admin.Addr().String(), logs: logs, client: &http.Client{
		Transport: transport, Timeout: patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	go func() { _ = p.Serve(clients) }()
	go func() { _ = p.ServeAdmin(admin) }()
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		r.settle()
		for _, route := range p.routes.Load().routes {
			if open, streams := r.metric(`open_requests{route="`+route.Name+`"}`), r.metric(`open_streams{route="`+route.Name+`"}`); open != 0 || streams != 0 {
				t.Errorf("route %s still counts %v requests and %v streams", route.Name, open, streams)
			}
		}
		ended, end := context.WithCancel(context.Background())
		end()
		_ = p.Shutdown(ended)
		eventually(t, "all of the budget to be given back", func() bool { return p.budget.Used.Load() == 0 })
	})
	return r
}

func load(t *testing.T, upstream string, settings ...string) *config.Config {
	t.Helper()
	var environ []string
	for _, setting := range append([]string{"UPSTREAM=" + upstream, "DRAIN_DELAY=0s", "MEMORY_BUDGET=256MiB"}, settings...) {
		environ = append(environ, "TOOLMEND_"+setting)
	}
	cfg, err := config.Load(environ)
	must(t, err)
	return cfg
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.400q, want %.400q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.2000q", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %.2000q", part, text)
		}
	}
}

func await[T any](t testing.TB, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatalf("waited in vain for %s", what)
	}
	return value
}

// eventually waits for a state of the proxy that no message announces.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// settle waits until every request has been reported, which may be just after its client has the answer.
func (r *rig) settle() {
	r.Helper()
	eventually(r, "the open requests to end", func() bool {
		r.proxy.mu.Lock()
		defer r.proxy.mu.Unlock()
		return len(r.proxy.open) == 0
	})
}

// A reply is an answer as far as it could be read.
type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func readReply(response *http.Response, err error) reply {
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), err}
}

// do sends a request with headers of the form "Name: value".
func (r *rig) do(method, path, body string, headers ...string) reply {
	request, err := http.NewRequest(method, "http://"+r.addr+path, strings.NewReader(body))
	if err != nil {
		return reply{err: err}
	}
	request.Header.Set("Content-Type", http1.JSONType)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return readReply(r.client.Do(request)) //nolint:bodyclose // readReply closes it
}

func (r *rig) post(api rewrite.API, body string, headers ...string) reply {
	return r.do(http.MethodPost, string(api), body, headers...)
}

func (r *rig) askAdmin(path string) reply {
	return readReply(r.client.Get("http://" + r.admin + path)) //nolint:bodyclose // readReply closes it
}

// metric reads one series, named without the prefix. It does not need the admin port to be open.
func (r *rig) metric(series string) float64 {
	r.Helper()
	families, err := r.proxy.reporter.Registry.Gather()
	must(r, err)
	for _, family := range families {
		for _, m := range family.Metric {
			var labels []string
			for _, label := range m.Label {
				labels = append(labels, label.GetName()+"="+strconv.Quote(label.GetValue()))
			}
			if family.GetName()+"{"+strings.Join(labels, ",")+"}" == "toolmend_"+series {
				return m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
			}
		}
	}
	r.Fatalf("there is no series %s", series)
	return 0
}

// failed checks that the default route has counted these failures and no others.
func (r *rig) failed(want ...rewrite.Reason) {
	r.Helper()
	r.settle()
	counts := map[rewrite.Reason]float64{}
	for _, reason := range want {
		counts[reason]++
	}
	for _, reason := range rewrite.Reasons() {
		equal(r, "failures for "+string(reason), r.metric(fmt.Sprintf(`failures_total{reason=%q,route="default"}`, reason)), counts[reason])
	}
}

// lines returns the log's lines whose message begins so, each as its level, message and JSON fields.
func (r *rig) lines(prefix string) (lines []string) {
	r.settle()
	for _, entry := range r.logs.All() {
		if fields, _ := json.Marshal(entry.ContextMap()); strings.HasPrefix(entry.Message, prefix) {
			lines = append(lines, fmt.Sprintf("%s %s %s", entry.Level, entry.Message, fields))
		}
	}
	return lines
}

// line returns the only line whose message begins so.
func (r *rig) line(prefix string) string {
	r.Helper()
	lines := r.lines(prefix)
	if len(lines) != 1 {
		r.Fatalf("want one line that begins with %q, got %q", prefix, lines)
	}
	return lines[0]
}

// A wire is a client that writes its own bytes.
type wire struct {
	t *testing.T
	*net.TCPConn
	reader *bufio.Reader
}

func (r *rig) dial(pieces ...string) *wire {
	r.Helper()
	conn, err := net.Dial("tcp", r.addr)
	must(r, err)
	r.Cleanup(func() { conn.Close() })
	must(r, conn.SetDeadline(time.Now().Add(patience)))
	w := &wire{r.T, conn.(*net.TCPConn), bufio.NewReader(conn)}
	w.send(pieces...)
	return w
}

func rawPost(api rewrite.API, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: t\r\nContent-Length: %d\r\n\r\n%s", api, len(body), body)
}

func rawGet(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: t\r\n\r\n" }

func (w *wire) send(pieces ...string) {
	w.t.Helper()
	for _, piece := range pieces {
		_, err := io.WriteString(w, piece)
		must(w.t, err)
	}
}

func (w *wire) reply() reply {
	return readReply(http.ReadResponse(w.reader, nil)) //nolint:bodyclose // readReply closes it
}

// open reads the head of an answer, and leaves its body to be read as it comes.
func (w *wire) open() *liveReply {
	w.t.Helper()
	response, err := http.ReadResponse(w.reader, nil) //nolint:bodyclose // the connection is closed
	must(w.t, err)
	return &liveReply{t: w.t, response: response}
}

func (w *wire) wantClosed() {
	w.t.Helper()
	if rest, err := io.ReadAll(w.reader); len(rest) > 0 || http1.IsTimeout(err) {
		w.t.Errorf("want the connection closed, got %.200q and %v", rest, err)
	}
}

type liveReply struct {
	t        *testing.T
	response *http.Response
	seen     string
}

// until reads until the body holds the text.
func (l *liveReply) until(text string) *liveReply {
	l.t.Helper()
	for buffer := make([]byte, 4096); !strings.Contains(l.seen, text); {
		n, err := l.response.Body.Read(buffer)
		if l.seen += string(buffer[:n]); err != nil && !strings.Contains(l.seen, text) {
			l.t.Fatalf("waiting for %q after %q: %v", text, l.seen, err)
		}
	}
	return l
}

// rest returns the whole answer.
func (l *liveReply) rest() reply {
	r := readReply(l.response, nil)
	r.body = l.seen + r.body
	return r
}

// want checks the status, that the body is complete, and that it holds the parts.
func (r reply) want(t testing.TB, status int, parts ...string) reply {
	t.Helper()
	if r.err != nil || r.status != status {
		t.Fatalf("want status %d, got %d, %.500q and error %v", status, r.status, r.body, r.err)
	}
	contains(t, r.body, parts...)
	return r
}

func (r reply) wantCut(t testing.TB) {
	t.Helper()
	if r.err == nil || http1.IsTimeout(r.err) {
		t.Errorf("want a cut answer, got %d, %.200q and error %v", r.status, r.body, r.err)
	}
}
