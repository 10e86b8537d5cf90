package maintain

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// A merge of runs is cut into ranges of keys, which are independent: a step takes one for each worker, and
// the last step commits. While a large merge goes on, its steps alternate with small merges of the later runs.

// A folding is a merge of runs.
type folding struct {
	*catalog.Snapshot // keeps its inputs, and the epoch of its uploads

	table   catalog.Table
	eras    delta.Eras
	through int64
	effort  encoding.Effort
	removed []*catalog.Fragment
	inputs  []*catalog.Fragment
	ranges  []column.KeyRange // that are left
	added   []*catalog.Fragment
	// yields says that the next step is for the later runs.
	yields bool
}

func foldingJob() duty {
	return duty{"fold", foldingIsDue, alone((*Worker).hasRunsToFold, (*Worker).fold)}
}

func foldingIsDue(r *round) bool {
	a := r.table.Aggregate
	return a != nil && r.table.Fragments > 0 && (hasChangedLately(r) || a.History.IsSet() && r.every(lagOf(a.History)))
}

// runsToFold returns those that are to be merged next, apart from a large merge that may be under way, and the horizon for that.
func (w *Worker) runsToFold(ctx context.Context, r *round, large *folding) (chosen []run, horizon int64, err error) {
	if r.table.Aggregate == nil {
		return nil, 0, nil
	}
	fragments, err := r.current(ctx, w.storage, schema.Everything())
	if err != nil {
		return nil, 0, err
	}
	horizon = horizonOf(r.table, fragments, r.asOf())
	mustWait := func(f *catalog.Fragment) bool { return w.avoids(r, f) || r.isUnsorted(f) || r.isStranded(f) }
	runs := slices.DeleteFunc(runsOf(fragments, w.config.Target), func(one run) bool {
		return one.versions.Low > r.asOf().Version || large != nil && one.versions.High <= large.through || one.has(mustWait)
	})
	return chooseRuns(runs, r.table.Aggregate, horizon, r.Now, r.vacuum != nil), horizon, nil
}

func (w *Worker) hasRunsToFold(ctx context.Context, r *round) (bool, error) {
	chosen, _, err := w.runsToFold(ctx, r, nil)
	return chosen != nil, err
}

func (w *Worker) fold(ctx context.Context, r *round) (more bool, err error) {
	large, _ := w.ongoing(r).(*folding)
	if large != nil && large.table.Defined != r.table.Defined {
		large = nil
		w.setOngoing(r, nil)
	}
	chosen, horizon, err := w.runsToFold(ctx, r, large)
	if err != nil {
		return false, err
	}
	m := large
	if chosen != nil && (large == nil || large.yields && weightOf(chosen) <= 1) {
		if m, err = w.planFolding(ctx, r, chosen, horizon); err != nil {
			return false, err
		} else if large == nil {
			w.setOngoing(r, m)
		} else {
			defer m.Release()
			m.ranges = []column.KeyRange{{}}
		}
	} else if m == nil {
		return false, nil
	}
	if large != nil {
		large.yields = m == large
	}
	if err = w.blame(r, w.advanceFolding(ctx, r, m), m.inputs...); (err != nil && !fault.Is(err, fault.Canceled) || len(m.ranges) == 0) && w.ongoing(r) == m {
		w.setOngoing(r, nil)
	}
	return true, err
}

func weightOf(runs []run) (weight float64) {
	for _, r := range runs {
		weight += r.weight
	}
	return weight
}

func (w *Worker) planFolding(ctx context.Context, r *round, runs []run, horizon int64) (*folding, error) {
	m := &folding{table: r.table, eras: delta.Eras{Horizon: horizon, Named: r.table.Aggregate.Named}, through: runs[len(runs)-1].versions.High, effort: encoding.Fast}
	if r.vacuum != nil || weightOf(runs) >= 16 { // smaller ones are soon merged again
		m.effort = encoding.Best
	}
	for _, one := range runs {
		m.removed, m.inputs = append(m.removed, one.fragments...), append(m.inputs, one.inputs(m.eras)...)
	}
	readers, err := w.openDeltas(ctx, m, column.KeyRange{})
	if err != nil {
		return nil, w.blame(r, err, m.inputs...)
	}
	// A range takes several times its size while it is sorted.
	m.ranges, m.Snapshot = delta.Split(r.table.Aggregate, readers, column.KeyRange{}, w.config.Target.Rows, w.config.Target.RawSize/4), r.Again()
	return m, nil
}

func (w *Worker) openDeltas(ctx context.Context, m *folding, keys column.KeyRange) ([]*fragment.Reader, error) {
	return w.storage.OpenAll(ctx, slices.DeleteFunc(slices.Clone(m.inputs), func(f *catalog.Fragment) bool {
		return !keys.Reaches(f.Delta.First, f.Delta.Last) && slices.Equal(f.Delta.Key, m.table.Aggregate.Keys)
	}))
}

// advanceFolding merges the next ranges, and commits if they are the last.
func (w *Worker) advanceFolding(ctx context.Context, r *round, m *folding) error {
	return w.decide(ctx, r, func(ctx context.Context, change *catalog.Change) error {
		var running errgroup.Group
		made := make([]catalog.Change, min(len(m.ranges), w.config.Parallel))
		for i := range made {
			running.Go(func() error { return w.foldRange(ctx, m, m.ranges[i], &made[i]) })
		}
		if err := running.Wait(); err != nil {
			return err
		}
		for _, part := range made {
			m.added = append(m.added, part.Add...)
		}
		if m.ranges = m.ranges[len(made):]; len(m.ranges) > 0 {
			return nil
		} else if err := r.checkCopies(m.added); err != nil {
			return err
		} else if slices.ContainsFunc(m.removed, r.isStranded) {
			return fault.Conflict.New("conflict", "a region has gone away during a merge")
		}
		for _, f := range m.removed {
			change.Remove = append(change.Remove, f.Name)
		}
		change.Add, change.State = m.added, new(marked(r.table.State, r.table.Aggregate.History, m.eras.Horizon, m.removed))
		w.Stats.Compactions.Add(1)
		return nil
	})
}

func (w *Worker) foldRange(ctx context.Context, m *folding, keys column.KeyRange, change *catalog.Change) (err error) {
	defer fault.Recover(&err)
	readers, err := w.openDeltas(ctx, m, keys)
	if err != nil {
		return err
	}
	read, err := delta.Read(ctx, new(fragment.Scanner), m.table.Aggregate, readers, keys)
	if err != nil {
		return err
	}
	w.Stats.Rows.Add(int64(read.N))
	sorted := read.Sort()
	apart, err := checkedFold(sorted, m.eras)
	if err != nil {
		return err
	}
	// Reads of the latest version get a copy of their own only if that saves them much.
	outputs := map[catalog.Role]*delta.Rows{catalog.Only: apart}
	if saved := apart.N - sorted.Keys(); saved >= sorted.Keys() && saved > w.config.Target.Rows/256 && (m.eras.Horizon < m.through || len(m.eras.Named) > 0) {
		outputs = map[catalog.Role]*delta.Rows{catalog.Singletons: apart}
		if outputs[catalog.Cumulative], err = checkedFold(sorted, delta.Latest()); err != nil {
			return err
		}
	}
	for role, rows := range outputs {
		if err := w.putDelta(ctx, m.Snapshot, rows, m.effort, catalog.Delta{Through: m.through, Horizon: m.eras.Horizon, Role: role}, change); err != nil {
			return err
		}
	}
	return nil
}

func checkedFold(sorted *delta.Sorted, eras delta.Eras) (*delta.Rows, error) {
	folded, err := sorted.Fold(eras)
	if err != nil {
		return nil, err
	}
	return folded, sorted.Check(folded)
}

// putDelta stores folded rows as part of a run, and adds them to a change.
func (w *Worker) putDelta(ctx context.Context, snap *catalog.Snapshot, rows *delta.Rows, effort encoding.Effort, in catalog.Delta, change *catalog.Change) error {
	encoder := w.encoders.Get()
	written, err := rows.Write(ctx, encoder, effort)
	if err == nil {
		w.encoders.Put(encoder)
	}
	for i := 0; i < len(written) && err == nil; i++ {
		f := snap.Describe(written[i], stageOf(effort))
		f.Delta.Through, f.Delta.Horizon, f.Delta.Role = in.Through, in.Horizon, in.Role
		err = w.put(ctx, f, written[i].Data, change)
	}
	return err
}

func stageOf(effort encoding.Effort) catalog.Stage {
	if effort == encoding.Best {
		return catalog.Compact
	}
	return catalog.Merged
}
