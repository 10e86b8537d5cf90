package maintain

import (
	"cmp"
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// Dropping a key takes effect at once, since reads group by the keys that there are. But a merge cannot cut deltas of the
// old order into ranges of the new keys. So each is first sorted by itself, which takes the memory of one and reads it once.

func resorting() duty {
	return duty{"resort", func(r *round) bool { return r.table.Aggregate != nil && r.job.defined != r.table.Defined }, (*Worker).resort}
}

// isUnsorted reports whether a fragment of the round's table is in the order of keys that it no longer has.
func (r *round) isUnsorted(f *catalog.Fragment) bool {
	return f.Delta != nil && !slices.Equal(f.Delta.Key, r.table.Aggregate.Keys)
}

func (w *Worker) resort(ctx context.Context, r *round) (more bool, err error) {
	if r.table.Aggregate == nil {
		return false, nil
	}
	fragments, err := r.Fragments(ctx, r.table, schema.Everything())
	fragments = slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool { return !r.isUnsorted(f) || r.table.State.IsDamaged(f.Name) })
	if err != nil || len(fragments) == 0 {
		return false, err
	}
	// The latest go first, so that the runs which can be merged are adjacent.
	slices.SortFunc(fragments, func(a, b *catalog.Fragment) int { return cmp.Compare(b.Through(), a.Through()) })
	n := 0
	for weight := 0.0; n < min(len(fragments), maxInputs) && weight < 1; n++ {
		weight += w.config.Target.weight(fragments[n])
	}
	return true, w.blame(r, w.decide(ctx, r, func(ctx context.Context, change *catalog.Change) error {
		for _, f := range fragments[:n] {
			rows, err := w.readDelta(ctx, r.table.Aggregate, f)
			if err == nil {
				rows, err = checkedFold(rows.Sort(), erasOf(r.table, f))
			}
			if err == nil {
				err = w.putDelta(ctx, r.Snapshot, rows, encoding.Fast, placeOf(f), change)
			}
			if change.Remove = append(change.Remove, f.Name); err != nil {
				return err
			}
		}
		return nil
	}), fragments[:n]...)
}

func (w *Worker) readDelta(ctx context.Context, layout *schema.Aggregate, f *catalog.Fragment) (*delta.Rows, error) {
	var scanner fragment.Scanner
	r, err := w.storage.Open(ctx, &scanner, f, nil)
	if err != nil {
		return nil, err
	}
	return delta.Read(ctx, &scanner, layout, []*fragment.Reader{r}, column.KeyRange{})
}

// erasOf returns the versions that a delta has to tell apart.
func erasOf(table catalog.Table, f *catalog.Fragment) delta.Eras {
	if f.Delta.Role == catalog.Cumulative {
		return delta.Latest()
	}
	return delta.Eras{Horizon: table.State.Horizon, Named: table.Aggregate.Named}
}

// placeOf returns what puts another delta in the same run and role.
func placeOf(f *catalog.Fragment) catalog.Delta {
	return catalog.Delta{Through: f.Through(), Horizon: f.Delta.Horizon, Role: f.Delta.Role}
}

// awaitsResorting reports whether some fragments are on record with the times of a first key that has been dropped. Expiry cannot go by those.
func (r *round) awaitsResorting(ctx context.Context) (bool, error) {
	if r.table.Aggregate == nil || !r.table.Retention.Age.IsSet() {
		return false, nil
	}
	fragments, err := r.Fragments(ctx, r.table, schema.Everything())
	return slices.ContainsFunc(fragments, func(f *catalog.Fragment) bool { return extentOf(r.table, f) != f.Times }), err
}
