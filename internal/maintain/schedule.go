package maintain

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// A visit to a tenant costs the catalog a read, and some ten transactions if there is anything to merge. So a worker visits enough in a
// tick to come round once in roundTime, and then a trickle is merged and collected in one visit. It takes those that have waited
// longest, with every commitsPerWait since the last visit counting as that wait again.
const (
	tick                 = 500 * time.Millisecond
	roundTime            = time.Minute
	minVisits, maxVisits = 8, 25 // in a tick
	commitsPerWait       = 16
	// A tenant of another worker is visited after this many commits, to see whether it needs help.
	commitsToHelp = 64
)

// A visit is the worker's last one to a tenant.
type visit struct {
	at      time.Time
	version int64
	owned   bool
}

// Run does what is due, until ctx ends.
func (w *Worker) Run(ctx context.Context) {
	copying := make(chan struct{})
	defer func() { <-copying }()
	go func() {
		defer close(copying)
		w.replicate(ctx)
	}()
	visits, unfinished := map[string]*visit{}, []string(nil)
	for next := time.Now().Add(tick); ctx.Err() == nil; {
		if len(unfinished) == 0 && pause(ctx, time.Until(next)) != nil {
			return
		}
		var err error
		tenants := unfinished
		if !time.Now().Before(next) {
			var heads map[string]catalog.Head
			if heads, err = w.storage.Catalog.Heads(ctx); err == nil {
				tenants = append(tenants, w.choose(visits, heads)...)
			}
			next = time.Now().Add(tick)
		}
		unfinished = nil
		slices.Sort(tenants)
		for _, tenant := range slices.Compact(tenants) {
			more, problem := w.tend(ctx, tenant)
			if err = errors.Join(err, problem); more {
				unfinished = append(unfinished, tenant)
			} else if isOutage(problem) && fault.From(problem).Code != "store_unavailable" {
				break // the others would wait as long to fail
			}
		}
		w.report(ctx, err)
	}
}

// choose returns the tenants to visit now.
func (w *Worker) choose(visits map[string]*visit, heads map[string]catalog.Head) (tenants []string) {
	now, urgency := time.Now(), map[string]float64{}
	for tenant := range visits {
		if _, exists := heads[tenant]; !exists {
			w.disown(tenant)
			delete(visits, tenant)
		}
	}
	for tenant, head := range heads {
		v, owned := visits[tenant], w.Owns(tenant)
		if v == nil {
			v = &visit{at: now.Add(-tick), version: head.Version}
			visits[tenant] = v
		} else if v.owned && !owned {
			w.disown(tenant)
		}
		commits := max(head.Version-v.version, 0)
		if v.owned = owned; owned || commits >= commitsToHelp {
			urgency[tenant] = now.Sub(v.at).Seconds() * (1 + float64(commits)/commitsPerWait)
		}
	}
	tenants = slices.SortedFunc(maps.Keys(urgency), func(a, b string) int { return cmp.Compare(urgency[b], urgency[a]) })
	tenants = tenants[:min(len(tenants), max(len(tenants)/int(roundTime/tick), minVisits), maxVisits)]
	for _, tenant := range tenants {
		visits[tenant].at, visits[tenant].version = now, heads[tenant].Version
	}
	return tenants
}

// report logs the failures of jobs. An outage fails them all, again and again, so that is logged only now and then.
func (w *Worker) report(ctx context.Context, err error) {
	switch {
	case err == nil || ctx.Err() != nil:
	case fault.IsDiskFull(err):
		w.config.Log.Warn("background job has no room", "error", err)
	case isOutage(err):
		w.outages.Do(func() {
			first, _ := errors.AsType[*fault.Error](err)
			w.config.Log.Warn("background jobs wait for the catalog or the store", "error", first)
		})
	default:
		w.config.Log.Error("background job failed", "error", err)
	}
}

// Tend gives each job of each tenant that is due one step, and reports whether any has more to do. It must not run twice at once, or beside Run.
func (w *Worker) Tend(ctx context.Context) (more bool, err error) {
	tenants, err := w.storage.Catalog.Tenants(ctx)
	for _, tenant := range tenants {
		again, problem := w.tend(ctx, tenant)
		more, err = more || again, errors.Join(err, problem)
	}
	return more, err
}

func (w *Worker) tend(ctx context.Context, tenant string) (more bool, err error) {
	r, err := w.begin(ctx, tenant, 0)
	if err != nil {
		return false, err
	}
	r.Release() // each step pins its own
	w.forgetDropped(r)
	w.forgetFailures(r.Now)
	try := func(table catalog.Table, duties ...duty) {
		for _, d := range duties {
			r.table, r.job = table, w.job(tenant, table, d.name)
			if r.Now.Before(r.job.RetryAt) || !r.job.more && !d.due(r) && w.ongoing(r) == nil {
				continue
			}
			again, problem := w.step(ctx, d, r.job, nil)
			if more = more || again; !fault.Is(problem, fault.Conflict) {
				err = errors.Join(err, r.job.explain(problem))
			}
		}
	}
	owned := w.Owns(tenant)
	for _, table := range r.tables {
		if owned {
			try(table, w.tableDuties()...)
		} else if w.needsHelp(table) {
			try(table, compaction())
		}
	}
	if owned {
		try(catalog.Table{}, w.tenantDuties()...)
		w.share(ctx, tenant)
	}
	return more, err
}
