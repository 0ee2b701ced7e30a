// Package cli is the table of toolmend's commands. serve.go runs the proxy; demo, doctor and replay are below.
//
// It sets no help template: with text/template the linker keeps every method of every type, which costs
// 2.4 MiB of resident memory. urfave/cli always links it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/cli/demo"
	"github.com/toolmend/toolmend/internal/cli/doctor"
	"github.com/toolmend/toolmend/internal/cli/replay"
	"github.com/toolmend/toolmend/parsers"
)

// ErrUsage is wrapped by every error in the arguments.
var ErrUsage = errors.New("--help")

// Run runs the command that args name, with the settings in environ. Without a version it takes the module's.
func Run(ctx context.Context, version string, args, environ []string) error {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		version = info.Main.Version
	}
	// doctor and replay do not listen, so their upstream may have LISTEN's port.
	load := func() (*config.Config, error) {
		return config.Load(append(slices.Clip(environ), "TOOLMEND_LISTEN=:0"))
	}
	argumentsFit := false
	root := &cobra.Command{
		Use: "toolmend", Short: "toolmend mends the tool calls of unpatched LLM servers, as a reverse proxy in front of one.",
		Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return serve(ctx, version, environ) },
		PersistentPreRun: func(*cobra.Command, []string) { argumentsFit = true },
		SilenceErrors:    true, SilenceUsage: true, DisableSuggestions: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(
		plain("serve", "Serve, with the settings below. This is the default.", func(io.Writer) error { return serve(ctx, version, environ) }),
		plain("demo", "Show three server bugs and their repair. It needs no server.", demo.Run),
		doctor.Command(load),
		plain("check", "Validate the settings, print the routes, and run the examples in TOOLMEND_FORMATS.", func(w io.Writer) error { return check(w, environ) }),
		plain("parsers", "List the model families.", func(w io.Writer) error { return listParsers(w, load) }),
		replay.Command(load),
		plain("version", "Print the version.", func(w io.Writer) error {
			_, err := fmt.Fprintln(w, "toolmend", version)
			return err
		}),
	)
	root.SetHelpFunc(help)
	root.SetHelpCommand(&cobra.Command{Use: "help", Aliases: []string{"h"}, Hidden: true, Run: func(_ *cobra.Command, args []string) {
		topic, _, _ := root.Find(args) // for an unknown one, the root
		help(topic, nil)
	}})
	root.SetArgs(normalize(root, args))
	c, err := root.ExecuteContextC(ctx)
	if err != nil && !argumentsFit {
		return fmt.Errorf("%w; see %s %w", err, c.CommandPath(), ErrUsage)
	}
	return err
}

// normalize takes the spellings that cobra does not: CHECK and --check for check, and -raw for --raw.
func normalize(root *cobra.Command, args []string) []string {
	if len(args) == 0 {
		return []string{} // for nil, cobra reads os.Args
	}
	args = slices.Clone(args)
	args[0] = strings.TrimLeft(strings.ToLower(args[0]), "-")
	c, _, _ := root.Find(args[:1])
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if strings.HasPrefix(name, "-") && (name == "-help" || c.Flag(name[1:]) != nil) {
			args[i] = "-" + arg
		}
	}
	return args
}

func help(c *cobra.Command, _ []string) {
	w := c.OutOrStdout()
	if c.HasParent() && c.Name() != "serve" {
		fmt.Fprintf(w, "Usage: toolmend %s\n\n%s%s\n\n%s", c.Use, c.Short, c.Long, c.Flags().FlagUsages())
		return
	}
	fmt.Fprintf(w, "%s\n\nUsage:\n", c.Root().Short)
	for _, command := range c.Root().Commands() {
		if !command.Hidden {
			fmt.Fprintf(w, "  toolmend %s\n      %s\n", command.Use, command.Short)
		}
	}
	fmt.Fprintln(w)
	config.WriteHelp(w)
}

// plain is a command without arguments.
func plain(name, short string, run func(io.Writer) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New(name + " takes no arguments")
			}
			return nil
		},
		RunE: func(c *cobra.Command, _ []string) error { return run(c.OutOrStdout()) },
	}
}

// check also runs the examples of the operator's own families.
func check(w io.Writer, environ []string) error {
	cfg, err := config.Load(environ)
	if err != nil {
		return err
	}
	cfg.WriteRoutes(w)
	var own []string
	for _, f := range cfg.Routes[0].Catalog.Families() {
		if f == parsers.Lookup(f.ID()) {
			continue
		}
		examples, failure := f.Check()
		err = errors.Join(err, failure)
		if failure == nil {
			own = append(own, fmt.Sprintf("  %s: %d of %[2]d examples pass in every chunking\n", f.ID(), examples))
		}
	}
	if cfg.Formats != "" && err == nil {
		fmt.Fprintf(w, "\nFamilies from the .yaml and .yml files in %s: %d\n%s", cfg.Formats, len(own), strings.Join(own, ""))
	}
	return err
}

// listParsers works with bad settings too, since their errors send people here.
func listParsers(w io.Writer, load func() (*config.Config, error)) error {
	var catalog *parsers.Catalog
	if cfg, err := load(); err == nil {
		catalog = cfg.Routes[0].Catalog
	} else {
		defer fmt.Fprintln(w, "\nThese are only the built-in families, as the settings have an error: see toolmend check.")
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FAMILY\tALIASES\tMODEL NAMES THAT CONTAIN")
	for _, f := range catalog.Families() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.ID(), strings.Join(f.Aliases(), ", "), strings.Join(f.Patterns(), ", "))
	}
	return table.Flush()
}
