package http1

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/toolmend/toolmend/proxy/internal/budget"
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

// eachSocket runs a test on the system's own path, and on the portable one, which serves where the descriptor is hidden.
func eachSocket(t *testing.T, test func(t *testing.T, s *Socket, peer *net.TCPConn)) {
	t.Run("native", func(t *testing.T) {
		near, far := socketPair(t)
		test(t, NewSocket(near), far)
	})
	t.Run("portable", func(t *testing.T) {
		near, far := socketPair(t)
		test(t, NewSocket(struct{ net.Conn }{near}), far)
	})
}

func TestPumpGivesEveryByteAndThenTheEnd(t *testing.T) {
	eachSocket(t, func(t *testing.T, s *Socket, peer *net.TCPConn) {
		sent := noise(1 << 20)
		go func() { _, _ = io.WriteString(peer, sent); peer.Close() }()
		var got []byte
		must(t, s.pump(func(p []byte) bool { got = append(got, p...); return false }))
		equal(t, "stops when asked", len(got) <= readSize, true)
		equal(t, "end", s.pump(func(p []byte) bool { got = append(got, p...); return true }), io.EOF)
		equal(t, "all bytes", string(got) == sent, true)
	})
}

func TestPumpEndsAtItsDeadlineAndAtAReset(t *testing.T) {
	eachSocket(t, func(t *testing.T, s *Socket, peer *net.TCPConn) {
		must(t, s.SetReadDeadline(time.Now().Add(time.Millisecond)))
		equal(t, "timeout", IsTimeout(s.pump(func([]byte) bool { return true })), true)
		must(t, s.SetReadDeadline(time.Now().Add(patience)))
		must(t, peer.SetLinger(0))
		peer.Close()
		if err := s.pump(func([]byte) bool { return true }); err == nil || err == io.EOF || IsTimeout(err) { //nolint:errorlint // a bare EOF
			t.Errorf("a reset gives %v", err)
		}
	})
}

func TestWriteWaitsForAClientThatReadsAndNoOther(t *testing.T) {
	eachSocket(t, func(t *testing.T, s *Socket, peer *net.TCPConn) {
		b := budget.New(256 << 20)
		c := newClient(s.Conn, b, 0, patience)
		sent, received := []byte(noise(16<<20)), make(chan []byte)
		go func() {
			eventually(t, "the charge", func() bool { return b.Used.Load() > 16<<20 })
			got, _ := io.ReadAll(io.LimitReader(peer, 16<<20))
			received <- got
		}()
		_, err := c.Write(sent)
		must(t, err)
		equal(t, "all bytes", string(await(t, "the bytes", received)) == string(sent), true)
		for c.patience = 20 * time.Millisecond; err == nil; {
			_, err = c.Write(sent)
		}
		equal(t, "timeout", IsTimeout(err), true)
		equal(t, "charged afterwards", b.Used.Load(), 0)
	})
}

func TestWriteWithoutRoomDoesNotWaitLong(t *testing.T) {
	near, _ := socketPair(t)
	_, err := newClient(near, budget.New(1<<20), 0, time.Hour).Write(make([]byte, 32<<20))
	equal(t, "error", err, ErrNoRoom)
}

func TestStaleFindsClosedAndTalkingPeers(t *testing.T) {
	for _, act := range []func(net.Conn){func(c net.Conn) { c.Close() }, func(c net.Conn) { _, _ = io.WriteString(c, "408") }} {
		eachSocket(t, func(t *testing.T, s *Socket, peer *net.TCPConn) {
			equal(t, "a quiet connection is stale", s.Stale(), false)
			act(peer)
			eventually(t, "staleness", s.Stale)
		})
	}
}
