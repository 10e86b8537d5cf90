// Package catalogtest holds the suite that every catalog passes.
package catalogtest

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// Run checks the contract of catalog.Catalog. open returns an empty catalog that has the given clock.
func Run(t *testing.T, open func(t *testing.T, now func() time.Time) catalog.Catalog) {
	for name, test := range map[string]func(*suite){
		"versions": versions, "atomic": atomicity, "repeats": repeats, "tenants": tenants, "fragments": fragments,
		"fragments since": fragmentsSince, "conditions": conditions, "receipts": receipts, "leases": leases, "fence": fence, "drop": drop, "collect": collect,
		"creation": creation, "definitions": definitions, "definitions in one commit": definitionsInOneCommit, "listings": listings,
		"heads": heads, "unsettled": unsettled, "time ranges": timeRanges, "batches": batches, "collected versions": collectedVersions,
		"copies": copies, "offsets": offsets, "checks": checks, "states": states, "counts": counts, "registry": registry,
		"differences": differences, "trimming": trimming, "quotas": quotas, "followed listings": followedListings, "shared pins": sharedPins,
		"by name": byName, "export": export, "export beside commits": exportBesideCommits, "failed import": failedImport, "incarnations": incarnations,
	} {
		t.Run(name, func(t *testing.T) {
			s := &suite{T: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
			s.open = func() catalog.Catalog { return open(t, func() time.Time { return s.now }) }
			s.c = s.open()
			test(s)
			s.equal(must(s.c.Check(t.Context(), tenant)), []catalog.Flaw(nil))
		})
	}
}

type suite struct {
	*testing.T
	c    catalog.Catalog
	now  time.Time
	open func() catalog.Catalog // another, empty one
}

const tenant = "one"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *suite) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) && fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("got %+v, want %+v", got, want)
	}
}

func commitOf(changes ...catalog.Change) *catalog.Commit {
	return &catalog.Commit{ID: catalog.NewID(), Tenant: tenant, Changes: changes}
}

// try returns the version that a commit made, or "conflict".
func (s *suite) try(commit *catalog.Commit) any {
	outcome := must(s.c.Commit(s.Context(), commit))[0]
	if fault.Is(outcome.Err, fault.Conflict) {
		return "conflict"
	}
	return must(outcome.Version, outcome.Err)
}

func (s *suite) change(changes ...catalog.Change) any { return s.try(commitOf(changes...)) }

func newFragment(low, high int64) *catalog.Fragment {
	return &catalog.Fragment{Name: catalog.NewName(tenant, 0), Summary: fragment.Summary{Rows: 2, Size: 3, Times: schema.Range{Low: low, High: high}}}
}

func adding(table string, fragments ...*catalog.Fragment) catalog.Change {
	return catalog.Change{TableName: table, Add: fragments}
}

func (s *suite) tables(version int64) (found []string) {
	for _, t := range must(s.c.Tables(s.Context(), tenant, version)) {
		found = append(found, fmt.Sprintf("%s#%d:%d", t.Name, t.ID, t.Rows))
	}
	return found
}

func (s *suite) names(version int64, times schema.Range) (names []string) {
	for _, f := range must(s.c.Fragments(s.Context(), tenant, 1, version, times)) {
		names = append(names, f.Name)
	}
	return names
}

func versions(s *suite) {
	got := make([]int64, 20)
	var writers sync.WaitGroup
	for i := range got {
		writers.Go(func() { got[i] = s.change(adding("t", newFragment(0, 0))).(int64) })
	}
	writers.Wait()
	slices.Sort(got)
	s.equal([]any{got[0], got[19], len(slices.Compact(got)), s.tables(20)}, "[1 20 20 [t#1:40]]")
}

func atomicity(s *suite) {
	var events column.Events
	events.Loose.Add(0, []byte("lost"), column.IntValue(1))
	failing := commitOf(catalog.Change{TableName: "a", Fields: schema.Observe(&events)}, adding("b", newFragment(0, 0)), catalog.Change{TableID: 1, Remove: []string{"absent"}})
	outcomes := must(s.c.Commit(s.Context(), commitOf(adding("a")), failing, commitOf(adding("c", newFragment(0, 0)))))
	s.equal([]any{outcomes[0].Version, fault.Is(outcomes[1].Err, fault.Conflict), outcomes[2].Version}, "[1 true 2]")
	s.equal(s.tables(2), "[a#1:0 c#2:2]")
	s.equal(must(s.c.Fields(s.Context(), tenant, 1)).List, "[]")
	s.equal(s.change(failing.Changes[0]), 3)
	s.equal(must(s.c.Fields(s.Context(), tenant, 1)).Find("lost").Type(), column.Int)
}

func repeats(s *suite) {
	commit := commitOf(adding("t", newFragment(0, 0)))
	s.equal([]any{s.try(commit), s.change(adding("t")), s.try(commit), s.tables(2)}, "[1 2 1 [t#1:2]]")
}

func tenants(s *suite) {
	s.change(adding("t", newFragment(0, 0)))
	s.equal(s.try(&catalog.Commit{ID: catalog.NewID(), Tenant: "two", Changes: []catalog.Change{adding("u")}}), 1)
	s.equal([]any{must(s.c.Tenants(s.Context())), s.tables(9), must(s.c.Head(s.Context(), "three")).Version}, "[[one two] [t#1:2] 0]")
	s.equal(must(s.c.Fragments(s.Context(), "two", 1, 9, schema.Everything())), "[]")
}

func fragments(s *suite) {
	a, b, merged := newFragment(10, 20), newFragment(30, 40), newFragment(10, 40)
	merged.Stage, merged.Versions, merged.Checksum, merged.Values = catalog.Compact, schema.Range{Low: 1, High: 2}, 1<<63+5, map[string][]string{"k": {"a\x00"}}
	s.change(adding("t", a))
	s.change(adding("t", b))
	swap := catalog.Change{TableID: 1, Add: []*catalog.Fragment{merged}, Remove: []string{a.Name, b.Name}, SortBy: []string{"k"}}
	s.equal([]any{s.change(swap), s.change(catalog.Change{TableID: 1, Remove: swap.Remove})}, "[3 conflict]")
	s.equal(s.names(2, schema.Everything()), []string{a.Name, b.Name})
	s.equal(s.names(2, schema.Range{Low: 20, High: 29}), []string{a.Name})
	s.equal(must(s.c.Fragments(s.Context(), tenant, 1, 2, schema.Everything()))[1].Versions, "{2 2}")
	s.equal(must(s.c.Fragments(s.Context(), tenant, 1, 3, schema.Everything()))[0].Summary, merged.Summary)
	s.change(catalog.Change{TableID: 1, SortBy: []string{"other"}})
	t := must(s.c.Tables(s.Context(), tenant, 4))[0]
	s.equal([]any{t.SortBy, t.Fragments, t.Backlog, t.Changed}, "[[k] 1 0 4]")
}

func receipts(s *suite) {
	with := func(table, key string) catalog.Change {
		return catalog.Change{TableName: table, Receipts: []catalog.Receipt{{Key: key, Digest: []byte{1}, Reply: []byte{2}, Keep: time.Hour}}}
	}
	s.equal([]any{s.change(with("t", "a:1")), s.change(with("t", "a:1")), s.change(with("u", "a:1")), s.change(with("t", "a:2"), with("t", "b"))}, "[1 conflict 2 3]")
	s.equal(must(s.c.Receipt(s.Context(), tenant, "t", "a:1")), &catalog.Receipt{Key: "a:1", Digest: []byte{1}, Reply: []byte{2}, Version: 1})
	s.equal(must(s.c.LastKey(s.Context(), tenant, "t", "a:")), "a:2")
	s.now = s.now.Add(time.Hour)
	s.equal([]any{must(s.c.Receipt(s.Context(), tenant, "t", "a:1")) == nil, s.change(with("t", "a:1"))}, "[true 4]")

	// Of a series only the last is kept for long, and its neighbours are left alone.
	keys := []string{"r", "t", "s:1", "s:2", "s:3"}
	s.change(with("u", "s:2"))
	for _, key := range keys {
		change := with("t", key)
		if len(key) > 1 {
			change.Receipts[0].Series = "s:"
		}
		s.change(change)
	}
	held := func() (found []string) {
		for _, key := range keys {
			if must(s.c.Receipt(s.Context(), tenant, "t", key)) != nil {
				found = append(found, key)
			}
		}
		return found
	}
	s.equal(held(), keys)
	s.now = s.now.Add(catalog.SupersededTime)
	s.equal([]any{held(), must(s.c.LastKey(s.Context(), tenant, "u", "s:"))}, "[[r t s:3] s:2]")
}

func leases(s *suite) {
	first, second := catalog.Lease{Tenant: tenant, Job: "j", Holder: "1"}, catalog.Lease{Tenant: tenant, Job: "j", Holder: "2"}
	acquire := func(l catalog.Lease) bool { return must(s.c.Acquire(s.Context(), l, time.Minute)) }
	under := func(l catalog.Lease) any {
		commit := commitOf(adding("t"))
		commit.Lease = &l
		return s.try(commit)
	}
	s.equal([]any{acquire(first), acquire(second), acquire(first), under(first), under(second)}, "[true false true 1 conflict]")
	s.now = s.now.Add(time.Minute)
	s.equal([]any{under(first), acquire(second), s.c.Release(s.Context(), first), under(second)}, "[conflict true <nil> 2]")
	s.equal([]any{s.c.Release(s.Context(), second), under(second), acquire(first)}, "[<nil> conflict true]")
}

func fence(s *suite) {
	early, late := newFragment(0, 0), newFragment(0, 0)
	s.equal([]any{s.c.NextEpoch(s.Context(), tenant), s.c.Fence(s.Context(), tenant, 1), s.c.Fence(s.Context(), tenant, 0)}, "[<nil> <nil> <nil>]")
	late.Name = catalog.NewName(tenant, must(s.c.Head(s.Context(), tenant)).Epoch)
	s.equal([]any{s.change(adding("t", early)), s.change(adding("t", late))}, "[conflict 1]")
	s.equal(must(s.c.Unknown(s.Context(), []string{early.Name, late.Name})), []string{early.Name})
}

func drop(s *suite) {
	first := adding("t", newFragment(0, 0))
	first.Receipts = []catalog.Receipt{{Key: "k", Digest: []byte{1}, Reply: []byte{2}, Keep: time.Hour}}
	s.change(first)
	first.Add = nil
	s.equal([]any{s.change(catalog.Change{TableID: 1, Drop: true}), s.change(catalog.Change{TableID: 1}), s.change(first)}, "[2 conflict 3]")
	s.equal([]any{s.tables(1), s.tables(2), s.tables(3), len(s.names(1, schema.Everything()))}, "[[t#1:2] [] [t#2:0] 1]")
}

func collect(s *suite) {
	stored, inline := newFragment(0, 0), newFragment(0, 0)
	inline.Inline, inline.Data = true, []byte("abc")
	s.change(adding("t", stored, inline))
	s.change(catalog.Change{TableID: 1, Remove: []string{stored.Name, inline.Name}})
	s.equal([]any{must(s.c.Garbage(s.Context(), tenant, 1)), must(s.c.Garbage(s.Context(), tenant, 2))}, "[0 6]")
	inlineSize := func() int64 { return must(s.c.Head(s.Context(), tenant)).InlineSize }
	s.equal([]any{must(s.c.Collect(s.Context(), tenant, 1)), string(must(s.c.Inline(s.Context(), inline.Name))), inlineSize()}, "[[] abc 3]")
	s.equal(must(s.c.Inlines(s.Context(), []string{stored.Name, inline.Name})), map[string][]byte{inline.Name: inline.Data})
	s.equal(must(s.c.Collect(s.Context(), tenant, 2)), []string{stored.Name})
	_, err := s.c.Inline(s.Context(), inline.Name)
	s.equal([]any{fault.Is(err, fault.Corrupt), inlineSize(), s.c.Shrink(s.Context()), s.change(adding("t"))}, "[true 0 <nil> 3]")
}
