// Package cli is the table of toolmend's commands. serve.go runs the proxy; demo, doctor and replay are below.
package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/cli/demo"
	"github.com/toolmend/toolmend/internal/cli/doctor"
	"github.com/toolmend/toolmend/internal/cli/replay"
	"github.com/toolmend/toolmend/parsers"
)

const help = `Usage: {{.FullName}} {{.ArgsUsage}}

{{.Usage}}{{if .VisibleCommands}}

Commands:{{template "visibleCommandTemplate" .}}{{end}}

Options:{{template "visibleFlagTemplate" .}}
{{with .Description}}
{{.}}{{end}}`

// Run runs the command that args name, with the settings in environ. Without a version it takes the module's.
func Run(ctx context.Context, version string, args, environ []string) error {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		version = info.Main.Version
	}
	// doctor and replay do not listen, so their upstream may have LISTEN's port.
	load := func() (*config.Config, error) { return config.Load(append(slices.Clip(environ), "TOOLMEND_LISTEN=:0")) }
	var settings strings.Builder
	config.WriteHelp(&settings)
	root := &cli.Command{
		Name: "toolmend", ArgsUsage: "[COMMAND]", Description: settings.String(), CustomRootCommandHelpTemplate: help,
		Usage: "toolmend mends the tool calls of unpatched LLM servers, as a reverse proxy in front of one.",
		Commands: []*cli.Command{
			plain("serve", "Serve, with the settings from the environment. This is the default.", func(*cli.Command) error { return serve(ctx, version, environ) }),
			plain("demo", "Show three server bugs and their repair. It needs no server.", func(c *cli.Command) error { return demo.Run(c.Writer) }),
			doctor.Command(load),
			plain("check", "Validate the settings and print the routes.", func(c *cli.Command) error { return check(c, environ) }),
			plain("parsers", "List the model families.", listParsers),
			replay.Command(load),
			plain("version", "Print the version.", func(c *cli.Command) error {
				_, err := fmt.Fprintln(c.Writer, "toolmend", version)
				return err
			}),
		},
		Action: func(_ context.Context, c *cli.Command) error {
			return cli.Exit(fmt.Sprintf("unknown command %q", c.Args().First()), 2)
		},
		OnUsageError:   func(_ context.Context, _ *cli.Command, err error, _ bool) error { return cli.Exit(err, 2) },
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // main exits
	}
	for _, c := range root.Commands {
		c.CustomHelpTemplate, c.HideHelpCommand = help, true // "help" may be a file or a host
	}
	command := "serve"
	if len(args) > 0 { // CHECK and --check are check
		command, args = strings.TrimLeft(strings.ToLower(args[0]), "-"), args[1:]
	}
	err := root.Run(ctx, append([]string{root.Name, command}, args...))
	if ExitCode(err) != 2 {
		return err
	}
	if root.Command(command) == nil {
		return fmt.Errorf("%w; see toolmend --help", err)
	}
	return fmt.Errorf("%w; see toolmend %s --help", err, command)
}

// ExitCode is 2 for an error in the arguments, and 1 for any other.
func ExitCode(err error) int {
	if _, ok := errors.AsType[cli.ExitCoder](err); ok {
		return 2
	}
	return 1
}

// plain is a command without arguments.
func plain(name, usage string, run func(*cli.Command) error) *cli.Command {
	return &cli.Command{Name: name, Usage: usage, Action: func(_ context.Context, c *cli.Command) error {
		if c.NArg() > 0 {
			return cli.Exit(name+" takes no arguments", 2)
		}
		return run(c)
	}}
}

func check(c *cli.Command, environ []string) error {
	cfg, err := config.Load(environ)
	if err == nil {
		cfg.WriteRoutes(c.Writer)
	}
	return err
}

func listParsers(c *cli.Command) error {
	table := tabwriter.NewWriter(c.Writer, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FAMILY\tALIASES\tMODEL NAMES THAT CONTAIN")
	for _, f := range parsers.Families() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.ID(), strings.Join(f.Aliases(), ", "), strings.Join(f.Patterns(), ", "))
	}
	return table.Flush()
}
