// Package http1 is HTTP/1 on both sides of the proxy, wherever fasthttp's own would cost memory or time: a Client
// and the Body of its request, a Trip to the upstream, and the Reply. It knows nothing of what the bodies hold.
package http1

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"
)

// A Socket is a connection with the three operations on which the cost of a chunk depends. This file has them
// in portable form; socket_linux.go does the same with fewer system calls.
type Socket struct {
	net.Conn
	fast fastPath
}

const readSize = 32 << 10

// readBuffers are lent for the length of one read, where the system allows, so that a waiting stream has none.
var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// pumpPortable gives consume all that arrives, until it returns false or a read fails.
func (s *Socket) pumpPortable(consume func([]byte) bool) error {
	buffer := pieceBuffers.Get().(*[pieceSize]byte)
	defer pieceBuffers.Put(buffer)
	for {
		n, err := s.Read(buffer[:])
		if n > 0 && !consume(buffer[:n]) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

const pieceSize = 4 << 10

// pieceBuffers are for reads that hold their buffer while they wait.
var pieceBuffers = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// stalePortable reports whether an idle connection has been closed, or has bytes that nobody asked for.
func (s *Socket) stalePortable() bool {
	if secured, ok := s.Conn.(*tls.Conn); ok {
		return NewSocket(secured.NetConn()).Stale() // which need not wait
	}
	var one [1]byte
	_ = s.SetReadDeadline(time.Now().Add(time.Millisecond)) // a failure shows in the read
	_, err := s.Read(one[:])
	_ = s.SetReadDeadline(time.Time{})
	return !IsTimeout(err)
}

// IsTimeout reports whether a deadline has caused the error.
func IsTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

// LogPanic is deferred by the goroutines that have no request to fail.
func LogPanic(log *zap.Logger) {
	if r := recover(); r != nil {
		log.Error("panic", zap.Any("panic", r), zap.Stack("stack"))
	}
}

// Innermost strips an error of its context, which for a network error is addresses that are not the client's business.
func Innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
