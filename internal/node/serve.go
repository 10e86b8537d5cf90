package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/server/httpapi"
	"github.com/varve-db/varve/internal/server/pgwire"
)

// grace is how long requests in progress get to finish when the node stops.
const grace = 20 * time.Second

// CheckAddress refuses what cannot be listened on.
func CheckAddress(address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("%q is not an address such as 127.0.0.1:7440", address)
	}
	return nil
}

// IsLocal reports whether only this machine can reach an address.
func IsLocal(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && httpapi.IsLoopback(host)
}

// A Service answers one protocol on a listener that it was given.
type Service struct {
	// Serve runs until ctx ends, and then gives what is in progress the grace to finish.
	Serve func(ctx context.Context, grace time.Duration) error
	// Metrics are shown with the node's. They may be nil.
	Metrics prometheus.Collector
}

// PostgresService answers PostgreSQL's protocol, only over TLS unless secure is nil.
func (n *Node) PostgresService(listener net.Listener, limits pgwire.Limits, secure *tls.Config) Service {
	wire := pgwire.New(n.Runner, n.Access, limits, n.config.Log)
	wire.TLS = Speaking(secure, "postgresql")
	return Service{func(ctx context.Context, grace time.Duration) error { return wire.Serve(ctx, listener, grace) }, wire}
}

// ServeAll answers HTTP, unless web is nil, and runs the other services, until ctx ends or one of them fails.
func (n *Node) ServeAll(ctx context.Context, web net.Listener, others ...Service) error {
	serving, ctx := errgroup.WithContext(ctx)
	var metrics []prometheus.Collector
	for _, service := range others {
		serving.Go(func() error { return service.Serve(ctx, grace) })
		if service.Metrics != nil {
			metrics = append(metrics, service.Metrics)
		}
	}
	if n.Storage.Headroom == nil { // the catalog is shared
		serving.Go(func() error { n.keepPurging(ctx); return nil })
	}
	if web != nil {
		serving.Go(func() error { return n.Serve(ctx, web, metrics...) })
	}
	return serving.Wait()
}

// Serve answers HTTP requests until ctx ends, and then lets those in progress finish. It shows the node's metrics, and any others.
func (n *Node) Serve(ctx context.Context, listener net.Listener, others ...prometheus.Collector) error {
	return n.serve(ctx, listener, nil, others)
}

// ServeOwner is Serve for a listener that only this process can reach. Whoever has opened a data folder needs no token, and has no limits.
func (n *Node) ServeOwner(ctx context.Context, listener net.Listener, tenant string) error {
	return n.serve(ctx, listener, access.NewGrant(access.Unlimited(tenant)), nil)
}

func (n *Node) serve(ctx context.Context, listener net.Listener, owner *access.Grant, others []prometheus.Collector) error {
	api := n.api()
	api.Owner, api.Metrics = owner, n.metrics()
	api.Metrics.MustRegister(others...)
	return n.run(ctx, api.Server(), listener, grace)
}

func (n *Node) api() *httpapi.API {
	const perConnection = 512 << 10 // of --memory; far more than one takes, since the rest has other uses
	return &httpapi.API{
		Access: n.Access, Storage: n.Storage, Writer: n.Writer, Runner: n.Runner, Tails: n.Tails, Log: n.config.Log,
		MaxConnections: cmp.Or(n.config.MaxHTTPConnections, int(n.config.Memory/perConnection)), ElasticsearchVersion: n.config.ElasticsearchVersion,
	}
}

// run serves until ctx ends, and then gives the requests in progress the grace to finish.
func (n *Node) run(ctx context.Context, server *http.Server, listener net.Listener, grace time.Duration) error {
	// Closing the server cancels its requests but does not wait for them, and they use the catalog.
	var running sync.RWMutex
	routes := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !running.TryRLock() {
			panic(http.ErrAbortHandler)
		}
		defer running.RUnlock()
		routes.ServeHTTP(w, r)
	})
	defer running.Lock()

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if server.Shutdown(draining) != nil {
		n.config.Log.Warn("canceling the requests that are still running")
	}
	<-failed
	return server.Close()
}
