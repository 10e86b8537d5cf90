package maintain

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// pageSize is how many of a tenant's fragments a walk looks at in one call.
const pageSize = 16 << 10

// isHuge reports whether a table has more fragments than can be listed at once.
func (w *Worker) isHuge(table catalog.Table) bool { return table.Fragments > w.maxListing }

// A walk gives the fragments that a table has in a time range: all at once, or those of a huge table in pages, by name.
type walk struct {
	worker *Worker
	snap   *catalog.Snapshot
	table  catalog.Table
	times  schema.Range
	// uncached passes by what the snapshot remembers, as pages always do.
	uncached bool

	after string
	ended bool
}

func (w *Worker) walk(snap *catalog.Snapshot, table catalog.Table, times schema.Range) *walk {
	return &walk{worker: w, snap: snap, table: table, times: times}
}

// next returns a page, which may be empty. After an error it can be called again.
func (k *walk) next(ctx context.Context) (fragments []*catalog.Fragment, err error) {
	log, last := k.worker.storage.Catalog, ""
	switch {
	case k.worker.isHuge(k.table):
		fragments, last, err = log.Page(ctx, k.snap.Tenant, k.table.ID, k.snap.Version, k.after, min(pageSize, k.worker.maxListing))
	case k.uncached:
		fragments, err = log.Fragments(ctx, k.snap.Tenant, k.table.ID, k.snap.Version, k.times)
	default:
		fragments, err = k.snap.Fragments(ctx, k.table, k.times)
	}
	if err != nil {
		return nil, err
	}
	k.after, k.ended = last, last == ""
	// As in the catalog's own search, a record whose times are damaged and run backwards is still found.
	return slices.DeleteFunc(fragments, func(f *catalog.Fragment) bool { return f.Times.High < k.times.Low || f.Times.Low > k.times.High }), nil
}

// each visits the pages that are left.
func (k *walk) each(ctx context.Context, visit func([]*catalog.Fragment) error) error {
	for !k.ended {
		fragments, err := k.next(ctx)
		if err == nil {
			err = visit(fragments)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// someOf lists the fragments of a round's table in a time range, or if they are too many for that, enough for one commit to remove.
func (w *Worker) someOf(ctx context.Context, r *round, times schema.Range) ([]*catalog.Fragment, error) {
	fragments, err := r.Fragments(ctx, r.table, times)
	if !fault.Is(err, fault.Exhausted) {
		return fragments, err
	}
	for pages := w.walk(r.Snapshot, r.table, times); !pages.ended && len(fragments) < min(maxRemoved, w.maxListing); {
		page, err := pages.next(ctx)
		if err != nil {
			return nil, err
		}
		fragments = append(fragments, page...)
	}
	return fragments, nil
}
