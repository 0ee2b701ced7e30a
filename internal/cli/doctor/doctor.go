// Package doctor asks a live server a few small questions, and reports what it is, which faults it showed and
// which settings suit it. It reports only what it saw: a model is free not to do as asked.
//
// exam.go asks the questions, faults.go and markup.go judge the answers, and report.go prints the findings.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/naive"
)

const usage = `Usage: toolmend doctor [URL] [--model NAME] [--api-key KEY]

Asks an LLM server up to eight small questions, and prints the settings to use in front of it.

  URL            the server itself, not toolmend (default: TOOLMEND_UPSTREAM)
  --model NAME   the model to ask (default: the first that the server lists)
  --api-key KEY  the server's key (default: OPENAI_API_KEY)
`

// Run is the doctor command. Faults that it finds are no error.
func Run(ctx context.Context, args []string, cfg *config.Config, w io.Writer) error {
	t, err := readArgs(args, cfg)
	if errors.Is(err, flag.ErrHelp) {
		_, err = io.WriteString(w, usage)
		return err
	}
	if err != nil {
		return err
	}
	return examine(ctx, newClient(t, cfg.ConnectTimeout), t, w)
}

// A target is what to ask.
type target struct {
	upstream config.Upstream
	model    string // "" is the server's first
	key      string
}

func readArgs(args []string, cfg *config.Config) (target, error) {
	var t target
	flags := flag.NewFlagSet("doctor", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&t.model, "model", "", "")
	flags.StringVar(&t.key, "api-key", "", "")
	var urls []string
	for {
		if err := flags.Parse(args); err != nil {
			return t, fmt.Errorf("%w (see toolmend doctor --help)", err)
		}
		if flags.NArg() == 0 {
			break
		}
		urls, args = append(urls, flags.Arg(0)), flags.Args()[1:]
	}
	t.model = strings.TrimSpace(t.model)
	t.key = strings.TrimSpace(cmp.Or(t.key, os.Getenv("OPENAI_API_KEY")))

	switch len(urls) {
	case 0:
		t.upstream = cfg.Match("/v1/chat/completions", t.model).Upstream
	case 1:
		url := strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(urls[0]), "/"), "/chat/completions")
		if err := t.upstream.UnmarshalText([]byte(url)); err != nil {
			return t, fmt.Errorf("the server's URL: %w", err)
		}
	default:
		return t, fmt.Errorf("doctor takes one URL, not %d (see toolmend doctor --help)", len(urls))
	}
	return t, nil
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
