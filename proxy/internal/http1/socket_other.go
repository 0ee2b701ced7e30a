//go:build !linux

package http1

import "net"

type fastPath struct{}

func NewSocket(conn net.Conn) *Socket { return &Socket{Conn: conn} }

func (s *Socket) Pump(consume func([]byte) bool) error { return s.pumpPortable(consume) }

func (s *Socket) sendNow([]byte) int { return 0 }

func (s *Socket) Stale() bool { return s.stalePortable() }
