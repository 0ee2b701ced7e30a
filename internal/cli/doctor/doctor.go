// Package doctor asks a live server a few small questions, and reports what it is, which faults it showed and
// which settings suit it. It reports only what it saw: a model is free not to do as asked.
//
// exam.go asks the questions, faults.go and markup.go judge the answers, and report.go prints the findings.
package doctor

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/naive"
)

// Command is the doctor command, which takes its settings from load. Faults that it finds are no error.
func Command(load func() (*config.Config, error)) *cli.Command {
	var t target
	trim := cli.StringConfig{TrimSpace: true}
	return &cli.Command{
		Name: "doctor", ArgsUsage: "[URL] [--model NAME] [--api-key KEY]",
		Usage:       "Ask a live server up to eight small questions, and print the settings to use.",
		Description: "URL is the server itself, not toolmend (default: TOOLMEND_UPSTREAM).\n",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "model", Destination: &t.model, Config: trim, Usage: "the `NAME` of the model to ask (default: the first that the server lists)"},
			&cli.StringFlag{Name: "api-key", Destination: &t.key, Config: trim, Sources: cli.EnvVars("OPENAI_API_KEY"), Usage: "the server's `KEY`", HideDefault: true},
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			if c.NArg() > 1 {
				return cli.Exit(fmt.Sprintf("doctor takes one URL, not %d", c.NArg()), 2)
			}
			cfg, err := load()
			if err != nil {
				return err
			}
			t.upstream = cfg.Match("/v1/chat/completions", t.model).Upstream
			if c.NArg() == 1 {
				url := strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(c.Args().First()), "/"), "/chat/completions")
				if err := t.upstream.UnmarshalText([]byte(url)); err != nil {
					return cli.Exit(fmt.Errorf("the server's URL: %w", err), 2)
				}
			}
			return examine(ctx, newClient(t, cfg.ConnectTimeout), t, c.Writer)
		},
	}
}

// A target is what to ask.
type target struct {
	upstream config.Upstream
	model    string // "" is the server's first
	key      string
}

// newClient connects as the proxy would: to the upstream alone, whatever HTTP_PROXY or a redirect says.
func newClient(t target, connectTimeout time.Duration) *naive.Client {
	u, scheme := t.upstream, "http://"
	if u.TLS {
		scheme = "https://"
	}
	dialer := net.Dialer{Timeout: connectTimeout}
	return &naive.Client{
		BaseURL: scheme + u.Host + u.Prefix,
		APIKey:  t.key,
		HTTP: &http.Client{
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				// A reused connection that the server is closing would look like a fault.
				DisableKeepAlives: true,
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
					return dialer.DialContext(ctx, u.Network, u.Address)
				},
			},
		},
	}
}
