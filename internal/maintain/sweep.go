package maintain

import (
	"context"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/catalog"
)

const (
	// A cluster, where listing costs requests, sweeps each tenant once a day. Each has its own time, which a restart does not move.
	sharedSweepPeriod = 24 * time.Hour
	sweptAtOnce       = 1000
)

// A sweeper is the memo of a sweep job.
type sweeper struct {
	refusals int64     // see ranOutOfRoom
	looked   time.Time // when a cluster's was last asked whether it is due
	begun    time.Time // by the node's clock, while the other nodes are learning of a new epoch
}

// sweeping is also due when a region is back, which has missed the deletions made meanwhile.
func (w *Worker) sweeping() duty {
	return duty{"sweep", func(r *round) bool {
		due := r.every(sweepPeriod)
		if s := memoOf[sweeper](r.job); !s.begun.IsZero() {
			return w.storage.Snapshots.IsSettled(s.begun)
		} else if w.storage.Snapshots.IsShared() {
			due, s.looked = !s.looked.IsZero() && sweepDay(r.Tenant, s.looked) != sweepDay(r.Tenant, r.Now), r.Now
		}
		return due || r.ranOutOfRoom() || w.storage.Regions.LastReturn().After(r.job.began)
	}, (*Worker).sweep}
}

func sweepDay(tenant string, at time.Time) int64 {
	return (at.UnixNano() + int64(xxh3.HashString(tenant)%uint64(sharedSweepPeriod))) / int64(sharedSweepPeriod)
}

// settle lets a VACUUM in a cluster collect and sweep all that is over by now. It waits outside any job's turn.
func (w *Worker) settle(ctx context.Context, tenant string) error {
	if !w.storage.Snapshots.IsShared() {
		return nil
	} else if err := w.storage.Catalog.NextEpoch(ctx, tenant); err != nil {
		return err
	}
	return w.storage.Snapshots.Settle(ctx)
}

// sweep deletes orphans: objects whose upload began before every one that is still going on,
// and that the catalog does not know. In a cluster one step starts an epoch, and a later one does the rest.
func (w *Worker) sweep(ctx context.Context, r *round) (more bool, err error) {
	s, shared := memoOf[sweeper](r.job), w.storage.Snapshots.IsShared()
	r.Release() // or its own epoch would stay open
	if !shared || s.begun.IsZero() && r.vacuum == nil {
		if err := w.storage.Catalog.NextEpoch(ctx, r.Tenant); err != nil {
			return false, err
		} else if shared {
			s.begun = time.Now()
			return false, nil
		}
	}
	err = w.leased(ctx, r.Tenant, collectLease, func(ctx context.Context, _ *catalog.Lease) error { return w.removeOrphans(ctx, r.Tenant) })
	if err == nil {
		s.begun = time.Time{}
	}
	return false, err
}

func (w *Worker) removeOrphans(ctx context.Context, tenant string) error {
	oldest, err := w.storage.Snapshots.Oldest(ctx, tenant)
	if err != nil {
		return err
	} else if err := w.storage.Catalog.Fence(ctx, tenant, oldest.Epoch); err != nil {
		return err
	}
	var fenced, orphans []string
	sift := func() error {
		unknown, err := w.storage.Catalog.Unknown(ctx, fenced)
		fenced, orphans = nil, append(orphans, unknown...)
		return err
	}
	err = w.storage.Store.List(ctx, tenant, func(name string) error {
		if epoch, ours := catalog.EpochOf(name); ours && epoch < oldest.Epoch {
			fenced = append(fenced, name)
		}
		if len(fenced) < sweptAtOnce {
			return nil
		}
		return sift()
	})
	if err != nil {
		return err
	} else if err := sift(); err != nil {
		return err
	}
	return w.remove(ctx, orphans)
}

// ranOutOfRoom reports, at most once a minute, that writes have been refused since it
// last did. They may have stored a part of their fragments. It uses the job's memo.
func (r *round) ranOutOfRoom() bool {
	if !r.every(time.Minute) {
		return false
	}
	seen, refusals := &memoOf[sweeper](r.job).refusals, r.headroom.Look().Refusals
	more := refusals > *seen
	*seen = refusals
	return more
}
