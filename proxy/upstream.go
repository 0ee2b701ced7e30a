package proxy

import (
	"crypto/tls"
	"math"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/servers"
	"github.com/toolmend/toolmend/proxy/internal/http1"
)

// An upstream is one server: its connections, and what has been found out about it.
type upstream struct {
	address config.Upstream
	log     *zap.Logger
	// pool lends connections. Its Do hides the connection, which then cannot be cancelled or checked,
	// so only probes use that.
	pool    *fasthttp.HostClient
	probing chan struct{}
	maxAge  time.Duration

	mu          sync.Mutex
	known       knowledge
	bans        map[string]bool // by model
	probed      time.Time
	lastListing *servers.Listing // forgotten or not
}

const (
	// idleUpstreamTimeout is below the 5 s after which all four servers close an idle connection.
	idleUpstreamTimeout = 3 * time.Second
	// maxConnAge ends the reuse of a connection, so that new replicas behind a Service get their share.
	maxConnAge = time.Minute
)

func newUpstream(address config.Upstream, cfg *config.Config, log *zap.Logger) *upstream {
	u := &upstream{address: address, log: log, probing: make(chan struct{}, 1), maxAge: maxConnAge, bans: map[string]bool{}}
	u.pool = &fasthttp.HostClient{
		Addr: address.Host,
		Dial: func(string) (net.Conn, error) { return u.dial(cfg.ConnectTimeout) },
		DialTimeout: func(_ string, left time.Duration) (net.Conn, error) {
			return u.dial(timeLeft(left, cfg.ConnectTimeout))
		},

		MaxConns:                  math.MaxInt32, // MAX_REQUESTS is the limit
		MaxIdleConnDuration:       idleUpstreamTimeout,
		ConnPoolStrategy:          fasthttp.LIFO,
		MaxIdemponentCallAttempts: 1,
		MaxResponseBodySize:       8 << 20,
		ReadBufferSize:            int(cfg.MaxHeaderBytes),
		NoDefaultUserAgentHeader:  true,
		DisablePathNormalizing:    true,
		SecureErrorLogMessage:     true,
	}
	return u
}

func timeLeft(left, most time.Duration) time.Duration {
	if left > 0 {
		return min(left, most)
	}
	return most
}

func (u *upstream) dial(timeout time.Duration) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: timeout}
	var conn net.Conn
	var err error
	if u.address.TLS {
		conn, err = tls.DialWithDialer(dialer, u.address.Network, u.address.Address, &tls.Config{MinVersion: tls.VersionTLS12})
	} else {
		conn, err = dialer.Dial(u.address.Network, u.address.Address)
	}
	if err != nil {
		u.forget()
		return nil, err
	}
	return http1.NewSocket(conn), nil
}

// A loan is a connection that is out of the pool.
type loan struct {
	*http1.Socket
	pooled   bool // it has served before
	giveBack func(reusable bool)
}

// borrow returns a connection that the upstream has not closed.
func (u *upstream) borrow() (loan, error) {
	for {
		pooled, err := u.pool.AcquireConn(0, false)
		if err != nil {
			return loan{}, err
		}
		s, used := pooled.Conn().(*http1.Socket), pooled.LastUseTime()
		_ = s.SetDeadline(time.Time{}) // on a closed connection the next call fails too
		switch {
		case used.IsZero():
		case time.Since(used) > idleUpstreamTimeout, time.Since(pooled.CreatedTime()) > u.maxAge:
			u.pool.CloseConn(pooled)
			continue
		case s.Stale():
			u.pool.CloseConn(pooled)
			u.forget()
			continue
		}
		return loan{s, !used.IsZero(), func(reusable bool) {
			if reusable {
				u.pool.ReleaseConn(pooled)
			} else {
				u.pool.CloseConn(pooled)
			}
		}}, nil
	}
}

// checkPool notices a restart that has closed the idle connections, before a request is planned for the old server.
func (u *upstream) checkPool() {
	if u.pool.IdleConnsCount() > 0 {
		if conn, err := u.borrow(); err == nil {
			conn.giveBack(conn.pooled) // a new one may have TLS tickets waiting, and would look stale
		}
	}
}

// newGet returns a request for the pool's Do. TLS is the dialer's business, so its scheme is always http.
func (u *upstream) newGet(path string) *fasthttp.Request {
	request := fasthttp.AcquireRequest()
	request.SetRequestURI(u.address.Prefix + path)
	request.Header.SetHost(u.address.Host)
	return request
}
