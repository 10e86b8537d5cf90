package maintain

import (
	"cmp"
	"context"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
)

// A tenant's store holds one checkpoint of its catalog, so that the store alone can be restored. Checkpoints and
// collection share a lease, and collection stays at or below the latest checkpoint's version, so its fragments are all there.

// checkpointRest is how many times its own length a checkpoint is followed by none, so that they take a twentieth of a core at most.
const checkpointRest = 20

// A checkpointMemo is of the last checkpoint that the job wrote or found.
type checkpointMemo struct {
	version int64
	took    time.Duration
}

func checkpointing() duty { return duty{"checkpoint", checkpointIsDue, (*Worker).checkpoint} }

// checkpointIsDue also comes round without commits, to see that the last one is still sound.
func checkpointIsDue(r *round) bool {
	last, interval := memoOf[checkpointMemo](r.job), r.config.CheckpointInterval
	wait := max(interval, checkpointRest*last.took)
	return r.Version > 0 && (interval > 0 && last.version != r.Version && r.every(wait) || r.every(max(wait, sweepPeriod)))
}

func (w *Worker) checkpoint(ctx context.Context, r *round) (more bool, err error) {
	err = w.leased(ctx, r.Tenant, collectLease, func(ctx context.Context, _ *catalog.Lease) error {
		started := time.Now()
		version, err := w.renewCheckpoint(ctx, r)
		if err == nil {
			*memoOf[checkpointMemo](r.job) = checkpointMemo{version, time.Since(started)}
		}
		return err
	})
	if r.vacuum != nil && fault.IsDiskFull(err) {
		return false, nil // collection comes next, and makes room
	}
	return false, err
}

// renewCheckpoint leaves a sound checkpoint of the round's version or a later one, and no other. The caller holds the lease.
func (w *Worker) renewCheckpoint(ctx context.Context, r *round) (version int64, err error) {
	defer func() { w.cramped.Store(r.Tenant, fault.IsDiskFull(err)) }()
	held, err := checkpoint.List(ctx, w.storage.Store, r.Tenant)
	if err != nil {
		return 0, err
	} else if w.config.CheckpointInterval == 0 || r.Version == 0 {
		return r.Version, checkpoint.DeleteAll(ctx, held.Whole, held.Unfinished)
	} else if err := checkpoint.DeleteAll(ctx, held.Unfinished); err != nil {
		return 0, err
	}
	if latest := held.Latest(); latest != nil && latest.Version == r.Version {
		if err = latest.Fragments(ctx, nil); err == nil {
			return latest.Version, checkpoint.DeleteAll(ctx, held.Whole[:len(held.Whole)-1])
		} else if !fault.Is(err, fault.Corrupt) {
			return 0, err
		}
		w.config.Log.Warn("replacing a damaged checkpoint", "tenant", r.Tenant, "error", err)
	}
	c, _, err := held.Write(ctx, w.storage.Catalog.Export(ctx, r.Tenant))
	if err == nil {
		err = c.Mark(ctx)
	}
	if err != nil {
		return 0, err
	}
	return c.Version, checkpoint.DeleteAll(ctx, held.Whole)
}

// Checkpoint renews the checkpoints that are behind, for a node that is about to stop.
func (w *Worker) Checkpoint(ctx context.Context) error {
	tenants, err := w.storage.Catalog.Tenants(ctx)
	for i := 0; i < len(tenants) && err == nil && w.config.CheckpointInterval > 0; i++ {
		head, problem := w.storage.Catalog.Head(ctx, tenants[i])
		var held *checkpoint.Listing
		held, err = checkpoint.List(ctx, w.storage.Store, tenants[i])
		if err = cmp.Or(problem, err); err == nil && head.Version > 0 && (held.Latest() == nil || held.Latest().Version < head.Version) {
			err = w.finish(ctx, checkpointing(), tenants[i], 0, nil)
		}
	}
	return err
}
