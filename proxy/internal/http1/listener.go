package http1

import (
	"errors"
	"net"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/toolmend/toolmend/proxy/internal/budget"
)

// A Listener hands out its connections as Clients. It waits out a shortage of descriptors or memory, on which
// fasthttp would stop serving.
type Listener struct {
	net.Listener
	Log      *zap.Logger
	Budget   *budget.Budget
	Plain    bool // connections stay as they are, outside the budget
	MaxHead  int
	Patience time.Duration // how long a client may send or take nothing
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := Patiently(l.Budget, l.Listener.Accept)
		if err == nil && l.Plain {
			return conn, nil
		} else if err == nil {
			return newClient(conn, l.Budget, l.MaxHead, l.Patience), nil
		}
		if errno, _ := errors.AsType[syscall.Errno](err); !errno.Temporary() && errno != syscall.ENOBUFS && errno != syscall.ENOMEM {
			return nil, err
		}
		l.Log.Warn("connections cannot be accepted for now", zap.Error(err))
		time.Sleep(pause)
	}
}

// Patiently opens a connection. While descriptors lack, it has idle clients give way, for a second at most.
func Patiently(b *budget.Budget, open func() (net.Conn, error)) (net.Conn, error) {
	conn, err := open()
	for pause := time.Millisecond; LacksDescriptors(err) && pause < time.Second; pause *= 2 {
		b.EvictIdle()
		time.Sleep(pause) // they close on their own goroutines
		conn, err = open()
	}
	return conn, err
}

// LacksDescriptors reports whether the error is that the process or the system has none left.
func LacksDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
