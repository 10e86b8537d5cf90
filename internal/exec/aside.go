package exec

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
)

// setAside takes the fragments that have been set aside out of a scan's.
func (s *scan) setAside(fragments []*catalog.Fragment) []*catalog.Fragment {
	return slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool {
		aside := s.step.Scan.Table.State.IsAside(f.Name)
		if aside {
			s.aside = append(s.aside, &task{scan: s, fragment: f})
		}
		return aside
	})
}

// omit tells the source of those among them that the catalog does not rule out. That is done before any row
// is given, unless only the first rows of an order are wanted: then it depends on what the others have held.
func (s *scan) omit(ctx context.Context, r *Run) error {
	if len(s.aside) == 0 {
		return nil
	}
	w := r.worker(ctx)
	defer w.release()
	for _, t := range s.aside {
		if w.Arena.Reset(); s.sorting.isPast(s.sorting.bestOfFragment(t.fragment)) || t.excluded(w) {
			continue
		} else if err := r.Source.Omit(s.step.Scan, t.fragment); err != nil {
			return err
		}
	}
	s.aside = nil
	return nil
}

// omitFromSorted is omit once a sink has all the other rows.
func (s *scan) omitFromSorted(w *worker, all sink) error {
	if kept, ok := all.(*sorter); ok && len(s.aside) > 0 && kept.keep > 0 && kept.rows.N >= kept.keep {
		if err := kept.trim(w); err != nil { // which finds the rank of the last row that is wanted
			return err
		}
		s.sorting.lower(kept.cutoff.Load()) // the sink has a sorting of its own if readers gave it the rows
	}
	return s.omit(w.ctx, w.run)
}
