package maintain

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// A Crew is the workers of a cluster. It only spares them from doing the same work: leases and
// commits keep them right, so it does no harm when two think that they own something, or for a while none does.
type Crew interface {
	// Owns reports whether it falls to this node to see to something. It never does on a node that is no worker.
	Owns(key string) bool
}

const (
	// jobsKind is that of the registry's records in which each tenant's worker shows its jobs to the other nodes.
	jobsKind = "jobs"
	// Such a record is renewed this often at most, unless a job has begun or ceased to fail, and lasts for shareTerm.
	sharePeriod, shareTerm = 30 * time.Second, 24 * time.Hour
)

// Owns reports whether it falls to this node to see to something, such as a tenant.
func (w *Worker) Owns(key string) bool { return w.config.Crew == nil || w.config.Crew.Owns(key) }

// needsHelp reports whether a table's own worker is falling behind. All workers then merge its windows side by side.
func (w *Worker) needsHelp(table catalog.Table) bool {
	return w.config.Crew != nil && table.Aggregate == nil && table.Backlog >= 2*crowd
}

// disown forgets a tenant's jobs, and ends their pins.
func (w *Worker) disown(tenant string) {
	_ = w.inTurn(context.Background(), func() error {
		w.abandon(func(key undertakingKey) bool { return key.tenant == tenant })
		return nil
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.jobs, tenant)
	delete(w.shared, tenant)
}

func windowLeases(table int64) string { return tableLease(table) + " window " }

// withWindow runs work under the lease of one window of a table, unless something holds that of the whole table.
// Each side takes its own lease and then looks for the other's, so at least one of them sees it.
func (w *Worker) withWindow(ctx context.Context, r *round, start int64, work func(context.Context, *catalog.Lease) error) error {
	return w.leased(ctx, r.Tenant, fmt.Sprint(windowLeases(r.table.ID), start), func(ctx context.Context, lease *catalog.Lease) error {
		held, err := w.storage.Catalog.Leases(ctx, r.Tenant)
		if err != nil {
			return err
		} else if slices.ContainsFunc(held, func(h catalog.Held) bool { return h.Job == tableLease(r.table.ID) }) {
			return fault.Conflict.New("conflict", "another worker holds the lease on %s", tableLease(r.table.ID))
		}
		return work(ctx, lease)
	})
}

// awaitWindows returns, to the holder of a table's lease, once none of its windows is being merged.
func (w *Worker) awaitWindows(ctx context.Context, tenant string, table int64) error {
	for w.config.Crew != nil {
		held, err := w.storage.Catalog.Leases(ctx, tenant)
		if err != nil || !slices.ContainsFunc(held, func(h catalog.Held) bool { return strings.HasPrefix(h.Job, windowLeases(table)) }) {
			return err
		} else if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
	return nil
}

// A sharing is what a tenant's record said when it was last written.
type sharing struct {
	at             time.Time
	steps, failing int64
}

func (w *Worker) share(ctx context.Context, tenant string) {
	if w.config.Crew == nil {
		return
	}
	jobs, now := w.Jobs(tenant), sharing{at: time.Now()}
	for _, j := range jobs {
		if now.steps += j.Steps; !j.RetryAt.IsZero() {
			now.failing++
		}
	}
	w.mu.Lock()
	last := w.shared[tenant]
	w.mu.Unlock()
	if now.failing == last.failing && (now.steps == last.steps || now.at.Sub(last.at) < sharePeriod) {
		return
	}
	value, _ := json.Marshal(jobs) // which cannot fail for these types
	record := catalog.Registration{Kind: jobsKind, Name: tenant + "/", Value: value, Revision: catalog.AnyRevision}
	if _, err := w.storage.Catalog.Register(ctx, record, shareTerm); err == nil { // or the next visit tries again
		w.mu.Lock()
		defer w.mu.Unlock()
		w.shared[tenant] = now
	}
}

// JobsAnywhere is Jobs for whichever worker sees to the tenant. Another's may be half a minute old.
func (w *Worker) JobsAnywhere(ctx context.Context, tenant string) (jobs []Job, err error) {
	if w.Owns(tenant) {
		return w.Jobs(tenant), nil
	}
	records, err := w.storage.Catalog.Registered(ctx, jobsKind, tenant+"/")
	if err == nil && len(records) > 0 {
		err = json.Unmarshal(records[0].Value, &jobs)
	}
	return jobs, err
}
