package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/demo"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/server/kafka"
	"github.com/varve-db/varve/internal/server/pgwire"
)

const defaultAddress = "127.0.0.1:7440"

type serveCommand struct {
	Data          string      `placeholder:"DIR" help:"Folder that holds the data (default: varve-data; with --demo, a temporary one)."`
	Listen        string      `default:"127.0.0.1:7440" help:"Address for HTTP. Empty turns it off."`
	PGListen      string      `name:"pg-listen" default:"127.0.0.1:7432" help:"Address for PostgreSQL's protocol. Empty turns it off."`
	OTLPListen    string      `name:"otlp-grpc-listen" placeholder:"ADDRESS" help:"Address for OpenTelemetry's protocol over gRPC, such as 127.0.0.1:4317."`
	Demo          bool        `help:"Fill the tables logs and spans with a generated day of a shop, and keep adding to them."`
	TLS           tlsFlags    `embed:"" group:"TLS"`
	Syslog        syslogFlags `embed:"" group:"Syslog"`
	node.Settings `embed:""`
	Location      node.Location     `embed:"" group:"Cluster"`
	Peers         node.PeerSettings `embed:"" group:"Cluster"`
	Kafka         kafka.Settings    `embed:"" group:"Kafka"`
	Connections   pgwire.Limits     `embed:"" group:"Limits"`
}

// A listener is an address that the server may answer on.
type listener struct {
	name          string // in the line that says that the server is ready
	what          string
	flag, address string
	// service answers on the open socket. It is nil for HTTP, which also shows the metrics of the others.
	service func(n *node.Node, socket net.Listener) (node.Service, error)
}

func (c *serveCommand) listeners() []listener {
	return []listener{
		{"http", "HTTP", "--listen", c.Listen, nil},
		{"postgresql", "PostgreSQL clients", "--pg-listen", c.PGListen, func(n *node.Node, socket net.Listener) (node.Service, error) {
			return n.PostgresService(socket, c.Connections, c.TLS.of("postgresql")), nil
		}},
		{"otlp_grpc", "OTLP over gRPC", "--otlp-grpc-listen", c.OTLPListen, func(n *node.Node, socket net.Listener) (node.Service, error) {
			return n.OTLPService(c.TLS.around(socket, "otlp_grpc", "h2")), nil
		}},
		{"syslog", "syslog", "--syslog-listen", c.Syslog.SyslogListen, func(n *node.Node, socket net.Listener) (node.Service, error) {
			return n.SyslogService(socket, c.Syslog.Settings)
		}},
		{"syslog_tls", "syslog over TLS", "--syslog-tls-listen", c.Syslog.SyslogTLSListen, func(n *node.Node, socket net.Listener) (node.Service, error) {
			return n.SyslogTLSService(socket, c.Syslog.Settings, c.TLS.config), nil
		}},
	}
}

// clusterListener is the one for other nodes, if there can be any. It needs no tokens, since it has its own authentication.
func (c *serveCommand) clusterListener(ctx context.Context) []listener {
	if c.Location.Catalog == "" {
		return nil
	}
	return []listener{{"cluster", "other nodes", "--cluster-listen", cmp.Or(c.Peers.ClusterListen, "127.0.0.1:0"), func(n *node.Node, socket net.Listener) (node.Service, error) {
		c.Peers.Region = c.Location.Region
		return n.PeerService(ctx, socket, c.Peers, c.Location.Roles)
	}}}
}

func (c *serveCommand) Validate() error {
	for _, l := range c.listeners() {
		if l.address != "" {
			if err := node.CheckAddress(l.address); err != nil {
				return err
			}
		}
	}
	if c.Demo && c.Kafka.Buffer != "" {
		return errors.New("--demo does not go with --kafka-buffer")
	}
	return cmp.Or(c.Settings.Validate(), c.Kafka.Validate(), c.Location.Validate(), c.Peers.Validate(), c.Connections.Validate(), c.Syslog.Validate(), c.TLS.check(c.Syslog.SyslogTLSListen))
}

// openNode opens a data folder, and holds the process to the node's memory.
func openNode(ctx context.Context, dir string, settings node.Settings, log *slog.Logger) (*node.Node, error) {
	return openNodeAt(ctx, dir, node.Location{}, settings, log)
}

func openNodeAt(ctx context.Context, dir string, location node.Location, settings node.Settings, log *slog.Logger) (*node.Node, error) {
	tuneRuntime(ctx, settings.Memory)
	return node.Open(ctx, dir, node.Config{Settings: settings, Location: location, Log: log, Now: time.Now})
}

func (c *serveCommand) Run(ctx context.Context, streams Streams) (err error) {
	log, dir := newLog(streams, slog.LevelInfo), cmp.Or(c.Data, "varve-data")
	if c.Demo && c.Data == "" {
		if dir, err = os.MkdirTemp("", "varve-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	}
	n, err := openNodeAt(ctx, dir, c.Location, c.Settings, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	if err := c.checkAccess(ctx, n, log); err != nil {
		return err
	}

	var web net.Listener
	var services []node.Service
	var ready []any
	addresses := map[string]string{}
	for _, l := range append(c.listeners(), c.clusterListener(ctx)...) {
		if l.address == "" {
			continue
		}
		socket, err := new(net.ListenConfig).Listen(ctx, "tcp", l.address)
		if err != nil {
			return l.failure(err)
		}
		defer socket.Close() //nolint:errcheck // its server closes it first, unless something before that fails
		addresses[l.name], ready = socket.Addr().String(), append(ready, l.name, socket.Addr().String())
		if l.service == nil {
			web = c.TLS.around(socket, l.name, "http/1.1") // under HTTP/2 a deadline for writing would also end a reply that is only slow to come
		} else if service, err := l.service(n, socket); err != nil {
			return l.failure(err)
		} else {
			services = append(services, service)
		}
	}
	if c.Kafka.IsSet() && c.Location.Has(node.WriterRole) {
		service, err := n.KafkaService(ctx, c.Kafka)
		if err != nil {
			return err
		}
		services = append(services, service)
	}
	running, ctx := errgroup.WithContext(ctx)
	if c.Demo {
		d, err := demo.Start(ctx, n.Storage, n.Writer, time.Now)
		if err != nil {
			return err
		}
		running.Go(func() error { return d.Trickle(ctx) })
	}
	if c.Location.Has(node.WorkerRole) {
		n.Maintain()
	}
	running.Go(func() error { spaceCollections(ctx, n.Root.Turns.IsContended); return nil })
	running.Go(func() error { return n.ServeAll(ctx, web, services...) })
	log.Info("ready", append(ready, "data", dir, "version", version)...)
	if c.Demo && web != nil {
		printTour(streams, addresses["http"], addresses["postgresql"])
	}
	<-ctx.Done()
	log.Info("stopping")
	defer n.Checkpoint(ctx)
	return running.Wait()
}

func (l listener) failure(err error) error {
	return fmt.Errorf("cannot serve %s: %w; choose another address with %s, or turn it off with %[3]s=", l.what, err, l.flag)
}

func printTour(streams Streams, address, pgAddress string) {
	flag := ""
	if address != defaultAddress {
		flag = " --url http://" + address
	}
	streams.say("\nThe tables %s and %s hold a day of an online shop, and more arrives each second.\nSomething went wrong a few hours ago. Find out what in the explorer:\n\n  http://%s/\n\nOr in another terminal:",
		demo.Table, demo.SpanTable, address)
	for _, step := range demo.Tour() {
		streams.say("\n  # %s\n  %s sql%s \"%s\"", step.Question, os.Args[0], flag, step.SQL)
	}
	if host, port, err := net.SplitHostPort(pgAddress); err == nil {
		streams.say("\n  # Or use any PostgreSQL client.\n  psql -h %s -p %s -c '\\d %s'", host, port, demo.Table)
	}
	streams.say("\n  # Add events of your own.\n  curl http://%s/api/v1/tables/mine/events -d '{\"message\": \"hello\"}'\n\nCtrl-C stops the server.", address)
}
