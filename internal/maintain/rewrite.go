package maintain

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/store/regions"
)

// An edit drops or changes some of a fragment's events, and reports whether it did.
type edit func(events *column.Events) (changed bool)

// keeping returns the edit that drops the other rows.
func keeping(keep func(events *column.Events, row int) bool) edit {
	return func(events *column.Events) bool {
		before := len(events.Times)
		events.Keep(rowsWhere(events, func(row int) bool { return keep(events, row) }))
		return len(events.Times) < before
	}
}

func rowsWhere(events *column.Events, wanted func(row int) bool) []uint32 {
	return slices.DeleteFunc(column.Sequence(make([]uint32, len(events.Times)), 0), func(row uint32) bool { return !wanted(int(row)) })
}

func isVersions(c column.Sparse) bool { return c.Name == column.VersionName }

// rewrite stores a fragment as an edit leaves it, and adds the swap to a change. It returns how many rows that drops.
func (w *Worker) rewrite(ctx context.Context, snap *catalog.Snapshot, f *catalog.Fragment, sortBy []string, apply edit, change *catalog.Change) (dropped int, err error) {
	var scanner fragment.Scanner
	r, err := w.storage.Open(ctx, &scanner, f, nil)
	if err != nil {
		return 0, err
	}
	events, err := scanner.Events(ctx, r)
	if err != nil || !apply(events) {
		return 0, err
	}
	var written []*fragment.Written
	var writer fragment.Writer
	if f.Delta != nil {
		writer.Key = append([]string{}, f.Delta.Key...)
	}
	stage, effort := max(f.Stage, catalog.Merged), encoding.Fast
	switch {
	case len(events.Times) == 0:
	case f.Versions.Low > snap.Version: // a transaction's own rows get their version from its commit
		events.Columns = slices.DeleteFunc(events.Columns, isVersions)
		stage = catalog.Fresh
		written, err = writer.Encode(ctx, events)
	default:
		if stage == catalog.Compact {
			effort = encoding.Best
		}
		written, err = writer.Rewrite(ctx, events, fragment.Rewrite{SortBy: sortBy, Effort: func(int, int64) encoding.Effort { return effort }})
	}
	for i := 0; i < len(written) && err == nil; i++ {
		out := snap.Describe(written[i], stage)
		if f.Delta != nil && stage != catalog.Fresh {
			out.Delta.Through, out.Delta.Horizon, out.Delta.Role = f.Through(), f.Delta.Horizon, f.Delta.Role
		}
		err = w.put(ctx, out, written[i].Data, change)
	}
	change.Remove = append(change.Remove, f.Name)
	return f.Rows - len(events.Times), err
}

// put stores a new fragment, and adds it to a change. After a failure the change is
// of no use, and what was stored for it is deleted at once, since the disk may be full.
func (w *Worker) put(ctx context.Context, f *catalog.Fragment, data []byte, change *catalog.Change) error {
	if f.Size <= int64(w.config.InlineSize) {
		f.Inline, f.Data = true, slices.Clone(data)
	} else if err := w.storage.Put(ctx, f, data, regions.Everywhere); err != nil {
		for _, added := range change.Add {
			_ = w.storage.Store.Delete(ctx, added.Name) // or the sweep does
		}
		return err
	}
	change.Add = append(change.Add, f)
	w.Stats.Written.Add(f.Size)
	return nil
}

// decide runs work under the lease of the round's table, and commits the change that it makes, if any. The commit
// fails if the table's definition or state is no longer what the round saw, since the work was decided from those.
func (w *Worker) decide(ctx context.Context, r *round, work func(ctx context.Context, change *catalog.Change) error) error {
	return w.leased(ctx, r.Tenant, tableLease(r.table.ID), func(ctx context.Context, lease *catalog.Lease) error {
		change := catalog.Change{TableID: r.table.ID}
		if err := work(ctx, &change); err != nil || len(change.Remove) == 0 && change.State == nil {
			return err
		} else if change.Defined, change.Stated = r.table.Defined, r.table.Stated; change.State == nil {
			change.State = &r.table.State
		}
		_, err := w.storage.Commit(ctx, &catalog.Commit{Tenant: r.Tenant, Changes: []catalog.Change{change}, Lease: lease})
		return err
	})
}
