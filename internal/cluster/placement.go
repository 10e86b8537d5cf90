package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/sketch"
)

const (
	// A tenant has this many readers, and one more for each bytesPerReader that it stores.
	fewestReaders  = 3
	bytesPerReader = 4 << 30
	// reportLasts is how long a reader's word on its load is believed.
	reportLasts = 4 * Heartbeat
)

// A Placement maps a tenant's fragments to its readers, by rendezvous hashing: each pair of a reader and a name has a
// score, and the highest wins. So every root makes the same choice, and a reader that comes or goes moves only its own share.
type Placement struct {
	cluster *Cluster
	readers []candidate
}

type candidate struct {
	id   string
	seed uint64
	load int64
}

func (r candidate) score(name uint64) uint64 { return sketch.Mix(r.seed ^ name) }

// Place returns the placement, as things are now, for a tenant that stores so many bytes. It has only readers
// of the pool, and of this node's region if that has any, but none of those that have failed. It is nil if there is none to call.
func (c *Cluster) Place(tenant, pool string, size int64, failed []string) *Placement {
	var near, far []candidate
	now := time.Now().UnixNano()
	for _, p := range *c.peers.Load() {
		if !p.Reads(pool) || p.Draining || p.Protocol != Protocol || p.avoided.Load() || slices.Contains(failed, p.ID) {
			continue
		}
		r := candidate{id: p.ID, seed: xxh3.HashString(p.ID), load: p.calls.Load()}
		if p.ID == c.config.Self.ID {
			r.load = c.running.Load()
		} else if now-p.heard.Load() < int64(reportLasts) {
			r.load = max(r.load, p.reported.Load())
		}
		if p.Region == c.config.Self.Region {
			near = append(near, r)
		} else {
			far = append(far, r)
		}
	}
	if len(near) == 0 {
		near = far
	}
	if len(near) == 0 || len(near) == 1 && near[0].id == c.config.Self.ID {
		return nil
	}
	name := xxh3.HashString(tenant)
	slices.SortFunc(near, func(a, b candidate) int { return cmp.Compare(b.score(name), a.score(name)) })
	return &Placement{c, near[:min(int64(len(near)), fewestReaders+size/bytesPerReader)]}
}

// Choose returns the id of the reader for a fragment, or "" if that is this node.
func (p *Placement) Choose(fragment string) string {
	name := xxh3.HashString(fragment)
	var first, second *candidate
	for i := range p.readers {
		switch r := &p.readers[i]; {
		case first == nil || r.score(name) > first.score(name):
			first, second = r, first
		case second == nil || r.score(name) > second.score(name):
			second = r
		}
	}
	// When all are about as busy, moving a fragment would only cost a second copy in the caches.
	if second != nil && first.load >= 2*int64(p.cluster.config.Cores) && first.load > 2*second.load {
		p.cluster.Stats.SecondChoices.Add(1)
		first = second
	}
	if first.id == p.cluster.config.Self.ID {
		return ""
	}
	return first.id
}
