//go:build soak

package soak

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolmend/toolmend/internal/standin"
)

// A backend is a stand-in that misbehaves as each job asks, and can restart.
type backend struct {
	*standin.Server
	mode, url string

	listen func() (net.Listener, error)
	http   *http.Server
	epoch  atomic.Int64 // odd while it restarts
	open   atomic.Int64
	floods sync.Map // from a job's id to a channel, closed when toolmend hangs up on its flood
}

func startBackends(t *testing.T) []*backend {
	return []*backend{
		startBackend(t, "repair", "tcp", standin.TRTLLM, standin.DeepSeekV32),
		startBackend(t, "repair", "unix", standin.SGLang, standin.Qwen3),
		startBackend(t, "reparse", "tcp", standin.VLLM, standin.Qwen3Coder),
		startBackend(t, "reparse", "unix", standin.TRTLLM, standin.DeepSeekV31),
	}
}

func startBackend(t *testing.T, mode, network string, kind standin.Kind, format *standin.Format) *backend {
	b := &backend{mode: mode, Server: standin.New(standin.Options{
		Kind: kind, Format: format, ToolParser: mode == "repair", ReasoningParser: true,
		TokensPerStep: 4, StepDelay: 200 * time.Millisecond,
		Reply: func(r *standin.Request) string { return r.Write(jobIn(r.Prompt).turn()) },
	})}
	if network == "unix" {
		socket := filepath.Join(t.TempDir(), "s")
		b.url, b.listen = "unix://"+socket, func() (net.Listener, error) { return net.Listen("unix", socket) }
	} else {
		// The port stays ours through a restart, so no other program can come to answer on it.
		port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		defer port.Close()
		file, err := port.File()
		must(t, err)
		t.Cleanup(func() { file.Close() })
		b.url, b.listen = "http://"+port.Addr().String(), func() (net.Listener, error) { return net.FileListener(file) }
	}
	must(t, b.serve())
	t.Cleanup(func() { b.http.Close() })
	return b
}

func (b *backend) serve() error {
	listener, err := b.listen()
	if err != nil {
		return err
	}
	server := &http.Server{Handler: b, IdleTimeout: 5 * time.Second}
	b.http = server
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return nil
}

func (b *backend) restart(t *testing.T) {
	b.epoch.Add(1)
	b.http.Close()
	time.Sleep(time.Second)
	if err := b.serve(); err != nil {
		t.Error(err)
	}
	b.epoch.Add(1)
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.open.Add(1)
	defer b.open.Add(-1)
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if j := jobIn(string(body)); j.behaviour == clientStopsReading {
		b.flood(w, j)
	} else {
		b.Server.ServeHTTP(&saboteur{ResponseWriter: w, job: j}, r)
	}
}

var floodFrame = `data: {"id":"flood","object":"chat.completion.chunk","model":"m","choices":[{"index":0,"delta":{"content":"` +
	strings.Repeat("word ", 6000) + "\"}}]}\n\n"

// flood sends text without end: a client that has stalled shows only once the sockets' buffers are full.
func (b *backend) flood(w http.ResponseWriter, j job) {
	w.Header().Set("Content-Type", "text/event-stream")
	for err := error(nil); err == nil; {
		_, err = io.WriteString(w, floodFrame)
	}
	if done, ok := b.floods.LoadAndDelete(j.id); ok {
		close(done.(chan struct{}))
	}
}

var rubbish = []string{
	"\x00\xff\xfe\x01\n\n",
	"<html>502 Bad Gateway</html>\n\n",
	"data: not JSON\n\n",
	"data: [1,2,3]\n\n",
	"data:\n\n",
	"event: ping\ndata: {}\n\n",
	`data: {"choices":[{"index":-1,"delta":{"tool_calls":7}},null]}` + "\n\n",
	"data: " + strings.Repeat("[", 5000) + "\n\n",
}

// A saboteur spoils a stream at the job's frame. The stand-in writes a frame at a time.
type saboteur struct {
	http.ResponseWriter
	job
	frames int
}

func (s *saboteur) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *saboteur) Write(frame []byte) (int, error) {
	n, out := s.frames, frame
	s.frames++
	switch {
	case n == s.at && s.behaviour == upstreamCuts:
		_, _ = s.ResponseWriter.Write(frame[:int(s.id)%len(frame)])
		_ = http.NewResponseController(s).Flush()
		panic(http.ErrAbortHandler)
	case n >= s.at && s.behaviour == upstreamEnds:
		out = nil
	case n == s.at && s.behaviour == upstreamRubbish:
		out = append([]byte(rubbish[int(s.id)%len(rubbish)]), frame...)
	case n == s.at && s.behaviour == upstreamGarbles:
		out = append(bytes.Clone(frame[:len(frame)/2]), "\n\n"...)
	}
	_, err := s.ResponseWriter.Write(out)
	return len(frame), err
}
