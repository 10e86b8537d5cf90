package maintain

import (
	"slices"

	"github.com/varve-db/varve/internal/catalog"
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
