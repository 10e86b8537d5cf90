package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/cluster"
	"github.com/varve-db/varve/internal/query"
)

// PeerSettings say how a node works with the others of a cluster. The tags define their flags.
type PeerSettings struct {
	ClusterListen string        `default:"127.0.0.1:0" help:"Address for calls from other nodes, which are encrypted and authenticated. On several machines, one such as :7441."`
	Advertise     string        `placeholder:"HOST:PORT" help:"Address at which other nodes reach this one (default: --cluster-listen, with the host's name if that has no host)."`
	Pool          string        `default:"default" help:"The pool of readers that this node is in."`
	NodeLease     time.Duration `default:"10s" help:"How long a node that has stopped renewing its lease stays listed."`
	ReaderTimeout time.Duration `default:"1500ms" help:"How long a reader may send no heartbeat before its work is given to another."`
	SpreadRows    int           `default:"65536" help:"Fewest rows in a scan's fragments for which readers are called; the root does a smaller one itself."`
	// Region is that of the node's store, or "".
	Region string `kong:"-"`
}

// DefaultPeerSettings returns the settings that apply when no flag changes them.
func DefaultPeerSettings() PeerSettings {
	return PeerSettings{ClusterListen: "127.0.0.1:0", Pool: query.DefaultPool, NodeLease: 10 * time.Second, ReaderTimeout: 1500 * time.Millisecond, SpreadRows: 1 << 16}
}

// Validate refuses settings that a node cannot work with.
func (s PeerSettings) Validate() error {
	host, port, err := net.SplitHostPort(s.Advertise)
	switch {
	case s.Advertise != "" && (err != nil || isAnyHost(host) || port == "" || port == "0"):
		return errors.New("--advertise must be a host and a port that other nodes can reach, such as 10.0.0.5:7441")
	case access.CheckName("pool", s.Pool) != nil:
		return errors.New("--pool must be up to 63 lower-case letters, digits, _ and -")
	case s.NodeLease < time.Second || s.NodeLease > time.Hour:
		return errors.New("--node-lease must be from 1s to 1h")
	case s.ReaderTimeout < 3*cluster.Heartbeat || s.ReaderTimeout > time.Hour:
		return fmt.Errorf("--reader-timeout must be from %v to 1h", 3*cluster.Heartbeat)
	case s.SpreadRows < 0:
		return errors.New("--spread-rows cannot be negative")
	}
	return nil
}

func isAnyHost(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func (s PeerSettings) advertised(listener net.Listener) (string, error) {
	host, port, err := net.SplitHostPort(listener.Addr().String())
	if s.Advertise == "" && isAnyHost(host) {
		host, err = os.Hostname()
	}
	return cmp.Or(s.Advertise, net.JoinHostPort(host, port)), err
}

// PeerService joins the cluster of the node's catalog, and answers the other nodes. From then on the node's queries
// go to readers, and it is one if "reader" is among its roles. It must be called before the node runs a query.
func (n *Node) PeerService(ctx context.Context, listener net.Listener, settings PeerSettings, roles []string) (Service, error) {
	address, err := settings.advertised(listener)
	if err != nil {
		return Service{}, fmt.Errorf("%w; give --advertise", err)
	}
	peers, err := cluster.Join(ctx, cluster.Config{
		Registry: n.Storage.Catalog, Self: cluster.Member{Address: address, Roles: roles, Pool: settings.Pool, Region: settings.Region},
		Procedures: n.Root.Procedures(), Term: settings.NodeLease, Patience: settings.ReaderTimeout, Cores: budget.Cores(), Log: n.config.Log,
	})
	if err != nil {
		return Service{}, err
	}
	n.Peers, n.Root.Peers = peers, &query.Peers{Cluster: peers, SpreadRows: settings.SpreadRows, Log: n.config.Log}
	return Service{func(ctx context.Context, grace time.Duration) error { return peers.Serve(ctx, listener, grace) }, peers}, nil
}
