// Package replay is the replay command: it runs a capture, or a saved stream, through this build's pipeline.
package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/tidwall/sjson"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/internal/jsonx"
	"github.com/toolmend/toolmend/internal/textfile"
	"github.com/toolmend/toolmend/rewrite"
)

type options struct {
	load                        func() (*config.Config, error)
	file, parser, mode, request string
	raw                         bool
}

// Command is the replay command, which takes its settings from load.
func Command(load func() (*config.Config, error)) *cobra.Command {
	o := options{load: load}
	c := &cobra.Command{
		Use:   "replay FILE [--parser FAMILY] [--mode repair|reparse] [--request FILE] [--raw]",
		Short: "Run a capture or a saved stream through the pipeline.",
		Args:  o.check,
		RunE: func(c *cobra.Command, _ []string) error {
			cfg, err := load()
			if err != nil {
				return err
			}
			return o.run(cfg, c.OutOrStdout())
		},
	}
	c.Flags().StringVar(&o.parser, "parser", "", "the `FAMILY` whose format the answer has")
	c.Flags().StringVar(&o.mode, "mode", "", "the `MODE` to run: repair or reparse")
	c.Flags().StringVar(&o.request, "request", "", "a `FILE` with the request, for its tools")
	c.Flags().BoolVar(&o.raw, "raw", false, "print the bytes, rather than what a client makes of them")
	return c
}

func (o *options) check(_ *cobra.Command, args []string) error {
	o.mode = strings.ToLower(strings.TrimSpace(o.mode))
	switch cfg, err := o.load(); { // bad settings are no mistake in the arguments
	case len(args) != 1:
		return errors.New("replay takes one file")
	case o.parser != "" && err == nil && cfg.Routes[0].Catalog.Lookup(o.parser) == nil:
		return fmt.Errorf("--parser %q is no family that `toolmend parsers` lists", o.parser)
	case o.mode != "" && o.mode != string(config.ModeRepair) && o.mode != string(config.ModeReparse):
		return fmt.Errorf("--mode %q is neither repair nor reparse", o.mode)
	}
	o.file = args[0]
	return nil
}

// run prints what a client makes of the file's answer, before and after the pipeline. cfg gives the limits,
// and the settings for a saved stream.
func (o *options) run(cfg *config.Config, w io.Writer) error {
	record, err := o.read(cfg)
	if err != nil {
		return err
	}
	if record.Truncated {
		fmt.Fprint(w, "The capture was cut at its size limit, so the answer may end early.\n\n")
		if !jsonx.Valid(record.Request) {
			record.API, record.Request = rewrite.Chat, unknownRequest(record.Generations[0].Streamed)
		}
	}
	request, failure := rewrite.ReadRequest(record.API, record.Request)
	first := o.plan(cfg, record.Generations[0])
	var session *rewrite.Session
	var body []byte
	if failure == nil {
		session, body, failure = rewrite.NewSession(request, record.Request, first)
	}
	if failure != nil {
		return fmt.Errorf("the request is refused: %s", failure.Detail)
	}
	fmt.Fprintf(w, "Mode %s, family %s", first.Mode, first.Route.Parser)
	if recipe := session.Recipe(); recipe != "" {
		fmt.Fprintf(w, ", recipe %s", recipe)
	}
	fmt.Fprint(w, ".\n\n")
	var answer []byte
	for i, g := range record.Generations {
		if i > 0 {
			if session.State() != rewrite.Again {
				break
			}
			answer, _ = session.Repeat(answer, o.plan(cfg, g))
		}
		show(w, fmt.Sprintf("Before (the upstream's answer %d, status %d)", i+1, g.Status), g.Body, g.Streamed, o.raw)
		session.Shape(body) // which counts what it mends
		answer = feed(session, answer, g)
	}
	showResult(w, record.API, session, answer, o.raw)
	return nil
}

func feed(s *rewrite.Session, answer []byte, g capture.Generation) []byte {
	var cut *rewrite.Failure
	if g.Cut != "" {
		cut = rewrite.Failf(g.Cut, "the upstream's answer was cut")
	}
	s.Begin(g.Status, g.Streamed)
	return s.End(s.Write(answer, g.Body), cut)
}

// plan makes a plan of recorded settings and the command's flags. What observe only counted is carried out.
func (o *options) plan(cfg *config.Config, g capture.Generation) rewrite.Plan {
	s := g.Settings
	route := &config.Route{
		Mode: s.RouteMode, Parser: cmp.Or(o.parser, s.Family, config.ParserNone), SplitReasoning: s.SplitReasoning,
		Thinking: s.Thinking, ReasoningField: s.ReasoningField, Arguments: s.Arguments, Retries: s.Retries,
		Hold: s.Hold, InvalidCalls: s.InvalidCalls, Grammar: s.Grammar, Defaults: s.Defaults, Overrides: s.Overrides,
		Catalog: cfg.Routes[0].Catalog,
	}
	mode := cmp.Or(config.Mode(o.mode), s.Mode)
	if mode == config.ModeObserve {
		mode = config.ModeRepair
	}
	return rewrite.Plan{Config: cfg, Route: route, Mode: mode, Server: s.Server, Family: route.Catalog.Lookup(route.Parser), Root: s.Root, Ban: s.MarkerBan, Findings: g.Findings}
}

func (o *options) read(cfg *config.Config) (*capture.Record, error) {
	data, err := readText(o.file)
	if err != nil {
		return nil, err
	}
	record, err := capture.Read(data)
	if errors.Is(err, capture.ErrNoCapture) {
		record, err = fromSaved(data, cfg.Routes[len(cfg.Routes)-1])
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.file, err)
	}
	if len(record.Generations) == 0 {
		return nil, fmt.Errorf("%s holds no answer of the upstream: the request failed with %s", o.file, record.Failure)
	}
	if o.request != "" {
		record.Request, err = readRequest(o.request, record)
	}
	return record, err
}

// readText also takes a file that was pasted into a bug report, in a code fence.
func readText(name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	text := strings.TrimPrefix(textfile.ToUTF8(string(data)), "\uFEFF")
	if inside, fenced := strings.CutPrefix(strings.TrimSpace(text), "```"); fenced {
		text = strings.TrimSuffix(strings.TrimLeftFunc(inside, unicode.IsLetter), "```")
	}
	return []byte(text), err
}

// readRequest reads the file of --request. Beside a saved answer, it is made to ask for a stream if that is one.
func readRequest(name string, record *capture.Record) ([]byte, error) {
	request, err := readText(name)
	if err != nil {
		return nil, err
	}
	if _, failure := rewrite.ReadRequest(record.API, request); failure != nil {
		return nil, fmt.Errorf("%s: %s", name, failure.Detail)
	}
	if record.Version > 0 {
		return request, nil
	}
	return sjson.SetBytes(request, "stream", record.Generations[0].Streamed)
}

// unknownRequest stands in for a request that is not at hand. It has tools, none of them by name.
func unknownRequest(streamed bool) []byte {
	return fmt.Appendf(nil, `{"stream":%t,"tools":[{}]}`, streamed)
}
