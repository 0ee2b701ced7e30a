package http1

import (
	"errors"
	"net"
	"syscall"
	"time"

	"go.uber.org/zap"
)

// A Listener hands out its connections as Clients. It waits out a shortage of descriptors or memory, on which
// fasthttp would stop serving.
type Listener struct {
	net.Listener
	Log      *zap.Logger
	Plain    bool          // connections stay as they are
	Patience time.Duration // how long a client may send or take nothing
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		conn, err := l.Listener.Accept()
		if err == nil && l.Plain {
			return conn, nil
		} else if err == nil {
			return &Client{Socket: NewSocket(conn), patience: l.Patience}, nil
		}
		if errno, _ := errors.AsType[syscall.Errno](err); !errno.Temporary() && errno != syscall.ENOBUFS && errno != syscall.ENOMEM {
			return nil, err
		}
		l.Log.Warn("connections cannot be accepted for now", zap.Error(err))
		time.Sleep(pause)
	}
}
