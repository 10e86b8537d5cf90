package maintain

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store/regions"
)

// Replication copies each fragment to the regions that lack it, and then says so in the catalog, which is all its progress.
// It needs no lease and makes no version, since a second copy of the same bytes changes nothing. It takes no
// turn among the jobs either: it waits for stores and not for a core, and a slow region must not hold them up.
const (
	replicatePeriod = time.Second
	// A pass takes this many fragments for each set of regions that has some, and goes on from there the next time.
	copyBatch = 256
	// No more than so many copies are under way, and no more bytes.
	copiesAtOnce, copyMemory = 8, 64 << 20
)

func (w *Worker) replicate(ctx context.Context) {
	after := map[regions.Set]string{}
	for wait := replicatePeriod; w.storage.Regions != nil && pause(ctx, wait) == nil; {
		more, err := w.copyMore(ctx, after)
		if wait = replicatePeriod; more && err == nil {
			wait = 0
		}
		w.report(ctx, err)
	}
}

// Replicate returns once every fragment has had a try at reaching each region that is up.
func (w *Worker) Replicate(ctx context.Context) (err error) {
	for after, more := map[regions.Set]string{}, true; more && err == nil; {
		more, err = w.copyMore(ctx, after)
	}
	return err
}

// copyMore keeps in after where it has got to, so that a fragment which cannot be copied holds up no other.
func (w *Worker) copyMore(ctx context.Context, after map[regions.Set]string) (more bool, err error) {
	up, _ := w.storage.Regions.Active()
	if len(w.storage.Regions.Statuses()) < 2 {
		return false, nil
	}
	holders, err := w.storage.Catalog.Holders(ctx)
	for _, held := range holders {
		if held.Has(up) {
			delete(after, held)
			continue
		}
		fragments, problem := w.storage.Catalog.HeldBy(ctx, held, after[held], copyBatch)
		if delete(after, held); len(fragments) == copyBatch {
			after[held], more = fragments[copyBatch-1].Name, true
		}
		err = errors.Join(err, problem, w.copyAll(ctx, fragments))
	}
	return more, err
}

func (w *Worker) copyAll(ctx context.Context, fragments []*catalog.Fragment) error {
	var copying errgroup.Group
	var mu sync.Mutex
	copying.SetLimit(copiesAtOnce)
	memory, made := semaphore.NewWeighted(copyMemory), map[regions.Set][]string{}
	for _, f := range fragments {
		size := min(f.Size, copyMemory)
		if !w.Owns(f.Name) || w.failedLately(f, time.Now()) || memory.Acquire(ctx, size) != nil {
			continue
		}
		copying.Go(func() error {
			defer memory.Release(size)
			reached, err := w.storage.Copy(ctx, f)
			if reached != 0 {
				mu.Lock()
				made[reached] = append(made[reached], f.Name)
				mu.Unlock()
				w.Stats.Copied.Add(f.Size * int64(reached.Len()))
			}
			if fault.Is(err, fault.Corrupt) { // it has been collected since it was listed, or the scrub will report it
				w.failed.Store(f.Name, time.Now())
				return nil
			}
			return err
		})
	}
	err := copying.Wait()
	for reached, names := range made {
		problem := w.storage.Catalog.AddCopies(ctx, names, reached)
		if problem == nil { // collection may have deleted some just before their copies arrived
			names, problem = w.storage.Catalog.Unknown(ctx, names)
		}
		if problem == nil {
			problem = w.remove(ctx, names)
		}
		err = errors.Join(err, problem)
	}
	return err
}
