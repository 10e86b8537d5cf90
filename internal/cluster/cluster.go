// Package cluster knows which nodes there are, chooses the readers for a tenant's fragments, and carries calls between nodes.
//
// Nothing here is needed for an answer to be right: any reader can serve any fragment, and so can the root. A list
// of members that is stale, or that two nodes see differently, costs a retry or a cold cache and nothing else.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// Protocol is the version of all that nodes send each other: frames, plans and partials. Nodes that differ in it exchange nothing.
const Protocol = 1

// ReaderRole is the role of the members that make partials.
const ReaderRole = "reader"

// A Member is a node, as the catalog's registry has it. The tags are a stored format.
type Member struct {
	// ID follows from the address, so a node that restarts is given the fragments that its disk has cached.
	ID       string   `json:"id"`
	Address  string   `json:"address"`
	Roles    []string `json:"roles"`
	Pool     string   `json:"pool"`
	Region   string   `json:"region,omitempty"`
	Protocol int      `json:"protocol"`
	Draining bool     `json:"draining,omitempty"`
}

// Config sets up a node's part in a cluster.
type Config struct {
	Registry catalog.Registry
	// Self needs no ID or Protocol.
	Self Member
	// Procedures are what other nodes may call, by name.
	Procedures map[string]Procedure
	// Term is how long a node stays listed after it last renewed its lease.
	Term time.Duration
	// Patience is how long a call may hear nothing. It must be several heartbeats.
	Patience time.Duration
	// Cores is how many calls a reader can work on at once.
	Cores int
	Log   *slog.Logger
}

// A Cluster is one node's view of the others. It is safe for concurrent use.
type Cluster struct {
	Stats Stats

	config   Config
	identity *identity
	peers    atomic.Pointer[[]*peer] // by id, with this node
	draining atomic.Bool
	running  atomic.Int64 // calls that it is answering
	// refreshing keeps an older list from replacing a newer one.
	refreshing sync.Mutex
}

// Join registers a node, and reads who else there is. Serve must follow.
func Join(ctx context.Context, config Config) (*Cluster, error) {
	identity, err := newIdentity(ctx, config.Registry, config.Self.Address)
	if err != nil {
		return nil, fmt.Errorf("join the cluster: %w", err)
	}
	config.Self.ID, config.Self.Protocol = identity.id, Protocol
	c := &Cluster{config: config, identity: identity}
	c.peers.Store(new([]*peer))
	if err = c.renew(ctx); err == nil {
		err = c.Refresh(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("join the cluster: %w", err)
	}
	return c, nil
}

// Self returns this node as the others see it.
func (c *Cluster) Self() Member {
	self := c.config.Self
	self.Draining = c.draining.Load()
	return self
}

// Members lists the nodes as they were last read. It does not ask the catalog.
func (c *Cluster) Members() (members []Member) {
	for _, p := range *c.peers.Load() {
		members = append(members, p.Member)
	}
	return members
}

// State says how this node sees a member: up, draining, or silent if a call to it was lost and it has not answered since.
func (c *Cluster) State(m Member) string {
	switch p := c.find(m.ID); {
	case m.Draining:
		return "draining"
	case p == nil || p.avoided.Load():
		return "silent"
	}
	return "up"
}

// Serve answers calls and keeps the lease until ctx ends. It then drains: it tells the
// other nodes to send no more, gives what it has the grace to finish, and leaves the list.
func (c *Cluster) Serve(ctx context.Context, listener net.Listener, grace time.Duration) (err error) {
	var answering sync.RWMutex // closing a server does not wait for its handlers
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !answering.TryRLock() {
				panic(http.ErrAbortHandler)
			}
			defer answering.RUnlock()
			c.answer(w, r)
		}),
		TLSConfig: c.identity.server(), Protocols: onlyHTTP2(), HTTP2: c.http2(), ReadHeaderTimeout: 10 * time.Second,
		ErrorLog: slog.NewLogLogger(c.config.Log.Handler(), slog.LevelDebug),
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.ServeTLS(listener, "", "") }()
	keeping, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	var keeper sync.WaitGroup
	keeper.Go(func() { c.keep(keeping) })

	select {
	case err = <-stopped:
	case <-ctx.Done():
		draining, cancel := context.WithTimeout(keeping, grace)
		defer cancel()
		if c.announceDraining(draining); server.Shutdown(draining) != nil {
			c.config.Log.Warn("canceling the calls that are still running; their roots will retry them")
		}
		<-stopped
	}
	if closed := server.Close(); !errors.Is(closed, net.ErrClosed) {
		err = errors.Join(err, closed)
	}
	answering.Lock()
	stopKeeping()
	keeper.Wait()
	c.leave(context.WithoutCancel(ctx))
	return err
}

// Close ends the connections to other nodes. It follows the node's last query, which may be later than the end of Serve.
func (c *Cluster) Close() {
	for _, p := range *c.peers.Load() {
		p.close()
	}
}

func (m Member) encode() []byte {
	value, _ := json.Marshal(m) // which cannot fail for these types
	return value
}

// Reads reports whether the node is a reader of a pool.
func (m Member) Reads(pool string) bool { return m.isReader() && m.Pool == pool }

func (m Member) isReader() bool { return slices.Contains(m.Roles, ReaderRole) }
