package catalogtest

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

func heads(s *suite) {
	s.equal(len(must(s.c.Heads(s.Context()))), 0)
	s.equal(s.try(&catalog.Commit{ID: catalog.NewID(), Tenant: "never", Changes: []catalog.Change{{TableID: 7}}}), "conflict")
	last := commitOf(adding("t"))
	s.equal([]any{s.change(adding("t")), s.try(last), s.c.NextEpoch(s.Context(), "two")}, "[1 2 <nil>]")
	all, one := must(s.c.Heads(s.Context())), must(s.c.Head(s.Context(), tenant))
	s.equal([]any{len(all), all[tenant].Version, all["two"].Epoch, all[tenant].Now.Equal(s.now)}, "[2 2 1 true]")
	s.equal([]any{all[tenant].Incarnation, all[tenant].LastCommit}, []any{one.Incarnation, last.ID})
}

func unsettled(s *suite) {
	list := func(version int64, limit int) (found []int64) {
		for _, f := range must(s.c.Unsettled(s.Context(), tenant, 1, version, limit)) {
			found = append(found, f.Times.Low)
		}
		return found
	}
	a, b, merged, compact := newFragment(9, 9), newFragment(8, 8), newFragment(5, 9), newFragment(4, 8)
	merged.Stage, merged.Versions, compact.Stage, compact.Versions = catalog.Merged, schema.Range{Low: 1, High: 1}, catalog.Compact, schema.Range{Low: 2, High: 2}
	s.change(adding("t", a))
	s.change(adding("t", b), adding("u", newFragment(0, 0)))
	s.change(adding("t", newFragment(7, 7)))
	s.change(catalog.Change{TableID: 1, Add: []*catalog.Fragment{compact, merged}, Remove: []string{a.Name, b.Name}})
	s.equal([]any{list(3, 9), list(3, 2), list(4, 9), list(4, 1)}, "[[9 8 7] [9 8] [5 7] [5]]")
}

// timeRanges has ranges of every width, up to all of time, and looks at their very ends.
func timeRanges(s *suite) {
	random := rand.New(rand.NewPCG(1, 2))
	all := []*catalog.Fragment{newFragment(math.MinInt64, math.MaxInt64), newFragment(math.MaxInt64, math.MaxInt64), newFragment(math.MinInt64, 0)}
	for bit := range 63 {
		low := random.Int64N(1<<61) - 1<<60
		all = append(all, newFragment(low, low+1<<bit-1), newFragment(low, low+1<<bit))
	}
	s.change(adding("t", all...))
	for _, probe := range all {
		for _, at := range []int64{probe.Times.Low, probe.Times.High + 1} {
			times := schema.Range{Low: at, High: at}
			var want []string
			for _, f := range all {
				if f.Times.Overlaps(times) {
					want = append(want, f.Name)
				}
			}
			s.equal(slices.Sorted(slices.Values(s.names(1, times))), slices.Sorted(slices.Values(want)))
		}
	}
}

// batches has commits of one transaction build on each other, around some that fail halfway.
func batches(s *suite) {
	a, b := newFragment(0, 0), newFragment(0, 0)
	b.Inline, b.Data = true, []byte("abc")
	signed := func(f *catalog.Fragment) catalog.Change {
		return catalog.Change{TableName: "t", Add: []*catalog.Fragment{f}, Receipts: []catalog.Receipt{{Key: "k", Keep: time.Hour}}}
	}
	first := commitOf(adding("t", a))
	var got []int64
	for _, outcome := range must(s.c.Commit(s.Context(), first, first,
		commitOf(catalog.Change{TableID: 1, Remove: []string{a.Name, a.Name}}), commitOf(signed(newFragment(0, 0))), commitOf(signed(b)),
		commitOf(catalog.Change{TableID: 1, Remove: []string{a.Name}}), commitOf(catalog.Change{TableID: 1, Drop: true}), commitOf(adding("t", newFragment(0, 0))),
	)) {
		got = append(got, outcome.Version)
	}
	s.equal([]any{got, s.tables(3), s.tables(5), must(s.c.Head(s.Context(), tenant)).InlineSize}, "[[1 1 0 2 0 3 4 5] [t#1:2] [t#2:2] 0]")
	s.equal([]any{must(s.c.Garbage(s.Context(), tenant, 3)), len(must(s.c.Collect(s.Context(), tenant, 5))), must(s.c.Garbage(s.Context(), tenant, 5))}, "[3 2 0]")
}

func collectedVersions(s *suite) {
	f := newFragment(0, 0)
	s.change(adding("t", f), adding("u"))
	s.change(catalog.Change{TableID: 1, Remove: []string{f.Name}}, catalog.Change{TableID: 2, Drop: true})
	must(s.c.Collect(s.Context(), tenant, 2))
	must(s.c.Collect(s.Context(), tenant, 1))
	refused := func(_ any, err error) { s.Helper(); s.equal(fault.Is(err, fault.Unavailable), true) }
	refused(s.c.Tables(s.Context(), tenant, 1))
	refused(s.c.Fields(s.Context(), tenant, 2))
	refused(s.c.Fragments(s.Context(), tenant, 1, 1, schema.Everything()))
	refused(s.c.FragmentsSince(s.Context(), tenant, 1, 1, 1))
	refused(s.c.Unsettled(s.Context(), tenant, 1, 1, 1))
	s.equal(s.tables(2), "[t#1:0]")
}

func byName(s *suite) {
	var names []string
	for i := range 10 {
		f := newFragment(0, 0)
		s.change(adding("t", f), adding("u", newFragment(0, 0)))
		if names = append(names, f.Name); i == 9 {
			s.change(catalog.Change{TableID: 1, Remove: names[:1]})
		}
	}
	neighbour := &catalog.Fragment{Name: catalog.NewName(tenant+"-2", 0)}
	s.try(&catalog.Commit{ID: catalog.NewID(), Tenant: tenant + "-2", Changes: []catalog.Change{adding("t", neighbour)}})
	named := func(table, version int64) int {
		return len(must(s.c.Named(s.Context(), tenant, table, version, append([]string{neighbour.Name}, names...))))
	}
	s.equal([]int{named(1, 3), named(1, 10), named(1, 11), named(2, 11)}, "[3 10 9 0]")

	var paged []string
	pages := 0
	for after := ""; pages == 0 || after != ""; pages++ {
		page, last, err := s.c.Page(s.Context(), tenant, 1, 11, after, 3)
		for _, f := range must(page, err) {
			paged = append(paged, f.Name)
		}
		after = last
	}
	s.equal([]any{pages, slices.Sorted(slices.Values(paged))}, []any{8, slices.Sorted(slices.Values(names[1:]))})
}
