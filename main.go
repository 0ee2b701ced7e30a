// Command toolmend is a reverse proxy that mends the tool calls of unpatched LLM servers.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/toolmend/toolmend/internal/cli"
)

// version is set by the linker in a release.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := cli.Run(ctx, version, os.Args[1:], os.Environ()); err != nil {
		fmt.Fprintln(os.Stderr, "toolmend:", err)
		if errors.Is(err, cli.ErrUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}
