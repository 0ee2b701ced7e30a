// Package upstream is one server as the proxy sees it: its connections (upstream.go), the requests that toolmend
// makes of its own (ask.go), and what it has found out (listing.go, facts.go).
package upstream

import (
	"cmp"
	"crypto/tls"
	"math"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/proxy/internal/http1"
	"github.com/toolmend/toolmend/rewrite"
)

// An Upstream is safe for concurrent use.
type Upstream struct {
	Catalog atomic.Pointer[parsers.Catalog] // the families that a model's name can give away

	Address config.Upstream
	Retries rewrite.RetryBudget
	log     *zap.Logger
	// pool lends connections. Its Do hides the connection, which then cannot be cancelled or checked,
	// so only Ask uses that.
	pool   *fasthttp.HostClient
	maxAge time.Duration
	memory
}

const (
	// idleTimeout is below the 5 s after which all four servers close an idle connection.
	idleTimeout = 3 * time.Second
	// maxConnAge ends the reuse of a connection, so that new replicas behind a Service get their share.
	maxConnAge = time.Minute
)

// New does not contact the server.
func New(address config.Upstream, cfg *config.Config, b *budget.Budget, log *zap.Logger) *Upstream {
	u := &Upstream{Address: address, log: log, maxAge: maxConnAge, memory: newMemory()}
	u.pool = &fasthttp.HostClient{
		Addr: address.Host,
		DialTimeout: func(_ string, left time.Duration) (net.Conn, error) {
			return http1.Patiently(b, func() (net.Conn, error) { return u.dial(min(cmp.Or(left, cfg.ConnectTimeout), cfg.ConnectTimeout)) })
		},

		MaxConns:                  math.MaxInt32, // MAX_REQUESTS is the limit
		MaxIdleConnDuration:       idleTimeout,
		ConnPoolStrategy:          fasthttp.LIFO,
		MaxIdemponentCallAttempts: 1,
		MaxResponseBodySize:       maxAnswer,
		ReadBufferSize:            int(cfg.MaxHeaderBytes),
		NoDefaultUserAgentHeader:  true,
		DisablePathNormalizing:    true,
		SecureErrorLogMessage:     true,
	}
	return u
}

func (u *Upstream) dial(timeout time.Duration) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: timeout}
	if u.Address.TLS {
		conn, err = tls.DialWithDialer(dialer, u.Address.Network, u.Address.Address, &tls.Config{MinVersion: tls.VersionTLS12})
	} else {
		conn, err = dialer.Dial(u.Address.Network, u.Address.Address)
	}
	if err != nil {
		if !http1.LacksDescriptors(err) {
			u.Forget()
		}
		return nil, err
	}
	return http1.NewSocket(conn), nil
}

// Begin begins a trip on a connection that the upstream has not closed.
func (u *Upstream) Begin() (*http1.Trip, error) {
	conn, _, giveBack, err := u.borrow()
	return http1.NewTrip(conn, giveBack), err
}

// borrow takes a connection out of the pool, and reports whether it has served before.
func (u *Upstream) borrow() (conn *http1.Socket, used bool, giveBack func(reusable bool), err error) {
	for {
		pooled, err := u.pool.AcquireConn(0, false)
		if err != nil {
			return nil, false, nil, err
		}
		conn, used = pooled.Conn().(*http1.Socket), !pooled.LastUseTime().IsZero()
		_ = conn.SetDeadline(time.Time{}) // on a closed connection the next call fails too
		old := time.Since(pooled.LastUseTime()) > idleTimeout || time.Since(pooled.CreatedTime()) > u.maxAge
		if !used || !old && !conn.Stale() {
			return conn, used, func(reusable bool) {
				if reusable {
					u.pool.ReleaseConn(pooled)
				} else {
					u.pool.CloseConn(pooled)
				}
			}, nil
		}
		u.pool.CloseConn(pooled)
		if !old {
			u.Forget()
		}
	}
}

// checkPool notices a restart that has closed the idle connections, before a request is planned for the old server.
func (u *Upstream) checkPool() {
	if u.pool.IdleConnsCount() > 0 {
		if _, used, giveBack, err := u.borrow(); err == nil {
			giveBack(used) // a new one may have TLS tickets waiting, and would look stale
		}
	}
}

// CloseIdle closes the connections that no request is using.
func (u *Upstream) CloseIdle() { u.pool.CloseIdleConnections() }
