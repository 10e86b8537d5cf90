package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/demo"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/server/pgwire"
)

const defaultAddress = "127.0.0.1:7440"

type serveCommand struct {
	Data          string `placeholder:"DIR" help:"Folder that holds the data (default: varve-data; with --demo, a temporary one)."`
	Listen        string `default:"127.0.0.1:7440" help:"Address for HTTP. Empty turns it off."`
	PGListen      string `name:"pg-listen" default:"127.0.0.1:7432" help:"Address for PostgreSQL's protocol. Empty turns it off."`
	Demo          bool   `help:"Fill the table logs with a day of generated logs, and keep adding to it."`
	node.Settings `embed:""`
	Connections   pgwire.Limits `embed:"" group:"Limits"`
}

func (c *serveCommand) Validate() error {
	for _, address := range []string{c.Listen, c.PGListen} {
		if address != "" {
			if err := node.CheckAddress(address); err != nil {
				return err
			}
		}
	}
	return cmp.Or(c.Settings.Validate(), c.Connections.Validate())
}

// openNode opens a data folder, and holds the process to the node's memory.
func openNode(ctx context.Context, dir string, settings node.Settings, log *slog.Logger) (*node.Node, error) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(settings.Memory) / 5 * 4) // the program itself and SQLite are outside Go's count
	}
	// The heap is nearly all buffers without pointers, so a collection is cheap, and frequent ones keep the process
	// small. The ballast is never touched and so takes no memory; it spaces collections out while the heap is tiny.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(20)
		ballast := make([]byte, min(settings.Memory/16, 128<<20))
		context.AfterFunc(ctx, func() { runtime.KeepAlive(ballast) })
	}
	return node.Open(ctx, dir, node.Config{Settings: settings, Log: log, Now: time.Now})
}

func (c *serveCommand) Run(ctx context.Context, streams Streams) (err error) {
	log, dir := slog.New(slog.NewTextHandler(streams.Err, nil)), cmp.Or(c.Data, "varve-data")
	if c.Demo && c.Data == "" {
		if dir, err = os.MkdirTemp("", "varve-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	}
	n, err := openNode(ctx, dir, c.Settings, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()

	web, address, err := listen(ctx, c.Listen, "HTTP", "--listen")
	if err != nil {
		return err
	} else if web != nil {
		defer web.Close() //nolint:errcheck // the server closes it first, unless something before that fails
	}
	postgres, pgAddress, err := listen(ctx, c.PGListen, "PostgreSQL clients", "--pg-listen")
	if err != nil {
		return err
	} else if postgres != nil {
		defer postgres.Close() //nolint:errcheck // as above
	}
	running, ctx := errgroup.WithContext(ctx)
	if c.Demo {
		d, err := demo.Start(ctx, n.Storage, n.Writer, time.Now)
		if err != nil {
			return err
		}
		running.Go(func() error { return d.Trickle(ctx) })
	}
	n.Maintain()
	running.Go(func() error { return n.ServeBoth(ctx, web, postgres, c.Connections) })
	log.Info("ready", "http", address, "postgresql", pgAddress, "data", dir, "version", version)
	if c.Demo && web != nil {
		printTour(streams, address, pgAddress)
	}
	<-ctx.Done()
	log.Info("stopping")
	return running.Wait()
}

// listen returns a listener and its address, or nil and "off" for an empty address.
func listen(ctx context.Context, address, what, flag string) (net.Listener, string, error) {
	if address == "" {
		return nil, "off", nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("cannot serve %s: %w; choose another address with %s, or turn it off with %[3]s=", what, err, flag)
	}
	return listener, listener.Addr().String(), nil
}

func printTour(streams Streams, address, pgAddress string) {
	flag := ""
	if address != defaultAddress {
		flag = " --url http://" + address
	}
	streams.say("\nThe table %s holds a day of an online shop's logs, and more arrive each second.\nSomething went wrong a few hours ago. In another terminal, find out what:", demo.Table)
	for _, step := range demo.Tour() {
		streams.say("\n  # %s\n  %s sql%s \"%s\"", step.Question, os.Args[0], flag, step.SQL)
	}
	if host, port, err := net.SplitHostPort(pgAddress); err == nil {
		streams.say("\n  # Or use any PostgreSQL client.\n  psql -h %s -p %s -c '\\d %s'", host, port, demo.Table)
	}
	streams.say("\n  # Add events of your own.\n  curl http://%s/api/v1/tables/mine/events -d '{\"message\": \"hello\"}'\n\nCtrl-C stops the server.", address)
}
