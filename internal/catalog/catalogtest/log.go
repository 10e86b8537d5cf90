package catalogtest

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

func differences(s *suite) {
	a, b, c := newFragment(0, 0), newFragment(0, 0), newFragment(0, 0)
	first := commitOf(adding("t", a))
	s.try(first)
	s.change(adding("t", b, c), adding("u", newFragment(0, 0)))
	s.change(catalog.Change{TableID: 1, Remove: []string{a.Name, b.Name}})
	d := must(s.c.Difference(s.Context(), tenant, 1, 1, 3))
	s.equal([]any{len(d.Added), d.Added[0].Name, d.Removed[a.Name]}, []any{1, c.Name, true})
	holds := func(version int64, id string) bool { return must(s.c.Holds(s.Context(), tenant, version, id)) }
	s.equal([]any{holds(1, first.ID), holds(2, first.ID), holds(4, first.ID)}, "[true false false]")

	s.now = s.now.Add(2 * catalog.LogRetention)
	must(s.c.Collect(s.Context(), tenant, 3))
	s.equal([]any{must(s.c.Difference(s.Context(), tenant, 1, 1, 3)) == nil, holds(1, first.ID)}, "[true true]")
}

func trimming(s *suite) {
	const last = catalog.LogLength + 20
	var commits []*catalog.Commit
	for range last {
		commits = append(commits, commitOf(adding("t")))
	}
	must(s.c.Commit(s.Context(), commits...))
	keptAfter := func(wait time.Duration) int {
		s.now = s.now.Add(wait)
		must(s.c.Collect(s.Context(), tenant, last))
		return len(must(s.c.Log(s.Context(), tenant, last)))
	}
	s.equal([]int{keptAfter(catalog.MinLogRetention - 1), keptAfter(1), keptAfter(catalog.LogRetention)}, []int{last, catalog.LogLength, 1})
}

func quotas(s *suite) {
	use := func(events int64) any {
		return s.change(catalog.Change{TableName: "t", Quota: schema.Quota{Events: 10, Text: "10 events"}, Used: []catalog.Use{{Day: catalog.DayOf(s.now), Events: events}}})
	}
	s.equal([]any{use(7), use(4), use(3), use(1), use(0)}, "[1 conflict 2 conflict 3]")
	s.now = s.now.Add(24 * time.Hour)
	s.equal(use(10), 4)
}

// A counting catalog counts how often a table is listed in full.
type counting struct {
	catalog.Catalog
	listings int
}

func (c *counting) Fragments(ctx context.Context, tenant string, table, version int64, times schema.Range) ([]*catalog.Fragment, error) {
	c.listings++
	return c.Catalog.Fragments(ctx, tenant, table, version, times)
}

// followedListings compares what snapshots make of the log with what the catalog lists.
func followedListings(s *suite) {
	random, counted := rand.New(rand.NewPCG(3, 4)), &counting{Catalog: s.c}
	snapshots := catalog.NewSnapshots(counted)
	some := func(n int) (fragments []*catalog.Fragment) {
		for range n {
			low := random.Int64N(10)
			fragments = append(fragments, newFragment(low, low+random.Int64N(3)))
		}
		return fragments
	}
	version := s.change(adding("t", some(200)...)).(int64)
	for round := range 20 {
		snap := must(snapshots.Pin(s.Context(), tenant))
		times := schema.Range{Low: 3 + int64(round%2), High: 8}
		var got []string
		for _, f := range must(snap.Fragments(s.Context(), must(snap.Tables(s.Context()))[0], times)) {
			got = append(got, f.Name)
		}
		snap.Release()
		s.equal(got, s.names(version, times))
		for range 1 + random.IntN(2) {
			all, added := s.names(version, schema.Everything()), some(3)
			added[0].Stage, added[0].Versions = catalog.Merged, schema.Range{Low: 1, High: version}
			version = s.change(catalog.Change{TableID: 1, Add: added, Remove: []string{all[random.IntN(len(all)-1)], all[len(all)-1]}}).(int64)
		}
		must(s.c.Collect(s.Context(), tenant, version))
	}
	s.equal(counted.listings < 10, true)
}
