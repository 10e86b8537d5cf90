package catalogtest

import (
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

func fragmentsSince(s *suite) {
	since := func(version, low int64) (found []schema.Range) {
		for _, f := range must(s.c.FragmentsSince(s.Context(), tenant, 1, version, low)) {
			found = append(found, f.Versions)
		}
		return found
	}
	first, second, merged := newFragment(9, 9), newFragment(5, 5), newFragment(5, 9)
	merged.Stage, merged.Versions = catalog.Merged, schema.Range{Low: 1, High: 2}
	s.change(adding("t", first))
	s.change(adding("t", second))
	s.change(adding("t", newFragment(0, 0)), adding("u", newFragment(0, 0)))
	s.change(catalog.Change{TableID: 1, Add: []*catalog.Fragment{merged}, Remove: []string{first.Name, second.Name}})
	s.equal([]any{since(2, 2), since(3, 2), since(4, 2), since(4, 3), since(4, 4)}, "[[{2 2}] [{2 2} {3 3}] [{1 2} {3 3}] [{3 3}] []]")
}

func conditions(s *suite) {
	s.change(adding("t", newFragment(0, 0)))
	s.change(catalog.Change{TableID: 1, Define: new(schema.Definition), Since: 1})
	fails := func(change catalog.Change) bool {
		outcomes := must(s.c.Commit(s.Context(), &catalog.Commit{ID: catalog.NewID(), Tenant: tenant, Changes: []catalog.Change{change}}))
		return fault.Is(outcomes[0].Err, fault.Conflict)
	}
	s.equal([]bool{
		fails(catalog.Change{TableID: 1, Since: 1}), fails(catalog.Change{TableID: 1, Depends: true}), fails(catalog.Change{TableID: 1, Depends: true, Defined: 2, Since: 2}),
	}, "[true true false]")
}
