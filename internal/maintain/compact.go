package maintain

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
)

// minRowsToPickSort is how many rows it takes to choose a table's sort fields for good.
const minRowsToPickSort = 1 << 16

func compaction() duty { return duty{"compact", compactionIsDue, (*Worker).compact} }

// lastChange is the memo of a compaction job.
type lastChange struct {
	version int64
	seen    time.Time
}

func compactionIsDue(r *round) bool { return r.table.Aggregate == nil && hasChangedLately(r) }

// hasChangedLately allows for work that falls due by time alone, which it does only so long after a change.
func hasChangedLately(r *round) bool {
	last := memoOf[lastChange](r.job)
	if last.version != r.table.Changed {
		*last = lastChange{r.table.Changed, r.Now}
	}
	return r.table.Backlog > 0 || r.table.Fragments > 0 && r.job.LastRun.Sub(last.seen) <= idleTime+backOff
}

func (w *Worker) compact(ctx context.Context, r *round) (more bool, err error) {
	if r.table.Aggregate != nil {
		return false, nil
	}
	focus, err := w.focus(ctx, r)
	if err != nil {
		return false, err
	}
	p := planner{Target: w.config.Target, now: r.Now, thorough: r.vacuum != nil, covers: focus.covers, remote: w.config.InlineSize > 0}
	p.skip = func(f *catalog.Fragment) bool {
		return f.Versions.Low > r.asOf().Version || w.avoids(r, f) || r.isStranded(f)
	}
	plan := p.plan
	if _, excluded := r.table.ExcludedFrom(); excluded {
		plan = p.planBrief
	}
	merges := plan(focus.fragments)
	if len(merges) == 0 {
		return false, nil
	} else if w.needsHelp(r.table) {
		return true, w.mergeAny(ctx, r, merges)
	}
	// In a cluster a second look costs several calls, and after a trickle's merge there is nothing to find.
	trickle := w.config.Crew != nil && r.vacuum == nil && len(merges) == 1 && merges[0].final != nil &&
		!slices.ContainsFunc(merges[0].inputs, func(f *catalog.Fragment) bool { return !f.Inline })
	return !trickle, w.leased(ctx, r.Tenant, tableLease(r.table.ID), func(ctx context.Context, lease *catalog.Lease) error {
		var running errgroup.Group
		for _, m := range merges[:min(len(merges), w.config.Parallel)] {
			running.Go(func() error { return w.blame(r, w.merge(ctx, r, lease, m), m.inputs...) })
		}
		return running.Wait()
	})
}

// mergeAny does the first merges whose windows no other worker has. It gives a Conflict if there is none.
func (w *Worker) mergeAny(ctx context.Context, r *round, merges []merge) error {
	var running errgroup.Group
	var next atomic.Int64
	for range min(len(merges), w.config.Parallel) {
		running.Go(func() (err error) {
			for began := false; !began; {
				i := int(next.Add(1)) - 1
				if i >= len(merges) || isFailure(err) {
					break
				}
				err = w.withWindow(ctx, r, merges[i].start, func(ctx context.Context, lease *catalog.Lease) error {
					began = true
					return w.blame(r, w.merge(ctx, r, lease, merges[i]), merges[i].inputs...)
				})
			}
			return err
		})
	}
	return running.Wait()
}

func (w *Worker) merge(ctx context.Context, round *round, lease *catalog.Lease, m merge) (err error) {
	defer fault.Recover(&err)
	snap, table := round.Snapshot, round.table
	change := catalog.Change{TableID: table.ID}
	readers, err := w.storage.OpenAll(ctx, m.inputs)
	if err != nil {
		return err
	}
	defer fragment.ReadAhead(ctx, readers, fragment.Everything)()
	rows := 0
	for _, f := range m.inputs {
		change.Remove, rows = append(change.Remove, f.Name), rows+f.Rows
	}
	plan := fragment.Rewrite{Cuts: m.cuts, SortBy: table.SortBy, Effort: m.effort(w.config.Target)}
	if len(plan.SortBy) == 0 && rows >= min(minRowsToPickSort, w.config.Target.Rows/2) {
		if plan.SortBy, err = fragment.PickSortFields(ctx, readers); err != nil {
			return err
		}
		change.SortBy = plan.SortBy
	}
	written, err := new(fragment.Writer).Merge(ctx, readers, plan)
	if err != nil {
		return err
	}
	for _, out := range written {
		if err := w.put(ctx, snap.Describe(out, stageOf(out.Effort)), out.Data, &change); err != nil {
			return err
		}
	}
	if err := round.checkCopies(change.Add); err != nil {
		return err
	} else if _, err := w.storage.Commit(ctx, &catalog.Commit{Tenant: snap.Tenant, Changes: []catalog.Change{change}, Lease: lease}); err != nil {
		return err
	}
	w.Stats.Compactions.Add(1)
	w.Stats.Rows.Add(int64(rows))
	return nil
}
