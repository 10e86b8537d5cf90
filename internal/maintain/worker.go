// Package maintain is the worker: it compacts fragments, and collects those that nothing needs.
//
// Every job runs under a lease, reads a pinned snapshot, and changes nothing but by one commit,
// which needs the lease and all its inputs to stand. So a job can be killed or doubled at any point.
package maintain

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	tick          = 500 * time.Millisecond
	collectPeriod = 10 * time.Second
	sweepPeriod   = time.Hour
	// The inputs of a job that failed are left out of the next ones for this long.
	backOff = time.Minute
)

// Config sets up a Worker.
type Config struct {
	Target   Target
	Parallel int // merges at once
	Log      *slog.Logger
}

// Stats count what a Worker has done.
type Stats struct{ Compactions, Rows, Written, Collected, Failures atomic.Int64 }

// A Worker is safe for concurrent use.
type Worker struct {
	Stats Stats

	config  Config
	storage *catalog.Storage
	turn    chan struct{} // held for a round of jobs, which bounds their memory
	failed  sync.Map      // from a fragment's name to when a job failed on it
}

// New returns a Worker that does nothing until it is asked.
func New(storage *catalog.Storage, config Config) *Worker {
	return &Worker{config: config, storage: storage, turn: make(chan struct{}, 1)}
}

func (w *Worker) inTurn(ctx context.Context, work func() error) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// progress is what the background loop remembers of a tenant.
type progress struct {
	version, collected         int64
	changed, collection, swept time.Time
}

// Run does what is due, until ctx ends.
func (w *Worker) Run(ctx context.Context) {
	known := map[string]*progress{}
	for wait := tick; pause(ctx, wait) == nil; {
		wait = tick
		tenants, err := w.storage.Catalog.Tenants(ctx)
		w.report(err)
		for _, tenant := range tenants {
			if known[tenant] == nil {
				known[tenant] = new(progress)
			}
			more, err := w.tend(ctx, tenant, known[tenant])
			if w.report(err); more && err == nil {
				wait = 0
			}
		}
	}
}

func (w *Worker) report(err error) {
	if err != nil && !fault.Is(err, fault.Canceled) && !fault.Is(err, fault.Conflict) {
		w.Stats.Failures.Add(1)
		w.config.Log.Error("background job failed", "error", err)
	}
}

// tend gives each of a tenant's tables one round, and reports whether there may be more to do.
func (w *Worker) tend(ctx context.Context, tenant string, p *progress) (more bool, err error) {
	head, tables, err := w.tables(ctx, tenant)
	if err != nil {
		return false, err
	}
	if head.Version != p.version {
		p.version, p.changed = head.Version, head.Now
	}
	due := planner{skip: func(f *catalog.Fragment) bool { return w.failedLately(f.Name, head.Now) }}
	for _, table := range tables {
		// Work can fall due by time alone, but only so long after a change.
		if table.Fragments == 0 || table.Backlog == 0 && head.Now.Sub(p.changed) > idleTime+backOff {
			continue
		}
		w.report(w.inTurn(ctx, func() error {
			ran, err := w.compact(ctx, tenant, table.ID, due)
			more = more || ran && err == nil
			return err
		}))
	}
	return more, w.inTurn(ctx, func() (err error) {
		if p.collected < head.Version && head.Now.Sub(p.collection) >= collectPeriod || more {
			p.collection = head.Now
			p.collected, err = w.collect(ctx, tenant)
		}
		if err == nil && head.Now.Sub(p.swept) >= sweepPeriod {
			p.swept, p.collected = head.Now, 0
			err = w.sweep(ctx, tenant)
		}
		return err
	})
}

func (w *Worker) tables(ctx context.Context, tenant string) (catalog.Head, []catalog.Table, error) {
	snap, err := w.storage.Snapshots.Pin(ctx, tenant)
	if err != nil {
		return catalog.Head{}, nil, err
	}
	defer snap.Release()
	tables, err := snap.Tables(ctx)
	return snap.Head, tables, err
}

func (w *Worker) noteFailure(j job, now time.Time, err error) error {
	if err != nil && !fault.Is(err, fault.Conflict) && !fault.Is(err, fault.Canceled) {
		for _, f := range j.inputs {
			w.failed.Store(f.Name, now)
		}
	}
	return err
}

func (w *Worker) failedLately(name string, now time.Time) bool {
	at, failed := w.failed.Load(name)
	if failed && now.Sub(at.(time.Time)) >= backOff {
		w.failed.Delete(name)
		return false
	}
	return failed
}

// Vacuum compacts what the tables with these ids hold now, as far as it
// can be, and then deletes the files that no running query needs.
func (w *Worker) Vacuum(ctx context.Context, tenant string, ids []int64) error {
	head, err := w.storage.Catalog.Head(ctx, tenant)
	if err != nil {
		return err
	}
	// Leaving out later writes lets it end while they go on.
	all := planner{thorough: true, skip: func(f *catalog.Fragment) bool { return f.Versions.Low > head.Version }}
	for _, id := range ids {
		for more := true; more && err == nil; {
			err = w.inTurn(ctx, func() (err error) {
				more, err = w.compact(ctx, tenant, id, all)
				return err
			})
		}
	}
	for done := false; !done && err == nil; {
		err = w.inTurn(ctx, func() error {
			if _, err := w.collect(ctx, tenant); err != nil {
				return err
			}
			return w.sweep(ctx, tenant)
		})
		if done = !fault.Is(err, fault.Conflict); !done {
			err = pause(ctx, retryPause)
		}
	}
	if err != nil {
		return err
	}
	return w.storage.Catalog.Shrink(ctx)
}
