package proxy

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

func socketPair(t *testing.T) (near net.Conn, far *net.TCPConn) {
	l := listen(t)
	near, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	accepted, err := l.Accept()
	must(t, err)
	t.Cleanup(func() { near.Close(); accepted.Close() })
	must(t, near.SetDeadline(time.Now().Add(patience)))
	return near, accepted.(*net.TCPConn)
}

func TestTextChunksPassWithoutAllocation(t *testing.T) {
	for _, mode := range []config.Mode{config.ModeRepair, config.ModeReparse, config.ModeObserve} {
		near, far := socketPair(t)
		go func() { _, _ = io.Copy(io.Discard, far) }()
		cfg := load(t, "unix:///unused")
		request, _ := rewrite.ReadRequest(rewrite.Chat, []byte(chatStream))
		plan := rewrite.Plan{Config: cfg, Route: cfg.Routes[0], Mode: mode, Server: config.ServerVLLM, Family: parsers.Lookup("qwen3")}
		session, _, _ := rewrite.NewSession(request, []byte(chatStream), plan)
		session.Begin(200, true)
		x := &exchange{
			proxy: &Proxy{budget: budget.New(cfg.MemoryBudget)}, client: &http1.ClientConn{Socket: http1.NewSocket(near), Patience: patience},
			session: session, call: &call{answered: true, body: http1.NewFraming(http1.Chunked)},
			answer: answer{relaying: mode == config.ModeObserve}, response: response{committed: true, writing: true, length: http1.Chunked},
		}
		framed := func(event string) []byte {
			_, chunk := http1.FrameChunk(append(make([]byte, http1.ChunkRoom), event...))
			return chunk
		}
		x.receive(framed(role))
		next := framed(text("wave"))
		equal(t, string(mode)+" allocations", testing.AllocsPerRun(500, func() { x.receive(next) }), 0)
		equal(t, "bytes written", int(x.written), len(role)+501*len(text("wave")))
	}
}
