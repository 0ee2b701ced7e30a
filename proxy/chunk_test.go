package proxy

import (
	"fmt"
	"io"
	"testing"

	"github.com/toolmend/toolmend/rewrite"
)

// The count is of the whole process, so it covers the way from socket to socket.
func TestTextChunksPassWithoutAllocation(t *testing.T) {
	for _, mode := range []string{"repair", "reparse", "observe", "off"} {
		l := listen(t)
		w := startAt(t, "http://"+l.Addr().String(), "MODE="+mode, "SERVER=vllm", "PARSER=qwen3", "RECIPE=off").dial(rawPost(rewrite.Chat, chatStream))
		server, err := l.Accept()
		must(t, err)
		defer server.Close()
		framed := func(event string) []byte { return fmt.Appendf(nil, "%x\r\n%s\r\n", len(event), event) }
		_, err = fmt.Fprintf(server, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n%s", framed(role))
		must(t, err)
		w.open().until(role)

		chunk := framed(text("wave"))
		got := make([]byte, len(chunk))
		equal(t, mode+" allocations", testing.AllocsPerRun(500, func() {
			_, _ = server.Write(chunk)
			_, _ = io.ReadFull(w.reader, got)
		}), 0)
		equal(t, "the last chunk", string(got), string(chunk))
	}
}
