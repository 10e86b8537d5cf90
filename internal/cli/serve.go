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
)

const defaultAddress = "127.0.0.1:7440"

type serveCommand struct {
	Data          string `placeholder:"DIR" help:"Folder that holds the data (default: varve-data; with --demo, a temporary one)."`
	Listen        string `default:"127.0.0.1:7440" help:"Address for HTTP. Empty turns it off."`
	PGListen      string `name:"pg-listen" placeholder:"ADDRESS" help:"Reserved for the PostgreSQL protocol, which this version does not serve."`
	Demo          bool   `help:"Fill the table logs with a day of generated logs, and keep adding to it."`
	node.Settings `embed:""`
}

func (c *serveCommand) Validate() error {
	for _, address := range []string{c.Listen, c.PGListen} {
		if address != "" {
			if err := node.CheckAddress(address); err != nil {
				return err
			}
		}
	}
	return c.Settings.Validate()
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

	var listener net.Listener
	address := "off"
	if c.Listen != "" {
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", c.Listen); err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		defer listener.Close() //nolint:errcheck // the server closes it first, unless the demo fails
		address = listener.Addr().String()
	}
	if c.PGListen != "" {
		log.Warn("--pg-listen has no effect: this version does not serve the PostgreSQL protocol")
	}
	running, ctx := errgroup.WithContext(ctx)
	if c.Demo {
		d, err := demo.Start(ctx, n.Storage, n.Writer, time.Now)
		if err != nil {
			return err
		}
		running.Go(func() error { return d.Trickle(ctx) })
	}
	if n.Maintain(); listener != nil {
		running.Go(func() error { return n.Serve(ctx, listener) })
	}
	log.Info("ready", "http", address, "data", dir, "version", version)
	if c.Demo && listener != nil {
		printTour(streams, address)
	}
	<-ctx.Done()
	log.Info("stopping")
	return running.Wait()
}

func printTour(streams Streams, address string) {
	flag := ""
	if address != defaultAddress {
		flag = " --url http://" + address
	}
	streams.say("\nThe table %s holds a day of an online shop's logs, and more arrive each second.\nSomething went wrong a few hours ago. In another terminal, find out what:", demo.Table)
	for _, step := range demo.Tour() {
		streams.say("\n  # %s\n  %s sql%s \"%s\"", step.Question, os.Args[0], flag, step.SQL)
	}
	streams.say("\n  # Add events of your own.\n  curl http://%s/api/v1/tables/mine/events -d '{\"message\": \"hello\"}'\n\nCtrl-C stops the server.", address)
}
