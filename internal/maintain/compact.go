package maintain

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// minRowsToPickSort is how many rows it takes to choose a table's sort fields for good.
const minRowsToPickSort = 1 << 16

// compact runs one round of jobs on a table, and reports whether there may be more to do.
func (w *Worker) compact(ctx context.Context, tenant string, id int64, p planner) (more bool, err error) {
	snap, err := w.storage.Snapshots.Pin(ctx, tenant)
	if err != nil {
		return false, err
	}
	defer snap.Release()
	tables, err := snap.Tables(ctx)
	at := slices.IndexFunc(tables, func(t catalog.Table) bool { return t.ID == id })
	if at < 0 {
		return false, err
	}
	table := tables[at]
	fragments, err := snap.Fragments(ctx, table, schema.Everything())
	if err != nil {
		return false, err
	}
	p.Target, p.now = w.config.Target, snap.Now
	jobs := p.plan(fragments)
	if len(jobs) == 0 {
		return false, nil
	}
	err = w.leased(ctx, tenant, fmt.Sprintf("table %d", id), func(ctx context.Context, lease *catalog.Lease) error {
		var running errgroup.Group
		for _, j := range jobs[:min(len(jobs), w.config.Parallel)] {
			running.Go(func() error { return w.noteFailure(j, snap.Now, w.merge(ctx, snap, table, lease, j)) })
		}
		return running.Wait()
	})
	if fault.Is(err, fault.Conflict) { // another worker has the lease or the inputs, or the table is gone
		return true, pause(ctx, retryPause)
	}
	return true, err
}

func (w *Worker) merge(ctx context.Context, snap *catalog.Snapshot, table catalog.Table, lease *catalog.Lease, j job) (err error) {
	defer fault.Recover(&err)
	change := catalog.Change{TableID: table.ID}
	var scanner fragment.Scanner
	var readers []*fragment.Reader
	rows := 0
	for _, f := range j.inputs {
		r, err := w.storage.Open(ctx, &scanner, f, nil)
		if err != nil {
			return err
		}
		readers, change.Remove, rows = append(readers, r), append(change.Remove, f.Name), rows+f.Rows
	}
	plan := fragment.Rewrite{Cuts: j.cuts, SortBy: table.SortBy, Effort: j.effort(w.config.Target)}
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
		f := snap.Describe(out, catalog.Merged)
		if out.Effort == encoding.Best {
			f.Stage = catalog.Compact
		}
		if err := w.storage.Store.Put(ctx, f.Name, out.Data); err != nil {
			return err
		}
		change.Add = append(change.Add, f)
		w.Stats.Written.Add(out.Size)
	}
	if _, err := w.storage.Commit(ctx, &catalog.Commit{Tenant: snap.Tenant, Changes: []catalog.Change{change}, Lease: lease}); err != nil {
		return err
	}
	w.Stats.Compactions.Add(1)
	w.Stats.Rows.Add(int64(rows))
	return nil
}
