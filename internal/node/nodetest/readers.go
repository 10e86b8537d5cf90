package nodetest

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/cluster"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/server/pgwire"
	"github.com/varve-db/varve/internal/store"
)

// Peers returns settings by which every scan is spread, and a reader is not given up on a machine that is overloaded.
func Peers() node.PeerSettings {
	settings := node.DefaultPeerSettings()
	settings.SpreadRows, settings.ReaderTimeout, settings.NodeLease = 0, time.Minute, time.Hour
	return settings
}

// Listen returns a listener on a free port of loopback.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// StartRoot is Start for a node that is in a cluster, with some roles. AddReader gives it the others.
func StartRoot(t testing.TB, dir string, config node.Config, settings node.PeerSettings, roles ...string) *Server {
	t.Helper()
	n, err := node.Open(t.Context(), dir, config)
	if err != nil {
		t.Fatal(err)
	}
	return join(t, n, Listen(t), settings, roles)
}

// The root closes what it shares with its readers.
type (
	sharedCatalog struct{ catalog.Catalog }
	sharedStore   struct{ store.Store }
)

func (sharedCatalog) Close() error { return nil }
func (sharedStore) Close() error   { return nil }

// AddReader starts a node over the root's catalog and store, with caches and memory of its own, which the others call through a listener.
// It stops before the root does.
func (s *Server) AddReader(config node.Config, settings node.PeerSettings, listener net.Listener) *Server {
	s.t.Helper()
	config.ArchiveStore, config.SpillFolder = sharedStore{}, s.t.TempDir()
	reader := join(s.t, node.New(catalog.NewStorage(sharedCatalog{s.Storage.Catalog}, sharedStore{s.Storage.Store}), config), listener, settings, []string{cluster.ReaderRole})
	stop := s.Stop
	s.Stop = sync.OnceFunc(func() {
		reader.Stop()
		stop()
	})
	if err := s.Peers.Refresh(context.Background()); err != nil {
		s.t.Fatal(err)
	}
	return reader
}

func join(t testing.TB, n *node.Node, listener net.Listener, settings node.PeerSettings, roles []string) *Server {
	t.Helper()
	peers, err := n.PeerService(t.Context(), listener, settings, roles)
	if err != nil {
		t.Fatal(err)
	}
	return ServeWith(t, n, pgwire.DefaultLimits(), peers)
}
