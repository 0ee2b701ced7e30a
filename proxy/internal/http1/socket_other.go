//go:build !linux

package http1

import "net"

type fastPath struct{}

// NewSocket takes over a connection.
func NewSocket(conn net.Conn) *Socket { return &Socket{Conn: conn} }

func (s *Socket) pump(consume func([]byte) bool) error { return s.pumpPortable(consume) }

func (s *Socket) sendNow([]byte) int { return 0 }

// Stale reports whether an idle connection has been closed, or has bytes that nobody asked for.
func (s *Socket) Stale() bool { return s.stalePortable() }
