package catalogtest

import (
	"github.com/varve-db/varve/internal/catalog"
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
