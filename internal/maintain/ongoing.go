package maintain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// An undertaking is work that takes several steps, and keeps a snapshot pinned between them. It belongs to the job of a table,
// whether its steps are taken in the background or for a statement, and is lost with the process: the job then starts again.
type undertaking interface{ Release() }

type undertakingKey struct {
	tenant string
	jobKey
}

func (r *round) undertakingKey() undertakingKey {
	return undertakingKey{r.Tenant, jobKey{r.table.ID, r.job.Name}}
}

// undertakingTerm is how long a node keeps an undertaking to itself after each of its steps has begun.
const undertakingTerm = 30 * time.Second

// alone makes a step that may undertake something keep its job from a cluster's other nodes until that is
// done. A statement's node and the tenant's worker would otherwise make each other start again, without end.
// The lease costs two writes, so it is taken only if hasWork says that the step would begin something.
func alone(hasWork, step stepFunc) stepFunc {
	return func(w *Worker, ctx context.Context, r *round) (more bool, err error) {
		if w.config.Crew == nil {
			return step(w, ctx, r)
		} else if w.ongoing(r) == nil {
			if has, err := hasWork(w, ctx, r); !has || err != nil {
				return false, err
			}
		}
		lease := catalog.Lease{Tenant: r.Tenant, Job: fmt.Sprintf("%s of table %d", r.job.Name, r.table.ID), Holder: w.id}
		if held, err := w.storage.Catalog.Acquire(ctx, lease, undertakingTerm); err != nil {
			return false, err
		} else if !held {
			w.setOngoing(r, nil)
			return false, fault.Conflict.New("conflict", "another node holds the lease on %s", lease.Job)
		}
		if more, err = step(w, ctx, r); w.ongoing(r) == nil {
			err = cmp.Or(err, w.storage.Catalog.Release(context.WithoutCancel(ctx), lease))
		}
		return more, err
	}
}

func (w *Worker) ongoing(r *round) undertaking {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.undertakings[r.undertakingKey()]
}

// setOngoing ends what the round's job had undertaken, and gives it another, or nil.
func (w *Worker) setOngoing(r *round, next undertaking) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := r.undertakingKey()
	if before := w.undertakings[key]; before != nil {
		before.Release()
	}
	if delete(w.undertakings, key); next != nil {
		w.undertakings[key] = next
	}
}

// abandon ends some undertakings. It must be called in turn.
func (w *Worker) abandon(chosen func(undertakingKey) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, u := range w.undertakings {
		if chosen(key) {
			u.Release()
			delete(w.undertakings, key)
		}
	}
}

func (w *Worker) abandonDropped(r *round) {
	w.abandon(func(key undertakingKey) bool {
		return key.tenant == r.Tenant && !slices.ContainsFunc(r.tables, func(t catalog.Table) bool { return t.ID == key.table })
	})
}
