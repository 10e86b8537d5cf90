// Package maintain is the worker: it runs the jobs that compact, expire and collect fragments.
//
// Every job runs under a lease, reads a pinned snapshot, and changes nothing but by commits,
// which need the lease and all their inputs to stand. So a job can be killed or doubled at any point.
//
// A job works in steps of bounded size. One step runs at a time, and all the jobs that
// have work take steps in turn, so none starves another, and queries keep half the cores.
package maintain

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/rollup"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/regions"
)

// A duty is a kind of job.
type duty struct {
	name string
	// due reports whether a step may find work, from what is known without I/O.
	due  func(r *round) bool
	step stepFunc
}

// A stepFunc does some of a job's work, and reports whether more may be left.
type stepFunc = func(w *Worker, ctx context.Context, r *round) (more bool, err error)

// tableDuties are for each table, and tenantDuties for each tenant. VACUUM does them in this order.
func (w *Worker) tableDuties() []duty {
	return []duty{buildJob(), w.archiving(), resorting(), expiry(), trimJob(), aging(), compaction(), foldingJob()}
}

func (w *Worker) tenantDuties() []duty {
	if w.config.Crew != nil {
		return []duty{collection(), w.sweeping(), scrubbing()}
	}
	return []duty{checkpointing(), collection(), w.sweeping(), scrubbing()}
}

// A round is what a job's step works on.
type round struct {
	*catalog.Snapshot
	config *Config
	tables []catalog.Table
	table  catalog.Table // unless the job is the tenant's
	job    *job
	// vacuum, if it is set, asks for all that can be done as of that head, and not only for what is due.
	vacuum *catalog.Head

	scrub    ScrubSettings
	headroom *budget.Headroom
	// up and away are the regions that take writes, as they were when the round began.
	up, away regions.Set
	// suspects are the fragments that the step has failed on.
	suspects struct {
		sync.Mutex
		list []*catalog.Fragment
	}
}

// asOf returns the head that the work is for. Leaving out later writes and later times lets a VACUUM end while they go on.
func (r *round) asOf() catalog.Head {
	if r.vacuum != nil {
		return *r.vacuum
	}
	return r.Head
}

// every reports whether a period has passed since the job's last step, or its table has been redefined.
func (r *round) every(period time.Duration) bool {
	since := r.Now.Sub(r.job.LastRun)
	return since >= period || since < 0 || r.job.defined != r.table.Defined
}

// Config sets up a Worker.
type Config struct {
	Target   Target
	Parallel int // merges at once
	Scrub    ScrubSettings
	Log      *slog.Logger
	// Access has the tenants' priorities, and Turns shares out the cores. Both may be nil.
	Access *access.Directory
	Turns  *turns.Scheduler
	// Archive gets the events of the tables that ask for that, each ArchiveInterval.
	Archive         store.Store
	ArchiveInterval time.Duration
	// CheckpointInterval is the least time between a tenant's checkpoints, or 0 for none.
	CheckpointInterval time.Duration
	// InlineSize is the largest output of a job that is kept in the catalog. With it a trickle costs the store a write only now and then.
	InlineSize budget.Size
	// Crew is nil outside a cluster. In one there are no checkpoints, since its catalog has backups and standbys of its own.
	Crew Crew
}

// Stats count what a Worker has done.
type Stats struct{ Compactions, Rows, Written, Collected, Expired, Thinned, Scrubbed, Archived, Copied atomic.Int64 }

// A Worker is safe for concurrent use.
type Worker struct {
	Stats Stats

	id       string // holds the leases of its undertakings
	config   Config
	storage  *catalog.Storage
	turn     chan struct{} // held for a step, which bounds the memory of jobs
	deriver  rollup.Deriver
	encoders budget.Spares[fragment.Writer] // of deltas
	failed   sync.Map                       // from a fragment's name to when a step failed on it
	cramped  sync.Map                       // from a tenant to whether its last checkpoint found the disk full
	outages  rate.Sometimes
	// maxListing is catalog.MaxListing, but in tests.
	maxListing int

	mu           sync.Mutex
	shared       map[string]sharing
	jobs         map[string]map[jobKey]*job // by tenant
	undertakings map[undertakingKey]undertaking
}

// New returns a Worker that does nothing until it is asked.
func New(storage *catalog.Storage, config Config) *Worker {
	return &Worker{id: catalog.NewID(), config: config, storage: storage, turn: make(chan struct{}, 1), jobs: map[string]map[jobKey]*job{},
		undertakings: map[undertakingKey]undertaking{}, shared: map[string]sharing{}, outages: rate.Sometimes{Interval: 10 * time.Second}, maxListing: catalog.MaxListing}
}

// inTurn runs work after all that asked before it.
func (w *Worker) inTurn(ctx context.Context, work func() error) (err error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
		defer fault.Recover(&err)
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// begin pins a snapshot. The round has no table if the id is 0, or that table is gone.
func (w *Worker) begin(ctx context.Context, tenant string, id int64) (r *round, err error) {
	r = &round{config: &w.config, scrub: w.config.Scrub, headroom: w.storage.Headroom}
	r.up, r.away = w.storage.Regions.Active()
	if r.Snapshot, err = w.storage.Snapshots.Pin(ctx, tenant); err != nil {
		return nil, err
	} else if r.tables, err = r.Tables(ctx); err != nil {
		r.Release()
		return nil, err
	}
	for _, table := range r.tables {
		if table.ID == id {
			r.table = table
		}
	}
	return r, nil
}

// step gives a job one step. A Conflict means that another worker has its lease or its inputs.
func (w *Worker) step(ctx context.Context, d duty, j *job, vacuum *catalog.Head) (more bool, err error) {
	// A job's merges come out of its tenant's share of the cores, so a flood of writes does not get a second one through them.
	ctx = w.config.Turns.For(ctx, w.config.Access.For(ctx, j.Tenant).Claim())
	err = w.inTurn(ctx, func() error {
		r, err := w.begin(ctx, j.Tenant, j.table)
		if err != nil {
			return err
		}
		defer r.Release()
		w.abandonDropped(r)
		if r.job, r.vacuum = j, vacuum; r.table.ID != j.table {
			return nil
		}
		return w.record(r, func() (bool, error) {
			again, err := d.step(w, ctx, r)
			if w.diagnose(ctx, r, err) {
				again, err = true, nil
			}
			more = again && err == nil
			return again, err
		})
	})
	return more, err
}

// finish gives a job steps until it has no more to do.
func (w *Worker) finish(ctx context.Context, d duty, tenant string, table int64, vacuum *catalog.Head) error {
	j := &job{Job: Job{Tenant: tenant, Name: d.name}, table: table} // apart from the background's
	for {
		more, err := w.step(ctx, d, j, vacuum)
		if fault.Is(err, fault.Conflict) {
			more, err = true, pause(ctx, retryPause)
		}
		if err != nil && !w.Owns(tenant) { // no background job here will take up what it has begun
			_ = w.inTurn(context.WithoutCancel(ctx), func() error {
				w.abandon(func(key undertakingKey) bool { return key == undertakingKey{tenant, jobKey{table, d.name}} })
				return nil
			})
		}
		if err != nil || !more {
			return err
		}
	}
}

// Vacuum does all that jobs can do with what the tables with these ids hold now, and then deletes the files that
// no running query needs. A job that fails keeps no other from its turn, least of all those that free space.
func (w *Worker) Vacuum(ctx context.Context, tenant string, ids []int64) error {
	head, err := w.storage.Catalog.Head(ctx, tenant)
	if err != nil {
		return err
	}
	var failure error // the first
	finish := func(table int64, duties []duty) {
		for i := 0; i < len(duties) && ctx.Err() == nil; i++ {
			failure = cmp.Or(failure, w.finish(ctx, duties[i], tenant, table, &head))
		}
	}
	if w.storage.Headroom.Look().Full {
		finish(0, w.tenantDuties()) // makes room for the rest
		failure = nil
	}
	for _, id := range ids {
		finish(id, append(w.tableDuties(), expiry())) // a table's size is known only once it is compact
	}
	for _, id := range ids {
		finish(id, []duty{trimJob()}) // an index may have had its turn before its table
	}
	for _, id := range ids {
		finish(id, []duty{expiry()}) // whose cutoff can fall only now
	}
	failure = cmp.Or(failure, w.settle(ctx, tenant))
	if finish(0, w.tenantDuties()); ctx.Err() != nil {
		return ctx.Err()
	}
	return cmp.Or(failure, w.storage.Catalog.Shrink(ctx))
}

// Expire brings a table's cutoff into line with its definition.
func (w *Worker) Expire(ctx context.Context, tenant string, table int64) error {
	return w.finish(ctx, expiry(), tenant, table, nil)
}
