// Command varve is a real-time analytics store for logs, traces, metrics and business facts.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/varve-db/varve/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	os.Exit(cli.Main(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
