package node

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/maintain"
)

// A crew gives each key to one of the cluster's workers, by rendezvous hashing, so one that comes or goes moves only its own share.
type crew struct{ node *Node }

func (c *crew) in(location Location) maintain.Crew {
	if location.Catalog == "" {
		return nil
	}
	return c
}

func (c *crew) Owns(key string) bool {
	if c.node.Peers == nil || !c.node.config.Has(WorkerRole) {
		return c.node.config.Has(WorkerRole)
	}
	self := c.node.Peers.Self().ID
	own := xxh3.HashString(self + key)
	for _, m := range c.node.Peers.Members() {
		if m.ID != self && !m.Draining && slices.Contains(m.Roles, WorkerRole) && xxh3.HashString(m.ID+key) > own {
			return false
		}
	}
	return true
}
