package catalogtest

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

func declaring(names ...string) *schema.Definition {
	d := new(schema.Definition)
	for _, name := range names {
		d.AddColumn(schema.Column{
			Name: name, SQLType: schema.SQLType{Type: column.Numeric, TypeName: "numeric", Modifiers: []int{9, 2}},
			NotNull: true, Default: &schema.Default{SQL: "1", Value: []byte{8, '1'}},
		})
	}
	return d
}

func (s *suite) definitions(version int64) (found []string) {
	for _, t := range must(s.c.Tables(s.Context(), tenant, version)) {
		found = append(found, fmt.Sprint(t.Name, "@", t.Defined, t.ColumnNames()))
	}
	return found
}

func creation(s *suite) {
	outcomes := make([]any, 10)
	var writers sync.WaitGroup
	for i := range outcomes {
		writers.Go(func() { outcomes[i] = s.change(catalog.Change{TableName: "t", Define: declaring("a")}) })
	}
	writers.Wait()
	s.equal(slices.DeleteFunc(outcomes, func(outcome any) bool { return outcome == "conflict" }), "[1]")
	s.equal(must(s.c.Tables(s.Context(), tenant, 1))[0].Definition, *declaring("a"))
	// A first write loses to a CREATE, and a CREATE to a first write.
	s.equal([]any{s.change(adding("t", newFragment(0, 0))), s.change(adding("u", newFragment(0, 0)))}, "[conflict 2]")
	s.equal([]any{s.change(catalog.Change{TableName: "u", Define: declaring("a")}), s.definitions(2)}, "[conflict [t@1 [a] u@0 []]]")
}

func definitions(s *suite) {
	rows := func(defined int64) catalog.Change {
		return catalog.Change{TableName: "t", Defined: defined, Add: []*catalog.Fragment{newFragment(0, 0)}}
	}
	s.change(catalog.Change{TableName: "t", Define: declaring("a")})
	alter := catalog.Change{TableID: 1, Defined: 1, Define: declaring("a", "b")}
	s.equal([]any{s.change(rows(1)), s.change(rows(1)), s.change(alter), s.change(alter), s.change(rows(1)), s.change(rows(4))}, "[2 3 4 conflict conflict 5]")
	s.equal([]any{s.definitions(3), s.definitions(4)}, "[[t@1 [a]] [t@4 [a b]]]")

	// A rewrite needs no definition, and the sort fields that it picks make no new one.
	merged := newFragment(0, 0)
	merged.Stage = catalog.Merged
	s.equal([]any{s.change(catalog.Change{TableID: 1, Add: []*catalog.Fragment{merged}, SortBy: []string{"k"}}), s.change(rows(4))}, "[6 7]")

	s.change(catalog.Change{TableID: 1, Drop: true})
	must(s.c.Collect(s.Context(), tenant, 7))
	s.equal([]any{s.change(rows(4)), s.definitions(7), s.definitions(8)}, "[conflict [t@4 [a b]] []]")
}

func definitionsInOneCommit(s *suite) {
	s.change(adding("t"))
	s.equal(s.change(
		catalog.Change{TableID: 1, Drop: true},
		catalog.Change{TableName: "t", Define: declaring("a")},
		catalog.Change{TableName: "t", Defined: catalog.ThisCommit, Add: []*catalog.Fragment{newFragment(0, 0)}},
		catalog.Change{TableName: "t", Defined: catalog.ThisCommit, Define: declaring("a", "b")},
	), 2)
	s.equal([]any{s.tables(2), s.definitions(1), s.definitions(2)}, "[[t#2:2] [t@0 []] [t@2 [a b]]]")
	s.equal(s.change(catalog.Change{TableName: "t", Defined: catalog.ThisCommit, Define: declaring("c")}), "conflict")
}

func listings(s *suite) {
	first := commitOf(adding("t"))
	s.try(first)
	s.change(adding("t"))
	log := must(s.c.Log(s.Context(), tenant, 1))
	s.equal([]any{len(log), log[0].Version, log[0].ID, log[0].At.Equal(s.now), string(log[0].Changes)}, []any{1, int64(1), first.ID, true, `{"format":1,"changes":[{"table":1}]}`})

	lease := catalog.Lease{Tenant: tenant, Job: "j", Holder: "1"}
	must(s.c.Acquire(s.Context(), lease, time.Minute))
	held := must(s.c.Leases(s.Context(), tenant))
	s.now = s.now.Add(time.Minute)
	s.equal([]any{held[0].Lease, held[0].Expires.Equal(s.now), len(must(s.c.Leases(s.Context(), tenant)))}, []any{lease, true, 0})
}

func states(s *suite) {
	cutting := func(defined, stated, cutoff int64) catalog.Change {
		return catalog.Change{TableID: 1, Defined: defined, Stated: stated, State: &schema.State{Cutoff: &cutoff}}
	}
	at := func(version int64) []int64 {
		t := must(s.c.Tables(s.Context(), tenant, version))[0]
		return []int64{t.Stated, max(t.State.Earliest(), 0)}
	}
	s.change(catalog.Change{TableName: "t", Define: declaring("a")})
	s.equal([]any{s.change(cutting(1, 0, 10)), s.change(cutting(1, 0, 20)), s.change(cutting(0, 2, 20)), s.change(cutting(1, 2, 30))}, "[2 conflict conflict 3]")
	s.equal([]any{at(1), at(2), at(3)}, "[[0 0] [2 10] [3 30]]")
	// Appends go on under a new state, and may take back their own fragments.
	f := newFragment(0, 0)
	s.equal(s.change(catalog.Change{TableID: 1, Defined: 1, Add: []*catalog.Fragment{f}, Remove: []string{f.Name}}), 4)
	must(s.c.Collect(s.Context(), tenant, 4))
	s.equal([]any{at(4), must(s.c.Tables(s.Context(), tenant, 4))[0].Fragments}, "[[3 30] 0]")
}
