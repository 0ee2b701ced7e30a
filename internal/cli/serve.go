package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/cores"
	"github.com/toolmend/toolmend/proxy"
)

// serve runs the proxy until ctx ends, and then drains it.
func serve(ctx context.Context, version string, environ []string) error {
	cfg, err := config.Load(environ)
	if err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // or the process would end when its log's reader does
	log, level := newLogger(cfg, os.Stderr)
	defer func() { _ = log.Sync() }()
	// Outside a container there is no limit to take, and GOMEMLIMIT wins where it is set.
	_, _ = memlimit.Set(memlimit.WithRatio(0.9))
	if os.Getenv("GOMAXPROCS") == "" {
		go cores.Govern(ctx)
	}
	p, err := proxy.New(cfg, log, version)
	if err != nil {
		return err
	}
	p.BoundMemory()
	p.Trace(environ, version)
	admin, err := net.Listen("tcp", cfg.AdminListen)
	if err != nil {
		return fmt.Errorf("TOOLMEND_ADMIN_LISTEN: %w", err)
	}
	defer admin.Close()
	clients, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("TOOLMEND_LISTEN: %w", err)
	}
	debug.FreeOSMemory() // compiling the families and the validator's own schemas leaves garbage
	stopped := make(chan error, 2)
	go func() { stopped <- p.Serve(clients) }()
	go func() { stopped <- p.ServeAdmin(admin) }()
	go config.Watch(ctx, environ, cfg, func(next *config.Config, err error) {
		p.Reload(next, err)
		if err == nil {
			_ = level.UnmarshalText([]byte(next.LogLevel)) // config has checked it
		}
	})
	log.Info("serving", zap.String("version", version), zap.Stringer("listen", clients.Addr()), zap.Stringer("admin", admin.Addr()),
		zap.Stringer("upstream", cfg.Routes[len(cfg.Routes)-1].Upstream), zap.Int("routes", len(cfg.Routes)))
	select {
	case err := <-stopped:
		return fmt.Errorf("accepting connections: %w", err)
	case <-ctx.Done():
	}
	log.Info("draining", zap.Duration("delay", cfg.DrainDelay), zap.Duration("timeout", cfg.DrainTimeout))
	return p.Shutdown(context.WithoutCancel(ctx))
}
