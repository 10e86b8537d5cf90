package maintain

import (
	"context"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

const (
	collectLease  = "collect"
	collectPeriod = 10 * time.Second
	sweepPeriod   = time.Hour
)

func collection() duty { return duty{"collect", collectionIsDue, (*Worker).collect} }

func sweeping() duty {
	return duty{"sweep", func(r *round) bool { return r.every(sweepPeriod) || r.ranOutOfRoom() }, (*Worker).sweep}
}

// collectionIsDue also comes round without commits, for the receipts and log entries that expire.
func collectionIsDue(r *round) bool {
	return *memoOf[int64](r.job) < r.Version && r.every(collectPeriod) || r.every(sweepPeriod)
}

// collect deletes the fragments that no pinned version has. Its memo is the oldest such version.
// The catalog forgets them first, so a crash in between leaves only orphans.
func (w *Worker) collect(ctx context.Context, r *round) (more bool, err error) {
	return false, w.leased(ctx, r.Tenant, collectLease, func(ctx context.Context, _ *catalog.Lease) error {
		head, err := w.storage.Snapshots.Oldest(ctx, r.Tenant)
		if err != nil {
			return err
		}
		*memoOf[int64](r.job) = head.Version
		names, err := w.storage.Catalog.Collect(ctx, r.Tenant, head.Version)
		if err != nil {
			return err
		}
		return w.remove(ctx, names)
	})
}

// sweep deletes orphans: objects whose upload began before every
// one that is still going on, and that the catalog does not know.
func (w *Worker) sweep(ctx context.Context, r *round) (more bool, err error) {
	tenant := r.Tenant
	r.Release() // or its own epoch would stay open
	return false, w.leased(ctx, tenant, collectLease, func(ctx context.Context, _ *catalog.Lease) error {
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
