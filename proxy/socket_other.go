//go:build !linux

package proxy

import "net"

type fastPath struct{}

func newSocket(conn net.Conn) *socket { return &socket{Conn: conn} }

func (s *socket) pump(consume func([]byte) bool) error { return s.pumpPortable(consume) }

func (s *socket) sendNow([]byte) int { return 0 }

func (s *socket) stale() bool { return s.stalePortable() }
