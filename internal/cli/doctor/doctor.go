// Package doctor asks a live server a few small questions, and reports what it is, which faults it showed, which
// recipe serves it, and which settings suit it and the coding agents.
// It reports only what it saw: a model is free not to do as asked.
//
// exam.go and probe.go ask, faults.go and markup.go judge the answers, report.go and agents.go conclude, and text.go prints.
package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/naive"
)

// Command is the doctor command, which takes its settings from load. Faults that it finds are no error.
func Command(load func() (*config.Config, error)) *cobra.Command {
	var t target
	var asJSON bool
	c := &cobra.Command{
		Use:   "doctor [URL] [--model NAME] [--api-key KEY] [--json]",
		Short: "Ask a live server a few small questions, and print the settings for toolmend and for coding agents.",
		Long:  "\nURL is the server itself, not toolmend (default: TOOLMEND_UPSTREAM).",
		Args:  t.readURL,
		RunE: func(c *cobra.Command, _ []string) error {
			cfg, err := load()
			if err != nil {
				return err
			}
			t.model, t.key = strings.TrimSpace(t.model), strings.TrimSpace(cmp.Or(t.key, os.Getenv("OPENAI_API_KEY")))
			t.cfg, t.route = cfg, *cfg.Match("/v1/chat/completions", t.model)
			t.upstream, t.model = cmp.Or(t.upstream, t.route.Upstream), cmp.Or(t.route.UpstreamModel, t.model)
			if !asJSON {
				fmt.Fprintf(c.OutOrStdout(), "Asking %s a few questions...\n\n", t.upstream)
			}
			r, err := examine(c.Context(), newClient(t, cfg.ConnectTimeout), t)
			if err != nil {
				return err
			}
			return r.write(c.OutOrStdout(), asJSON)
		},
	}
	c.Flags().StringVar(&t.model, "model", "", "the `NAME` of the model to ask (default: the first that the server lists)")
	c.Flags().StringVar(&t.key, "api-key", "", "the server's `KEY` (default: OPENAI_API_KEY)")
	c.Flags().BoolVar(&asJSON, "json", false, "print the report as one JSON object")
	return c
}

func (r *report) write(w io.Writer, asJSON bool) error {
	if !asJSON {
		_, err := io.WriteString(w, r.text())
		return err
	}
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(r)
}

// A target is what to ask.
type target struct {
	upstream config.Upstream
	model    string // "" is the server's first
	key      string
	cfg      *config.Config
	route    config.Route // a copy
}

func (t *target) readURL(_ *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("doctor takes one URL, not %d", len(args))
	}
	for _, url := range args {
		url = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(url), "/"), "/chat/completions")
		if err := t.upstream.UnmarshalText([]byte(url)); err != nil {
			return fmt.Errorf("the server's URL: %w", err)
		}
	}
	return nil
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
