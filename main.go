// Command toolmend is a reverse proxy that mends the tool calls of unpatched LLM servers.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/cli/demo"
	"github.com/toolmend/toolmend/internal/cli/doctor"
	"github.com/toolmend/toolmend/internal/cli/replay"
	"github.com/toolmend/toolmend/internal/cores"
	"github.com/toolmend/toolmend/parsers"
	"github.com/toolmend/toolmend/proxy"
)

// version is set by the linker in a release.
var version string

const usage = `toolmend mends the tool calls of unpatched LLM servers, as a reverse proxy in front of one.

Usage:
  toolmend            serve, with the settings below
  toolmend demo       show three server bugs and their repair; needs no server
  toolmend doctor [URL] [--model NAME] [--api-key KEY]
                      examine a live server and print the settings to use;
                      the key defaults to OPENAI_API_KEY
  toolmend check      validate the settings and print the routes
  toolmend parsers    list the model families
  toolmend ` + replay.Usage + `
                      run a capture or a saved stream through the pipeline
  toolmend --help | --version

`

var errUsage = errors.New("see toolmend --help")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx, os.Args[1:], os.Environ(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "toolmend:", err)
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, args, environ []string, w io.Writer) error {
	command := "serve"
	if len(args) > 0 {
		command, args = strings.TrimLeft(strings.ToLower(args[0]), "-"), args[1:]
	}
	switch {
	case command == "help" || command == "h" || command != "doctor" && (slices.Contains(args, "--help") || slices.Contains(args, "-h")):
		fmt.Fprint(w, usage)
		config.WriteHelp(w)
		return nil
	case !slices.Contains([]string{"serve", "demo", "doctor", "check", "parsers", "replay", "version"}, command):
		return fmt.Errorf("unknown command %q; %w", command, errUsage)
	case len(args) > 0 && command != "doctor" && command != "replay":
		return fmt.Errorf("%s takes no arguments; %w", command, errUsage)
	case command == "version":
		fmt.Fprintln(w, "toolmend", buildVersion())
		return nil
	case command == "demo":
		return demo.Run(w)
	case command == "parsers":
		return listParsers(w)
	}
	if command == "doctor" || command == "replay" { // they do not listen, so the upstream may have LISTEN's port
		environ = append(slices.Clip(environ), "TOOLMEND_LISTEN=:0")
	}
	cfg, err := config.Load(environ)
	switch {
	case err != nil:
		return err
	case command == "doctor":
		return doctor.Run(ctx, args, cfg, w)
	case command == "replay":
		return replay.Run(args, cfg, w)
	case command == "check":
		cfg.WriteRoutes(w)
		return nil
	}
	return serve(ctx, cfg, environ)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

func listParsers(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FAMILY\tALIASES\tMODEL NAMES THAT CONTAIN")
	for _, f := range parsers.Families() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.ID(), strings.Join(f.Aliases(), ", "), strings.Join(f.Patterns(), ", "))
	}
	return table.Flush()
}

// serve runs the proxy until ctx ends, and then drains it.
func serve(ctx context.Context, cfg *config.Config, environ []string) error {
	log, level := newLogger(cfg)
	// Outside a container there is no limit to take, and GOMEMLIMIT wins where it is set.
	_, _ = memlimit.Set(memlimit.WithRatio(0.9))
	if os.Getenv("GOMAXPROCS") == "" {
		go cores.Govern(ctx)
	}
	p, err := proxy.New(cfg, log, buildVersion())
	if err != nil {
		return err
	}
	admin, err := net.Listen("tcp", cfg.AdminListen)
	if err != nil {
		return fmt.Errorf("TOOLMEND_ADMIN_LISTEN: %w", err)
	}
	defer admin.Close()
	clients, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("TOOLMEND_LISTEN: %w", err)
	}
	stopped := make(chan error, 2)
	go func() { stopped <- p.Serve(clients) }()
	go func() { stopped <- p.ServeAdmin(admin) }()
	go config.Watch(ctx, environ, cfg, func(next *config.Config, err error) {
		if p.Reload(next, err); err == nil {
			_ = level.UnmarshalText([]byte(next.LogLevel)) // config has checked it
		}
	})
	log.Info("serving", zap.String("version", buildVersion()), zap.Stringer("listen", clients.Addr()), zap.Stringer("admin", admin.Addr()),
		zap.Stringer("upstream", cfg.Routes[len(cfg.Routes)-1].Upstream), zap.Int("routes", len(cfg.Routes)))
	select {
	case err := <-stopped:
		return fmt.Errorf("accepting connections: %w", err)
	case <-ctx.Done():
	}
	log.Info("draining", zap.Duration("delay", cfg.DrainDelay), zap.Duration("timeout", cfg.DrainTimeout))
	return p.Shutdown(context.WithoutCancel(ctx))
}

func newLogger(cfg *config.Config) (*zap.Logger, zap.AtomicLevel) {
	level, _ := zap.ParseAtomicLevel(cfg.LogLevel) // config has checked it
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime = zapcore.ISO8601TimeEncoder
	encoder := zapcore.NewJSONEncoder(format)
	if cfg.LogFormat == "console" {
		encoder = zapcore.NewConsoleEncoder(format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), level
}
