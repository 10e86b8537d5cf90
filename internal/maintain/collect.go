package maintain

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
)

const (
	collectLease  = "collect"
	collectPeriod = 10 * time.Second
	sweepPeriod   = time.Hour
	// deletionsAtOnce is for a store that is a round trip away.
	deletionsAtOnce = 16
)

func collection() duty { return duty{"collect", collectionIsDue, (*Worker).collect} }

// collectionIsDue also comes round without commits, for the receipts and log entries that expire.
func collectionIsDue(r *round) bool {
	return *memoOf[int64](r.job) < r.Version && r.every(collectPeriod) || r.every(sweepPeriod)
}

// collect deletes the fragments that neither a pinned version nor the checkpoint has. Its memo is the oldest such version.
func (w *Worker) collect(ctx context.Context, r *round) (more bool, err error) {
	return false, w.leased(ctx, r.Tenant, collectLease, func(ctx context.Context, _ *catalog.Lease) error {
		head, err := w.storage.Snapshots.Oldest(ctx, r.Tenant)
		if err != nil {
			return err
		} else if w.config.Crew != nil {
			return w.collectTo(ctx, r, head.Version)
		}
		held, err := checkpoint.List(ctx, w.storage.Store, r.Tenant)
		if err != nil {
			return err
		}
		oldest := head.Version
		if latest := held.Latest(); latest != nil {
			oldest = min(oldest, latest.Version)
		}
		if err := w.collectTo(ctx, r, oldest); err != nil || oldest == head.Version || !w.isCramped(r.Tenant) {
			return err
		}
		return w.makeRoom(ctx, r, held, head.Version)
	})
}

// collectTo has the catalog forget fragments before it deletes them, so a crash in between leaves only orphans.
func (w *Worker) collectTo(ctx context.Context, r *round, oldest int64) error {
	names, err := w.storage.Catalog.Collect(ctx, r.Tenant, oldest)
	if err != nil {
		return err
	}
	*memoOf[int64](r.job) = oldest
	return w.remove(ctx, names)
}

func (w *Worker) isCramped(tenant string) bool {
	cramped, _ := w.cramped.Load(tenant)
	return cramped == true || w.storage.Headroom.Look().Full
}

// makeRoom frees at once what only the checkpoint holds back. If there is no room for a newer one, the
// old one has to go first: a full disk that DROP cannot empty is worse than a while without a checkpoint.
func (w *Worker) makeRoom(ctx context.Context, r *round, held *checkpoint.Listing, oldest int64) error {
	if garbage, err := w.storage.Catalog.Garbage(ctx, r.Tenant, oldest); err != nil || garbage == 0 {
		return err
	} else if _, err := w.renewCheckpoint(ctx, r); err == nil {
		return w.collectTo(ctx, r, oldest)
	} else if !fault.IsDiskFull(err) {
		return err
	}
	w.config.Log.Warn("the disk is too full for a new checkpoint, so the old one is deleted to let space be freed", "tenant", r.Tenant)
	if err := checkpoint.DeleteAll(ctx, held.Whole); err != nil {
		return err
	} else if err := w.collectTo(ctx, r, oldest); err != nil {
		return err
	} else if _, err := w.renewCheckpoint(ctx, r); !fault.IsDiskFull(err) {
		return err
	}
	return nil // the checkpoint job keeps trying, and shows as failing
}

func (w *Worker) remove(ctx context.Context, names []string) error {
	deleting, failed := errgroup.WithContext(ctx)
	if deleting.SetLimit(1); w.storage.Store.Remote() {
		deleting.SetLimit(deletionsAtOnce)
	}
	for i := 0; i < len(names) && failed.Err() == nil; i++ {
		deleting.Go(func() error {
			err := w.storage.Store.Delete(ctx, names[i])
			if err == nil {
				w.Stats.Collected.Add(1)
			}
			return err
		})
	}
	return cmp.Or(deleting.Wait(), ctx.Err())
}
