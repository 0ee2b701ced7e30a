//go:build soak

package soak

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	mib = 1 << 20
	// budgetMiB is what the chart's default limit of 1 GiB gives.
	budgetMiB = 512
	boundMiB  = budgetMiB*3/2 + 64
)

// A wave is clients that send the same request at once, to take all the memory that they can.
type wave struct {
	name    string
	clients int
	request func() string
	pauses  bool // each then neither sends nor reads, for a while
}

const (
	greedyTools = `"tools":[{"type":"function","function":{"name":"f","parameters":{"properties":{"a":{%s}}}}}]`
	greedyChat  = `{"model":"greedy",%s"messages":[{"role":"user","content":"a"}],` + greedyTools + `}`
	chatPath    = "/v1/chat/completions"
)

// post writes a request. The upstream's answer has a text of answerMiB.
func post(path, body string, answerMiB int, headers ...string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: soak\r\nConnection: close\r\nX-Answer-Mib: %d\r\n%sContent-Length: %d\r\n\r\n%s",
		path, answerMiB, strings.Join(headers, ""), len(body), body)
}

func chat(members, property string, answerMiB int) string {
	return post(chatPath, fmt.Sprintf(greedyChat, members, property), answerMiB)
}

func listOf(element string, size int) string {
	return strings.Repeat(element+",", size/(len(element)+1)) + element
}

func upload(sent int) func() string {
	return func() string { return post(chatPath, strings.Repeat(" ", 60*mib), 0)[:sent] }
}

func bomb() string {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, _ = w.Write(bytes.Repeat([]byte(" "), mib))
	_ = w.Close() // into memory
	return post(chatPath, strings.Repeat(member.String(), 1024), 0, "Content-Encoding: gzip\r\n")
}

var waves = []wave{
	{"stop list", 2, func() string { return chat(`"stop":[`+listOf(`"a"`, 30*mib)+`],`, "", 0) }, false},
	{"long enum", 2, func() string { return chat(`"stream":true,`, `"enum":[`+listOf(`"a"`, 30*mib)+`]`, 0) }, false},
	{"long conversations", 48, func() string {
		turns := listOf(`{"role":"user","content":"a"},{"role":"assistant","content":"b"}`, 6*mib)
		return post("/v1/messages", `{"model":"greedy","max_tokens":9,"messages":[`+turns+`,{"role":"user","content":"c"}]}`, 0)
	}, false},
	{"unstreamed answers", 32, func() string { return chat("", "", 20) }, false},
	{"unread answers", 32, func() string { return chat("", "", 20) }, true},
	{"held calls", 48, func() string { return chat(`"stream":true,`, "", 8) }, false},
	{"long Responses streams", 12, func() string {
		return post("/v1/responses", `{"model":"greedy","stream":true,"store":false,"input":"a","tools":[{"type":"function","name":"f"}]}`, 12)
	}, false},
	{"unfinished heads", 4000, func() string { return "POST / HTTP/1.1\r\nX: " + strings.Repeat("a", 60<<10) }, true},
	{"uploads that pause early", 16, upload(1 << 10), true},
	{"uploads that pause late", 16, upload(60*mib - 1<<10), true},
	{"gzip bombs", 16, bomb, false},
}

// startGreedy starts the upstream of the waves, which answers with a text, or in a stream with a call, of the size
// that the request's header asks for.
func startGreedy(t *testing.T) (url string) {
	piece := strings.Repeat("a", 32<<10)
	frame := func(content, finish string) string {
		return `data: {"id":"a","model":"m","choices":[{"index":0,"delta":{"content":` + strconv.Quote(content) + `},"finish_reason":` + finish + "}]}\n\n"
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		begin, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20))
		_, _ = io.Copy(io.Discard, r.Body)
		kind, parts := "application/json", [3]string{`{"id":"a","model":"m","choices":[{"index":0,"message":{"role":"assistant","content":"a`, piece, `"},"finish_reason":"stop"}]}`}
		if bytes.Contains(begin, []byte(`"stream":true`)) {
			kind, parts = "text/event-stream", [3]string{
				frame("<tool_call>\n"+`{"name": "f", "arguments": {"a": "a`, "null"), frame(piece, "null"), frame("\"}}\n</tool_call>", `"stop"`) + "data: [DONE]\n\n",
			}
		}
		w.Header().Set("Content-Type", kind)
		size, _ := strconv.Atoi(r.Header.Get("X-Answer-Mib"))
		_, err := io.WriteString(w, parts[0])
		for sent := 0; sent < size*mib && err == nil; sent += len(piece) {
			_, err = io.WriteString(w, parts[1])
		}
		time.Sleep(time.Second) // so that the answers overlap
		_, _ = io.WriteString(w, parts[2])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// run sends the wave, and counts its clients by the status that they got.
func (w wave) run(t *testing.T, address string) map[string]int {
	var (
		clients  sync.WaitGroup
		mu       sync.Mutex
		statuses = map[string]int{}
		request  = []byte(w.request())
	)
	for range w.clients {
		clients.Go(func() {
			status, err := w.send(address, request)
			if err != nil {
				t.Errorf("%s: %v", w.name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	clients.Wait()
	return statuses
}

// send takes any answer, and a closed connection too. Only a hang is an error.
func (w wave) send(address string, request []byte) (status string, err error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(2 * patience)) // a failure shows in the write
	_, _ = conn.Write(request)                         // it may be refused early
	if w.pauses {
		time.Sleep(clientTimeout)
	}
	line, _ := io.ReadAll(io.LimitReader(conn, int64(len("HTTP/1.1 200"))))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		return "", errors.New("the request hangs")
	}
	return cmp.Or(strings.TrimPrefix(string(line), "HTTP/1.1 "), "closed"), nil
}

// attack sends the waves in turn, each once at least, and calls done after the first round.
func attack(ctx context.Context, t *testing.T, p *proxy, done func()) {
	for i := 0; i < len(waves) || ctx.Err() == nil; i++ {
		w := waves[i%len(waves)]
		statuses := w.run(t, p.address)
		if i < len(waves) {
			t.Logf("%-26s %v; peak memory so far %d MiB", w.name, statuses, p.peakMiB(t))
		}
		if i == len(waves)-1 {
			done()
		}
	}
}

// peakMiB is the most resident memory that the process has had.
func (p *proxy) peakMiB(t *testing.T) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, scanErr := fmt.Sscan(line, &kib); scanErr != nil {
		t.Errorf("the peak memory cannot be read: %v", cmp.Or(err, scanErr))
	}
	return kib >> 10
}
