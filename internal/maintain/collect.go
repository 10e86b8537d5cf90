package maintain

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
)

const collectJob = "collect"

// collect deletes the fragments that no pinned version has, and returns the oldest such version.
// The catalog forgets them first, so a crash in between leaves only orphans.
func (w *Worker) collect(ctx context.Context, tenant string) (oldest int64, err error) {
	err = w.leased(ctx, tenant, collectJob, func(ctx context.Context, _ *catalog.Lease) error {
		head, err := w.storage.Snapshots.Oldest(ctx, tenant)
		if err != nil {
			return err
		}
		oldest = head.Version
		names, err := w.storage.Catalog.Collect(ctx, tenant, oldest)
		if err != nil {
			return err
		}
		return w.remove(ctx, names)
	})
	return oldest, err
}

// sweep deletes orphans: objects whose upload began before every
// one that is still going on, and that the catalog does not know.
func (w *Worker) sweep(ctx context.Context, tenant string) error {
	return w.leased(ctx, tenant, collectJob, func(ctx context.Context, _ *catalog.Lease) error {
		if err := w.storage.Catalog.NextEpoch(ctx, tenant); err != nil {
			return err
		}
		oldest, err := w.storage.Snapshots.Oldest(ctx, tenant)
		if err != nil {
			return err
		}
		if err := w.storage.Catalog.Fence(ctx, tenant, oldest.Epoch); err != nil {
			return err
		}
		var fenced []string
		err = w.storage.Store.List(ctx, tenant, func(name string) error {
			if epoch, ours := catalog.EpochOf(name); ours && epoch < oldest.Epoch {
				fenced = append(fenced, name)
			}
			return nil
		})
		for names := range slices.Chunk(fenced, 1000) {
			if err == nil {
				names, err = w.storage.Catalog.Unknown(ctx, names)
			}
			if err == nil {
				err = w.remove(ctx, names)
			}
		}
		return err
	})
}

func (w *Worker) remove(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := w.storage.Store.Delete(ctx, name); err != nil {
			return err
		}
		w.Stats.Collected.Add(1)
	}
	return nil
}
