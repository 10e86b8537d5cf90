// Package shard decides which partitions of the buffer take a tenant's events.
//
// A tenant has few partitions while it is small, so that its events meet in few writers and make few fragments. It gets more
// as it grows, in an order of its own, so that a burst shares each of them with different neighbours.
// A change applies from a time that is still to come, so every node learns of it first, and sends an event where its retry will go.
// Nothing but efficiency depends on that: deduplication is exact wherever an event goes.
package shard

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/sketch"
)

// The kinds of record in the registry.
const placementKind, trafficKind = "kafka placement", "kafka traffic"

// A Placement is where one tenant's events go. It is immutable, and its JSON is a stored format.
type Placement struct {
	Tenant string `json:"tenant"`
	Topic  string `json:"topic"`
	// Spans ascend, and there is at least one. The first also has all earlier times.
	Spans []Span `json:"spans"`

	revision int64
}

// A Span lasts until the next, in event time.
type Span struct {
	From       int64   `json:"from"`
	Partitions []int32 `json:"partitions"`
	Rate       int64   `json:"rate"` // the bytes a second that it was sized for
}

// PartitionOf returns the partition for an event, given a hash of its id.
func (p *Placement) PartitionOf(time int64, hash uint64) int32 {
	later := sort.Search(len(p.Spans), func(i int) bool { return p.Spans[i].From > time })
	partitions := p.Spans[max(later-1, 0)].Partitions
	return partitions[hash%uint64(len(partitions))]
}

// Placements lists those of a tenant, or of all if it is "".
func Placements(ctx context.Context, registry catalog.Registry, tenant string) (all []*Placement, err error) {
	if tenant != "" {
		tenant += "/"
	}
	records, err := registry.Registered(ctx, placementKind, tenant)
	for _, r := range records {
		p := &Placement{revision: r.Revision}
		if err := json.Unmarshal(r.Value, p); err != nil {
			return nil, fmt.Errorf("read the placement %s: %w", r.Name, err)
		} else if len(p.Spans) == 0 || slices.ContainsFunc(p.Spans, func(s Span) bool { return len(s.Partitions) == 0 }) {
			return nil, fmt.Errorf("the placement %s has no partitions", r.Name)
		}
		all = append(all, p)
	}
	return all, err
}

// choose returns the n partitions that a tenant likes best. So it keeps those that it has when it gets more.
func choose(tenant string, partitions, n int) []int32 {
	all, seed := make([]int32, partitions), xxh3.HashString(tenant)
	for i := range all {
		all[i] = int32(i)
	}
	slices.SortFunc(all, func(a, b int32) int { return cmp.Compare(sketch.Mix(seed+uint64(a)), sketch.Mix(seed+uint64(b))) })
	chosen := slices.Clone(all[:n])
	slices.Sort(chosen)
	return chosen
}
