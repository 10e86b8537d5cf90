package maintain

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

// An index is not in the order of its table's time, so any of its fragments may hold expired rows. Reads leave
// those out by the table's cutoff, and now and then a pass over the index takes them out of the store.

// A trimming is one such pass.
type trimming struct {
	cutoff, version int64
	done            map[string]bool // by the name of a fragment
}

func trimJob() duty { return duty{"trim", trimIsDue, (*Worker).trim} }

// untrimmed returns the table of an index that may hold rows from before its cutoff.
func (r *round) untrimmed(index catalog.Table) (source catalog.Table, is bool) {
	if index.Kind() != schema.Index {
		return source, false
	}
	source, _ = catalog.Find(r.tables, index.Rollup.Source, 0)
	return source, source.State.Cutoff != nil && (index.State.Trimmed == nil || *index.State.Trimmed != *source.State.Cutoff)
}

// hasUntrimmedIndex reports whether lowering the cutoff of the round's table would bring rows back in an index.
func (r *round) hasUntrimmedIndex() bool {
	return slices.ContainsFunc(r.table.Rollups, func(name string) bool {
		index, _ := catalog.Find(r.tables, name, 0)
		_, is := r.untrimmed(index)
		return is
	})
}

func trimIsDue(r *round) bool {
	source, is := r.untrimmed(r.table)
	return is && r.table.IsReadable() && r.every(lagOf(source.Retention.Age))
}

func (w *Worker) trim(ctx context.Context, r *round) (more bool, err error) {
	source, is := r.untrimmed(r.table)
	if !is || !r.table.IsReadable() {
		r.job.memo = nil
		return false, nil
	}
	pass := memoOf[trimming](r.job)
	if pass.done == nil {
		*pass = trimming{*source.State.Cutoff, r.Version, map[string]bool{}}
	}
	fragments, err := r.Fragments(ctx, r.table, schema.Everything())
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(fragments, func(f *catalog.Fragment) bool {
		return !pass.done[f.Name] && f.Versions.Low <= pass.version && !r.table.State.IsDamaged(f.Name)
	})
	if i < 0 {
		state := r.table.State
		state.Trimmed, r.job.memo = new(pass.cutoff), nil
		return false, w.decide(ctx, r, func(_ context.Context, change *catalog.Change) error {
			change.State = &state
			return nil
		})
	}
	f := fragments[i]
	err = w.decide(ctx, r, func(ctx context.Context, change *catalog.Change) error {
		_, err := w.rewrite(ctx, r.Snapshot, f, nil, keepingTimes(source.Aggregate, func(t int64) bool { return t >= pass.cutoff }), change)
		for _, added := range change.Add {
			pass.done[added.Name] = true
		}
		return err
	})
	pass.done[f.Name] = err == nil
	return true, w.blame(r, err, f)
}
