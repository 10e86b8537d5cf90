package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// nodeKind is that of the members' records in the registry.
const nodeKind = "node"

const (
	// The list is read this often in a term, and the lease renewed with every third reading.
	readingsPerTerm, readingsPerRenewal = 10, 3
	// After an outage of the catalog all leases may have lapsed. The list is left alone for this many readings, while the others renew.
	readingsToRecover = 3
	// farewell is how long a node that stops waits for the catalog. Its lease lapses anyway.
	farewell = 2 * time.Second
)

func (c *Cluster) renew(ctx context.Context) error {
	self := c.Self()
	_, err := c.config.Registry.Register(ctx, catalog.Registration{Kind: nodeKind, Name: self.ID, Value: self.encode(), Revision: catalog.AnyRevision}, c.config.Term)
	return err
}

// Refresh reads the list of members now. If that fails the last one stays.
func (c *Cluster) Refresh(ctx context.Context) error {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	records, err := c.config.Registry.Registered(ctx, nodeKind, "")
	if err != nil {
		return err
	}
	gone := map[string]*link{}
	for _, p := range *c.peers.Load() {
		gone[p.ID] = p.link
	}
	peers := make([]*peer, 0, len(records))
	for _, record := range records {
		p := new(peer)
		if json.Unmarshal(record.Value, &p.Member) != nil || p.ID != record.Name { // of a release that this one cannot talk to
			continue
		}
		if p.link = gone[p.ID]; p.link == nil {
			p.link = c.newLink(p.Member)
		} else if p.Draining {
			p.transport.CloseIdleConnections()
		}
		delete(gone, p.ID)
		peers = append(peers, p)
	}
	c.peers.Store(&peers)
	for _, l := range gone {
		l.close()
	}
	return nil
}

// keep renews the lease, reads the list, and probes the nodes that are being avoided, until ctx ends.
func (c *Cluster) keep(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	ticker := time.NewTicker(c.config.Term / readingsPerTerm)
	defer ticker.Stop()
	for reading, recovering := 1, 0; ; reading++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, p := range *c.peers.Load() {
			if p.avoided.Load() && p.probing.CompareAndSwap(false, true) {
				probes.Go(func() { c.probe(ctx, p) })
			}
		}
		switch err := c.attend(ctx, recovering > 0 || reading%readingsPerRenewal == 0, recovering == 0); {
		case err == nil:
			recovering = max(recovering-1, 0)
		case recovering == 0 && ctx.Err() == nil:
			c.config.Log.Warn("the list of nodes cannot be kept up to date; the last one stays in use", "error", err)
			fallthrough
		default:
			recovering = readingsToRecover
		}
	}
}

func (c *Cluster) attend(ctx context.Context, renew, refresh bool) (err error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Term/2)
	defer cancel()
	if renew {
		err = c.renew(ctx)
	}
	if refresh && err == nil {
		err = c.Refresh(ctx)
	}
	return err
}

// probe ends the avoidance of a node that answers again.
func (c *Cluster) probe(ctx context.Context, p *peer) {
	defer p.probing.Store(false)
	if c.call(ctx, p, pingProcedure, nil, ignore) == nil {
		p.avoided.Store(false)
		c.config.Log.Info("a node answers again", "node", p.ID, "address", p.Address)
	}
}

// announceDraining has the other nodes learn at once what their next reading would tell them.
func (c *Cluster) announceDraining(ctx context.Context) {
	c.draining.Store(true)
	ctx, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	if c.renew(ctx) == nil && c.config.Self.isReader() && c.Refresh(ctx) == nil {
		c.Broadcast(ctx, refreshProcedure, nil)
	}
	for _, p := range *c.peers.Load() { // so that others that drain do not wait for them
		p.transport.CloseIdleConnections()
	}
}

func (c *Cluster) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, farewell)
	defer cancel()
	if err := c.config.Registry.Unregister(ctx, nodeKind, c.config.Self.ID); err != nil {
		c.config.Log.Warn("the node stays listed until its lease lapses", "error", err)
	}
}

// Broadcast calls a procedure that gives nothing back on every other node that is not draining, and lists those on which it failed.
func (c *Cluster) Broadcast(ctx context.Context, procedure string, request []byte) (failed []Member) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, p := range *c.peers.Load() {
		if p.ID == c.config.Self.ID || p.Draining {
			continue
		}
		calls.Go(func() {
			if p.Protocol != Protocol || p.avoided.Load() || c.call(ctx, p, procedure, request, ignore) != nil {
				mu.Lock()
				defer mu.Unlock()
				failed = append(failed, p.Member)
			}
		})
	}
	calls.Wait()
	return failed
}

func (c *Cluster) find(id string) *peer {
	peers := *c.peers.Load()
	if i := slices.IndexFunc(peers, func(p *peer) bool { return p.ID == id }); i >= 0 {
		return peers[i]
	}
	return nil
}
