package http1

import (
	"io"
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// At a model's pace a chunk costs its system calls and wake-ups, and little else. Go's own Read and Write
// wake the scheduler's monitor thread, and Read asks once more than it needs to. The calls here never block,
// so they are made raw, and the kernel says with each read whether another is worth making.
type fastPath struct {
	raw      syscall.RawConn // nil for TLS
	inq      bool            // TCP_INQ is on
	asked    bool            // it has been asked for
	pending  []byte
	sent     int
	sendFunc func(fd uintptr) // bound once: a new closure would be an allocation for every chunk
}

// NewSocket takes over a connection.
func NewSocket(conn net.Conn) *Socket {
	s := &Socket{Conn: conn}
	if c, ok := conn.(syscall.Conn); ok {
		s.fast.raw, _ = c.SyscallConn() // without it the portable path serves
		s.fast.sendFunc = s.fast.write
	}
	return s
}

// pump gives consume all that arrives, until it returns false or a read fails. A reset that comes together with
// data goes unnoticed until the next pump, so callers keep a read deadline of a few seconds.
func (s *Socket) pump(consume func([]byte) bool) (failure error) {
	f := &s.fast
	if f.raw == nil {
		return s.pumpPortable(consume)
	}
	// One Read lasts for many chunks. A new one would clear the poller's readiness, and have to try a read first.
	err := f.raw.Read(func(fd uintptr) bool {
		if !f.asked {
			f.asked, f.inq = true, unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1) == nil
		}
		buffer := readBuffers.Get().(*[readSize]byte)
		defer readBuffers.Put(buffer)
		for {
			n, more, errno := f.read(fd, buffer)
			switch {
			case errno == unix.EAGAIN:
				return false
			case errno == unix.EINTR:
				continue
			case errno != 0:
				failure = errno
				return true
			case n == 0:
				failure = io.EOF
				return true
			case !consume(buffer[:n]):
				return true
			case !more:
				return false
			}
		}
	})
	if err != nil {
		return err
	}
	return failure
}

// read reads once. It reports more unless the kernel says that neither bytes nor the end of the stream wait.
func (f *fastPath) read(fd uintptr, buffer *[readSize]byte) (n int, more bool, errno syscall.Errno) {
	var control struct {
		unix.Cmsghdr
		waiting, _ int32
	}
	vector := unix.Iovec{Base: &buffer[0]}
	vector.SetLen(readSize)
	message := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&control))}
	message.SetControllen(int(unsafe.Sizeof(control)))
	size, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&message)), 0)
	return int(size), !f.inq || control.Type != unix.TCP_CM_INQ || control.waiting > 0, errno
}

// sendNow writes as much of p as the socket takes at once. Errors are left for the write of the rest to find.
func (s *Socket) sendNow(p []byte) int {
	f := &s.fast
	if f.raw == nil || len(p) == 0 {
		return 0
	}
	f.pending, f.sent = p, 0
	_ = f.raw.Control(f.sendFunc)
	f.pending = nil
	return f.sent
}

func (f *fastPath) write(fd uintptr) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&f.pending[0])), uintptr(len(f.pending)), unix.MSG_NOSIGNAL, 0, 0)
	if errno == 0 {
		f.sent = int(n)
	}
}

// Stale reports whether an idle connection has been closed, or has bytes that nobody asked for.
func (s *Socket) Stale() (stale bool) {
	if s.fast.raw == nil {
		return s.stalePortable()
	}
	return s.fast.raw.Control(func(fd uintptr) {
		_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		stale = err != unix.EAGAIN //nolint:errorlint // a bare errno
	}) != nil || stale
}
